"""Whether two stretches of speech have the same voice and microphone."""

from collections.abc import Sequence

import numpy as np

from otio_vfa.alignment.calibration import Logistic
from otio_vfa.core.interval import Interval
from otio_vfa.features.tracks import AudioTrack, get_frame_times

_VARIANCE_FLOOR = 0.5  # in dB squared
# Of `compute_voice_features`. `benchmarks/voices.py` fits it.
_SAME_VOICE = Logistic(slopes=(-7.02, 4.61), bias=30.95)


def compute_same_voice_log_odds(
    audio: AudioTrack, left: Sequence[Interval[float]], right: Sequence[Interval[float]]
) -> float:
    """Return the log odds that the speech of `audio` in `left` and in `right` has one voice."""
    samples = (
        np.concatenate([audio.sample_band_levels_db(get_frame_times(*part)) for part in speech])
        for speech in (left, right)
    )
    return float(_SAME_VOICE.compute_log_odds(*compute_voice_features(*samples)))


def compute_voice_features(left: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """Return the log distance of two band level arrays, and the log of its sampling variance."""
    return np.log(_compute_distance(left, right) + 1e-3), np.log(1 / len(left) + 1 / len(right))


def _compute_distance(left: np.ndarray, right: np.ndarray) -> float:
    """Return the Bhattacharyya distance of Gaussians fitted to two band level arrays, less gain."""
    difference = left.mean(axis=0) - right.mean(axis=0)
    difference -= difference.mean()
    covariances = [
        np.cov(levels.T) + _VARIANCE_FLOOR * np.eye(len(difference)) for levels in (left, right)
    ]
    pooled = np.mean(covariances, axis=0)
    log_determinants = np.linalg.slogdet(np.array([pooled, *covariances]))[1]
    mean_term = difference @ np.linalg.solve(pooled, difference) / 8
    return max(float(mean_term + log_determinants @ [1 / 2, -1 / 4, -1 / 4]), 0)
