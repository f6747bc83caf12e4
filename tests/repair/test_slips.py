"""`--fix-sync` on real timelines with synthetic features."""

import csv
from dataclasses import replace
from fractions import Fraction
from itertools import combinations

import numpy as np
import opentimelineio as otio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otio_vfa import Settings
from otio_vfa.core.interval import Interval
from otio_vfa.core.sync_results import Offset
from otio_vfa.demo import voice
from otio_vfa.repair.slip.shifts import compute_shifts
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.media_clips import build_edit_list
from tests.helpers.builders import (
    FIRST_LINE,
    Shot,
    get_clip_metadata,
    invoke_cli,
    make_gap,
    make_time_range,
    make_timeline,
    measure_error_ms,
    save_otio,
)
from tests.helpers.json_results import invoke_for_json
from tests.helpers.repair_project import (
    CLIP_FRAMES,
    HANDLE_FRAMES,
    FakeRepairProject,
    make_clip,
    make_split_clips,
    shift_words,
)
from tests.helpers.synthetic_dubs import ENGLISH, ORIGINAL, STARTS
from tests.helpers.synthetic_features import (
    make_timed_words,
)

CUTS = st.sets(st.integers(1, CLIP_FRAMES - 1), max_size=3)


@settings(max_examples=4)
@given(st.integers(-300, 300).filter(lambda frames: abs(frames) > 1), CUTS, CUTS)
def test_microphones_and_razor_cuts_slip_together_and_lose_no_speech(
    offset_frames, cuts, other_cuts
):
    words = shift_words(ORIGINAL, offset_frames / 25)
    project = FakeRepairProject(boom=words, lav=words)
    slips = project.repair(
        A1=make_split_clips("boom", cuts), A2=make_split_clips("lav", other_cuts)
    )
    assert {*project.get_slip_frames("A1"), *project.get_slip_frames("A2")} == {offset_frames}
    assert (project.verdicts, {slip.refusal for slip in slips}) == (["pass", "pass"], {None})
    assert not any(
        left.overlaps(right) for left, right in combinations(project.get_source_ranges("A1"), 2)
    )
    assert not any(slip.cut_off_seconds for slip in slips)


@settings(max_examples=6)
@given(st.integers(-60, 60).filter(lambda frames: abs(frames) > 1), st.integers(0, 400))
def test_speech_that_a_slip_cuts_off_is_reported(offset_frames, start):
    words = shift_words(ORIGINAL, offset_frames / 25)
    project = FakeRepairProject(boom=words)
    (slip,) = project.repair(
        video_clips=[make_clip("picture", start, 300)], A1=[make_clip("boom", start, 300)]
    )
    (removed_range,) = Interval.from_seconds(
        (HANDLE_FRAMES + start) / 25, (HANDLE_FRAMES + start + 300) / 25
    ).subtract(project.get_source_ranges("A1"))
    lost_seconds = sum(
        (removed_range & Interval.from_seconds(word.start, word.end)).duration for word in words
    )
    assert slip.cut_off_seconds == pytest.approx(float(lost_seconds), abs=0.04)
    assert any("cuts off" in note for note in slip.notes) == bool(slip.cut_off_seconds)


@given(
    st.lists(
        st.tuples(st.floats(0.5, 20), st.floats(-9000, 9000), st.sampled_from([0, 0, 60, -2400])),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from([Fraction(25), Fraction(30000, 1001)]),
)
def test_shifts_never_repeat_audio_and_cut_on_frames(sections, frame_rate):
    boundaries = np.cumsum([0, *(seconds for seconds, _, _ in sections)]).tolist()
    offsets = [
        Offset(*boundaries[index : index + 2], offset_ms, 1, drift)
        for index, (_, offset_ms, drift) in enumerate(sections)
    ]
    take_span = Interval(Fraction(0), round(boundaries[-1] * frame_rate) / frame_rate)
    shifts = compute_shifts(
        offsets, [(1, 4), (4.5, 30), (31, 32)], lambda _, times: 0 * times, take_span, frame_rate
    )
    for left, right in combinations(shifts, 2):
        assert left.span.end <= right.span.start
        assert left.to_source_time(left.span.end) <= right.source_start
    for shift in shifts:
        assert shift.span & take_span == shift.span
        assert (
            (shift.span.start * frame_rate).denominator
            == (shift.span.end * frame_rate).denominator
            == 1
        )


@pytest.mark.parametrize("jump", [0.4, -0.32, 2.0])
def test_discontinuity_is_cut_in_a_pause_and_each_part_keeps_the_metadata(jump):
    words = shift_words([word.shift_times(jump * (word.start >= STARTS[3])) for word in ORIGINAL])
    project, audio_clip = (
        FakeRepairProject(boom=words, lav=words),
        make_clip("boom", fcp_xml={"@id": "clipitem-2"}),
    )
    audio_clip.markers.extend(
        otio.schema.Marker(str(index), make_time_range(HANDLE_FRAMES + index, 1))
        for index in (10, 700)
    )
    slips = project.repair(A1=[audio_clip], A2=[make_clip("lav")])
    assert project.get_slip_frames("A1") == project.get_slip_frames("A2") == [0, round(25 * jump)]
    assert (project.verdicts, [slip.cut_off_seconds for slip in slips]) == (["pass"] * 2, [0, 0])
    parts = project.root.tracks[1].find_clips()
    assert [part.metadata["fcp_xml"]["@id"] for part in parts] == ["clipitem-2"] * 2
    assert [[marker.name for marker in part.markers] for part in parts] == [["10"], ["700"]]


def test_a_clips_transcript_is_timed_once_although_the_clip_is_cut():
    words = shift_words([word.shift_times(0.4 * (word.start >= STARTS[3])) for word in ORIGINAL])
    project, text = (
        FakeRepairProject(boom=words),
        {"transcript": " ".join(ENGLISH), "language": "en"},
    )
    project.repair(A1=[make_clip("boom", otio_vfa=text)])
    edit_list = build_edit_list(
        next(flatten_timeline(project.root)), project, Settings(proxies=False)
    )[0]
    aligned_words = project.analyse([*edit_list.video_clips, *edit_list.audio_clips])[0].words
    assert [word.text for word in aligned_words] == [word.text for word in ORIGINAL]


def test_audio_dropped_mid_sentence_is_cut_there_and_not_at_the_next_pause():
    sentence = [word for word in ORIGINAL if STARTS[3] <= word.start < STARTS[4]]
    dropped = sentence[-3]
    later = [
        word.shift_times(dropped.start - dropped.end)
        for word in ORIGINAL
        if word.start >= dropped.end
    ]
    project = FakeRepairProject(boom=shift_words([*ORIGINAL[: ORIGINAL.index(dropped)], *later]))
    project.repair(A1=[make_clip("boom")])
    first, second = (audio_clip.span for audio_clip in project.audio_clips)
    assert (first.end, second.start) == pytest.approx((dropped.start, dropped.end), abs=0.15)


@pytest.mark.parametrize("stretch", [25 / 24, 0.98])
def test_drift_becomes_a_speed_change_that_is_continuous_across_a_razor_cut(stretch):
    project = FakeRepairProject(boom=shift_words(ORIGINAL, scale=stretch))
    slips = project.repair(A1=make_split_clips("boom", [400]))
    assert [slip.speed for slip in slips] == pytest.approx([stretch] * 2, abs=0.003)
    first, second = project.get_source_ranges("A1")
    assert first.end == pytest.approx(second.start, abs=1e-5)
    assert project.verdicts == ["pass"]
    assert abs(project.tracks[0].sound_late_ms) < 40


def test_a_microphone_that_is_never_on_screen_slips_with_the_take():
    words = shift_words(ORIGINAL, 0.4)
    project = FakeRepairProject(boom=words, lav=words, black=[])
    video_clips = [make_clip("picture", 0, 400), make_clip("black", 400)]
    project.repair(
        video_clips=video_clips, A1=[make_clip("boom")], A2=[make_gap(500), make_clip("lav", 500)]
    )
    assert project.get_slip_frames("A1") == project.get_slip_frames("A2") == [10]


def test_a_microphone_that_is_in_sync_is_unchanged():
    project = FakeRepairProject(
        {"boom": 99, "lav": 99}, boom=shift_words(ORIGINAL, 0.24), lav=shift_words(ORIGINAL)
    )
    project.repair(A1=[make_clip("boom")], A2=[make_clip("lav")])
    assert (project.get_slip_frames("A1"), project.get_slip_frames("A2")) == ([6], [0])


def test_music_is_unchanged_and_a_disabled_channel_is_slipped():
    project = FakeRepairProject(
        {"boom": 99, "stem": 99}, boom=shift_words(ORIGINAL, 0.4), stem=[], music=[]
    )
    (disabled := make_clip("boom")).enabled = False
    slips = project.repair(
        A1=[make_clip("boom")], A2=[disabled], A3=[make_clip("stem")], A4=[make_clip("music")]
    )
    assert [(slip.track, bool(slip.refusal)) for slip in slips] == [
        ("A1", False),
        ("A2", False),
        ("A3", True),
    ]
    starts = [
        item.source_range.start_time.value - HANDLE_FRAMES for item in project.root.find_clips()
    ]
    assert starts == [0, 10, 10, 0, 0]


def test_slip_is_trimmed_to_not_repeat_audio_after_a_jump_cut():
    project = FakeRepairProject(boom=shift_words(ORIGINAL, 0.4), black=[])
    video_clips = [make_clip("picture", 0, 400), make_clip("black", 400)]
    (slip,) = project.repair(
        video_clips=video_clips, A1=[make_clip("boom", 0, 400), make_clip("boom", 404, 400)]
    )
    first, second = project.get_source_ranges("A1")
    assert (slip.frames, first.end) == (10, second.start)


def test_missing_media_becomes_a_gap_unless_a_transition_blocks_the_slip():
    words, durations = shift_words(ORIGINAL, 0.4), {"boom": 48, "lav": 90}
    project = FakeRepairProject(durations, boom=words, lav=words, music=[])
    slips = project.repair(A1=make_split_clips("boom", [795]), A2=[make_clip("lav")])
    assert [item.duration().value for item in project.root.tracks[1]] == [790, 5, 5]
    assert any("disabled" in note for slip in slips for note in slip.notes)

    half = otio.opentime.RationalTime(5, 25)
    fade = otio.schema.Transition(in_offset=half, out_offset=half)
    slips = project.repair(A1=[make_clip("boom"), fade, make_clip("music")], A2=[make_clip("lav")])
    assert project.get_slip_frames("A2") == [0]
    assert ["'boom' on A1 has too little spare media" in slip.refusal for slip in slips] == [
        True
    ] * 2


def test_a_clip_in_a_trimmed_nest_keeps_its_hidden_ends():
    project = FakeRepairProject(boom=shift_words(ORIGINAL, 0.4))
    inner = otio.schema.Track("inner", [make_clip("boom", -50, 900)], kind="Audio")
    project.repair(A1=[otio.schema.Stack("nest", [inner], make_time_range(50, CLIP_FRAMES))])
    assert (inner[0].source_range, project.verdicts) == (
        make_time_range(HANDLE_FRAMES - 40, 900),
        ["pass"],
    )


def test_unrepairable_fault_is_reported():
    project = FakeRepairProject(
        boom=shift_words([word for word in ORIGINAL if not 11 < word.start < 16])
    )
    (unrepaired,) = project.repair(A1=[make_clip("boom")])
    assert (unrepaired.timecode[:8], project.get_slip_frames("A1")) == ("00:00:11", [0])
    assert unrepaired.refusal.startswith("no slip or speed change repairs this")


def test_a_take_that_follows_the_lips_only_in_part_is_listed_once():
    matching = [word.shift_times(0.4) for word in ORIGINAL[:8]]
    unrelated = make_timed_words(
        "Her uncle sells leather shoes and garden chairs. " * 6, matching[-1].end + 0.6
    )
    slips = FakeRepairProject(boom=shift_words(matching + unrelated)).repair(A1=[make_clip("boom")])
    (unrepaired,) = [slip for slip in slips if "no speech is heard" not in slip.refusal]
    assert "use `otio-vfa fit`" in unrepaired.refusal


def test_a_take_with_variable_tempo_is_not_cut():
    words, offset = [], 0.0
    for index, word in enumerate(ORIGINAL):
        stretch = (1.25, 1.0, 0.75, 1.25, 0.75)[index // 4 % 5]
        words.append(word.shift_times(offset + word.start * (1 - stretch), stretch))
        offset += (word.end - word.start) * (stretch - 1)
    slips = FakeRepairProject(boom=shift_words(words)).repair(A1=[make_clip("boom")])
    assert all(slip.refusal for slip in slips)


def test_mismatched_audio_is_not_slipped():
    project = FakeRepairProject(
        boom=shift_words(
            make_timed_words("Her uncle sells leather shoes and garden chairs. " * 8, 2)
        )
    )
    slips = project.repair(A1=[make_clip("boom")])
    assert (project.get_slip_frames("A1"), {bool(slip.refusal) for slip in slips}) == ([0], {True})


def test_the_command_repairs_real_media_and_lists_the_moves(shot, tmp_path):
    samples = np.roll(shot.speech.samples, voice.SAMPLE_RATE // 5)
    audio_clip = Shot.from_audio(tmp_path / "a.wav", replace(shot.speech, samples=samples))
    root = make_timeline(
        V1=[shot.clip()], A1=[audio_clip.clip(name="=late", transcript=FIRST_LINE)]
    )
    source = save_otio(root, tmp_path / "a.otio")
    invocation, (entry,) = invoke_for_json("annotate", source, "--fix-sync")
    assert "Slipped A1 =late" in invocation.stderr
    (slip,) = entry["slips"]
    assert (slip["clip"], slip["track"], slip["refusal"]) == ("=late", "A1", None)
    assert (slip["timecode"], slip["frames"]) == ("00:00:00:00", pytest.approx(5, abs=1))
    metadata = get_clip_metadata(otio.adapters.read_from_file(str(tmp_path / "a.annotated.otio")))[
        0
    ]
    assert abs(metadata["sync"][0]["sound_late_ms"]) <= 20
    assert metadata["sync"][0]["lines"][0]["findings"][0]["kind"] == "slipped"
    assert measure_error_ms(metadata, shot.words) < 50
    (row,) = csv.DictReader(
        (tmp_path / "a.annotated.moves.csv").read_text("utf-8-sig").splitlines()
    )
    assert (row["Clip"], row["Frames earlier"]) == ("'=late", str(slip["frames"]))


def test_a_repair_is_rejected_if_no_output_can_store_it(tmp_path):
    source = save_otio(make_timeline(), tmp_path / "a.otio")
    invocation = invoke_cli("annotate", source, "--fix-sync", "-o", tmp_path / "a.csv")
    assert (invocation.exit_code, "cannot hold the slips" in invocation.output) == (1, True)
    assert invoke_cli("annotate", source, "--fix-dubs").exit_code == 2
