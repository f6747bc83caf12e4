"""Annotating each timeline that arrives in a directory, for editors who use no terminal."""

import logging
import math
import threading
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

from otio_vfa.core.atomic import write_atomically
from otio_vfa.core.errors import ArgumentError, InputError, OtioVfaError
from otio_vfa.core.input_protection import track_inputs
from otio_vfa.core.progress import ProgressCallback, ignore_progress
from otio_vfa.core.settings import Settings
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.features.processes import keep_processes_alive
from otio_vfa.formats.registry import FORMATS
from otio_vfa.timeline.references import find_media_files
from otio_vfa.transcripts.readers import find_sidecar_transcript
from otio_vfa.workflows.annotate import annotate_file
from otio_vfa.workflows.annotated import Annotated
from otio_vfa.workflows.batch import map_inputs
from otio_vfa.workflows.export import export_file
from otio_vfa.workflows.inputs import DEFAULT_SETTINGS, open_input
from otio_vfa.workflows.watch_access import require_owner_access
from otio_vfa.workflows.watch_directory import JobRecord, WatchDirectory
from otio_vfa.workflows.watch_requests import PanelRequest

MAX_ATTEMPT_COUNT = 3  # a timeline that crashes the machine must not be retried indefinitely
MAX_REPORTED_CLIP_COUNT = 20
_RETRY_ADVICE = "To try again, export the timeline again or delete this note."

logger = logging.getLogger(__name__)


def watch(
    folder: str | PathLike[str],
    settings: Settings = DEFAULT_SETTINGS,
    *,
    settle: float = 5.0,
    stop: threading.Event | None = None,
    progress: ProgressCallback = ignore_progress,
) -> None:
    """Write results or an error note beside each timeline in `folder`, until `stop` is set.

    A file is read once it has been unchanged for `settle` seconds. Raises `OtioVfaError` at the
    start if `folder` is not a directory, or a model or the cluster is unusable.
    """
    if not 0 < settle < math.inf:
        raise ArgumentError(f"settle must be a positive number of seconds, not {settle}.")
    directory = WatchDirectory(Path(folder), settle, partial(_find_media, settings))
    stop, last_error = stop or threading.Event(), None
    if not directory.path.is_dir():
        raise InputError(
            f"{directory.path} is not a directory. Create it first, or mount its share."
        )
    FeatureExtractor(settings, progress).close()  # fails early for an unusable model or cluster
    with keep_processes_alive():
        logger.info("Watching %s.", directory.path)
        while not stop.is_set():
            try:
                if pending_job := directory.poll():
                    _process_timeline(*pending_job, directory, settings, progress)
                last_error = None
            except (
                OSError,
                OtioVfaError,
            ) as error:  # an unmounted share or a full disk may recover
                if last_error != (last_error := str(error)):
                    logger.info("Waiting for %s: %s", directory.path, error)
            stop.wait(settle / 2)


def _find_media(settings: Settings, source: Path) -> list[Path]:
    """Return no files for a timeline that cannot be read; annotating it reports the error."""

    def list_files(path: Path) -> list[Path]:
        opened = open_input(path, settings)
        return [
            file for flat in opened.flat_timelines for file in find_media_files(flat, opened.linker)
        ]

    with track_inputs(isolated=True):
        files = map_inputs(list_files, [source], thread_count=1)[source]
    return [] if isinstance(files, OtioVfaError) else [*files, *settings.transcript_paths]


@track_inputs(isolated=True)  # one run's outputs must not become the next run's inputs
def _process_timeline(
    source: Path,
    record: JobRecord,
    directory: WatchDirectory,
    settings: Settings,
    progress: ProgressCallback,
) -> None:
    error_path, status_path = (
        directory.get_error_path(record),
        directory.get_result_path(record, ".working.txt"),
    )
    result: Annotated | OtioVfaError
    # Read before the timeline, which the panel exports first, so that the reply is never older.
    if request := PanelRequest.read(source):
        settings = request.adapt_settings(settings)
        request.write_reply("working")
    if record.attempt_count < MAX_ATTEMPT_COUNT:
        directory.save_record(
            source, replace(record, attempt_count=record.attempt_count + 1, has_error=False)
        )
        _write_note(
            status_path, [f"{source.name} is being analysed. This note is deleted afterwards."]
        )
        error_path.unlink(missing_ok=True)
        logger.info("Annotating %s.", source.name)
        # Computed first, so that media which is replaced during the run is analysed again.
        linked_fingerprint = directory.compute_linked_fingerprint(source, relink=True)
        job = partial(
            _annotate_timeline, directory.path / record.output_name, settings, progress, request
        )
        result = map_inputs(job, [source], thread_count=1)[source]
        record = replace(record, linked_fingerprint=linked_fingerprint)
    else:
        result = OtioVfaError(
            f"The watcher was stopped {MAX_ATTEMPT_COUNT} times while it read this timeline."
        )
    if errors := _describe_errors(source, result):
        _write_note(error_path, [*errors, _RETRY_ADVICE])
    if request and isinstance(result, OtioVfaError):
        request.write_reply("failed", errors[:2])
    directory.save_record(source, replace(record, attempt_count=0, has_error=bool(errors)))
    status_path.unlink(missing_ok=True)
    logger.info("%s", " ".join(errors[:2]) or f"Wrote the results of {source.name}.")


def _annotate_timeline(
    target: Path,
    settings: Settings,
    progress: ProgressCallback,
    request: PanelRequest | None,
    source: Path,
) -> Annotated:
    transcript_path = find_sidecar_transcript(source)
    files = [source, *filter(None, [transcript_path]), *_find_media(settings, source)]
    require_owner_access(source, filter(Path.exists, files), settings)
    if transcript_path:
        settings = replace(settings, transcript=(*settings.transcript, str(transcript_path)))
    report_path = target.with_suffix(".html")
    annotated = annotate_file(source, target, settings, report=report_path, progress=progress)
    if annotated.settings.editor == "resolve":  # other editors' marker files are already written
        markers_path = target.with_suffix(FORMATS["resolve-edl"].suffix)
        export_file(target, markers_path, annotated.settings, "resolve-edl")
    if request:
        request.write_reply("done", _describe_errors(source, annotated), annotated)
    return annotated


def _describe_errors(source: Path, result: Annotated | OtioVfaError) -> list[str]:
    """Return the paragraphs of the error note for `source`, or none if it needs no note."""
    if isinstance(result, OtioVfaError):
        stale_warning = "Any results beside it are incomplete, or from an earlier export."
        return [f"{source.name} could not be annotated.", str(result), stale_warning]
    read_errors = [error for timeline in result.checked.timelines for error in timeline.read_errors]
    if read_errors := list(dict.fromkeys(read_errors)):
        omitted_count = len(read_errors) - MAX_REPORTED_CLIP_COUNT
        footer = [f"There are {omitted_count} more."] if omitted_count > 0 else []
        heading = f"{source.name} was annotated without the clips that could not be read."
        return [heading, *read_errors[:MAX_REPORTED_CLIP_COUNT], *footer]
    return []


def _write_note(path: Path, paragraphs: list[str]) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("\n\n".join(paragraphs) + "\n", "utf-8", errors="replace")
