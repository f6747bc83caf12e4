"""Omitted words, pauses and differences between faces, on synthetic scores with a known path."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from otio_vfa import Settings
from otio_vfa.alignment.durations import fit_durations
from otio_vfa.alignment.lines import align_lines
from otio_vfa.alignment.lip_scores import compute_lip_scores
from otio_vfa.alignment.options import DEFAULT_REFINEMENT_OPTIONS, LIP_REFINEMENT_OPTIONS
from otio_vfa.alignment.refinement import refine_boundaries
from otio_vfa.alignment.scores import COLUMN_COUNT, Weighting
from otio_vfa.features.models import Models
from otio_vfa.language.phones import PHONE_CLASSES, SILENCE, Phone
from otio_vfa.language.segmentation import Word
from otio_vfa.words.confidence import compute_lip_acceptance_margin
from tests.helpers.synthetic_scores import DURATIONS, make_random_lines, make_scores


def align_scores(scores, lines, options=LIP_REFINEMENT_OPTIONS):
    return align_lines(
        lambda start, end: scores[start:end],
        len(scores),
        lines,
        DURATIONS,
        refinement_options=options,
    )


def align_with_unspoken_word(seed, options):
    """Return the unspoken word's probability, and the others' lowest probability and mean error."""
    rng = np.random.default_rng(seed)
    spoken_line, other_line = make_random_lines(rng, 2)
    scores, spans = make_scores(rng, [spoken_line])
    scores *= 0.15  # about the strength of lip evidence
    index = int(rng.integers(1, 5))
    words = (*spoken_line.words[:index], other_line.words[0], *spoken_line.words[index:])
    (line,) = align_scores(scores, [replace(spoken_line, words=words)], options)
    times = np.delete([(word.start, word.end) for word in line.words], index, axis=0)
    probabilities = line.spoken_probabilities
    error_seconds = np.abs(times - spans / 100).mean()
    return probabilities[index], np.delete(probabilities, index).min(), error_seconds


def test_on_average_an_unspoken_word_is_improbable_and_displaces_its_neighbours_less():
    (unspoken_probability, spoken_probability, error_seconds), (*_, forced_error_seconds) = (
        np.mean([align_with_unspoken_word(seed, options) for seed in range(20)], axis=0)
        for options in (LIP_REFINEMENT_OPTIONS, DEFAULT_REFINEMENT_OPTIONS)
    )
    assert unspoken_probability < 0.5 < spoken_probability
    assert error_seconds < forced_error_seconds


def test_a_word_is_lengthened_before_a_pause_that_has_no_punctuation():
    rng = np.random.default_rng(0)
    durations = fit_durations(
        [(word, [12 if word.before_break else 6] * len(word.phones)) for word in line.words]
        for line in make_random_lines(rng, 40)
    )
    vowel = Phone("a", PHONE_CLASSES.index("a"))
    words = [Word("word", (vowel,), before_break=False)] * 2
    # The mouth speaks at the start and in the last 6 frames. Frames 6 to 20 have no evidence.
    scores = np.zeros((100, COLUMN_COUNT), np.float32)
    scores[np.r_[:6, 94:100], vowel.class_id] = scores[20:94, SILENCE] = 2
    lengthened, by_punctuation = (
        refine_boundaries(
            scores,
            words,
            [(0, 6), (94, 100)],
            durations,
            replace(LIP_REFINEMENT_OPTIONS, lengthens_before_pauses=is_enabled),
        )
        for is_enabled in (True, False)
    )
    assert lengthened[0].boundaries[-1] > by_punctuation[0].boundaries[-1] + 2
    assert lengthened[1].boundaries == pytest.approx(by_punctuation[1].boundaries, abs=0.5)


def test_an_indistinct_face_needs_a_lower_score_than_a_distinct_one():
    calibration = Models.from_settings(Settings()).calibration.lips
    rng = np.random.default_rng(0)
    lines = make_random_lines(rng, 1)
    (line,) = align_scores(0.15 * make_scores(rng, lines)[0], lines)
    ones, weight = np.ones(len(line.words)), calibration.weighting.phones
    indistinct, distinct = (
        compute_lip_acceptance_margin(
            replace(line, matches=0.1 * weight * ones, peaks=peak * weight * ones), calibration
        )
        for peak in (1.2, 2.2)
    )
    assert distinct < 0 < indistinct


@pytest.mark.parametrize("seed", range(20))
def test_phones_are_ordered_and_in_range_although_words_are_omitted(seed):
    rng = np.random.default_rng(seed)
    frame_count = int(rng.integers(30, 300))
    scores = rng.normal(0.3, 1, (frame_count, COLUMN_COUNT)).astype(np.float32)
    lines = align_scores(scores, make_random_lines(rng, 2))
    phones = [
        phone
        for line in lines
        for word, probability in zip(line.words, line.spoken_probabilities, strict=True)
        if probability >= LIP_REFINEMENT_OPTIONS.min_spoken_probability
        for phone in word.phones
    ]
    assert all(0 <= phone.start < phone.end <= frame_count / 100 for phone in phones)
    assert all(before.end <= after.start + 1e-6 for before, after in pairwise(phones))


@pytest.mark.parametrize("seed", range(3))
def test_a_constant_bias_is_reduced_and_hidden_frames_stay_zero(seed):
    rng, weighting = np.random.default_rng(seed), Weighting(1.0, 1.0, 0.0, 0.0)
    ratios = rng.normal(-0.5, 1, (2000, COLUMN_COUNT - 1)).astype(np.float32)
    biases = rng.normal(0, 0.5, COLUMN_COUNT - 3)
    ratios[:, 1:-1] += biases
    ratios[:100] = 0
    scores = compute_lip_scores(ratios, weighting)
    assert not scores[:100].any()
    assert scores[100:, 1:-2].mean(axis=0).std() < 0.6 * biases.std()
