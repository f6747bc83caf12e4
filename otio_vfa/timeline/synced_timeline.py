"""Building the timeline of matched files: takes in sequence, each with its angles stacked."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import cast

import opentimelineio as otio

from otio_vfa.core.interval import Interval
from otio_vfa.core.media_ranges import Channel, VideoRange, list_channels
from otio_vfa.core.rates import round_to_frame
from otio_vfa.repair.match.results import Match
from otio_vfa.repair.match.source_file import SourceFile
from otio_vfa.repair.match.speaker_cut import CutShot
from otio_vfa.repair.match.takes import Take, TakeSource, shift_source
from otio_vfa.timeline.channels import build_channel_metadata, locate_resolve_channels
from otio_vfa.timeline.flatten import to_rational_time
from otio_vfa.timeline.media_properties import (
    MediaProperties,
    read_frame_size,
    write_media_properties,
)

type _Entry = tuple[Interval[Fraction], otio.schema.Clip]  # in timeline time


@dataclass
class _TrackPlan:
    name: str | None  # None if the track is numbered
    channel_count: int
    entries: list[_Entry] = field(default_factory=list)
    take_spans: list[Interval[Fraction]] = field(default_factory=list)  # in use in the last take


class SyncedTimelineBuilder:
    """Appends takes, and then builds the timeline."""

    def __init__(
        self, rate: Fraction, needs_whole_frames: bool, labels: Mapping[Path, str]
    ) -> None:
        """`needs_whole_frames` says that the output format cannot cut audio within a frame.

        `labels` name the recordings in markers.
        """
        self._labels = labels
        self._rate, self._needs_whole_frames = rate, needs_whole_frames
        self._video_tracks: list[_TrackPlan] = []
        self._audio_tracks: list[_TrackPlan] = []
        self._camera_tracks: list[_TrackPlan] = []
        self._duration, self._take_count = Fraction(0), 0
        self._frame_size: tuple[int, int] | None = None

    def append_take(
        self, take: Take, matches: Mapping[SourceFile, Match], cut: Sequence[CutShot] | None
    ) -> dict[SourceFile, Match]:
        """Append `take`, and return the `matches` of its angles with their timeline positions.

        With a `cut`, each angle is split at the cuts and is enabled only in its own shots.
        """
        origin, self._take_count = self._duration, self._take_count + 1
        self._duration += take.span.duration
        for plan in (*self._video_tracks, *self._audio_tracks, *self._camera_tracks):
            plan.take_spans.clear()
        self._frame_size = self._frame_size or read_frame_size(
            cast(VideoRange, take.angles[0].file.edit.video_clips[0].source)
        )
        placed = {}
        for index, angle in enumerate(shift_source(angle, origin) for angle in take.angles):
            span, match = angle.time_map.span, matches[angle.file]
            shots = [shot.span for shot in cut or () if shot.angle_index == index]
            enabled = [Interval(origin + start, origin + end) for start, end in shots]
            self._add_angle(angle, enabled if cut else [span], match)
            placed[angle.file] = replace(
                match,
                take=self._take_count,
                timeline_start=float(span.start),
                shots=tuple((float(start), float(end)) for start, end in enabled),
            )
        audio_origin = origin + self._compute_join_shift(take)
        for recording in take.recordings:
            sources = [shift_source(source, audio_origin) for source in recording]
            self._add_recording(sources, Interval(origin, self._duration))
        return placed

    def build_timeline(self, name: str) -> otio.schema.Timeline:
        video, audio = otio.schema.TrackKind.Video, otio.schema.TrackKind.Audio
        tracks = [
            *(
                self._build_track(plan, f"V{number}", video)
                for number, plan in enumerate(self._video_tracks, 1)
            ),
            *(
                self._build_track(plan, plan.name or f"A{number}", audio)
                for number, plan in enumerate(self._audio_tracks, 1)
            ),
            *(
                self._build_track(plan, f"Camera {number}" if number > 1 else "Camera", audio)
                for number, plan in enumerate(self._camera_tracks, 1)
            ),
        ]
        return otio.schema.Timeline(name, tracks, to_rational_time(Fraction(0), self._rate))

    def _add_angle(
        self, angle: TakeSource, enabled: Sequence[Interval[Fraction]], match: Match
    ) -> None:
        span, rate = angle.time_map.span, angle.file.edit.timebase.rate
        entries = []
        for start, end in pairwise(sorted({*span, *(time for shot in enabled for time in shot)})):
            clip = _build_clip(angle, Interval(start, end), rate, self._frame_size)
            clip.enabled = (start, end) in enabled
            entries.append((Interval(start, end), clip))
        if match.reason:
            _add_marker(
                max((clip for _, clip in entries), key=lambda clip: clip.enabled),
                match,
                self._labels,
            )
        _allocate_track(self._video_tracks, entries)
        if angle.file.edit.audio_clips:
            camera_audio = _build_clip(angle, span, rate, self._frame_size)
            camera_audio.enabled = not match.sounds
            _allocate_track(self._camera_tracks, [(span, camera_audio)])

    def _add_recording(self, sources: Sequence[TakeSource], take_span: Interval[Fraction]) -> None:
        """Add the consecutive files `sources`. Only their outer ends are trimmed to whole frames."""
        start, end = sources[0].time_map.span.start, sources[-1].time_map.span.end
        played = take_span & Interval(
            math.ceil(start * self._rate) / self._rate, math.floor(end * self._rate) / self._rate
        )
        file = sources[0].file
        positions = locate_resolve_channels(file.channel_counts)
        for name, channels in _iter_channel_groups(file):
            entries = []
            for source in sources:
                if (span := source.time_map.span & played).duration:
                    clip = _build_clip(source, span, self._rate)
                    clip.name += f" ({name})" if name else ""
                    if channels:
                        clip.metadata.update(
                            build_channel_metadata(positions[channel] for channel in channels)
                        )
                    entries.append((span, clip))
            if entries:
                channel_count = len(channels) or sum(file.channel_counts)
                _allocate_track(self._audio_tracks, entries, name, channel_count)

    def _compute_join_shift(self, take: Take) -> Fraction:
        """Return the delay of all audio that puts its first join on a frame boundary, if needed."""
        joins = (
            source.time_map.span.start
            for recording in take.recordings
            for source in recording[1:]
            if take.span.start < source.time_map.span.start < take.span.end
        )
        join = next(joins, Fraction(0)) if self._needs_whole_frames else Fraction(0)
        return round_to_frame(join, self._rate) / self._rate - join

    def _build_track(self, plan: _TrackPlan, name: str, kind: str) -> otio.schema.Track:
        track, cursor = otio.schema.Track(name, kind=kind), Fraction(0)
        for span, clip in sorted(plan.entries, key=lambda entry: entry[0]):
            if span.start > cursor:
                gap_duration = to_rational_time(span.start - cursor, self._rate)
                track.append(otio.schema.Gap(duration=gap_duration))
            track.append(clip)
            cursor = span.end
        return track


def _iter_channel_groups(file: SourceFile) -> Iterator[tuple[str | None, list[Channel]]]:
    """Yield the name and channels of each clip of `file`. No channels means the whole file."""
    names = file.metadata.channel_names
    channels = list_channels(file.channel_counts)
    if len(channels) == 1 or (file.channel_counts == (2,) and not names):
        yield names.get(0), []
    else:
        yield from ((names.get(index), [channel]) for index, channel in enumerate(channels))


def _allocate_track(
    plans: list[_TrackPlan], entries: list[_Entry], name: str | None = None, channel_count: int = 0
) -> None:
    """Add the contiguous `entries` to the first of `plans` that is of their kind and is free."""
    span = Interval(entries[0][0].start, entries[-1][0].end)
    free_plans = (
        plan
        for plan in plans
        if (plan.name, plan.channel_count) == (name, channel_count)
        and not any(map(span.overlaps, plan.take_spans))
    )
    if not (plan := next(free_plans, None)):
        plans.append(plan := _TrackPlan(name, channel_count))
    plan.entries += entries
    plan.take_spans.append(span)


def _build_clip(
    source: TakeSource,
    span: Interval[Fraction],
    rate: Fraction,
    frame_size: tuple[int, int] | None = None,
) -> otio.schema.Clip:
    """Return the clip that plays `source` during the timeline interval `span`."""
    file, speed = source.file, source.time_map.speed

    def to_time_range(start: Fraction, duration: Fraction) -> otio.opentime.TimeRange:
        return otio.opentime.TimeRange(
            to_rational_time(file.timecode + start, rate), to_rational_time(duration, rate)
        )

    duration = file.span.duration
    if file.edit.video_clips:
        duration = file.edit.timebase.round_to_frame(duration) / file.edit.timebase.rate
    media = otio.schema.ExternalReference(
        str(file.path.resolve()), to_time_range(Fraction(0), duration)
    )
    write_media_properties(media, MediaProperties(file.channel_counts, file.duration, frame_size))
    source_range = to_time_range(source.time_map.to_source_time(span.start), span.duration)
    clip = otio.schema.Clip(file.path.name, media, source_range)
    if speed != 1:
        clip.effects.append(otio.schema.LinearTimeWarp("Speed", float(speed)))
    return clip


def _add_marker(clip: otio.schema.Clip, match: Match, labels: Mapping[Path, str]) -> None:
    color = otio.schema.MarkerColor.YELLOW if match.sounds else otio.schema.MarkerColor.RED
    title = "Check sync" if match.sounds else "Not synced"
    start = clip.source_range.start_time
    marked_range = otio.opentime.TimeRange(start, otio.opentime.RationalTime(0, start.rate))
    clip.markers.append(
        otio.schema.Marker(title, marked_range, color, comment=match.format_note(labels))
    )
