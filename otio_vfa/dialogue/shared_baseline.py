"""The offset map of shared music and effects, as a baseline for the offsets of a dub's speech."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.core.sync_results import Offset
from otio_vfa.dialogue.baselines import Baseline, shift_rows
from otio_vfa.dialogue.offsets import OffsetMap


@dataclass(frozen=True)
class SharedBaselineOptions:
    prior_odds: float = 50.0  # that speech moves with the music and effects
    max_distance_frames: int = 50  # between the lag of the speech and theirs
    search_radius_blocks: int = 20  # around a discontinuity, within which speech locates it


_OPTIONS = SharedBaselineOptions()


def list_shared_baselines(
    shared_audio: OffsetMap, times: np.ndarray, speech_log_odds: np.ndarray
) -> list[Baseline]:
    """Return the confident offsets of `shared_audio` as a baseline, if there are any.

    `speech_log_odds` (blocks, lags) belongs to the one-second blocks at the reference's `times`.
    """
    if not (offsets := [offset for offset in shared_audio.offsets if offset.is_confident]):
        return []
    lags = _compute_lags(offsets[0], times)
    for left, right in pairwise(offsets):
        index = _locate_discontinuity(shared_audio, left, right, times, speech_log_odds)
        lags[index:] = _compute_lags(right, times[index:])
    slope = 1 / (1 - offsets[0].drift_ms_per_minute / 60_000) - 1
    rate_change = " or ".join(shared_audio.rate_changes) if slope else None
    return [Baseline(lags, slope, _OPTIONS.prior_odds, rate_change, 1 / _OPTIONS.prior_odds)]


def _compute_lags(offset: Offset, times: np.ndarray) -> np.ndarray:
    """Return the lags, in feature frames, of `offset` extended to the reference's `times`."""
    return FEATURE_RATE * offset.get_offset_at_video_time(times)


def _locate_discontinuity(
    shared_audio: OffsetMap, left: Offset, right: Offset, times: np.ndarray, log_odds: np.ndarray
) -> int:
    """Return the posterior median of the first block of `right`. Dialogue often hides the effects."""
    center = int(times.searchsorted(left.get_video_time_of_step(right)))
    radius = _OPTIONS.search_radius_blocks
    window = slice(min(max(center - radius, 0), len(times) - 1), center + radius)
    rows = shared_audio.times.searchsorted(times[window] - 0.5).clip(
        max=len(shared_audio.times) - 1
    )
    left_lags, right_lags = (_compute_lags(offset, times[window]) for offset in (left, right))
    left_mass, right_mass = (
        _select_lags(shared_audio.posteriors[rows], lags, 4).sum(axis=1, dtype=float) + 1e-9
        for lags in (left_lags, right_lags)
    )
    cumulative = np.maximum.accumulate(right_mass / (left_mass + right_mass))
    log_prior = np.log(np.diff(cumulative, prepend=0, append=1) + 1e-4)
    left_totals, right_totals = (
        np.pad(
            _select_lags(log_odds[window], lags, _OPTIONS.max_distance_frames), ((1, 0), (0, 0))
        ).cumsum(axis=0)
        for lags in (left_lags, right_lags)
    )
    # Where the dub lacks audio, the blocks around the discontinuity match neither side.
    gap = max(round(float(left_lags[0] - right_lags[0]) / FEATURE_RATE / 2), 0)
    indices = np.arange(len(log_prior))
    scores = left_totals[(indices - gap).clip(min=0)] + right_totals[-1]
    scores -= right_totals[(indices + gap).clip(max=indices[-1])]
    log_posterior = log_prior + np.logaddexp.reduce(scores, axis=1)
    masses = np.exp(log_posterior - log_posterior.max()).cumsum()
    return window.start + int(masses.searchsorted(masses[-1] / 2))


def _select_lags(rows: np.ndarray, lags: np.ndarray, radius: int) -> np.ndarray:
    """Return the columns of `rows` (blocks, lags) within `radius` of each block's entry of `lags`."""
    center = rows.shape[1] // 2
    return shift_rows(rows, lags)[:, center - radius : center + radius + 1]
