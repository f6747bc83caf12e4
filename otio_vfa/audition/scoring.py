"""Scores of a candidate text against a target interval: its length, pauses and lip shapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Annotated, NamedTuple

import numpy as np

from otio_vfa.alignment.calibration import sigmoid
from otio_vfa.alignment.refinement import refine_boundaries
from otio_vfa.audition.speech_durations import predict_word_seconds
from otio_vfa.audition.target_interval import TargetInterval
from otio_vfa.core.errors import NoEvidenceError
from otio_vfa.core.interval import Interval, measure_overlap
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.core.reasons import Reason, ReasonCode
from otio_vfa.core.schema import JsonKey, ResultKey
from otio_vfa.language.phones import LABIAL_CLASS_IDS, MAX_PHONES_PER_SECOND
from otio_vfa.language.segmentation import Cue, Line, Word, build_pronounced_lines
from otio_vfa.sync.shape import SHAPE_OPTIONS


@dataclass(frozen=True)
class AuditionOptions:
    """Parameters of scoring a candidate text.

    Attributes:
        free_log_tempo: The log of the largest tempo change that does not reduce the score.
        half_score_log_tempo: The further log tempo change that halves the score.
        min_length_factor: The length is acceptable if it scales the score by at least this.
        long_pause_seconds: Speech during a mouth pause of this duration is noticeable.
        pause_tolerance_seconds: The distance by which a pause in the text may be moved.
        pause_tolerance_fraction: The fraction of the speech duration that is added to that.
        similarity_temperature: Divides the lip match log odds, so translations differ in score too.
        min_spoken_similarity: The similarity from which the lips speak the text itself.
        min_spoken_coverage: The fraction of the speech that such a text must also fill.
        pause_weight: The maximum fraction of the score that misplaced pauses remove.
        shape_weight: The same for mismatched lip shapes.
        closure_weight: The same for unmatched closures.
    """

    free_log_tempo: float = 0.2
    half_score_log_tempo: float = 0.3
    min_length_factor: float = 0.9
    long_pause_seconds: float = 0.5
    pause_tolerance_seconds: float = 0.3
    pause_tolerance_fraction: float = 0.06
    similarity_temperature: float = 4.0
    min_spoken_similarity: float = 0.45
    min_spoken_coverage: float = 0.87
    pause_weight: float = 0.3
    shape_weight: float = 0.45
    closure_weight: float = 0.1


_OPTIONS = AuditionOptions()


@dataclass(frozen=True)
class MouthPause:
    """An interval within the line in which the mouth is at rest."""

    start: Annotated[float, ResultKey.START]
    end: Annotated[float, ResultKey.END]
    # the word after which the text pauses here, or None if it has no pause here
    after: Annotated[str | None, JsonKey.PRECEDING_WORD]


@dataclass(frozen=True)
class Closure:
    """An interval in which the lips visibly close."""

    start: Annotated[float, ResultKey.START]
    end: Annotated[float, ResultKey.END]
    word: Annotated[str | None, JsonKey.WORD]  # the word whose p, b, m, f or v aligns here, if any


@dataclass(frozen=True)
class Audition:
    """The score of one candidate text, from 0 to 100, with the measurements behind it."""

    text: Annotated[str, ResultKey.TEXT]
    score: Annotated[int | None, ResultKey.SCORE]
    reason: Annotated[str | None, ResultKey.REASON] = None  # why `score` is None
    syllables: Annotated[int, JsonKey.SYLLABLES] = 0
    syllables_over: Annotated[int, JsonKey.EXCESS_SYLLABLES] = 0  # negative if it is too short
    # an actor can compensate for the difference by a change of tempo
    is_right_length: Annotated[bool, JsonKey.IS_RIGHT_LENGTH] = False
    rests: Annotated[tuple[MouthPause, ...], JsonKey.MOUTH_PAUSES] = ()
    # words that end a sentence while the mouth continues to speak
    stray_pauses: Annotated[tuple[str, ...], JsonKey.STRAY_PAUSES] = ()
    closures: Annotated[tuple[Closure, ...], JsonKey.CLOSURES] = ()

    @property
    def needs_adapting(self) -> bool:
        """True if the timing does not fit. Lip shapes are ignored: no translation matches all."""
        return not self.is_right_length or any(
            not pause.after and pause.end - pause.start >= _OPTIONS.long_pause_seconds
            for pause in self.rests
        )


def score_candidate_text(text: str, language: str, target: TargetInterval) -> Audition:
    """Score `text`, in `language`, against `target`. Unpronounceable text gets a `reason` instead."""
    try:
        lines = build_pronounced_lines([Cue(text)], language)
    except NoEvidenceError as error:
        return Audition(text, None, str(error))
    if tokens := [token for line in lines for token in line.unpronounced_tokens]:
        message = f"'{tokens[0]}' cannot be pronounced as '{language}'. Check --language."
        return Audition(text, None, Reason(ReasonCode.UNPRONOUNCEABLE, message))
    if not (words := [word for line in lines for word in line.words]):
        return Audition(text, None, Reason(ReasonCode.NO_TEXT, "It has no words to say."))
    default_boundaries = np.cumsum([0, *predict_word_seconds(words, language, target.durations)])
    tempo = default_boundaries[-1] / target.speech_seconds
    boundaries = target.speech_seconds * default_boundaries / default_boundaries[-1]
    syllable_count = sum(phone.is_vowel for word in words for phone in word.phones)
    excess_syllables = round(syllable_count * (1 - 1 / tempo))
    similarity, closures, word_midpoints, coverage = _match_lips(words, boundaries, target)
    is_spoken = (
        coverage >= _OPTIONS.min_spoken_coverage
        and (similarity or 0) >= _OPTIONS.min_spoken_similarity
    )
    if is_spoken:
        pause_indices = _find_spoken_pauses(word_midpoints, target)
    else:
        pause_indices = _find_written_pauses(words, boundaries, target)
    pauses, stray_pauses = _describe_pauses(lines, words, pause_indices, target)
    length_factor = _compute_length_factor(tempo, similarity)
    match_factor = _compute_match_factor(similarity, pauses, stray_pauses, closures)
    return Audition(
        text,
        round(100 * length_factor * match_factor),
        syllables=syllable_count,
        syllables_over=excess_syllables,
        is_right_length=bool(
            is_spoken or length_factor >= _OPTIONS.min_length_factor or not excess_syllables
        ),
        rests=pauses,
        stray_pauses=stray_pauses,
        closures=closures,
    )


def _compute_length_factor(tempo: float, similarity: float | None) -> float:
    """Return the score factor for `tempo`. High lip `similarity` proves that the words fit."""
    excess = max(abs(np.log(tempo)) - _OPTIONS.free_log_tempo, 0)
    factor = 0.5 ** ((excess / _OPTIONS.half_score_log_tempo) ** 2)
    return float(factor + (1 - factor) * (similarity or 0))


def _compute_match_factor(
    similarity: float | None,
    pauses: Sequence[MouthPause],
    stray_pauses: Sequence[str],
    closures: Sequence[Closure],
) -> float:
    wrong_pause_count = sum(not pause.after for pause in pauses) + len(stray_pauses) / 2
    pause_error = wrong_pause_count / (len(pauses) + len(stray_pauses) + 1)
    shape_error = 0 if similarity is None else 1 - similarity
    closure_error = sum(not closure.word for closure in closures) / max(len(closures), 1)
    return (
        (1 - _OPTIONS.pause_weight * pause_error)
        * (1 - _OPTIONS.shape_weight * shape_error)
        * (1 - _OPTIONS.closure_weight * closure_error)
    )


def _find_spoken_pauses(word_midpoints: np.ndarray, target: TargetInterval) -> list[int | None]:
    """Return for each mouth pause the index of the word before it, of a text that the lips speak.

    Speakers also pause where a text has no punctuation.
    """
    word_counts = np.searchsorted(word_midpoints, [sum(pause) / 2 for pause in target.pauses])
    return [int(count) - 1 if 0 < count < len(word_midpoints) else None for count in word_counts]


def _find_written_pauses(
    words: list[Word], boundaries: np.ndarray, target: TargetInterval
) -> list[int | None]:
    """Return for each mouth pause the index of the word with punctuation near it, if there is one.

    `boundaries` are those of `words` at a constant tempo, in seconds of speech.
    """
    break_times = {
        index: boundaries[index + 1] for index, word in enumerate(words[:-1]) if word.before_break
    }
    tolerance = (
        _OPTIONS.pause_tolerance_seconds + _OPTIONS.pause_tolerance_fraction * target.speech_seconds
    )
    indices: list[int | None] = []
    for expected_time in accumulate(phrase.duration for phrase in target.phrases[:-1]):
        distances = {
            index: distance
            for index, time in break_times.items()
            if (distance := abs(time - expected_time)) <= tolerance and index not in indices
        }
        indices.append(min(distances, key=distances.__getitem__, default=None))
    return indices


def _describe_pauses(
    lines: list[Line], words: list[Word], pause_indices: list[int | None], target: TargetInterval
) -> tuple[tuple[MouthPause, ...], tuple[str, ...]]:
    """Return the mouth pauses of `target`, and the sentence-final words that match none."""
    if not target.visibility_mask.any():
        return (), ()
    pauses = tuple(
        MouthPause(*pause, None if index is None else words[index].text)
        for pause, index in zip(target.pauses, pause_indices, strict=True)
    )
    final_indices = (count - 1 for count in accumulate(len(line.words) for line in lines[:-1]))
    return pauses, tuple(
        words[index].text
        for index in final_indices
        if index not in pause_indices and words[index].text[-1] in ".!?…"
    )


class _LipMatch(NamedTuple):
    similarity: float | None  # from 0 to 1, or None if no mouth is visible
    closures: tuple[Closure, ...]
    word_midpoints: np.ndarray  # (words,) in timeline seconds, or empty if they are not aligned
    coverage: float = 0.0  # the fraction of the target's speech that the aligned words fill


def _match_lips(words: list[Word], boundaries: np.ndarray, target: TargetInterval) -> _LipMatch:
    """Align `words` to the lips, starting from their `boundaries` at a constant tempo."""
    ratios, calibration = target.log_likelihood_ratios, target.calibration
    is_visible = target.visibility_mask
    if not is_visible.any():
        return _LipMatch(None, (), np.empty(0))
    if sum(len(word.phones) for word in words) > MAX_PHONES_PER_SECOND * target.speech_seconds:
        closures = tuple(Closure(*closure, None) for closure in target.closures)
        return _LipMatch(0, closures, np.empty(0))
    scores = calibration.weighting.compute_scores(ratios) * is_visible[:, None]
    frame_ranges = [
        (int(start), int(end) + 1) for start, end in pairwise(_map_to_frames(boundaries, target))
    ]
    phone_scores, labials = [], []
    alignments = refine_boundaries(scores, words, frame_ranges, calibration.durations)
    for word, alignment in zip(words, alignments, strict=True):
        for phone, (start, end) in zip(word.phones, pairwise(alignment.boundaries), strict=True):
            start_index = min(round(start), len(ratios) - 1)
            frames = slice(start_index, max(round(end), start_index + 1))
            if is_visible[frames].any():
                phone_scores.append(ratios[frames, phone.class_id].mean())
            if phone.class_id in LABIAL_CLASS_IDS:
                interval = Interval(
                    target.start + start / FEATURE_RATE, target.start + end / FEATURE_RATE
                )
                labials.append((interval, word.text))
    log_odds = calibration.match.compute_log_odds(float(np.mean(phone_scores or [0])))
    similarity = float(sigmoid(log_odds / _OPTIONS.similarity_temperature))
    aligned_frames = sum(
        alignment.boundaries[-1] - alignment.boundaries[0] for alignment in alignments
    )
    # Part of a line matches only part of the lip motion.
    coverage = min(aligned_frames / FEATURE_RATE / target.speech_seconds, 1)
    closures = tuple(
        Closure(*closure, _find_closure_word(closure, labials)) for closure in target.closures
    )
    midpoint_frames = np.array([alignment.boundaries[[0, -1]].mean() for alignment in alignments])
    return _LipMatch(
        similarity * coverage, closures, target.start + midpoint_frames / FEATURE_RATE, coverage
    )


def _map_to_frames(speech_times: np.ndarray, target: TargetInterval) -> np.ndarray:
    """Convert `speech_times`, in seconds without the pauses, to feature frames of `target`."""
    totals = pairwise(accumulate((phrase.duration for phrase in target.phrases), initial=0.0))
    times = np.interp(speech_times, np.ravel(list(totals)), np.ravel(target.phrases))
    return FEATURE_RATE * (times - target.start)


def _find_closure_word(
    closure: Interval[float], labials: list[tuple[Interval[float], str]]
) -> str | None:
    tolerance = SHAPE_OPTIONS.closure_tolerance_seconds
    window = Interval(closure.start - tolerance, closure.end + tolerance)
    return next((word for interval, word in labials if measure_overlap(interval, window)), None)
