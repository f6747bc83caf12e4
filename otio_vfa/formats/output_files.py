"""Planning, validating and writing the output files of a run."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from otio_vfa.core.atomic import require_writable, write_atomically
from otio_vfa.core.errors import InputError, OutputError
from otio_vfa.core.path_labels import list_labels
from otio_vfa.core.settings import Settings
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.core.text_files import read_text
from otio_vfa.formats.registry import (
    FORMAT_BY_EDITOR,
    FORMATS,
    Export,
    detect_format,
    validate_format,
)
from otio_vfa.formats.timeline_exports import build_exports
from otio_vfa.formats.timeline_files import TimelineRoot, write_timeline
from otio_vfa.formats.transcript import text_file
from otio_vfa.formats.transcript.layout import HEADING
from otio_vfa.timeline.editors import is_premiere_otio
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.transcripts.table import read_table

_MAX_LABEL_CHARACTERS = 50


@dataclass(frozen=True)
class OutputFile:
    """A file that a run wrote."""

    path: Path
    format_limitation: str | None  # describes the information that its format cannot store
    notes: tuple[str, ...] = ()  # such as the subtitles that are too fast to read
    is_empty: bool = False  # a subtitle file with no cues
    is_stale: bool = False  # the timeline or its media changed after its results were computed


def detect_output_format(path: Path) -> str:
    """Return the format name for the suffix of `path`. Raises `OutputError` if it is unknown."""
    if format_name := detect_format(path.name):
        return format_name
    suffixes = ", ".join(
        dict.fromkeys(
            "." + file_format.suffix.rsplit(".", 1)[1] for file_format in FORMATS.values()
        )
    )
    raise OutputError(
        f"Cannot tell which format {path.name} should have. End its name with one of {suffixes}."
    )


def select_editor_format(root: TimelineRoot | None, editor: str | None) -> str | None:
    """Return the format in which `editor` imports the results of `root`, or None for OTIO."""
    # New XML would lose the effects that Premiere's own OTIO has.
    return (
        None
        if editor == "premiere" and is_premiere_otio(root)
        else FORMAT_BY_EDITOR.get(editor or "")
    )


def get_default_suffix(format_name: str, settings: Settings, root: TimelineRoot | None) -> str:
    """Return the end of a default file name, which names the track of a track's subtitles."""
    file_format = FORMATS[format_name]
    if not (file_format.is_subtitles and settings.subtitle_track):
        return file_format.suffix
    track_names = {clip.track_name for flat in flatten_timeline(root) for clip in flat.clips}
    labels = list_labels(Path(settings.subtitle_track))  # it may be the path of a dub
    label = next((label for label in labels if label in track_names), labels[0])
    label = re.sub(r"\W+", "-", label).strip("-")
    return f".{label or 'track'}{file_format.suffix}"


def plan_outputs(
    target: Path, exports: Collection[str], settings: Settings, root: TimelineRoot | None = None
) -> dict[Path, str]:
    """Return the format name of each output path, validated before the analysis starts.

    `exports` names the formats to write beside `target`, and `root` is the timeline to write.
    Raises `OutputError` if a path is unusable, or no format can store `fix_sync`'s slips.
    """
    files = {target: detect_output_format(target)}
    for format_name in [*exports, *filter(None, [select_editor_format(root, settings.editor)])]:
        if validate_format(format_name) not in files.values():
            suffix = get_default_suffix(format_name, settings, root)
            files[target.with_name(target.stem + suffix)] = format_name
    if settings.fix_sync and not {"otio", "premiere-xml"} & set(files.values()):
        raise OutputError(f"{target.name} cannot hold the slips of --fix-sync. Write an .otio too.")
    validate_outputs(files)
    return files


def validate_outputs(paths: Iterable[Path]) -> None:
    """Raise `OutputError` if one of `paths` is an input, is not writable, or holds a review."""
    for path in paths:
        require_writable(path)
        if _is_edited_transcript(path):
            raise OutputError(
                f"{path} is not an unedited transcript, so its content would be lost. "
                "Choose another name, or delete it."
            )
        for column in ("rating", "decision") if path.suffix.lower() == ".csv" else ():
            if _has_values(path, column):
                raise OutputError(
                    f"{path} holds {column}s, which would be lost. Choose another name."
                )


def _is_edited_transcript(path: Path) -> bool:
    """A file with the name of a transcript counts too, since it may be the user's own script."""
    if path.suffix.lower() not in (".docx", ".txt") or not path.exists():
        return False
    has_transcript_name = detect_format(path.name) in ("docx", "txt")
    try:
        if path.suffix.lower() == ".docx":
            from otio_vfa.formats.transcript import word_file  # python-docx is slow to import

            return not word_file.is_unedited(path)
        text = read_text(path)
    except InputError:
        return has_transcript_name
    return bool(has_transcript_name or HEADING.search(text)) and not text_file.is_unedited(text)


def _has_values(path: Path, column: str) -> bool:
    try:
        return bool(read_table(read_text(path), {column: [column]}, [column]))
    except InputError:
        return False


def write_text(text: str, path: Path) -> None:
    """Write `text` to `path` with `write_export`."""
    write_export(Export(text), path)


def write_export(export: Export, path: Path) -> None:
    """Write `export` to `path` atomically, after `validate_outputs`. Text is encoded as UTF-8."""
    validate_outputs([path])
    with write_atomically(path) as temporary_path:
        if export.binary is None:
            temporary_path.write_text(export.text, encoding="utf-8")
        else:
            temporary_path.write_bytes(export.binary)


@time_stage("write_outputs")
def write_outputs(
    root: TimelineRoot, files: dict[Path, str], settings: Settings
) -> list[OutputFile]:
    """Write `root` to each path of `files` in its format, and return the files written.

    If a format stores one timeline and `root` has several, the file names are numbered.
    Files for several source clips have the clips' names.
    """
    output_files = []
    for target, format_name in files.items():
        if format_name == "otio":
            write_timeline(root, target)
            output_files.append(OutputFile(target, None))
            continue
        exports = build_exports(root, format_name, settings)
        for path, export in zip(_list_export_paths(target, exports), exports, strict=True):
            write_export(export, path)
            output_files.append(
                OutputFile(path, FORMATS[format_name].limitation, export.notes, export.is_empty)
            )
    return output_files


def _list_export_paths(target: Path, exports: Sequence[Export]) -> list[Path]:
    """Return a distinct path for each of `exports`, even where file names ignore case."""
    if len(exports) == 1:
        return [target]
    labels = [re.sub(r"[^\w. ]", "_", export.label)[:_MAX_LABEL_CHARACTERS] for export in exports]
    label_counts = Counter(label.casefold() for label in labels)
    suffixes = (
        label if label and label_counts[label.casefold()] == 1 else f"{number}-{label}".rstrip("-")
        for number, label in enumerate(labels, 1)
    )
    return [target.with_stem(f"{target.stem}-{suffix}") for suffix in suffixes]
