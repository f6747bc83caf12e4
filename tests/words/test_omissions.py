"""A word of the text that is not spoken gets no time. Features are synthetic."""

import random

import pytest

from otio_vfa.core.reasons import ReasonCode
from otio_vfa.core.results import MIN_WORD_CONFIDENCE
from tests.helpers.builders import FIRST_LINE, SECOND_LINE
from tests.helpers.fake_project import FakeProject

SPOKEN_TEXT = f"{FIRST_LINE} {SECOND_LINE}"
UNSPOKEN_WORDS = {
    "audio": ["just", "very", "now", "she", "for some", "absolutely"],
    "lips": ["absolutely", "perfectly", "professionally"],
}


def analyse_text(project, text, evidence):
    clips = [project.clip("V1", "take", transcript=text), project.clip("A1", "take")]
    return project.run_analysis(clips, evidence=evidence)


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = FakeProject(tmp_path, monkeypatch)
    project.add_take("take", SPOKEN_TEXT)
    return project


@pytest.mark.parametrize(
    ("evidence", "expected_code"),
    [("audio", ReasonCode.NOT_IN_AUDIO), ("lips", ReasonCode.LIP_MISMATCH)],
)
@pytest.mark.parametrize("seed", range(5))
def test_an_omitted_word_is_untimed_and_its_neighbours_keep_their_times(
    project, evidence, expected_code, seed
):
    rng, tokens = random.Random(seed), SPOKEN_TEXT.split()
    tokens.insert(rng.randrange(len(tokens)), unspoken := rng.choice(UNSPOKEN_WORDS[evidence]))
    analysis = analyse_text(project, " ".join(tokens), evidence)
    assert [(text, reason.code) for text, reason in analysis.untimed] == [(unspoken, expected_code)]
    assert [word.text for word in analysis.words] == SPOKEN_TEXT.split()
    for word, expected in zip(analysis.words, project.words["take"], strict=True):
        assert (word.start, word.end) == pytest.approx((expected.start, expected.end), abs=0.05)
    assert len({line.line_id for line in analysis.lines}) == 2


def test_a_word_in_whose_position_another_is_spoken_keeps_that_time_and_is_doubtful(project):
    tokens, expected = SPOKEN_TEXT.split(), project.words["take"][3]
    tokens[3] = "Josh"
    word = analyse_text(project, " ".join(tokens), "audio").words[3]
    assert (word.text, word.confidence < MIN_WORD_CONFIDENCE) == ("Josh", True)
    assert expected.start - 0.05 < word.start < word.end < expected.end + 0.05
