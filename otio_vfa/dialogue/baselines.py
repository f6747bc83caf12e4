"""The candidate shapes of a recording's offset over time, with their priors."""

from dataclasses import dataclass

import numpy as np

from otio_vfa.core.rates import FEATURE_RATE

# Pull-downs and speed-ups, as the ratio of audio duration to video duration.
RATE_CHANGES = {
    "23.976 against 24 fps": 1001 / 1000,
    "24 against 25 fps": 25 / 24,
    "23.976 against 25 fps": 25 * 1001 / 24000,
}


@dataclass(frozen=True)
class DriftOptions:
    """Priors are odds against no drift. A slope is in seconds of offset per second of video."""

    standard_drift_odds: float = 0.01  # of each of `RATE_CHANGES`, in each direction
    arbitrary_drift_odds: float = 1e-4  # of the best slope, which is one of very many
    max_slope: float = 0.06


_OPTIONS = DriftOptions()


@dataclass(frozen=True, eq=False)
class Baseline:
    """An offset for each block, to which a piecewise constant residual is added."""

    lags: np.ndarray  # (blocks,) in feature frames
    slope: float
    prior_odds: float
    rate_change: str | None = None  # its key in `RATE_CHANGES`
    hazard_factor: float = 1.0  # under 1 if `lags` already has the discontinuities


def list_drift_baselines(
    log_odds: np.ndarray, times: np.ndarray, min_drift_seconds: float
) -> list[Baseline]:
    """Return the baseline without drift, and those that drift by over `min_drift_seconds`.

    `log_odds` is (blocks, lags), and `times` holds each block's seconds from the recording's start.
    """
    drifts = [
        Baseline(slope * times * FEATURE_RATE, slope, _OPTIONS.standard_drift_odds, name)
        for name, ratio in RATE_CHANGES.items()
        for slope in (ratio - 1, 1 / ratio - 1)
    ]
    slope = _search_slope(log_odds, times - times[0])
    drifts.append(Baseline(slope * times * FEATURE_RATE, slope, _OPTIONS.arbitrary_drift_odds))
    measurable = [drift for drift in drifts if abs(drift.slope) * np.ptp(times) > min_drift_seconds]
    return [Baseline(np.zeros(len(times)), 0.0, 1.0), *measurable]


def shift_rows(rows: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Return `rows`, each moved toward index 0, by its entry of `shifts`."""
    shifted, width = np.zeros_like(rows), rows.shape[-1]
    for index, shift in enumerate(np.round(shifts).astype(int).clip(-width, width).tolist()):
        start_index, end_index = max(-shift, 0), min(width - shift, width)
        shifted[index, start_index:end_index] = rows[index, start_index + shift : end_index + shift]
    return shifted


def _search_slope(log_odds: np.ndarray, times: np.ndarray) -> float:
    """Return the slope of the best line. The search narrows as it includes more blocks."""
    best_slope, radius, block_count = 0.0, _OPTIONS.max_slope, 8
    for _ in range(2 + int(np.log(max(len(times) / 32, 1)) / np.log(4))):
        block_count *= 4
        slopes = best_slope + np.linspace(-radius, radius, 31)
        scores = [
            shift_rows(log_odds[:block_count], slope * times[:block_count] * FEATURE_RATE)
            .sum(axis=0)
            .max()
            for slope in slopes
        ]
        best_slope, radius = float(slopes[np.argmax(scores)]), radius / 4
    return best_slope
