"""Flattening a timeline: each clip's exact time map through trims, nests and retimes.

OTIO's range functions ignore retimes and outer trims, so the mapping is computed here.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import opentimelineio as otio

from otio_vfa.core.edit_list import TimeMap, TrackPath
from otio_vfa.core.errors import ArgumentError, InputError
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import snap_frame_rate
from otio_vfa.core.schema import MetadataKey
from otio_vfa.core.settings import Editor, Settings
from otio_vfa.core.timecode import Timebase
from otio_vfa.timeline.editors import detect_editor
from otio_vfa.timeline.effects import Curve, Property, read_effects
from otio_vfa.timeline.multicam import find_active_angle
from otio_vfa.timeline.options import MEDIA_OPTIONS
from otio_vfa.timeline.solo import compute_solo_gains
from otio_vfa.timeline.speed import compute_speed
from otio_vfa.timeline.values import (
    MAX_TIME_SECONDS,
    METADATA_KEY,
    get_available_range,
    get_metadata_value,
    is_valid_time,
    to_exact_seconds,
)

DROP_FRAME_KEY = MetadataKey.DROP_FRAME.value  # a key in that namespace, on a timeline
MAX_NESTING_DEPTH = 64
MAX_CLIP_COUNT = 100_000
MAX_FRAME_RATE_FPS = 240  # any higher rate is an audio sample rate
# OTIO's AAF adapter names an unnamed track after its AAF class.
AAF_DEFAULT_TRACK_NAMES = (
    "TimelineMobSlot",
    "Sequence",
    "ScopeReference",
    "NestedScope",
    "OperationGroup",
)
DEFAULT_FRAME_RATE = Fraction(25)  # for a timeline that has only audio sample rates
_MUTED_REASON = (
    "The clip is muted, by a level or by another track's solo. Unmute it to have it analysed."
)
_TRANSPARENT_REASON = "The clip has an opacity of zero. Raise it to have the clip analysed."
_UNKNOWN_POSITION_REASON = (
    "It follows '{}', whose length is impossible, so its place is unknown. Export it again."
)


@dataclass(frozen=True)
class TimelineClip:
    """A clip on the timeline. `time_map` maps to its source range, start timecode included."""

    clip: otio.schema.Clip
    track_name: str
    track_path: TrackPath
    is_video: bool
    time_map: TimeMap
    skip_reason: str | None  # why it cannot be analysed
    is_enabled: bool  # also False if it is muted or transparent throughout
    # The gains, or for video the opacities, of the clip and its nests, in timeline time.
    levels: tuple[Curve, ...] = ()

    def with_gains(self, gains: tuple[Curve, ...]) -> "TimelineClip":
        """Return a copy with `gains` among its levels. Video has no gain, and is unchanged."""
        return self if self.is_video else replace(self, levels=(*self.levels, *gains))

    def find_intervals_below(self, level: float) -> list[Interval[Fraction]]:
        """Return the disjoint parts of the clip in which one of `levels` is below `level`."""
        span = self.time_map.span
        parts = [part for curve in self.levels for part in curve.find_intervals_below(level, span)]
        return span.subtract(span.subtract(parts)) if parts else []


@dataclass(frozen=True)
class FlatTimeline:
    """The clips of a timeline, or of a standalone clip or track."""

    name: str
    timebase: Timebase
    clips: list[TimelineClip]
    root_item: otio.core.Item  # the timeline's stack, or the standalone item
    root_start: Fraction  # that item's local time at the first frame, in seconds
    editor: Editor = "resolve"  # the editor that exported it
    is_counting_known: bool = True  # False if its timecode may be either drop-frame or not

    def flatten_again(self) -> "FlatTimeline":
        """Return this timeline flattened again, after its clips were modified."""
        updated = _flatten_item(self.name, self.root_item, None)
        return replace(self, clips=updated.clips, root_start=updated.root_start)

    def __reduce__(self) -> tuple[Any, ...]:
        """OTIO objects cannot be pickled, and `clips` must stay parts of `root_item`."""
        return _restore_timeline, (
            self.name,
            self.root_item.to_json_string(0),
            self.timebase,
            self.editor,
        )


def _restore_timeline(
    name: str, root_json: str, timebase: Timebase, editor: Editor
) -> FlatTimeline:
    flat = _flatten_item(name, otio.core.deserialize_json_from_string(root_json), None)
    return replace(flat, timebase=timebase, editor=editor)


def to_rational_time(seconds: Fraction, rate: Fraction) -> otio.opentime.RationalTime:
    """Return `seconds` as an OTIO time at `rate` frames per second."""
    return otio.opentime.RationalTime(float(seconds * rate), float(rate))


def flatten_timeline(
    root: otio.core.SerializableObject, settings: Settings | None = None
) -> Iterator[FlatTimeline]:
    """Yield each timeline or standalone item under `root`.

    `settings` may override the start timecode and drop-frame counting. Raises `InputError` if a
    timeline has no tracks or exceeds a limit, and `ArgumentError` if `settings.start` is invalid.
    """
    if isinstance(root, otio.schema.SerializableCollection):
        for child in root:
            yield from flatten_timeline(child, settings)
    elif isinstance(root, otio.schema.Timeline | otio.core.Item):
        root_item, start = getattr(root, "tracks", root), getattr(root, "global_start_time", None)
        if root_item is None:
            raise InputError(f"The timeline '{root.name}' has no tracks. Export it again.")
        flat_timeline, settings = _flatten_item(root.name, root_item, start), settings or Settings()
        drop_frame = _find_drop_frame(root, flat_timeline.timebase, settings)
        yield replace(
            flat_timeline,
            timebase=_apply_start(flat_timeline.timebase, bool(drop_frame), settings.start),
            editor=detect_editor(root),
            is_counting_known=drop_frame is not None,
        )


def iter_track_items(track: otio.schema.Track) -> Iterator[tuple[otio.core.Item, TimeMap]]:
    """Yield the clips and nests of `track`, each with its time map in the track's local time."""
    cursor = Fraction(0)
    for item in track:
        if isinstance(item, otio.core.Item):
            span = Interval(cursor, cursor := cursor + _compute_duration(item))
            if not isinstance(item, otio.schema.Gap):
                yield item, TimeMap(span, _get_trim_start(item), compute_speed(item)[0])


def _find_drop_frame(
    root: otio.schema.Timeline | otio.core.Item, timebase: Timebase, settings: Settings
) -> bool | None:
    """Return whether `root` counts in drop-frame timecode, or None if there is no evidence."""
    if not timebase.supports_drop_frame:
        return False
    xml_timecode = get_metadata_value(root.metadata, "fcp_xml", "timecode")
    flags = (
        settings.drop_frame,
        ";" in (settings.start or "") or None,
        get_metadata_value(getattr(root, "tracks", root).metadata, METADATA_KEY, DROP_FRAME_KEY),
        get_metadata_value(root.metadata, METADATA_KEY, DROP_FRAME_KEY),
        {"DF": True, "NDF": False}.get(str(get_metadata_value(xml_timecode, "displayformat"))),
        ";" in str(get_metadata_value(xml_timecode, "string")) or None,
        _infer_drop_frame_from_start(timebase),
        False if settings.start else None,
    )
    return next((bool(flag) for flag in flags if flag is not None), None)


def _infer_drop_frame_from_start(timebase: Timebase) -> bool | None:
    """Return the counting in which the start is rounder, or None if neither is, as at zero."""

    def count_zero_fields(drop_frame: bool) -> int:
        timecode = replace(timebase, drop_frame=drop_frame).format_timecode(0)
        return timecode.endswith("00") + (timecode[-5:] in ("00:00", "00;00"))

    difference = count_zero_fields(True) - count_zero_fields(False)
    return difference > 0 if difference else None


def _apply_start(timebase: Timebase, drop_frame: bool, start: str | None) -> Timebase:
    timebase = replace(timebase, drop_frame=drop_frame)
    if start is None:
        return timebase
    if (start_frame := timebase.parse_timecode(start)) is None:
        raise ArgumentError(f"--start {start} is not a timecode at {float(timebase.rate):.5g} fps.")
    return replace(timebase, start=start_frame)


def _flatten_item(
    name: str, root_item: otio.core.Item, start: otio.opentime.RationalTime | None
) -> FlatTimeline:
    tracks = list(root_item) if isinstance(root_item, otio.schema.Stack) else [root_item]
    tracks = [track for track in tracks if isinstance(track, otio.core.Item)]
    # The EDL adapter stores each track's record start as a negative trim.
    trims = [_get_trim_start(track) for track in tracks if isinstance(track, otio.schema.Track)]
    record_start = max(-max(trims, default=Fraction(0)), Fraction(0))
    origin = record_start + (
        _get_trim_start(root_item) if isinstance(root_item, otio.schema.Stack) else 0
    )
    clips: list[TimelineClip] = []
    track_counts = {True: 0, False: 0}
    for track, solo_gains in zip(tracks, compute_solo_gains(tracks), strict=True):
        is_audio = getattr(track, "kind", None) == otio.schema.TrackKind.Audio
        # A standalone clip plays both its video and its audio.
        for is_video in (
            (True, False) if root_item is track and _is_clip(track) else (not is_audio,)
        ):
            track_counts[is_video] += 1
            default_name = f"{'V' if is_video else 'A'}{track_counts[is_video]}"
            is_named = (
                isinstance(track, otio.schema.Track) and track.name not in AAF_DEFAULT_TRACK_NAMES
            )
            label = track.name if is_named else ""
            time_map = TimeMap(
                Interval(Fraction(0), Fraction(MAX_TIME_SECONDS)), origin, Fraction(1)
            )
            context = TimelineClip(
                track,
                label or default_name,
                (track_counts[is_video],),
                is_video,
                time_map,
                None,
                True,
            )
            clips += _visit_item(track, Fraction(0), context.with_gains(solo_gains), 0)
    if len(clips) > MAX_CLIP_COUNT:
        raise InputError(
            f"The timeline has more than {MAX_CLIP_COUNT:,} clips. Split it into reels."
        )
    rate = _detect_frame_rate(start, clips)
    start_frame = round(
        ((to_exact_seconds(start) if start and start.value else 0) + record_start) * rate
    )
    return FlatTimeline(name, Timebase(rate, start_frame), clips, root_item, origin)


def _visit_item(
    item: otio.core.Item, local_start: Fraction, parent: TimelineClip, depth: int
) -> Iterator[TimelineClip]:
    """Yield the clips of `item`, which starts at `local_start` in the local time of `parent`."""
    if depth > MAX_NESTING_DEPTH:
        raise InputError(f"The timeline nests more than {MAX_NESTING_DEPTH} deep. Flatten it.")
    speed, skip_reason = compute_speed(item)
    trim_start = _get_trim_start(item)
    is_trimmed = not (
        isinstance(item, otio.schema.Track) and (trim_start < 0 or not item.source_range)
    )
    timeline_start = parent.time_map.to_timeline_time(local_start)
    span = parent.time_map.span
    if is_trimmed:
        span &= Interval(
            timeline_start, parent.time_map.to_timeline_time(local_start + _compute_duration(item))
        )
    speed *= parent.time_map.speed
    level_property = Property.OPACITY if parent.is_video else Property.GAIN
    levels = (
        curve.map_times(timeline_start, parent.time_map.speed)
        for curve in (read_effects(item).get(level_property, ()) if span.duration > 0 else ())
    )
    context = replace(
        parent,
        time_map=TimeMap(span, trim_start + (span.start - timeline_start) * speed, speed),
        skip_reason=parent.skip_reason or skip_reason,
        is_enabled=parent.is_enabled and is_enabled(item),
        levels=(*parent.levels, *levels),
    )
    if _is_clip(item):
        yield _build_clip(item, context)
    elif isinstance(item, otio.core.Composition):
        local_start, children = Fraction(0), _list_children(item, parent.is_video)
        solo_gains = [] if isinstance(item, otio.schema.Track) else compute_solo_gains(children)
        for index, child in enumerate(children):
            if isinstance(item, otio.schema.Track):
                yield from _visit_item(child, local_start, context, depth + 1)
                local_start += _compute_duration(child)
                if (
                    (source_range := _get_source_range(child))
                    and source_range.duration.value
                    and not is_valid_time(source_range.duration)
                ):
                    context = replace(
                        context, skip_reason=_UNKNOWN_POSITION_REASON.format(child.name or "a gap")
                    )
            else:
                track_path = (*context.track_path, index) if index else context.track_path
                child_context = replace(context, track_path=track_path).with_gains(
                    solo_gains[index]
                )
                yield from _visit_item(child, local_start, child_context, depth + 1)


def _list_children(composition: otio.core.Composition, is_video: bool) -> list[otio.core.Item]:
    """Transitions have no duration, and a nest on a video track contributes only its video."""
    items = [child for child in composition if isinstance(child, otio.core.Item)]
    other_kind = otio.schema.TrackKind.Audio if is_video else otio.schema.TrackKind.Video
    matching_items = [item for item in items if getattr(item, "kind", None) != other_kind]
    if not isinstance(composition, otio.schema.Stack):
        return items
    angle = find_active_angle(composition, is_video)
    return (matching_items or items) if angle is None else [angle]


def _build_clip(clip: otio.schema.Clip, context: TimelineClip) -> TimelineClip:
    context = replace(context, clip=clip, skip_reason=_get_skip_reason(clip, context))
    min_level, reason = (
        (MEDIA_OPTIONS.min_visible_opacity, _TRANSPARENT_REASON)
        if context.is_video
        else (MEDIA_OPTIONS.min_audible_gain, _MUTED_REASON)
    )
    if context.is_enabled and context.find_intervals_below(min_level) == [context.time_map.span]:
        return replace(context, skip_reason=reason, is_enabled=False)
    return context


def _get_skip_reason(clip: otio.schema.Clip, timeline_clip: TimelineClip) -> str | None:
    if not timeline_clip.is_enabled:
        return "The clip or its track is disabled. Enable it to have it analysed."
    if (source_range := _get_source_range(clip)) is None:
        return "The clip has no source range and its media no available range. Export it again."
    if not is_valid_time(source_range.start_time, source_range.duration):
        return "The clip's source range is an impossible time. Replace the clip, or export again."
    if timeline_clip.time_map.span.duration <= 0:
        return "No frame of the clip is in use."
    return timeline_clip.skip_reason


def is_enabled(item: otio.core.Item) -> bool:
    """Return whether `item` is enabled. The XML adapter stores that flag in the metadata."""
    return (
        item.enabled
        and str(get_metadata_value(item.metadata, "fcp_xml", "enabled")).upper() != "FALSE"
    )


def _get_source_range(item: otio.core.Item) -> otio.opentime.TimeRange | None:
    if item.source_range is None and _is_clip(item):
        return get_available_range(item)
    return item.source_range


def _get_trim_start(item: otio.core.Item) -> Fraction:
    source_range = _get_source_range(item)
    return (
        to_exact_seconds(source_range.start_time)
        if source_range and is_valid_time(source_range.start_time)
        else Fraction(0)
    )


def _compute_duration(item: otio.core.Item, depth: int = 0) -> Fraction:
    if (source_range := _get_source_range(item)) is not None:
        return (
            to_exact_seconds(source_range.duration)
            if is_valid_time(source_range.duration)
            else Fraction(0)
        )
    if not isinstance(item, otio.core.Composition) or depth > MAX_NESTING_DEPTH:
        return Fraction(0)
    durations = [
        _compute_duration(child, depth + 1) for child in item if isinstance(child, otio.core.Item)
    ]
    aggregate = sum if isinstance(item, otio.schema.Track) else max
    return Fraction(aggregate([Fraction(0), *durations]))


def _detect_frame_rate(
    start: otio.opentime.RationalTime | None, clips: list[TimelineClip]
) -> Fraction:
    ranges = (
        _get_source_range(timeline_clip.clip)
        for timeline_clip in sorted(clips, key=lambda timeline_clip: not timeline_clip.is_video)
    )
    rates = [start.rate] if start else []
    rates += [source_range.duration.rate for source_range in ranges if source_range is not None]
    return next(
        (snap_frame_rate(rate) for rate in rates if 1 < rate <= MAX_FRAME_RATE_FPS),
        DEFAULT_FRAME_RATE,
    )


def _is_clip(item: otio.core.Item) -> bool:
    return isinstance(item, otio.schema.Clip)
