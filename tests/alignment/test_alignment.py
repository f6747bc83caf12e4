"""Alignment of lines, on synthetic scores that contain a known path."""

from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from otio_vfa.alignment.lines import align_lines
from otio_vfa.alignment.scores import COLUMN_COUNT
from tests.helpers.synthetic_scores import DURATIONS, make_random_lines, make_scores

SEEDS = st.integers(0, 10**6)


def make_scores_and_starts(rng, lines):
    """Return scores for `lines`, and the start of each word in seconds."""
    scores, spans = make_scores(rng, lines)
    return scores, spans[:, 0] / 100


def align_scores(scores, lines, excerpt=False):
    return align_lines(lambda start, end: scores[start:end], len(scores), lines, DURATIONS, excerpt)


def get_word_starts(lines):
    return np.array([word.start for line in lines for word in line.words])


@settings(max_examples=20)
@given(SEEDS)
def test_recovers_the_known_path(seed):
    rng = np.random.default_rng(seed)
    lines = make_random_lines(rng, 3)
    scores, starts = make_scores_and_starts(rng, lines)
    assert np.median(np.abs(get_word_starts(align_scores(scores, lines)) - starts)) < 0.01


@settings(max_examples=30)
@given(SEEDS, st.integers(1, 600), st.booleans())
def test_phones_are_ordered_and_in_range_for_any_scores(seed, frame_count, excerpt):
    rng = np.random.default_rng(seed)
    scores = rng.normal(0.3, 1, (frame_count, COLUMN_COUNT)).astype(np.float32)
    aligned = align_scores(scores, make_random_lines(rng, 2), excerpt)
    phones = [phone for line in aligned for word in line.words for phone in word.phones]
    assert all(0 <= phone.start < phone.end <= frame_count / 100 for phone in phones)
    assert all(before.end <= after.start + 1e-6 for before, after in pairwise(phones))


def test_an_unspoken_line_and_unscripted_speech_shift_nothing():
    rng = np.random.default_rng(1)
    first, unscripted, unspoken, last = make_random_lines(rng, 4)
    scores, starts = make_scores_and_starts(rng, [first, unscripted, last])
    aligned = align_scores(scores, [first, unspoken, last])
    assert [line.line_index for line in aligned] == [0, 2]
    assert np.abs(get_word_starts(aligned) - np.delete(starts, range(6, 12))).max() < 0.05


def test_an_excerpt_is_located_in_a_long_text():
    rng = np.random.default_rng(2)
    lines = make_random_lines(rng, 80)
    scores, starts = make_scores_and_starts(rng, lines[50:53])
    cut = round(100 * starts[3])
    aligned = align_scores(scores[cut:], lines, excerpt=True)
    assert [(line.line_index, line.start_word_index) for line in aligned] == [
        (50, 3),
        (51, 0),
        (52, 0),
    ]
    assert np.abs(get_word_starts(aligned) + cut / 100 - starts[3:]).max() < 0.05


def test_a_long_input_is_read_in_windows_and_aligned_across_omitted_lines():
    rng = np.random.default_rng(3)
    lines = make_random_lines(rng, 220)
    scores, starts = make_scores_and_starts(rng, lines[:60] + lines[160:])
    request_lengths = []

    def read_scores(start, end):
        request_lengths.append(end - start)
        return scores[start:end]

    aligned = align_lines(read_scores, len(scores), lines, DURATIONS)
    assert [line.line_index for line in aligned] == [*range(60), *range(160, 220)]
    assert np.percentile(np.abs(get_word_starts(aligned) - starts), 98) < 0.05
    assert max(request_lengths) < len(scores) / 4


def test_expected_error_grows_where_there_is_no_evidence():
    rng = np.random.default_rng(4)
    lines = make_random_lines(rng, 3)
    scores, starts = make_scores_and_starts(rng, lines)
    scores[round(100 * starts[6]) - 30 : round(100 * starts[12]) - 10] = 0
    visible, hidden, _ = align_scores(scores, lines)
    assert hidden.expected_errors.mean() > 3 * visible.expected_errors.mean()
    assert hidden.evidence_fractions.mean() < 0.1
