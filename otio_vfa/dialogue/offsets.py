"""The offset map of a recording: the posterior of its audio's lag at each moment.

The lag is a baseline plus a residual that changes rarely. So an offset is one residual, a step is
two, and a drift is a sloping baseline. One more state means that the audio matches at no lag.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from otio_vfa.alignment.state_posteriors import StateChain
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.core.sync_results import Offset
from otio_vfa.dialogue.baselines import Baseline, list_drift_baselines, shift_rows

MAX_OFFSET_FRAMES = 15 * FEATURE_RATE  # the largest offset that is searched, in either direction
LIP_PRECISION_SECONDS = 0.04  # one video frame
_MAX_BLOCK_LOG_ODDS = 60  # keeps likelihoods within float32
_MIN_BASELINE_PROBABILITY = 1e-3


@dataclass(frozen=True)
class OffsetOptions:
    """The prior of an offset map.

    Attributes:
        discontinuity_count: The expected number in a long recording. It does not grow with the
            duration, or a long recording could never be shown to have none.
        short_recording_seconds: A recording of this duration expects half as many.
        edit_seconds: An edit is as likely to have a discontinuity as this duration is.
        unmatched_probability: That the audio matches at no lag.
        initial_tail_frames: The Laplace scale of a large offset at the start.
        later_tail_frames: The same after a discontinuity. It is smaller, or a jump could
            explain later speech by audio that has already been used.
        loose_start_probability: That a block starts a run which does not follow the lag,
            as under a cutaway or in a dub's off-screen lines.
        loose_end_probability: That a block ends such a run.
        min_anchor_probability: A block starts or extends an offset if its lag has this probability.
        min_rate_change_probability: A cause of drift is named if it has this probability.
    """

    discontinuity_count: float = 0.3
    short_recording_seconds: float = 30.0
    edit_seconds: float = 10.0
    unmatched_probability: float = 0.3
    initial_tail_frames: int = 500
    later_tail_frames: int = 180
    loose_start_probability: float = 0.015
    loose_end_probability: float = 0.12
    min_anchor_probability: float = 0.5
    min_rate_change_probability: float = 0.05


_OPTIONS = OffsetOptions()


@dataclass(frozen=True)
class OffsetBlock:
    """About a second of the reference that the audio should follow, in timeline time."""

    start: float
    end: float
    log_odds: np.ndarray  # that the audio matches, for each lag from -max_lag to max_lag frames
    is_edit: bool = False  # the reference has an edit at `start`


@dataclass(frozen=True, eq=False)
class OffsetMap:
    """The most probable offsets of a recording, and the posterior that they summarize."""

    offsets: list[Offset]  # in time order; together they cover the recording
    blocks_by_offset: list[slice]
    times: np.ndarray  # (blocks,) the midpoints, in the reference's time
    posteriors: np.ndarray  # (blocks, lags); a row lacks the probability that no lag matches
    precision_seconds: float  # to which each offset's confidence refers
    rate_changes: tuple[str, ...] = ()  # the likely causes of its drift

    def compute_probabilities(self, min_seconds: float, max_seconds: float) -> np.ndarray:
        """Return the probability, for each block, of a lag from `min_seconds` to `max_seconds`."""
        seconds = _get_lags(self.posteriors.shape[1]) / FEATURE_RATE
        is_selected = (min_seconds <= seconds) & (seconds <= max_seconds)
        return self.posteriors[:, is_selected].sum(axis=1, dtype=np.float32)


def fit_offset_map(
    blocks: Sequence[OffsetBlock],
    interval: Interval[float],
    precision_seconds: float,
    extra_baselines: Sequence[Baseline] = (),
) -> OffsetMap:
    """Return the offset map of the recording that plays during `interval`.

    `extra_baselines` are shapes that other evidence suggests, besides a constant and a drift.
    """
    if not blocks:
        offsets = [Offset(*interval, late_ms=0, confidence=0)]
        return OffsetMap(offsets, [slice(0)], np.zeros(0), np.zeros((0, 1)), precision_seconds)
    times = np.array([(block.start + block.end) / 2 for block in blocks])
    log_odds = np.array([block.log_odds for block in blocks], np.float32)
    log_odds = log_odds.clip(-_MAX_BLOCK_LOG_ODDS, _MAX_BLOCK_LOG_ODDS)
    model = _LagModel(log_odds, _compute_hazards(blocks, times))
    baselines = [
        *list_drift_baselines(log_odds, times - interval.start, 2 * precision_seconds),
        *extra_baselines,
    ]
    scores = np.array([model.compute_log_joint(baseline) for baseline in baselines])
    probabilities = np.exp(scores - np.logaddexp.reduce(scores))
    best_baseline = baselines[scores.argmax()]
    residual_posteriors = model.compute_residual_posteriors(best_baseline)
    posteriors = np.zeros_like(log_odds)
    for baseline, probability in zip(baselines, probabilities, strict=True):
        if baseline is best_baseline:
            posteriors += probability * _add_baseline(residual_posteriors, baseline)
        elif probability > _MIN_BASELINE_PROBABILITY:
            posteriors += probability * _add_baseline(
                model.compute_residual_posteriors(baseline), baseline
            )
    radius = round(precision_seconds * FEATURE_RATE)
    sections = list(_iter_sections(log_odds, residual_posteriors, best_baseline, times, radius))
    rate_changes = tuple(
        baseline.rate_change
        for baseline, probability in zip(baselines, probabilities, strict=True)
        if baseline.rate_change and probability >= _OPTIONS.min_rate_change_probability
    )
    offsets = [
        _build_offset(lags, times[run], best_baseline.slope, posteriors[run], radius)
        for run, lags in sections
    ]
    offsets, runs = _extend_offsets(offsets, [run for run, _ in sections], blocks, interval)
    return OffsetMap(
        offsets, runs, times, posteriors.astype(np.float16), precision_seconds, rate_changes
    )


@dataclass(frozen=True)
class _LagModel:
    """The hidden Markov model of the residual lag. Its last state is that no lag matches."""

    log_odds: np.ndarray
    hazards: np.ndarray

    def compute_log_joint(self, baseline: Baseline) -> float:
        chain, likelihoods = self._build_chain(baseline), self._compute_likelihoods(baseline)
        return float(np.log(baseline.prior_odds)) + chain.compute_log_evidence(likelihoods)

    def compute_residual_posteriors(self, baseline: Baseline) -> np.ndarray:
        likelihoods = self._compute_likelihoods(baseline)
        return self._build_chain(baseline).compute_posteriors(likelihoods)[:, 0, :-1]

    def _build_chain(self, baseline: Baseline) -> StateChain:
        start, end = _OPTIONS.loose_start_probability, _OPTIONS.loose_end_probability
        initial, later = (
            _compute_prior(self.log_odds.shape[-1], tail_frames)
            for tail_frames in (_OPTIONS.initial_tail_frames, _OPTIONS.later_tail_frames)
        )
        return StateChain(
            np.outer([1.0, 0.0], initial),
            later,
            self.hazards * baseline.hazard_factor,
            np.array([[1 - start, start], [end, 1 - end]]),
        )

    def _compute_likelihoods(self, baseline: Baseline) -> np.ndarray:
        """Return (blocks, following or loose, lags + 1)."""
        block_count, lag_count = self.log_odds.shape
        likelihoods = np.ones((block_count, 2, lag_count + 1), np.float32)
        np.exp(shift_rows(self.log_odds, baseline.lags), out=likelihoods[:, 0, :-1])
        return likelihoods


def _get_lags(lag_count: int) -> np.ndarray:
    return np.arange(lag_count) - lag_count // 2


def _compute_prior(lag_count: int, tail_frames: int) -> np.ndarray:
    """Most offsets are within a few video frames, some within a second, and the rest are larger."""
    magnitudes = np.abs(_get_lags(lag_count))
    density = sum(
        weight * np.exp(-magnitudes / scale) / scale
        for weight, scale in ((0.5, 10), (0.1, 50), (0.4, tail_frames))
    )
    unmatched = _OPTIONS.unmatched_probability
    return np.append((1 - unmatched) * density / np.sum(density), unmatched)


def _compute_hazards(blocks: Sequence[OffsetBlock], times: np.ndarray) -> np.ndarray:
    is_edit = np.array([block.is_edit for block in blocks])
    seconds = np.diff(times, prepend=times[0]) + _OPTIONS.edit_seconds * is_edit
    total_seconds = seconds.sum() + _OPTIONS.short_recording_seconds
    return _OPTIONS.discontinuity_count * seconds / total_seconds


def _add_baseline(residual_posteriors: np.ndarray, baseline: Baseline) -> np.ndarray:
    return shift_rows(residual_posteriors, -baseline.lags)


def _iter_sections(
    log_odds: np.ndarray,
    residual_posteriors: np.ndarray,
    baseline: Baseline,
    times: np.ndarray,
    radius: int,
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield each run of blocks whose lags lie on one line, with those lags in feature frames."""
    padded = np.pad(residual_posteriors, ((0, 0), (radius + 1, radius))).cumsum(axis=1)
    masses = padded[:, 2 * radius + 1 :] - padded[:, : -2 * radius - 1]
    modes, confidences = masses.argmax(axis=1), masses.max(axis=1)
    anchors = np.flatnonzero(confidences >= min(_OPTIONS.min_anchor_probability, confidences.max()))
    residual_log_odds = shift_rows(log_odds, baseline.lags)
    intercepts = baseline.lags - baseline.slope * times * FEATURE_RATE
    for group in np.split(
        anchors, 1 + np.flatnonzero(np.abs(np.diff(modes[anchors])) > 2 * radius)
    ):
        mode = modes[group[confidences[group].argmax()]]
        residual = _estimate_lag(residual_log_odds[group].sum(axis=0), mode, radius)
        for part in np.split(group, 1 + np.flatnonzero(np.abs(np.diff(intercepts[group])) > 1)):
            run = slice(int(part[0]), int(part[-1]) + 1)
            yield run, residual + baseline.lags[run]


def _estimate_lag(log_odds: np.ndarray, mode_index: int, radius: int) -> float:
    """Return the mean lag of the peak near `mode_index`. The prior is omitted, as it would bias it."""
    lags = _get_lags(len(log_odds))
    lag = float(lags[mode_index])
    for _ in range(2):
        is_near = np.abs(lags - lag) <= radius + 0.5
        weights = np.exp(log_odds[is_near] - log_odds[is_near].max())
        lag = float(np.average(lags[is_near], weights=weights))
    return lag


def _build_offset(
    lags: np.ndarray, times: np.ndarray, slope: float, posteriors: np.ndarray, radius: int
) -> Offset:
    """Return the offset, in the audio's time, of the blocks at the reference's `times`."""
    is_near = np.abs(_get_lags(posteriors.shape[1]) - lags[:, None]) <= radius + 0.5
    confidence = min(float((posteriors * is_near).sum(axis=1).max()), 1)
    start, end = (times + lags / FEATURE_RATE)[[0, -1]].tolist()
    offset_ms = 1000 * float(lags[0]) / FEATURE_RATE
    return Offset(start, end, offset_ms, confidence, 60_000 * slope / (1 + slope))


def _extend_offsets(
    offsets: list[Offset],
    runs: list[slice],
    blocks: Sequence[OffsetBlock],
    interval: Interval[float],
) -> tuple[list[Offset], list[slice]]:
    """Extend `offsets` to meet and to cover `interval`, and drop those that then have no duration."""
    boundaries = [interval.start]
    for (left, left_run), (right, right_run) in pairwise(zip(offsets, runs, strict=True)):
        left_end = blocks[left_run.stop - 1].end + left.get_offset_at(left.end)
        right_start = blocks[right_run.start].start + right.late_ms / 1000
        boundaries.append(min(max((left_end + right_start) / 2, boundaries[-1]), interval.end))
    extents = list(pairwise([*boundaries, interval.end]))
    indices = [index for index, (start, end) in enumerate(extents) if end > start] or [0]
    extended = [
        replace(
            offsets[index],
            start=extents[index][0],
            end=extents[index][1],
            late_ms=1000 * offsets[index].get_offset_at(extents[index][0]),
            is_step=index != indices[0],
        )
        for index in indices
    ]
    return extended, [runs[index] for index in indices]
