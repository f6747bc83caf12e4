"""Reader selection by file format, and sidecar transcript lookup."""

from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name

from otio_vfa.core.errors import InputError
from otio_vfa.core.text_files import read_bytes, read_text
from otio_vfa.core.timecode import Timebase
from otio_vfa.transcripts import (
    cue_sheet,
    final_draft,
    plain_text,
    subtitles,
    textgrid,
    unsupported_formats,
)
from otio_vfa.transcripts.transcript import Transcript

# Readers by suffix. Each takes the file's text and a timebase; the default is plain text.
_TEXT_READERS = {
    ".csv": cue_sheet.read,
    ".tsv": cue_sheet.read,
    ".srt": subtitles.read,
    ".vtt": subtitles.read,
    ".ass": subtitles.read,
    ".ssa": subtitles.read,
    ".textgrid": textgrid.read,
    ".fountain": plain_text.read_fountain,
    ".fdx": final_draft.read,
}
# Modules whose `read` takes the file's path. Each is imported on first use.
_DOCUMENT_MODULES = {
    ".docx": "word_document",
    ".pdf": "pdf",
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
}
# Excludes spreadsheets and PDFs: one with a take's name is more often a report than a transcript.
_SIDECAR_SUFFIXES = (
    ".srt",
    ".vtt",
    ".ass",
    ".ssa",
    ".textgrid",
    ".txt",
    ".fountain",
    ".fdx",
    ".docx",
)


def read_transcript(path: Path, timebase: Timebase) -> Transcript:
    """Return the transcript in the file at `path`, with timecodes read in `timebase`.

    Raises:
        InputError: The file is unreadable, malformed or unsupported. The message includes `path`.
    """
    suffix = path.suffix.lower()
    content = read_bytes(path)
    try:
        if suffix in _DOCUMENT_MODULES:
            return resolve_name(f"{__package__}.{_DOCUMENT_MODULES[suffix]}:read")(path, timebase)
        unsupported_formats.reject_unsupported_document(suffix, content)
        text = read_text(path)
        if suffix not in _TEXT_READERS and cue_sheet.is_tab_separated_cue_sheet(text):
            return cue_sheet.read(text, timebase)
        if suffix not in _TEXT_READERS and subtitles.has_subtitle_timing(text):
            return subtitles.read(text, timebase)
        if suffix != ".fdx":
            unsupported_formats.reject_unsupported_text(text)
        return _TEXT_READERS.get(suffix, plain_text.read)(text, timebase)
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from error


def find_sidecar_transcript(media_path: Path) -> Path | None:
    """Return the sidecar transcript of `media_path`, or None.

    For `take.mov`, it has a name such as `take.txt` or `take.mov.txt`, ignoring case.
    """
    paths_by_name = _list_transcripts(media_path.parent, media_path.parent.stat().st_mtime_ns)
    stems = (media_path.stem, media_path.name)
    names = (stem.lower() + suffix for suffix in _SIDECAR_SUFFIXES for stem in stems)
    return next((paths_by_name[name] for name in names if name in paths_by_name), None)


@lru_cache(maxsize=64)
def _list_transcripts(directory: Path, mtime_ns: int) -> dict[str, Path]:
    """Return the transcripts in `directory` by lowercase name. `mtime_ns` invalidates the cache."""
    return {
        path.name.lower(): path
        for path in directory.iterdir()
        if path.suffix.lower() in _SIDECAR_SUFFIXES
    }
