"""Selection of a timeline's dialogue for adaptation, from a given analysis."""

from dataclasses import replace
from fractions import Fraction

import pytest

from otio_vfa import Settings
from otio_vfa.core.edit_list import EditList, MediaClip, TimeMap
from otio_vfa.core.interval import Interval
from otio_vfa.core.media_ranges import AudioRange, VideoRange
from otio_vfa.core.results import ClipResult, TimedLine
from otio_vfa.core.sync_results import Finding, Offset, SyncLine, TrackSync
from otio_vfa.core.timecode import Timebase
from otio_vfa.core.timings import TimedPhone, TimedWord
from otio_vfa.training.recording_analysis import build_edit_list
from otio_vfa.training.synced_dialogue import collect_synced_utterances, select_utterances

CLIP_START, CLIP_DURATION, VIDEO_START, AUDIO_START = map(Fraction, (100, 30, 10, 50))
LINE_STARTS = (2, 8, 14, 20)  # in seconds from the start of the clips
OFFSET = Offset(100, 130, 0, confidence=1)
TRACK = TrackSync(
    "A1",
    "en",
    tuple(SyncLine("", 100 + start, 102 + start, 90, view="on screen") for start in LINE_STARTS),
    is_original=True,
    track_id="A1",
    offsets=(OFFSET,),
)


@pytest.fixture(scope="module")
def collect(shot):
    """A function from tracks to the utterances of one video clip with separate audio."""

    def make_clip(index, source, speed):
        time_map = TimeMap(Interval(CLIP_START, CLIP_START + CLIP_DURATION), source.start, speed)
        return MediaClip(index, "", "", (1,), time_map, source, False, True, None, None)

    def collect_utterances(*tracks, speed=1):
        video = VideoRange(shot.path, Fraction(0), VIDEO_START, CLIP_DURATION)
        audio = AudioRange(shot.path.with_name("boom.wav"), Fraction(0), AUDIO_START, CLIP_DURATION)
        clips = [make_clip(0, video, Fraction(speed))], [make_clip(1, audio, Fraction(speed))]
        word = TimedWord("ma", (TimedPhone("m", 0, 1),))
        times = [float(VIDEO_START) + start for start in LINE_STARTS]
        lines = [TimedLine((word.shift_times(t), word.shift_times(t + 1)), "en") for t in times]
        results = {0: ClipResult("ok", lines=tuple(lines))}
        edit_list = EditList(Timebase(Fraction(25)), *clips, [])
        return list(collect_synced_utterances(edit_list, results, tracks))

    return collect_utterances


def list_line_starts(utterances):
    return [round(utterance.words[0].start - VIDEO_START, 2) for utterance in utterances]


@pytest.mark.parametrize(("offset_ms", "drift"), [(0, 0), (120, 0), (-1500, 0), (40, 600)])
def test_the_offset_is_removed_from_the_words_and_the_audio(collect, offset_ms, drift):
    offset = replace(OFFSET, late_ms=offset_ms, drift_ms_per_minute=drift)
    utterances = collect(replace(TRACK, offsets=(offset,)))
    expected = [start - (offset_ms + drift * start / 60) / 1000 for start in LINE_STARTS]
    assert list_line_starts(utterances) == pytest.approx(expected)
    audio_clips = build_edit_list(utterances, Settings()).audio_clips
    for utterance, clip, start in zip(utterances, audio_clips, LINE_STARTS, strict=True):
        assert clip.source.path.name == "boom.wav"
        audio_time = clip.source.start + utterance.relative_words[0].start
        assert audio_time == pytest.approx(AUDIO_START + start, abs=0.01)


def test_only_lines_that_follow_visible_lips_are_selected(collect):
    matched, listener, mismatched, unscored = TRACK.lines
    lines = (
        matched,
        replace(listener, view="off screen"),
        replace(mismatched, findings=(Finding("mismatch", 114, 116, ""),)),
        replace(unscored, score=None),
    )
    assert list_line_starts(collect(replace(TRACK, lines=lines))) == [2]


def test_dubs_uncertain_offsets_and_retimed_clips_are_not_selected(collect):
    assert not collect(replace(TRACK, is_original=False))
    assert not collect(replace(TRACK, offsets=(replace(OFFSET, confidence=0.6),)))
    assert not collect(TRACK, speed=2)


def test_repeated_video_is_selected_once_and_the_duration_is_limited(collect):
    utterances = collect(TRACK, TRACK)
    assert list_line_starts(select_utterances(utterances, 600)) == list(LINE_STARTS)
    assert list_line_starts(select_utterances(utterances, 6)) == [2, 14]
    assert select_utterances([], 600) == []
