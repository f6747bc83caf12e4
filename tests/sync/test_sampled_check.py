"""`check --sample` reports lines and offsets only for the video that it analysed."""

import json

import numpy as np
import pytest

from otio_vfa.core.sync_results import compute_mean_score
from tests.helpers.builders import FIRST_LINE, SECOND_LINE, invoke_cli, make_timeline, save_otio
from tests.helpers.synthetic_features import FakeFeatureExtractor, make_timed_words

DURATION_SECONDS = 240
RNG = np.random.default_rng(0)
VOCABULARY = f"{FIRST_LINE} {SECOND_LINE}".replace(".", "").split()
STARTS = np.cumsum(RNG.uniform(4.2, 7, 41)).tolist()
LINES = [
    make_timed_words(" ".join(RNG.choice(VOCABULARY, 10, replace=False)), start) for start in STARTS
]
WORDS = [word for line in LINES for word in line]


def run_check(audio_words=WORDS, dub_words=None, sample=1):
    """Return the track results, and the intervals of video that were analysed."""
    studio = FakeFeatureExtractor()
    for name, words in {"V1": WORDS, "A1": audio_words, "A2": dub_words or []}.items():
        studio.record(name, words)
    clips = [
        studio.clip(name, name, 0, 0, DURATION_SECONDS)
        for name in ("V1", "A1", "A2")[: 2 + bool(dub_words)]
    ]
    tracks = studio.check(clips, sample=sample, dub=("A2",) * bool(dub_words))
    analysed_ranges = {
        (float(interval.start), float(interval.end))
        for clip, interval in studio.requested_ranges
        if clip.is_video
    }
    return tracks, sorted(analysed_ranges)


def is_within(intervals, start, end, tolerance=0.01):
    return any(
        interval_start - tolerance <= start and end <= interval_end + tolerance
        for interval_start, interval_end in intervals
    )


def test_only_the_sample_is_analysed_and_only_its_lines_and_offsets_are_reported():
    (track,), analysed_ranges = run_check()
    assert [end - start for start, end in analysed_ranges] == pytest.approx([20] * 3)
    assert [start // 80 for start, _ in analysed_ranges] == [0, 1, 2]
    assert (track.verdict, track.is_sampled) == ("pass", True)
    assert "60 s of 4.0 minutes" in track.notes[0].text
    assert 20 < track.judged_seconds < 60
    assert all(
        is_within(analysed_ranges, interval.start, interval.end)
        for interval in (*track.lines, *track.offsets)
    )


def test_a_sample_as_long_as_the_video_is_a_full_check():
    (track,), analysed_ranges = run_check(sample=4)
    assert (track.verdict, track.notes, analysed_ranges) == ("pass", (), [(0, DURATION_SECONDS)])


def test_a_discontinuity_between_two_intervals_is_reported_without_a_cut_point():
    (track,), analysed_ranges = run_check(
        [word.shift_times(0.4 * (word.start > STARTS[27])) for word in WORDS]
    )
    (fault,) = track.faults
    assert (fault.kind, fault.late_ms, "cut" in fault.text) == ("step", 400, False)
    assert (fault.start, fault.end) == pytest.approx(analysed_ranges[-1])


def test_a_long_dropout_is_sampled_too():
    (track,), _ = run_check([word for word in WORDS if word.start < STARTS[10]])
    assert {fault.kind for fault in track.faults} == {"dropout"}


def test_a_dubs_missing_line_is_found_outside_the_sample_and_lowers_no_line_score():
    (_, dub), analysed_ranges = run_check(dub_words=[word for line in LINES[1:] for word in line])
    (fault,) = dub.faults
    assert (fault.kind, is_within(analysed_ranges, fault.start, fault.end)) == ("missing", False)
    assert (compute_mean_score(dub.lines) > 95, dub.score < 50) == (True, True)


def test_the_summary_the_json_and_the_page_report_the_sampling(shot, tmp_path):
    input_timeline = make_timeline(
        V1=[shot.clip() for _ in range(8)], A1=[shot.clip() for _ in range(8)]
    )
    json_path = tmp_path / "a.json"
    page_path = tmp_path / "a.html"
    timeline_path = save_otio(input_timeline, tmp_path / "a.otio")
    result = invoke_cli(
        "check", timeline_path, "--sample", 0.25, "--json", json_path, "--report", page_path
    )
    assert (result.exit_code, "pass (sample)" in result.output) == (0, True)
    (interval,) = json.loads(json_path.read_text())[0]["sample"]
    assert interval["end"] - interval["start"] == pytest.approx(15, abs=0.02)
    for text in (
        " ".join(result.output.split()),
        json_path.read_text(),
        page_path.read_text("utf-8"),
    ):
        assert "Only a sample of the picture was watched: 15 s of" in text
    assert '"video":0' in page_path.read_text("utf-8")  # the first embedded file
