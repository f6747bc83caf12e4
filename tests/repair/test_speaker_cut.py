"""Cutting to the speaker, on synthetic features."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

from otio_vfa.core.interval import Interval
from otio_vfa.core.progress import ignore_progress
from otio_vfa.dialogue.angles import AngleSpeech
from otio_vfa.repair.match.options import CutOptions, MatchOptions
from otio_vfa.repair.match.results import Match, Placement
from otio_vfa.repair.match.speaker_cut import plan_speaker_cut
from otio_vfa.repair.match.takes import group_takes
from otio_vfa.workflows.recording_matching import match_source_files
from otio_vfa.workflows.speaker_cut import cut_takes
from tests.helpers.builders import FIRST_LINE, SECOND_LINE, UNSPOKEN_LINE
from tests.helpers.synthetic_features import FakeFeatureExtractor, make_timed_words
from tests.repair.test_match import make_source_file

RATE, SECONDS = Fraction(25), 20
ANNA = make_timed_words(FIRST_LINE, 0.5) + make_timed_words(UNSPOKEN_LINE, 11)
BEN = make_timed_words(SECOND_LINE, 5.5)
INTERRUPTION = make_timed_words(SECOND_LINE, 11)


@pytest.fixture(autouse=True)
def shorten_synthetic_files(monkeypatch):
    monkeypatch.setattr("tests.helpers.synthetic_features.FILE_DURATION_SECONDS", SECONDS)


def cut_synthetic_take(faces_by_camera, wide_name=None):
    """Return the camera that is shown 1 s into each of the three turns, and the warnings."""
    extractor = FakeFeatureExtractor()
    words = sorted(ANNA + BEN, key=lambda word: word.start)
    recording = make_source_file(extractor, "A1", "mix", words, SECONDS)
    cameras = [
        make_source_file(extractor, "V1", name, [], SECONDS, faces=faces)
        for name, faces in faces_by_camera.items()
    ]
    matches = {camera: Match(camera.path, (Placement(recording.path, 0),)) for camera in cameras}
    [take] = group_takes(matches, [(recording,)], RATE, MatchOptions())
    wide_paths = [camera.path.resolve() for camera in cameras if camera.path.name == wide_name]
    cuts = cut_takes([take], wide_paths, RATE, extractor, ignore_progress, CutOptions())
    names = [
        cameras[shot.angle_index].path.name
        for time in (1.5, 6.5, 12)
        for shot in cuts.shots.get(take, ())
        if shot.span.start <= time < shot.span.end
    ]
    return names, " ".join(cuts.warnings)


@pytest.mark.parametrize(
    ("faces_by_camera", "wide_name", "expected"),
    [
        ({"anna": [ANNA], "ben": [BEN]}, None, ["anna", "ben", "anna"]),
        ({"anna": [ANNA], "profile": []}, None, ["anna", "profile", "anna"]),
        ({"wide": [ANNA, BEN], "anna": [ANNA], "ben": [BEN]}, None, ["anna", "ben", "anna"]),
        ({"wide": [ANNA, BEN], "anna": [ANNA]}, None, ["anna", "wide", "anna"]),
        (
            {"anna": [ANNA], "ben": [BEN + INTERRUPTION], "wide": [ANNA, BEN + INTERRUPTION]},
            None,
            ["anna", "ben", "wide"],
        ),
        ({"anna": [ANNA], "ben": [BEN + INTERRUPTION], "far": []}, "far", ["anna", "ben", "far"]),
        ({"anna": [ANNA], "again": [ANNA], "far": []}, "far", ["anna", "far", "anna"]),
    ],
)
def test_the_cut_shows_the_speaker_and_the_wide_angle_for_overlaps(
    faces_by_camera, wide_name, expected
):
    assert cut_synthetic_take(faces_by_camera, wide_name) == (expected, "")


def test_a_camera_that_is_out_of_sync_with_its_own_audio_still_shows_its_speaker():
    late_ben = make_timed_words(SECOND_LINE, 5.85)
    cameras = {"anna": [ANNA], "ben": [late_ben], "far": []}
    assert cut_synthetic_take(cameras, "far")[0] == ["anna", "ben", "anna"]


def test_without_a_wide_angle_an_overlap_shows_the_audible_speaker():
    names, warning = cut_synthetic_take({"anna": [ANNA], "ben": [BEN + INTERRUPTION]})
    assert names == ["anna", "ben", "anna"]
    assert "--wide" in warning


def test_a_take_with_no_visible_speech_is_not_cut():
    names, warning = cut_synthetic_take({"hands": [], "listener": [[]]})
    assert not names
    assert "no mouth is seen to speak" in warning


def test_silent_cameras_on_two_people_are_both_synced_by_their_lips():
    extractor = FakeFeatureExtractor()
    words = sorted(ANNA + BEN, key=lambda word: word.start)
    recording = make_source_file(extractor, "A1", "mix", words, SECONDS)
    cameras = [
        make_source_file(extractor, "V1", name, words, SECONDS)
        for name, words in (("anna", ANNA), ("ben", BEN))
    ]
    matches = match_source_files(cameras, [recording], extractor, ignore_progress).matches
    assert [result.sounds[0].start for result in matches] == pytest.approx([0, 0], abs=0.02)


@pytest.mark.parametrize("seed", range(12))
def test_a_cut_covers_the_take_with_long_enough_shots_of_rolling_cameras(seed):
    generator = np.random.default_rng(seed)
    rate = [Fraction(25), Fraction(24000, 1001), Fraction(50)][seed % 3]
    min_shot_seconds = generator.choice([0, 1.5, 3])
    speakers = np.repeat(generator.integers(-1, 3, 200), generator.integers(20, 300, 200))[:3000]
    speech = AngleSpeech(speakers >= 0, speakers, np.zeros(3000, bool), frozenset(), True)
    spans = [
        Interval(int(start * rate) / rate, int(end * rate) / rate)
        for start, end in ((0, 20), (generator.uniform(4, 15), 30), (generator.uniform(0, 9), 26))
    ]
    shots = plan_speaker_cut(speech, spans, rate, CutOptions(min_shot_seconds))
    assert (shots[0].span.start, shots[-1].span.end) == (0, spans[1].end)
    for previous, shot in pairwise(shots):
        assert previous.span.end == shot.span.start
        assert previous.angle_index != shot.angle_index
    for shot in shots:
        assert shot.span.duration >= min_shot_seconds
        assert shot.span & spans[shot.angle_index] == shot.span


def test_a_cut_precedes_the_next_speaker_and_a_short_reply_gets_none():
    speakers = np.repeat([0, 1, 0, -1, 1], [400, 30, 370, 200, 300])
    speech = AngleSpeech(speakers >= 0, speakers, np.zeros(1300, bool), frozenset(), True)
    shots = plan_speaker_cut(speech, [Interval(Fraction(0), Fraction(13))] * 2, RATE, CutOptions())
    assert [shot.angle_index for shot in shots] == [0, 1]
    assert shots[1].span.start == pytest.approx(9.75, abs=0.03)
