"""Forward-backward refinement of the phone boundaries of coarsely aligned words.

Each boundary is the median of its posterior, which minimizes the expected absolute error and has
sub-frame resolution. That expected error is returned as the measure of uncertainty.
A path may omit a word. If nearly all do, that word gets one frame per phone, and overlaps its
neighbours.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from otio_vfa.alignment.durations import DurationModel, PhoneModel
from otio_vfa.alignment.options import DEFAULT_REFINEMENT_OPTIONS, RefinementOptions
from otio_vfa.alignment.trellis import LOG_ZERO, Trellis
from otio_vfa.language.segmentation import Word


@dataclass(frozen=True)
class WordBoundaries:
    """The refined boundaries of one word.

    Attributes:
        boundaries: (phones + 1,) phone boundaries, in fractional frames.
        expected_error_frames: Mean expected absolute error of the word's start and end.
        spoken_probability: Posterior probability that the word is not omitted.
    """

    boundaries: np.ndarray
    expected_error_frames: float
    spoken_probability: float = 1.0


@dataclass(frozen=True)
class _BandedWord:
    """A word's phones are `stem` and one of two endings, which differ in their durations."""

    band: slice  # the boundaries within which the word must lie
    stem: list[PhoneModel]
    continuing_ending: list[PhoneModel]  # if the next word follows directly
    pausing_ending: list[PhoneModel]  # if a pause follows
    pausing_log_weight: float  # gives both endings the same total weight
    omission_log_weight: float


class _PassScores(NamedTuple):
    """One pass's scores (phones + 1, band) at the boundaries of each part of a word, in text order."""

    stem: np.ndarray
    continuing_ending: np.ndarray
    pausing_ending: np.ndarray


def refine_boundaries(
    scores: np.ndarray,
    words: Sequence[Word],
    spans: Sequence[tuple[int, int]],
    durations: DurationModel,
    options: RefinementOptions = DEFAULT_REFINEMENT_OPTIONS,
) -> list[WordBoundaries]:
    """Compute the phone boundaries of words that are spoken in order.

    Args:
        scores: (frames, COLUMNS) scores around the words.
        words: The words; at least one.
        spans: Coarse start and end frame of each word in `scores`.
        durations: Phone duration model, which is scaled to the speaking rate of `spans`.
        options: Refinement parameters.

    Returns:
        The boundaries of each word, in frames from the start of `scores`.

    Raises:
        ValueError: `words` and `spans` differ in length.
    """
    trellis = Trellis.from_scores(scores)
    trellis = replace(trellis, change_scores=options.change_weight_ratio * trellis.change_scores)
    boundary_count, max_shift = trellis.boundary_count, options.max_shift_frames
    log_duration_scale = _estimate_log_duration_scale(words, spans, durations)
    banded_words = [
        _build_banded_word(
            word,
            slice(max(start - max_shift, 0), min(end + max_shift + 1, boundary_count)),
            durations,
            log_duration_scale,
            options,
        )
        for word, (start, end) in zip(words, spans, strict=True)
    ]
    pause_costs = [options.pause.get_cost_after(word) for word in words[:-1]]
    forward = _run_forward(trellis, banded_words, pause_costs, options)
    backward = _run_backward(trellis, banded_words, pause_costs, options)
    refined = [
        _summarize_posteriors(
            forward_scores, backward_scores, trellis.change_scores[word.band], word
        )
        for word, forward_scores, backward_scores in zip(
            banded_words, forward, backward, strict=True
        )
    ]
    spoken_words = []
    for boundaries in refined:
        if boundaries.spoken_probability < options.min_spoken_probability:
            _expand_short_phones([boundaries], len(scores))
        else:
            spoken_words.append(boundaries)
    _expand_short_phones(spoken_words, len(scores))
    for previous, current in pairwise(spoken_words):
        if current.boundaries[0] - previous.boundaries[-1] < options.min_gap_frames:
            previous.boundaries[-1] = current.boundaries[0] = (
                previous.boundaries[-1] + current.boundaries[0]
            ) / 2
    return refined


def _estimate_log_duration_scale(
    words: Sequence[Word], spans: Sequence[tuple[int, int]], durations: DurationModel
) -> float:
    """Return log(observed / predicted duration), shrunk towards 0 when there are few words."""
    predicted_frames = sum(map(durations.predict_mean_frames, words))
    observed_frames = sum(end - start for start, end in spans)
    return float(np.log(observed_frames / predicted_frames)) * len(spans) / (len(spans) + 2)


def _build_banded_word(
    word: Word,
    band: slice,
    durations: DurationModel,
    log_duration_scale: float,
    options: RefinementOptions,
) -> _BandedWord:
    continuing, pausing = (
        durations.build_phone_models(variant, options.duration, log_duration_scale)
        for variant in (
            (replace(word, before_break=False), replace(word, before_break=True))
            if options.lengthens_before_pauses
            else (word, word)
        )
    )
    # Equal distributions are one cached array.
    differs = (
        a.duration_log_weights is not b.duration_log_weights
        for a, b in zip(continuing, pausing, strict=True)
    )
    stem_length = [*differs, True].index(True)
    stem, continuing, pausing = (
        continuing[:stem_length],
        continuing[stem_length:],
        pausing[stem_length:],
    )
    ending_weight = _compute_total_log_weight(continuing)
    omission_cost = options.omission_cost_nats + options.omission_cost_nats_per_phone * len(
        word.phones
    )
    return _BandedWord(
        band,
        stem,
        continuing,
        pausing,
        pausing_log_weight=ending_weight - _compute_total_log_weight(pausing),
        omission_log_weight=_compute_total_log_weight(stem) + ending_weight - omission_cost,
    )


def _compute_total_log_weight(phones: list[PhoneModel]) -> float:
    """Return the log of the total weight of `phones`, whose durations are not normalized."""
    return sum(float(np.log(np.exp(phone.duration_log_weights).sum())) for phone in phones)


def _append_phones(trellis: Trellis, scores: np.ndarray, phones: list[PhoneModel]) -> np.ndarray:
    """Return `scores` (boundaries,), and the scores after each of `phones`, as rows."""
    return np.array(list(accumulate(phones, trellis.append_phone_sum, initial=scores)))


def _run_forward(
    trellis: Trellis, words: list[_BandedWord], pause_costs: list[float], options: RefinementOptions
) -> list[_PassScores]:
    """Return each word's forward scores, without the change score at the boundary itself."""
    scores = np.full(trellis.boundary_count, -options.outer_pause_cost_nats, np.float32)
    scores[0] = 0
    word_scores = []
    for word, pause_cost in zip(words, [*pause_costs, 0], strict=True):
        band_trellis = trellis.crop(word.band)
        stem = _append_phones(band_trellis, scores[word.band] - scores[word.band].max(), word.stem)
        continuing = _append_phones(band_trellis, stem[-1], word.continuing_ending)
        pausing = _append_phones(
            band_trellis, stem[-1] + word.pausing_log_weight, word.pausing_ending
        )
        word_scores.append(_PassScores(stem, continuing, pausing))
        omitted_scores, tail = stem[0] + word.omission_log_weight, slice(word.band.start, None)
        scores = np.full_like(scores, LOG_ZERO)
        scores[word.band] = np.logaddexp(pausing[-1], omitted_scores)
        scores[tail] = trellis.crop(tail).append_pause(
            scores[tail], pause_cost, options.pause.min_duration_frames, np.logaddexp
        )
        scores[word.band] = np.logaddexp.reduce([scores[word.band], continuing[-1], omitted_scores])
    return word_scores


def _run_backward(
    trellis: Trellis, words: list[_BandedWord], pause_costs: list[float], options: RefinementOptions
) -> list[_PassScores]:
    """Return each word's backward scores, which are the forward scores of the reversed trellis."""
    trellis, boundary_count = trellis.reverse_time(), trellis.boundary_count
    scores = np.full(boundary_count, LOG_ZERO)
    pause_scores = np.full_like(scores, -options.outer_pause_cost_nats)
    scores[0], pause_scores[0] = 0, LOG_ZERO
    word_scores = []
    for word, pause_cost in zip(words[::-1], [*pause_costs[::-1], 0], strict=True):
        band = slice(boundary_count - word.band.stop, boundary_count - word.band.start)
        band_trellis, max_score = (
            trellis.crop(band),
            max(scores[band].max(), pause_scores[band].max()),
        )
        continuing = _append_phones(
            band_trellis, scores[band] - max_score, word.continuing_ending[::-1]
        )
        pausing = _append_phones(
            band_trellis, pause_scores[band] - max_score, word.pausing_ending[::-1]
        )
        ending_scores = np.logaddexp(continuing[-1], pausing[-1] + word.pausing_log_weight)
        stem = _append_phones(band_trellis, ending_scores, word.stem[::-1])
        word_scores.append(_PassScores(*(rows[::-1, ::-1] for rows in (stem, continuing, pausing))))
        omitted_scores = np.logaddexp(continuing[0], pausing[0]) + word.omission_log_weight
        scores, pause_scores = np.full((2, boundary_count), LOG_ZERO)
        scores[band], tail = np.logaddexp(stem[-1], omitted_scores), slice(band.start, None)
        pause_scores[tail] = trellis.crop(tail).append_pause(
            scores[tail], pause_cost, options.pause.min_duration_frames, np.logaddexp
        )
    return word_scores[::-1]


def _summarize_posteriors(
    forward: _PassScores, backward: _PassScores, change_scores: np.ndarray, word: _BandedWord
) -> WordBoundaries:
    """Reduce the scores of both passes to the boundaries of `word`."""
    stem, continuing, pausing = map(np.add, forward, backward)
    ending = np.logaddexp(continuing[1:], pausing[1:])
    spoken_scores = np.concatenate([stem, ending]) + change_scores
    following_scores = np.logaddexp(backward.continuing_ending[-1], backward.pausing_ending[-1])
    omitted_scores = forward.stem[0] + change_scores + following_scores + word.omission_log_weight
    max_scores = np.maximum(spoken_scores.max(axis=1, keepdims=True), omitted_scores.max())
    spoken_weights = np.exp((spoken_scores - max_scores).astype(float))
    posteriors = spoken_weights + np.exp((omitted_scores - max_scores).astype(float))
    spoken_probability = float(spoken_weights[0].sum() / posteriors[0].sum())
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    cumulative, rows = posteriors.cumsum(axis=1), np.arange(len(posteriors))
    median_bins = (cumulative < 0.5).sum(axis=1)
    excess = (cumulative[rows, median_bins] - 0.5) / posteriors[rows, median_bins]
    medians = median_bins + 0.5 - excess
    errors = (posteriors * np.abs(np.arange(posteriors.shape[1]) - medians[:, None])).sum(axis=1)
    boundaries = np.maximum(medians + word.band.start, 0)
    return WordBoundaries(boundaries, float(errors[[0, -1]].mean()), spoken_probability)


def _expand_short_phones(words: list[WordBoundaries], frame_count: int) -> None:
    """Move the boundaries of `words` in place, so that every phone lasts at least one frame."""
    lengths = [len(word.boundaries) for word in words]
    min_boundaries = np.arange(sum(lengths)) - np.repeat(np.arange(len(words)), lengths)
    if not words or (spare_frames := frame_count - min_boundaries[-1]) < 0:
        return
    delays = np.concatenate([word.boundaries for word in words]) - min_boundaries
    delays = (np.maximum.accumulate(delays) + np.minimum.accumulate(delays[::-1])[::-1]) / 2
    boundaries = min_boundaries + delays.clip(0, spare_frames)
    for word, expanded in zip(words, np.split(boundaries, np.cumsum(lengths)[:-1]), strict=True):
        word.boundaries[:] = expanded
