"""Plain text: lines, labelled dialogue or a screenplay, with or without timestamps."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from otio_vfa.core.timecode import Timebase
from otio_vfa.language.direction import remove_direction_controls
from otio_vfa.language.segmentation import Cue
from otio_vfa.language.sentences import has_terminator
from otio_vfa.transcripts import screenplay, speaker_labels, timestamps
from otio_vfa.transcripts.options import PARSING_OPTIONS
from otio_vfa.transcripts.screenplay import TextLine
from otio_vfa.transcripts.transcript import Transcript

# Fountain's title page, boneyard and notes.
_FOUNTAIN_METADATA = re.compile(
    r"\A\s*Title:.*\n(?:(?:[\w ]+:|[ \t]{2,}\S|\t).*\n)*(?=\n)|/\*(?s:(?!/\*).)*?\*/|\[\[[^\[\]]*\]\]"
)
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3}|_)(?=[^\s*_])([^*_\n]+)\1(?![\w*])|</?[biu]>")
# Sections, synopses and rules in Fountain and Markdown, and the notices of Otter and Teams.
_NON_DIALOGUE_LINE = re.compile(
    r"#+ .*|= .*|[=*_-]{3,}|Transcribed by \S+\.\w+|.{1,60} (?:started|stopped) transcription"
)


def read(text: str, timebase: Timebase) -> Transcript:
    """Return `text` as a transcript, with any timecodes read in `timebase`."""
    has_timecodes = timestamps.has_timecodes(list(_iter_lines(text)))
    return Transcript(parse_cues(text, timebase), has_timecodes)


def read_fountain(text: str, timebase: Timebase) -> Transcript:
    """Return the dialogue of the Fountain screenplay `text`. `timebase` is unused."""
    # In Fountain, a line of two spaces is an empty line inside a speech.
    lines = (line for line in text.split("\n") if line != "  ")
    return Transcript(parse_cues("\n".join(lines).replace("\n~", "\n"), is_fountain=True))


def parse_cues(
    text: str, timebase: Timebase | None = None, *, is_fountain: bool = False
) -> list[Cue]:
    """Return one cue per speech if `text` is a screenplay, and otherwise one per paragraph.

    With `timebase`, a paragraph's timestamp is its start time. If `is_fountain`, Fountain's rules
    determine where a speech ends.
    """
    lines = timestamps.extract_timestamps(list(_iter_lines(text)), timebase)
    body_lines, heading_count = speaker_labels.apply_speaker_headings(
        [line for line in lines if not screenplay.is_heading(line.text)]
    )
    paragraphs = _join_wrapped_lines(body_lines)
    cues = speaker_labels.extract_speakers(paragraphs)
    label_count = heading_count + sum(map(Cue.__ne__, cues, paragraphs))
    screenplay_cues = screenplay.parse_lines(lines, is_fountain)
    if screenplay_cues and len(screenplay_cues) >= label_count:
        return screenplay_cues
    return cues if timebase else [replace(cue, start=None) for cue in cues]


def _iter_lines(text: str) -> Iterator[TextLine]:
    follows_blank = True
    text = _EMPHASIS.sub(r"\2", _FOUNTAIN_METADATA.sub("", remove_direction_controls(text)))
    # Columns stay at least two spaces apart.
    for line in re.sub(r"(?<=\S)\t", " \t", text).expandtabs(5).splitlines():
        if (content := line.strip()) and not _NON_DIALOGUE_LINE.fullmatch(content):
            yield TextLine(content, len(line) - len(line.lstrip()), follows_blank)
        follows_blank = not content


def _join_wrapped_lines(lines: list[TextLine]) -> list[Cue]:
    paragraphs = [[line] for line in lines[:1]]
    for previous_line, line in pairwise(lines):
        is_long = len(previous_line.text) >= PARSING_OPTIONS.min_wrapped_line_characters
        is_wrapped = is_long and not has_terminator(previous_line.text)
        starts_turn = line.start is not None or speaker_labels.has_speaker_prefix(line.text)
        if is_wrapped and not (line.follows_blank or starts_turn):
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    return [
        Cue(
            " ".join(word for line in paragraph for word in line.text.split()),
            paragraph[0].start,
            speaker=paragraph[0].speaker,
        )
        for paragraph in paragraphs
    ]
