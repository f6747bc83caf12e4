"""Word alignment on synthetic features, with no media."""

import pytest

from tests.helpers.builders import FIRST_LINE
from tests.helpers.synthetic_features import FakeFeatureExtractor, make_timed_words


@pytest.mark.parametrize("evidence", ["audio", "lips"])
def test_word_times_are_in_source_time(evidence):
    extractor, expected_words = FakeFeatureExtractor(), make_timed_words(FIRST_LINE, 10.5)
    extractor.record("take", expected_words)
    video_clip = extractor.clip("V1", "take", 3, 10, 5, transcript=FIRST_LINE)
    results = extractor.analyse(
        [video_clip, extractor.clip("A1", "take", 3, 10, 5)], evidence=evidence
    )
    actual_words = results[video_clip.index].words
    assert [(word.text, word.evidence) for word in actual_words] == [
        (word.text, evidence) for word in expected_words
    ]
    assert [word.start for word in actual_words] == pytest.approx(
        [word.start for word in expected_words], abs=0.06
    )
