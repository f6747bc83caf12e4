"""Aligned spans of a transcript, and the gaps between them."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise, takewhile

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import Interval, merge_intervals
from otio_vfa.core.results import TimedLine
from otio_vfa.core.timings import TimedWord
from otio_vfa.language.phones import MAX_WORDS_PER_SECOND
from otio_vfa.language.segmentation import Word
from otio_vfa.words.transcript_sources import TranscriptSource


@dataclass(frozen=True)
class SpanOptions:
    # Of a partial line. Fewer words than this produce false matches in any speech.
    min_word_count: int = 3
    min_phrase_pause_seconds: float = 0.5  # separates two phrases of a span
    max_skipped_words: int = 200  # candidates for a gap, in addition to those that fit in it


SPAN_OPTIONS = SpanOptions()


@dataclass(frozen=True, eq=False)
class AlignedSpan:
    """A line of a transcript, or a contiguous part of one, with the times of its words."""

    transcript: TranscriptSource
    start_index: int  # the index of its first word in the transcript
    script_words: tuple[Word, ...]
    words: tuple[TimedWord, ...]
    match_probability: float  # that this text is spoken at these times
    track_path: TrackPath | None = None  # the audio track that plays it
    video_track_path: TrackPath | None = (
        None  # the video track, if it was aligned to the lips alone
    )
    audio_score: float = 0.0  # the mean log-likelihood ratio of its phones in the audio
    has_clean_audio: bool = False  # the lips could not improve its times
    speaker: str | None = None  # applies if its transcript names none

    @property
    def start(self) -> float:
        return self.words[0].start

    @property
    def end(self) -> float:
        return self.words[-1].end

    @property
    def interval(self) -> Interval[float]:
        return Interval(self.start, self.end)

    @property
    def word_indices(self) -> range:
        """The indices of its words in the transcript."""
        return range(self.start_index, self.start_index + len(self.words))

    @property
    def phrases(self) -> list[Interval[float]]:
        intervals = (Interval(word.start, word.end) for word in self.words)
        return merge_intervals(intervals, SPAN_OPTIONS.min_phrase_pause_seconds)

    @property
    def timed_line(self) -> TimedLine:
        cue, language = self.transcript.get_line(self.start_index).cue, self.transcript.language
        speaker = cue.speaker or self.speaker
        return TimedLine(self.words, language, speaker, self.match_probability, cue.number)

    def select_words(self, mask: Iterable[bool]) -> Iterator["AlignedSpan"]:
        """Yield a span for each run of true values in `mask`, which has one value per word."""
        end = 0
        for is_selected, group in groupby(mask):
            start, end = end, end + len(list(group))
            if is_selected:
                yield replace(
                    self,
                    start_index=self.start_index + start,
                    script_words=self.script_words[start:end],
                    words=self.words[start:end],
                )


@dataclass(frozen=True)
class Gap:
    """An interval with no aligned words, and the words that are most likely to be spoken in it."""

    interval: Interval[float]
    candidate_ranges: list[range]  # of word indices
    is_complete: bool  # the candidates are all of the words between the adjacent spans


def find_gaps(
    spans: Sequence[AlignedSpan],
    extent: Interval[float],
    word_count: int,
    aligned_indices: Container[int],
) -> Iterator[Gap]:
    """Yield the gaps that `spans`, which are in time order, leave in `extent`.

    A gap's candidates are the words that follow the previous span or precede the next one, up to
    the first of `aligned_indices`. The transcript has `word_count` words.
    """
    if not spans:
        yield Gap(extent, [range(word_count)], True)
        return
    for before, after in pairwise([None, *spans, None]):
        start, end = before.end if before else extent.start, after.start if after else extent.end
        max_count = int(MAX_WORDS_PER_SECOND * (end - start)) + SPAN_OPTIONS.max_skipped_words
        low, high = (
            before.word_indices.stop if before else 0,
            after.start_index if after else word_count,
        )
        following = range(low, word_count)[:max_count] if before else range(0)
        preceding = range(high)[::-1][:max_count] if after else range(0)
        following_count = _count_unaligned_prefix(following, aligned_indices)
        preceding_count = _count_unaligned_prefix(preceding, aligned_indices)
        if is_complete := 0 < high - low <= following_count + preceding_count:
            candidates = [range(low, high)]
        else:
            candidates = [range(low, low + following_count), range(high - preceding_count, high)]
        if end > start and any(candidates):
            yield Gap(Interval(start, end), candidates, is_complete)


def _count_unaligned_prefix(indices: range, aligned_indices: Container[int]) -> int:
    return len(list(takewhile(lambda index: index not in aligned_indices, indices)))


def get_midpoint(word: TimedWord) -> float:
    return (word.start + word.end) / 2
