"""The paragraphs and headings of a transcript. Writing and reading back derive the same layout."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from otio_vfa.core.errors import OutputError
from otio_vfa.core.timecode import Timebase
from otio_vfa.language.comparison import list_token_keys
from otio_vfa.timeline.marker import to_single_line
from otio_vfa.timeline.results import TimelineResults
from otio_vfa.timeline.sentences import Sentence, SpokenWord

_TIMECODE = r"\d\d:\d\d:\d\d[:;]\d{2,3}"
# A bare timecode in brackets is a heading too, so that an editor can type one.
HEADING = re.compile(
    rf"\[(?P<timeline_in>{_TIMECODE})(?: ?[-–—] ?(?P<timeline_out>{_TIMECODE}))?\]"
    rf"(?:[^\[\]\n]{{0,120}}?\((?P<clip>[^()\n]*) at (?P<source_in>{_TIMECODE})\))?"
)
TAG_PREFIX = "vfa"
INSTRUCTIONS = (
    "Highlight, delete or reorder passages for otio-vfa selects. Put notes in [brackets]."
)
_PARENTHESES_TO_BRACES = str.maketrans("()[]", "{}{}")


@dataclass(frozen=True)
class LayoutOptions:
    """A paragraph has one speaker, and is continuous in its source.

    Attributes:
        max_pause_seconds: Between two sentences of a paragraph.
        max_word_count: A paragraph ends with the sentence that reaches it.
        min_retake_token_count: A repeated sentence of this length starts a paragraph, so that each
            take has its own timecode.
        tag_count: The number of character styles. Word allows about 4,000 styles in a document.
    """

    max_pause_seconds: float = 2.0
    max_word_count: int = 70
    min_retake_token_count: int = 3
    tag_count: int = 256


LAYOUT_OPTIONS = LayoutOptions()


class Heading(NamedTuple):
    """The fields of `HEADING`. A typed heading has only `timeline_in`."""

    timeline_in: str
    timeline_out: str | None
    clip: str | None
    source_in: str | None


@dataclass(frozen=True, eq=False)
class Run:
    """Consecutive words of a sentence, of which no two are equal.

    In Word, `tag` is the name of their character style, which has no appearance. It moves with the
    words when they are cut and pasted, and so tells repeated text apart.
    """

    words: list[SpokenWord]
    tag: str


@dataclass(frozen=True, eq=False)
class Paragraph:
    sentences: list[Sentence]
    runs: list[Run]
    heading: Heading

    @property
    def words(self) -> list[SpokenWord]:
        return [word for run in self.runs for word in run.words]

    def format_heading(self) -> tuple[str, str, str]:
        """Return the timeline range, the speaker and the source, which concatenate to one line."""
        heading = self.heading
        speaker = to_single_line(self.sentences[0].speaker or "").translate(_PARENTHESES_TO_BRACES)
        # The mark keeps the digits after a right-to-left name in their place.
        direction_mark = "" if speaker.isascii() else "\N{LEFT-TO-RIGHT MARK}"
        return (
            f"[{heading.timeline_in} – {heading.timeline_out}]  ",
            f"{speaker[:100]}{direction_mark}  " if speaker else "",
            f"({heading.clip} at {heading.source_in})",
        )


class TextSpan(NamedTuple):
    """A part of an edited document that has one format. Paragraphs end with a newline."""

    text: str
    style_name: str | None = None
    is_highlighted: bool = False


def format_clip_name(word: SpokenWord) -> str:
    return to_single_line(word.clip.name).translate(_PARENTHESES_TO_BRACES)


def format_title(results: TimelineResults) -> str:
    """Return the timeline's name and frame rate, without characters that would end a note."""
    name = to_single_line(results.name).translate(_PARENTHESES_TO_BRACES) or "Transcript"
    return f"{name[:200]}, {float(results.timebase.rate):.5g} fps"


def require_paragraphs(sentences: Sequence[Sentence], timebase: Timebase) -> list[Paragraph]:
    """Return `build_paragraphs`. Raises `OutputError` if there are no `sentences`."""
    if not sentences:
        raise OutputError("There are no timed words, so the transcript would be empty.")
    return build_paragraphs(sentences, timebase)


def build_paragraphs(sentences: Sequence[Sentence], timebase: Timebase) -> list[Paragraph]:
    """Group `sentences` into paragraphs. Tags are valid only for exactly these words and times."""
    runs_by_sentence = {sentence: list(_split_at_repeats(sentence.words)) for sentence in sentences}
    identity = [
        (words[0].clip.name, round(words[0].start, 2), [word.text for word in words])
        for runs in runs_by_sentence.values()
        for words in runs
    ]
    prefix = TAG_PREFIX + hashlib.sha256(repr(identity).encode()).hexdigest()[:8]
    paragraphs, run_count = [], 0
    for group in _group_sentences(sentences):
        word_lists = (words for sentence in group for words in runs_by_sentence[sentence])
        runs = [
            Run(words, f"{prefix}n{index % LAYOUT_OPTIONS.tag_count}")
            for index, words in enumerate(word_lists, run_count)
        ]
        run_count += len(runs)
        first_word = group[0].words[0]
        heading = Heading(
            timebase.format_time(first_word.start),
            timebase.format_time(group[-1].end),
            format_clip_name(first_word),
            first_word.clip.format_source_timecode(first_word.start),
        )
        paragraphs.append(Paragraph(group, runs, heading))
    return paragraphs


def _split_at_repeats(words: list[SpokenWord]) -> Iterator[list[SpokenWord]]:
    start_index, run_keys = 0, set[str]()
    for index, word in enumerate(words):
        if not run_keys.isdisjoint(keys := list_token_keys(word.text)):
            yield words[start_index:index]
            start_index, run_keys = index, set()
        run_keys.update(keys)
    yield words[start_index:]


def _group_sentences(sentences: Sequence[Sentence]) -> Iterator[list[Sentence]]:
    group: list[Sentence] = []
    texts: set[tuple[str, ...]] = set()
    for sentence in sentences:
        text = tuple(key for word in sentence.words for key in list_token_keys(word.text))
        is_retake = text in texts and len(text) >= LAYOUT_OPTIONS.min_retake_token_count
        if group and (is_retake or not _is_continuation(group, sentence)):
            yield group
            group, texts = [], set()
        group.append(sentence)
        texts.add(text)
    if group:
        yield group


def _is_continuation(group: list[Sentence], sentence: Sentence) -> bool:
    first_clip, clip = group[0].words[0].clip, sentence.words[0].clip
    source_timecodes = {
        candidate.format_source_timecode(sentence.start) for candidate in (first_clip, clip)
    }
    return (
        (group[0].speaker, group[0].language) == (sentence.speaker, sentence.language)
        and first_clip.name == clip.name
        and len(source_timecodes) == 1
        and sentence.start - group[-1].end <= LAYOUT_OPTIONS.max_pause_seconds
        and sum(len(member.words) for member in group) < LAYOUT_OPTIONS.max_word_count
    )
