"""The tokens of the transcripts that a paper edit was made from. A position is an index of one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from otio_vfa.formats.transcript.layout import (
    Heading,
    Paragraph,
    Run,
    build_paragraphs,
    format_clip_name,
)
from otio_vfa.language.comparison import list_token_keys
from otio_vfa.timeline.hits import AnnotatedTimeline
from otio_vfa.timeline.sentences import Sentence, SpokenWord

MAX_HEADING_ERROR_SECONDS = 1.0  # for a typed timecode, or words that were timed again


@dataclass(frozen=True, slots=True, eq=False)
class SourceToken:
    key: str
    tag: str
    word: SpokenWord
    sentence: Sentence
    paragraph: Paragraph
    timeline: AnnotatedTimeline
    starts_sentence: bool


class SourceText:
    """The tokens of `timelines` in order, with the indices that find them."""

    def __init__(self, timelines: Sequence[AnnotatedTimeline]) -> None:
        self.tokens: list[SourceToken] = []
        self.positions_by_heading: dict[Heading, list[int]] = defaultdict(list)
        self.paragraph_ranges: dict[Paragraph, range] = {}
        for timeline in timelines:
            for paragraph in build_paragraphs(timeline.sentences, timeline.results.timebase):
                start = len(self.tokens)
                self._add_paragraph(paragraph, timeline)
                self.paragraph_ranges[paragraph] = range(start, len(self.tokens))
                if len(self.tokens) > start:
                    self.positions_by_heading[paragraph.heading].append(start)
        self.keys = [token.key for token in self.tokens]
        self.tags = {token.tag for token in self.tokens}
        self._ngram_indices: dict[int, dict[tuple[str, ...], list[int]]] = {}

    def is_sentence_boundary(self, position: int) -> bool:
        """Return whether a sentence starts at `position`, or the text ends there."""
        return position == len(self.tokens) or self.tokens[position].starts_sentence

    def find_ngram(self, keys: tuple[str, ...]) -> list[int]:
        """Return the positions at which `keys` start."""
        if len(keys) not in self._ngram_indices:
            index = self._ngram_indices[len(keys)] = defaultdict(list)
            shifted_keys = (self.keys[offset:] for offset in range(len(keys)))
            for position, ngram in enumerate(zip(*shifted_keys, strict=False)):
                index[ngram].append(position)
        return self._ngram_indices[len(keys)].get(keys, [])

    def find_repeat(self, start: int, stop: int) -> int | None:
        """Return another position at which the tokens from `start` to `stop` occur, if any."""
        keys = self.keys[start:stop]
        positions = (position for position in self.find_ngram(tuple(keys[:3])) if position != start)
        return next(
            (
                position
                for position in positions
                if self.keys[position : position + len(keys)] == keys
            ),
            None,
        )

    @cached_property
    def positions_by_tag(self) -> dict[tuple[str, str | None], list[int]]:
        """The positions of each (key, tag). With None, those of the sentences of one token."""
        positions: dict[tuple[str, str | None], list[int]] = defaultdict(list)
        for position, token in enumerate(self.tokens):
            positions[token.key, token.tag].append(position)
            if token.starts_sentence and self.is_sentence_boundary(position + 1):
                positions[token.key, None].append(position)
        return dict(positions)

    def locate_heading(self, heading: Heading) -> list[int]:
        """Return the positions at which the text under `heading` may start.

        If no paragraph has this heading, its source timecode is used, which survives a new cut.
        """
        if heading in self.positions_by_heading:
            return self.positions_by_heading[heading]
        if heading.source_in:
            return self._locate_in_source(heading)
        positions = []
        for timeline, word_positions in self._word_positions.items():
            timebase = timeline.results.timebase
            if (frame := timebase.parse_timecode(heading.timeline_in)) is not None:
                time = float((frame - timebase.start) / timebase.rate)
                error, position = min(
                    (abs(self.tokens[position].word.start - time), position)
                    for position in word_positions
                )
                positions += [position] * (error <= MAX_HEADING_ERROR_SECONDS)
        return positions

    def _locate_in_source(self, heading: Heading) -> list[int]:
        """Return, for each clip that plays a part of the paragraph, its first word in that part."""
        positions = []
        for name, word_positions in self._clip_word_positions:
            source = self.tokens[word_positions[0]].word.clip.source
            if name != heading.clip or not source:
                continue
            timebase = self.tokens[word_positions[0]].timeline.results.timebase
            source_frame = source.timebase.parse_timecode(heading.source_in or "")
            in_frame, out_frame = (
                timebase.parse_timecode(timecode or heading.timeline_in) or 0
                for timecode in heading[:2]
            )
            if source_frame is None:
                continue
            start = float(source.time_map.to_timeline_time(source_frame / source.timebase.rate))
            end = start + float((out_frame - in_frame) / timebase.rate)
            for position in word_positions:
                word = self.tokens[position].word
                if start < (word.start + word.end) / 2 < end:
                    positions.append(position)
                    break
        return positions

    @cached_property
    def _word_positions(self) -> dict[AnnotatedTimeline, list[int]]:
        positions = defaultdict(list)
        for position, token in enumerate(self.tokens):
            if not position or self.tokens[position - 1].word is not token.word:
                positions[token.timeline].append(position)
        return positions

    @cached_property
    def _clip_word_positions(self) -> list[tuple[str, list[int]]]:
        positions = defaultdict(list)
        for word_positions in self._word_positions.values():
            for position in word_positions:
                positions[id(self.tokens[position].word.clip)].append(position)
        return [
            (format_clip_name(self.tokens[group[0]].word), group) for group in positions.values()
        ]

    def _add_paragraph(self, paragraph: Paragraph, timeline: AnnotatedTimeline) -> None:
        runs: dict[SpokenWord, Run] = {word: run for run in paragraph.runs for word in run.words}
        for sentence in paragraph.sentences:
            start = len(self.tokens)
            for word in sentence.words:
                for key in list_token_keys(word.text):
                    is_first = len(self.tokens) == start
                    self.tokens.append(
                        SourceToken(
                            key, runs[word].tag, word, sentence, paragraph, timeline, is_first
                        )
                    )
