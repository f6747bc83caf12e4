"""Compact spectral features of each feature frame: a hash of the fine structure, and band levels."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from otio_vfa.core.rates import FEATURE_RATE, SAMPLE_RATE

HASH_BYTES = 16  # one bit for each FFT bin up to 2 kHz
BAND_COUNT = 20

_FFT_SAMPLES, _HOP_SAMPLES = 1024, SAMPLE_RATE // FEATURE_RATE
_HASH_RADIUS_FRAMES = 2
_POWER_FLOOR = 1e-9
# Mel-spaced FFT bins from 80 Hz to 7.6 kHz.
_BAND_EDGES = ((np.geomspace(780, 8300, BAND_COUNT + 1) - 700) * _FFT_SAMPLES / SAMPLE_RATE).astype(
    int
)


def compute_spectral_features(waveform: np.ndarray, frames: slice) -> tuple[np.ndarray, np.ndarray]:
    """Return the hashes (frames, HASH_BYTES) and band levels in dB (frames, BAND_COUNT) of `frames`.

    A hash bit is the sign of the log spectrum's mixed derivative in time and frequency, so it is
    independent of gain, equalization and steady tones. Digital silence has no set bit.
    """
    from scipy.fft import rfft  # three times as fast as NumPy's in float32, but slow to import

    margin = (_FFT_SAMPLES - _HOP_SAMPLES) // 2 + _HASH_RADIUS_FRAMES * _HOP_SAMPLES
    padded = np.pad(waveform, (margin, margin + max(frames.stop * _HOP_SAMPLES - len(waveform), 0)))
    windows = sliding_window_view(padded, _FFT_SAMPLES)[::_HOP_SAMPLES]
    windows = windows[frames.start : frames.stop + 2 * _HASH_RADIUS_FRAMES]
    power = np.abs(rfft(windows * np.hanning(_FFT_SAMPLES).astype(np.float32))) ** 2
    slopes = np.diff(np.log(power[:, : 8 * HASH_BYTES + 1] + _POWER_FLOOR), axis=1)
    bits = slopes[2 * _HASH_RADIUS_FRAMES :] > slopes[: -2 * _HASH_RADIUS_FRAMES]
    band_power = np.add.reduceat(power[_HASH_RADIUS_FRAMES:-_HASH_RADIUS_FRAMES], _BAND_EDGES, 1)
    band_levels_db = 10 * np.log10(band_power[:, :-1] + _POWER_FLOOR)
    return np.packbits(bits, axis=1), band_levels_db.round().astype(np.int8)
