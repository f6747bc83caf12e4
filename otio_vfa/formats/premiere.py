"""The transcripts that Premiere's Text panel imports: one for each source clip, in its time."""

import json
import uuid
from collections.abc import Sequence
from pathlib import PurePosixPath
from statistics import mode

from otio_vfa.core.errors import OutputError
from otio_vfa.core.results import TimedLine
from otio_vfa.core.settings import Settings
from otio_vfa.formats.registry import Export
from otio_vfa.formats.timeline_files import TimelineRoot
from otio_vfa.language.config import PREMIERE_UNKNOWN_LANGUAGE_TAG, find_language_config
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.source_lines import collect_source_lines

_UNKNOWN_SPEAKER_NAME = "Unknown"


def export_transcripts(root: TimelineRoot, settings: Settings) -> list[Export]:
    """Return a transcript for each media file with timed words. Raises `OutputError` if none has."""
    sources = collect_source_lines(flatten_timeline(root, settings))
    notes = []
    if sources.omitted_word_count:
        notes.append(
            f"{sources.omitted_word_count} words are omitted, because their results are stale or "
            "do not name their audio track. Annotate the timeline again."
        )
    if not sources.lines_by_path:
        message = "There are no timed words, and Premiere refuses an empty transcript."
        raise OutputError(" ".join([message, *notes]))
    exports: list[Export] = []
    for path, lines in sources.lines_by_path.items():
        export_notes = (f"Import it for the source clip {path}.", *(() if exports else notes))
        exports.append(
            Export(format_transcript(lines), export_notes, label=PurePosixPath(path).name)
        )
    return exports


def format_transcript(lines: Sequence[TimedLine]) -> str:
    """Return `lines`, which are in source time and not empty, as Premiere's JSON."""
    names = dict.fromkeys(line.speaker or _UNKNOWN_SPEAKER_NAME for line in lines)
    # The format asks for random identifiers. Derived ones are the same in every clip and run.
    ids = {
        name: str(uuid.UUID(bytes=uuid.uuid5(uuid.NAMESPACE_OID, name).bytes, version=4))
        for name in names
    }
    segments = [
        {
            **_serialize_times(line.start, max(word.end for word in line.words)),
            "language": _get_language_code(line.language),
            "speaker": ids[line.speaker or _UNKNOWN_SPEAKER_NAME],
            "words": _serialize_words(line),
        }
        for line in lines
    ]
    document = {
        "language": _get_language_code(mode(line.language for line in lines for _ in line.words)),
        "segments": segments,
        "speakers": [{"id": identifier, "name": name} for name, identifier in ids.items()],
    }
    return json.dumps(document, ensure_ascii=False, indent=1) + "\n"


def _serialize_words(line: TimedLine) -> list[dict[str, object]]:
    return [
        {
            "text": word.text,
            **_serialize_times(word.start, word.end),
            "confidence": min(max(word.confidence, 0), 1),
            "eos": word_number == len(line.words),
            "tags": [],
            "type": "word",
        }
        for word_number, word in enumerate(line.words, 1)
    ]


def _serialize_times(start: float, end: float) -> dict[str, float]:
    start = round(max(start, 0), 3)
    return {"start": start, "duration": max(round(end - start, 3), 0)}


def _get_language_code(tag: str) -> str:
    language_config = find_language_config(tag)
    return language_config.premiere if language_config else PREMIERE_UNKNOWN_LANGUAGE_TAG
