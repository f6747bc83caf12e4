"""Comparison of two lip networks on the same examples: the gain in agreement, and any offset."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from otio_vfa.core.rates import FEATURE_FRAMES_PER_VIDEO_FRAME, FEATURE_RATE
from otio_vfa.networks.vfa.reader import LipReader
from otio_vfa.training.lip_task import LipExample

_MAX_LAG_FRAMES = 20  # feature frames
_MIN_EXAMPLE_COUNT = 3  # for a significance test


def compute_example_ratios(reader: LipReader, example: LipExample) -> np.ndarray:
    """Return the log-likelihood ratios (feature frames, classes + 1) of `example`; 0 in its gaps."""
    (ratios,) = reader.compute_log_likelihood_ratios(
        reader.embed([(example.crops, example.geometry)])
    )
    return ratios * example.visibility_mask.repeat(FEATURE_FRAMES_PER_VIDEO_FRAME)[:, None]


def compute_lag_scores(reader: LipReader, examples: Sequence[LipExample]) -> np.ndarray:
    """Return the mean log-likelihood ratio of each example's labels, as (examples, lags).

    Lags are one feature frame apart, and the middle column is lag 0.
    """
    lag_indices = np.arange(2 * _MAX_LAG_FRAMES + 1)[:, None]
    scores = np.zeros((len(examples), len(lag_indices)))
    for index, example in enumerate(examples):
        ratios, labels = compute_example_ratios(reader, example), example.labels
        padded_ratios = np.pad(ratios, ((_MAX_LAG_FRAMES, _MAX_LAG_FRAMES), (0, 0)))
        label_ratios = padded_ratios[lag_indices + np.arange(len(ratios)), labels.class_ids]
        scores[index] = label_ratios @ labels.weights / max(labels.weights.sum(), 1)
    return scores


def compute_offset_change_ms(scores_before: np.ndarray, scores_after: np.ndarray) -> float:
    """Return how far the best common lag moved between two results of `compute_lag_scores`."""
    frame_count = scores_after.sum(axis=0).argmax() - scores_before.sum(axis=0).argmax()
    return float(1000 * frame_count / FEATURE_RATE)


def compute_gain_p_value(scores_before: np.ndarray, scores_after: np.ndarray) -> float:
    """Return the one-sided p-value of a paired t-test that the scores at lag 0 rose."""
    gains = (scores_after - scores_before)[:, _MAX_LAG_FRAMES]
    if len(gains) < _MIN_EXAMPLE_COUNT or not gains.any():
        return 1.0
    return float(stats.ttest_1samp(gains, 0, alternative="greater").pvalue)
