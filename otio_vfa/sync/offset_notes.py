"""Findings and metrics for a track's offsets. An offset shared by several clips is reported once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from statistics import fmean

from otio_vfa.core.reasons import Reason, ReasonCode
from otio_vfa.core.sync_results import Finding, Offset, TrackSync
from otio_vfa.dialogue.offsets import OffsetMap
from otio_vfa.sync.tolerance import format_frame_count

MAX_OFFSET_DIFFERENCE_MS = 80  # between two offsets that count as the same
_MIN_REPORTED_CONFIDENCE = 0.3
_MAX_UNCERTAIN_OFFSET_MS = 500  # a larger one is probably a match by chance


def describe_offsets(
    offsets: Sequence[Offset], offset_maps: Sequence[OffsetMap], frame_rate: Fraction
) -> Iterator[Finding]:
    """Yield a finding for each run of similar `offsets`, which are from `offset_maps`."""
    maps_by_offset = {
        offset: offset_map for offset_map in offset_maps for offset in offset_map.offsets
    }
    for run in _group_similar_offsets(offsets, list(maps_by_offset)):
        yield _make_finding(run, maps_by_offset[run[0]], frame_rate)


def add_offset_metrics(track: TrackSync, frame_rate: Fraction) -> TrackSync:
    """Add the offset or drift that applies to most of `track`, or the reason that there is none."""
    offsets = [offset for offset in track.offsets if offset.is_confident] or [
        offset
        for offset in track.offsets
        if offset.confidence >= _MIN_REPORTED_CONFIDENCE
        and (
            abs(offset.late_ms) <= _MAX_UNCERTAIN_OFFSET_MS
            or (track.verdict == "fail" and offset.is_likely)
        )
    ]
    if not offsets:
        reference = "the lips" if track.is_original else "the original"
        message = f"The sound does not follow {reference} closely enough to measure an offset."
        return _add_reason(track, ReasonCode.OFFSET_UNCERTAIN, message)

    def select_similar(target: Offset) -> list[Offset]:
        return [offset for offset in offsets if _is_similar(target, offset)]

    dominant = max(offsets, key=lambda offset: _compute_duration(select_similar(offset)))
    similar_offsets = select_similar(dominant)
    if not _is_constant(dominant):
        track = replace(track, drift_ms_per_minute=round(dominant.drift_ms_per_minute))
        message = "The offset is not constant, because the sound drifts."
        return _add_reason(track, ReasonCode.OFFSET_NOT_CONSTANT, message)
    if _compute_duration(similar_offsets) < 2 / 3 * _compute_duration(offsets):
        message = "The offset is not constant: see `offsets`."
        return _add_reason(track, ReasonCode.OFFSET_NOT_CONSTANT, message)
    offset_ms = average_offsets(similar_offsets).late_ms
    return replace(
        track,
        sound_late_ms=round(offset_ms),
        sound_late_frames=round(offset_ms * float(frame_rate) / 1000, 1),
        offset_confidence=round(max(offset.confidence for offset in similar_offsets), 3),
        drift_ms_per_minute=0,
    )


def average_offsets(offsets: Sequence[Offset]) -> Offset:
    """Return one offset that spans the time-ordered `offsets`, with their duration-weighted mean."""
    durations = [offset.end - offset.start for offset in offsets]
    offset_ms = fmean([offset.late_ms for offset in offsets], durations)
    return replace(offsets[0], end=offsets[-1].end, late_ms=offset_ms)


def _add_reason(track: TrackSync, code: ReasonCode, message: str) -> TrackSync:
    return replace(track, reason=track.reason or Reason(code, message))


def _compute_duration(offsets: Sequence[Offset]) -> float:
    return sum(offset.end - offset.start for offset in offsets)


def _is_constant(offset: Offset) -> bool:
    drift_ms = offset.drift_ms_per_minute * (offset.end - offset.start) / 60
    return abs(drift_ms) <= MAX_OFFSET_DIFFERENCE_MS


def _is_similar(left: Offset, right: Offset) -> bool:
    is_constant = _is_constant(left) and _is_constant(right)
    is_close = abs(left.late_ms - right.late_ms) <= MAX_OFFSET_DIFFERENCE_MS
    return left is right or (is_constant and is_close)


def _group_similar_offsets(
    offsets: Sequence[Offset], all_offsets: Sequence[Offset]
) -> Iterator[list[Offset]]:
    """Yield the runs of `offsets` that no other confident one of `all_offsets` interrupts."""
    selected, run = set(offsets), list[Offset]()
    for offset in (offset for offset in all_offsets if offset in selected or offset.is_confident):
        if run and not (offset in selected and _is_similar(average_offsets(run), offset)):
            yield run
            run = []
        run += [offset] * (offset in selected)
    if run:
        yield run


def _make_finding(run: Sequence[Offset], offset_map: OffsetMap, frame_rate: Fraction) -> Finding:
    offset = average_offsets(run)
    direction, remedy = ("late", "earlier") if offset.late_ms > 0 else ("early", "later")
    frame_count = format_frame_count(offset.late_ms / 1000, frame_rate)
    amount = f"{abs(offset.late_ms):.0f} ms ({frame_count}) {direction}"
    amount = amount if any(part.is_confident for part in run) else f"about {amount}"
    if offset.is_step:
        kind = "step"
        text = f"The sound jumps to {amount}: cut it here, and slip this part {remedy}."
    else:
        kind, text = "offset", f"The sound is {amount}: slip it {remedy}."
    if not _is_constant(run[0]):
        kind = "drift"
        text = f"{_describe_drift(offset, offset_map.rate_changes)} It starts {amount}."
    return Finding(kind, offset.start, offset.end, text, round(offset.late_ms))


def _describe_drift(offset: Offset, rate_changes: Sequence[str]) -> str:
    speed = 1 / (1 - offset.drift_ms_per_minute / 60_000)
    direction = "falls behind" if speed > 1 else "runs ahead"
    cause = f", as from {' or '.join(rate_changes)}" if rate_changes else ""
    return (
        f"The sound {direction} by {abs(offset.drift_ms_per_minute):.0f} ms a minute{cause}: "
        f"play it at {100 * speed:.2f} % speed."
    )
