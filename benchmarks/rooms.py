"""Simulated microphones, rooms and noise, for speech at 16 kHz."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft, rfftfreq

from otio_vfa.core.rates import SAMPLE_RATE

RESPONSE_SAMPLES = SAMPLE_RATE // 2
TONE_CONTROL_HERTZ = np.geomspace(60, 8000, 7)


def apply_tone_curve(waveform: np.ndarray, hertz: np.ndarray, gains_db: np.ndarray) -> np.ndarray:
    size = next_fast_len(len(waveform), real=True)
    curve_db = np.interp(np.log1p(rfftfreq(size, 1 / SAMPLE_RATE)), np.log1p(hertz), gains_db)
    return irfft(rfft(waveform, size) * 10 ** (curve_db / 20), size)[: len(waveform)]


def simulate_room(waveform: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Apply a tone curve with 4 dB of deviation, and half the time 0.2 to 0.7 s of reverberation."""
    if rng.random() < 0.5:
        times = np.arange(RESPONSE_SAMPLES) / SAMPLE_RATE
        response = rng.normal(size=len(times)) * 1e-3 ** (times / rng.uniform(0.2, 0.7))
        response *= 10 ** (rng.uniform(-15, 0) / 20) / np.linalg.norm(response) * (times > 0.005)
        response[0] = 1
        size = next_fast_len(len(waveform) + RESPONSE_SAMPLES, real=True)
        waveform = irfft(rfft(waveform, size) * rfft(response, size), size)[: len(waveform)]
    return apply_tone_curve(waveform, TONE_CONTROL_HERTZ, rng.normal(0, 4, 7))


def add_noise(waveform: np.ndarray, snr_db: float, rng: np.random.Generator) -> np.ndarray:
    """Add steady noise of a random colour."""
    gains_db = rng.normal(0, 5, 7) - rng.uniform(0, 7) * np.arange(7)
    noise = apply_tone_curve(rng.normal(size=len(waveform)), TONE_CONTROL_HERTZ, gains_db)
    return waveform + noise * waveform.std() / noise.std() * 10 ** (-snr_db / 20)
