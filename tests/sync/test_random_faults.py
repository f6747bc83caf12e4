"""The promises of a verdict, for random programmes with random faults."""

from dataclasses import replace

import numpy as np
import pytest

from tests.helpers.random_programmes import (
    DURATION,
    TIMES,
    ProgrammeExtractor,
    draw_audio,
    draw_dub,
    draw_phrases,
    make_mask,
)

SEEDS = range(3)


def make_programme(seed):
    rng = np.random.default_rng(seed)
    phrases = draw_phrases(rng)
    return rng, phrases, draw_audio(rng, phrases)


def draw_delay(rng, min_seconds, max_seconds):
    return rng.choice([-1, 1]) * np.exp(rng.uniform(np.log(min_seconds), np.log(max_seconds)))


def insert_step(times, position, delay):
    """Return the source times after inserting silence at `position`, or removing audio there."""
    return np.where(times < position, times, np.where(times < position + delay, -1, times - delay))


def draw_timing_faults(rng, min_seconds):
    """Return the source times, the kind, the start and the offset of one fault of each kind."""
    delay, step = draw_delay(rng, min_seconds, 10), draw_delay(rng, min_seconds, 3)
    position, speed = rng.uniform(15, 35), 1 + draw_delay(rng, 0.025, 0.05)
    return [
        (TIMES - delay, "offset", 0, delay),
        (insert_step(TIMES, position, step), "step", position + max(step, 0) / 2, step),
        (TIMES * speed, "drift", 0, 0),
    ]


def draw_sentences(rng, phrases):
    """Return the interval of consecutive phrases that hold at least 4 s of speech."""
    index = rng.integers(3, len(phrases) - 6)
    count = np.searchsorted(np.cumsum(np.diff(phrases[index:])), 4)
    return phrases[index][0] - 0.2, phrases[index + count][1] + 0.2


def assert_fault(track, kind, start, offset_seconds=None):
    assert (track.verdict, track.score < 50) == ("fail", True)
    (fault,) = (fault for fault in track.faults if fault.kind == kind)
    assert fault.start == pytest.approx(start, abs=2)
    if offset_seconds is not None:
        assert fault.late_ms / 1000 == pytest.approx(offset_seconds, abs=0.1)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_original_passes_only_without_a_timing_fault(seed):
    rng, _, audio = make_programme(seed)
    extractor = ProgrammeExtractor(rng, audio)
    (track,) = extractor.check_audio(audio.retime(TIMES - rng.uniform(-0.05, 0.12)))
    assert (track.verdict, track.score >= 50) == ("pass", True)
    for source_times, *expected in draw_timing_faults(rng, 0.3):
        assert_fault(*extractor.check_audio(audio.retime(source_times)), *expected)


@pytest.mark.parametrize("shares_effects", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_dub_passes_only_without_a_fault(seed, shares_effects):
    rng, phrases, original = make_programme(seed)
    dub, faults = draw_dub(rng, original, phrases, shares_effects), draw_timing_faults(rng, 0.8)
    gap = draw_sentences(rng, phrases)
    _, good, incomplete, *broken = ProgrammeExtractor(rng, original).check_audio(
        original,
        dub,
        dub.splice(draw_audio(rng, []), make_mask([gap])),
        *(dub.retime(source_times) for source_times, *_ in faults),
    )
    assert (good.verdict, good.score >= 50) == ("pass", True)
    assert_fault(incomplete, "missing", gap[0])
    for track, (_, *expected) in zip(broken, faults, strict=True):
        assert_fault(track, *expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_dub_for_another_cut_is_a_list_of_moves_and_its_speech_sets_the_offset(seed):
    rng, phrases, original = make_programme(seed)
    effects = original.retime(TIMES - 0.35)  # mixed apart from the dialogue
    dub = draw_dub(rng, effects, phrases, shares_effects=True)
    steps = rng.uniform(0.6, 1.5, 3) * [1, 1, -1]
    for position, step in zip((36, 24, 12), steps[::-1], strict=True):
        dub = dub.retime(insert_step(TIMES, position, step))
    _, track = ProgrammeExtractor(rng, original).check_audio(original, dub)
    offsets = np.array([offset.late_ms / 1000 for offset in track.offsets])
    assert offsets[0] == pytest.approx(0, abs=0.06)
    assert np.diff(offsets) == pytest.approx(steps, abs=0.015)
    assert not [line for line in track.lines if line.end < 11 and line.findings]


@pytest.mark.parametrize("has_cuts", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_speaking_mouth_fails_over_ambience_or_another_voice(seed, has_cuts):
    rng, phrases, audio = make_programme(seed)
    interval = draw_sentences(rng, phrases)
    extractor = ProgrammeExtractor(rng, audio, cuts=interval * has_cuts)
    for other_phrases, kind in (([], "dropout"), ([interval], "other_picture")):
        broken = audio.splice(draw_audio(rng, other_phrases), make_mask([interval]))
        assert_fault(*extractor.check_audio(broken), kind, interval[0])


@pytest.mark.parametrize("seed", SEEDS)
def test_another_voice_does_not_pass_with_a_weak_lip_model(seed):
    rng, phrases, audio = make_programme(seed)
    interval = draw_sentences(rng, phrases)
    extractor = ProgrammeExtractor(rng, audio, cuts=interval, viseme_ratios=(0.9, -0.1))
    broken = audio.splice(draw_audio(rng, [interval]), make_mask([interval]))
    assert extractor.check_audio(audio)[0].verdict == "pass"
    assert extractor.check_audio(broken)[0].verdict != "pass"


def draw_cutaway(seed, duration):
    """Return audio, an interval that starts within a phrase, and lips that say other words there."""
    rng, phrases, audio = make_programme(seed)
    start = round(25 * np.mean(phrases[rng.integers(3, 8)])) / 25
    cutaway = start, start + duration
    lips = audio.splice(draw_audio(rng, [cutaway]), make_mask([cutaway]))
    return audio, cutaway, ProgrammeExtractor(rng, lips, cuts=cutaway)


@pytest.mark.parametrize("duration", [5, 12])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_flattened_cutaway_is_unchecked_because_a_wrong_take_has_the_same_voice(seed, duration):
    audio, _, extractor = draw_cutaway(seed, duration)
    (track,) = extractor.check_audio(audio)
    assert (track.verdict, [note.kind for note in track.notes]) == ("unchecked", ["doubtful"])


@pytest.mark.parametrize("duration", [5, 12])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_cutaway_passes_if_the_edit_assigns_its_audio_to_other_video(seed, duration):
    audio, (start, end), extractor = draw_cutaway(seed, duration)
    covering = ("V1", "take", 0, DURATION), ("V2", "bystander", start, end)
    inserted = ("V1", "A1", 0, start), ("V1", "bystander", start, end), ("V1", "A1", end, DURATION)
    for video_entries in (covering, inserted):
        track = extractor.check_edit(audio, *video_entries)
        assert (track.verdict, [note.kind for note in track.notes]) == ("pass", ["cutaway"])
    unrelated = ("V1", "left", 0, start), inserted[1], ("V1", "right", end, DURATION)
    assert extractor.check_edit(audio, *unrelated).verdict == "unchecked"


@pytest.mark.parametrize("seed", SEEDS)
def test_a_narrator_over_a_talking_bystander_does_not_fail(seed):
    rng, _, audio = make_programme(seed)
    narration = 16, 33
    lips = audio.splice(draw_audio(rng, [(22, 27)]), make_mask([narration]))
    other_voice = audio.splice(draw_audio(rng, [narration]), make_mask([narration]))
    (track,) = ProgrammeExtractor(rng, lips, cuts=(16, 22, 27, 33)).check_audio(other_voice)
    assert track.verdict == "unchecked"


@pytest.mark.parametrize(
    ("period_seconds", "pause_seconds", "verdicts"),
    [(2, 0.3, {"pass"}), (4, 0.03, {"pass", "unchecked"})],
)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_voice_over_above_the_ducked_original_does_not_fail(
    seed, period_seconds, pause_seconds, verdicts
):
    rng, _, audio = make_programme(seed)
    ducked = replace(audio, levels_db=audio.levels_db - 16 * make_mask([(15, 35)]))
    voice_over = [
        (start, start + period_seconds - pause_seconds) for start in range(15, 35, period_seconds)
    ]
    mixed = ducked.splice(draw_audio(rng, voice_over), make_mask(voice_over))
    (track,) = ProgrammeExtractor(rng, audio).check_audio(mixed)
    assert track.verdict in verdicts
    assert {note.kind for note in track.notes} == {
        "voice_over" if track.verdict == "pass" else "doubtful"
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_unrelated_audio_is_scored_and_fails(seed):
    rng, _, audio = make_programme(seed)
    (track,) = ProgrammeExtractor(rng, audio).check_audio(draw_audio(rng, [(0, DURATION)]))
    assert (track.verdict, track.score < 25) == ("fail", True)
    assert {fault.kind for fault in track.faults} == {"other_picture"}


def test_music_and_effects_lack_speech_unless_a_dub_supplies_it():
    rng, phrases, audio = make_programme(0)
    extractor, effects = ProgrammeExtractor(rng, audio), draw_audio(rng, [])
    assert [fault.kind for fault in extractor.check_audio(effects)[0].faults] == ["dropout"]
    tracks = extractor.check_audio(effects, draw_dub(rng, effects, phrases, shares_effects=False))
    assert (tracks[0].faults, tracks[1].verdict) == ((), "pass")


def test_scores_follow_the_limits_that_set_the_verdict():
    rng, _, audio = make_programme(0)
    extractor, early = ProgrammeExtractor(rng, audio), audio.retime(TIMES + 0.17)
    (strict,), (lenient,) = (
        extractor.check_audio(early),
        extractor.check_audio(early, limit_early=300),
    )
    assert (strict.verdict, lenient.verdict) == ("fail", "pass")
    assert strict.score < 50 <= lenient.score
