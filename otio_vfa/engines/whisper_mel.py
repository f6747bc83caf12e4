"""The log-mel spectrogram that Whisper's encoder reads."""

from functools import lru_cache

import numpy as np

from otio_vfa.core.rates import SAMPLE_RATE

_FFT_SAMPLES, _HOP_SAMPLES = 400, 160
SAMPLES_PER_POSITION = 2 * _HOP_SAMPLES  # a position is one output vector of the encoder


def compute_log_mel(waveform: np.ndarray, band_count: int) -> np.ndarray:
    """Return the log-mel spectrogram (bands, frames) of `waveform`, scaled as in Whisper's training."""
    padded = np.pad(waveform, _FFT_SAMPLES // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, _FFT_SAMPLES)[::_HOP_SAMPLES][:-1]
    power = np.abs(np.fft.rfft(frames * np.hanning(_FFT_SAMPLES + 1)[:-1])) ** 2
    log_mel = np.log10(np.maximum(build_mel_filters(band_count) @ power.T, 1e-10))
    return np.ascontiguousarray(np.maximum(log_mel, log_mel.max() - 8) / 4 + 1, np.float32)


@lru_cache
def build_mel_filters(band_count: int) -> np.ndarray:
    """Return triangular filters of equal area on Slaney's scale, which is linear to 15 mels (1 kHz)."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / log_step, band_count + 2)
    corner_hertz = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * log_step))
    bin_hertz = np.fft.rfftfreq(_FFT_SAMPLES, 1 / SAMPLE_RATE)
    return np.array(
        [
            np.interp(bin_hertz, corners, [0, 2 / (corners[2] - corners[0]), 0])
            for corners in np.lib.stride_tricks.sliding_window_view(corner_hertz, 3)
        ]
    )
