"""Writing stored results in another format."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from otio_vfa.core.input_protection import track_inputs
from otio_vfa.core.settings import Settings
from otio_vfa.formats import output_files
from otio_vfa.formats.output_files import OutputFile
from otio_vfa.formats.registry import validate_format
from otio_vfa.formats.timeline_files import TimelineRoot
from otio_vfa.review.decision_storage import log_conflicts
from otio_vfa.timeline.editors import detect_editor
from otio_vfa.timeline.metadata import read_timeline_results
from otio_vfa.timeline.otio_markers import add_stored_markers
from otio_vfa.workflows.inputs import DEFAULT_SETTINGS, Paths, open_input
from otio_vfa.workflows.stored_results import load_current_results


@track_inputs()
def export_file(
    source: str | PathLike[str],
    output: str | PathLike[str],
    settings: Settings = DEFAULT_SETTINGS,
    kind: str | None = None,
    *,
    decisions: Paths | None = None,
) -> list[OutputFile]:
    """Write the results in the annotated file `source` to `output`, and return the files written.

    `kind` names the format, which by default follows from the suffix of `output`. `decisions` is one
    or more sheets from the review page, which are merged with the stored decisions and get markers.
    Raises `OtioVfaError` if `source` holds no results, or `output` cannot be written.
    """
    format_by_path = {
        Path(output): validate_format(kind or output_files.detect_output_format(Path(output)))
    }
    opened = load_current_results(source, settings, decisions)
    output_files.validate_outputs(format_by_path)
    if decisions:
        for flat in opened.flat_timelines:
            log_conflicts(read_timeline_results(flat))
        settings = replace(settings, markers=(*settings.markers, "decisions"))
    return write_stored_results(opened.root, format_by_path, settings, opened.is_stale)


def plan_default_outputs(
    source: Path, format_names: Sequence[str], settings: Settings
) -> dict[Path, str]:
    """Return a path beside the annotated file `source` for each of `format_names`.

    With no `format_names`, the format is the one in which `settings.editor` imports the results.
    """
    root = open_input(source, settings, is_annotated=True).root
    format_by_path = {}
    for name in format_names or [
        output_files.select_editor_format(root, settings.editor) or "otio"
    ]:
        suffix = output_files.get_default_suffix(name, settings, root)
        infix = f".{settings.editor or detect_editor(root)}" if name == "otio" else ""
        format_by_path[source.with_name(source.stem + infix + suffix)] = name
    return format_by_path


def write_stored_results(
    root: TimelineRoot, format_by_path: dict[Path, str], settings: Settings, is_stale: bool
) -> list[OutputFile]:
    """Write `root` in each format. For OTIO, its markers are first rebuilt from its metadata."""
    if "otio" in format_by_path.values():
        add_stored_markers(root, settings)
    files = output_files.write_outputs(root, format_by_path, settings)
    return [replace(file, is_stale=is_stale) for file in files]
