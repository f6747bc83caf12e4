"""Each segment of a recording is transcribed in the language that is spoken in it."""

import random
from dataclasses import replace

import pytest

from otio_vfa.core.results import MIN_WORD_CONFIDENCE
from otio_vfa.dialogue.language_segments import select_main_language
from otio_vfa.engines.whisper_requests import WhisperResult
from otio_vfa.features.language_scores import LanguageScores
from otio_vfa.language.phones import PHONE_CLASSES
from otio_vfa.words import window_transcriber
from tests.helpers.dubbed_scene import ENGLISH, FRENCH, GERMAN
from tests.helpers.fake_project import FakeProject
from tests.helpers.synthetic_features import make_timed_words

TEXTS = {"en": list(ENGLISH.values()), "fr": FRENCH, "de": GERMAN}


@pytest.fixture
def project(tmp_path, monkeypatch):
    return FakeProject(tmp_path, monkeypatch)


def add_conversation(project, name, languages, pauses):
    """Add a take with a sentence in each of `languages`. Return the (text, language) pairs."""
    sentences = [(TEXTS[language][index % 4], language) for index, language in enumerate(languages)]
    words = []
    for (text, language), pause in zip(sentences, pauses, strict=True):
        words += make_timed_words(text, pause + (words[-1].end if words else 0), language)
    project.add_take(name, words)
    return sentences


def list_sentences(lines):
    return [(line.text, line.language) for line in lines]


@pytest.mark.parametrize("seed", range(6))
def test_random_conversation_is_transcribed_in_each_language(project, seed):
    rng = random.Random(seed)
    languages = rng.choices(list(TEXTS), k=6)
    expected = add_conversation(project, "talk", languages, rng.choices([0.4, 0.7, 1.5, 5], k=6))
    clip = project.clip("A1", "talk", language=rng.choice([None, *languages]))
    assert list_sentences(project.run_analysis([clip]).lines) == expected


@pytest.mark.parametrize("language", [None, "de-AT"])
def test_recording_in_one_language_is_encoded_once(project, language):
    add_conversation(project, "talk", ["de"] * 4, [0.5] * 4)
    lines = project.run_analysis([project.clip("A1", "talk", language=language)]).lines
    assert {line.language for line in lines} == {language or "de"}
    assert len(project.whisper_requests) == 1


def test_french_in_a_german_dub_is_transcribed_where_the_check_finds_it(project):
    add_conversation(project, "original", ["en"] * 4, [2] * 4)
    expected = add_conversation(project, "dub", ["de", "fr", "de", "de"], [2] * 4)
    clips = [
        project.clip("A1", "original", language="en"),
        project.clip("A2", "dub", language=None),
    ]
    analysis = project.run_analysis([project.clip("V1", "original"), *clips], dub=["A2=de"])
    assert list_sentences(analysis.by_clip[clips[1]].track_lines) == expected
    assert [codes for _, codes in project.whisper_requests] == [("en",), ("de",), ("fr",), ("de",)]
    assert analysis.tracks[1].language == "de"


@pytest.mark.parametrize(
    ("language", "log_probability", "is_kept"),
    [("th", -0.3, True), ("th", -2, False), ("en", -0.3, False)],
)
def test_text_with_wrong_phones_is_kept_as_doubtful_only_in_an_untrained_language(
    project, monkeypatch, language, log_probability, is_kept
):
    text = {"th": "สวัสดี ประเทศ ขอบคุณ โรงเรียน", "en": ENGLISH[1]}[language]
    rng = random.Random(0)
    words = [
        replace(
            word, phones=tuple(replace(p, ipa=rng.choice(PHONE_CLASSES[1:])) for p in word.phones)
        )
        for word in make_timed_words(text, language=language)
    ]
    project.add_take("talk", words)
    output = WhisperResult(text, language, log_probability), LanguageScores()
    monkeypatch.setattr(
        window_transcriber, "_run_whisper", lambda requests, *_: [output] * len(requests)
    )
    actual = project.run_analysis([project.clip("A1", "talk", language=language)]).words
    assert [word.text for word in actual] == text.split() * is_kept
    assert all(word.confidence < MIN_WORD_CONFIDENCE for word in actual)
    if is_kept:
        assert (actual[0].start, actual[-1].end) == pytest.approx((0.5, words[-1].end), abs=0.2)


def test_language_that_whisper_lacks_asks_for_a_transcript(project, monkeypatch):
    project.add_take("talk", ENGLISH[1])
    output = WhisperResult("", None), LanguageScores()
    monkeypatch.setattr(
        window_transcriber, "_run_whisper", lambda requests, *_: [output] * len(requests)
    )
    (result,) = project.run_analysis([project.clip("A1", "talk", language="eo")]).by_clip.values()
    assert result.reason == "Whisper does not know the language 'eo'. Supply a transcript."


def test_speech_that_gets_no_words_is_retried_in_halves_and_then_reported(project, monkeypatch):
    def run_fake_whisper(requests, *_):
        ranges = [request.window.run.source_range for request in requests]
        texts = [ENGLISH[1] if end < 5 else "shoosha" * 15 for _, end in ranges]
        return [(WhisperResult(text, "en"), LanguageScores()) for text in texts]

    add_conversation(project, "talk", ["en", "en"], [0.5, 1])
    monkeypatch.setattr(window_transcriber, "_run_whisper", run_fake_whisper)
    analysis = project.run_analysis([project.clip("A1", "talk")])
    assert list_sentences(analysis.lines) == [(ENGLISH[1], "en")]
    words = project.words["talk"][len(ENGLISH[1].split()) :]
    assert analysis.unscripted == [pytest.approx((words[0].start, words[-1].end), abs=0.1)]


def test_one_phrase_that_gets_no_words_is_retried(project, monkeypatch):
    texts = iter(["shoosha" * 15, ENGLISH[1]])
    add_conversation(project, "talk", ["en"], [0.5])
    monkeypatch.setattr(
        window_transcriber,
        "_run_whisper",
        lambda requests, *_: [
            (WhisperResult(next(texts), "en"), LanguageScores()) for _ in requests
        ],
    )
    analysis = project.run_analysis([project.clip("A1", "talk")])
    assert list_sentences(analysis.lines) == [(ENGLISH[1], "en")]


@pytest.mark.parametrize(("seconds", "expected"), [(1, "hi"), (20, "mr")])
def test_little_known_language_is_the_main_one_only_with_enough_speech(seconds, expected):
    assert select_main_language({"mr": 0.7 * seconds, "hi": 0.3 * seconds}) == expected
