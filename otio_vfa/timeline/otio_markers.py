"""Replacement of otio-vfa's markers on an OTIO timeline."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from fractions import Fraction

import opentimelineio as otio

from otio_vfa.core.schema import MetadataKey
from otio_vfa.core.settings import Editor, Settings
from otio_vfa.core.timecode import Timebase
from otio_vfa.timeline.flatten import FlatTimeline, TimelineClip, flatten_timeline, to_rational_time
from otio_vfa.timeline.marker import POINT_KINDS, Marker, merge_markers_by_frame
from otio_vfa.timeline.marker_selection import build_markers
from otio_vfa.timeline.metadata import (
    find_editor_marker_frames,
    is_generated_marker,
    read_timeline_results,
)
from otio_vfa.timeline.results import TimelineResults
from otio_vfa.timeline.values import METADATA_KEY

_EDITORS_WITH_SHARED_FRAMES = (
    "premiere",
    "finalcut",
)  # editors that allow several markers on one frame


def replace_markers(flat: FlatTimeline, results: TimelineResults, settings: Settings) -> None:
    """Replace an earlier run's markers in `flat` with those of `results`. The editor's are kept."""
    _remove_generated_markers(flat.root_item)
    editor, rate = settings.editor or flat.editor, flat.timebase.rate
    groups: dict[int | None, list[Marker]] = defaultdict(list)
    for marker in _select_markers(editor, flat, results, settings.markers):
        groups[marker.clip if _is_clip_marker(marker, flat, editor) else None].append(marker)
    for clip_index, markers in groups.items():
        item, origin = flat.root_item, flat.root_start
        if clip_index is not None:
            timeline_clip = flat.clips[clip_index]
            item, origin = timeline_clip.clip, timeline_clip.time_map.source_start
            markers = _clamp_to_clip(timeline_clip, markers, flat.timebase)
        if editor not in _EDITORS_WITH_SHARED_FRAMES:
            markers = merge_markers_by_frame(markers, find_editor_marker_frames(item, origin, rate))
        item.markers.extend(_build_otio_marker(marker, origin, rate) for marker in markers)


def add_stored_markers(root: otio.core.SerializableObject, settings: Settings) -> None:
    """Replace the markers of each timeline under `root` with those of its stored results."""
    for flat in flatten_timeline(root, settings):
        replace_markers(flat, read_timeline_results(flat), settings)


def _select_markers(
    editor: Editor, flat: FlatTimeline, results: TimelineResults, kinds: Collection[str]
) -> list[Marker]:
    """In Resolve, `auto` selects words, or lines for a clip that cannot have markers."""
    if editor != "resolve" or "auto" not in kinds:
        return build_markers(results, kinds)
    requested_kinds = {*kinds, "sync"} - {"auto"}
    return [
        marker
        for marker in build_markers(results, {*requested_kinds, "words", "lines"})
        if marker.kind in requested_kinds
        or (marker.kind == "words") == _can_mark_clip(marker, flat)
    ]


def _can_mark_clip(marker: Marker, flat: FlatTimeline) -> bool:
    """Editors disagree about the time base of a marker on a retimed clip."""
    return marker.clip is not None and flat.clips[marker.clip].time_map.speed == 1


def _is_clip_marker(marker: Marker, flat: FlatTimeline, editor: Editor) -> bool:
    is_standalone_clip = marker.clip is not None and flat.clips[marker.clip].clip is flat.root_item
    is_supported = marker.kind in POINT_KINDS and editor == "resolve"
    return is_standalone_clip or (is_supported and _can_mark_clip(marker, flat))


def _remove_generated_markers(top: otio.core.Item) -> None:
    descendants = (
        top.find_children(otio.core.Item) if isinstance(top, otio.core.Composition) else []
    )
    for item in [top, *descendants]:
        editor_markers = [marker for marker in item.markers if not is_generated_marker(marker)]
        if len(editor_markers) < len(item.markers):
            item.markers.clear()
            item.markers.extend(editor_markers)


def _clamp_to_clip(
    timeline_clip: TimelineClip, markers: list[Marker], timebase: Timebase
) -> list[Marker]:
    """Return `markers` relative to the clip's start. Resolve drops a marker outside its clip."""
    start, end = (
        timebase.round_to_frame(boundary)
        for boundary in (timeline_clip.time_map.span.start, timeline_clip.time_map.span.end)
    )
    clamped_markers = []
    for marker in markers:
        frame = max(min(marker.frame, end - 1), start)
        length = max(min(marker.frame + marker.length, end) - frame, 1)
        clamped_markers.append(replace(marker, frame=frame - start, length=length))
    return clamped_markers


def _build_otio_marker(marker: Marker, origin: Fraction, rate: Fraction) -> otio.schema.Marker:
    marked_range = otio.opentime.TimeRange(
        to_rational_time(origin + marker.frame / rate, rate),
        to_rational_time(marker.length / rate, rate),
    )
    document = {MetadataKey.KIND: marker.kind, MetadataKey.CUE_IDS: list(marker.cue_ids)}
    metadata = {
        METADATA_KEY: {key: value for key, value in document.items() if value},
        "Resolve_OTIO": {"Keywords": [], "Note": marker.note},
    }
    return otio.schema.Marker(marker.name, marked_range, marker.colour, metadata, marker.note)
