"""Applying relinked media and moved audio to the FCPXML document that a timeline was read from.

A clip whose audio moves keeps its video, and each part of its audio becomes a connected copy of it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from otio_vfa.core.edit_list import TimeMap
from otio_vfa.core.interval import Interval
from otio_vfa.formats.fcpxml.document import (
    CLIP_TAGS,
    MARKER_ITEM_TAGS,
    MEDIA_TAGS,
    Document,
    Project,
    insert_children,
)
from otio_vfa.formats.fcpxml.reader import ASSET_KEY, USE_INDEX_KEY, list_sources
from otio_vfa.formats.fcpxml.storylines import MediaUse, Owner, read_lane, resolve_project
from otio_vfa.formats.fcpxml.timing import format_time, read_time, replace_span
from otio_vfa.formats.xml_documents import replace_child
from otio_vfa.timeline.editors import FCPXML_NAMESPACE
from otio_vfa.timeline.flatten import FlatTimeline
from otio_vfa.timeline.linker import get_media_url
from otio_vfa.timeline.values import get_metadata_value

_MAX_ROUNDING_ERROR_SECONDS = Fraction(1, 10_000)  # OTIO's JSON changes the last bit of some floats

type _TimeMaps = dict[int, list[TimeMap]]  # of the audio clips, by the index of their `MediaUse`


def relink_assets(
    document: Document, originals: Sequence[FlatTimeline], timelines: Sequence[FlatTimeline]
) -> None:
    """Point each asset of `document` at the local file that its clips have in `timelines`."""
    original_urls, urls = _index_urls(originals), _index_urls(timelines)
    for asset in document.root.iterfind(".//resources/asset"):
        url = urls.get(asset.get("id"))
        if url and url != original_urls.get(asset.get("id")) and (sources := list_sources(asset)):
            sources[0].set("src", Path(url).as_uri() if Path(url).is_absolute() else url)
            for bookmark in sources[0].findall("bookmark"):  # it would locate the old file
                replace_child(sources[0], bookmark, [])


def _index_urls(timelines: Iterable[FlatTimeline]) -> dict[str | None, str]:
    clips = (timeline_clip.clip for flat in timelines for timeline_clip in flat.clips)
    return {
        asset_id: get_media_url(clip.media_reference)
        for clip in clips
        if isinstance(
            asset_id := get_metadata_value(clip.metadata, FCPXML_NAMESPACE, ASSET_KEY), str
        )
    }


@dataclass(frozen=True)
class AudioMove:
    """The audio of one element of a project, as it plays after a repair."""

    index: int  # of the element's first use, which identifies it in another parse of the document
    owner: Owner
    uses: list[tuple[MediaUse, TimeMap]]  # each with a new map from timeline time to its asset
    # For each part, the map from its timeline time to the time at which its audio played before.
    warps: list[TimeMap]


def find_audio_moves(
    document: Document, project: Project, original: FlatTimeline, flat: FlatTimeline
) -> list[AudioMove] | None:
    """Return how `flat` differs from `original`, or None if it has audio of unknown origin."""
    old_maps, new_maps = _index_time_maps(original), _index_time_maps(flat)
    if old_maps is None or new_maps is None or not new_maps.keys() <= old_maps.keys():
        return None
    uses, indices_by_element = resolve_project(document, project, False).uses, defaultdict(list)
    for index in old_maps:
        indices_by_element[uses[index].owner.element].append(index)
    moves = []
    for indices in indices_by_element.values():
        if all(has_same_times(old_maps[index], new_maps.get(index, [])) for index in indices):
            continue
        pairs = [(index, time_map) for index in indices for time_map in new_maps.get(index, [])]
        warps = (
            TimeMap(new.span, old.to_timeline_time(new.source_start), new.speed / old.speed)
            for index, new in pairs
            for old in old_maps[index]
        )
        moved_uses = [(uses[index], time_map) for index, time_map in pairs]
        moves.append(AudioMove(indices[0], uses[indices[0]].owner, moved_uses, _merge_maps(warps)))
    return moves


def apply_audio_moves(
    document: Document, project: Project, moves: Sequence[AudioMove]
) -> list[AudioMove]:
    """Apply `moves`, and return those that the modified `project` does not play as intended.

    That happens if only some channels of a clip move, or if a compound clip has cuts of its own.
    """
    parents = {child: parent for parent in document.root.iter() for child in parent}
    elements = (element for item in project.storyline for element in item.iter())
    free_lane = min([0, *map(read_lane, elements)]) - 1
    copies_by_move = [_apply_move(document, move, parents, free_lane) for move in moves]
    uses_by_element = defaultdict(list)
    for use in resolve_project(document, project, False).uses if moves else ():
        if use.playback.is_enabled:
            uses_by_element[use.owner.element].append((use, use.playback.time_map))
    return [
        move
        for move, copies in zip(moves, copies_by_move, strict=True)
        if not _is_same_audio(
            move.uses,
            [
                pair
                for element in (move.owner.element, *copies)
                for pair in uses_by_element[element]
            ],
        )
    ]


def _index_time_maps(flat: FlatTimeline) -> _TimeMaps | None:
    time_maps: _TimeMaps = defaultdict(list)
    for item in (item for item in flat.clips if not item.is_video and item.clip.enabled):
        index = get_metadata_value(item.clip.metadata, FCPXML_NAMESPACE, USE_INDEX_KEY)
        if not isinstance(index, int):
            return None
        time_maps[index].append(item.time_map)
    return dict(time_maps)


def _apply_move(
    document: Document, move: AudioMove, parents: dict[Element, Element], free_lane: int
) -> list[Element]:
    """Silence the element of `move`, and return the copies that play its audio."""
    owner, element = move.owner, move.owner.element
    has_video = _has_video(document, element)
    is_replaced = bool(read_lane(element)) and not has_video and not _list_connected(element)
    lane = read_lane(element) if is_replaced else free_lane - abs(read_lane(element))
    copies = [_copy_audio(owner, _add_handles(document, owner, warp), lane) for warp in move.warps]
    if is_replaced and copies:
        markers = [child for child in element if child.tag in MARKER_ITEM_TAGS]
        replace_child(parents[element], element, copies)
        insert_children(copies[0], parents[element], markers)
        return copies
    element.set(*(("srcEnable", "video") if has_video else ("enabled", "0")))
    insert_children(owner.anchor, parents[owner.anchor], copies)
    return copies


def _has_video(document: Document, element: Element) -> bool:
    if element.tag == "audio" or element.get("srcEnable") == "audio":
        return False
    return element.tag != "asset-clip" or document.get_resource(element).get("hasVideo") == "1"


def _list_connected(element: Element) -> list[Element]:
    return [child for child in element if child.tag in (*CLIP_TAGS, "spine", "caption")]


def _add_handles(document: Document, owner: Owner, warp: TimeMap) -> TimeMap:
    """Extend `warp` over the media that an enclosing clip trims, so that it can still be revealed."""
    if owner.element.tag not in MEDIA_TAGS:
        return warp
    asset = document.get_resource(owner.element)
    asset_start = read_time(asset, "start")
    start, end = (
        warp.to_timeline_time(owner.time_map.to_timeline_time(time))
        for time in (asset_start, asset_start + read_time(asset, "duration"))
    )
    limits, (span_start, span_end) = Interval(start, end) & owner.time_map.span, warp.span
    if abs(span_start - owner.parent_map.span.start) < _MAX_ROUNDING_ERROR_SECONDS:
        span_start = min(span_start, limits.start)
    if abs(span_end - owner.parent_map.span.end) < _MAX_ROUNDING_ERROR_SECONDS:
        span_end = max(span_end, limits.end)
    return replace_span(warp, Interval(span_start, span_end))


def _copy_audio(owner: Owner, warp: TimeMap, lane: int) -> Element:
    copy = deepcopy(owner.element)
    for child in list(copy):
        if child.tag in MARKER_ITEM_TAGS or child in _list_connected(copy):
            replace_child(copy, child, [])
    for name in ("audioStart", "audioDuration"):
        copy.attrib.pop(name, None)
    start = owner.time_map.to_source_time(warp.source_start)
    times = {
        "offset": owner.anchor_map.to_source_time(warp.span.start),
        "start": start,
        "duration": warp.span.duration * owner.parent_map.speed,
    }
    copy.attrib |= {name: format_time(time) for name, time in times.items()} | {"lane": str(lane)}
    if copy.tag != "audio":
        copy.set("srcEnable", "audio")
    if warp.speed != 1 and copy.find("timeMap") is None:
        time_map, duration = Element("timeMap"), warp.span.duration * owner.time_map.speed
        for seconds in (Fraction(0), duration):
            time, value = format_time(start + seconds), format_time(start + seconds * warp.speed)
            SubElement(time_map, "timept", time=time, value=value, interp="linear")
        copy.insert(sum(child.tag in ("note", "conform-rate") for child in copy), time_map)
    return copy


def _merge_maps(time_maps: Iterable[TimeMap]) -> list[TimeMap]:
    """Return `time_maps` in time order, with those that overlap or touch on one line merged."""
    merged: list[TimeMap] = []
    for time_map in sorted(time_maps, key=lambda time_map: time_map.span):
        last = merged[-1] if merged else None
        if (
            last
            and time_map.span.start - last.span.end < _MAX_ROUNDING_ERROR_SECONDS
            and has_same_times([replace_span(last, time_map.span)], [time_map])
        ):
            end = max(last.span.end, time_map.span.end)
            merged[-1] = replace_span(last, Interval(last.span.start, end))
        else:
            merged.append(time_map)
    return merged


def _is_same_audio(
    expected: list[tuple[MediaUse, TimeMap]], actual: list[tuple[MediaUse, TimeMap]]
) -> bool:
    def group_maps(pairs: list[tuple[MediaUse, TimeMap]]) -> dict[object, list[TimeMap]]:
        groups = defaultdict(list)
        for use, time_map in pairs:
            key = use.asset, use.component and use.component.channels, use.playback.retime
            groups[key].append(time_map)
        return {key: _merge_maps(time_maps) for key, time_maps in groups.items()}

    left, right = group_maps(expected), group_maps(actual)
    return left.keys() == right.keys() and all(
        has_same_times(left[key], right[key]) for key in left
    )


def _iter_boundary_times(time_maps: Iterable[TimeMap]) -> Iterator[Fraction]:
    for time_map in time_maps:
        for boundary in time_map.span:
            yield from (boundary, time_map.to_source_time(boundary))


def has_same_times(left: Sequence[TimeMap], right: Sequence[TimeMap]) -> bool:
    """Return whether each pair of maps has the same ends, in timeline time and in source time."""
    pairs = zip(_iter_boundary_times(left), _iter_boundary_times(right), strict=False)
    return len(left) == len(right) and all(
        abs(old - new) < _MAX_ROUNDING_ERROR_SECONDS for old, new in pairs
    )
