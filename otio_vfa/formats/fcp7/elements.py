"""Reading and writing basic Final Cut Pro 7 XML elements: values, rates and markers."""

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import opentimelineio as otio

from otio_vfa.core.rates import round_to_frame
from otio_vfa.core.timecode import Timebase
from otio_vfa.timeline.marker import to_single_line
from otio_vfa.timeline.values import get_metadata_value, to_exact_seconds

_PROLOGUE = '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE xmeml>\n'
_NAME = re.compile(r"@?[A-Za-z][\w.]*", re.ASCII)
_NUMBER = re.compile(r"\s*-?\d{1,24}(\.\d{1,24})?\s*")
# Green is absent because it is Premiere's default.
_COLOURS = {
    "RED": 4281740498,
    "ORANGE": 4280578025,
    "YELLOW": 4281049552,
    "BLUE": 4294741314,
    "CYAN": 4292277273,
    "PURPLE": 4289825711,
    "WHITE": 4294967295,
}


def read_number(element: Element, path: str) -> Fraction | None:
    """Return the number at the XPath `path`, or None if it is absent or not numeric."""
    text = element.findtext(path) or ""
    return Fraction(text) if _NUMBER.fullmatch(text) else None


def set_child_text(element: Element, tag: str, value: object) -> None:
    """Set the text of the child `tag` of `element` to `value`, creating the child if necessary."""
    child = element.find(tag)
    child = SubElement(element, tag) if child is None else child
    child.text = str(value).upper() if isinstance(value, bool) else str(value)


def add_element(parent: Element, tag: str, /, **values: object) -> Element:
    """Append and return a `tag` element, with one child for each of `values`."""
    element = SubElement(parent, tag)
    for name, value in values.items():
        set_child_text(element, name, value)
    return element


def add_rate(parent: Element, rate: Fraction) -> None:
    add_element(parent, "rate", timebase=round(rate), ntsc=rate.denominator != 1)


def add_timecode(parent: Element, timebase: Timebase) -> None:
    display_format = "DF" if timebase.drop_frame else "NDF"
    timecode = timebase.format_timecode(0)
    element = add_element(
        parent, "timecode", string=timecode, frame=timebase.start, displayformat=display_format
    )
    add_rate(element, timebase.rate)


def add_from_metadata(parent: Element, tag: str, value: Any) -> None:
    """Rebuild `tag` elements from the adapter's `value`: a mapping, or a list for repeated ones."""
    if isinstance(value, Mapping):
        element = SubElement(parent, tag)
        for name in filter(_NAME.fullmatch, value):
            if name.startswith("@"):
                element.set(name[1:], to_single_line(str(value[name])))
            else:
                add_from_metadata(element, name, value[name])
    elif isinstance(value, Sequence) and not isinstance(value, str):
        for item in value:
            add_from_metadata(parent, tag, item)
    elif value is not None:
        SubElement(parent, tag).text = to_single_line(str(value))


def build_marker_element(marker: otio.schema.Marker, origin: Fraction, rate: Fraction) -> Element:
    """Return `marker` as an element, in frames from `origin` (seconds of its owner's local time)."""
    marked_range, metadata = marker.marked_range, marker.metadata
    start_frame = round_to_frame(to_exact_seconds(marked_range.start_time) - origin, rate)
    frame_count = round_to_frame(to_exact_seconds(marked_range.duration), rate)
    editor_comment = get_metadata_value(metadata, "Resolve_OTIO", "Note") or get_metadata_value(
        metadata, "fcp_xml", "comment"
    )
    element = Element("marker")
    set_child_text(element, "comment", to_single_line(marker.comment or str(editor_comment or "")))
    set_child_text(element, "name", to_single_line(marker.name))
    set_child_text(element, "in", start_frame)
    set_child_text(element, "out", start_frame + frame_count if frame_count > 1 else -1)
    is_from_xml = "fcp_xml" in metadata  # the adapter makes every such marker red
    if (
        colour := get_metadata_value(metadata, "fcp_xml", "pproColor")
        if is_from_xml
        else _COLOURS.get(marker.color)
    ):
        set_child_text(element, "pproColor", colour)
    return element


def serialize_document(root: Element) -> str:
    """Return `root` in Premiere's formatting, so that a diff shows only real changes."""
    text = ElementTree.tostring(root, "unicode", short_empty_elements=False)
    text = re.sub(r"<([\w.]+)( [^<>]*)></\1>", r"<\1\2/>", text)
    return _PROLOGUE + text.replace("\r", "&#13;") + "\n"
