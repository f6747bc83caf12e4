"""Checking sync, with no text and nothing written."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from otio_vfa.core.atomic import require_writable
from otio_vfa.core.edit_list import EditList
from otio_vfa.core.errors import ArgumentError, InputError, MediaError, OtioVfaError
from otio_vfa.core.input_protection import protect_inputs, track_inputs
from otio_vfa.core.progress import ProgressCallback, ignore_progress
from otio_vfa.core.reasons import ReasonCode
from otio_vfa.core.results import ClipResult, LipModel
from otio_vfa.core.settings import Settings
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.core.sync_results import Finding, TrackSync, Verdict
from otio_vfa.core.timecode import Timebase
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.formats.timeline_files import TimelineRoot
from otio_vfa.networks.header import describe_lip_model
from otio_vfa.review.rounds.comparison import read_reviewed_results
from otio_vfa.sync.sample import VideoSample
from otio_vfa.sync.verdict import combine_verdicts
from otio_vfa.timeline import metadata
from otio_vfa.timeline.flatten import FlatTimeline
from otio_vfa.timeline.media_clips import build_edit_list
from otio_vfa.workflows import analysis as analyse
from otio_vfa.workflows.adaptation import adapt_lip_model
from otio_vfa.workflows.batch import map_inputs
from otio_vfa.workflows.inputs import (
    DEFAULT_SETTINGS,
    OpenedInput,
    Paths,
    create_unpack_directory,
    list_paths,
    open_input,
)
from otio_vfa.workflows.programmes import Programmes
from otio_vfa.workflows.report import write_review_page
from otio_vfa.workflows.rounds import compare_round
from otio_vfa.workflows.track_updates import add_placements


@dataclass(frozen=True)
class CheckedTimeline:
    """The sync results of one timeline."""

    name: str
    timebase: Timebase
    tracks: list[TrackSync]  # in seconds from its first frame
    read_errors: list[str]  # a message for each clip that could not be read
    sample: VideoSample | None = None  # the video that was analysed, if not all of it

    @classmethod
    def from_results(
        cls, flat: FlatTimeline, clips: Mapping[int, ClipResult], tracks: list[TrackSync]
    ) -> "CheckedTimeline":
        read_errors = [
            f"'{flat.clips[index].clip.name}': {result.reason}"
            for index, result in clips.items()
            if result.is_offline
            or result.status == "failed"
            or result.reason_code == ReasonCode.ANGLE_UNKNOWN
        ]
        return cls(flat.name, flat.timebase, tracks, read_errors)

    def format_finding(self, finding: Finding) -> str:
        """Return the text of `finding`, after its start and end timecodes."""
        start, end = (self.timebase.format_time(time) for time in (finding.start, finding.end))
        return f"{start} to {end}: {finding.text}"


@dataclass(frozen=True)
class Checked:
    """The verdict on one input, which may hold several timelines."""

    timelines: list[CheckedTimeline]
    error: str | None = None  # why it could not be opened, or why the check could not run
    lip_model: LipModel | None = None
    could_not_run: bool = False  # `error` is about an argument, a model, the machine or a crash

    @classmethod
    def from_error(cls, error: OtioVfaError) -> "Checked":
        is_unreadable = isinstance(error, InputError | MediaError)
        return cls([], str(error), None, isinstance(error, ArgumentError) or not is_unreadable)

    @property
    def tracks(self) -> list[TrackSync]:
        return [track for timeline in self.timelines for track in timeline.tracks]

    @property
    def reason(self) -> str | None:
        """Why the input is unchecked, apart from the reasons of its tracks."""
        read_errors = [error for timeline in self.timelines for error in timeline.read_errors]
        if read_errors:
            return (
                f"Clips that could not be read: {len(read_errors)}. The first is {read_errors[0]}"
            )
        has_audio = self.timelines and all(timeline.tracks for timeline in self.timelines)
        return self.error or (None if has_audio else "There is no sound to check.")

    @property
    def verdict(self) -> Verdict:
        return combine_verdicts(
            [*(track.verdict for track in self.tracks), "unchecked" if self.reason else "pass"]
        )

    @property
    def reasons(self) -> list[str]:
        """A sentence for each cause of a verdict other than `pass`."""
        reasons = [self.reason] if self.reason else []
        for timeline in self.timelines:
            for track in timeline.tracks:
                reasons += [
                    f"{track.track}, {timeline.format_finding(fault)}" for fault in track.faults
                ]
                reasons += [f"{track.track}: {track.reason}"] * (track.verdict == "unchecked")
        return reasons


def check(
    timeline: TimelineRoot,
    settings: Settings = DEFAULT_SETTINGS,
    *,
    base: str | PathLike[str] = ".",
    progress: ProgressCallback = ignore_progress,
) -> Checked:
    """Return the sync verdict of `timeline`, which may be a collection or a clip.

    Relative URLs start at the directory `base`. Raises `OtioVfaError` for an error that affects
    the whole timeline, such as an unknown track or an unusable model.
    """
    opened = OpenedInput.from_root(timeline, Path(base), settings)
    with adapt_lip_model([opened], settings, progress) as model_path:
        settings = replace(settings, model=model_path)
        with (
            closing(FeatureExtractor(settings, progress)) as extractor,
            time_stage("check", opened.name),
        ):
            return _check_input(opened, settings, extractor, progress)


@track_inputs()
def check_files(
    sources: Paths,
    settings: Settings = DEFAULT_SETTINGS,
    *,
    report: str | PathLike[str] | None = None,
    progress: ProgressCallback = ignore_progress,
) -> dict[Path, Checked]:
    """Return the sync verdict of each timeline or media file in `sources`, on one pool of workers.

    An input that cannot be opened is unchecked. `report` is the path of one review page for all;
    `OtioVfaError` is raised before the analysis if it cannot be written.
    """
    paths, report_path = list_paths(sources), Path(report) if report else None
    protect_inputs([*paths, *settings.input_paths])
    require_writable(report_path)
    report_inputs: dict[Path, OpenedInput] = {}

    def check_file(source: Path) -> Checked:
        with time_stage("check", source), ExitStack() as file_stack:
            stack = batch_stack if report else file_stack  # the page reads the media again
            unpack_directory = stack.enter_context(create_unpack_directory(source))
            opened = open_input(source, settings, unpack_directory=unpack_directory)
            checked = _check_input(opened, settings, extractor, progress, should_store=bool(report))
        if report:
            report_inputs[source] = opened
        return checked

    with ExitStack() as batch_stack:
        adaptation = adapt_lip_model(_open_inputs(paths, settings, batch_stack), settings, progress)
        settings = replace(settings, model=batch_stack.enter_context(adaptation))
        with closing(FeatureExtractor(settings, progress, with_previews=bool(report))) as extractor:
            results = map_inputs(check_file, paths, settings.worker_count)
            if report_path and report_inputs:
                inputs = [report_inputs[source] for source in results if source in report_inputs]
                write_review_page(inputs, report_path, settings, extractor, progress)
    return {
        source: Checked.from_error(result) if isinstance(result, OtioVfaError) else result
        for source, result in results.items()
    }


def _open_inputs(
    paths: Iterable[Path], settings: Settings, stack: ExitStack
) -> Iterator[OpenedInput]:
    """Lazily open the `paths` that can be opened. Unpacked media exists until `stack` is closed."""
    for path in paths:
        with suppress(OtioVfaError):  # the check of that input reports it
            unpack_directory = stack.enter_context(create_unpack_directory(path))
            yield open_input(path, settings, unpack_directory=unpack_directory)


def _check_input(
    opened: OpenedInput,
    settings: Settings,
    extractor: FeatureExtractor,
    progress: ProgressCallback,
    should_store: bool = False,
) -> Checked:
    """If `should_store`, the results replace those in `opened.root`, for the review page to read."""
    timelines, crash_message = [], None
    for flat in opened.flat_timelines:
        edit_list, errors = build_edit_list(flat, opened.linker, settings)
        results = {index: ClipResult.from_error(error) for index, error in errors.items()}
        try:
            programmes = Programmes(edit_list, opened.linker, settings, extractor, progress)
            analysis = analyse.check_edit_list(
                programmes.main, settings, extractor, progress, settings.sample
            )
        except InputError as error:
            # With all media readable, an unknown track or dub file is an invalid argument.
            if CheckedTimeline.from_results(flat, results, []).read_errors:
                raise
            raise ArgumentError(str(error)) from error
        analysis = add_placements(programmes.add_other_programmes(analysis), flat, edit_list)
        checked = CheckedTimeline.from_results(flat, results | analysis.clips, analysis.tracks)
        timelines.append(replace(checked, sample=analysis.sample))
        crash_message = crash_message or _find_worker_crash(analysis.clips.values())
        if should_store:
            previous = read_reviewed_results(flat)
            _store_results(flat, edit_list, analysis.clips)
            if previous:
                compare_round(previous, flat, programmes.all, extractor)
    lip_model = describe_lip_model(settings.model)
    return Checked(timelines, crash_message, lip_model, could_not_run=bool(crash_message))


def _find_worker_crash(results: Iterable[ClipResult]) -> str | None:
    """Return the reason of the first clip that failed because its worker crashed."""
    crashes = (result for result in results if result.reason_code == ReasonCode.WORKER_CRASHED)
    return next((result.reason for result in crashes), None)


def _store_results(
    flat: FlatTimeline, edit_list: EditList, results: Mapping[int, ClipResult]
) -> None:
    for timeline_clip in flat.clips:
        metadata.clear_result(timeline_clip.clip)
    for clip in edit_list.video_clips:
        metadata.write_result(flat.clips[clip.index], results[clip.index], clip.time_map)
