"""A dub's timing against the original and against the lips, on synthetic features."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otio_vfa.sync.pairing import pair_phrases
from tests.helpers.synthetic_dubs import LINES, ORIGINAL, STARTS, check_tracks, make_dub_words
from tests.helpers.synthetic_features import FakeFeatureExtractor, make_timed_words


def get_notes(track):
    return {
        index: [(finding.kind, finding.late_ms) for finding in line.findings]
        for index, line in enumerate(track.lines)
        if line.findings
    }


@pytest.mark.parametrize("has_original", [True, False])
def test_well_timed_dub_passes_regardless_of_lip_shapes(has_original):
    track = check_tracks(make_dub_words(), has_original=has_original)[-1]
    assert (track.verdict, track.score, track.is_original, get_notes(track)) == (
        "pass",
        100,
        False,
        {},
    )
    assert track.sound_late_ms == pytest.approx(0, abs=30)
    assert track.figures["shape"] < 0.2


def test_original_has_a_high_shape_correlation():
    assert check_tracks()[0].figures["shape"] > 0.7


@pytest.mark.parametrize("has_original", [True, False])
@pytest.mark.parametrize(
    ("change", "kind", "offset_ms"),
    [
        ((0.6, 0.6), "late", 600),
        ((-0.48, -0.48), "early", -480),
        ((0, 0.8), "runs_on", 800),
        ((0, -0.8), "ends_early", -800),
        ((0.6, 0), "starts_late", 600),
        ((-0.6, 0), "starts_early", -600),
    ],
)
def test_note_reports_direction_and_magnitude(change, kind, offset_ms, has_original):
    track = check_tracks(make_dub_words(line2=change), has_original=has_original)[-1]
    assert get_notes(track) == {2: [(kind, pytest.approx(offset_ms, abs=30))]}
    assert f"{abs(offset_ms) // 40} frames" in track.lines[2].findings[0].text
    assert track.lines[2].score < (50 if kind in ("late", "early") else 80)


@pytest.mark.parametrize("offset_seconds", [-0.6, 0.7, 1.9])
def test_constant_dub_offset_is_one_fault(offset_seconds):
    track = check_tracks(make_dub_words(offset_seconds))[1]
    assert ([fault.kind for fault in track.faults], get_notes(track)) == (["offset"], {})
    assert track.sound_late_ms == pytest.approx(1000 * offset_seconds, abs=30)
    assert track.score < 50


def test_a_dub_made_for_another_frame_rate_drifts():
    track = check_tracks([word.shift_times(0, 25 / 24) for word in make_dub_words()])[1]
    assert [fault.kind for fault in track.faults] == ["drift"]


@pytest.mark.parametrize("faces", [None, []])
def test_a_missing_line_fails_on_screen_or_off(faces):
    track = check_tracks(make_dub_words(line3=None), faces=faces)[1]
    (fault,) = track.faults
    assert (fault.kind, track.lines[3].score, track.score < 90) == ("missing", 0, True)
    assert (fault.start, fault.end) == pytest.approx((STARTS[3], LINES[3][-1].end), abs=0.05)


def test_silent_dub_is_one_fault():
    assert [fault.kind for fault in check_tracks([])[1].faults] == ["missing"]


def test_a_dub_inherits_off_screen_and_is_then_unchecked():
    track = check_tracks(make_dub_words(line2=(0.6, 0.6)), faces=[[]])[1]
    assert (track.verdict, track.score, get_notes(track)) == ("unchecked", None, {})
    assert {line.view for line in track.lines} == {"off screen"}


def test_speech_on_a_closed_mouth_fails():
    track = check_tracks(
        make_dub_words() + make_timed_words("Voilà une phrase de trop pour nous.", 32, "fr")
    )[1]
    assert [(fault.kind, round(fault.start)) for fault in track.faults] == [("closed_mouth", 32)]


def test_ranks_compare_dubs_and_exclude_the_original():
    ranks = [
        track.lines[2].rank
        for track in check_tracks(make_dub_words(line2=(0.6, 0.6)), make_dub_words())
    ]
    assert ranks == [None, (2, 2), (1, 2)]


def test_with_no_roles_a_translation_is_a_dub_and_a_second_microphone_is_not():
    assert [
        track.is_original for track in check_tracks(make_dub_words(), ORIGINAL, is_declared=False)
    ] == [
        True,
        False,
        True,
    ]


def test_single_line_on_an_undeclared_track_has_no_missing_faults():
    extractor = FakeFeatureExtractor()
    extractor.record("film", ORIGINAL)
    extractor.record("take", make_dub_words())
    clips = [extractor.clip(track, "film", 0, 0, 36) for track in ("V1", "A1")]
    _, take = extractor.check([*clips, extractor.clip("A2", "take", 11, 11, 5)])
    assert (take.verdict, len(take.lines)) == ("pass", 1)


PHRASE_LISTS = st.lists(st.floats(0.2, 6), max_size=30).map(
    lambda gaps: list(pairwise(sum(gaps[: index + 1]) for index in range(len(gaps))))[::2]
)


@given(PHRASE_LISTS, PHRASE_LISTS)
def test_pairing_keeps_every_phrase_once_and_in_order(reference, dub_phrases):
    pairs = pair_phrases(reference, dub_phrases)
    assert [phrase for group, _ in pairs for phrase in group] == reference
    assert [phrase for _, group in pairs for phrase in group] == dub_phrases
    assert pair_phrases(reference, reference) == [([phrase], [phrase]) for phrase in reference]
