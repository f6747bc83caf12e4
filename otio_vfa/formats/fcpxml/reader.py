"""Reading FCPXML as OTIO timelines of the media that plays, with no nests.

Video lanes become tracks in compositing order, and audio gets tracks by role.
"""

from bisect import bisect, insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import opentimelineio as otio

from otio_vfa.core.interval import Interval
from otio_vfa.core.schema import MetadataKey
from otio_vfa.formats.fcpxml.components import DEFAULT_ROLE
from otio_vfa.formats.fcpxml.document import Document, Project, read_count
from otio_vfa.formats.fcpxml.storylines import MediaUse, Playback, Transition, resolve_project
from otio_vfa.formats.fcpxml.timing import Retime, read_time
from otio_vfa.formats.xml_documents import store_source_document
from otio_vfa.timeline.channels import FCPXML_CHANNELS_KEY
from otio_vfa.timeline.editors import FCPXML_NAMESPACE
from otio_vfa.timeline.effects import build_effect
from otio_vfa.timeline.flatten import DROP_FRAME_KEY, to_rational_time
from otio_vfa.timeline.values import METADATA_KEY

# Keys of a clip's metadata: its asset's ID, and its index among the project's uses of audio.
ASSET_KEY, USE_INDEX_KEY = "asset", "use"
# By a marker's `completed` attribute, which only a to-do has.
_MARKER_COLOURS = {None: "BLUE", "0": "RED", "1": "GREEN"}
_CHAPTER_COLOUR = "ORANGE"
_MAX_OVERLAP_COUNT = 256  # of clips with one lane and role, each of which needs a track


def read_fcpxml(text: str) -> otio.core.SerializableObject:
    """Return the timeline of `text`, or a collection if it has several projects.

    Raises `ValueError` or `ParseError` if it is invalid or exceeds a limit.
    """
    timelines = build_timelines(Document(text))
    if not timelines:
        raise ValueError("it holds no project or clip")
    is_single_timeline = len(timelines) == 1
    root = (
        timelines[0]
        if is_single_timeline
        else otio.schema.SerializableCollection("Projects", timelines)
    )
    store_source_document(root, MetadataKey.FCPXML, text)
    return root


def build_timelines(document: Document) -> list[otio.schema.Timeline]:
    """Return a timeline for each of `document.list_projects()`."""
    return [_build_timeline(document, project) for project in document.list_projects()]


def _build_timeline(document: Document, project: Project) -> otio.schema.Timeline:
    rate = project.format.rate
    video, audio = (resolve_project(document, project, is_video) for is_video in (True, False))
    metadata = {
        FCPXML_NAMESPACE: {"version": document.root.get("version", "")},
        METADATA_KEY: {DROP_FRAME_KEY: project.is_drop_frame},
    }
    timeline = otio.schema.Timeline(
        project.name, global_start_time=to_rational_time(project.start, rate), metadata=metadata
    )
    for number, uses in enumerate(_assign_video_tracks(video.uses), 1):
        timeline.tracks.append(_build_track(f"V{number}", otio.schema.TrackKind.Video, uses, rate))
    use_indices = {id(use): index for index, use in enumerate(audio.uses)}
    for name, uses in _assign_audio_tracks(audio.uses):
        timeline.tracks.append(track := _build_track(name, otio.schema.TrackKind.Audio, uses, rate))
        for clip, use in zip(track.find_clips(), uses, strict=True):
            clip.metadata[FCPXML_NAMESPACE][USE_INDEX_KEY] = use_indices[id(use)]
    markers = sorted(dict.fromkeys([*video.markers, *audio.markers]), key=lambda pair: pair[0])
    timeline.tracks.markers.extend(_build_marker(marker, time, rate) for time, marker in markers)
    return timeline


def _get_span(use: MediaUse) -> Interval[Fraction]:
    return use.playback.time_map.span


def _get_lane_key(use: MediaUse) -> tuple[tuple[int, ...], ...]:
    """Return a key that sorts lanes from bottom to top, at any depth of nesting."""
    # An outer lane outranks all the lanes inside it, and lane 0 is between the others.
    steps = [(depth, lane) for depth, lane in enumerate(use.playback.lanes) if lane]
    return (*((1, -depth, lane) if lane > 0 else (-1, depth, lane) for depth, lane in steps), (0,))


def _assign_video_tracks(uses: Iterable[MediaUse]) -> list[list[MediaUse]]:
    lanes = defaultdict(list)
    for use in uses:
        lanes[_get_lane_key(use)].append(use)
    return [track for key in sorted(lanes) for track in _pack_tracks([lanes[key]])]


class _AudioGroup(NamedTuple):
    """The audio that may share tracks. The fields are in the order by which tracks are sorted."""

    is_disabled: bool
    is_other_role: bool  # than dialogue
    lane_distance: int
    lane: int  # the outermost
    role: str
    subrole: str

    @classmethod
    def from_use(cls, use: MediaUse) -> "_AudioGroup":
        role, _, subrole = (use.component.role if use.component else "").partition(".")
        lane = next(iter(use.playback.lanes), 0)
        is_other_role = role.lower() != DEFAULT_ROLE
        return cls(not use.playback.is_enabled, is_other_role, abs(lane), lane, role, subrole)


def _assign_audio_tracks(uses: Iterable[MediaUse]) -> Iterator[tuple[str, list[MediaUse]]]:
    """Yield the tracks of each subrole and outermost lane, dialogue first, with unique names."""
    groups: dict[_AudioGroup, dict[tuple, list[MediaUse]]] = defaultdict(lambda: defaultdict(list))
    for use in uses:
        lane_distances = tuple(abs(lane) for lane in use.playback.lanes if lane)
        groups[_AudioGroup.from_use(use)][lane_distances].append(use)
    name_counts: Counter[str] = Counter()
    for group, uses_by_distances in sorted(groups.items()):
        for track in _pack_tracks(uses_by_distances[key] for key in sorted(uses_by_distances)):
            name_counts[group.subrole] += 1
            count = name_counts[group.subrole]
            yield group.subrole if count == 1 else f"{group.subrole} ({count})", track


def _pack_tracks(groups: Iterable[list[MediaUse]]) -> list[list[MediaUse]]:
    """Put each use on the first track where it overlaps no other. Earlier `groups` choose first."""
    tracks: list[list[MediaUse]] = []
    for use in (use for group in groups for use in sorted(group, key=_get_span)):
        if free_track := next((track for track in tracks if not _has_overlap(track, use)), None):
            insort(free_track, use, key=_get_span)
        elif len(tracks) < _MAX_OVERLAP_COUNT:
            tracks.append([use])
        else:
            raise ValueError(f"more than {_MAX_OVERLAP_COUNT} clips play at once on one lane")
    return tracks


def _has_overlap(track: list[MediaUse], use: MediaUse) -> bool:
    index = bisect(track, span := _get_span(use), key=_get_span)
    return any(span.overlaps(_get_span(other)) for other in track[max(index - 1, 0) : index + 1])


def _build_track(name: str, kind: str, uses: list[MediaUse], rate: Fraction) -> otio.schema.Track:
    items: list[otio.core.Composable] = []
    end = Fraction(0)
    for use in uses:
        span = _get_span(use)
        transitions = {transition.cut: transition for transition in use.playback.transitions}
        if span.start > end:
            items.append(
                otio.schema.Gap(source_range=_build_range(Fraction(0), span.start - end, rate))
            )
        follows_transition = bool(items) and isinstance(items[-1], otio.schema.Transition)
        if span.start in transitions and not follows_transition:
            items.append(_build_transition(transitions[span.start], rate))
        items.append(_build_clip(use, rate))
        if span.end in transitions:
            items.append(_build_transition(transitions[span.end], rate))
        end = span.end
    return otio.schema.Track(name, items, kind=kind)


def _build_range(start: Fraction, duration: Fraction, rate: Fraction) -> otio.opentime.TimeRange:
    return otio.opentime.TimeRange(to_rational_time(start, rate), to_rational_time(duration, rate))


def _build_transition(transition: Transition, rate: Fraction) -> otio.schema.Transition:
    return otio.schema.Transition(
        transition.name,
        otio.schema.TransitionTypes.SMPTE_Dissolve,
        to_rational_time(transition.cut - transition.span.start, rate),
        to_rational_time(transition.span.end - transition.cut, rate),
    )


def _build_clip(use: MediaUse, rate: Fraction) -> otio.schema.Clip:
    asset, playback, component = use
    time_map = playback.time_map
    source_range = _build_range(time_map.source_start, time_map.span.duration, rate)
    clip = otio.schema.Clip(
        playback.name, otio.schema.GeneratorReference(playback.name), source_range
    )
    clip.enabled = playback.is_enabled
    if asset is not None:
        clip.name = clip.name or asset.get("name", "")
        clip.set_media_references(_build_references(asset, rate), clip.DEFAULT_MEDIA_KEY)
        clip.metadata[FCPXML_NAMESPACE] = {ASSET_KEY: asset.get("id", "")}
        all_channels = tuple(range(read_count(asset, "audioChannels")))
        if component and component.channels and component.channels != all_channels:
            clip.metadata[FCPXML_NAMESPACE][FCPXML_CHANNELS_KEY] = list(component.channels)
    clip.effects.extend(_build_time_effects(playback))
    clip.effects.extend(
        build_effect(target, curve.map_times(-time_map.span.start, Fraction(1)))
        for target, curve in playback.adjustments
    )
    return clip


def _build_time_effects(playback: Playback) -> list[otio.schema.Effect]:
    speed = float(playback.time_map.speed)
    match playback.retime:
        case Retime.RAMP:
            return [otio.schema.TimeEffect("Speed ramp")]
        case Retime.FREEZE:
            return [otio.schema.FreezeFrame()]
        case Retime.REVERSE:
            return [otio.schema.LinearTimeWarp("Speed", -speed)]
    return [] if playback.time_map.speed == 1 else [otio.schema.LinearTimeWarp("Speed", speed)]


def list_sources(asset: Element) -> list[Element]:
    """Return the elements with the URLs of `asset`, a proxy's last. Before FCPXML 1.9, it has its own."""
    return sorted(
        (source for source in [asset, *asset.findall("media-rep")] if source.get("src")),
        key=lambda source: source.get("kind") == "proxy-media",
    )


def _build_references(asset: Element, rate: Fraction) -> dict[str, otio.core.MediaReference]:
    duration = read_time(asset, "duration")
    available = _build_range(read_time(asset, "start"), duration, rate) if duration > 0 else None
    # A relative URL is percent-encoded too, but OTIO's readers take it for a plain path.
    urls = [
        url if ":" in (url := source.attrib["src"]) else unquote(url)
        for source in list_sources(asset)
    ]
    references = [otio.schema.ExternalReference(url, available) for url in urls]
    keys = otio.schema.Clip.DEFAULT_MEDIA_KEY, "proxy"
    return dict(zip(keys, references or [otio.schema.MissingReference()], strict=False))


def _build_marker(marker: Element, time: Fraction, rate: Fraction) -> otio.schema.Marker:
    is_chapter = marker.tag == "chapter-marker"
    return otio.schema.Marker(
        marker.get("value", ""),
        _build_range(time, 1 / rate, rate),
        _CHAPTER_COLOUR if is_chapter else _MARKER_COLOURS.get(marker.get("completed"), "BLUE"),
        comment=marker.get("note", ""),
    )
