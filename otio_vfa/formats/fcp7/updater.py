"""Updating the XML that a timeline was read from with markers and repairs."""

from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from fractions import Fraction
from itertools import count, takewhile
from xml.etree.ElementTree import Element, indent

import opentimelineio as otio

from otio_vfa.core.edit_list import TimeMap
from otio_vfa.core.rates import round_to_frame
from otio_vfa.formats.fcp7.elements import build_marker_element, serialize_document, set_child_text
from otio_vfa.formats.fcp7.items import (
    CLIP_TAGS,
    TRANSITION_TAG,
    Placement,
    iter_placements,
    write_placement,
)
from otio_vfa.formats.fcp7.reader import (
    TRACKS_XPATH,
    find_definitions,
    get_sequence_rate,
    index_clip_items,
    parse_document,
    parse_timelines,
)
from otio_vfa.formats.xml_documents import replace_child
from otio_vfa.timeline.flatten import FlatTimeline, flatten_timeline, iter_track_items
from otio_vfa.timeline.marker import is_signed
from otio_vfa.timeline.urls import format_file_url
from otio_vfa.timeline.values import get_metadata_value


class RecutError(Exception):
    """The timeline was edited other than by a repair, so its XML no longer describes it."""


@dataclass(frozen=True)
class _ClipState:
    time_map: TimeMap  # in its track's local time
    is_enabled: bool


_Repair = tuple[_ClipState, list[_ClipState]]  # a clip as read, and the parts that replace it


def update_document(text: str, flat_timelines: list[FlatTimeline]) -> str:
    """Return the XML `text`, updated to the current state of its sequences, `flat_timelines`.

    Raises `RecutError` if they differ from `text` by more than markers, repairs and relinking.
    """
    root = parse_document(text, with_comments=True)
    original_timelines = list(flatten_timeline(parse_timelines(text)))
    if len(original_timelines) != len(flat_timelines):
        raise RecutError
    repairs: dict[str, _Repair] = {}
    for original, current in zip(original_timelines, flat_timelines, strict=True):
        for item_id, repair in _find_repairs(original.root_item, current.root_item):
            if repairs.setdefault(item_id, repair) != repair:  # two uses of one nest differ
                raise RecutError
    items = index_clip_items(root)
    if not all(len(items[item_id]) for item_id in repairs):  # only a reference to another item
        raise RecutError
    _relink_files(root, items, flat_timelines)
    _apply_repairs(root, {items[item_id]: repair for item_id, repair in repairs.items()})
    for owner in root.findall(".//marker/.."):
        for marker in owner.findall("marker"):
            if any(is_signed(marker.findtext(tag) or "") for tag in ("comment", "name")):
                replace_child(owner, marker, [])
    sequence_definitions = find_definitions(root, "sequence")
    sequences = [*root.findall("sequence"), *root.findall(".//children/sequence")]
    for sequence, flat_timeline in zip(sequences, flat_timelines, strict=True):
        _add_markers(sequence_definitions.get(sequence.get("id"), sequence), flat_timeline)
    return serialize_document(root)


def _get_item_id(item: otio.core.Item) -> str:
    return str(get_metadata_value(item.metadata, "fcp_xml", "@id"))


def _find_repairs(
    old_stack: otio.core.Item, new_stack: otio.core.Item
) -> Iterator[tuple[str, _Repair]]:
    """Yield the id and repair of each clip that differs between the stacks, track by track."""
    if not isinstance(new_stack, otio.schema.Stack) or [type(track) for track in old_stack] != [
        type(track) for track in new_stack
    ]:
        raise RecutError
    for old_track, new_track in zip(old_stack, new_stack, strict=True):
        current_parts = defaultdict(list)
        for item, time_map in iter_track_items(new_track):
            current_parts[_get_item_id(item)].append((item, _ClipState(time_map, item.enabled)))
        original_items = list(iter_track_items(old_track))
        if (
            list(current_parts) != [_get_item_id(item) for item, _ in original_items]
            or not new_track.enabled
        ):
            raise RecutError
        for item, time_map in original_items:
            original = _ClipState(time_map, item.enabled)
            parts = [part for _, part in current_parts[_get_item_id(item)]]
            if any(part.time_map.span & time_map.span != part.time_map.span for part in parts):
                raise RecutError
            if parts != [original]:
                yield _get_item_id(item), (original, parts)
            if isinstance(item, otio.schema.Stack):
                for nest, _ in current_parts[_get_item_id(item)]:
                    yield from _find_repairs(item, nest)


def _relink_files(
    root: Element, items: dict[str, Element], flat_timelines: list[FlatTimeline]
) -> None:
    files = find_definitions(root, "file")
    for clip in (
        timeline_clip.clip
        for flat_timeline in flat_timelines
        for timeline_clip in flat_timeline.clips
    ):
        url = getattr(clip.media_reference, "target_url", "")
        for reference in items[_get_item_id(clip)].findall("file") if url else ():
            file = files.get(reference.get("id"), reference)
            if url != file.findtext("pathurl"):
                set_child_text(file, "pathurl", format_file_url(url))


def _apply_repairs(root: Element, repairs: dict[Element, _Repair]) -> None:
    used_ids = {element_id for element in root.iter() if (element_id := element.get("id"))}
    unused_ids = (
        element_id for serial in count(1) if (element_id := f"clipitem-{serial}") not in used_ids
    )
    for sequence in [
        candidate for candidate in root.iter("sequence") if candidate.find("media") is not None
    ]:
        rate, tracks = get_sequence_rate(sequence), sequence.findall(TRACKS_XPATH)
        placements_by_track = {track: dict(iter_placements(track, rate)) for track in tracks}
        original_indices = _index_items(tracks)
        for index, track in enumerate(tracks):
            for item in [item for item in placements_by_track[track] if item in repairs]:
                # The other channels of a stereo clip are on separate tracks, which are not read.
                channels = [(track, item, placements_by_track[track][item])] + [
                    (channel_track, channel_item, placement)
                    for channel_track in takewhile(_is_secondary_channel, tracks[index + 1 :])
                    for channel_item, placement in placements_by_track[channel_track].items()
                    if placement.start == placements_by_track[track][item].start
                ]
                _repair_channels(channels, repairs[item], rate, unused_ids)
        changed_indices = dict(_index_items(tracks).items() - original_indices.items())
        for link in sequence.findall(f"{TRACKS_XPATH}/*/link[clipindex]"):
            if clip_index := changed_indices.get(link.findtext("linkclipref", "")):
                set_child_text(link, "clipindex", clip_index)


def _is_secondary_channel(track: Element) -> bool:
    return track.get("currentExplodedTrackIndex", "0") != "0"


def _repair_channels(
    channels: list[tuple[Element, Element, Placement]],
    repair: _Repair,
    rate: Fraction,
    unused_ids: Iterator[str],
) -> None:
    """The first part keeps the clip's links. Each later part links only its own channels."""
    original, parts = repair
    id_maps = [{item.get("id"): next(unused_ids) for _, item, _ in channels} for _ in parts[1:]]
    for track, item, placement in channels:
        elements = [item, *(_copy_item(item, id_map) for id_map in id_maps)]
        for element, part in zip(elements, parts, strict=True):
            if part.time_map != original.time_map:
                write_placement(
                    element,
                    _shift_placement(placement, original.time_map, part.time_map, rate),
                    rate,
                )
            if not part.is_enabled:
                set_child_text(element, "enabled", False)
        replace_child(track, item, elements)


def _shift_placement(
    placement: Placement, old_map: TimeMap, new_map: TimeMap, rate: Fraction
) -> Placement:
    start, end = round_to_frame(new_map.span.start, rate), round_to_frame(new_map.span.end, rate)
    return Placement(
        start,
        end,
        placement.source_in + new_map.to_source_time(start / rate) - old_map.source_start,
        new_map.speed,
        placement.head_frames if new_map.span.start == old_map.span.start else None,
        placement.tail_frames if new_map.span.end == old_map.span.end else None,
    )


def _copy_item(item: Element, id_map: dict[str | None, str]) -> Element:
    copy = deepcopy(item)
    copy.set("id", id_map[item.get("id")])
    for source in [*copy.findall("file[@id]"), *copy.findall("sequence[@id]")]:
        source[:], source.text = [], None  # the first part holds the definition
    for link in copy.findall("link"):
        if new_id := id_map.get(link.findtext("linkclipref", "")):
            set_child_text(link, "linkclipref", new_id)
        else:
            replace_child(copy, link, [])
    return copy


def _index_items(tracks: list[Element]) -> dict[str | None, int]:
    """Return each item's one-based index on its track by id, counting transitions too."""
    items_by_track = (
        [item for item in track if item.tag in (*CLIP_TAGS, TRANSITION_TAG)] for track in tracks
    )
    return {
        item.get("id"): index
        for track_items in items_by_track
        for index, item in enumerate(track_items, 1)
    }


def _add_markers(sequence: Element, flat_timeline: FlatTimeline) -> None:
    """Premiere puts a sequence's markers after its timecode."""
    new_markers = [
        marker for marker in flat_timeline.root_item.markers if "fcp_xml" not in marker.metadata
    ]
    elements = [
        build_marker_element(marker, flat_timeline.root_start, flat_timeline.timebase.rate)
        for marker in new_markers
    ]
    for element in elements:
        indent(element, "\t", (sequence.text or "").count("\t"))
    for anchor in [child for child in sequence if child.tag in ("media", "timecode", "marker")][
        -1:
    ]:
        replace_child(sequence, anchor, [anchor, *elements])
