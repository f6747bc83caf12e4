"""Candidate texts against synthetic lip features, and the command on rendered footage."""

import pytest

from otio_vfa.audition.scoring import score_candidate_text
from otio_vfa.audition.speech_durations import predict_word_seconds
from otio_vfa.audition.target_interval import build_cue_target, build_shot_target
from otio_vfa.language.phones import SILENCE
from otio_vfa.language.segmentation import Cue, build_pronounced_lines
from tests.helpers.builders import FIRST_LINE, SECOND_LINE, invoke_cli, make_timeline, save_otio
from tests.helpers.json_results import invoke_for_json
from tests.helpers.synthetic_features import FakeFeatureExtractor, make_edit_list, make_timed_words

ORIGINAL_TEXT = "Maybe we should go. The farm can wait."
FITTING_TEXTS = {
    "en": "Nobody said a thing. A goat can eat.",
    "fr": "Mais il faut partir. La ferme attend.",
    "de": "Wir sollten gehen. Der Hof bleibt.",
    "es": "Mejor nos vamos ya. La casa espera.",
    "it": "È meglio andare via. La casa ci aspetta.",
    "pt": "É melhor ir já. A casa espera.",
}


def extract_features(faces):
    extractor = FakeFeatureExtractor()
    extractor.record("film", make_timed_words(ORIGINAL_TEXT), faces=faces)
    clips = [extractor.clip(track, "film", 0, 0, 7) for track in ("V1", "A1")]
    return extractor.extract(make_edit_list(clips), clips), clips[0].span


@pytest.fixture(scope="module")
def target():
    return build_shot_target(*extract_features([[], make_timed_words(ORIGINAL_TEXT)]))


@pytest.mark.parametrize("language", FITTING_TEXTS)
def test_fitting_translation_scores_between_the_original_and_a_doubled_text(target, language):
    text = FITTING_TEXTS[language]
    original, fitting = (
        score_candidate_text(ORIGINAL_TEXT, "en", target),
        score_candidate_text(text, language, target),
    )
    doubled = score_candidate_text(f"{text} {text}", language, target)
    assert original.score > fitting.score > doubled.score
    assert (fitting.needs_adapting, doubled.needs_adapting) == (False, True)
    assert abs(fitting.syllables_over) <= 3
    assert doubled.syllables_over - fitting.syllables_over == pytest.approx(
        fitting.syllables, abs=1
    )


def test_half_of_the_original_text_is_too_short(target):
    half = score_candidate_text("Maybe we should.", "en", target)
    assert (half.needs_adapting, half.is_right_length, half.syllables_over < -3) == (
        True,
        False,
        True,
    )


def test_text_pause_must_match_a_mouth_pause(target):
    matching, early = (
        score_candidate_text(text, "en", target)
        for text in ("Nobody said a thing. A goat can eat.", "No. Dad said a thing a goat can eat.")
    )
    assert ([pause.after for pause in matching.rests], matching.stray_pauses) == (["thing."], ())
    assert ([pause.after for pause in early.rests], early.stray_pauses) == ([None], ("No.",))
    assert (matching.needs_adapting, early.needs_adapting) == (False, True)


@pytest.mark.parametrize("pace", [0.6, 1.0, 1.4])
def test_text_that_the_lips_speak_fits_at_any_pace_and_without_punctuation(pace):
    words = make_timed_words(ORIGINAL_TEXT, pace=pace)
    target = build_shot_target(*extract_features([words]))
    result = score_candidate_text(ORIGINAL_TEXT.replace(".", ""), "en", target)
    assert ([pause.after for pause in result.rests], result.needs_adapting) == (["go"], False)
    assert score_candidate_text("Maybe we should", "en", target).needs_adapting


@pytest.mark.parametrize(("silence_ratio", "expected_pause_count"), [(0.2, 0), (1.4, 1)])
def test_only_a_mouth_at_rest_is_a_pause(silence_ratio, expected_pause_count):
    features, span = extract_features([make_timed_words(ORIGINAL_TEXT)])
    (face,) = features.get_faces(span)
    ratios = face.entries[0][1].load().log_likelihood_ratios
    ratios[ratios[:, SILENCE] > 0, SILENCE] = silence_ratio
    assert len(build_shot_target(features, span).pauses) == expected_pause_count


def test_duration_depends_on_the_language_and_has_a_default(target):
    (line,) = build_pronounced_lines([Cue("Mama")], "en")
    english, spanish, mexican, unlisted = (
        predict_word_seconds(line.words, language, target.durations).sum()
        for language in ("en", "es", "es-MX", "sw")
    )
    assert spanish == mexican < unlisted < english


def test_off_screen_score_depends_only_on_length():
    features, span = extract_features([[]])
    assert build_shot_target(features, span) is None
    target = build_cue_target(features, span, [(1,)])
    result = score_candidate_text("Nobody ever said a thing to the goat", "en", target)
    assert (result.score > 90, result.rests, result.closures) == (True, (), ())
    assert score_candidate_text("No.", "en", target).needs_adapting


@pytest.mark.parametrize("text", ["(laughs)", "Привет", "Go домой"])
def test_unpronounceable_text_has_a_reason_and_no_score(target, text):
    result = score_candidate_text(text, "en", target)
    assert (result.score, bool(result.reason)) == (None, True)


def test_command_preserves_order_and_reports_closure_words(shot, tmp_path):
    candidate_texts = ["Let us take all the cattle to the city today.", FIRST_LINE, "No."]
    (text_path := tmp_path / "lines.txt").write_text("\r\n\r\n".join(candidate_texts), "utf-8-sig")
    invocation, entries = invoke_for_json("audition", shot.path, text_path, "--language", "en")
    unrelated, original, short = entries
    assert [entry["text"] for entry in entries] == candidate_texts
    assert original["score"] > unrelated["score"] > short["score"]
    assert {"big", "by"} <= {closure["word"] for closure in original["closures"]}
    assert not any(closure["word"] for closure in unrelated["closures"])
    assert "syllables too short" in invocation.output


def test_command_lists_the_cues_that_need_adapting(shot, tmp_path):
    clips = {track: [shot.clip(), shot.clip()] for track in ("V1", "A1")}
    timeline_path = save_otio(make_timeline(90_000, **clips), tmp_path / "cut.otio")
    second_timecode = f"01:00:{shot.frame_count // 25:02}:{shot.frame_count % 25:02}"
    (sheet := tmp_path / "cues.csv").write_text(
        f"In,Character,Text\n01:00:00:00,ANNA,{SECOND_LINE}\n{second_timecode},BEN,Yes.\n"
    )
    invocation, entries = invoke_for_json("audition", timeline_path, sheet, "--language", "en")
    assert [(entry["speaker"], entry["adapt"]) for entry in entries] == [
        ("ANNA", False),
        ("BEN", True),
    ]
    assert ("ANNA" in invocation.stderr, f"{second_timecode}  BEN" in invocation.output) == (
        False,
        True,
    )
    assert "Lines to adapt: 1 of 2." in invocation.output
    sheet.write_text("Character,Text\nBEN,Yes.\n")
    assert "has no time" in invoke_cli("audition", timeline_path, sheet, "--language", "en").output
