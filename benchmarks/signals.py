"""Operations on mono waveforms at `SAMPLE_RATE`."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft, rfftfreq

from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.media.wav import AudioBuffer, stretch_audio


def to_samples(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)


def fit_length(waveform: np.ndarray, sample_count: int) -> np.ndarray:
    """Return `waveform` truncated, or padded with silence, to `sample_count`."""
    output = np.zeros(sample_count, np.float32)
    output[: len(waveform)] = waveform[:sample_count]
    return output


def delay_waveform(waveform: np.ndarray, delay_seconds: float) -> np.ndarray:
    """Return `waveform` at its length, and later by `delay_seconds`, which may be negative."""
    delay = to_samples(delay_seconds)
    return fit_length(np.pad(waveform, (max(delay, 0), 0))[max(-delay, 0) :], len(waveform))


def change_speed(waveform: np.ndarray, speed: float) -> np.ndarray:
    """Return `waveform` at its length, and played at `speed`, which also changes its pitch."""
    positions = np.arange(0, len(waveform) - 1, speed)
    return fit_length(np.interp(positions, np.arange(len(waveform)), waveform), len(waveform))


def change_tempo(waveform: np.ndarray, tempo: float) -> np.ndarray:
    """Return `waveform` played `tempo` times as fast, at the same pitch."""
    audio = AudioBuffer(waveform[:, None].astype(np.float32), SAMPLE_RATE, "mono", "pcm_f32le")
    return stretch_audio(audio, audio.samples, tempo)[:, 0]


def splice_waveform(
    waveform: np.ndarray, interval: Interval[float], replacement: np.ndarray
) -> np.ndarray:
    """Return `waveform` with `interval` taken from `replacement`, which is as long."""
    start_index, end_index = (max(to_samples(time), 0) for time in interval)
    return np.concatenate(
        [waveform[:start_index], replacement[start_index:end_index], waveform[end_index:]]
    )


def make_pink_noise(waveform: np.ndarray, level_db: float, rng: np.random.Generator) -> np.ndarray:
    """Return noise as long as `waveform`, whose RMS level is `level_db` above that of `waveform`."""
    size = next_fast_len(len(waveform), real=True)
    gains = (rfftfreq(size, 1 / SAMPLE_RATE) + 100) ** -0.5
    noise = irfft(gains * rfft(rng.normal(size=size)), size)[: len(waveform)]
    return (10 ** (level_db / 20) * waveform.std() / noise.std() * noise).astype(np.float32)
