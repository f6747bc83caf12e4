"""Conversion of a take's offsets into slipped sections and the cuts between them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from otio_vfa.core.edit_list import TimeMap
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import round_to_frame
from otio_vfa.core.sync_results import Offset
from otio_vfa.features.tracks import get_frame_times
from otio_vfa.sync.offset_notes import average_offsets

# Maps a shift and timeline times to the log odds that the lips match the shifted audio at each.
type ShiftScorer = Callable[[TimeMap, np.ndarray], np.ndarray]

CUT_SEARCH_RADIUS_SECONDS = 1.5  # the uncertainty of the time of a discontinuity


@dataclass(frozen=True)
class ShiftOptions:
    """Parameters of slipping and cutting.

    Attributes:
        min_offset_seconds: A smaller offset is within the measurement error, and is not repaired.
        speech_margin_seconds: The distance that a cut should keep from speech.
        speech_cost_per_second: Log odds against a cut, per second of speech that it removes.
        distance_cost_per_second: The same, per second from the estimated discontinuity.
    """

    min_offset_seconds: float = 0.06
    speech_margin_seconds: float = 0.08
    speech_cost_per_second: float = 20.0
    distance_cost_per_second: float = 1.0


_OPTIONS = ShiftOptions()


def needs_repair(offset: Offset) -> bool:
    max_seconds = max(
        abs(offset.get_offset_at(offset.start)), abs(offset.get_offset_at(offset.end))
    )
    return max_seconds >= _OPTIONS.min_offset_seconds


def compute_shifts(
    offsets: Sequence[Offset],
    speech: Sequence[Interval[float]],
    score_shift: ShiftScorer,
    take_span: Interval[Fraction],
    frame_rate: Fraction,
) -> list[TimeMap]:
    """Return a time map for each section of `take_span`, which together cancel `offsets`.

    The source time of each map is the timeline time before the repair. The sections are ordered
    and disjoint in both time bases, so no audio plays twice. Cuts are on frames, and avoid `speech`.
    """
    merged_offsets = _merge_offsets(offsets)
    corrections = [_compute_correction(offset, frame_rate) for offset in merged_offsets]
    shifts: list[TimeMap] = []
    for index, correction in enumerate(corrections):
        start, end = take_span
        if shifts:
            source_end = shifts[-1].to_source_time(shifts[-1].span.end)
            first_frame = math.ceil(correction.to_timeline_time(source_end) * frame_rate)
            start = max(shifts[-1].span.end, first_frame / frame_rate)
        if index + 1 < len(corrections):
            discontinuity = (merged_offsets[index].end + merged_offsets[index + 1].start) / 2
            cut = _find_cut(correction, corrections[index + 1], discontinuity, speech, score_shift)
            end = min(end, round_to_frame(cut, frame_rate) / frame_rate)
        if end > start:
            shifts.append(slice_time_map(correction, Interval(start, end)))
    return shifts


def slice_time_map(time_map: TimeMap, span: Interval[Fraction]) -> TimeMap:
    """Return the same linear mapping as `time_map`, over `span`."""
    return TimeMap(span, time_map.to_source_time(span.start), time_map.speed)


def _merge_offsets(offsets: Sequence[Offset]) -> list[Offset]:
    """Merge neighbours that differ by less than the measurement error, so no cut separates them."""
    merged: list[Offset] = []
    for offset in offsets:
        if merged and _can_merge(merged[-1], offset):
            merged[-1] = average_offsets([merged[-1], offset])
        else:
            merged.append(offset)
    return merged


def _can_merge(left: Offset, right: Offset) -> bool:
    is_constant = not (left.drift_ms_per_minute or right.drift_ms_per_minute)
    is_close = abs(left.late_ms - right.late_ms) < 1000 * _OPTIONS.min_offset_seconds
    return is_constant and (is_close or not (needs_repair(left) or needs_repair(right)))


def _compute_correction(offset: Offset, frame_rate: Fraction) -> TimeMap:
    """Return the slip, in whole frames, and the speed that cancel `offset`."""
    start = round_to_frame(offset.start, frame_rate) / frame_rate
    if not needs_repair(offset):
        return TimeMap(Interval(start, start), start, Fraction(1))
    speed = Fraction(1 / (1 - offset.drift_ms_per_minute / 60_000)).limit_denominator(100_000)
    slip = round_to_frame(offset.get_offset_at(float(start)) * speed, frame_rate) / frame_rate
    return TimeMap(Interval(start, start), start + slip, speed)


def _find_cut(
    before: TimeMap,
    after: TimeMap,
    discontinuity: float,
    speech: Sequence[Interval[float]],
    score_shift: ShiftScorer,
) -> float:
    """Return the timeline time at which the section `before` ends.

    That is where the lips locate the `discontinuity`, or in a pause near it.
    """
    jump = float(before.to_timeline_time(discontinuity) - after.to_timeline_time(discontinuity))
    dropped_seconds, gap_seconds = max(jump, 0), max(-jump, 0)
    expected_time = float(before.to_timeline_time(discontinuity)) - dropped_seconds / 2
    cut_times = get_frame_times(
        expected_time - CUT_SEARCH_RADIUS_SECONDS, expected_time + CUT_SEARCH_RADIUS_SECONDS
    )
    unshifted_times = float(before.to_source_time(0)) + float(before.speed) * cut_times
    margin = _OPTIONS.speech_margin_seconds
    removed_ranges = [unshifted_times - margin, unshifted_times + dropped_seconds + margin]
    lost_seconds = np.zeros(len(cut_times))
    for start, end in speech:
        lost_starts, lost_ends = np.clip(removed_ranges, start, end)
        lost_seconds += lost_ends - lost_starts
    log_odds = np.cumsum(
        score_shift(before, cut_times) - score_shift(after, cut_times + gap_seconds)
    )
    costs = (
        _OPTIONS.speech_cost_per_second * lost_seconds
        + _OPTIONS.distance_cost_per_second * np.abs(cut_times - expected_time)
        - log_odds
    )
    return float(cut_times[costs.argmin()])
