"""Both Viterbi decoders must recover a known path across window boundaries."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otio_vfa.alignment.coarse import align_coarse
from otio_vfa.alignment.options import CoarseOptions, UnorderedOptions, WindowOptions
from otio_vfa.alignment.script_index import ScriptIndex
from otio_vfa.alignment.unordered import CutPoints, align_unordered
from tests.helpers.synthetic_scores import DURATIONS, WORDS_PER_LINE, make_random_lines, make_scores

SEEDS = st.integers(0, 10**6)
SHORT_WINDOWS = st.builds(WindowOptions, st.integers(700, 1000), st.integers(250, 400))
# A phone lasts at most 12 frames, and if two words share one, their boundary can be anywhere in both.
MAX_ERROR_FRAMES = 15


class RecordingSource:
    """A score source that records the start frame of each request."""

    def __init__(self, scores):
        self.scores, self.start_frames = scores, []

    def __call__(self, start_frame, end_frame):
        self.start_frames.append(start_frame)
        return self.scores[start_frame:end_frame]


def decode_ordered(source, lines, window):
    options = replace(CoarseOptions(), window=window)
    return align_coarse(source, len(source.scores), lines, DURATIONS, False, options)


def decode_unordered(source, lines, window):
    options = replace(UnorderedOptions(), window=window)
    return align_unordered(source, len(source.scores), ScriptIndex(lines), CutPoints(), options)


def assert_path_is_recovered(decode, rng, lines, line_order, window):
    scores, expected_spans = make_scores(rng, [lines[index] for index in line_order])
    source = RecordingSource(scores)

    words = decode(source, lines, window)

    assert len(source.start_frames) >= 4
    assert [(word.line_index, word.index_in_line) for word in words] == [
        (line_index, index) for line_index in line_order for index in range(WORDS_PER_LINE)
    ]
    errors = np.abs([(word.start_frame, word.end_frame) for word in words] - expected_spans)
    assert errors.max() <= MAX_ERROR_FRAMES
    assert np.median(errors) <= 1


@pytest.mark.parametrize("decode", [decode_ordered, decode_unordered])
@settings(max_examples=15)
@given(seed=SEEDS, window=SHORT_WINDOWS)
def test_recovers_the_known_path_across_short_windows(decode, seed, window):
    rng = np.random.default_rng(seed)
    assert_path_is_recovered(decode, rng, make_random_lines(rng, 20), range(20), window)


@pytest.mark.parametrize(
    ("decode", "window"),
    [(decode_ordered, CoarseOptions().window), (decode_unordered, UnorderedOptions().window)],
)
@settings(max_examples=3)
@given(seed=SEEDS)
def test_recovers_the_known_path_across_default_windows(decode, window, seed):
    rng = np.random.default_rng(seed)
    assert_path_is_recovered(decode, rng, make_random_lines(rng, 75), range(75), window)


@settings(max_examples=10)
@given(seed=SEEDS, window=SHORT_WINDOWS)
def test_recovers_reordered_and_repeated_lines_across_windows(seed, window):
    rng = np.random.default_rng(seed)
    lines = make_random_lines(rng, 12)
    line_order = rng.integers(len(lines), size=20).tolist()
    assert_path_is_recovered(decode_unordered, rng, lines, line_order, window)


@pytest.mark.parametrize("overlap_frames", [-1, 100])
def test_rejects_an_overlap_outside_the_window(overlap_frames):
    with pytest.raises(ValueError, match="overlap_frames"):
        WindowOptions(length_frames=100, overlap_frames=overlap_frames)
