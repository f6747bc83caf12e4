"""Each track has one role, which words and sync share. Features are synthetic."""

import random

import pytest

from otio_vfa import Settings
from otio_vfa.core.interval import Interval
from otio_vfa.dialogue.classification import classify_tracks
from otio_vfa.dialogue.dub_timing import compute_dub_timing_log_odds
from otio_vfa.dialogue.roles import Roles
from otio_vfa.dialogue.tracks import TrackRole
from tests.helpers.builders import FIRST_LINE, SECOND_LINE
from tests.helpers.fake_project import FakeProject
from tests.helpers.synthetic_dubs import ENGLISH, FRENCH, ORIGINAL, make_dub_words
from tests.helpers.synthetic_features import make_edit_list, make_timed_words

FIRST_TEXT = f"{FIRST_LINE} Nobody ever swims in that dark lake at night."
SECOND_TEXT = f"{SECOND_LINE} Could you please shut the window behind the piano?"


@pytest.fixture
def project(tmp_path, monkeypatch):
    return FakeProject(tmp_path, monkeypatch)


def get_texts(words):
    return sorted(word.text for word in words)


def test_roles_come_from_the_audio_alone(project):
    recordings = {"boom": ORIGINAL, "lavalier": ORIGINAL, "french": make_dub_words(), "music": []}
    recordings["interjection"] = make_timed_words("Wait a moment please.", 8.1)
    clips = []
    for index, (name, words) in enumerate(recordings.items(), 1):
        project.record(name, words)
        project.durations[name] = 36
        clips.append(project.clip(f"A{index}", name, language=None))
    edit_list = make_edit_list(clips)
    tracks = classify_tracks(
        project.extract(edit_list, clips), Roles.from_settings(edit_list, Settings()), {}
    )
    assert [track.role for track in tracks.values()] == [
        TrackRole.ORIGINAL,
        TrackRole.MICROPHONE,
        TrackRole.DUB,
        TrackRole.MUSIC,
        TrackRole.ORIGINAL,
    ]


def test_the_lips_tell_the_original_from_an_undeclared_dub_on_the_first_track(project):
    project.add_take("film", ORIGINAL)
    project.add_take("french", make_dub_words())
    clips = [project.clip("V1", "film"), project.clip("A1", "french"), project.clip("A2", "film")]
    result = project.run_analysis(clips)
    assert [track.is_original for track in result.tracks] == [False, True]
    assert get_texts(result.words) == get_texts(ORIGINAL)


@pytest.mark.parametrize("text_source", ["takes", "script", "whisper"])
@pytest.mark.parametrize("seed", range(4))
def test_overlapping_speakers_on_two_tracks_are_both_timed_in_full(project, seed, text_source):
    """Seed 0 starts them together. The second speaker is off screen for odd seeds."""
    generator = random.Random(f"{seed} {text_source}")
    first_words = make_timed_words(FIRST_TEXT)
    second_words = make_timed_words(
        SECOND_TEXT, 0.5 + generator.uniform(0, 5) * bool(seed), pace=generator.uniform(0.8, 1.4)
    )
    project.add_take(
        "first", first_words, faces=[first_words] if seed % 2 else [first_words, second_words]
    )
    project.add_take("second", second_words)
    clips = [*project.make_linked_clips("first"), project.clip("A2", "second")]
    texts = {
        "takes": [
            project.write_transcript(FIRST_TEXT, "first"),
            project.write_transcript(SECOND_TEXT, "second"),
        ],
        "script": [project.write_transcript(f"{FIRST_TEXT}\n{SECOND_TEXT}")],
        "whisper": [],
    }
    result = project.run_analysis(clips, *texts[text_source])
    assert get_texts(result.words) == get_texts([*first_words, *second_words])
    assert not result.untimed
    assert [(track.is_original, track.faults) for track in result.tracks] == [(True, ())] * 2


def test_a_second_microphone_with_no_transcript_adds_no_words(project):
    project.add_take("boom", FIRST_TEXT)
    project.add_take("lavalier", make_timed_words(FIRST_TEXT, 0.56))
    result = project.run_analysis([project.clip("A1", "boom"), project.clip("A2", "lavalier")])
    assert get_texts(result.words) == get_texts(project.words["boom"])


@pytest.mark.parametrize("declared", [(), ("A2",), ("A2=fr",)])
def test_a_dubs_script_is_not_timed_on_the_original(project, declared):
    """The original quotes one line of the dub, which simulates a spurious match."""
    original = [*ORIGINAL, *make_timed_words(FRENCH[1], 32, "fr")]
    project.add_take("film", original)
    project.add_take("french", make_dub_words())
    clips = [
        *project.make_linked_clips("film", language=None),
        project.clip("A2", "french", language=None),
    ]
    result = project.run_analysis(clips, project.write_transcript("\n".join(FRENCH)), dub=declared)
    assert all(word.is_transcribed for word in result.words)
    assert " ".join(line.text for line in result.lines).startswith(" ".join(ENGLISH))
    assert not result.untimed
    dub_words = [word for line in result.tracks[1].lines for word in line.words]
    assert [word.text for word in dub_words if not word.is_transcribed] == " ".join(FRENCH).split()


def draw_phrases(generator, count=12):
    phrases, time = [], 0.0
    for _ in range(count):
        start = time + generator.uniform(0.4, 2)
        phrases.append(Interval(start, time := start + generator.uniform(0.8, 4)))
    return phrases


@pytest.mark.parametrize("seed", range(20))
def test_phrase_timing_tells_a_displaced_dub_from_an_independent_speaker(seed):
    generator = random.Random(seed)
    original, lag = draw_phrases(generator), generator.uniform(-2, 2)
    dubbed = [
        Interval(*(time + lag + generator.gauss(0, 0.12) for time in phrase)) for phrase in original
    ]
    assert compute_dub_timing_log_odds(dubbed, original) > 5
    assert compute_dub_timing_log_odds(draw_phrases(generator), original) < 2
