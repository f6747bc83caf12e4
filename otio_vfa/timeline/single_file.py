"""Wrapping a single media file in a timeline."""

from fractions import Fraction
from pathlib import Path

import opentimelineio as otio

from otio_vfa.core.errors import InputError, OtioVfaError
from otio_vfa.core.path_labels import label_paths
from otio_vfa.core.rates import round_to_frame, snap_frame_rate
from otio_vfa.core.schema import MetadataKey
from otio_vfa.core.settings import Settings
from otio_vfa.core.timecode import Timebase
from otio_vfa.media.container import MediaInfo, probe_media
from otio_vfa.timeline.channels import build_channel_metadata
from otio_vfa.timeline.dub_placement import compute_dub_placement, write_placement
from otio_vfa.timeline.flatten import DEFAULT_FRAME_RATE, DROP_FRAME_KEY, flatten_timeline
from otio_vfa.timeline.linker import get_timecode_start
from otio_vfa.timeline.values import METADATA_KEY, to_exact_seconds


def build_media_timeline(path: Path, rate: float | None) -> otio.schema.Timeline:
    """Return a timeline with the video of `path` on V1, and one track for each audio stream.

    `rate` overrides the file's frame rate. Raises `InputError` if `path` is not media.
    """
    try:
        info = probe_media(path)
    except OtioVfaError as error:
        raise InputError(f"{path} is neither a timeline nor media. {error}") from error
    frame_rate = snap_frame_rate(rate or float(info.frame_rate or _infer_timecode_rate(info)))
    start_frame = Timebase(frame_rate).parse_timecode(info.timecode or "") or round_to_frame(
        info.time_reference, frame_rate
    )
    start = otio.opentime.RationalTime(start_frame, float(frame_rate))
    frame_count = Timebase(frame_rate).round_to_frame(info.duration or 0)
    full_range = otio.opentime.TimeRange(
        start, otio.opentime.RationalTime(frame_count, float(frame_rate))
    )
    timeline = otio.schema.Timeline(path.stem, global_start_time=start)
    if info.timecode or (Timebase(frame_rate).supports_drop_frame and not info.time_reference):
        timeline.metadata[METADATA_KEY] = {DROP_FRAME_KEY: info.is_drop_frame}

    def add_track(name: str, kind: str, metadata: dict) -> None:
        media = otio.schema.ExternalReference(str(path.resolve()), full_range)
        clip = otio.schema.Clip(path.name, media, full_range, metadata)
        timeline.tracks.append(otio.schema.Track(name, [clip], kind=kind))

    if info.frame_rate:
        add_track("V1", otio.schema.TrackKind.Video, {})
    decodable_streams = [
        (stream, channel_count)
        for stream, channel_count in enumerate(info.channel_counts)
        if channel_count
    ]
    for track_number, (stream, channel_count) in enumerate(decodable_streams, 1):
        channels = [(stream, channel) for channel in range(channel_count)]
        add_track(f"A{track_number}", otio.schema.TrackKind.Audio, build_channel_metadata(channels))
    return timeline


def _infer_timecode_rate(info: MediaInfo) -> Fraction:
    """Return the default rate for a file with no video, or 29.97 if its timecode rules that out."""
    timecode = info.timecode or "00:00:00:00"
    is_valid = (
        ";" not in timecode and Timebase(DEFAULT_FRAME_RATE).parse_timecode(timecode) is not None
    )
    return DEFAULT_FRAME_RATE if is_valid else Fraction(30_000, 1001)


def add_dub_tracks(timeline: otio.schema.Timeline, settings: Settings) -> None:
    """Append an audio track for each `FILE=LANGUAGE` of `settings.dub` that names a file.

    An audio file is placed by its time reference or timecode, and any other starts with the video.
    Raises `InputError` if a file has no audio.
    """
    timebase = next(flatten_timeline(timeline, settings)).timebase
    video_duration = to_exact_seconds(timeline.duration())
    options = (option.partition("=") for option in settings.dub)
    dubs = [(Path(name), language) for name, _, language in options if Path(name).is_file()]
    labels = label_paths(path for path, _ in dubs)
    for path, language in dubs:
        audio_tracks = build_media_timeline(path, timeline.global_start_time.rate).audio_tracks()
        if not audio_tracks:
            raise InputError(f"The dub {path} has no sound.")
        timeline.tracks.append(track := audio_tracks[0].clone())
        track.name = labels[path]
        if len(audio_tracks) > 1:  # without a mapping, the clip stands for all of its streams
            track[0].metadata.clear()
        if language:
            track[0].metadata[METADATA_KEY] = {MetadataKey.LANGUAGE: language}
        # Programs write zero where they know no time.
        info = probe_media(path)
        start = None if info.frame_rate else get_timecode_start(info, timebase.rate)
        if start and info.duration:
            frame, placement = compute_dub_placement(start, info.duration, timebase, video_duration)
            _shift_track(track, frame)
            write_placement(track, placement)


def _shift_track(track: otio.schema.Track, frame_count: int) -> None:
    """Delay the one clip of `track` by `frame_count`, or trim its head if that is negative."""
    source_range = track[0].source_range
    shift = otio.opentime.RationalTime(abs(frame_count), source_range.duration.rate)
    if frame_count > 0:
        track.insert(0, otio.schema.Gap(duration=shift))
    else:
        track[0].source_range = otio.opentime.TimeRange(
            source_range.start_time + shift, source_range.duration - shift
        )
