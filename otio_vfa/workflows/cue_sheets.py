"""Writing cue sheets for dubbing, from an annotated timeline and no media."""

from os import PathLike
from pathlib import Path

from otio_vfa.core.input_protection import track_inputs
from otio_vfa.core.settings import Settings
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.formats import output_files
from otio_vfa.formats.output_files import OutputFile
from otio_vfa.review.cue_sheets.checksums import replace_unedited_files
from otio_vfa.review.cue_sheets.files import build_cue_sheet_files
from otio_vfa.review.decision_storage import log_conflicts
from otio_vfa.timeline.metadata import read_timeline_results
from otio_vfa.workflows.inputs import DEFAULT_SETTINGS, Paths
from otio_vfa.workflows.stored_results import load_current_results


def write_paperwork(
    source: str | PathLike[str],
    folder: str | PathLike[str] | None = None,
    settings: Settings = DEFAULT_SETTINGS,
    *,
    decisions: Paths | None = None,
) -> list[Path]:
    """Write the cue sheet, retake lists and DAW markers of `source`, and return their paths.

    They go in the directory `folder`, by default that of `source`, and are numbered if it holds
    several timelines. `decisions` is one or more sheets from the review page.
    Raises `OtioVfaError` if `source` holds no results, or a file cannot be written or was edited.
    """
    return [file.path for file in write_cue_sheets(Path(source), folder, settings, decisions)]


@track_inputs()
@time_stage("write_cue_sheets")
def write_cue_sheets(
    source: Path,
    output_directory: str | PathLike[str] | None,
    settings: Settings,
    decisions: Paths | None,
) -> list[OutputFile]:
    """Like `write_paperwork`, with files that say whether the results are stale."""
    opened = load_current_results(source, settings, decisions)
    flat_timelines, content_by_path = opened.flat_timelines, {}
    for number, flat in enumerate(flat_timelines, 1):
        stem = f"{source.stem}-{number}" if len(flat_timelines) > 1 else source.stem
        log_conflicts(results := read_timeline_results(flat))
        for suffix, content in build_cue_sheet_files(results).items():
            content_by_path[Path(output_directory or source.parent, stem + suffix)] = content
    output_files.validate_outputs(content_by_path)
    record_path = Path(output_directory or source.parent, f".{source.stem}.paperwork.json")
    replace_unedited_files(content_by_path, record_path)
    return [OutputFile(path, None, is_stale=opened.is_stale) for path in content_by_path]
