"""The effect of a line's neighbours on whether the lips time it, and with what confidence."""

from dataclasses import replace

import numpy as np
import pytest

from otio_vfa.core.reasons import ReasonCode, get_reason_code
from otio_vfa.features.records import VideoFeatures
from otio_vfa.words.line_context import compute_prior_log_odds
from tests.helpers.synthetic_features import FakeFeatureExtractor, make_timed_words

LINES = [
    "Maybe we should move the big farm before my brother comes home.",
    "Seven quick zebras crossed a frozen creek with very little fuss.",
    "Please leave your jacket outside again when you visit tonight.",
]


class AttenuatingExtractor(FakeFeatureExtractor):
    """Multiplies the lip ratios of the feature frames `frames` by `factor`."""

    def __init__(self, frames, factor):
        super().__init__()
        self._frames, self._factor = frames, factor

    def _make_features(self, source):
        (face,) = super()._make_features(source).faces
        ratios = face.log_likelihood_ratios.copy()
        ratios[self._frames] *= self._factor
        return VideoFeatures((replace(face, log_likelihood_ratios=ratios),), ())


def align_middle_line(factor, with_neighbours):
    """Return the expected words of the middle line, and the result with its evidence attenuated."""
    words = make_timed_words(" ".join(LINES if with_neighbours else LINES[1:2]))
    start_index = len(LINES[0].split()) * with_neighbours
    expected = words[start_index : start_index + len(LINES[1].split())]
    frames = slice(round(100 * expected[0].start), round(100 * expected[-1].end))
    extractor = AttenuatingExtractor(frames, factor)
    extractor.record("shot", words)
    text = " ".join(word.text for word in words)
    clip = extractor.clip("V1", "shot", 0, 0, int(words[-1].end) + 1, transcript=text)
    return expected, extractor.analyse([clip], evidence="lips")[clip.index]


def test_a_weakly_supported_line_is_timed_with_low_confidence_only_among_confirmed_lines():
    expected, result = align_middle_line(0.05, with_neighbours=True)
    words = result.lines[1].words
    errors = [word.start - reference.start for word, reference in zip(words, expected, strict=True)]
    assert np.abs(errors).mean() < 0.15
    assert max(word.confidence for word in words) < 0.5
    _, result = align_middle_line(0.05, with_neighbours=False)
    assert not result.words


def test_a_line_over_a_resting_mouth_is_withheld_among_confirmed_lines():
    extractor = FakeFeatureExtractor()
    extractor.record("shot", make_timed_words(LINES[0]) + make_timed_words(LINES[2], 9))
    clip = extractor.clip("V1", "shot", 0, 0, 14, transcript=" ".join(LINES))
    result = extractor.analyse([clip], evidence="lips")[clip.index]
    (untimed_line,) = result.untimed
    assert untimed_line.text == LINES[1]
    assert get_reason_code(untimed_line.reason) is ReasonCode.LIP_MISMATCH


@pytest.mark.parametrize("seed", range(5))
def test_the_prior_is_bounded_and_increases_only_with_the_evidence_of_other_lines(seed):
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(0, 10, rng.integers(1, 12))
    is_raised = np.arange(len(log_odds)) == rng.integers(len(log_odds))
    priors, raised_priors = map(compute_prior_log_odds, (log_odds, log_odds + 5 * is_raised))
    assert np.abs(priors).max() < 2
    assert raised_priors[is_raised] == pytest.approx(priors[is_raised], abs=1e-9)
    assert (raised_priors >= priors - 1e-9).all()
