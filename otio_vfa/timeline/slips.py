"""Applying the moves of a repair plan to the clips of a timeline."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction

import opentimelineio as otio

from otio_vfa.core.edit_list import TimeMap
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import snap_frame_rate
from otio_vfa.repair.slip.plan import ClipConstraints, ClipRepair
from otio_vfa.timeline.flatten import FlatTimeline, TimelineClip, to_rational_time
from otio_vfa.timeline.values import to_exact_seconds


def compute_move_limits(timeline_clip: TimelineClip) -> ClipConstraints:
    """Return why `timeline_clip` cannot be moved, or the seconds reserved at its head and tail."""
    clip, track = timeline_clip.clip, timeline_clip.clip.parent()
    if not isinstance(track, otio.schema.Track):
        return ClipConstraints("is not on a track")
    if not math.isclose(timeline_clip.time_map.speed, _compute_clip_speed(clip), rel_tol=1e-4):
        return ClipConstraints("is inside a retimed nest")
    head, tail = _get_trimmed_durations(timeline_clip)
    previous_item, next_item = track.neighbors_of(clip)
    if isinstance(previous_item, otio.schema.Transition):
        head += to_exact_seconds(previous_item.in_offset) or to_exact_seconds(
            previous_item.out_offset
        )
    if isinstance(next_item, otio.schema.Transition):
        tail += to_exact_seconds(next_item.out_offset) or to_exact_seconds(next_item.in_offset)
    return ClipConstraints(None, head, tail)


def select_disabled_audio(flat_timeline: FlatTimeline) -> FlatTimeline:
    """Return a copy of `flat_timeline` in which only the disabled audio clips can be analysed."""

    def get_skip_reason(timeline_clip: TimelineClip) -> str | None:
        is_disabled_audio = (
            not (timeline_clip.is_enabled or timeline_clip.is_video)
            and timeline_clip.time_map.span.duration > 0
        )
        return None if is_disabled_audio else "It is not disabled sound."

    return replace(
        flat_timeline,
        clips=[
            replace(timeline_clip, skip_reason=get_skip_reason(timeline_clip))
            for timeline_clip in flat_timeline.clips
        ],
    )


def apply_moves(flat_timeline: FlatTimeline, moves: Iterable[ClipRepair]) -> None:
    """Apply `moves` in place. Each clip's parts and gaps fill exactly its original interval."""
    for move in (move for move in moves if move.changes_clip):
        timeline_clip = flat_timeline.clips[move.clip.index]
        if not move.parts:
            timeline_clip.clip.enabled = False
            continue
        track = timeline_clip.clip.parent()
        items = list(_build_replacement_items(timeline_clip, move, flat_timeline.timebase.rate))
        _assign_markers(
            timeline_clip.clip, [item for item in items if isinstance(item, otio.schema.Clip)]
        )
        index = track.index(timeline_clip.clip)
        del track[index]
        for item in reversed(items):
            track.insert(index, item)


def _build_replacement_items(
    timeline_clip: TimelineClip, move: ClipRepair, rate: Fraction
) -> Iterator[otio.core.Item]:
    (head, tail), full_range = _get_trimmed_durations(timeline_clip), move.clip.span
    cursor = full_range.start
    for part in move.parts:
        if part.span.start > cursor:
            yield otio.schema.Gap(duration=to_rational_time(part.span.start - cursor, rate))
        cursor = part.span.end
        span = Interval(
            part.span.start - head * (part is move.parts[0]),
            part.span.end + tail * (part is move.parts[-1]),
        )
        source_start = timeline_clip.time_map.to_source_time(
            move.clip.time_map.to_timeline_time(part.to_source_time(span.start))
        )
        yield _copy_clip(
            timeline_clip.clip, TimeMap(span, source_start, part.speed / move.clip.time_map.speed)
        )
    if cursor < full_range.end:
        yield otio.schema.Gap(duration=to_rational_time(full_range.end - cursor, rate))


def _copy_clip(clip: otio.schema.Clip, time_map: TimeMap) -> otio.schema.Clip:
    """The copy keeps all metadata, which identifies the clip's item in an XML document."""
    copy, source_range = clip.clone(), clip.trimmed_range()
    copy.source_range = otio.opentime.TimeRange(
        _to_time_at_same_rate(source_range.start_time, time_map.source_start),
        _to_time_at_same_rate(source_range.duration, time_map.span.duration),
    )
    if time_map.speed != 1:
        if not _list_time_warps(copy):
            copy.effects.append(otio.schema.LinearTimeWarp("Speed"))
        _list_time_warps(copy)[0].time_scalar *= float(time_map.speed)
    return copy


def _to_time_at_same_rate(
    template: otio.opentime.RationalTime, time: Fraction
) -> otio.opentime.RationalTime:
    return otio.opentime.RationalTime(float(time * snap_frame_rate(template.rate)), template.rate)


def _assign_markers(clip: otio.schema.Clip, parts: list[otio.schema.Clip]) -> None:
    """Copy each marker of `clip` to the one part that contains or adjoins its source time."""
    for part in parts:
        part.markers.clear()
    for marker in clip.markers:
        started_parts = [
            part for part in parts if part.source_range.start_time <= marker.marked_range.start_time
        ]
        (started_parts[-1] if started_parts else parts[0]).markers.append(marker.clone())


def _get_trimmed_durations(timeline_clip: TimelineClip) -> tuple[Fraction, Fraction]:
    """Return the seconds that the trim of a nest removes from the clip's head and tail."""
    source_range, time_map = timeline_clip.clip.trimmed_range(), timeline_clip.time_map
    head = (time_map.source_start - to_exact_seconds(source_range.start_time)) / time_map.speed
    return head, to_exact_seconds(source_range.duration) - head - time_map.span.duration


def _list_time_warps(clip: otio.schema.Clip) -> list[otio.schema.LinearTimeWarp]:
    return [
        effect
        for effect in clip.effects
        if isinstance(effect, otio.schema.LinearTimeWarp) and effect.enabled
    ]


def _compute_clip_speed(clip: otio.schema.Clip) -> float:
    return math.prod(warp.time_scalar for warp in _list_time_warps(clip))
