"""The dialogue map and the verdict on original audio, on synthetic features."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import synthetic_features
from tests.helpers.synthetic_features import FakeFeatureExtractor, make_timed_words

SCENE_TEXT = (
    "Maybe we should move the big farm away by Friday. My brother promised to bring a map. "
    "Seventeen quick zebras crossed the frozen creek. Nobody believed a word of that story. "
    "Please put the blue vase back on the shelf. We never found out who opened the gate."
)
UNRELATED_TEXT = (
    "Those children always shout when the tide comes in, which is why the old fisherman moved "
    "north. Her uncle sells leather shoes, ladders and garden chairs at the market each Sunday, "
    "and he says that the weather has never been quite as cold as it was during this last autumn."
)
WORDS = make_timed_words(SCENE_TEXT, start=16)
START, END = WORDS[0].start, WORDS[-1].end
LINE_ENDS = [word.end for word in WORDS if word.text.endswith(".")]


def shift_words(words, seconds, scale=1.0):
    return [word.shift_times(seconds, scale) for word in words]


def check_track(audio_words=WORDS, faces=(WORDS,), scale=80, yaw=0, **options):
    extractor = FakeFeatureExtractor()
    extractor.record("picture", faces=faces, scale=scale, yaw=yaw)
    extractor.record("sound", audio_words)
    clips = [extractor.clip("V1", "picture", 0, 0, 56), extractor.clip("A1", "sound", 0, 0, 56)]
    (track,) = extractor.check(clips, **options)
    return track


def get_kinds(findings):
    return [finding.kind for finding in findings]


def test_audio_in_sync_passes_with_no_text():
    track = check_track()
    assert (track.verdict, track.faults, track.notes, track.sound_late_ms) == ("pass", (), (), 0)
    assert [line.end for line in track.lines] == pytest.approx(LINE_ENDS, abs=0.05)
    assert {(line.view, line.text, line.score > 80) for line in track.lines} == {
        ("on screen", "", True)
    }


@settings(max_examples=12)
@given(st.integers(-14_000, 14_000).filter(lambda offset_ms: not -130 < offset_ms < 225))
def test_an_offset_of_any_size_is_measured_and_reported_once(offset_ms):
    track = check_track(shift_words(WORDS, offset_ms / 1000))
    assert (track.verdict, get_kinds(track.faults)) == ("fail", ["offset"])
    assert track.sound_late_ms == pytest.approx(offset_ms, abs=15)
    assert all(line.score < 50 and not line.findings for line in track.lines)


def test_limits_are_settings_and_differ_early_and_late():
    late_words, early_words = shift_words(WORDS, 0.17), shift_words(WORDS, -0.17)
    assert (check_track(late_words).verdict, get_kinds(check_track(late_words).notes)) == (
        "pass",
        ["offset"],
    )
    assert (
        check_track(early_words).verdict
        == check_track(late_words, limit_late=100).verdict
        == "fail"
    )
    assert check_track(early_words, limit_early=200).verdict == "pass"
    assert check_track(shift_words(WORDS, 0.06), limit_late=40).verdict == "fail"


@pytest.mark.parametrize(("stretch", "cause"), [(25 / 24, "24 against 25"), (0.98, "runs ahead")])
def test_drift_is_measured_with_its_cause(stretch, cause):
    track = check_track(shift_words(WORDS, START * (1 - stretch), stretch))
    (fault,) = track.faults
    assert (fault.kind, track.sound_late_ms, cause in fault.text) == ("drift", None, True)
    assert track.drift_ms_per_minute == pytest.approx(60_000 * (1 - 1 / stretch), rel=0.15)


def test_discontinuity_is_not_drift_and_lowers_only_later_scores():
    midpoint = LINE_ENDS[2]
    track = check_track([word.shift_times(0.32 * (word.start > midpoint)) for word in WORDS])
    (fault,) = track.faults
    assert (fault.kind, fault.late_ms) == ("step", 320)
    assert midpoint - 0.5 < fault.start < midpoint + 1.5
    assert [line.score > 50 for line in track.lines if line.duration > 1] == [True] * 3 + [
        False
    ] * 3


def test_two_lines_with_different_offsets_are_no_drift():
    lines = make_timed_words("Move the big map.", 16), make_timed_words("Bring my blue vase.", 22.5)
    track = check_track(lines[0] + shift_words(lines[1], 0.27), faces=[lines[0] + lines[1]])
    assert get_kinds(track.faults) == ["step"]


def test_dropout_interval_is_located():
    track = check_track([word for word in WORDS if not LINE_ENDS[1] < word.start < LINE_ENDS[2]])
    (fault,) = track.faults
    assert fault.kind == "dropout"
    assert (fault.start, fault.end) == pytest.approx((LINE_ENDS[1] + 0.6, LINE_ENDS[2]), abs=0.1)


def test_mismatched_audio_fails():
    track = check_track(make_timed_words(UNRELATED_TEXT, start=16))
    assert "other_picture" in get_kinds(track.faults)
    assert (track.score < 25, track.sound_late_ms) == (True, None)


def test_a_short_wrong_line_that_is_cut_to_its_shot_is_scored_beside_good_clips():
    extractor, words = FakeFeatureExtractor(), make_timed_words(UNRELATED_TEXT, start=16)
    extractor.record("take", WORDS)
    extractor.record("other", words)
    clips = [extractor.clip(track, "take", 0, 15, 25) for track in ("V1", "A1")]
    clips += [extractor.clip("V1", "take", 25, 16, 2), extractor.clip("A1", "other", 25, 16, 2)]
    (track,) = extractor.check(clips)
    scores = [line.score for line in track.lines if line.start >= 25]
    assert scores and all(score is not None and score < 25 for score in scores)


def test_silent_track_fails_while_lips_speak():
    assert get_kinds(check_track([]).faults) == ["dropout"]


@pytest.mark.parametrize(
    ("options", "visibility", "cause"),
    [
        ({"faces": []}, "off screen", "No face"),
        ({"faces": [[]]}, "off screen", "a listener"),
        ({"faces": [[]], "scale": 9}, "not visible", "too small"),
    ],
)
def test_speech_without_a_usable_speaker_is_unscored_and_unchecked(options, visibility, cause):
    track = check_track(**options)
    assert (track.verdict, track.score, cause in track.reason) == ("unchecked", None, True)
    assert {line.view for line in track.lines} == {visibility}


def test_small_face_can_confirm_audio_but_not_reject_it():
    assert check_track(scale=14).verdict == "pass"
    mismatched = check_track(make_timed_words(UNRELATED_TEXT, start=16), scale=14)
    assert mismatched.verdict != "pass"
    assert "other_picture" not in get_kinds(mismatched.faults)
    assert any("small" in (line.reason or "") for line in mismatched.lines)


def test_turned_speaking_face_detects_mismatched_audio():
    assert check_track(yaw=50).verdict == "pass"
    assert "other_picture" in get_kinds(
        check_track(make_timed_words(UNRELATED_TEXT, start=16), yaw=50).faults
    )


@pytest.mark.parametrize(("scale", "visibility"), [(80, "on screen"), (30, "not visible")])
def test_unreadable_mouth_motion_scores_poorly_only_in_a_close_up(monkeypatch, scale, visibility):
    def make_ambiguous_ratios(words):
        return np.full_like(original_function(words), -0.4)

    original_function = synthetic_features._make_lip_ratios
    monkeypatch.setattr(synthetic_features, "_make_lip_ratios", make_ambiguous_ratios)
    track = check_track(scale=scale)
    assert (track.verdict, {line.view for line in track.lines}) == ("unchecked", {visibility})
    assert track.score < 25 if visibility == "on screen" else track.score is None


def test_each_line_is_assigned_to_its_speaking_face():
    first_words = [word for word in WORDS if word.end <= LINE_ENDS[2]]
    track = check_track(
        faces=[WORDS[len(first_words) :], first_words, make_timed_words(UNRELATED_TEXT, start=16)]
    )
    assert [line.mouth[0] for line in track.lines] == [500] * 3 + [200] * 3


@pytest.mark.parametrize("cutaway", [[], make_timed_words(UNRELATED_TEXT, start=0)])
def test_a_cutaway_is_off_screen_whether_it_listens_or_talks(cutaway):
    extractor = FakeFeatureExtractor()
    extractor.record("take", WORDS)
    extractor.record("cutaway", cutaway)
    clips = [extractor.clip(track, "take", 0, 0, 40) for track in ("V1", "A1")]
    (track,) = extractor.check([*clips, extractor.clip("V2", "cutaway", START + 1.5, 1, 1.2)])
    (unscored,) = (line for line in track.lines if line.score is None and line.duration > 0.5)
    assert (unscored.view, unscored.start) == (
        "off screen",
        pytest.approx(START + 1.5, abs=0.05),
    )
    assert (track.verdict, track.score) == ("pass", pytest.approx(check_track().score, abs=2))


def test_each_recording_has_its_own_offset_and_razor_cuts_do_not_split_it():
    extractor = FakeFeatureExtractor()
    extractor.record("take", WORDS)
    video_clips = [extractor.clip("V1", "take", start, 15, 25) for start in (0, 25)]
    audio_clips = [
        extractor.clip("A1", "take", 25 + start, 14.5 + start, 5) for start in range(0, 25, 5)
    ]
    (track,) = extractor.check(
        [*video_clips, extractor.clip("A1", "take", 0, 15, 25), *audio_clips]
    )
    assert [(offset.start, round(offset.late_ms)) for offset in track.offsets] == [
        (0, 0),
        (25, 500),
    ]
    assert [(fault.kind, fault.start, fault.end) for fault in track.faults] == [("offset", 25, 50)]


def test_transcript_adds_line_text_and_changes_no_score():
    extractor = FakeFeatureExtractor()
    extractor.record("take", WORDS)
    video_clip = extractor.clip("V1", "take", 0, 10, 30)
    (entry,) = extractor.analyse(
        [video_clip, extractor.clip("A1", "take", 0, 10, 30, transcript=SCENE_TEXT)]
    )[0].sync
    assert " ".join(line.text for line in entry.lines) == SCENE_TEXT
    assert [line.score for line in entry.lines] == [line.score for line in check_track().lines]
    assert [line.end for line in entry.lines] == pytest.approx(LINE_ENDS, abs=0.05)


def test_fail_under_fails_a_track_by_its_worst_line():
    track = check_track(shift_words(WORDS, 0.19), fail_under=80)
    assert (track.verdict, get_kinds(track.faults)) == ("fail", ["low_score"])
