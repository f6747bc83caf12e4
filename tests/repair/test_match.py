"""Matching shots with recordings."""

from fractions import Fraction

import numpy as np
import opentimelineio as otio
import pytest

from otio_vfa import OtioVfaError, Settings, match
from otio_vfa.core.interval import Interval
from otio_vfa.core.progress import ignore_progress
from otio_vfa.demo import voice
from otio_vfa.media.encoding import encode_media
from otio_vfa.media.wav import AudioBuffer, write_wav
from otio_vfa.repair.frames import slice_padded
from otio_vfa.repair.match.clock import ClockMap
from otio_vfa.repair.match.options import WaveformOptions
from otio_vfa.repair.match.source_file import SourceFile
from otio_vfa.repair.match.waveform import WaveformComparison
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.media_clips import build_edit_list as edit_of_timeline
from otio_vfa.workflows.inputs import create_linker
from otio_vfa.workflows.recording_matching import match_source_files
from tests.helpers.builders import FIRST_LINE, SECOND_LINE, UNSPOKEN_LINE
from tests.helpers.json_results import invoke_for_json
from tests.helpers.synthetic_features import FakeFeatureExtractor, make_edit_list, make_timed_words

TEN_PAST = 36_600  # seconds since midnight


@pytest.fixture(autouse=True)
def shorten_synthetic_files(monkeypatch):
    monkeypatch.setattr("tests.helpers.synthetic_features.FILE_DURATION_SECONDS", 40)


def make_source_file(extractor, track, name, words, seconds, timecode=0, **options):
    extractor.record(name, words, **options)
    clip = extractor.clip(track, name, 0, 0, seconds)
    return SourceFile(clip.source.path, make_edit_list([clip]), clip.span, Fraction(timecode))


def match_synthetic_shots(recording_words, *shots, timecode=0):
    """Each of `shots` is a list of words, or the keyword arguments of `make_source_file`."""
    extractor = FakeFeatureExtractor()
    recording = make_source_file(extractor, "A1", "roll", recording_words, 40, timecode)
    shots = [shot if isinstance(shot, dict) else {"words": shot} for shot in shots]
    files = [
        make_source_file(extractor, "V1", f"shot{index}", seconds=5, **shot)
        for index, shot in enumerate(shots)
    ]
    return match_source_files(files, [recording], extractor, ignore_progress).matches


def summarize_matches(matches):
    return [
        (result.method, *(round(placement.start, 1) for placement in result.sounds))
        for result in matches
    ]


def test_lips_match_only_their_audio():
    recording = make_timed_words(FIRST_LINE, 3.5) + make_timed_words(SECOND_LINE, 20.5)
    matches = match_synthetic_shots(
        recording,
        make_timed_words(SECOND_LINE),
        make_timed_words(UNSPOKEN_LINE),
        make_timed_words(FIRST_LINE),
    )
    assert summarize_matches(matches) == [("lips", 20), (None,), ("lips", 3)]
    assert "No recording" in matches[1].reason


def test_a_shot_may_start_before_the_recording():
    assert summarize_matches(
        match_synthetic_shots(make_timed_words(FIRST_LINE, 0.1), make_timed_words(FIRST_LINE, 1.1))
    ) == [("lips", -1)]


def test_takes_of_one_line_are_distinguished():
    paces = {2.5: 1.0, 12.5: 1.1, 22.5: 0.92}
    recording = [
        word
        for start, pace in paces.items()
        for word in make_timed_words(FIRST_LINE, start, pace=pace)
    ]
    matches = match_synthetic_shots(
        recording, *(make_timed_words(FIRST_LINE, pace=pace) for pace in paces.values())
    )
    assert summarize_matches(matches) == [("lips", 2), ("lips", 12), ("lips", 22)]


def test_another_take_is_not_matched_when_the_audio_is_missing():
    [result] = match_synthetic_shots(
        make_timed_words(FIRST_LINE, 2.5), make_timed_words(FIRST_LINE, pace=1.08)
    )
    assert not result.sounds
    assert result.candidates[0].start == pytest.approx(2, abs=0.3)


def test_two_cameras_share_a_take():
    matches = match_synthetic_shots(
        make_timed_words(FIRST_LINE, 9),
        make_timed_words(FIRST_LINE, 1),
        make_timed_words(FIRST_LINE, 0.5),
    )
    assert summarize_matches(matches) == [("lips", 8), ("lips", 8.5)]


def test_a_shot_is_not_matched_to_audio_that_fits_another_shot_better():
    matches = match_synthetic_shots(
        make_timed_words(FIRST_LINE, 9),
        make_timed_words(FIRST_LINE),
        make_timed_words(FIRST_LINE, pace=1.025),
    )
    assert summarize_matches(matches) == [("lips", 8.5), (None,)]


def test_a_line_with_the_same_rhythm_and_other_words_is_no_second_camera():
    text, other_text = "Maybe we move it.", "Maybe we take it."
    matches = match_synthetic_shots(
        make_timed_words(text, 9), make_timed_words(text), make_timed_words(other_text)
    )
    assert summarize_matches(matches) == [("lips", 8.5), (None,)]


def test_an_ambiguous_shot_lists_its_candidates_unless_timecode_decides():
    recording = make_timed_words(FIRST_LINE, 2.5) + make_timed_words(FIRST_LINE, 20.5)
    [result] = match_synthetic_shots(recording, make_timed_words(FIRST_LINE))
    assert not result.sounds
    assert sorted(round(candidate.start) for candidate in result.candidates[:2]) == [2, 20]
    shot_with_timecode = {"words": make_timed_words(FIRST_LINE), "timecode": TEN_PAST + 20}
    assert summarize_matches(
        match_synthetic_shots(recording, shot_with_timecode, timecode=TEN_PAST)
    ) == [("timecode", 20)]


def test_timecode_alone_is_used_unless_it_is_contradicted_or_has_no_clock():
    recording = make_timed_words(FIRST_LINE, 2.5)
    no_face = {"words": [], "faces": [], "timecode": TEN_PAST + 30}
    [result] = match_synthetic_shots(recording, no_face, timecode=TEN_PAST)
    assert summarize_matches([result]) == [("timecode", 30)]
    assert "only timecode" in result.reason
    shot_with_wrong_timecode = {"words": make_timed_words(FIRST_LINE), "timecode": TEN_PAST + 4}
    assert summarize_matches(
        match_synthetic_shots(recording, shot_with_wrong_timecode, no_face, timecode=TEN_PAST)
    ) == [("lips", 2), (None,)]
    assert summarize_matches(
        match_synthetic_shots(recording, no_face | {"timecode": 3600}, timecode=3600)
    ) == [(None,)]


@pytest.mark.parametrize("seed", range(5))
def test_the_waveform_delay_is_sample_accurate_and_a_clap_alone_is_not_enough(seed):
    generator = np.random.default_rng(seed)
    recording, noise = generator.normal(size=(2, 160_000))
    start_index = int(generator.integers(16_000, 80_000))

    def make_reader(samples):
        return lambda start, duration: slice_padded(
            samples, round(16e3 * start), round(16e3 * duration)
        )

    def find_peak(camera_audio):
        readers = make_reader(camera_audio), make_reader(recording)
        comparison = WaveformComparison(*readers, np.zeros(300), WaveformOptions())
        initial, interval = ClockMap(round(start_index / 16_000, 1)), Interval(0, 3)
        return comparison.estimate_clock_map(initial, interval, interval)

    peak = find_peak(2 * noise[:48_000] - recording[start_index:][:48_000])
    assert peak.clock_map == pytest.approx((start_index / 16_000, 1))
    noise[8000] = recording[start_index + 8000] = 500
    assert find_peak(noise[:48_000]) is None


@pytest.mark.slow
def test_a_directory_of_source_files_becomes_a_timeline(tmp_path):
    rate, generator = voice.SAMPLE_RATE, np.random.default_rng(0)
    recording = np.concatenate(
        [voice.synthesize_speech(line).samples for line in (FIRST_LINE, SECOND_LINE)]
    )
    for name, gain in (("boom", 1), ("lav", -0.5)):
        audio = AudioBuffer(gain * recording[:, None], rate, "mono", "pcm_s24le")
        write_wav(tmp_path / f"{name}.wav", audio, Fraction(TEN_PAST))
    grey, start_index = [np.full((32, 32, 3), 128, np.uint8)] * 75, 4 * rate + 123
    for name, start, timecode in (("a", rate, "10:10:01:00"), ("b", start_index, None)):
        camera_audio = slice_padded(recording, start, 3 * rate) + generator.normal(
            0, 0.01, 3 * rate
        )
        encode_media(
            tmp_path / f"{name}.mov", "mov", grey, audio=(camera_audio, rate), timecode=timecode
        )
    (tmp_path / "broken.mov").write_text("not a film")
    output = tmp_path / "synced.otio"
    invocation, entries = invoke_for_json("match", tmp_path, "--sound", tmp_path, "-o", output)
    entry_a, entry_b, broken = entries
    assert invocation.exit_code == 1
    assert (entry_a["method"], entry_b["method"], broken["sound"]) == ("timecode", "waveform", None)
    assert (entry_a["start"], entry_b["start"]) == pytest.approx((1, start_index / rate), abs=0.001)
    [flat] = flatten_timeline(otio.adapters.read_from_file(str(output)))
    edit, _ = edit_of_timeline(flat, create_linker(tmp_path, Settings()), Settings())
    audio_clips = [
        (clip.track_name, clip.span.start, round(float(clip.time_map.source_start), 3))
        for clip in edit.audio_clips
    ]
    start_b = round(start_index / rate, 3)
    assert audio_clips == [("A1", 0, 1), ("A1", 3, start_b), ("A2", 0, 1), ("A2", 3, start_b)]
    with pytest.raises(OtioVfaError, match="no picture to match"):
        match(tmp_path / "boom.wav", tmp_path / "a.mov")
