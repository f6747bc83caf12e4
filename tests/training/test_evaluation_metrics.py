"""The metrics that `evaluate` prints, on predictions with known errors."""

from dataclasses import astuple

import numpy as np
import pytest

from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.core.timings import TimedPhone, TimedWord
from otio_vfa.media.encoding import encode_media
from otio_vfa.training.corpus import Recording
from otio_vfa.training.evaluate import compute_metrics

WORDS = (
    TimedWord("a", (TimedPhone("a", 0.4, 0.8),), 1.0),
    TimedWord("o", (TimedPhone("o", 1.2, 1.6),), 1.0),
)
DELAYED_WORDS = [word.shift_times(0.08) for word in WORDS]


@pytest.mark.parametrize(
    ("predicted_words", "remove_lag", "expected"),
    [
        pytest.param(WORDS, False, (0, 100, 0, 100), id="exact"),
        # Two frames are wrong at each of the four boundaries, out of 50 frames.
        pytest.param(DELAYED_WORDS, False, (80, 84, 80, 84), id="delayed"),
        pytest.param(DELAYED_WORDS, True, (0, 100, 0, 100), id="lag removed"),
        pytest.param(WORDS[:1], False, (500, 80, 0, 100), id="an untimed word costs 1 s"),
    ],
)
def test_word_and_phone_errors_and_accuracies(tmp_path, predicted_words, remove_lag, expected):
    encode_media(path := tmp_path / "a.wav", "wav", audio=(np.zeros(2 * SAMPLE_RATE), SAMPLE_RATE))
    recording = Recording(path, "speaker", text="a o", words=WORDS)
    assert astuple(compute_metrics([recording], [predicted_words], remove_lag))[1:5] == expected
