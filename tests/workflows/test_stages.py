"""Features are requested in two planned extractions, and later stages only read them."""

from dataclasses import replace

import numpy as np
import pytest

from otio_vfa import Settings
from otio_vfa.core.interval import Interval
from otio_vfa.core.progress import ignore_progress
from otio_vfa.dialogue.classification import classify_tracks
from otio_vfa.dialogue.map import build_dialogue_map
from otio_vfa.dialogue.roles import Roles
from otio_vfa.features.records import (
    AudioFeatures,
    FaceFeatures,
    VideoFeatures,
    deserialize_features,
    serialize_features,
)
from otio_vfa.features.tracks import get_frame_times
from tests.helpers.builders import FIRST_LINE, SECOND_LINE
from tests.helpers.fake_project import FakeProject
from tests.helpers.synthetic_features import make_edit_list, make_timed_words


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = FakeProject(tmp_path, monkeypatch)
    project.add_take("take", f"{FIRST_LINE} {SECOND_LINE}")
    return project


def test_there_are_two_requests_and_each_second_of_audio_is_in_one_range(project, monkeypatch):
    extract, requests = project.extract, []

    def record_request(edit_list, requested, unplayed=()):
        requests.append((list(requested), list(unplayed)))
        return extract(edit_list, requested, unplayed)

    monkeypatch.setattr(project, "extract", record_request)
    clips = project.make_linked_clips("take", 0, 2, 3)
    assert project.run_analysis(
        clips, project.write_transcript(f"{FIRST_LINE} {SECOND_LINE}", "take")
    ).words
    (audio_clips, unplayed), (video_ranges, _) = requests
    assert [clip.index for clip in audio_clips] == [clips[1].index]
    assert [(source.start, float(source.start + source.duration)) for source in unplayed] == [
        (0, 2),
        (5, project.durations["take"]),
    ]
    assert {video_range.clip.index for video_range in video_ranges} == {clips[0].index}


def test_visible_video_is_requested_and_hidden_video_is_not(project):
    project.add_take("music", make_timed_words("No.", 100), faces=[], ambience=-30)
    project.record("take", project.words["take"], ambience=-30)
    end = project.durations["take"]
    hidden, cutaway = project.clip("V1", "take"), project.clip("V2", "take")
    b_roll = project.clip("V1", "music", end, 0, 60)
    clips = [
        hidden,
        cutaway,
        b_roll,
        project.clip("A1", "take"),
        project.clip("A1", "music", end, 0, 60),
    ]
    assert project.run_analysis(
        clips, project.write_transcript(f"{FIRST_LINE} {SECOND_LINE}")
    ).words
    requested_indices = {clip.index for clip, _ in project.requested_ranges if clip.is_video}
    assert requested_indices == {cutaway.index, b_roll.index}


@pytest.mark.parametrize("has_cutaway", [False, True])
def test_the_map_gives_words_the_speakers_lips_even_under_a_cutaway(project, has_cutaway):
    words = project.words["take"]
    project.record("take", words, faces=[make_timed_words(f"{SECOND_LINE} {FIRST_LINE}"), words])
    project.add_take("scenery", words, faces=[])
    clips = [
        *project.make_linked_clips("take"),
        *[project.clip("V2", "scenery", 1, 0, 2)] * has_cutaway,
    ]
    edit_list = make_edit_list(clips)
    features = project.extract(edit_list, clips)
    tracks = classify_tracks(features, Roles.from_settings(edit_list, Settings()), {})
    speech = Interval(words[0].start, words[9].end)
    lips = build_dialogue_map(features, tracks, ignore_progress).get_speaker_lips(
        features, (1,), speech, Interval.from_seconds(*speech)
    )
    assert set(lips.sample_poses(get_frame_times(*speech))[:, 0]) == {500}


def test_features_survive_serialization():
    ratios, poses = np.ones((8, 3), np.float16), np.ones((2, 4), np.float16)
    face = FaceFeatures(3, ratios, poses, np.zeros((2, 20, 2), np.float16))
    for features in (
        AudioFeatures(ratios, ratios[:, 0]),
        AudioFeatures(ratios, ratios[:, 0], substitute_channel=(0, 1)),
        VideoFeatures((face, replace(face, embeddings=poses)), cut_frames=(1,)),
    ):
        assert repr(deserialize_features(serialize_features(features))) == repr(features)
