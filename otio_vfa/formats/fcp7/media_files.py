"""The `file` elements of Final Cut Pro 7 XML, which describe media."""

from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element

import opentimelineio as otio

from otio_vfa.core.errors import InputError
from otio_vfa.core.media_ranges import list_channels
from otio_vfa.core.rates import round_to_frame, snap_frame_rate
from otio_vfa.core.timecode import Timebase
from otio_vfa.formats.fcp7.elements import add_element, add_rate, add_timecode, set_child_text
from otio_vfa.timeline.channels import read_channel_mapping
from otio_vfa.timeline.flatten import MAX_FRAME_RATE_FPS, FlatTimeline, TimelineClip
from otio_vfa.timeline.linker import get_media_url
from otio_vfa.timeline.marker import to_single_line
from otio_vfa.timeline.media_properties import read_media_properties
from otio_vfa.timeline.metadata import read_clock
from otio_vfa.timeline.urls import format_file_url, parse_media_url
from otio_vfa.timeline.values import get_available_range, to_exact_seconds

_MAX_CHANNELS_PER_STREAM = 64


@dataclass
class MediaFile:
    """The properties of a media file, merged from all clips that use it."""

    name: str
    url: str
    rate: Fraction
    origin: Fraction  # the source range time of its first frame, in seconds
    conform_ratio: Fraction  # file seconds per source range second
    duration: Fraction  # seconds
    channel_counts: tuple[int, ...]  # of each audio stream
    has_video: bool
    drop_frame: bool = False

    def get_channel_numbers(self, clip: otio.schema.Clip) -> list[int]:
        """Return the channels that `clip` plays, numbered from 1 across all streams."""
        all_channels = list_channels(self.channel_counts)
        with suppress(InputError, ValueError):
            if mapping := read_channel_mapping(clip, self.channel_counts):
                return [all_channels.index(channel) + 1 for channel in mapping]
        return list(range(1, max(len(all_channels), 1) + 1))

    def write_definition(self, element: Element) -> None:
        """Add the file's name, URL, rate, duration, timecode and streams to `element`."""
        set_child_text(element, "name", to_single_line(self.name))
        if self.url:
            set_child_text(element, "pathurl", to_single_line(format_file_url(self.url)))
        add_rate(element, self.rate)
        set_child_text(element, "duration", round_to_frame(self.duration, self.rate))
        add_timecode(
            element,
            Timebase(
                self.rate,
                round_to_frame(self.origin * self.conform_ratio, self.rate),
                self.drop_frame,
            ),
        )
        media = add_element(element, "media")
        if self.has_video:
            add_rate(add_element(add_element(media, "video"), "samplecharacteristics"), self.rate)
        for count in filter(None, self.channel_counts):
            add_element(media, "audio", channelcount=count)


def get_file_key(clip: otio.schema.Clip) -> str:
    """Return a key that is equal for clips of the same media: the URL, or else the name."""
    media = clip.media_reference
    return (media and get_media_url(media)) or f"\0{getattr(media, 'name', '') or clip.name}"


def collect_media_files(flat_timeline: FlatTimeline) -> dict[str, MediaFile]:
    """Return the media files of `flat_timeline`, keyed by `get_file_key`."""
    clips_by_key: dict[str, list] = {}
    for timeline_clip in flat_timeline.clips:
        clips_by_key.setdefault(get_file_key(timeline_clip.clip), []).append(timeline_clip)
    return {
        key: _build_media_file(clips, flat_timeline.timebase.rate)
        for key, clips in clips_by_key.items()
    }


def _build_media_file(clips: list[TimelineClip], rate: Fraction) -> MediaFile:
    """Prefer the stored media properties, then the available range, then the range in use."""
    clip = max(
        (timeline_clip.clip for timeline_clip in clips),
        key=lambda clip: _read_origin_and_ratio(clip) is not None,
    )
    url = get_media_url(clip.media_reference) if clip.media_reference else ""
    if available := get_available_range(clip):
        origin, duration = (
            to_exact_seconds(available.start_time),
            to_exact_seconds(available.duration),
        )
        media_rate = snap_frame_rate(available.duration.rate)
        rate = (
            media_rate
            if 1 < media_rate <= MAX_FRAME_RATE_FPS and media_rate.denominator in (1, 1001)
            else rate
        )
    else:
        origin = min(timeline_clip.time_map.source_start for timeline_clip in clips)
        duration = Fraction(0)
    origin, conform_ratio = _read_origin_and_ratio(clip) or (origin, Fraction(1))
    used_duration = (
        max(
            timeline_clip.time_map.to_source_time(timeline_clip.time_map.span.end)
            for timeline_clip in clips
        )
        - origin
    )
    facts = read_media_properties(clip)
    duration = Fraction(facts.duration or max(duration, used_duration) * conform_ratio)
    channel_counts = _infer_channel_counts(clips) if facts.channels is None else facts.channels
    return MediaFile(
        PurePosixPath(parse_media_url(url)).name
        or getattr(clip.media_reference, "name", "")
        or clip.name,
        url,
        rate,
        origin,
        conform_ratio,
        duration,
        tuple(min(count, _MAX_CHANNELS_PER_STREAM) for count in channel_counts),
        any(timeline_clip.is_video for timeline_clip in clips),
        bool(facts.drop_frame),
    )


def _read_origin_and_ratio(clip: otio.schema.Clip) -> tuple[Fraction, Fraction] | None:
    return (clip.media_reference and read_clock(clip.media_reference)) or read_clock(clip)


def _infer_channel_counts(clips: list[TimelineClip]) -> tuple[int, ...]:
    """For an unprobed file, assume one stream with the channels that `clips` map, or stereo."""
    channel_counts = []
    for clip in (timeline_clip.clip for timeline_clip in clips if not timeline_clip.is_video):
        with suppress(InputError):
            mapping = read_channel_mapping(clip, [_MAX_CHANNELS_PER_STREAM])
            channel_counts.append(max((channel + 1 for _, channel in mapping), default=2))
    return (max(channel_counts),) if channel_counts else ()
