"""The Viterbi decoder equals Algorithm 1 where that has a path, and handles the other inputs."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from otio_vfa.core.errors import NoPathError
from otio_vfa.networks.vfa.viterbi import FORCED_BOUNDARY_PROBABILITY, Token, decode_viterbi

THREE_TOKENS = [Token(0), Token(1), Token(2)]


def run_algorithm_1(probabilities, labels, boundary_probabilities):
    """Return each frame's index in `labels`, or None for no path, exactly as in the paper."""
    frame_count, label_count = len(boundary_probabilities), len(labels)
    scores = np.full((frame_count + 1, label_count + 1), -np.inf)
    scores[0, 0] = 0
    is_self_loop = np.zeros((frame_count + 1, label_count + 1), int)
    for t in range(1, frame_count + 1):
        is_forced = t >= 2 and boundary_probabilities[t - 1] > FORCED_BOUNDARY_PROBABILITY
        for c in range(1, label_count + 1):
            candidates = scores[t - 1, c - 1], scores[t - 1, c]
            is_self_loop[t, c] = 0 if is_forced else np.argmax(candidates)
            log_probability = np.log(probabilities[t - 1, labels[c - 1]])
            scores[t, c] = candidates[is_self_loop[t, c]] + log_probability
    if scores[frame_count, label_count] == -np.inf:
        return None
    label_indices, c = [], label_count
    for t in range(frame_count, 0, -1):
        label_indices.append(c - 1)
        c -= 1 - is_self_loop[t, c]
    return label_indices[::-1]


def make_log_probabilities(class_ids, class_count=4):
    return np.log(np.eye(class_count)[class_ids] * 0.9 + 0.1 / class_count)


def make_boundary_probabilities(frame_count, probability_by_frame):
    return np.array([probability_by_frame.get(frame, 0.0) for frame in range(frame_count)])


@given(st.integers(0, 10**6), st.integers(1, 7), st.integers(7, 30), st.integers(0, 4))
def test_equals_algorithm_1_where_that_has_a_path(seed, label_count, frame_count, forced_count):
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet(np.ones(8), frame_count)
    labels = rng.permutation(8)[:label_count]
    boundary_probabilities = rng.uniform(0, 0.7, frame_count)
    forced_frames = rng.choice(np.arange(1, frame_count, 2), min(forced_count, 3), replace=False)
    boundary_probabilities[forced_frames] = 0.95
    expected = run_algorithm_1(probabilities, labels, boundary_probabilities)
    assume(expected is not None)
    tokens = [Token(label) for label in labels]
    boundaries = decode_viterbi(np.log(probabilities), tokens, boundary_probabilities)
    assert np.repeat(np.arange(label_count), np.diff(boundaries)).tolist() == expected


def test_most_probable_of_too_many_forced_boundaries_are_kept():
    boundary_probabilities = make_boundary_probabilities(9, {1: 0.85, 3: 0.99, 6: 0.95})
    assert run_algorithm_1(np.full((9, 3), 1 / 3), [0, 1, 2], boundary_probabilities) is None
    boundaries = decode_viterbi(np.zeros((9, 3)), THREE_TOKENS, boundary_probabilities)
    assert boundaries.tolist() == [0, 3, 6, 9]


def test_peak_of_two_frames_forces_one_transition():
    scores = make_log_probabilities([0, 0, 0, 1, 1, 1, 2, 2, 2])
    boundary_probabilities = make_boundary_probabilities(9, {3: 0.95, 4: 0.9})
    assert decode_viterbi(scores, THREE_TOKENS, boundary_probabilities).tolist() == [0, 3, 6, 9]


def test_more_tokens_than_frames_raises_no_path_error():
    with pytest.raises(NoPathError, match="3 phones cannot be placed in 2 frames"):
        decode_viterbi(np.zeros((2, 3)), THREE_TOKENS, np.zeros(2))


def test_frame_with_zero_probabilities_still_has_a_path():
    scores = make_log_probabilities([0, 0, 0, 1, 1, 1, 2, 2, 2])
    scores[4] = -np.inf
    assert decode_viterbi(scores, THREE_TOKENS, np.zeros(9)).tolist() == [0, 3, 6, 9]


def test_missed_silence_is_inserted_and_spurious_silence_is_skipped():
    tokens = [
        Token(0),
        Token(3, present_log_weight=-2, absent_log_weight=0),
        Token(1),
        Token(3, present_log_weight=0, absent_log_weight=-2),
        Token(2),
    ]
    scores = make_log_probabilities([0, 0, 3, 3, 3, 1, 1, 2, 2])
    assert decode_viterbi(scores, tokens, np.zeros(9)).tolist() == [0, 2, 5, 7, 7, 9]


def test_adjacent_tokens_of_one_class_each_have_frames():
    boundaries = decode_viterbi(make_log_probabilities([1] * 6), [Token(1), Token(1)], np.zeros(6))
    assert len(boundaries) == 3
    assert all(start < end for start, end in pairwise(boundaries))
