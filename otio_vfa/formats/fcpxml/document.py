"""The structure of an FCPXML document: its resources, its projects and their storylines."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple
from urllib.parse import quote
from xml.etree.ElementTree import Element

from otio_vfa.core.edit_list import TimeMap
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import snap_frame_rate
from otio_vfa.formats.fcpxml.timing import describe_element, read_conform_speed, read_time
from otio_vfa.formats.xml_documents import parse_xml
from otio_vfa.formats.xml_limits import check_expanded_size
from otio_vfa.timeline.flatten import DEFAULT_FRAME_RATE, MAX_FRAME_RATE_FPS

MEDIA_TAGS = ("asset-clip", "video", "audio")
GENERATOR_TAGS = ("title", "live-drawing")
CONTAINER_TAGS = ("clip", "sync-clip")
REFERENCE_TAGS = ("ref-clip", "mc-clip")
CLIP_TAGS = (*MEDIA_TAGS, *GENERATOR_TAGS, *CONTAINER_TAGS, *REFERENCE_TAGS, "audition", "gap")
MARKER_TAGS = ("marker", "chapter-marker")
MARKER_ITEM_TAGS = (*MARKER_TAGS, "rating", "keyword", "analysis-marker", "hidden-clip-marker")
# Final Cut validates against a DTD, in which these follow a clip's connected clips and markers.
_TAGS_AFTER_MARKERS = (
    *("audio-channel-source", "audio-role-source", "sync-source"),
    *("filter-video", "filter-video-mask", "filter-audio", "metadata", "reserved"),
)
_RELATIVE_URL = re.compile(
    r"""(<(?:asset|media-rep|locator)(?:\s[^<>]*?)?\s(?:src|url)=["'])(?![\w+.-]+:|[/"'])(?:\./)?"""
)


class Placement(NamedTuple):
    """A story element, and the map from its parent's time to its local time over its duration."""

    element: Element
    time_map: TimeMap


@dataclass(frozen=True)
class Format:
    """A frame rate, and a frame size in square pixels if it is known."""

    rate: Fraction = DEFAULT_FRAME_RATE
    size: tuple[float, float] | None = None


@dataclass(frozen=True)
class Project:
    """A project, or a browser clip of a document that has no project."""

    name: str
    storyline: list[Element]
    format: Format
    start: Fraction  # of its timecode, in seconds
    is_drop_frame: bool


class Document:
    def __init__(self, text: str, with_comments: bool = False) -> None:
        """Parse `text`. Raises `ValueError` or `ParseError` if it is invalid or exceeds a limit."""
        self.root = parse_xml(text, with_comments)
        if self.root.tag != "fcpxml":
            raise ValueError("it is not FCPXML")
        self._resources = {
            resource.get("id"): resource for resource in self.root.iterfind(".//resources/*")
        }
        self._formats = {
            key: _parse_format(resource)
            for key, resource in self._resources.items()
            if resource.tag == "format"
        }
        check_expanded_size(self.root, CLIP_TAGS, REFERENCE_TAGS, self._expand_reference)

    def list_projects(self) -> list[Project]:
        """Return the projects in document order, or else the clips of the browser."""
        projects = [
            self._build_project(project, sequence, sequence.findall("spine/*"), "tcStart")
            for project in self.root.iter("project")
            for sequence in project.findall("sequence")
        ]
        browser_clips = (
            get_active_clip(clip)
            for event in [self.root, *self.root.iter("event")]
            for clip in event
            if clip.tag in CLIP_TAGS
        )
        return projects or [
            self._build_project(clip, clip, [clip], "start") for clip in browser_clips
        ]

    def get_resource(self, element: Element) -> Element:
        """Return the resource that `element` refers to. Raises `ValueError` if there is none."""
        if (resource := self._resources.get(element.get("ref", ""))) is None:
            raise ValueError(f"{describe_element(element)} refers to no resource in the file")
        return resource

    def get_content(self, clip: Element) -> Element:
        """Return the sequence of a compound `clip`, or the multicam of a multicam `clip`."""
        tag = "multicam" if clip.tag == "mc-clip" else "sequence"
        if (content := self.get_resource(clip).find(tag)) is None:
            raise ValueError(f"the content of {describe_element(clip)} is not in the file")
        return content

    def list_angles(self, clip: Element) -> list[tuple[Element, Element]]:
        """Return each `mc-source` of the multicam `clip` with its `mc-angle`."""
        angles = {
            angle.get("angleID"): angle for angle in self.get_content(clip).findall("mc-angle")
        }
        sources = clip.findall("mc-source")
        if not sources:
            raise ValueError(f"{describe_element(clip)} does not name its active angle")
        # An angle that was deleted plays nothing.
        return [
            (source, angles[key]) for source in sources if (key := source.get("angleID")) in angles
        ]

    def read_format(self, element: Element, default: Format) -> Format:
        """Return the format that `element` names, with `default` for what that leaves undefined."""
        rate, size = self._formats.get(element.get("format", ""), (None, None))
        return Format(rate or default.rate, size or default.size)

    def read_placement(self, clip: Element, offset: Fraction, parent_rate: Fraction) -> Placement:
        """Return the placement of `clip`, or of its active choice if it is an audition."""
        clip, default_duration = get_active_clip(clip), Fraction(0)
        speed = read_conform_speed(clip, parent_rate)
        if clip.tag == "asset-clip" and clip.get("duration") is None:
            default_duration = read_time(self.get_resource(clip), "duration") / speed
        if (duration := read_time(clip, "duration", default_duration)) < 0:
            raise ValueError(f"the duration of {describe_element(clip)} is negative")
        span = Interval(offset, offset + duration)
        return Placement(clip, TimeMap(span, read_time(clip, "start"), speed))

    def iter_storyline(
        self, elements: Iterable[Element], start: Fraction, rate: Fraction
    ) -> Iterator[Placement]:
        """Yield the clips and transitions among `elements`, which play one after another."""
        end = start
        for element in elements:
            if element.tag == "transition":
                offset = read_time(element, "offset", end - read_time(element, "duration") / 2)
                yield self.read_placement(element, offset, rate)
            elif element.tag in CLIP_TAGS:
                # Other programs omit offsets, or count them from zero despite a start timecode.
                placement = self.read_placement(
                    element, max(read_time(element, "offset", end), end), rate
                )
                end = placement.time_map.span.end
                yield placement

    def _build_project(
        self, owner: Element, sequence: Element, storyline: list[Element], start_attribute: str
    ) -> Project:
        project_format = Format()
        if sequence.tag in REFERENCE_TAGS:
            project_format = self.read_format(self.get_content(sequence), project_format)
        elif sequence.tag == "asset-clip":
            project_format = self.read_format(self.get_resource(sequence), project_format)
        return Project(
            owner.get("name", ""),
            storyline,
            self.read_format(sequence, project_format),
            read_time(sequence, start_attribute),
            sequence.get("tcFormat") == "DF",
        )

    def _expand_reference(self, clip: Element) -> list[Element]:
        if clip.tag == "mc-clip":
            return [*clip, *(angle for _, angle in self.list_angles(clip))]
        return [*clip, self.get_content(clip)]


def _parse_format(resource: Element) -> tuple[Fraction | None, tuple[float, float] | None]:
    frame_duration = read_time(resource, "frameDuration")
    has_rate = frame_duration > 0 and 1 <= 1 / frame_duration <= MAX_FRAME_RATE_FPS
    width, height, horizontal_aspect, vertical_aspect = (
        read_count(resource, name) for name in ("width", "height", "paspH", "paspV")
    )
    pixel_aspect = (horizontal_aspect or 1) / (vertical_aspect or 1)
    return (
        snap_frame_rate(float(1 / frame_duration)) if has_rate else None,
        (width * pixel_aspect, height) if width and height else None,
    )


def get_active_clip(clip: Element) -> Element:
    """Return the first choice of an audition, which is the active one, and any other `clip` itself."""
    choices = (choice for choice in clip if choice.tag in CLIP_TAGS)
    return next(choices, clip) if clip.tag == "audition" else clip


def read_count(element: Element, attribute: str) -> int:
    """Return the positive integer in `attribute` of `element`, or 0 if there is none."""
    text = element.get(attribute, "").strip()
    return int(text) if text.isdecimal() and len(text) < 7 else 0


def resolve_bundle_urls(text: str, bundle_name: str) -> str:
    """Return `text` with its relative URLs starting at the directory that contains its bundle."""
    return _RELATIVE_URL.sub(lambda match: f"{match[1]}{quote(bundle_name)}/", text)


def insert_children(clip: Element, parent: Element, children: list[Element]) -> None:
    """Add markers or connected clips to `clip`, in the DTD's order and in `parent`'s indentation."""
    if not children:
        return
    if not len(clip):
        indentation = parent.text or ""
        clip.text = f"{indentation}    " if indentation else ""
        closing_indentation = indentation
    else:
        closing_indentation = clip[-1].tail or ""
        clip[-1].tail = clip.text
    later_tags = _TAGS_AFTER_MARKERS + MARKER_ITEM_TAGS * (children[0].tag in CLIP_TAGS)
    index = next((index for index, child in enumerate(clip) if child.tag in later_tags), len(clip))
    clip[index:index] = children
    for child in children:
        child.tail = clip.text
    clip[-1].tail = closing_indentation
