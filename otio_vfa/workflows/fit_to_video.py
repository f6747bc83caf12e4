"""Fitting takes to video: one file, or the clips of a timeline."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import count
from os import PathLike
from pathlib import Path
from typing import cast

import opentimelineio as otio

from otio_vfa.core.atomic import require_writable, write_atomically
from otio_vfa.core.edit_list import EditList, MediaClip, TrackPath
from otio_vfa.core.errors import InputError, OtioVfaError, OutputError
from otio_vfa.core.input_protection import protect_inputs, track_inputs
from otio_vfa.core.interval import Interval
from otio_vfa.core.media_ranges import AudioRange
from otio_vfa.core.progress import ProgressCallback, ignore_progress
from otio_vfa.core.settings import Settings
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.core.timecode import Timebase
from otio_vfa.dialogue.roles import Roles
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.formats import output_files
from otio_vfa.media.wav import read_native_audio, write_wav
from otio_vfa.repair.fit.render import render_plan
from otio_vfa.repair.fit.take import Fit, FittedLine
from otio_vfa.timeline.fitted_track import add_fitted_track
from otio_vfa.timeline.flatten import FlatTimeline
from otio_vfa.timeline.media_clips import build_edit_list
from otio_vfa.timeline.media_properties import store_media_properties
from otio_vfa.timeline.source_files import plan_timeline_output, read_source_file
from otio_vfa.workflows.inputs import DEFAULT_SETTINGS, open_input, relink_clips
from otio_vfa.workflows.take_fitting import Take, compute_allowed_ranges, fit_takes

_LIPS_GUIDE = "lips"  # the value of `guide` that selects no guide track
_STAGE = "Fitting"
_HANDLE_SECONDS = 0.1  # of audio kept on each side of a fitted line


@dataclass(frozen=True)
class Fitted:
    """The result for one take. Times are seconds from the first frame of the video or timeline."""

    take: str
    timebase: Timebase
    path: Path | None = None
    followed: str | None = None  # "guide" or "lips"
    by_phrases: bool = False  # its words differ, so only starts, ends and pauses were fitted
    lines: tuple[FittedLine, ...] = ()
    reason: str | None = None  # why it was not fitted


@track_inputs()
def fit(
    picture: str | PathLike[str],
    take: str | PathLike[str],
    output: str | PathLike[str],
    settings: Settings = DEFAULT_SETTINGS,
    *,
    guide: str | PathLike[str] | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Fitted:
    """Stretch `take` to the video file `picture`, write it to the WAV `output`, and return its lines.

    The WAV starts and ends with the video. It follows the audio file `guide`, or by default the
    video's audio, or else the lips; `guide="lips"` selects the lips. Raises `OtioVfaError` if a
    file cannot be read or the take cannot be fitted.
    """
    files = [Path(picture), Path(take), *([Path(guide)] if guide and guide != _LIPS_GUIDE else [])]
    if (target := Path(output)).suffix.lower() not in (".wav", ".bwf"):
        raise OutputError(f"A fitted take is a WAV, so {target.name} should end in .wav.")
    protect_inputs([*files, *settings.input_paths])
    require_writable(target)
    for file in files:
        if not file.is_file():
            raise InputError(f"{file} is not a file.")
    video_file = read_source_file(files[0])
    recording, *guides = (
        read_source_file(file, video_file.edit.timebase.rate) for file in files[1:]
    )
    for source_file in (recording, *guides):
        if not source_file.edit.audio_clips:
            raise InputError(
                f"{source_file.path} has no sound. Give the picture first, and then the take."
            )
    clip = replace(recording.edit.audio_clips[0], index=2, track_path=(2,))
    guide_clips = [] if guide == _LIPS_GUIDE else (guides or [video_file])[0].edit.audio_clips
    edit_list = replace(video_file.edit, audio_clips=[*guide_clips, clip])
    job = Take(clip, video_file.span, (1,) if guide_clips else None, bool(guides))
    with closing(FeatureExtractor(settings, progress)) as extractor:
        take_fit = next(fit_takes(edit_list, [job], settings, extractor))
    if isinstance(take_fit, OtioVfaError):
        raise take_fit
    progress(_STAGE, 0, 1)
    _write_take(job, take_fit, video_file.span, target, video_file.timecode or recording.timecode)
    progress(_STAGE, 1, 1)
    timebase = replace(
        video_file.edit.timebase, start=video_file.edit.timebase.round_to_frame(video_file.timecode)
    )
    return _build_result(job, take_fit, target, timebase)


@track_inputs()
def fit_timeline(
    source: str | PathLike[str],
    takes: str,
    output: str | PathLike[str],
    settings: Settings = DEFAULT_SETTINGS,
    *,
    guide: str | None = None,
    progress: ProgressCallback = ignore_progress,
) -> list[Fitted]:
    """Copy the timeline `source` to `output` with a track of fitted takes, and return their results.

    `takes` names an audio track or clip. They follow the track `guide`, or by default the first
    audio track where that has the same words in sync, or else the lips. The WAVs are written to
    NAME.media. Raises `OtioVfaError` if `takes` or `guide` names nothing in the timeline.
    """
    source, target = Path(source), Path(output)
    protect_inputs([source, *settings.input_paths])
    format_by_path = plan_timeline_output(target)
    media_directory = target.with_name(f"{target.stem}.media")
    opened = open_input(source, settings, unpack_directory=media_directory)
    flat_timelines, linker = opened.flat_timelines, opened.linker
    require_writable(target, _find_unused_path(media_directory, source.stem))
    if len(flat_timelines) != 1 or not isinstance(flat_timelines[0].root_item, otio.schema.Stack):
        raise InputError(f"{source} should hold one timeline. Export the one to fit on its own.")
    edit_list, errors = build_edit_list(flat := flat_timelines[0], linker, settings)
    roles = Roles.from_settings(edit_list, settings)
    edit_list = roles.with_languages(edit_list)
    take_indices = _find_take_clips(flat, takes)
    jobs = _build_jobs(
        edit_list,
        [clip for clip in edit_list.audio_clips if clip.index in take_indices],
        guide,
        roles,
    )
    results = [
        Fitted(flat.clips[index].clip.name, flat.timebase, reason=str(errors[index]))
        for index in take_indices
        if index in errors and flat.clips[index].is_enabled
    ]
    with closing(FeatureExtractor(settings, progress)) as extractor:
        fits = fit_takes(edit_list, jobs, settings, extractor)
        results += _write_fitted_track(flat, jobs, fits, media_directory, progress)
    if any(result.path for result in results):
        if target.suffix.lower() == ".xml":  # XML lists every channel of every file
            store_media_properties(flat, edit_list, linker)
        if opened.base_directory.resolve() != target.parent.resolve():  # relative URLs would break
            relink_clips(flat, linker)
        output_files.write_outputs(opened.root, format_by_path, settings)
    return results


def _find_take_clips(flat: FlatTimeline, name: str) -> list[int]:
    """Return the indices of the audio clips whose track name, track ID (A1) or clip name is `name`."""
    audio_clips = {
        index: timeline_clip
        for index, timeline_clip in enumerate(flat.clips)
        if not timeline_clip.is_video
    }
    names = {
        index: (
            timeline_clip.track_name,
            f"A{timeline_clip.track_path[0]}",
            timeline_clip.clip.name,
        )
        for index, timeline_clip in audio_clips.items()
    }
    for priority in range(3):
        if indices := [
            index
            for index, clip_names in names.items()
            if clip_names[priority].casefold() == name.casefold()
        ]:
            return indices
    tracks = (
        ", ".join(dict.fromkeys(timeline_clip.track_name for timeline_clip in audio_clips.values()))
        or "none"
    )
    raise InputError(f"There is no audio track or clip '{name}'. The tracks are: {tracks}.")


def _build_jobs(
    edit_list: EditList, clips: list[MediaClip], guide: str | None, roles: Roles
) -> list[Take]:
    take_tracks, is_named = {clip.track_path for clip in clips}, guide not in (None, _LIPS_GUIDE)
    guide_tracks: list[TrackPath] = [(1,)] if guide is None and (1,) not in take_tracks else []
    if (
        guide
        and is_named
        and not (guide_tracks := sorted(set(roles.find_tracks(guide)) - take_tracks))
    ):
        raise InputError(f"There is no other audio track '{guide}' with sound to be the guide.")
    layer = next((track for track in guide_tracks if track in roles.names), None)
    clips = sorted(clips, key=lambda clip: clip.span.start)
    spans = compute_allowed_ranges([clip.span for clip in clips], edit_list.timebase.rate)
    return [
        Take(clip, allowed_range, layer, is_named)
        for clip, allowed_range in zip(clips, spans, strict=True)
    ]


def _write_fitted_track(
    flat: FlatTimeline,
    jobs: list[Take],
    fits: Iterator[Fit | OtioVfaError],
    media_directory: Path,
    progress: ProgressCallback,
) -> list[Fitted]:
    """Write each fitted take to `media_directory`, and add it to a new track of `flat`."""
    results, fitted_clips, rate = [], [], flat.timebase.rate
    for completed_count, (job, take_fit) in enumerate(zip(jobs, fits, strict=True), 1):
        if isinstance(take_fit, OtioVfaError):
            results.append(Fitted(job.clip.name, flat.timebase, reason=str(take_fit)))
        else:
            boundaries = [
                time
                for line in take_fit.lines
                for time in (line.start - _HANDLE_SECONDS, line.end + _HANDLE_SECONDS)
            ]
            start = min(job.allowed_range.start + Fraction(min(boundaries)), job.clip.span.start)
            end = max(job.allowed_range.start + Fraction(max(boundaries)), job.clip.span.end)
            span = job.allowed_range & Interval(
                math.floor(start * rate) / rate, math.ceil(end * rate) / rate
            )
            path = _find_unused_path(media_directory, job.clip.source.path.stem)
            start_frame = (flat.timebase.start + span.start * rate) % flat.timebase.day_frame_count
            _write_take(job, take_fit, span, path, start_frame / rate)
            fitted_clips.append((span, path))
            results.append(_build_result(job, take_fit, path, flat.timebase))
        progress(_STAGE, completed_count, len(jobs))
    if fitted_clips:
        add_fitted_track(flat, f"{jobs[0].clip.track_name} fitted", fitted_clips)
    return results


def _find_unused_path(media_directory: Path, stem: str) -> Path:
    """Return a path that does not exist: an edit may be using an earlier fit."""
    paths = (media_directory / f"{stem}.fitted-{number}.wav" for number in count(1))
    return next(path for path in paths if not path.exists())


@time_stage("render_take")
def _write_take(
    job: Take, take_fit: Fit, span: Interval[Fraction], path: Path, timecode: Fraction
) -> None:
    take = read_native_audio(cast(AudioRange, job.clip.source))
    start, end = (float(time - job.allowed_range.start) for time in (span.start, span.end))
    with write_atomically(path) as temporary_path:
        write_wav(temporary_path, render_plan(take, take_fit.plan, start, end), timecode)


def _build_result(job: Take, take_fit: Fit, path: Path, timebase: Timebase) -> Fitted:
    origin = float(job.allowed_range.start)
    lines = (
        replace(line, start=origin + line.start, end=origin + line.end) for line in take_fit.lines
    )
    return Fitted(job.clip.name, timebase, path, take_fit.target, take_fit.by_phrases, tuple(lines))
