"""Analysing timelines, and writing the results into copies of them."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from otio_vfa.core.atomic import require_writable
from otio_vfa.core.errors import ArgumentError, OtioVfaError
from otio_vfa.core.input_protection import protect_inputs, track_inputs
from otio_vfa.core.progress import ProgressCallback, ignore_progress
from otio_vfa.core.settings import Settings
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.formats import output_files
from otio_vfa.formats.timeline_exports import has_results
from otio_vfa.formats.timeline_files import TimelineRoot
from otio_vfa.timeline.editors import detect_editor
from otio_vfa.timeline.references import record_inputs
from otio_vfa.timeline.results import TimelineResults
from otio_vfa.timeline.track_lines import require_audio_tracks
from otio_vfa.workflows.adaptation import adapt_lip_model
from otio_vfa.workflows.annotated import Annotated
from otio_vfa.workflows.batch import map_inputs, require_distinct_outputs
from otio_vfa.workflows.fix_sync import write_moves
from otio_vfa.workflows.input_annotation import annotate_input
from otio_vfa.workflows.inputs import DEFAULT_SETTINGS, OpenedInput, Paths, open_input
from otio_vfa.workflows.report import write_review_page
from otio_vfa.workflows.rounds import NO_PREVIOUS_ROUND, PreviousRound

BatchResults = dict[Path, Annotated | OtioVfaError]  # by input path


def annotate(
    timeline: TimelineRoot,
    settings: Settings = DEFAULT_SETTINGS,
    *,
    base: str | PathLike[str] = ".",
    previous: str | PathLike[str] | None = None,
    decisions: Paths | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Annotated:
    """Return a copy of `timeline`, which may be a collection or a clip, with results and markers.

    Relative URLs start at the directory `base`. A clip that cannot be analysed gets a status and
    a reason; `OtioVfaError` is raised only for an error that affects the whole timeline.
    `previous` and `decisions` are as for `annotate_file`.
    """
    opened = OpenedInput.from_own_root(timeline.clone(), Path(base), settings)
    for flat in opened.flat_timelines:
        record_inputs(flat, settings.transcript_paths, Path(base))
    previous_results = PreviousRound.load(previous, decisions, settings).read_results(
        opened, settings
    )
    with (
        _open_extractor([opened], settings, progress) as (model_path, extractor),
        time_stage("annotate", opened.name),
    ):
        return annotate_input(opened, previous_results, settings, model_path, extractor, progress)


@track_inputs()
def annotate_file(
    source: str | PathLike[str],
    output: str | PathLike[str] | None = None,
    settings: Settings = DEFAULT_SETTINGS,
    *,
    exports: Collection[str] = (),
    report: str | PathLike[str] | None = None,
    previous: str | PathLike[str] | None = None,
    decisions: Paths | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Annotated:
    """Annotate the timeline or media file `source`, write `output`, and return the results.

    The suffix of `output` selects its format; the default is NAME.annotated.otio. Each format in
    `exports` is written beside it, and `report` is the path of a review page. Raises `OtioVfaError`
    before the analysis if `source` cannot be read or an output cannot be written.

    `previous` is the annotated file of the previous round of review, by default `source` itself,
    and `decisions` are sheets made from it. Its decisions are carried over, and `rounds` in the
    result says what is fixed.
    """
    source, report_path = Path(source), Path(report) if report else None
    target = Path(output) if output else source.with_name(f"{source.stem}.annotated.otio")
    previous_round = PreviousRound.load(previous, decisions, settings)
    job = _prepare_job(source, target, exports, settings, previous_round)
    require_writable(report_path)
    require_distinct_outputs([*job.output_paths, report_path])
    with _open_extractor([job.input], settings, progress, report_path) as (model_path, extractor):
        annotated = _run_job(job, model_path, extractor, progress)
        if report_path:
            write_review_page([job.input], report_path, settings, extractor, progress)
    return annotated


def annotate_files(
    targets: Mapping[Path, Path],
    settings: Settings = DEFAULT_SETTINGS,
    *,
    exports: Collection[str] = (),
    report: str | PathLike[str] | None = None,
    progress: ProgressCallback = ignore_progress,
) -> BatchResults:
    """Run `annotate_file` for each input and output in `targets`, on one pool of workers.

    Returns the result or the error of each input. `report` is the path of one review page for all.
    Raises `OtioVfaError` before the analysis if two outputs have the same path.
    """
    return annotate_batch(targets, settings, exports, Path(report) if report else None, progress)


@track_inputs()
def annotate_batch(
    targets: Mapping[Path, Path],
    settings: Settings,
    exports: Collection[str],
    report_path: Path | None,
    progress: ProgressCallback,
    reserved_paths: Iterable[Path | None] = (),
    previous_round: PreviousRound = NO_PREVIOUS_ROUND,
) -> BatchResults:
    """Implement `annotate_files`. No output may be one of `reserved_paths`, which the caller writes."""
    if previous_round != NO_PREVIOUS_ROUND and len(targets) > 1:
        raise ArgumentError("--previous and --decisions take one input. Annotate each in turn.")
    # All inputs are opened first, so that no output replaces a file that a later input refers to.
    protect_inputs(targets)
    jobs = map_inputs(
        lambda source: _prepare_job(
            Path(source), Path(targets[source]), exports, settings, previous_round
        ),
        targets,
        settings.worker_count,
    )
    valid_jobs = {source: job for source, job in jobs.items() if isinstance(job, _Job)}
    require_writable(report_path)
    job_outputs = (path for job in valid_jobs.values() for path in job.output_paths)
    require_distinct_outputs([*job_outputs, report_path, *reserved_paths])

    def run_prepared_job(source: Path) -> Annotated:
        if isinstance(job := jobs[source], OtioVfaError):
            raise job
        return _run_job(job, model_path, extractor, progress)

    inputs = (job.input for job in valid_jobs.values())
    with _open_extractor(inputs, settings, progress, report_path) as (model_path, extractor):
        results = map_inputs(run_prepared_job, jobs, settings.worker_count)
        annotated_inputs = [
            replace(job.input, source=Path(targets[source]))  # the file that its sheet is for
            for source, job in valid_jobs.items()
            if isinstance(results[source], Annotated)
        ]
        if report_path and annotated_inputs:
            write_review_page(annotated_inputs, report_path, settings, extractor, progress)
    return results


@contextmanager
def _open_extractor(
    inputs: Iterable[OpenedInput],
    settings: Settings,
    progress: ProgressCallback,
    report_path: Path | None = None,
) -> Iterator[tuple[Path, FeatureExtractor]]:
    """Yield the path of the lip model for `inputs`, which may be adapted, and an extractor with it."""
    with adapt_lip_model(inputs, settings, progress) as model_path:
        settings = replace(settings, model=model_path)
        with closing(
            FeatureExtractor(settings, progress, with_previews=bool(report_path))
        ) as extractor:
            yield model_path, extractor


@dataclass(frozen=True)
class _Job:
    """An opened input, and the files to write for it."""

    input: OpenedInput
    previous_results: list[TimelineResults | None]  # one per timeline of `input`
    settings: Settings
    format_by_path: dict[Path, str]
    moves_path: Path | None

    @property
    def output_paths(self) -> list[Path]:
        return [*self.format_by_path, *filter(None, [self.moves_path])]


def _prepare_job(
    source: Path,
    target: Path,
    exports: Collection[str],
    settings: Settings,
    previous_round: PreviousRound,
) -> _Job:
    output_files.detect_output_format(target)  # fails before a bundle is unpacked
    opened = open_input(source, settings, unpack_directory=target.with_name(f"{target.stem}.media"))
    if earlier_dubs := previous_round.list_earlier_dubs(opened):
        settings = replace(settings, dub=(*earlier_dubs, *settings.dub))
        opened = open_input(source, settings)
    settings = replace(settings, editor=settings.editor or detect_editor(opened.root))
    if source.suffix.lower() in (".otioz", ".otiod"):  # outside the bundle, relative URLs break
        settings = replace(settings, relink=True)
    format_by_path = output_files.plan_outputs(
        target, [exports] if isinstance(exports, str) else exports, settings, opened.root
    )
    # An annotated source is an earlier output, which the next round of review may replace.
    original_paths = settings.transcript_paths + ([] if has_results(opened.root) else [source])
    for flat in opened.flat_timelines:
        record_inputs(flat, original_paths, target.parent)
        if settings.subtitle_track:
            require_audio_tracks(flat, settings.subtitle_track)
    moves_path = target.with_name(f"{target.stem}.moves.csv") if settings.fix_sync else None
    previous_results = previous_round.read_results(opened, settings)
    return _Job(opened, previous_results, settings, format_by_path, moves_path)


def _run_job(
    job: _Job, model_path: Path, extractor: FeatureExtractor, progress: ProgressCallback
) -> Annotated:
    output_files.validate_outputs(job.output_paths)
    with time_stage("annotate", job.input.name):
        annotated = annotate_input(
            job.input, job.previous_results, job.settings, model_path, extractor, progress
        )
        annotated.written.extend(
            output_files.write_outputs(annotated.timeline, job.format_by_path, job.settings)
        )
        if job.moves_path:
            annotated.written.append(write_moves(annotated.slips, job.moves_path))
    return annotated
