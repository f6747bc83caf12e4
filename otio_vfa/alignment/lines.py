"""Timed lines from a text and scores: coarse alignment, then refinement one segment at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice, pairwise

import numpy as np

from otio_vfa.alignment.coarse import CoarseWordAlignment, align_coarse
from otio_vfa.alignment.durations import DurationModel
from otio_vfa.alignment.options import (
    DEFAULT_COARSE_OPTIONS,
    DEFAULT_REFINEMENT_OPTIONS,
    CoarseOptions,
    RefinementOptions,
)
from otio_vfa.alignment.refinement import WordBoundaries, refine_boundaries
from otio_vfa.alignment.scores import UNSCRIPTED, ScoreSource
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.core.timings import TimedPhone, TimedWord
from otio_vfa.language.segmentation import Line, Word

# Takes a segment's start frame, scores and words. Returns boundaries relative to that frame.
Refiner = Callable[[int, np.ndarray, Sequence[CoarseWordAlignment]], list[WordBoundaries]]


@dataclass(frozen=True)
class AlignedLine:
    """Consecutive spoken words of one line. Times are in seconds from frame 0 of the scores.

    Attributes:
        number: Index of the line in the text.
        start_word_index: Index in the line of the first spoken word.
        written: The words of the text, each with the aligned pronunciation.
        words: The same words with their phone times.
        expected_errors: (words,) expected boundary error, in seconds.
        matches: (words,) mean score of the word's phones, in nats per frame.
        peaks: (words,) mean score of each frame's best phone class, in nats per frame.
        evidence_fractions: (words,) fraction of the word's frames that have evidence.
        spoken_probabilities: (words,) probability that the word is spoken, given that its line is.
    """

    line_index: int
    start_word_index: int
    text_words: tuple[Word, ...]
    words: tuple[TimedWord, ...]
    expected_errors: np.ndarray
    matches: np.ndarray
    peaks: np.ndarray
    evidence_fractions: np.ndarray
    spoken_probabilities: np.ndarray

    @property
    def start(self) -> float:
        """The start of the first word, in seconds."""
        return self.words[0].start

    @property
    def end(self) -> float:
        """The end of the last word, in seconds."""
        return self.words[-1].end

    def average_by_phone_count(self, word_values: np.ndarray) -> float:
        """Return the mean of `word_values` (words,), weighted by each word's phone count."""
        return float(np.average(word_values, weights=[len(word.phones) for word in self.words]))


def align_lines(
    source: ScoreSource,
    frame_count: int,
    lines: Sequence[Line],
    durations: DurationModel,
    is_excerpt: bool = False,
    refiner: Refiner | None = None,
    *,
    coarse_options: CoarseOptions = DEFAULT_COARSE_OPTIONS,
    refinement_options: RefinementOptions = DEFAULT_REFINEMENT_OPTIONS,
) -> list[AlignedLine]:
    """Compute word and phone times for a text that is spoken in order.

    Args:
        source: Scores of the input.
        frame_count: Length of the input.
        lines: The text. Cue start times, in seconds from frame 0, are used as hints.
        durations: Phone duration model.
        excerpt: Whether the speech may start and end at any word of the text.
        refiner: Replaces the forward-backward refinement.
        coarse_options: Parameters of the coarse alignment.
        refinement_options: Parameters of the refinement.

    Returns:
        The spoken lines in order. Unspoken lines are omitted.
    """
    words = align_coarse(source, frame_count, lines, durations, is_excerpt, coarse_options)
    return build_aligned_lines(
        source, frame_count, words, durations, refiner, options=refinement_options
    )


def build_aligned_lines(
    source: ScoreSource,
    frame_count: int,
    words: list[CoarseWordAlignment],
    durations: DurationModel,
    refiner: Refiner | None = None,
    refine_twice: bool = False,
    *,
    options: RefinementOptions = DEFAULT_REFINEMENT_OPTIONS,
) -> list[AlignedLine]:
    """Refine coarsely aligned words and group them into lines.

    Args:
        source: Scores of the input.
        frame_count: Length of the input.
        words: Coarse alignments in time order.
        durations: Phone duration model.
        refiner: Replaces the forward-backward refinement.
        refine_twice: Whether `words` were decoded without durations. They then give a poor estimate
            of the speaking rate, so they are refined twice.
        options: Refinement parameters.

    Returns:
        One item per run of consecutive words of one line, in time order.
    """
    word_results = []
    for start_frame, end_frame, segment_words in _split_segments(words, frame_count, options):
        scores = source(start_frame, end_frame)
        if refiner:
            refined = refiner(start_frame, scores, segment_words)
        else:
            pronunciations = [coarse.word for coarse in segment_words]
            spans = [
                (word.start_frame - start_frame, word.end_frame - start_frame)
                for word in segment_words
            ]
            refined = refine_boundaries(scores, pronunciations, spans, durations, options)
            if refine_twice:
                spans = [
                    (round(word.boundaries[0]), round(word.boundaries[-1])) for word in refined
                ]
                narrow = replace(options, max_shift_frames=options.max_second_shift_frames)
                refined = refine_boundaries(scores, pronunciations, spans, durations, narrow)
        for coarse, fine in zip(segment_words, refined, strict=True):
            times = (start_frame + fine.boundaries.clip(0, len(scores))) / FEATURE_RATE
            error_seconds = fine.expected_error_frames / FEATURE_RATE
            score_metrics = _compute_score_metrics(scores, coarse.word, fine.boundaries)
            metrics = error_seconds, *score_metrics, fine.spoken_probability
            word_results.append((_build_timed_word(coarse.word, times), metrics))
    lines, remaining_results = [], iter(word_results)
    for run in group_consecutive_words(words):
        timed_words, word_metrics = zip(*islice(remaining_results, len(run)), strict=True)
        text_words, metric_arrays = tuple(coarse.word for coarse in run), np.array(word_metrics).T
        lines.append(
            AlignedLine(
                run[0].line_index, run[0].index_in_line, text_words, timed_words, *metric_arrays
            )
        )
    return lines


def group_consecutive_words(
    words: list[CoarseWordAlignment],
) -> Iterator[list[CoarseWordAlignment]]:
    """Yield each run of `words` whose items are consecutive words of one line."""
    for _, run in groupby(
        enumerate(words), key=lambda pair: (pair[1].line_index, pair[1].index_in_line - pair[0])
    ):
        yield [word for _, word in run]


def _split_segments(
    words: list[CoarseWordAlignment], frame_count: int, options: RefinementOptions
) -> Iterator[tuple[int, int, list[CoarseWordAlignment]]]:
    """Yield (start frame, end frame, words), split at long pauses and, if long, at line ends."""
    if not words:
        return
    margin = options.segment_margin_frames
    start_index, start_frame = 0, max(words[0].start_frame - margin, 0)
    for next_index, (word, next_word) in enumerate(pairwise(words), 1):
        is_long = word.end_frame - start_frame > options.segment_split_frames
        if (
            is_long and word.line_index != next_word.line_index
        ) or next_word.start_frame - word.end_frame > 2 * margin:
            midpoint = (word.end_frame + next_word.start_frame) // 2
            yield start_frame, min(word.end_frame + margin, midpoint), words[start_index:next_index]
            start_index, start_frame = next_index, max(next_word.start_frame - margin, midpoint)
    yield start_frame, min(words[-1].end_frame + margin, frame_count), words[start_index:]


def _build_timed_word(word: Word, boundary_seconds: np.ndarray) -> TimedWord:
    intervals = zip(word.phones, pairwise(boundary_seconds.tolist()), strict=True)
    phones = tuple(TimedPhone(phone.ipa, *times) for phone, times in intervals)
    return TimedWord(word.text, phones, is_joined=word.is_joined)


def _compute_score_metrics(
    scores: np.ndarray, word: Word, boundaries: np.ndarray
) -> tuple[float, float, float]:
    """Return the `matches`, `peaks` and `evidence_fractions` values of `AlignedLine` for `word`."""
    starts = np.minimum(boundaries[:-1].round().astype(int), len(scores) - 1)
    ends = np.maximum(boundaries[1:].round().astype(int), starts + 1)
    phone_scores = [
        scores[start:end, phone.class_id].mean()
        for phone, start, end in zip(word.phones, starts, ends, strict=True)
    ]
    peaks = scores[starts[0] : ends[-1], 1:UNSCRIPTED].max(axis=1)
    return float(np.mean(phone_scores)), float(peaks.mean()), float((peaks != 0).mean())
