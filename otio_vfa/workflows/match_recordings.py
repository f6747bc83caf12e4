"""Syncing camera files: each video is matched to an interval of the recordings."""

import math
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import opentimelineio as otio

from otio_vfa.core.errors import ArgumentError, InputError, OtioVfaError
from otio_vfa.core.input_protection import protect_inputs, track_inputs
from otio_vfa.core.path_labels import label_paths
from otio_vfa.core.progress import ProgressCallback, ignore_progress
from otio_vfa.core.schema import MetadataKey
from otio_vfa.core.settings import Settings
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.formats import output_files
from otio_vfa.repair.match.options import CutOptions, MatchOptions
from otio_vfa.repair.match.results import Match
from otio_vfa.repair.match.source_file import SourceFile
from otio_vfa.repair.match.takes import group_takes
from otio_vfa.timeline.pickling import reduce_with_timeline
from otio_vfa.timeline.source_files import (
    collect_media_paths,
    plan_timeline_output,
    read_source_file,
)
from otio_vfa.timeline.synced_timeline import SyncedTimelineBuilder
from otio_vfa.timeline.values import METADATA_KEY
from otio_vfa.workflows.inputs import DEFAULT_SETTINGS, Paths, list_paths
from otio_vfa.workflows.recording_matching import match_source_files
from otio_vfa.workflows.speaker_cut import SpeakerCuts, cut_takes


@dataclass(frozen=True)
class Matched:
    """The synced timeline, and the match of each video."""

    timeline: otio.schema.Timeline
    matches: list[Match]  # one per video, in input order
    unread: dict[Path, str]  # the error of each file that could not be decoded
    unused: list[Path]  # the recordings that no video is synced with, in input order
    warnings: list[str]  # about the cut to the speaker
    labels: dict[Path, str]  # the name of each file, with directories where names are equal

    __reduce__ = reduce_with_timeline


@track_inputs()
def match(
    pictures: Paths,
    recordings: Paths,
    output: str | PathLike[str] | None = None,
    settings: Settings = DEFAULT_SETTINGS,
    *,
    cut_to_speaker: bool = False,
    min_shot_seconds: float = CutOptions.min_shot_seconds,
    wide: Paths = (),
    progress: ProgressCallback = ignore_progress,
) -> Matched:
    """Sync the video files `pictures` with `recordings`, and return the timeline and the matches.

    Both are files or directories. Videos that cover the same audio are stacked as angles. The
    timeline is also written to `output`, if given.

    `cut_to_speaker` enables one angle at a time, in shots of at least `min_shot_seconds`. `wide`
    names the videos to show where people talk at once, which are otherwise detected.

    Raises `OtioVfaError` if an argument is invalid, or no video or no recording can be read.
    """
    video_arguments, audio_arguments = list_paths(pictures), list_paths(recordings)
    video_paths, audio_paths = (
        collect_media_paths(video_arguments),
        collect_media_paths(audio_arguments),
    )
    wide_paths = {path.resolve() for path in collect_media_paths(list_paths(wide))}
    _validate_cut_arguments(cut_to_speaker, min_shot_seconds, wide_paths, video_paths)
    protect_inputs([*video_paths, *audio_paths, *settings.input_paths])
    format_by_path = plan_timeline_output(Path(output)) if output else {}
    source_files, errors = _read_source_files([*video_paths, *audio_paths])
    video_files = [
        source_files[path]
        for path in video_paths
        if path in source_files and source_files[path].edit.video_clips
    ]
    # A shell's `--sound *.wav` leaves all but the first among the videos.
    audio_paths += [path for path in video_paths if path in video_arguments]
    audio_files = _select_recordings(
        [source_files[path] for path in audio_paths if path in source_files],
        video_files,
        audio_arguments,
    )
    for kind, files in (("picture", video_files), ("recording", audio_files)):
        if not files:
            raise InputError(
                f"There is no {kind} to match. {next(iter(errors.values()), '')}".strip()
            )
    rate, cuts = video_files[0].edit.timebase.rate, SpeakerCuts({}, [], {})
    with closing(FeatureExtractor(settings, progress)) as extractor:
        synced = match_source_files(video_files, audio_files, extractor, progress)
        matches = dict(zip(video_files, synced.matches, strict=True))
        takes = group_takes(matches, synced.recordings, rate, MatchOptions())
        if cut_to_speaker:
            options = CutOptions(min_shot_seconds)
            cuts = cut_takes(takes, wide_paths, rate, extractor, progress, options)
    labels = label_paths([*video_paths, *audio_paths])
    builder = SyncedTimelineBuilder(rate, "premiere-xml" in format_by_path.values(), labels)
    for take in takes:
        matches |= builder.append_take(take, matches, cuts.shots.get(take))
    timeline = builder.build_timeline(Path(output).stem if output else "Synced")
    used_paths = {placement.sound for result in matches.values() for placement in result.sounds}
    errors |= synced.read_errors | cuts.read_errors
    unused = [file.path for file in audio_files if file.path not in used_paths | errors.keys()]
    timeline.metadata[METADATA_KEY] = {MetadataKey.UNUSED_AUDIO.value: list(map(str, unused))}
    if (timebase := video_files[0].edit.timebase).supports_drop_frame:
        timeline.metadata[METADATA_KEY][MetadataKey.DROP_FRAME.value] = timebase.drop_frame
    output_files.write_outputs(timeline, format_by_path, settings)
    read_errors = {path: str(error) for path, error in errors.items()}
    results = _list_results(video_paths, matches.values(), read_errors)
    return Matched(timeline, results, read_errors, unused, cuts.warnings, labels)


def _validate_cut_arguments(
    cut_to_speaker: bool, min_shot_seconds: float, wide_paths: set[Path], video_paths: list[Path]
) -> None:
    if not (math.isfinite(min_shot_seconds) and min_shot_seconds >= 0):
        raise ArgumentError(
            f"The minimum shot length is {min_shot_seconds}. Give a number of seconds from 0."
        )
    if not cut_to_speaker and (wide_paths or min_shot_seconds != CutOptions.min_shot_seconds):
        raise ArgumentError("--wide and --min-shot-length apply only with --cut-to-speaker.")
    if unknown_paths := wide_paths - {path.resolve() for path in video_paths}:
        raise ArgumentError(
            f"The wide angle {min(unknown_paths)} is not among the pictures. Give it there too."
        )


def _list_results(
    video_paths: list[Path], matches: Iterable[Match], read_errors: dict[Path, str]
) -> list[Match]:
    """Return a result for each video of `video_paths`. A read error is an unsynced one's reason."""
    result_by_path = {
        result.picture: result
        for result in matches
        if result.sounds or result.picture not in read_errors
    }
    return [
        result_by_path.get(path) or Match(path, reason=read_errors[path])
        for path in video_paths
        if path in result_by_path or path in read_errors
    ]


def _read_source_files(
    paths: list[Path],
) -> tuple[dict[Path, SourceFile], dict[Path, OtioVfaError]]:
    source_files, errors = {}, {}
    for path in dict.fromkeys(paths):
        try:
            source_files[path] = read_source_file(path)
        except OtioVfaError as error:
            errors[path] = error
    # An audio file's timecode states no rate, so it is read at that of the first video.
    rates = (file.edit.timebase.rate for file in source_files.values() if file.edit.video_clips)
    rate = next(rates, None)
    for path, file in source_files.items():
        if not (file.edit.video_clips or file.timecode):
            source_files[path] = read_source_file(path, rate)
    return source_files, errors


def _select_recordings(
    source_files: list[SourceFile], videos: list[SourceFile], explicit_paths: list[Path]
) -> list[SourceFile]:
    """Return each recording once. A file with video must be in `explicit_paths`, and not in `videos`."""
    file_by_path: dict[Path, SourceFile] = {}
    video_paths = {video.path.resolve() for video in videos}
    for source_file in source_files:
        if source_file.path in explicit_paths and not source_file.edit.audio_clips:
            raise InputError(f"{source_file.path} has no sound, so it cannot be a recording.")
        if source_file.path in explicit_paths or not source_file.edit.video_clips:
            file_by_path.setdefault(source_file.path.resolve(), source_file)
    return [source_file for path, source_file in file_by_path.items() if path not in video_paths]
