"""The language of a dub, segment by segment."""

from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from otio_vfa import Settings
from otio_vfa.core.errors import ModelError
from otio_vfa.core.interval import Interval, measure_set_overlap
from otio_vfa.core.progress import ignore_progress
from otio_vfa.dialogue.classification import classify_tracks
from otio_vfa.dialogue.language_segments import decode_segments
from otio_vfa.dialogue.language_windows import split_windows
from otio_vfa.dialogue.roles import Roles
from otio_vfa.engines.whisper_language import score_languages
from otio_vfa.features import language_identifier, language_models
from otio_vfa.features.language_cascade import identify_languages
from otio_vfa.features.language_scores import LanguageScores
from otio_vfa.features.processes import ProcessRunner
from otio_vfa.features.waveforms import WaveformPlan
from otio_vfa.sync.wrong_language import evaluate_segments, find_language_faults
from otio_vfa.training.corpus import read_corpus
from otio_vfa.training.recording_analysis import read_waveform
from otio_vfa.workflows.analysis import analyse_edit_list
from otio_vfa.workflows.extraction import extract_language_features
from tests.helpers.fake_project import FakeProject
from tests.helpers.synthetic_dubs import LINES, ORIGINAL, STARTS, make_dub_words
from tests.helpers.synthetic_features import (
    FAKE_LANGUAGES,
    FakeFeatureExtractor,
    FakeLanguageIdentifier,
    make_edit_list,
    make_timed_words,
)

GERMAN_LINE = make_timed_words("Niemand hat diese lange Geschichte geglaubt.", STARTS[3], "de")


def make_clips(extractor, words, language):
    extractor.record("film", ORIGINAL)
    extractor.record("dub", words)
    clips = [extractor.clip(track, "film", 0, 0, 36) for track in ("V1", "A1")]
    return [*clips, extractor.clip("A2", "dub", 0, 0, 36, language=language)]


def find_findings(words, language="fr", dub=("A2",), error=None):
    extractor = FakeFeatureExtractor()
    extractor.language_identifier.error = error
    edit_list = make_edit_list(make_clips(extractor, words, language))
    audio = extractor.extract(edit_list, edit_list.audio_clips)
    tracks = classify_tracks(audio, Roles.from_settings(edit_list, Settings(dub=dub)), {})
    features = extract_language_features(extractor, audio, tracks)
    return list(find_language_faults(features, tracks[2,], [tracks[1,]]))


def get_kinds(findings):
    return [finding.kind for finding in findings]


@pytest.mark.parametrize("language", ["fr", "fr-CA", None])
def test_a_dub_in_its_language_has_no_findings(language):
    assert find_findings(make_dub_words(), language) == []


def test_an_undeclared_dub_ignores_the_language_that_it_inherits():
    assert find_findings(make_dub_words(), "en", dub=()) == []


def test_a_mislabelled_dub_is_one_fault():
    (fault,) = find_findings(make_dub_words(), "de")
    assert fault.text == "This does not sound like 'de'. It is more like 'fr'."
    assert (fault.start, fault.end) == pytest.approx((STARTS[0], LINES[-1][-1].end), abs=0.2)


@pytest.mark.parametrize("language", ["fr", None])
def test_a_line_in_a_third_language_fails(language):
    words = sorted(make_dub_words(line3=None) + GERMAN_LINE, key=lambda word: word.start)
    (fault,) = find_findings(words, language)
    assert (fault.kind, fault.start) == ("wrong_language", pytest.approx(STARTS[3], abs=0.2))


@pytest.mark.parametrize("offset_seconds", [0, -1.5, 4])
@pytest.mark.parametrize("error", [None, "No model."])
def test_the_originals_speech_fails_at_any_offset_and_without_whisper(offset_seconds, error):
    words = make_dub_words(line4=None, line5=None) + LINES[4] + LINES[5]
    fault, *notes = find_findings([word.shift_times(offset_seconds) for word in words], error=error)
    assert (fault.kind, "own speech" in fault.text) == ("wrong_language", True)
    assert fault.start == pytest.approx(STARTS[4] + offset_seconds, abs=0.1)
    assert get_kinds(notes) == ["language_unchecked"] * bool(error)


@pytest.mark.parametrize(("word_count", "expected"), [(2, []), (5, ["original_speech"])])
def test_a_few_retained_words_are_at_most_a_note(word_count, expected):
    assert get_kinds(find_findings(make_dub_words(line5=None) + LINES[5][:word_count])) == expected


def test_retained_laughter_is_only_a_note(monkeypatch):
    def measure_seconds(self, audio, track_path, window):
        is_laughter = window.end > STARTS[5]
        return np.array([is_laughter or language == "fr" for language in FAKE_LANGUAGES], float)

    words = make_dub_words(line5=None) + LINES[5]
    assert get_kinds(find_findings(words)) == ["wrong_language"]
    monkeypatch.setattr(FakeLanguageIdentifier, "_measure_seconds", measure_seconds)
    assert get_kinds(find_findings(words)) == ["original_speech"]


def test_a_language_that_whisper_lacks_is_unchecked():
    assert get_kinds(find_findings(make_dub_words(), "zu")) == ["language_unchecked"]


def test_annotate_and_check_give_the_same_faults(tmp_path, monkeypatch):
    project = FakeProject(tmp_path, monkeypatch)
    project.add_take("film", ORIGINAL)
    project.add_take("dub", make_dub_words())
    clips = [*project.make_linked_clips("film"), project.clip("A2", "dub", language="de")]
    checked = project.check(clips, dub=("A2",))[1]
    annotated = analyse_edit_list(
        make_edit_list(clips), Settings(dub=("A2",)), project, ignore_progress
    ).tracks[1]
    assert (checked.verdict, get_kinds(checked.faults)) == ("fail", ["wrong_language"])
    assert (annotated.verdict, annotated.faults) == (checked.verdict, checked.faults)


@pytest.mark.parametrize(
    ("probability", "expected"), [(0.5, "pass"), (0.95, "unchecked"), (0.999, "fail")]
)
def test_a_line_that_is_probably_in_another_language_does_not_pass(probability, expected):
    extractor = FakeFeatureExtractor()
    clips = make_clips(extractor, make_dub_words(), "fr")
    score_windows = extractor.language_identifier.score_windows

    def score_mixed_window(*arguments):
        scores = score_windows(*arguments)
        row = scores.probabilities[np.argmax([window.duration for window in scores.windows])]
        row[:] = 1e-4
        row[[FAKE_LANGUAGES.index("de"), FAKE_LANGUAGES.index("fr")]] = probability, 1 - probability
        return scores

    extractor.language_identifier.score_windows = score_mixed_window
    assert extractor.check(clips, dub=("A2",))[1].verdict == expected


def test_no_language_is_identified_without_a_dub():
    extractor = FakeFeatureExtractor()
    extractor.check(make_clips(extractor, ORIGINAL, None))
    assert extractor.language_identifier.requested_windows == {}


def evaluate_windows(spoken, expected, rng):
    """Return the findings for windows of 4 s, each given as its language and Whisper's probability."""
    probabilities = rng.dirichlet(np.ones(len(FAKE_LANGUAGES)), len(spoken))
    for row, (language, probability) in zip(probabilities, spoken, strict=True):
        row *= 1 - probability
        row[FAKE_LANGUAGES.index(language)] += probability
    windows = tuple(Interval(4.0 * index, 4.0 * index + 3) for index in range(len(spoken)))
    scores = LanguageScores(windows, FAKE_LANGUAGES, probabilities, np.full(len(windows), 18.0))
    return list(evaluate_segments(list(decode_segments(scores, expected, {"en"})), {"en"}))


@pytest.mark.parametrize("seed", range(20))
def test_a_scene_in_another_language_fails_and_isolated_errors_do_not(seed):
    rng = np.random.default_rng(seed)
    expected, other, noise = rng.choice(["de", "es", "fr", "it", "ja"], 3, replace=False).tolist()
    spoken = [(expected, rng.uniform(0.6, 1)) for _ in range(200)]
    for index in range(5, 200, 10):
        spoken[index] = (str(rng.choice([noise, "en"])), rng.uniform(0.2, 0.5))
    assert "wrong_language" not in get_kinds(evaluate_windows(spoken, expected, rng))
    index = 10 * int(rng.integers(20)) + 1
    spoken[index : index + 2] = [(other, rng.uniform(0.9, 1)) for _ in range(2)]
    findings = evaluate_windows(spoken, expected, rng)
    faults = [(fault.start, fault.end) for fault in findings if fault.kind == "wrong_language"]
    assert faults == [(4 * index, 4 * index + 7)]


@pytest.mark.parametrize(("probability", "expected"), [(0.995, ["wrong_language"]), (0.7, [])])
def test_one_line_in_another_language_fails_only_if_whisper_is_certain(probability, expected):
    spoken = [("fr", 0.95)] * 5 + [("de", probability)] + [("fr", 0.95)] * 5
    assert get_kinds(evaluate_windows(spoken, "fr", np.random.default_rng(0))) == expected


@pytest.mark.parametrize(
    ("declared", "identified", "expected"),
    [
        ("hr", "sr", []),
        ("nb", "nn", []),
        ("gl", "es", []),
        ("es", "gl", ["wrong_language"]),
        ("mr", "ja", ["language_doubtful"]),
        ("mr", "en", ["wrong_language"]),
    ],
)
def test_relatives_and_little_known_languages(declared, identified, expected):
    findings = evaluate_windows([(identified, 0.95)] * 8, declared, np.random.default_rng(0))
    assert get_kinds(findings) == expected


@given(st.lists(st.tuples(st.floats(0.3, 2), st.floats(0.15, 12)), max_size=20))
def test_windows_are_short_and_disjoint_and_cover_every_long_phrase(pauses_and_durations):
    boundaries = np.cumsum(pauses_and_durations).reshape(-1, 2).tolist()
    phrases = [Interval(*pair) for pair in boundaries]
    windows = split_windows(phrases)
    assert all(0.8 <= window.duration < 5.3 for window in windows)
    assert all(before.end <= after.start for before, after in pairwise(windows))
    for phrase in (phrase for phrase in phrases if phrase.duration > 0.8):
        assert measure_set_overlap([phrase], windows) == pytest.approx(phrase.duration)


@pytest.fixture
def score_dub(tmp_path, monkeypatch):
    """A function that runs the real identifier on a silent file, with its process's call faked."""
    monkeypatch.setenv("OTIO_VFA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(WaveformPlan, "read_samples", lambda plan: np.zeros(plan.sample_count))
    (path := tmp_path / "dub.wav").write_bytes(b"audio")
    extractor = FakeFeatureExtractor()
    extractor.record(path.name)
    clip = extractor.clip("A1", path.name, 0, 0, 300)
    clip = replace(clip, source=replace(clip.source, path=path))
    audio = extractor.extract(make_edit_list([clip]), [clip])

    def score(call, track_count=1, **settings):
        monkeypatch.setattr(ProcessRunner, "call", call)
        with closing(language_identifier.LanguageIdentifier(Settings(**settings))) as identifier:
            windows = [Interval(1.0, 3.0), Interval(200.0, 203.0)]
            return [identifier.submit(audio, (1,), windows)() for _ in range(track_count)]

    return score


def test_scores_are_cached_until_the_file_changes_or_the_cache_is_disabled(score_dub, tmp_path):
    call = Mock(return_value=(["de", "fr"], np.array([[0.25, 0.75]])))
    for _ in range(2):
        (scores,) = score_dub(call)
        assert (scores.probabilities.tolist(), call.call_count) == ([[0.25, 0.75]] * 2, 2)
    score_dub(call, cache=False)
    (tmp_path / "dub.wav").write_bytes(b"other audio")
    score_dub(call)
    assert call.call_count == 6


@pytest.mark.parametrize("error", [ModelError("No model."), BrokenProcessPool("Killed.")])
def test_a_failure_is_reported_for_each_dub_and_not_retried(score_dub, error, caplog):
    call = Mock(side_effect=error)
    assert all(str(error) in scores.error for scores in score_dub(call, track_count=3))
    assert (call.call_count, len(caplog.records)) == (1, 1)


def test_each_model_scores_only_what_the_last_one_left_in_doubt():
    rows = (
        [[0.98, 0.01, 0.01]] * 4
        + [[0.1, 0.5, 0.4]] * 2
        + [[0.98, 0.01, 0.01]] * 2
        + [[0.005, 0.99, 0.005]]
    )
    durations, scored_indices = [4] * 5 + [1] + [4] * 3, []

    def score(model_index, waveforms):
        scored_indices.append([int(waveform[0]) for waveform in waveforms])
        return ["de", "es", "fr"], np.array(rows)[scored_indices[-1]]

    waveforms = [np.full(16_000 * duration, index) for index, duration in enumerate(durations)]
    assert identify_languages(waveforms, score)[1] == pytest.approx(np.array(rows))
    assert scored_indices == [list(range(9)), [4, 5, 7, 8], [4]]


def test_saved_models_identify_real_speech_without_the_hub(shared, tmp_path, monkeypatch):
    monkeypatch.setattr(language_models, "LANGUAGE_MODEL_IDS", ("openai/whisper-tiny",))
    language_models.save_language_models(tmp_path)
    monkeypatch.setenv("OTIO_VFA_FACE_MODELS", str(tmp_path))
    model_names = language_models.find_language_models()
    assert all(name.startswith(str(tmp_path)) for name in model_names)
    recordings = [
        recording
        for recording in read_corpus(shared / "corpus")
        if (recording.collection, recording.split) == ("common-voice", "test")
    ]
    for language in ("de", "fr"):
        selected = [recording for recording in recordings if recording.language == language][:3]
        languages, probabilities = score_languages(
            list(map(read_waveform, selected)), model_names[0], padding_positions=5
        )
        assert languages[probabilities.sum(axis=0).argmax()] == language
