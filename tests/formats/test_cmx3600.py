"""EDLs from editors that OTIO's adapter alone would misread or reject."""

import opentimelineio as otio
import pytest

from otio_vfa import Settings, annotate_file

FIRST_EVENT = "001  R1 V C 10:00:00:00 10:00:02:00 01:00:00:00 01:00:02:00\n"
DISSOLVE_EVENT = (
    "002  R1 V C     10:00:02:00 10:00:02:00 01:00:02:00 01:00:02:00\n"
    "002  R2 V D 012 11:00:00:00 11:00:03:00 01:00:02:00 01:00:05:00\n"
)


@pytest.fixture
def read_items(tmp_path):
    def read_track_items(events, rate=25):
        (tmp_path / "a.edl").write_text(f"TITLE: a\n{events}")
        (track,) = annotate_file(tmp_path / "a.edl", settings=Settings(rate=rate)).timeline.tracks
        return list(track)

    return read_track_items


def get_speeds(clip):
    return [effect.time_scalar for effect in clip.effects]


@pytest.mark.parametrize("fps", [50, -25])
def test_a_speed_applies_although_source_and_record_durations_are_equal(read_items, fps):
    (clip,) = read_items(f"{FIRST_EVENT}M2   R1  {fps:05.1f}  10:00:00:00\n")
    assert (get_speeds(clip), clip.duration().value) == ([fps / 25], 50)


def test_a_speed_in_drop_frame(read_items):
    (clip,) = read_items(
        "001  R1 V C 10:00:00;00 10:00:02;00 01:00:00;00 01:00:02;00\nM2   R1  059.9  10:00:00;00\n",
        29.97,
    )
    assert get_speeds(clip) == pytest.approx([2], abs=0.01)


def test_a_dissolves_comments_and_speeds_go_to_the_clip_that_they_describe(read_items):
    comments = (
        "M2   R1  050.0  10:00:02:00\n* FROM CLIP NAME: a.mov\n* FROM CLIP: /m/a.mov\n"
        "* TO CLIP NAME: b.mov\n* TO CLIP: /m/b.mov\n"
    )
    _, transition, clip = read_items(FIRST_EVENT + DISSOLVE_EVENT + comments)
    assert isinstance(transition, otio.schema.Transition)
    assert (clip.name, clip.media_reference.target_url, get_speeds(clip)) == (
        "b.mov",
        "/m/b.mov",
        [],
    )


def test_a_track_may_start_with_a_fade(read_items):
    (clip,) = read_items(
        DISSOLVE_EVENT.replace("R1", "BL") + "* FROM CLIP NAME: Black\n* TO CLIP NAME: b.mov\n"
    )
    assert (clip.name, clip.source_range.start_time.to_timecode()) == ("b.mov", "11:00:00:00")
