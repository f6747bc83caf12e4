"""Resolving a project's storylines, connected clips and nested clips to the media that plays."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple, cast
from xml.etree.ElementTree import Element

from otio_vfa.core.edit_list import TimeMap
from otio_vfa.core.interval import Interval
from otio_vfa.formats.fcpxml.adjustments import (
    Adjustment,
    iter_audio_adjustments,
    iter_video_adjustments,
)
from otio_vfa.formats.fcpxml.components import (
    Component,
    ComponentSettings,
    list_components,
    read_settings,
)
from otio_vfa.formats.fcpxml.document import (
    CLIP_TAGS,
    CONTAINER_TAGS,
    GENERATOR_TAGS,
    MARKER_TAGS,
    MEDIA_TAGS,
    REFERENCE_TAGS,
    Document,
    Format,
    Placement,
    Project,
)
from otio_vfa.formats.fcpxml.timing import (
    ALL_TIME,
    LocalClock,
    Retime,
    compose_maps,
    describe_element,
    iter_retime_segments,
    map_interval,
    read_source_rate,
    read_time,
    replace_span,
)
from otio_vfa.formats.xml_limits import check_clip_count

_TRANSITION_START = Fraction(3600)  # the local time at the start of every transition
_MAX_VISITS_PER_CLIP = 4  # the element, its content, a component and a marker


class Transition(NamedTuple):
    """A transition, in timeline time."""

    name: str
    span: Interval[Fraction]
    cut: Fraction


class Owner(NamedTuple):
    """The innermost clip around some media that belongs to the project, and not to a resource.

    Each map is from timeline time to local time. A copy of `element` can be connected to `anchor`,
    which is the clip that it is connected to, or else itself.
    """

    element: Element
    time_map: TimeMap  # over its whole duration, even where its parent is trimmed
    parent_map: TimeMap
    anchor: Element
    anchor_map: TimeMap


@dataclass(frozen=True)
class Playback:
    """How some content plays, given all the clips that contain it.

    Attributes:
        time_map: From timeline time to the content's time, over the interval that is not trimmed.
        anchor_format: The format that a connected clip has by default, in place of `format`.
        lanes: The lane of the content at each level of nesting, the outermost first.
        settings: The audio settings of the enclosing clips, the innermost first.
        connected_settings: Those of a synchronized clip's connected clips, which differ.
        anchor: The clip that the content is connected to, with its map from timeline time.
        is_shared: The content is inside a compound or multicam clip, which other clips may use.
    """

    time_map: TimeMap
    format: Format
    anchor_format: Format | None = None
    lanes: tuple[int, ...] = ()
    name: str = ""
    is_enabled: bool = True
    retime: Retime | None = None
    transitions: tuple[Transition, ...] = ()
    adjustments: tuple[Adjustment, ...] = ()
    settings: tuple[ComponentSettings, ...] = ()
    connected_settings: tuple[ComponentSettings, ...] | None = None
    anchor: Placement | None = None
    owner: Owner | None = None
    is_shared: bool = False


class MediaUse(NamedTuple):
    """A linear range of an asset or a generator on the timeline."""

    asset: Element | None  # None for a title or generator
    playback: Playback
    component: Component | None  # None for video

    @property
    def owner(self) -> Owner:
        return cast(Owner, self.playback.owner)


@dataclass
class ProjectContent:
    """The video or the audio of a project, and the timeline time of each marker in it."""

    uses: list[MediaUse] = field(default_factory=list)
    markers: list[tuple[Fraction, Element]] = field(default_factory=list)


def resolve_project(document: Document, project: Project, is_video: bool) -> ProjectContent:
    """Return the video or the audio of `project`. Raises `ValueError` if `document` is invalid."""
    resolver = _Resolver(document, is_video)
    time_map = TimeMap(Interval(Fraction(0), ALL_TIME.end), project.start, Fraction(1))
    resolver.visit_storyline(project.storyline, project.start, Playback(time_map, project.format))
    return resolver.content


class _Resolver:
    def __init__(self, document: Document, is_video: bool) -> None:
        self.content = ProjectContent()
        self._document, self._is_video = document, is_video
        self._kind = "video" if is_video else "audio"
        self._visit_count = 0
        self._storylines: dict[tuple, tuple[list[Placement], list[Interval[float]]]] = {}

    def visit_storyline(
        self, elements: Iterable[Element], start: Fraction, parent: Playback
    ) -> None:
        key = tuple(elements), start, parent.format.rate
        if key not in self._storylines:  # a compound clip is often cut into many parts
            placements = list(self._document.iter_storyline(*key))
            self._storylines[key] = placements, list(map(_compute_extent, placements))
        placements, extents = self._storylines[key]
        visible = Interval(*map(parent.time_map.to_source_time, parent.time_map.span)).to_floats()
        for index, placement in enumerate(placements):
            if not extents[index].overlaps(visible):
                continue
            if placement.element.tag == "transition":
                self._add_markers(placement, parent)
                continue
            span = placement.time_map.span
            transitions = (
                *self._iter_transitions(placements[max(index - 1, 0) : index], span.start, parent),
                *self._iter_transitions(placements[index + 1 : index + 2], span.end, parent),
            )
            self._visit_clip(placement, parent, transitions)

    def _iter_transitions(
        self, placements: list[Placement], cut: Fraction, parent: Playback
    ) -> Iterator[Transition]:
        """Yield the transitions among `placements` that cover the time `cut` of their storyline."""
        for element, time_map in placements:
            if element.tag != "transition" or not time_map.span.start <= cut <= time_map.span.end:
                continue
            if self._is_video or element.find("filter-audio") is not None:
                span = map_interval(parent.time_map, time_map.span)
                yield Transition(
                    element.get("name", ""), span, parent.time_map.to_timeline_time(cut)
                )

    def _visit_clip(
        self, placement: Placement, parent: Playback, transitions: tuple[Transition, ...] = ()
    ) -> None:
        clip, time_map = placement
        self._add_markers(placement, parent)
        if not self._is_video and clip.get("audioDuration") is not None:  # a split edit
            start = time_map.to_timeline_time(read_time(clip, "audioStart", time_map.source_start))
            time_map = replace_span(
                time_map, Interval(start, start + read_time(clip, "audioDuration"))
            )
        has_content = clip.tag != "gap" and self._is_selected(clip)
        if has_content and (local_map := compose_maps(parent.time_map, time_map)).span.duration:
            clock = LocalClock(local_map, is_retimed=clip.find("timeMap") is not None)
            playback = self._apply_adjustments(clip, parent, clock)
            if not self._is_video and not parent.is_shared:
                full_map = replace_span(local_map, map_interval(parent.time_map, time_map.span))
                owner = Owner(clip, full_map, parent.time_map, *(parent.anchor or (clip, full_map)))
                is_shared = clip.tag in REFERENCE_TAGS
                playback = replace(playback, owner=owner, anchor=None, is_shared=is_shared)
            for content_map, retime in iter_retime_segments(clip, local_map):
                self._count_visits(1)
                if content_map.span.duration:
                    content = replace(
                        playback,
                        time_map=content_map,
                        retime=parent.retime or retime,
                        transitions=(*transitions, *parent.transitions),
                    )
                    self._visit_content(clip, content, clock)
        self._visit_connected_clips(placement, parent)

    def _visit_connected_clips(self, anchor: Placement, parent: Playback) -> None:
        """A connected clip takes only its position from `anchor`: no trim, speed or adjustment."""
        for child in anchor.element:
            if child.tag not in (*CLIP_TAGS, "spine"):
                continue
            lane = read_lane(child)
            if not lane and anchor.element.tag in CONTAINER_TAGS:
                continue
            offset = anchor.time_map.to_timeline_time(read_time(child, "offset"))
            settings = (
                parent.settings if parent.connected_settings is None else parent.connected_settings
            )
            playback = replace(
                parent,
                anchor_format=self._document.read_format(
                    anchor.element, parent.anchor_format or parent.format
                ),
                lanes=(*parent.lanes, lane),
                settings=settings,
                anchor=Placement(anchor.element, compose_maps(parent.time_map, anchor.time_map)),
            )
            self._visit_child(child, offset, playback)

    def _visit_child(self, child: Element, offset: Fraction, parent: Playback) -> None:
        if child.tag != "spine":
            self._visit_clip(
                self._document.read_placement(child, offset, parent.format.rate), parent
            )
            return
        first_offset = next(
            (read_time(clip, "offset") for clip in child if clip.tag in CLIP_TAGS), Fraction(0)
        )
        if child.get("offset") is not None or read_lane(child):  # it has its own local time
            shift = TimeMap(ALL_TIME, ALL_TIME.start + first_offset - offset, Fraction(1))
            parent = replace(parent, time_map=compose_maps(parent.time_map, shift))
        spine_format = self._document.read_format(child, parent.anchor_format or parent.format)
        self.visit_storyline(child, first_offset, replace(parent, anchor_format=spine_format))

    def _visit_content(self, clip: Element, playback: Playback, clock: LocalClock) -> None:
        if clip.tag in GENERATOR_TAGS or clip.tag in MEDIA_TAGS:
            self._add_media(clip, playback)
            return
        playback = replace(playback, lanes=(*playback.lanes, 0))
        if clip.tag == "mc-clip":
            start = read_time(self._document.get_content(clip), "tcStart")
            for source, angle in self._document.list_angles(clip):
                if self._is_selected(source):
                    angle_playback = self._apply_adjustments(source, playback, clock)
                    self.visit_storyline(angle, start, replace(angle_playback, name=""))
        elif clip.tag == "ref-clip":
            sequence = self._document.get_content(clip)
            start = read_time(sequence, "tcStart")
            self.visit_storyline(sequence.iterfind("spine/*"), start, replace(playback, name=""))
        else:
            self._visit_container(clip, playback, clock)

    def _visit_container(self, clip: Element, playback: Playback, clock: LocalClock) -> None:
        """Visit the children of `clip` on lane 0. The others are connected to it."""
        if clip.tag == "sync-clip":
            storyline, connected = (
                _read_sync_settings(clip, source_id, clock) + playback.settings
                for source_id in ("storyline", "connected")
            )
            playback = replace(playback, settings=storyline, connected_settings=connected)
        for child in clip:
            if child.tag in (*CLIP_TAGS, "spine") and not read_lane(child):
                self._visit_child(child, read_time(child, "offset"), playback)

    def _apply_adjustments(self, clip: Element, parent: Playback, clock: LocalClock) -> Playback:
        content_format, settings = self._read_content_format(clip, parent), parent.settings
        if self._is_video:
            adjustments = iter_video_adjustments(
                clip, clock, content_format.size, parent.format.size
            )
        else:
            adjustments = iter_audio_adjustments(clip, clock)
            settings = read_settings(clip, clock) + settings
        is_part = clip.tag in ("video", "audio")  # these are named like "Take 1 - v1"
        return replace(
            parent,
            format=content_format,
            anchor_format=None,
            name=(is_part and parent.name) or clip.get("name") or parent.name,
            is_enabled=parent.is_enabled and clip.get("enabled") != "0",
            adjustments=(*parent.adjustments, *adjustments),
            settings=settings,
            connected_settings=None,
        )

    def _read_content_format(self, clip: Element, parent: Playback) -> Format:
        owner = clip
        if clip.tag in MEDIA_TAGS:
            owner = self._document.get_resource(clip)
        elif clip.tag in ("ref-clip", "mc-clip"):
            owner = self._document.get_content(clip)
        default = parent.format
        if clip.tag in CONTAINER_TAGS:
            default = parent.anchor_format or default
        default = replace(default, rate=read_source_rate(clip) or default.rate)
        return self._document.read_format(owner, default)

    def _add_media(self, clip: Element, playback: Playback) -> None:
        resource = self._document.get_resource(clip) if clip.tag in MEDIA_TAGS else None
        asset = resource if resource is not None and resource.tag == "asset" else None
        if not _has_stream(clip, asset, self._kind):
            return
        if self._is_video:
            self.content.uses.append(MediaUse(asset, playback, None))
        elif asset is not None:
            for component in list_components(clip, asset, playback.settings):
                self._count_visits(len(component.spans))
                for span in component.spans:
                    if (span := span & playback.time_map.span).duration:
                        time_map = replace_span(playback.time_map, span)
                        adjustments = playback.adjustments + component.adjustments
                        part = replace(playback, time_map=time_map, adjustments=adjustments)
                        self.content.uses.append(MediaUse(asset, part, component))
        check_clip_count(len(self.content.uses))

    def _add_markers(self, placement: Placement, parent: Playback) -> None:
        element, time_map = placement
        if element.tag == "transition":
            time_map = replace(time_map, source_start=_TRANSITION_START)
        markers = [child for child in element if child.tag in MARKER_TAGS]
        self._count_visits(1 + len(markers))
        if markers and (local_map := compose_maps(parent.time_map, time_map)).span.duration:
            for marker in markers:
                time = local_map.to_timeline_time(read_time(marker, "start"))
                if local_map.span.start <= time < local_map.span.end:
                    self.content.markers.append((time, marker))

    def _is_selected(self, element: Element) -> bool:
        return element.get("srcEnable", "all") in ("all", self._kind)

    def _count_visits(self, count: int) -> None:
        """Retimes, components and markers multiply the work beyond the document's clip count."""
        self._visit_count += count
        check_clip_count(self._visit_count // _MAX_VISITS_PER_CLIP)


def _compute_extent(placement: Placement) -> Interval[float]:
    """Return an interval of the parent's time that contains everything that `placement` plays."""
    clip = placement.element
    has_connected_clips = any(child.get("lane") or child.tag == "spine" for child in clip)
    if has_connected_clips or clip.get("audioDuration") is not None:
        return ALL_TIME.to_floats()
    return placement.time_map.span.to_floats()


def _has_stream(clip: Element, asset: Element | None, kind: str) -> bool:
    if clip.tag == "asset-clip" and asset is not None:
        flags = {"video": asset.get("hasVideo"), "audio": asset.get("hasAudio")}
        return flags[kind] == "1" or not any(flags.values())
    return (clip.tag == "audio") == (kind == "audio")


def read_lane(element: Element) -> int:
    """Return the lane of `element`, which is 0 unless it is connected to another clip."""
    try:
        return int(element.get("lane", "0"))
    except ValueError:
        raise ValueError(f"the lane of {describe_element(element)} is not an integer") from None


def _read_sync_settings(
    clip: Element, source_id: str, clock: LocalClock
) -> tuple[ComponentSettings, ...]:
    source = clip.find(f"sync-source[@sourceID='{source_id}']")
    return () if source is None else read_settings(source, clock)
