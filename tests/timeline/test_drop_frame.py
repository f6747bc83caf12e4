"""A timeline keeps its timecode's counting through every reader and export, at any start."""

from fractions import Fraction
from pathlib import Path
from random import Random

import aaf2
import opentimelineio as otio
import pytest

from otio_vfa import Settings
from otio_vfa.core.timecode import Timebase
from otio_vfa.formats.fcp7.exporter import export_premiere_xml
from otio_vfa.formats.fcpxml.writer import export_fcpxml
from otio_vfa.timeline.media_clips import build_edit_list
from otio_vfa.timeline.media_properties import store_media_properties
from otio_vfa.timeline.metadata import _build_source_clock
from otio_vfa.timeline.source_files import read_source_file
from otio_vfa.workflows.inputs import open_input
from otio_vfa.workflows.match_recordings import _read_source_files
from tests.helpers.blank_media import write_blank_media
from tests.helpers.builders import make_gap, make_time_range, make_timeline, save_otio
from tests.timeline.test_midnight import write_op_atom

RATE = Fraction(30_000, 1001)
COUNTINGS = pytest.mark.parametrize("drop_frame", [True, False])


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_timebase(path, **settings):
    return open_input(path, Settings(**settings)).flat_timelines[0].timebase


def write_timeline(start=0, media_timecode=None):
    """Write a cut whose one clip plays after two minutes."""
    write_blank_media(Path("a.mov"), 10, timecode=media_timecode, rate=RATE)
    source_range = make_time_range(
        Timebase(RATE).parse_timecode(media_timecode or "") or 0, 10, RATE
    )
    clip = otio.schema.Clip("a", otio.schema.ExternalReference("a.mov", source_range), source_range)
    return save_otio(make_timeline(start, RATE, V1=[make_gap(3600, RATE), clip]), Path("cut.otio"))


@COUNTINGS
def test_a_round_start_gives_the_counting(drop_frame, caplog):
    random = Random(0)
    for _ in range(10):
        timecode = f"{random.randint(1, 23):02}:{random.randrange(0, 60, 10):02}:00:00"
        expected = Timebase(
            RATE, Timebase(RATE, 0, drop_frame).parse_timecode(timecode), drop_frame
        )
        assert read_timebase(write_timeline(expected.start)) == expected
    assert not caplog.records


@pytest.mark.parametrize(
    ("media_timecode", "expected"), [("10:00:00;00", True), ("10:00:00:00", False), (None, False)]
)
def test_a_start_at_zero_follows_the_media_and_says_so(media_timecode, expected, caplog):
    assert read_timebase(write_timeline(0, media_timecode)).drop_frame == expected
    (message,) = caplog.messages
    assert message.endswith("--non-drop-frame." if expected else " --drop-frame.")


@COUNTINGS
def test_the_chosen_counting_survives_every_format_that_is_read_back(drop_frame, caplog):
    opened = open_input(write_timeline(0, "10:00:00;00"), Settings(drop_frame=drop_frame))
    save_otio(opened.root, Path("copy.otio"))
    Path("a.mov").unlink()
    Path("copy.xml").write_text(export_premiere_xml(opened.root, Settings())[0].text)
    Path("copy.fcpxml").write_text(export_fcpxml(opened.root, Settings())[0].text)
    for path in ("copy.otio", "copy.xml", "copy.fcpxml"):
        assert read_timebase(path) == Timebase(RATE, 0, drop_frame)
    assert not caplog.records


@COUNTINGS
def test_source_timecode_counts_as_its_media_does(drop_frame):
    timecode = "10:01:10;05" if drop_frame else "10:01:10:05"
    settings = Settings(drop_frame=not drop_frame)
    opened = open_input(write_timeline(0, timecode), settings)
    (flat,) = opened.flat_timelines
    store_media_properties(flat, build_edit_list(flat, opened.linker, settings)[0], opened.linker)
    clock = _build_source_clock(flat.clips[0], flat.timebase)
    assert clock.timebase.format_time(clock.time_map.source_start) == timecode
    assert timecode in export_premiere_xml(opened.root, Settings())[0].text
    assert read_source_file(Path("a.mov")).edit.timebase.drop_frame == drop_frame


@COUNTINGS
def test_an_aaf_gives_the_counting(drop_frame):
    with aaf2.open("cut.aaf", "w") as file:
        file.content.mobs.append(mob := file.create.CompositionMob("cut"))
        mob.usage = "Usage_TopLevel"
        mob.create_picture_slot("30000/1001").segment.components.append(
            file.create.Filler("picture", 10)
        )
        slot = mob.create_timeline_slot("30000/1001")
        slot.segment = file.create.Timecode(30, drop_frame, 10)
        slot["PhysicalTrackNumber"].value = 1
    (flat,) = open_input("cut.aaf", Settings()).flat_timelines
    assert flat.timebase == Timebase(RATE, 0, drop_frame)


@COUNTINGS
def test_an_edl_counts_its_record_side_and_each_source_separately(drop_frame):
    def format_mode(is_drop_frame):
        return f"FCM: {'' if is_drop_frame else 'NON-'}DROP FRAME"

    random, record = Random(0), Timebase(RATE, 0, drop_frame)
    sources = [Timebase(RATE, random.randrange(10**6), random.random() < 0.5) for _ in range(8)]
    rows = ["TITLE: cut", format_mode(drop_frame)]
    for index, source in enumerate(sources):
        timecodes = [
            *map(source.format_timecode, (0, 2000)),
            *map(record.format_timecode, (2000 * index, 2000 * (index + 1))),
        ]
        event = f"{index + 1:03}  R{index} V C {' '.join(timecodes).replace(';', ':')}"
        rows += [format_mode(source.drop_frame), event]
    Path("cut.edl").write_text("\n".join(rows))
    (flat,) = open_input("cut.edl", Settings()).flat_timelines
    assert flat.timebase == record
    assert [
        (clip.time_map.span.start * RATE, clip.time_map.source_start * RATE) for clip in flat.clips
    ] == [(2000 * index, source.start) for index, source in enumerate(sources)]


@pytest.mark.parametrize("rate", [Fraction(25), Fraction(24_000, 1001)])
def test_match_reads_op_atom_timecode_at_the_rate_of_the_video(rate):
    paths = [write_op_atom(Path("a.mxf"), "10:00:00:12"), Path("a.mov")]
    write_blank_media(paths[1], 10, timecode="10:00:00:12", rate=rate)
    audio, video = _read_source_files(paths)[0].values()
    assert audio.timecode == video.timecode > 0
