"""Turning a transcript that an editor has highlighted, cut or reordered into selects."""

from os import PathLike
from pathlib import Path

from otio_vfa.core.errors import InputError
from otio_vfa.core.input_protection import protect_inputs, track_inputs
from otio_vfa.core.settings import Settings
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.core.text_files import read_bytes
from otio_vfa.formats.output_files import OutputFile
from otio_vfa.formats.transcript import text_file, word_file
from otio_vfa.review.paper_edit.passages import find_passages
from otio_vfa.timeline.hits import Hit
from otio_vfa.timeline.staleness import mark_stale_hits
from otio_vfa.transcripts.unsupported_formats import reject_unsupported_document
from otio_vfa.workflows.find import DEFAULT_HANDLE_SECONDS, open_annotated_timelines, write_selects
from otio_vfa.workflows.inputs import DEFAULT_SETTINGS, Paths


@time_stage("read_paper_edit")
def read_paper_edit(
    document: str | PathLike[str], sources: Paths, settings: Settings = DEFAULT_SETTINGS
) -> list[Hit]:
    """Return the passages of the annotated files `sources` that `document` selects, in its order.

    `document` is an edited transcript, as .docx or plain text. If any of it is highlighted, only
    that is selected. Text that is not spoken is left out, with a warning in the log.
    Raises `OtioVfaError` if `document` is unreadable, ambiguous or of another timeline.
    """
    path = Path(document)
    protect_inputs([path])
    timelines = open_annotated_timelines(sources, settings)
    try:
        if path.suffix.lower() == ".docx":
            return mark_stale_hits(find_passages(word_file.read_spans(path), timelines))
        if path.suffix.lower() != ".txt":
            raise InputError(
                "A paper edit is read from Word or plain text. Save it as .docx or .txt."
            )
        reject_unsupported_document(".txt", read_bytes(path))
        return mark_stale_hits(find_passages(text_file.read_spans(path), timelines))
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from error


@track_inputs()
def write_paper_edit(
    document: str | PathLike[str],
    sources: Paths,
    output: str | PathLike[str],
    settings: Settings = DEFAULT_SETTINGS,
    *,
    handles: float = DEFAULT_HANDLE_SECONDS,
) -> list[OutputFile]:
    """Write the passages of `read_paper_edit` to `output` as a timeline, and return the files.

    Each is cut in the pauses around it, of which it keeps at most `handles` seconds.
    """
    hits = read_paper_edit(document, sources, settings)
    return write_selects(Path(document).stem, hits, output, handles, settings, in_pauses=True)
