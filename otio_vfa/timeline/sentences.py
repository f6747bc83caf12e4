"""A timeline's timed words as whole sentences, with the clip that records each word."""

from dataclasses import dataclass

from otio_vfa.core.interval import Interval
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.core.timings import TimedWord
from otio_vfa.timeline.results import ClipWithResult, TimelineResults

MAX_SENTENCE_PAUSE_SECONDS = 5.0  # between two parts of one sentence


@dataclass(frozen=True, slots=True, eq=False)
class SpokenWord:
    """A word in timeline time. Under a cutaway, `clip` is the audio clip."""

    timed_word: TimedWord
    clip: ClipWithResult

    @property
    def text(self) -> str:
        return self.timed_word.text

    @property
    def is_joined(self) -> bool:
        return self.timed_word.is_joined

    @property
    def start(self) -> float:
        return self.timed_word.start

    @property
    def end(self) -> float:
        return self.timed_word.end


@dataclass(frozen=True, eq=False)
class Sentence:
    """The part of a line that the timeline plays, joined across cuts."""

    words: list[SpokenWord]
    speaker: str | None
    language: str

    @property
    def start(self) -> float:
        return self.words[0].start

    @property
    def end(self) -> float:
        return self.words[-1].end


def build_sentences(results: TimelineResults) -> list[Sentence]:
    """Return the sentences of `results` by start time. Those of two speakers may overlap."""
    fallback_words = IntervalIndex(
        (Interval.from_seconds(word.start, word.end), SpokenWord(word, clip))
        for clip in results.clips
        for line in clip.result.spare
        for word in line.words
    )

    def build_word(word: TimedWord, clip: ClipWithResult) -> SpokenWord:
        copy = fallback_words.get_item_at((word.start + word.end) / 2)
        return SpokenWord(word, copy.clip if copy and copy.text == word.text else clip)

    parts = ((line, clip) for clip in results.clips for line in clip.result.lines)
    sentences: list[Sentence] = []
    latest_sentences: dict[tuple[str | None, str | None], Sentence] = {}
    for line, clip in sorted(parts, key=lambda part: part[0].start):
        sentence = latest_sentences.get(key := (line.line_id, line.speaker))
        if not (
            sentence
            and line.line_id
            and line.start - sentence.end <= MAX_SENTENCE_PAUSE_SECONDS
            and sentences[-1].start < sentence.end  # no other sentence was cut in between
        ):
            sentences.append(sentence := Sentence([], line.speaker, line.language))
            latest_sentences[key] = sentence
        sentence.words.extend(build_word(word, clip) for word in line.words)
    return sentences
