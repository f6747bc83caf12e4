"""A transcript as plain text."""

import hashlib
import re
from pathlib import Path

from otio_vfa.core.settings import Settings
from otio_vfa.core.text_files import read_text
from otio_vfa.core.timings import join_words
from otio_vfa.formats.transcript.layout import TextSpan, format_title, require_paragraphs
from otio_vfa.timeline.marker import to_single_line
from otio_vfa.timeline.results import TimelineResults
from otio_vfa.timeline.sentences import build_sentences

_CHECKSUM_LINE = re.compile(r"\[otio-vfa transcript (\w+)\]\n\Z")


def format_text(results: TimelineResults, settings: Settings) -> str:
    """Return the transcript of `results`. Raises `OutputError` if there are no timed words."""
    blocks = [f"[{format_title(results)}]"]
    for paragraph in require_paragraphs(build_sentences(results), results.timebase):
        heading = "".join(paragraph.format_heading())
        blocks.append(f"{heading}\n{to_single_line(join_words(paragraph.words))}")
    body = "\n\n".join(blocks) + "\n\n"
    return f"{body}[otio-vfa transcript {_compute_checksum(body)}]\n"


def read_spans(path: Path) -> list[TextSpan]:
    """Return the text of `path`. Raises `InputError` if it is unreadable."""
    return [TextSpan(read_text(path))]


def is_unedited(text: str) -> bool:
    """Return whether `text` is as `format_text` returned it."""
    match = _CHECKSUM_LINE.search(text)
    return bool(match and match[1] == _compute_checksum(text[: match.start()]))


def _compute_checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
