"""Clock drift, split recordings, file order and takes, on seeded random features."""

from dataclasses import replace
from datetime import datetime, timedelta
from fractions import Fraction

import numpy as np
import pytest

from otio_vfa.core.rates import FEATURE_RATE, SAMPLE_RATE
from otio_vfa.language.phones import SILENCE
from otio_vfa.media.recorder_metadata import RecorderMetadata
from otio_vfa.repair.match.candidates import Candidate, MatchCandidates
from otio_vfa.repair.match.continuation import find_evident_joins
from otio_vfa.repair.match.decision import match_shots
from otio_vfa.repair.match.joining import find_timecode_joins, join_recordings
from otio_vfa.repair.match.lips import LipMatch, LipQuery
from otio_vfa.repair.match.recording_index import RecordingIndex
from otio_vfa.repair.match.results import Match, Placement
from otio_vfa.repair.match.takes import group_takes
from tests.helpers.synthetic_features import make_edit_list
from tests.repair.test_match_score import (
    CALIBRATION,
    OPTIONS,
    SAMPLES_PER_FRAME,
    TEN_PAST_TEN,
    find_candidates,
    make_file,
    make_lips,
    make_recording,
    match_lips,
    sample_phones,
)

RATE = Fraction(25)
# Short sections and excerpts make a shot of half a minute as long as one of several minutes.
SHORT_SECTIONS = replace(
    OPTIONS,
    search=replace(OPTIONS.search, max_section_seconds=10, max_failures_after_match=1),
    waveform=replace(OPTIONS.waveform, max_excerpt_seconds=1),
)


def make_camera_audio(generator, classes, waveform, start, seconds, speed=1.0):
    """Return a noisy copy of `seconds` of a performance from `start`, by a clock that drifts."""
    times = start + speed * np.arange(seconds * SAMPLE_RATE) / SAMPLE_RATE
    samples = np.interp(times * SAMPLE_RATE, np.arange(waveform.size), waveform.ravel())
    samples += generator.standard_normal(len(samples))
    frames = (times[SAMPLES_PER_FRAME // 2 :: SAMPLES_PER_FRAME] * FEATURE_RATE).astype(int)
    return make_recording("camera", classes[frames], samples)


def find_waveform_candidates(camera_audio, recordings):
    shot = camera_audio.file
    index = RecordingIndex(recordings, shot.duration, SHORT_SECTIONS)
    return MatchCandidates(
        shot, index.count_placements(shot), [], index.find_by_waveform(camera_audio)
    )


def list_names(recordings):
    return [[file.path.name for file in recording.files] for recording in recordings]


@pytest.mark.parametrize("drift_ppm", [-1000, 0, 145, 830, 1100])
def test_waveform_drift_is_corrected_where_it_matters(drift_ppm):
    generator, speed = np.random.default_rng(abs(drift_ppm)), 1 + drift_ppm * 1e-6
    classes, waveform = sample_phones(generator, 4000)
    start = generator.uniform(1, 8)
    camera_audio = make_camera_audio(generator, classes, waveform, start, 30, speed)
    candidates = find_waveform_candidates(camera_audio, [make_recording("roll", classes, waveform)])
    [placement] = match_shots([candidates], OPTIONS)[0].sounds
    if abs(drift_ppm) > 800:
        assert placement.speed == pytest.approx(speed, abs=1e-5)
        assert placement.start == pytest.approx(start, abs=3e-4)
    else:
        assert placement.speed == 1
        assert placement.start + 15 == pytest.approx(start + 15 * speed, abs=1e-3)


@pytest.mark.parametrize("speed", [0.999, 1.0])
def test_lip_drift_is_not_taken_for_another_take(speed):
    generator = np.random.default_rng(0)
    classes, waveform = sample_phones(generator, 14_000)
    lips = make_lips(generator, classes[np.rint(700 + speed * np.arange(12_000)).astype(int)])
    [placement] = match_lips(lips, [make_recording("roll", classes, waveform)]).sounds
    assert placement.start == pytest.approx(7, abs=0.015)
    assert placement.speed == pytest.approx(speed, abs=1e-4 * (speed != 1))


def test_timecode_joins_each_microphone_with_its_own_next_file():
    classes, waveform = sample_phones(np.random.default_rng(0), 300)
    parts = {
        f"{name}_{index}": make_recording(
            f"{name}_{index}", classes[start:][:100], waveform[start:][:100], TEN_PAST_TEN + index
        )
        for name, indices in (("boom", (2, 0, 1)), ("lav", (1, 0)))
        for index in indices
        for start in [100 * index]
    }
    recordings = list(parts.values())
    joined = join_recordings(recordings, find_timecode_joins(recordings, OPTIONS.join))
    assert list_names(joined) == [["boom_0", "boom_1", "boom_2"], ["lav_0", "lav_1"]]
    assert np.array_equal(joined[0].read_waveform(0.5, 2), waveform[50:250].ravel())
    assert np.array_equal(joined[0].posteriors.argmax(axis=1), classes)


@pytest.mark.parametrize(
    ("pause_seconds", "second_slate", "is_joined"),
    [(0, "1", True), (60, "1", False), (0, "2", False)],
)
def test_record_run_timecode_joins_no_separate_takes(pause_seconds, second_slate, is_joined):
    def make_take(start, slate, creation_seconds):
        take = make_recording("take", *sample_phones(np.random.default_rng(0), 1000), start)
        creation_time = datetime(2026, 1, 1) + timedelta(seconds=creation_seconds)
        metadata = RecorderMetadata({}, (slate,), creation_time)
        return replace(take, file=replace(take.file, metadata=metadata))

    takes = [make_take(3600, "1", 0), make_take(3610, second_slate, 10 + pause_seconds)]
    assert any(find_timecode_joins(takes, OPTIONS.join)) == is_joined


@pytest.mark.parametrize("missing_frames", [0, 30])
@pytest.mark.parametrize("evidence_kind", ["waveform", "lips"])
def test_a_shot_joins_files_only_if_no_audio_is_missing(evidence_kind, missing_frames):
    generator = np.random.default_rng(1)
    classes, waveform = sample_phones(generator, 2000)
    first = make_recording("first", classes[:1000], waveform[:1000])
    resumed = slice(1000 + missing_frames, None)
    second = make_recording("second", classes[resumed], waveform[resumed])
    if evidence_kind == "waveform":  # too little of the second file for a match of its own
        evidence = make_camera_audio(generator, classes, waveform, 6.55, 4)
        candidates = find_waveform_candidates(evidence, [first, second])
    else:
        lips = make_lips(generator, classes[700:1150])
        evidence = LipQuery(lips, CALIBRATION, OPTIONS.lips)
        candidates = find_candidates(lips, [first, second])
    joins = set(find_evident_joins(candidates, evidence, [first, second], OPTIONS))
    assert joins == (set() if missing_frames else {(first, second)})


@pytest.mark.parametrize(
    ("is_sorted", "weak_start", "is_synced"),
    [(True, 1000, True), (True, 3000, False), (False, 1000, False)],
)
def test_weak_lips_are_accepted_only_between_neighbours_in_order(is_sorted, weak_start, is_synced):
    generator = np.random.default_rng(0)
    recording = make_recording("roll", *sample_phones(generator, 100))

    def make_candidates(start, evidence_scale):
        lips = LipMatch(15 * evidence_scale, 0.2 * evidence_scale, 200, 0)
        candidates = [Candidate(recording, start, lips=lips)]
        return MatchCandidates(make_file("shot", 200), 35_000, [], lips=candidates)

    starts = np.arange(100, 4000, 200)
    shots = [
        make_candidates(start, 3)
        for start in (starts if is_sorted else generator.permutation(starts))
    ]
    scale = next(
        scale
        for scale in np.arange(1.5, 0, -0.02)
        if not match_shots([make_candidates(weak_start, scale)], OPTIONS)[0].sounds
    )
    shots.insert(5, make_candidates(weak_start, scale - 0.02))
    assert bool(match_shots(shots, OPTIONS)[5].sounds) == is_synced


@pytest.mark.parametrize("seed", range(20))
def test_all_sources_of_a_take_share_one_clock(seed):
    """Each device has its own start and speed against the true time."""
    generator = np.random.default_rng(seed)

    def make_device(name, true_start, seconds):
        file = replace(make_file(name, FEATURE_RATE * seconds), edit=make_edit_list([]))
        clocks[file] = true_start, 1 + generator.choice([0, 1e-5, 3e-4, -1e-3])
        return file

    def get_true_time(file, source_time):
        return clocks[file][0] + float(source_time) / clocks[file][1]

    clocks = {}
    recorders = [make_device(name, -generator.uniform(0, 9), 2000) for name in ("boom", "lav")]
    chained = [
        make_device(name, start + generator.uniform(0, 20), 300)
        for name, start in (("a", 250), ("b", 0), ("c", 500))
    ]
    later, unsynced = make_device("later", 1000, 60), make_device("unsynced", 0, 60)
    matches = {unsynced: Match(unsynced.path)}
    for shot in [*chained, later]:
        placements = (
            Placement(
                file.path,
                (clocks[shot][0] - clocks[file][0]) * clocks[file][1],
                clocks[file][1] / clocks[shot][1],
            )
            for file in recorders
        )
        matches[shot] = Match(shot.path, tuple(placements))
    takes = group_takes(matches, [(file,) for file in recorders], RATE, OPTIONS)
    assert [[angle.file for angle in take.angles] for take in takes] == [
        [unsynced],
        chained,
        [later],
    ]
    assert min(angle.time_map.span.start for angle in takes[1].angles) == 0
    for angle in takes[1].angles:
        assert all((time * RATE).denominator == 1 for time in angle.time_map.span)
        for time in angle.time_map.span:
            true_times = [
                get_true_time(source.file, source.time_map.to_source_time(time))
                for source in (angle, *(files[0] for files in takes[1].recordings))
            ]
            assert np.ptp(true_times) <= 0.04


def test_timecode_passes_midnight():
    recording = make_recording("roll", *sample_phones(np.random.default_rng(0), 1000), 86_395)
    index = RecordingIndex([recording], 5, OPTIONS)
    shots = make_file("after", 500, 2), make_file("before", 500, 86_393), make_file("later", 500, 9)
    starts = [[candidate.start for candidate in index.find_by_timecode(shot)] for shot in shots]
    assert starts == [[7], [-2], []]


@pytest.mark.parametrize(("seconds", "is_synced"), [(3, False), (60, True)])
def test_a_poorer_second_camera_is_synced_if_the_take_is_long(seconds, is_synced):
    recording = make_recording("roll", *sample_phones(np.random.default_rng(0), 100))
    shots = [
        MatchCandidates(
            make_file("shot", 100 * seconds),
            10_000,
            [],
            lips=[
                Candidate(
                    recording,
                    5,
                    lips=LipMatch(30 * similarity * seconds, similarity, 100 * seconds, 0),
                )
            ],
        )
        for similarity in (0.35, 0.22)
    ]
    assert [bool(result.sounds) for result in match_shots(shots, OPTIONS)] == [True, is_synced]


@pytest.mark.parametrize("evidence_kind", ["waveform", "lips"])
def test_the_edges_of_unrelated_files_are_no_evidence_of_a_join(evidence_kind):
    """The shot outlasts its recording by a pause, and the next file starts with one."""
    generator = np.random.default_rng(2)
    classes, waveform = sample_phones(generator, 1200)
    classes[600:680] = SILENCE
    waveform[600:] = 50 + 1e-3 * waveform[600:]  # only the edge of an excerpt is broadband
    first = make_recording("first", classes[:600], waveform[:600])
    second = make_recording("second", classes[600:], waveform[:599:-1])
    if evidence_kind == "waveform":
        evidence = make_recording("camera", classes[200:680], waveform[200:680])
        candidates = find_waveform_candidates(evidence, [first])
    else:
        lips = replace(make_lips(generator, classes[200:680]), phrases=[(0, 4)])
        evidence = LipQuery(lips, CALIBRATION, replace(OPTIONS.lips, speech_margin_seconds=0.8))
        candidates = find_candidates(lips, [first])
    assert candidates.active
    assert not any(find_evident_joins(candidates, evidence, [first, second], OPTIONS))
