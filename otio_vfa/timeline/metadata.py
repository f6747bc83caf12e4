"""Reading and writing the values under `clip.metadata["otio_vfa"]`."""

import json
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import opentimelineio as otio

from otio_vfa.core.edit_list import TimeMap
from otio_vfa.core.errors import InputError
from otio_vfa.core.rates import round_to_frame, snap_frame_rate
from otio_vfa.core.result_serialization import deserialize_result, serialize_result
from otio_vfa.core.results import ClipResult
from otio_vfa.core.schema import RESULT_FORMAT_VERSION, MetadataKey, ResultKey
from otio_vfa.core.serialization import get_keys
from otio_vfa.core.timecode import Timebase
from otio_vfa.timeline.flatten import MAX_FRAME_RATE_FPS, FlatTimeline, TimelineClip
from otio_vfa.timeline.linker import get_media_url
from otio_vfa.timeline.marker import is_signed
from otio_vfa.timeline.migration import add_missing_ids
from otio_vfa.timeline.results import (
    ClipWithResult,
    SourceClock,
    TimelineResults,
    restore_fallback_words,
    split_repeated_cues,
    to_timeline_time,
)
from otio_vfa.timeline.values import (
    METADATA_KEY,
    get_available_range,
    get_metadata_value,
    is_valid_time,
    to_exact_seconds,
)

_RESULT_KEYS = (
    MetadataKey.FORMAT,
    MetadataKey.CLOCK,
    MetadataKey.PROVENANCE,
    ResultKey.WORDS,
    *get_keys(ClipResult).values(),
)


def get_user_text(clip: otio.schema.Clip, key: str) -> str | None:
    """Return the text that the user set under `key`, if any. Raises `InputError` for a non-string."""
    value = _get_metadata(clip).get(key)
    if value is not None and not isinstance(value, str):
        raise InputError(f'The clip\'s metadata["{METADATA_KEY}"]["{key}"] must be text.')
    return (value or "").strip() or None


def has_findings(clip: otio.schema.Clip) -> bool:
    """Return whether an earlier run stored words or scores on `clip`."""
    return any(
        get_metadata_value(clip.metadata, METADATA_KEY, key)
        for key in (ResultKey.WORDS, ResultKey.SYNC)
    )


def clear_result(clip: otio.schema.Clip) -> None:
    """Remove an earlier run's result from `clip`, keeping the user's keys."""
    if isinstance(document := clip.metadata.get(METADATA_KEY), Mapping):
        for key in set(_RESULT_KEYS) & set(document):
            del clip.metadata[METADATA_KEY][key]
        if not document:
            del clip.metadata[METADATA_KEY]


def write_result(timeline_clip: TimelineClip, result: ClipResult, time_map: TimeMap | None) -> None:
    """Store `result` on `timeline_clip`.

    `time_map` maps timeline time onto the media file. It is stored so that exports need no media.
    With None, the stored mapping is kept.
    """
    document = serialize_result(result)
    if time_map:
        document[MetadataKey.CLOCK] = serialize_clock(timeline_clip, time_map)
    stored = timeline_clip.clip.metadata.get(METADATA_KEY)
    if not isinstance(stored, Mapping):
        timeline_clip.clip.metadata[METADATA_KEY] = (
            {} if stored is None else {MetadataKey.PREVIOUS_VALUE: stored}
        )
    timeline_clip.clip.metadata[METADATA_KEY].update(document)


def serialize_clock(timeline_clip: TimelineClip, time_map: TimeMap) -> dict[str, str]:
    """Return the `clock` value that converts the clip's OTIO source time to times of `time_map`."""
    scale = time_map.speed / timeline_clip.time_map.speed
    return {
        MetadataKey.CLOCK_ORIGIN: str(
            timeline_clip.time_map.source_start - time_map.source_start / scale
        ),
        MetadataKey.CLOCK_SCALE: str(scale),
    }


def read_clock(
    owner: otio.schema.Clip | otio.core.MediaReference,
) -> tuple[Fraction, Fraction] | None:
    """Return the stored source time of the file's first frame, and file seconds per source second."""
    try:
        stored = (
            get_metadata_value(owner.metadata, METADATA_KEY, MetadataKey.CLOCK, key)
            for key in (MetadataKey.CLOCK_ORIGIN, MetadataKey.CLOCK_SCALE)
        )
        origin, scale = (Fraction(*map(int, text.split("/"))) for text in stored)
    except (AttributeError, TypeError, ValueError, ZeroDivisionError):
        return None
    return (origin, scale) if scale > 0 else None


def read_result(timeline_clip: TimelineClip) -> tuple[ClipResult, TimeMap] | None:
    """Return a clip's stored result, if any, and the map between timeline time and its times.

    Raises:
        InputError: The result is corrupt, or has a newer format.
    """
    document = timeline_clip.clip.metadata.get(METADATA_KEY)
    if not isinstance(document, Mapping) or MetadataKey.CLOCK not in document:
        return None
    try:
        if document[MetadataKey.FORMAT] > RESULT_FORMAT_VERSION:
            raise InputError(
                f"'{timeline_clip.clip.name}' was annotated by a newer otio-vfa. Upgrade to read it."
            )
        # OTIO serializes a whole clip in C++, but copies a dictionary value by value in Python.
        fields = json.loads(timeline_clip.clip.to_json_string(indent=0))
        result = deserialize_result(fields["metadata"][METADATA_KEY])
        if not (time_map := read_time_map(timeline_clip)):
            raise ValueError("its clock is invalid")
    except (
        LookupError,
        OverflowError,
        TypeError,
        ValueError,
        AttributeError,
    ) as error:
        raise InputError(
            f"The results stored on '{timeline_clip.clip.name}' are damaged ({error!r}). Annotate it again."
        ) from error
    return result, time_map


def read_time_map(timeline_clip: TimelineClip) -> TimeMap | None:
    """Return the mapping from timeline time to the times of the clip's stored result, if any."""
    clock = read_clock(timeline_clip.clip)
    return _apply_clock(timeline_clip.time_map, *clock) if clock else None


def read_media_time_map(timeline_clip: TimelineClip) -> TimeMap:
    """Return the mapping from timeline time to the time of the clip's file, with no media access."""
    clip, available = timeline_clip.clip, get_available_range(timeline_clip.clip)
    origin = to_exact_seconds(available.start_time) if available else Fraction(0)
    clock = read_clock(clip) or (clip.media_reference and read_clock(clip.media_reference))
    return _apply_clock(timeline_clip.time_map, *(clock or (origin, Fraction(1))))


def _apply_clock(time_map: TimeMap, origin: Fraction, scale: Fraction) -> TimeMap:
    return TimeMap(time_map.span, (time_map.source_start - origin) * scale, time_map.speed * scale)


def _get_metadata(clip: otio.schema.Clip) -> Mapping[str, Any]:
    document = clip.metadata.get(METADATA_KEY, {})
    if not isinstance(document, Mapping):
        raise InputError(
            f'The clip\'s metadata["{METADATA_KEY}"] must be like {{"transcript": "..."}}.'
        )
    return document


def is_generated_marker(marker: otio.schema.Marker) -> bool:
    """Return whether otio-vfa created `marker`."""
    metadata = marker.metadata
    notes = (
        marker.comment,
        marker.name,
        get_metadata_value(metadata, "Resolve_OTIO", "Note"),
        get_metadata_value(metadata, "fcp_xml", "comment"),
    )
    return METADATA_KEY in metadata or any(is_signed(str(note)) for note in notes)


def find_editor_marker_frames(
    item: otio.core.Item, origin: Fraction, rate: Fraction
) -> frozenset[int]:
    """Return the frames, counted from `origin`, at which `item` has the editor's own markers."""
    starts = (
        marker.marked_range.start_time for marker in item.markers if not is_generated_marker(marker)
    )
    return frozenset(
        round_to_frame(to_exact_seconds(start) - origin, rate)
        for start in starts
        if is_valid_time(start)
    )


def read_timeline_results(flat: FlatTimeline) -> TimelineResults:
    """Return the results stored in `flat`, in timeline time and with IDs on every line.

    Raises:
        InputError: A result is corrupt, or has a newer format.
    """
    clips, visited_ids = [], set()
    for clip_index, timeline_clip in enumerate(flat.clips):
        if (
            not timeline_clip.skip_reason
            and id(timeline_clip.clip) not in visited_ids
            and (stored := read_result(timeline_clip))
        ):
            visited_ids.add(id(timeline_clip.clip))
            clips.append(
                ClipWithResult(
                    clip_index,
                    timeline_clip.clip.name,
                    timeline_clip.track_name,
                    to_timeline_time(*stored),
                    _build_source_clock(timeline_clip, flat.timebase),
                )
            )
    cuts = _find_clip_cuts(flat) | {cut for clip in clips for cut in clip.result.cuts}
    ends = [
        timeline_clip.time_map.span.end
        for timeline_clip in flat.clips
        if timeline_clip.time_map.span.duration
    ]
    duration, clips = float(max(ends, default=0)), restore_fallback_words(clips)
    editor_marker_frames = find_editor_marker_frames(
        flat.root_item, flat.root_start, flat.timebase.rate
    )
    results = TimelineResults(
        flat.name, flat.timebase, duration, clips, tuple(sorted(cuts)), editor_marker_frames
    )
    return split_repeated_cues(add_missing_ids(results))


def _build_source_clock(timeline_clip: TimelineClip, timebase: Timebase) -> SourceClock:
    """Count as the media does, or as the timeline's `timebase` does where that is unknown."""
    clip = timeline_clip.clip
    ranges = (get_available_range(clip), clip.source_range)
    rates = (time_range.start_time.rate for time_range in ranges if time_range)
    rate = next(
        (snap_frame_rate(rate) for rate in rates if 1 < rate <= MAX_FRAME_RATE_FPS), timebase.rate
    )
    media_metadata = getattr(clip.media_reference, "metadata", None)
    media_flag = get_metadata_value(media_metadata, METADATA_KEY, MetadataKey.DROP_FRAME)
    drop_frame = timebase.drop_frame if media_flag is None else bool(media_flag)
    return SourceClock(timeline_clip.time_map, Timebase(rate, drop_frame=drop_frame))


def _find_clip_cuts(flat: FlatTimeline) -> set[float]:
    """Return the boundaries of video clips, except where the same media continues."""
    starts, ends = set(), set()
    for timeline_clip in flat.clips:
        if timeline_clip.is_video and timeline_clip.is_enabled:
            time_map, media = timeline_clip.time_map, timeline_clip.clip.media_reference
            shot = (
                timeline_clip.track_path,
                (media and get_media_url(media)) or timeline_clip.clip.name,
                time_map.speed,
            )
            frame = flat.timebase.round_to_frame(
                time_map.to_source_time(0)
            )  # the same for a razored clip's parts
            starts.add((time_map.span.start, shot, frame))
            ends.add((time_map.span.end, shot, frame))
    return {float(boundary) for boundary, _, _ in starts ^ ends}
