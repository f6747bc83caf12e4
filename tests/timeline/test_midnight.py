"""Timecode that passes midnight, and the start times of files with no video."""

from fractions import Fraction

import av
import numpy as np
import pytest

from otio_vfa import Settings
from otio_vfa.core.interval import Interval
from otio_vfa.core.timecode import Timebase
from otio_vfa.formats.cmx3600 import read_edl
from otio_vfa.timeline.dub_placement import read_placement
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.linker import Linker
from otio_vfa.transcripts.transcript import Cue, Transcript
from otio_vfa.words.transcript_sources import normalize_cue_times
from otio_vfa.workflows.inputs import open_input
from tests.helpers.blank_media import (
    make_clip,
    read_edit_list,
    write_blank_media,
    write_blank_wav,
)
from tests.helpers.builders import make_time_range, make_timeline

TIMEBASES = [
    Timebase(Fraction(25)),
    Timebase(Fraction(24_000, 1001)),
    Timebase(Fraction(30_000, 1001)),
    Timebase(Fraction(30_000, 1001), drop_frame=True),
]


def write_op_atom(path, timecode):
    with av.open(str(path), "w", "mxf_opatom") as media:
        media.metadata["timecode"] = timecode
        stream = media.add_stream("pcm_s16le", 48_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 3 * 48_000), np.int16), "s16", "mono")
        frame.sample_rate, frame.pts = 48_000, 0
        media.mux([*stream.encode(frame), *stream.encode()])
    return path


@pytest.mark.parametrize("timebase", TIMEBASES)
@pytest.mark.parametrize("name", ["night.mov", "night.wav"])
def test_random_edl_events_around_midnight_keep_their_frames(tmp_path, timebase, name):
    random, rate, day = np.random.default_rng(0), timebase.rate, timebase.day_frame_count
    media_start = day - 90
    if name.endswith("wav"):
        write_blank_wav(tmp_path / name, 300 / rate, 1, media_start / rate)
    else:
        write_blank_media(tmp_path / name, 300, [1], timebase.format_timecode(media_start), rate)
    for _ in range(5):
        record_start = day - int(random.integers(1, 150))
        events, lines, cursor = [], [], record_start
        for number in range(1, 7):
            start, count = int(random.integers(0, 250)), int(random.integers(25, 50))
            frames = media_start + start, media_start + start + count, cursor, cursor + count
            timecodes = " ".join(map(timebase.format_timecode, frames))
            lines += [f"{number:03} AX A C {timecodes}", f"* FROM CLIP NAME: {name}"]
            events.append((cursor - record_start, count, start))
            cursor += count + int(random.integers(0, 3))
        root = read_edl("\n".join(lines), float(rate), Linker(tmp_path))
        edit_list, errors = read_edit_list(root, tmp_path)
        assert (errors, edit_list.timebase.start) == ({}, record_start)
        times = (
            (clip.span.start, clip.span.duration, clip.source.start)
            for clip in edit_list.audio_clips
        )
        assert [tuple(map(timebase.round_to_frame, event)) for event in times] == events


def test_an_edl_that_spans_a_working_day_does_not_pass_midnight(tmp_path):
    event = "00{} AX V C 00:00:00:00 00:00:01:00 {hour}:00:00:00 {hour}:00:01:00\n".format
    root = read_edl(event(1, hour="07") + event(2, hour="22"), 25, Linker(tmp_path))
    starts = [clip.time_map.span.start for clip in next(flatten_timeline(root)).clips]
    assert starts == [0, 15 * 3600]


@pytest.mark.parametrize("start", [30, 24 * 3600 * 25 + 30])
def test_an_otio_range_after_midnight_may_wrap_or_continue(tmp_path, start):
    write_blank_media(tmp_path / "a.mov", 200, timecode="23:59:58:00")
    available_range = make_time_range(24 * 3600 * 25 - 50, 200)
    root = make_timeline(V1=[make_clip("/moved/a.mov", start, 10, "a", available_range)])
    (clip,) = read_edit_list(root, tmp_path)[0].video_clips
    assert clip.source.start == Fraction(80, 25)


@pytest.mark.parametrize("timebase", TIMEBASES)
def test_a_timecode_after_midnight_follows_the_start(timebase):
    timebase = Timebase(timebase.rate, timebase.day_frame_count - 100, timebase.drop_frame)
    for frame in (-5, 0, 99, 100, 50_000):
        count = timebase.parse_timecode(timebase.format_timecode(frame))
        assert timebase.to_frame_index(count) == frame


@pytest.mark.parametrize("suffix", [".wav", ".mxf"])
def test_a_dub_that_starts_after_midnight_is_placed_with_certainty(tmp_path, suffix):
    video = write_blank_media(tmp_path / "a.mov", 300, [1], "23:59:56:00")
    dub = tmp_path / f"de{suffix}"
    write_blank_wav(dub, 3, 1, 2) if suffix == ".wav" else write_op_atom(dub, "00:00:02:00")
    opened = open_input(video, Settings(dub=(f"{dub}=de",)))
    dub_clip = opened.flat_timelines[0].clips[-1]
    assert (dub_clip.time_map.span.start, dub_clip.time_map.source_start) == (6, 2)
    assert read_placement(dub_clip.clip).is_certain


def test_an_edl_finds_its_range_in_op_atom_audio(tmp_path):
    write_op_atom(tmp_path / "a.mxf", "10:00:00:00")
    text = "001 AX A C 10:00:01:00 10:00:02:00 01:00:00:00 01:00:01:00\n* FROM CLIP NAME: a.mxf\n"
    (clip,) = read_edit_list(read_edl(text, 25, Linker(tmp_path)), tmp_path)[0].audio_clips
    assert clip.source.start == 1


def test_a_broadcast_wav_given_alone_starts_at_its_time_reference(tmp_path):
    opened = open_input(write_blank_wav(tmp_path / "a.wav", 2, 1, 36_000.5), Settings())
    assert opened.flat_timelines[0].timebase.format_timecode(0) == "10:00:00:13"
    assert opened.root.find_clips()[0].source_range.start_time.value == 900_013
    assert read_edit_list(opened.root, tmp_path)[0].audio_clips[0].source.start == 0


def test_a_scripts_times_continue_past_midnight():
    timebase = Timebase(Fraction(25), (24 * 3600 - 10) * 25)
    transcript = Transcript([Cue("One", 24 * 3600 - 8), Cue("Two", 5), Cue("Three", 9)])
    cues = normalize_cue_times(transcript, Interval(Fraction(0), Fraction(60)), timebase)
    assert [cue.start for cue in cues] == [2, 15, 19]
