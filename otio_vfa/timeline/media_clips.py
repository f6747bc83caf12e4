"""Mapping timeline clips to ranges of media files. Inconsistent ranges are errors."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import opentimelineio as otio

from otio_vfa.core.edit_list import MAX_OVERRUN_SECONDS, EditList, MediaClip, TimeMap
from otio_vfa.core.errors import InputError, NoEvidenceError, OtioVfaError
from otio_vfa.core.interval import Interval
from otio_vfa.core.media_ranges import AudioRange, ImageSequence, VideoRange
from otio_vfa.core.rates import snap_frame_rate
from otio_vfa.core.schema import MetadataKey
from otio_vfa.core.settings import Settings
from otio_vfa.core.timecode import Timebase
from otio_vfa.media.container import MediaInfo
from otio_vfa.timeline.channels import read_played_channels
from otio_vfa.timeline.dub_placement import read_placement
from otio_vfa.timeline.flatten import FlatTimeline, TimelineClip
from otio_vfa.timeline.framing import (
    Compositing,
    classify_compositing,
    find_covered_spans,
    find_faded_spans,
    find_keyed_clips,
)
from otio_vfa.timeline.linker import Linker, get_timecode_rate, get_timecode_start
from otio_vfa.timeline.metadata import get_user_text
from otio_vfa.timeline.options import MEDIA_OPTIONS
from otio_vfa.timeline.proxies import find_proxy
from otio_vfa.timeline.unknown_angles import find_unknown_angles
from otio_vfa.timeline.values import get_available_range, to_exact_seconds


def build_edit_list(
    flat_timeline: FlatTimeline, linker: Linker, settings: Settings
) -> tuple[EditList, dict[int, OtioVfaError]]:
    """Return the edit list of the clips that can be analysed, and the error of each other clip.

    The errors are keyed by index in `flat_timeline.clips`.
    """
    paths: dict[int, Path] = {}
    errors: dict[int, OtioVfaError] = {}
    for index, timeline_clip in enumerate(flat_timeline.clips):
        try:
            if timeline_clip.skip_reason:
                raise NoEvidenceError(timeline_clip.skip_reason)
            paths[index] = linker(timeline_clip.clip)
        except OtioVfaError as error:
            errors[index] = error
    _prefetch_media_info(set(paths.values()), linker)
    keyed_indices = find_keyed_clips(flat_timeline.clips)
    media_clips = []
    for index, path in paths.items():
        try:
            clip = _build_media_clip(index, flat_timeline, path, linker, settings)
            media_clips.append(replace(clip, is_opaque=False) if index in keyed_indices else clip)
        except OtioVfaError as error:
            errors[index] = error
    audio_clips = [clip for clip in media_clips if not clip.is_video]
    errors |= find_unknown_angles(flat_timeline.clips, audio_clips, linker)
    video_clips = [clip for clip in media_clips if clip.is_video and clip.index not in errors]
    overlays = [
        (timeline_clip.track_path, span)
        for index, timeline_clip in enumerate(flat_timeline.clips)
        if index in errors and index not in keyed_indices and timeline_clip.is_video
        for span in find_covered_spans(timeline_clip, linker.find_info(timeline_clip.clip))
    ]
    return EditList(flat_timeline.timebase, video_clips, audio_clips, overlays), errors


def _prefetch_media_info(paths: set[Path], linker: Linker) -> None:
    def try_probe(path: Path) -> None:
        with suppress(OtioVfaError):
            linker.probe(path)

    with ThreadPoolExecutor(MEDIA_OPTIONS.probe_thread_count) as pool:
        list(pool.map(try_probe, paths))


def _read_image_sequence(clip: otio.schema.Clip) -> ImageSequence | None:
    reference = clip.media_reference
    if not isinstance(reference, otio.schema.ImageSequenceReference):
        return None
    affixes = reference.name_prefix + reference.name_suffix
    if (
        reference.rate <= 0
        or reference.frame_step < 1
        or re.search(r"[/\\\0]", affixes)
        or not get_available_range(clip)
    ):
        raise InputError(
            "The image sequence has no valid rate, step, range or name. Export it again."
        )
    numbering = reference.frame_zero_padding, reference.start_frame, reference.frame_step
    return ImageSequence(
        reference.name_prefix, reference.name_suffix, *numbering, snap_frame_rate(reference.rate)
    )


def _build_media_clip(
    index: int, flat_timeline: FlatTimeline, path: Path, linker: Linker, settings: Settings
) -> MediaClip:
    timeline_clip, info = flat_timeline.clips[index], linker.probe(path)
    if image_sequence := _read_image_sequence(timeline_clip.clip):
        duration = to_exact_seconds(timeline_clip.clip.media_reference.available_range.duration)
        info = replace(info, duration=duration, frame_rate=image_sequence.rate, timecode=None)
    if timeline_clip.is_video and info.frame_rate is None:
        raise NoEvidenceError(f"{path.name} has no picture. Move the clip to an audio track.")
    if timeline_clip.is_video and (info.duration or 0) < MEDIA_OPTIONS.min_duration_seconds:
        raise NoEvidenceError(f"{path.name} is a still picture, so no lips move in it.")
    if not timeline_clip.is_video and not any(info.channel_counts):
        raise NoEvidenceError(f"{path.name} has no sound. Relink the clip to a file that has.")
    time_map = _map_to_source_time(timeline_clip, path, info, flat_timeline.timebase)
    duration = time_map.span.duration * time_map.speed
    source: VideoRange | AudioRange
    if timeline_clip.is_video:
        duration = min(duration, (info.duration or duration) - time_map.source_start)
        proxy = (
            find_proxy(timeline_clip.clip, path, linker)
            if settings.proxies and not image_sequence
            else None
        )
        source = VideoRange(
            path, info.origin, time_map.source_start, duration, image_sequence, proxy
        )
    else:
        source = _select_channels(
            AudioRange(path, info.origin, time_map.source_start, duration),
            timeline_clip.clip,
            info,
            settings,
        )
        muted_intervals = (
            Interval(*map(time_map.to_source_time, interval))
            for interval in timeline_clip.find_intervals_below(MEDIA_OPTIONS.min_audible_gain)
        )
        source = replace(source, muted_intervals=tuple(muted_intervals))
    compositing = (
        classify_compositing(timeline_clip, info) if timeline_clip.is_video else Compositing.OPAQUE
    )
    placement = read_placement(timeline_clip.clip)
    return MediaClip(
        index=index,
        name=timeline_clip.clip.name or path.name,
        track_name=timeline_clip.track_name,
        track_path=timeline_clip.track_path,
        time_map=time_map,
        source=source,
        uses_full_media=duration > (info.duration or 0) - MAX_OVERRUN_SECONDS,
        is_opaque=compositing is Compositing.OPAQUE,
        transcript=get_user_text(timeline_clip.clip, MetadataKey.TRANSCRIPT),
        language=get_user_text(timeline_clip.clip, MetadataKey.LANGUAGE),
        media_duration=info.duration,
        is_picture_in_picture=compositing is Compositing.SHARED,
        is_excerpt=bool(placement and placement.is_excerpt),
        faded_spans=tuple(find_faded_spans(timeline_clip)) if timeline_clip.is_video else (),
    )


def _map_to_source_time(
    timeline_clip: TimelineClip, path: Path, info: MediaInfo, timebase: Timebase
) -> TimeMap:
    conform_ratio = _compute_conform_ratio(timeline_clip.clip, info)
    duration = timeline_clip.time_map.span.duration * timeline_clip.time_map.speed * conform_ratio
    starts = [
        (timeline_clip.time_map.source_start - origin) * conform_ratio
        for origin in _list_origins(timeline_clip.clip, info, conform_ratio, timebase)
    ]
    for start in starts:
        ends_in_file = (
            info.duration is None or start + duration < info.duration + MAX_OVERRUN_SECONDS
        )
        if start > -MEDIA_OPTIONS.max_underrun_seconds and ends_in_file:
            return TimeMap(
                timeline_clip.time_map.span, start, timeline_clip.time_map.speed * conform_ratio
            )
    source_range = Interval(starts[0], starts[0] + duration)
    raise NoEvidenceError(
        f"The clip uses {float(source_range.start):.2f} s to {float(source_range.end):.2f} s "
        f"of {path.name}, which is {float(info.duration or 0):.2f} s long "
        f"and starts at timecode {info.timecode or '(none)'}. "
        "Relink to the media that was edited, or check the timeline's frame rate."
    )


def _list_origins(
    clip: otio.schema.Clip, info: MediaInfo, conform_ratio: Fraction, timebase: Timebase
) -> list[Fraction]:
    """Return the source range times that may denote the file's first frame, most probable first."""
    available = get_available_range(clip)
    rate = info.frame_rate or get_timecode_rate(clip) or timebase.rate
    timecode_start = get_timecode_start(info, rate) / conform_ratio
    is_drop_frame = info.is_drop_frame if info.timecode else timebase.drop_frame
    day = Timebase(rate, drop_frame=is_drop_frame).day_frame_count / rate / conform_ratio
    origin = timecode_start
    if available is not None:
        available_start = to_exact_seconds(available.start_time)
        is_same_file = (
            abs(to_exact_seconds(available.duration) * conform_ratio - (info.duration or 0))
            < MAX_OVERRUN_SECONDS
        )
        # A consolidated or subclipped file has another duration, so only its timecode locates it.
        if is_same_file or not (timecode_start and available_start):
            origin = available_start
    # After midnight, some editors count from zero again, and others continue past 24 hours.
    origins = [origin, origin - day, origin + day]
    return [*origins, Fraction(0)] if available is None else origins


def _compute_conform_ratio(clip: otio.schema.Clip, info: MediaInfo) -> Fraction:
    """Return file seconds per source range second: 1 unless the editor conforms the frame rate."""
    available = get_available_range(clip)
    if available is None or not (
        to_exact_seconds(available.duration) and info.frame_rate and info.duration
    ):
        return Fraction(1)
    stated_rate, stated_count = snap_frame_rate(available.duration.rate), available.duration.value
    native_count, resampled_count = info.duration * info.frame_rate, info.duration * stated_rate
    is_conformed = (
        abs(stated_count - native_count) < 0.5 and abs(stated_count - resampled_count) > 1.5
    )
    return stated_rate / info.frame_rate if is_conformed else Fraction(1)


def _select_channels(
    source: AudioRange, clip: otio.schema.Clip, info: MediaInfo, settings: Settings
) -> AudioRange:
    """Return `source` with the channels of `settings`, or else those that `clip` plays."""
    default_stream = next(index for index, count in enumerate(info.channel_counts) if count)
    pairs = [] if settings.stream else read_played_channels(clip, info.channel_counts)
    stream = settings.stream - 1 if settings.stream else pairs[0][0] if pairs else default_stream
    if settings.stream or settings.channel:
        return source.select_channels(stream, (settings.channel - 1,) if settings.channel else ())
    return replace(
        source,
        stream=stream,
        channels=tuple(channel for index, channel in pairs if index == stream),
        extra_channels=tuple(pair for pair in pairs if pair[0] != stream),
        allows_any_stream=not pairs,
    )
