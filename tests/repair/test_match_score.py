"""Properties of the match score, on seeded random features."""

from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from otio_vfa import Settings
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE, SAMPLE_RATE
from otio_vfa.features.models import Models
from otio_vfa.language.phones import PHONE_CLASSES, VISEME_ID_BY_CLASS
from otio_vfa.repair.frames import slice_padded
from otio_vfa.repair.match.audio import RecordingFeatures
from otio_vfa.repair.match.candidates import Candidate, MatchCandidates
from otio_vfa.repair.match.decision import Reason, match_shots
from otio_vfa.repair.match.lips import LipQuery
from otio_vfa.repair.match.options import MatchOptions
from otio_vfa.repair.match.recording_index import RecordingIndex
from otio_vfa.repair.match.score import MatchContext, score_shot
from otio_vfa.repair.match.source_file import SourceFile
from otio_vfa.repair.speech import Speech

OPTIONS = MatchOptions()
# A fixed frame weight keeps these tests independent of the shipped model.
CALIBRATION = replace(Models.from_settings(Settings()).calibration.lips, frame_weight=0.1)
SAME_VISEME = np.equal.outer(VISEME_ID_BY_CLASS, VISEME_ID_BY_CLASS)
SAMPLES_PER_FRAME = SAMPLE_RATE // FEATURE_RATE
RECORDING_FRAMES = 3000
TEN_PAST_TEN = 36_600  # seconds since midnight


@pytest.fixture(params=range(12))
def generator(request):
    return np.random.default_rng(request.param)


def sample_phones(generator, frame_count=RECORDING_FRAMES):
    """Return a class for each frame, with a waveform that is unique to this performance."""
    classes = generator.integers(1, len(PHONE_CLASSES), frame_count)
    classes = np.repeat(classes, generator.integers(5, 13, frame_count))[:frame_count]
    return classes, generator.standard_normal((frame_count, SAMPLES_PER_FRAME), np.float32)


def sample_shot_frames(generator):
    start = generator.integers(200, 900)
    return slice(start, start + generator.integers(300, 600))


def make_file(name, frame_count, timecode=0):
    span = Interval(Fraction(0), Fraction(int(frame_count), FEATURE_RATE))
    return SourceFile(Path(name), None, span, Fraction(timecode))


def make_recording(name, classes, waveform, timecode=0):
    def read_waveform(start, duration):
        return slice_padded(
            waveform.ravel(), round(start * SAMPLE_RATE), round(duration * SAMPLE_RATE)
        )

    posteriors = 0.9 * np.eye(len(PHONE_CLASSES))[classes] + 0.1 / len(PHONE_CLASSES)
    file, levels_db = make_file(name, len(classes), timecode), np.zeros(len(classes))
    return RecordingFeatures(file, posteriors.astype(np.float16), levels_db, True, read_waveform)


def make_lips(generator, classes):
    """Return lip output that identifies only the viseme, with noise that lasts 40 ms."""
    noise = np.repeat(generator.normal(0, 0.5, (len(classes), len(PHONE_CLASSES))), 4, axis=0)
    ratios = np.where(SAME_VISEME[classes], 1.3, -1.5) + noise[: len(classes)]
    return Speech(np.pad(ratios, ((0, 0), (0, 1))), [(0, len(classes) / FEATURE_RATE)])


def find_candidates(lips, recordings, timecode=0, calibration=CALIBRATION):
    shot = make_file("shot", len(lips.log_likelihood_ratios), timecode)
    index = RecordingIndex(recordings, shot.duration, OPTIONS)
    candidates = index.find_by_lips(shot, LipQuery(lips, calibration, OPTIONS.lips))
    return MatchCandidates(
        shot, index.count_placements(shot), index.find_by_timecode(shot), lips=candidates
    )


def match_lips(lips, recordings, timecode=0):
    return match_shots([find_candidates(lips, recordings, timecode)], OPTIONS)[0]


def get_placements(placements):
    return [(placement.sound.name, placement.start) for placement in placements]


def approximate_start(frame):
    return pytest.approx(frame / FEATURE_RATE, abs=0.02)


def test_the_correct_placement_is_found(generator):
    performances = [sample_phones(generator) for _ in range(3)]
    recordings = [make_recording(f"roll{index}", *performances[index]) for index in range(3)]
    frames = sample_shot_frames(generator)
    result = match_lips(make_lips(generator, performances[1][0][frames]), recordings)
    assert get_placements(result.sounds) == [("roll1", approximate_start(frames.start))]


def test_absent_audio_abstains_even_if_timecode_overlaps(generator):
    recording = make_recording("roll", *sample_phones(generator), TEN_PAST_TEN)
    lips = make_lips(generator, sample_phones(generator)[0][sample_shot_frames(generator)])
    for timecode in (0, TEN_PAST_TEN + 7):
        result = match_lips(lips, [recording], timecode)
        assert (result.sounds, result.reason) == ((), Reason.LIPS_ABSENT)


def test_duplicated_audio_abstains_and_lists_both_copies(generator):
    (classes, waveform), frames = sample_phones(generator), sample_shot_frames(generator)
    copy = slice(frames.start + 1500, frames.stop + 1500)
    classes[copy], waveform[copy] = classes[frames], waveform[frames]
    result = match_lips(
        make_lips(generator, classes[frames]), [make_recording("roll", classes, waveform)]
    )
    assert (result.sounds, result.reason) == ((), Reason.LIPS_AMBIGUOUS)
    starts = sorted(placement.start for placement in result.candidates[:2])
    assert starts == [approximate_start(frames.start), approximate_start(copy.start)]


def test_a_second_microphone_is_not_a_competing_candidate(generator):
    (classes, waveform), frames = sample_phones(generator), sample_shot_frames(generator)
    boom = make_recording("boom", classes, waveform)
    lavalier = make_recording("lavalier", classes[100:], -waveform[100:])
    result = match_lips(make_lips(generator, classes[frames]), [boom, lavalier])
    starts = dict(get_placements(result.sounds))
    assert starts["boom"] == approximate_start(frames.start)
    assert starts["boom"] - starts["lavalier"] == pytest.approx(1, abs=1e-4)


def test_a_shot_may_span_two_consecutive_files(generator):
    classes, waveform = sample_phones(generator)
    first = make_recording("first", classes[:1500], waveform[:1500])
    second = make_recording("second", classes[1500:], waveform[1500:])
    result = match_lips(make_lips(generator, classes[1100:1900]), [first, second])
    expected = {"first": approximate_start(1100), "second": approximate_start(-400)}
    assert dict(get_placements(result.sounds)) == expected


def test_the_score_does_not_depend_on_the_scale_of_the_lip_model(generator):
    classes, waveform = sample_phones(generator)
    recordings = [make_recording("roll", classes, waveform)]
    lips = make_lips(generator, classes[sample_shot_frames(generator)])
    scores = []
    for scale in (1, 0.4, 2.5):
        scaled_lips = replace(lips, log_likelihood_ratios=scale * lips.log_likelihood_ratios)
        calibration = replace(CALIBRATION, frame_weight=CALIBRATION.frame_weight / scale)
        candidates = find_candidates(scaled_lips, recordings, calibration=calibration)
        scores.append(score_shot(candidates, MatchContext(), OPTIONS).log_odds)
    assert scores == pytest.approx([scores[0]] * 3, abs=0.01)


@pytest.mark.parametrize(
    ("second_peak_sigmas", "timecode_start", "expected"),
    [(20, None, ("waveform", [2])), (50, None, (None, [])), (50, 20, ("timecode", [20]))],
)
def test_repeated_playback_needs_a_higher_peak_or_timecode(
    second_peak_sigmas, timecode_start, expected
):
    recording = make_recording("roll", *sample_phones(np.random.default_rng(0)), TEN_PAST_TEN)
    shot = make_file("shot", 500, TEN_PAST_TEN + timecode_start if timecode_start else 0)
    index = RecordingIndex([recording], shot.duration, OPTIONS)
    peaks = [Candidate(recording, 2, 60), Candidate(recording, 20, second_peak_sigmas)]
    candidates = MatchCandidates(
        shot, index.count_placements(shot), index.find_by_timecode(shot), peaks
    )
    [result] = match_shots([candidates], OPTIONS)
    assert (result.method, [placement.start for placement in result.sounds]) == expected
