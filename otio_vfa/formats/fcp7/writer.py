"""Writing a timeline from any other format as a new Final Cut Pro 7 XML document.

OTIO's adapter would omit links, a stereo clip's second channel and the frame size.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import count
from xml.etree.ElementTree import Element, SubElement, indent

import opentimelineio as otio

from otio_vfa.core.errors import OutputError
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import round_to_frame
from otio_vfa.formats.fcp7.elements import (
    add_element,
    add_from_metadata,
    add_rate,
    add_timecode,
    build_marker_element,
    serialize_document,
    set_child_text,
)
from otio_vfa.formats.fcp7.items import (
    TRANSITION_TAG,
    Placement,
    TransitionRange,
    compute_cut_ticks,
    find_time_remaps,
    find_transition,
    write_placement,
)
from otio_vfa.formats.fcp7.links import TrackItem, add_links
from otio_vfa.formats.fcp7.media_files import collect_media_files, get_file_key
from otio_vfa.formats.registry import Export
from otio_vfa.timeline.flatten import FlatTimeline, is_enabled, iter_track_items
from otio_vfa.timeline.marker import to_single_line
from otio_vfa.timeline.media_properties import read_media_properties
from otio_vfa.timeline.speed import compute_speed
from otio_vfa.timeline.values import get_metadata_value, to_exact_seconds

_DEFAULT_FRAME_SIZE = (1920, 1080)
_LAYOUT_BY_CHANNEL_COUNT = {1: "Mono", 2: "Stereo", 6: "5.1"}
_TRANSITION_EFFECTS = {
    "video": ("Cross Dissolve", "Cross Dissolve"),
    "audio": ("Cross Fade (+3dB)", "KGAudioTransCrossFade3dB"),
}


@dataclass(frozen=True)
class _TrackEntry:
    item: otio.core.Item
    placement: Placement
    head: TransitionRange | None
    tail: TransitionRange | None


def build_document(flat_timeline: FlatTimeline) -> Export:
    """Return `flat_timeline` as XML. Raises `OutputError` unless its rate is an integer or NTSC."""
    if flat_timeline.timebase.rate.denominator not in (1, 1001):
        raise OutputError(
            f"XML cannot store a rate of {float(flat_timeline.timebase.rate):.5g} fps. "
            "Choose an integer or NTSC rate, with --rate or in the editor."
        )
    writer, root = _Writer(flat_timeline), Element("xmeml", version="4")
    children = add_element(
        add_element(root, "project", name=to_single_line(flat_timeline.name)), "children"
    )
    sequence = writer.add_sequence(
        children, flat_timeline.name, flat_timeline.root_item, flat_timeline.root_start
    )
    add_timecode(sequence, flat_timeline.timebase)
    if not isinstance(
        flat_timeline.root_item, otio.schema.Clip
    ):  # a clip's markers are on its item
        sequence.extend(
            build_marker_element(marker, flat_timeline.root_start, writer.rate)
            for marker in flat_timeline.root_item.markers
        )
    indent(root, "\t")
    return Export(serialize_document(root), tuple(dict.fromkeys(writer.notes)))


class _Writer:
    def __init__(self, flat_timeline: FlatTimeline) -> None:
        self.rate, self.notes = flat_timeline.timebase.rate, list[str]()
        self._files = collect_media_files(flat_timeline)
        self._frame_size = _get_frame_size(flat_timeline)
        self._file_ids: dict[str, str] = {}
        self._id_counter = count(1)

    def add_sequence(
        self, parent: Element, name: str, root_item: otio.core.Item, origin: Fraction
    ) -> Element:
        """Append and return a sequence that starts at the local time `origin` of `root_item`."""
        sequence = add_element(parent, "sequence", name=to_single_line(name), duration=0)
        sequence.attrib = {"id": f"sequence-{next(self._id_counter)}", "explodedTracks": "true"}
        add_rate(sequence, self.rate)
        media, (width, height) = add_element(sequence, "media"), self._frame_size
        sections = {
            "video": add_element(media, "video"),
            "audio": add_element(media, "audio", numOutputChannels=2),
        }
        video_format, audio_format = (
            add_element(section, "format") for section in sections.values()
        )
        shape = {"width": width, "height": height, "pixelaspectratio": "square"}
        add_rate(add_element(video_format, "samplecharacteristics", **shape), self.rate)
        add_element(audio_format, "samplecharacteristics", depth=16, samplerate=48_000)
        track_items: list[TrackItem] = []
        children = root_item if isinstance(root_item, otio.schema.Stack) else [root_item]
        for child in (child for child in children if isinstance(child, otio.core.Item)):
            is_track = isinstance(child, otio.schema.Track)
            track = child if is_track else otio.schema.Track(children=[child.clone()])
            section = sections["audio" if track.kind == otio.schema.TrackKind.Audio else "video"]
            track_items += self._add_tracks(section, track, origin)
        add_links(track_items)
        set_child_text(
            sequence,
            "duration",
            max((track_item.placement.end for track_item in track_items), default=0),
        )
        return sequence

    def _add_tracks(
        self, section: Element, track: otio.schema.Track, origin: Fraction
    ) -> Iterator[TrackItem]:
        """An audio track becomes one XML track per channel of its clip with the most channels."""
        items = [
            (entry, self._get_channel_numbers(entry.item, section))
            for entry in self._iter_entries(track, origin)
        ]
        channel_count = max((len(channels) for _, channels in items), default=1)
        for channel in range(channel_count):
            element, track_index = add_element(section, "track"), len(section.findall("track"))
            previous_tail = None
            for entry, channels in (pair for pair in items if channel < len(pair[1])):
                if entry.head and entry.head != previous_tail:
                    self._add_transition(element, section.tag, entry.head)
                clip = self._add_clip(element, entry.item, entry.placement)
                if section.tag == "audio":
                    _assign_source_channel(clip, channels, channel)
                yield TrackItem(
                    clip, entry.item, entry.placement, section.tag, track_index, len(element)
                )
                if previous_tail := entry.tail:
                    self._add_transition(element, section.tag, previous_tail)
            set_child_text(element, "enabled", is_enabled(track))
            if section.tag == "audio":
                element.set("currentExplodedTrackIndex", str(channel))
                element.set("totalExplodedTrackCount", str(channel_count))
                element.set(
                    "premiereTrackType", _LAYOUT_BY_CHANNEL_COUNT.get(channel_count, "Adaptive")
                )
                if channel_count == 2:
                    set_child_text(element, "outputchannelindex", channel + 1)
            if track.name:
                element.set("MZ.TrackName", to_single_line(track.name))

    def _get_channel_numbers(self, item: otio.core.Item, section: Element) -> list[int]:
        if section.tag == "video":
            return [1]
        is_clip = isinstance(item, otio.schema.Clip)
        return self._files[get_file_key(item)].get_channel_numbers(item) if is_clip else [1, 2]

    def _iter_entries(self, track: otio.schema.Track, origin: Fraction) -> Iterator[_TrackEntry]:
        """A track's trim shifts its clips, as in an EDL, and may truncate them."""
        trim = track.source_range
        trim_start = to_exact_seconds(trim.start_time) if trim else Fraction(0)
        trim_end = (
            trim_start + to_exact_seconds(trim.duration) if trim and trim_start >= 0 else None
        )
        for item, time_map in iter_track_items(track):
            visible_range = time_map.span & Interval(
                trim_start + origin, time_map.span.end if trim_end is None else trim_end
            )
            start, end = (
                round_to_frame(time - trim_start - origin, self.rate)
                for time in (visible_range.start, visible_range.end)
            )
            if end <= start:
                continue
            source_in = time_map.to_source_time(trim_start + origin + start / self.rate)
            speed = time_map.speed
            if isinstance(item, otio.schema.Clip):
                file = self._files[get_file_key(item)]
                source_in = (source_in - file.origin) * file.conform_ratio
                speed = speed * file.conform_ratio
                if -1 / self.rate < source_in < 0:  # the cut was rounded to before the file's start
                    source_in = Fraction(0)
            head = find_transition(item, -1, start, self.rate)
            tail = find_transition(item, 1, end, self.rate)
            head_frames = start - head.start if head else None
            tail_frames = tail.end - end if tail else None
            yield _TrackEntry(
                item, Placement(start, end, source_in, speed, head_frames, tail_frames), head, tail
            )

    def _add_clip(self, track: Element, item: otio.core.Item, placement: Placement) -> Element:
        element = add_element(
            track, "clipitem", name=to_single_line(item.name), enabled=is_enabled(item)
        )
        element.set("id", f"clipitem-{next(self._id_counter)}")
        add_rate(element, self.rate)
        add_from_metadata(element, "filter", get_metadata_value(item.metadata, "fcp_xml", "filter"))
        origin = Fraction(0)
        if isinstance(item, otio.schema.Clip):
            origin = self._add_media(element, item)
        else:
            self.add_sequence(element, item.name, _copy_without_trim(item), origin)
        write_placement(element, placement, self.rate)
        element.extend(build_marker_element(marker, origin, self.rate) for marker in item.markers)
        if compute_speed(item)[1] and not find_time_remaps(element):
            self.notes.append(f"'{item.name}' has a reverse, freeze or ramp, which is left out.")
        return element

    def _add_media(self, element: Element, clip: otio.schema.Clip) -> Fraction:
        """Add the file or generator of `clip`, and return the source time of its first frame."""
        key, media = get_file_key(clip), clip.media_reference
        file = self._files[key]
        set_child_text(element, "duration", round_to_frame(file.duration, self.rate))
        is_generated = isinstance(media, otio.schema.GeneratorReference)
        if is_generated and get_metadata_value(media.metadata, "fcp_xml", "effecttype"):
            element.tag = "generatoritem"
            names = {"name": media.name, "effectid": media.generator_kind}
            add_from_metadata(element, "effect", {**names, **media.metadata["fcp_xml"]})
            return file.origin
        is_new = key not in self._file_ids
        file_id = self._file_ids.setdefault(key, f"file-{len(self._file_ids) + 1}")
        file_element = SubElement(element, "file", id=file_id)
        if is_new:
            file.write_definition(file_element)
            if is_generated:
                set_child_text(file_element, "mediaSource", to_single_line(media.generator_kind))
        return file.origin

    def _add_transition(self, track: Element, kind: str, transition: TransitionRange) -> None:
        element = add_element(
            track,
            TRANSITION_TAG,
            start=transition.start,
            end=transition.end,
            alignment=transition.alignment,
        )
        add_rate(element, self.rate)
        set_child_text(element, "cutPointTicks", compute_cut_ticks(transition, self.rate))
        name, effect = _TRANSITION_EFFECTS[kind]
        add_element(
            element, "effect", name=name, effectid=effect, effecttype="transition", mediatype=kind
        )


def _assign_source_channel(clip: Element, channels: list[int], channel: int) -> None:
    clip.set("premiereChannelType", _LAYOUT_BY_CHANNEL_COUNT.get(len(channels), "Adaptive").lower())
    if clip.find("sequence") is None:
        add_element(clip, "sourcetrack", mediatype="audio", trackindex=channels[channel])


def _copy_without_trim(nest: otio.core.Item) -> otio.core.Item:
    """XML stores the trim of a nest as the in and out points of its clip item."""
    untrimmed = nest.clone()
    untrimmed.source_range = None
    return untrimmed


def _get_frame_size(flat_timeline: FlatTimeline) -> tuple[int, int]:
    """Return the size that Premiere's OTIO states, or else that stored for the longest video."""
    resolution = get_metadata_value(
        flat_timeline.root_item.metadata, "PremierePro_OTIO", "VideoResolution"
    )
    width, height = (get_metadata_value(resolution, side) for side in ("width", "height"))
    if isinstance(width, int | float) and isinstance(height, int | float):
        return round(width), round(height)
    return next(
        filter(
            None,
            (
                read_media_properties(timeline_clip.clip).size
                for timeline_clip in flat_timeline.clips
            ),
        ),
        _DEFAULT_FRAME_SIZE,
    )
