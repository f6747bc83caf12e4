"""A recording gets the same words wherever it plays. Features are synthetic."""

import random

import pytest

from tests.helpers.builders import FIRST_LINE, SECOND_LINE
from tests.helpers.fake_project import FakeProject, get_midpoint

TEXT = f"{FIRST_LINE} Nobody ever swims in that dark lake at night. {SECOND_LINE}"


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = FakeProject(tmp_path, monkeypatch)
    project.add_take("recorder", TEXT)
    for camera in ("camera_a", "camera_b"):
        project.add_take(camera, project.words["recorder"])
    return project


def make_two_cameras(project, seed, **first_metadata):
    """Camera B follows camera A on the timeline, and covers a random range of the same take."""
    generator, words = random.Random(seed), project.words["recorder"]
    start = round(words[generator.randrange(1, 12)].start, 2)
    duration = round(words[generator.randrange(20, len(words))].end - start, 2)
    timeline_start = project.durations["recorder"] + 1
    return [
        project.clip("V1", "camera_a", **first_metadata),
        project.clip("A1", "recorder"),
        project.clip("V1", "camera_b", timeline_start, start, duration),
        project.clip("A1", "recorder", timeline_start, start, duration),
    ]


def assert_played_words_are_timed(result, project, clips):
    expected = project.get_played_words(clips)
    assert [word.text for word in result.words] == [word.text for word in expected]
    assert list(map(get_midpoint, result.words)) == pytest.approx(
        list(map(get_midpoint, expected)), abs=0.1
    )


@pytest.mark.parametrize("evidence", ["auto", "lips"])
@pytest.mark.parametrize("seed", range(3))
def test_a_recording_under_two_cameras_is_transcribed_once(project, seed, evidence):
    clips = make_two_cameras(project, seed)
    assert_played_words_are_timed(project.run_analysis(clips, evidence=evidence), project, clips)
    assert len(project.whisper_requests) == 1


def test_two_partial_uses_are_transcribed_as_their_union(project):
    words = project.words["recorder"]
    clips = [
        project.clip("A1", "recorder", 0, words[8].start),
        project.clip("A1", "recorder", 20, 0, words[15].end),
    ]
    assert_played_words_are_timed(project.run_analysis(clips), project, clips)


@pytest.mark.parametrize("seed", range(3))
def test_one_cameras_transcript_is_applied_to_the_other_camera(project, seed):
    clips = make_two_cameras(project, seed, transcript=TEXT)
    result = project.run_analysis(clips)
    assert_played_words_are_timed(result, project, clips)
    assert not any(word.is_transcribed for word in result.words)
