"""Removal of the words that a speaker omits from a line that is otherwise spoken.

A line is found with all of its words, so an omitted one is first compressed between its neighbours.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from otio_vfa.alignment.calibration import Calibration
from otio_vfa.alignment.coarse import CoarseWordAlignment
from otio_vfa.alignment.durations import DurationModel
from otio_vfa.alignment.lines import build_aligned_lines
from otio_vfa.alignment.options import RefinementOptions
from otio_vfa.alignment.refinement import WordBoundaries, refine_boundaries
from otio_vfa.alignment.scores import UNSCRIPTED, ScoreSource
from otio_vfa.alignment.states import find_runs
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.language.phones import SILENCE
from otio_vfa.language.segmentation import Word
from otio_vfa.words import confidence
from otio_vfa.words.aligned_spans import AlignedSpan


@dataclass(frozen=True)
class OmissionOptions:
    """Parameters of the decision that a word is not spoken.

    Attributes:
        min_substitute_fraction: An improbable word keeps its time if other speech in its position
            lasts this fraction of its usual duration, because it may be a mispronounced name.
        margin_seconds: Audio on each side of a line that is decoded with it.
        audio_cost_nats: Cost of omitting a word from audio.
    """

    min_substitute_fraction: float = 0.3
    margin_seconds: float = 0.5
    audio_cost_nats: float = 6.0


_OPTIONS = OmissionOptions()
_REFINEMENT_OPTIONS = RefinementOptions(omission_cost_nats=_OPTIONS.audio_cost_nats)


def remove_omitted_words(
    spans: Sequence[AlignedSpan], source: ScoreSource, duration: float, calibration: Calibration
) -> Iterator[AlignedSpan]:
    """Yield `spans`, divided at the words that their audio lacks.

    Args:
        spans: Lines in time order, in seconds from frame 0 of `source`.
        source: Scores of the audio.
        duration: Length of the audio in seconds.
        calibration: Calibration of the networks.
    """
    previous_ends = [0.0, *(span.end for span in spans)]
    next_starts = [*(span.start for span in spans[1:]), duration]
    margin = _OPTIONS.margin_seconds
    for span, previous_end, next_start in zip(spans, previous_ends, next_starts, strict=False):
        # Noise can mask a spoken word, and Whisper has already detected each word that it wrote.
        if span.transcript.is_transcribed or not span.has_clean_audio:
            yield span
            continue
        limits = Interval(min(previous_end, span.start), max(next_start, span.end))
        start_frame, end_frame = (
            round(time * FEATURE_RATE)
            for time in limits & Interval(span.start - margin, span.end + margin)
        )
        yield from _split_span(span, source(start_frame, end_frame), start_frame, calibration)


def _split_span(
    span: AlignedSpan, scores: np.ndarray, start_frame: int, calibration: Calibration
) -> Iterator[AlignedSpan]:
    """Yield the runs of spoken words of `span`. `scores` begin at `start_frame`."""
    durations = calibration.acoustic.durations
    frame_ranges = [
        (
            round(word.start * FEATURE_RATE) - start_frame,
            round(word.end * FEATURE_RATE) - start_frame,
        )
        for word in span.words
    ]
    refined = refine_boundaries(
        scores, span.script_words, frame_ranges, durations, _REFINEMENT_OPTIONS
    )
    is_spoken = ~_detect_omissions(scores, span.script_words, refined, durations)
    words, spoken_indices = list(span.words), np.flatnonzero(is_spoken)
    if not is_spoken.all():  # the omitted words have displaced their neighbours
        coarse_words = [
            CoarseWordAlignment(0, position, span.script_words[index], *frame_ranges[index])
            for position, index in enumerate(spoken_indices)
        ]
        (line,) = build_aligned_lines(
            lambda start, end: scores[start:end],
            len(scores),
            coarse_words,
            durations,
            refine_twice=True,
        )
        retimed_words = confidence.score_words(line, "audio", calibration)
        for index, word in zip(spoken_indices, retimed_words, strict=True):
            words[index] = word.shift_times(start_frame / FEATURE_RATE)
    scored_words = (
        replace(word, confidence=min(word.confidence, boundaries.spoken_probability))
        for word, boundaries in zip(words, refined, strict=True)
    )
    yield from replace(span, words=tuple(scored_words)).select_words(is_spoken)


def _detect_omissions(
    scores: np.ndarray,
    words: Sequence[Word],
    refined: Sequence[WordBoundaries],
    durations: DurationModel,
) -> np.ndarray:
    """Return a mask (words,) of the improbable words in whose position nothing else is spoken."""
    probabilities = np.array([boundaries.spoken_probability for boundaries in refined])
    is_omitted = probabilities < _REFINEMENT_OPTIONS.min_spoken_probability
    is_speech = scores[:, UNSCRIPTED] > scores[:, SILENCE]
    if is_omitted.all():  # whole lines are accepted or rejected by their score
        return ~is_omitted
    for run in filter(lambda run: is_omitted[run.start], find_runs(is_omitted.astype(int))):
        expected_frames = sum(map(durations.predict_mean_frames, words[run]))
        before, after = refined[: run.start], refined[run.stop :]
        start = before[-1].boundaries[-1] if before else after[0].boundaries[0] - expected_frames
        end = after[0].boundaries[0] if after else start + expected_frames
        speech_frames = is_speech[max(round(start), 0) : round(end)].sum()
        is_omitted[run] = speech_frames < _OPTIONS.min_substitute_fraction * expected_frames
    return is_omitted
