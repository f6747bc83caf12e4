"""The registry of export formats. Each has an OTIO adapter named after it."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from otio_vfa.core.errors import OutputError

if TYPE_CHECKING:
    from otio_vfa.core.settings import Settings
    from otio_vfa.timeline.results import TimelineResults


@dataclass(frozen=True)
class Export:
    text: str
    notes: tuple[str, ...] = ()  # warnings to check before delivery
    is_empty: bool = False  # subtitles with no cues
    label: str = ""  # distinguishes its file from the others of one export, in place of a number
    binary: bytes | None = None  # the content, if the format is not text


@dataclass(frozen=True)
class Format:
    suffix: str
    # MODULE:FUNCTION in this module's package. None for a format that needs the timeline itself.
    writer: str | None
    limitation: str | None  # what it cannot hold, in words for the user
    is_subtitles: bool = False  # it holds the words of `Settings.subtitle_track`

    def write(self, results: "TimelineResults", settings: "Settings") -> Export:
        """Return `results` in this format. A writer that has no notes may return a `str`.

        The writer is imported here, since OTIO reads the registry whenever it loads plugins.
        """
        output = resolve_name(f"{__package__}.{self.writer}")(results, settings)
        return Export(output) if isinstance(output, str) else output


_WORDS_ONLY = "it holds words, without phones or sync"
_TEXT_ONLY = "it holds paragraphs with speakers and timecodes"
_MARKERS_ONLY = "it holds only markers"

FORMATS = {
    "otio": Format(".otio", None, None),
    "resolve-edl": Format(".markers.edl", "resolve:format_edl", f"{_MARKERS_ONLY}, one a frame"),
    "premiere-xml": Format(".premiere.xml", None, "it holds the cut and markers"),
    "premiere-transcript": Format(".transcript.json", None, _WORDS_ONLY),
    "avid": Format(
        ".avid.txt", "avid:format_markers", f"{_MARKERS_ONLY}, one a frame and without lengths"
    ),
    "fcpxml": Format(".markers.fcpxml", None, "its markers have no colours or lengths"),
    "kdenlive": Format(
        ".kdenlive.json", "kdenlive:format_markers", f"{_MARKERS_ONLY}, one a frame"
    ),
    "srt": Format(".srt", "subtitles:format_srt", _WORDS_ONLY, is_subtitles=True),
    "vtt": Format(".vtt", "subtitles:format_webvtt", _WORDS_ONLY, is_subtitles=True),
    "docx": Format(".transcript.docx", "transcript.word_file:format_document", _TEXT_ONLY),
    "txt": Format(".transcript.txt", "transcript.text_file:format_text", _TEXT_ONLY),
    "textgrid": Format(
        ".TextGrid", "praat:format_textgrid", "it holds no sync, and one speaker at a time"
    ),
    "csv": Format(".csv", "cue_sheet:format_line_sheet", "it holds lines, without word times"),
    "json": Format(
        ".json", "json_file:format_results", "it holds the results, without the timeline"
    ),
}

# What `--for` writes beside the .otio.
FORMAT_BY_EDITOR = {
    "premiere": "premiere-xml",
    "avid": "avid",
    "finalcut": "fcpxml",
    "kdenlive": "kdenlive",
}


def validate_format(kind: str) -> str:
    """Return `kind`. Raises `OutputError` if it is not a key of `FORMATS`."""
    if kind not in FORMATS:
        raise OutputError(f"There is no format '{kind}'. Choose from {', '.join(FORMATS)}.")
    return kind


def detect_format(name: str) -> str | None:
    """Return the format for the file `name`, by its full suffix or else by its last extension."""
    name = name.lower()
    full_matches = [
        key for key, file_format in FORMATS.items() if name.endswith(file_format.suffix.lower())
    ]
    extension_matches = [
        key
        for key, file_format in FORMATS.items()
        if name.endswith("." + file_format.suffix.rsplit(".", 1)[1])
    ]
    return next(iter(full_matches + extension_matches), None)
