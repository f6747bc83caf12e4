"""Reading Final Cut Pro 7 XML, as Premiere exports it.

OTIO's adapter parses a copy in which the constructs that it would misread are normalized.
"""

from copy import copy, deepcopy
from fractions import Fraction
from itertools import pairwise
from typing import Any
from xml.etree.ElementTree import Element

import opentimelineio as otio

from otio_vfa.core.schema import MetadataKey
from otio_vfa.core.timecode import Timebase
from otio_vfa.formats.fcp7.elements import add_element, add_rate, read_number, set_child_text
from otio_vfa.formats.fcp7.items import (
    CLIP_TAGS,
    TRANSITION_TAG,
    find_time_remaps,
    iter_placements,
    read_rate,
    read_transition_frames,
)
from otio_vfa.formats.xml_documents import parse_xml, store_source_document
from otio_vfa.formats.xml_limits import check_expanded_size
from otio_vfa.timeline.flatten import DEFAULT_FRAME_RATE
from otio_vfa.timeline.framing import RELATIVE_WIDTH_KEY
from otio_vfa.timeline.values import get_metadata_value

TRACKS_XPATH = "media/*/track"
_FRAMES_BEFORE_CUT_TAG = (
    "framesBeforeCut"  # added here; the adapter copies it to transition metadata
)


def read_xml(text: str) -> otio.core.SerializableObject:
    """Return the timelines of `text`. Raises `ValueError` or `ParseError` if it is invalid."""
    root = parse_timelines(text)
    store_source_document(root, MetadataKey.XML, text)
    return root


def parse_document(text: str, with_comments: bool = False) -> Element:
    """Return the root element of `text`.

    Raises `ValueError` if it declares entities, is another kind of XML or exceeds a size limit.
    """
    root = parse_xml(text, with_comments)
    if root.tag != "xmeml":
        raise ValueError("it is not Final Cut Pro 7 XML")
    definitions = {tag: find_definitions(root, tag) for tag in ("clipitem", "file", "sequence")}

    def expand_reference(element: Element) -> Element:
        return element if len(element) else definitions[element.tag].get(element.get("id"), element)

    check_expanded_size(root, CLIP_TAGS, definitions, expand_reference)
    return root


def parse_timelines(text: str) -> otio.core.SerializableObject:
    """Return the timeline of `text`, or a collection if it has several sequences."""
    root = parse_document(text)
    clip_definitions = find_definitions(root, "clipitem")
    for name, item in index_clip_items(root).items():
        if not len(item):
            item.extend(deepcopy(list(clip_definitions.get(item.get("id"), ()))))
        item.set("id", name)
    for element in list(root.iter()):
        _remove_invalid_children(element)
    speeds: dict[str, Fraction] = {}
    for sequence in [
        candidate for candidate in root.iter("sequence") if candidate.find("media") is not None
    ]:
        rate = get_sequence_rate(sequence)
        if sequence.find("rate") is None:
            add_rate(sequence, rate)
        for track in sequence.findall(TRACKS_XPATH):
            speeds |= _normalize_track(track, rate)
    for tag in ("file", "sequence"):  # the adapter cannot resolve forward references
        definitions_by_id = find_definitions(root, tag)
        for element in [candidate for candidate in root.iter(tag) if not len(candidate)]:
            element.extend(definitions_by_id.get(element.get("id"), ()))
    for sequence in root.iter("sequence"):
        _record_relative_widths(sequence)
    timelines = _parse_sequences(root)
    if not timelines:
        raise ValueError("it holds no sequence")
    for timeline in timelines:
        _restore_transitions_and_speeds(timeline, speeds)
    is_single_timeline = len(timelines) == 1
    return (
        timelines[0]
        if is_single_timeline
        else otio.schema.SerializableCollection("Sequences", timelines)
    )


def find_definitions(root: Element, tag: str) -> dict[str | None, Element]:
    """Return the full `tag` elements by id. XML defines each once, and then refers to its id."""
    return {
        element.get("id"): element
        for element in root.iter(tag)
        if len(element) and element.get("id")
    }


def index_clip_items(root: Element) -> dict[str, Element]:
    """Return every clip item, keyed by its id if that is unique, and else by its index."""
    items_by_key: dict[str, Element] = {}
    items = (item for track in root.iter("track") for item in track if item.tag in CLIP_TAGS)
    for index, item in enumerate(items):
        item_id = item.get("id")
        items_by_key[item_id if item_id and item_id not in items_by_key else f"item {index}"] = item
    return items_by_key


def get_sequence_rate(sequence: Element) -> Fraction:
    """Return the first valid frame rate in `sequence`, or the default."""
    rates = (read_rate(element, Fraction(0)) for element in sequence.iter())
    return next(filter(None, rates), DEFAULT_FRAME_RATE)


def _parse_sequences(root: Element) -> list[otio.schema.Timeline]:
    parser = otio.adapters.from_name("fcp_xml").module().FCP7XMLParser(root)
    parse_stack = parser.stack_for_element

    def parse_nested_stack(element: Element, context: Any) -> otio.schema.Stack:
        # The adapter looks for a nested sequence's tracks one level too high. Adding them to
        # the document itself would double the cost of traversing it at every level.
        element = copy(element)
        element.extend(element.findall("media/*"))
        return parse_stack(element, context)

    parser.stack_for_element = parse_nested_stack
    return parser.top_level_sequences()


def _remove_invalid_children(element: Element) -> None:
    """Remove a placeholder's zero rate and empty fields, so that it does not fail other clips."""
    for child in list(element):
        if (
            (child.tag == "rate" and not read_rate(element, Fraction(0)))
            or (child.tag in ("duration", "frame") and read_number(element, child.tag) is None)
            or (child.tag == "ntsc" and not child.text)
            or (child.tag == "filter" and child.find("effect") is None)
            or (child.tag == "filter" and child.findtext("enabled", "").upper() == "FALSE")
            or (child.tag == "marker" and read_number(child, "in") is None)
            or (child.tag == "timecode" and not _ensure_timecode_frame(child, element))
        ):
            element.remove(child)
    if element.tag == "marker":  # the resulting metadata distinguishes it from a new marker
        set_child_text(element, "comment", element.findtext("comment") or "")
    if element.tag == "marker" and read_number(element, "out") is None:
        set_child_text(element, "out", -1)
    sources = ("file", "sequence", "effect[effecttype='generator']")
    if element.tag in CLIP_TAGS and all(element.find(source) is None for source in sources):
        add_element(element, "file", name=element.findtext("name") or "")


def _ensure_timecode_frame(timecode: Element, owner: Element) -> bool:
    """Add a frame number, since OTIO parses timecode only at broadcast rates. False if invalid."""
    if read_number(timecode, "frame") is None:
        rate = read_rate(timecode, read_rate(owner, DEFAULT_FRAME_RATE))
        timebase = Timebase(rate, drop_frame=timecode.findtext("displayformat") == "DF")
        if (frame := timebase.parse_timecode(timecode.findtext("string") or "")) is None:
            return False
        set_child_text(timecode, "frame", frame)
    return True


def _normalize_track(track: Element, rate: Fraction) -> dict[str, Fraction]:
    """Write explicit, non-overlapping cuts and exact in-points. Return the speeds by item id."""
    entries = sorted(iter_placements(track, rate), key=lambda pair: (pair[1].start, pair[1].end))
    ends = [
        min(placement.end, following.start) for (_, placement), (_, following) in pairwise(entries)
    ]
    ends += [placement.end for _, placement in entries[-1:]]
    ordered_items: list[tuple[int, int, Element]] = []
    for (item, placement), end in zip(entries, ends, strict=True):
        set_child_text(item, "start", placement.start)
        set_child_text(item, "end", max(end, placement.start))
        set_child_text(item, "in", float(placement.source_in * read_rate(item, rate)))
        for remap in find_time_remaps(item) if placement.speed not in (None, 1) else ():
            item.remove(remap)
        ordered_items.append((placement.start, 1, item))
    starts, end_frames = {placement.start for _, placement in entries}, set(ends)
    for transition in track.findall(TRANSITION_TAG):
        start, cut, end = read_transition_frames(transition, rate)
        is_complete = all(transition.find(tag) is not None for tag in ("alignment", "effect"))
        is_on_cut = (cut == start or cut in end_frames) and (cut == end or cut in starts)
        if is_complete and is_on_cut and 0 <= start < end:  # any other would shift later clips
            ordered_items.append((cut, 0, transition))
            set_child_text(transition, _FRAMES_BEFORE_CUT_TAG, cut - start)
    other_children = [child for child in track if child.tag not in (*CLIP_TAGS, TRANSITION_TAG)]
    track[:] = [
        item for *_, item in sorted(ordered_items, key=lambda entry: entry[:2])
    ] + other_children
    return {
        item.attrib["id"]: placement.speed
        for item, placement in entries
        if placement.speed and placement.speed != 1
    }


def _record_relative_widths(sequence: Element) -> None:
    """The adapter discards frame sizes, which are needed to interpret a clip's scale."""
    sequence_width = read_number(sequence, "media/video/format/samplecharacteristics/width")
    for item in sequence.iterfind(f"{TRACKS_XPATH}/clipitem[filter]"):
        if sequence_width and (
            width := read_number(item, "file/media/video/samplecharacteristics/width")
        ):
            set_child_text(item, RELATIVE_WIDTH_KEY, float(width / sequence_width))


def _restore_transitions_and_speeds(
    timeline: otio.schema.Timeline, speeds: dict[str, Fraction]
) -> None:
    """The adapter ignores speed changes, and centres every transition on its cut."""
    for transition in timeline.find_children(otio.schema.Transition):
        duration = transition.duration()
        frames_before_cut = int(transition.metadata["fcp_xml"].pop(_FRAMES_BEFORE_CUT_TAG))
        transition.in_offset = otio.opentime.RationalTime(frames_before_cut, duration.rate)
        transition.out_offset = duration - transition.in_offset
    for item in timeline.find_children(otio.core.Item):
        if speed := speeds.get(get_metadata_value(item.metadata, "fcp_xml", "@id")):
            item.effects.append(otio.schema.LinearTimeWarp("Time Remap", float(speed)))
