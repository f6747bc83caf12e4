"""Fitting takes."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import opentimelineio as otio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from otio_vfa import OtioVfaError, Settings, fit
from otio_vfa.core.interval import Interval, measure_set_overlap
from otio_vfa.demo import voice
from otio_vfa.media.container import probe_media
from otio_vfa.media.wav import AudioBuffer, read_native_audio, write_wav
from otio_vfa.repair.fit.options import FitOptions, PlanOptions
from otio_vfa.repair.fit.plan import Plan, Segment, build_plan, limit_stretch
from otio_vfa.repair.fit.render import render_plan
from otio_vfa.repair.fit.take import TakeFeatures, fit_take
from otio_vfa.repair.speech import read_audio_speech, read_levels_db, read_lip_speech
from otio_vfa.timeline.media_properties import read_media_properties
from otio_vfa.timeline.source_files import read_source_file
from otio_vfa.workflows.take_fitting import Take, fit_takes
from tests.helpers.builders import (
    FIRST_LINE,
    SECOND_LINE,
    Shot,
    make_gap,
    make_timeline,
    save_otio,
)
from tests.helpers.json_results import invoke_for_json
from tests.helpers.synthetic_features import FakeFeatureExtractor, make_edit_list, make_timed_words

BOTH_LINES = f"{FIRST_LINE} {SECOND_LINE}"
FRENCH = "Il faudrait déplacer la grande ferme avant lundi. Une carte nous sera donnée ici demain."


@pytest.fixture(autouse=True)
def shorten_synthetic_files(monkeypatch):
    monkeypatch.setattr("tests.helpers.synthetic_features.FILE_DURATION_SECONDS", 40)


def fit_synthetic_take(take, lips, guide=None, seconds=12, **settings):
    extractor = FakeFeatureExtractor()
    for name, words in {"take": take, "lips": lips, "guide": guide or ()}.items():
        extractor.record(name, words)
    clips = [
        extractor.clip(track, name, 0, 0, seconds)
        for track, name in (("V1", "lips"), ("A1", "guide"))
    ]
    clips.append(extractor.clip("A2", "take", 0, 0, seconds))
    job = Take(clips[-1], Interval.from_seconds(0, seconds), (1,), False)
    return next(fit_takes(make_edit_list(clips), [job], Settings(**settings), extractor))


def map_word_starts(result, words):
    """Return the start of each of the take's `words` after fitting."""
    knots = [
        knot
        for segment in result.plan.segments
        for knot in ((segment.take_start, segment.start), (segment.take_end, segment.end))
    ]
    return np.interp([word.start for word in words], *zip(*knots, strict=True))


def compute_start_error(result, take, expected):
    return np.abs(map_word_starts(result, take) - [word.start for word in expected]).mean()


def make_uneven_take():
    return make_timed_words(FIRST_LINE, 1.7, pace=1.2) + make_timed_words(SECOND_LINE, 7, pace=0.85)


def test_a_take_follows_the_lips():
    result = fit_synthetic_take(make_uneven_take(), make_timed_words(BOTH_LINES))
    assert (result.target, result.by_phrases) == ("lips", False)
    assert compute_start_error(result, make_uneven_take(), make_timed_words(BOTH_LINES)) < 0.02
    assert [line.problem for line in result.lines] == [None, None]


def test_a_guide_is_followed_unless_it_is_out_of_sync_or_has_other_text():
    result = fit_synthetic_take(
        make_uneven_take(), make_timed_words(BOTH_LINES), make_timed_words(BOTH_LINES)
    )
    assert result.target == "guide"
    assert compute_start_error(result, make_uneven_take(), make_timed_words(BOTH_LINES)) < 0.01
    for guide in (make_timed_words(BOTH_LINES, 1.5), make_timed_words(FRENCH, language="fr")):
        result = fit_synthetic_take(make_uneven_take(), make_timed_words(BOTH_LINES), guide)
        assert (result.target, result.by_phrases) == ("lips", False)


def test_a_line_that_needs_more_than_the_limit_is_reported():
    take = make_timed_words(FIRST_LINE, 1, pace=1.5) + make_timed_words(SECOND_LINE, 6)
    result = fit_synthetic_take(take, make_timed_words(BOTH_LINES), stretch_limit=20)
    assert max(segment.stretch for segment in result.plan.segments) <= 1.2 + 1e-6
    assert "limit of 20%" in result.lines[0].problem
    assert result.lines[1].problem is None


def test_a_line_off_screen_is_not_stretched():
    result = fit_synthetic_take(
        make_timed_words(BOTH_LINES, 1, pace=1.1), make_timed_words(SECOND_LINE, 6)
    )
    assert result.lines[0].stretch == pytest.approx(1, abs=0.01)
    assert "only moves with its neighbours" in result.lines[0].problem
    assert result.lines[1].start == pytest.approx(6, abs=0.05)


def test_a_translation_is_fitted_by_its_starts_and_ends():
    lips = make_timed_words(BOTH_LINES)
    result = fit_synthetic_take(make_timed_words(FRENCH, 1.5, "fr"), lips)
    assert result.by_phrases
    boundaries = [time for line in result.lines for time in (line.start, line.end)]
    expected = lips[0].start, lips[9].end, lips[10].start, lips[-1].end
    assert boundaries == pytest.approx(expected, abs=0.05)


def test_phrases_of_a_translation_may_share_one_line():
    lips = make_timed_words(BOTH_LINES.replace(".", ""))
    result = fit_synthetic_take(
        make_timed_words(
            "Il faudrait déplacer la ferme. Une carte. Nous sera donnée ici.", 0.7, "fr"
        ),
        lips,
        translated=True,
    )
    assert [line.problem for line in result.lines] == [None] * 3
    boundaries = result.lines[0].start, result.lines[-1].end
    assert boundaries == pytest.approx((lips[0].start, lips[-1].end), abs=0.05)


def test_loud_audio_in_a_pause_is_not_removed():
    extractor = FakeFeatureExtractor()
    extractor.record("take", make_timed_words(FIRST_LINE) + make_timed_words(SECOND_LINE, 8))
    extractor.record("lips", make_timed_words(BOTH_LINES))
    clips = [
        extractor.clip(track, name, 0, 0, 12) for track, name in (("V1", "lips"), ("A1", "take"))
    ]
    store, span = extractor.extract(make_edit_list(clips), clips), clips[0].span
    levels_db = read_levels_db(store, (1,), span)
    levels_db[580:610] = -20
    take = TakeFeatures(read_audio_speech(store, (1,), span), levels_db, 0, False)
    result = fit_take(
        take, {"lips": read_lip_speech(store, span)}, store.calibration.acoustic, FitOptions(1.35)
    )
    take_intervals = [(segment.take_start, segment.take_end) for segment in result.plan.segments]
    assert measure_set_overlap(take_intervals, [(5.8, 6.1)]) == pytest.approx(0.3)
    assert measure_set_overlap(take_intervals, [(6.5, 7.5)]) < 0.1


def test_a_take_that_cannot_be_fitted_returns_the_reason():
    assert "No speech" in str(fit_synthetic_take([], make_timed_words(BOTH_LINES)))
    assert "No mouth" in str(fit_synthetic_take(make_timed_words(BOTH_LINES), []))
    assert "longer than 10 minutes" in str(
        fit_synthetic_take(make_timed_words(BOTH_LINES), make_timed_words(BOTH_LINES), seconds=601)
    )


@given(
    st.lists(st.tuples(st.integers(1, 40), st.floats(-80, 80)), min_size=1, max_size=8),
    st.floats(1, 2),
)
def test_any_shifts_play_all_speech_once_in_order_and_within_the_stretch_limit(runs, limit):
    lengths, requested_shifts = zip(*runs, strict=True)
    is_pause = np.repeat(np.arange(len(runs)) % 2 == 1, lengths)
    shifts = limit_stretch(np.repeat(requested_shifts, lengths), is_pause, limit)
    segments = build_plan(shifts, is_pause, np.zeros(len(shifts)), PlanOptions()).segments
    assert all(1 / limit - 1e-6 <= segment.stretch <= limit + 1e-6 for segment in segments)
    for previous, segment in pairwise(segments):
        assert previous.take_end <= segment.take_start + 1e-9
        assert previous.end <= segment.start + 1e-9
    for time in (np.flatnonzero(~is_pause) + 0.5) / 100:
        assert any(segment.take_start <= time < segment.take_end for segment in segments)


def test_stretching_keeps_the_pitch_and_the_channels_and_makes_no_clicks():
    tone = 0.5 * np.sin(2 * np.pi * 220 * np.arange(96_000) / 48_000)
    take = AudioBuffer(
        np.column_stack([tone, -tone]).astype(np.float32), 48_000, "stereo", "pcm_s24le"
    )
    plan = Plan([Segment(0, 0.7, 0, 0.9), Segment(0.7, 1.9, 0.9, 1.85)], None)
    left, right = render_plan(take, plan, 0, 1.8).samples.T
    assert np.abs(np.fft.rfft(left)).argmax() / 1.8 == pytest.approx(220, abs=1)
    assert np.abs(np.diff(left)).max() < 1.2 * np.abs(np.diff(tone)).max()
    assert np.array_equal(left, -right)


def test_a_longer_pause_is_filled_with_room_tone_and_unstretched_audio_is_unchanged():
    noise = np.random.default_rng(0).normal(0, 0.01, (16_000, 1)).astype(np.float32)
    plan = Plan([Segment(0, 0.2, 0, 0.2), Segment(0.2, 0.5, 0.2, 0.5)], (0.5, 0.75))
    output = render_plan(AudioBuffer(noise, 16_000, "mono", "pcm_s16le"), plan, 0, 2).samples
    assert np.array_equal(output[:8000], noise[:8000])
    assert output[9000:].std() == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize(
    ("codec", "layout", "channels"),
    [("pcm_s16le", "mono", 1), ("pcm_s24le", "7.1", 8), ("pcm_f32le", "3 channels", 3)],
)
def test_a_wav_keeps_its_samples_depth_and_timecode(tmp_path, codec, layout, channels):
    samples = np.random.default_rng(0).integers(-999, 999, (11_025, channels)) / 2**15
    write_wav(tmp_path / "a.wav", AudioBuffer(samples, 44_100, layout, codec), Fraction(36_601))
    source_file = read_source_file(tmp_path / "a.wav")
    decoded = read_native_audio(source_file.edit.audio_clips[0].source)
    assert (decoded.sample_rate, decoded.codec, source_file.timecode) == (44_100, codec, 36_601)
    assert np.array_equal(decoded.samples, samples)


def test_the_take_is_never_replaced(tmp_path):
    (take := tmp_path / "take.wav").write_bytes(b"")
    with pytest.raises(OtioVfaError, match="would replace the input"):
        fit(tmp_path / "a.mov", take, take)


@pytest.mark.slow
def test_a_take_is_fitted_as_a_file_and_on_a_timeline(tmp_path):
    guide = Shot.from_audio(tmp_path / "guide.wav", voice.synthesize_speech(FIRST_LINE))
    take = Shot.from_audio(
        tmp_path / "take.wav",
        voice.synthesize_speech(FIRST_LINE, words_per_minute=200, padding_seconds=0.9),
    )
    [line] = fit(guide.path, take.path, tmp_path / "fitted.wav").lines
    assert (line.start, line.end) == pytest.approx((0.5, guide.words[-1].end), abs=0.1)
    assert probe_media(tmp_path / "fitted.wav").duration == probe_media(guide.path).duration

    tracks = {"A1": [make_gap(100), guide.clip()], "ADR": [make_gap(100), take.clip()]}
    source = save_otio(make_timeline(90_000, **tracks), tmp_path / "cut.otio")
    output = tmp_path / "fitted.otio"
    invocation, [entry] = invoke_for_json("fit", source, "ADR", "-o", output)
    assert invocation.exit_code == 0
    assert entry["lines"][0]["start"] == pytest.approx(4 + line.start, abs=0.02)
    output_timeline = otio.adapters.read_from_file(str(output))
    [clip] = output_timeline.tracks[-1].find_clips()
    clip_start = clip.range_in_parent().start_time.to_seconds()
    source_file = read_source_file(tmp_path / "fitted.media" / "take.fitted-1.wav")
    assert float(source_file.timecode) == pytest.approx(3600 + clip_start)
    samples = read_native_audio(source_file.edit.audio_clips[0].source).samples
    assert clip_start + np.argmax(np.abs(samples) > 0.02) / voice.SAMPLE_RATE == pytest.approx(
        4.5, abs=0.08
    )
    assert read_media_properties(clip).channels == (1,)  # XML would otherwise assume stereo
    del output_timeline.tracks[-1]
    assert output_timeline.is_equivalent_to(otio.adapters.read_from_file(str(source)))
