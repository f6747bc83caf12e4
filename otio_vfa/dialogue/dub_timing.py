"""Evidence that a track is a dub: its phrases start and end with the original's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from otio_vfa.core.interval import Interval


@dataclass(frozen=True)
class DubTimingOptions:
    # The scale of the Laplace distribution of a dub's boundary errors.
    boundary_error_seconds: float = 0.15
    # The fraction of a dub's phrase boundaries that have a counterpart in the original.
    matched_fraction: float = 0.7
    # The whole dub has zero lag with this probability, and otherwise any lag up to the maximum lag.
    zero_lag_probability: float = 0.5
    max_lag_seconds: float = 3.0
    lag_count: int = 121


_DEFAULT_OPTIONS = DubTimingOptions()


def compute_dub_timing_log_odds(
    phrases: Sequence[Interval[float]],
    original_phrases: Sequence[Interval[float]],
    options: DubTimingOptions = _DEFAULT_OPTIONS,
) -> float:
    """Return the log-likelihood ratio that `phrases` are timed to `original_phrases`.

    Both are ascending and not empty. An independent speaker's boundaries fall uniformly.
    """
    lags = np.linspace(-options.max_lag_seconds, options.max_lag_seconds, options.lag_count)
    priors = np.full(len(lags), (1 - options.zero_lag_probability) / len(lags))
    priors[np.abs(lags).argmin()] += options.zero_lag_probability
    uniform_density = len(original_phrases) / (original_phrases[-1].end - original_phrases[0].start)
    log_odds, scale = np.log(priors), options.boundary_error_seconds
    for times, targets in zip(np.transpose(phrases), np.transpose(original_phrases), strict=True):
        distances = _compute_nearest_distances(times - lags[:, None], targets)
        ratios = np.exp(-distances / scale) / (2 * scale * uniform_density)
        log_odds += np.log1p(options.matched_fraction * (ratios - 1)).sum(axis=1)
    return float(np.logaddexp.reduce(log_odds))


def _compute_nearest_distances(times: np.ndarray, targets: np.ndarray) -> np.ndarray:
    padded = np.concatenate([[-np.inf], targets, [np.inf]])
    next_index = np.searchsorted(padded, times)
    return np.minimum(times - padded[next_index - 1], padded[next_index] - times)
