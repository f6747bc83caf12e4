"""Integration tests of Whisper, Montreal Forced Aligner and PocketSphinx, without mocks."""

import json
import multiprocessing
import os
import re
import shutil
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import pytest

from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.demo import voice
from otio_vfa.engines.whisper import transcribe
from otio_vfa.engines.whisper_download import download_snapshot
from otio_vfa.engines.whisper_requests import WhisperRequest
from otio_vfa.media.encoding import encode_media
from otio_vfa.training.corpus import read_corpus
from otio_vfa.training.recording_analysis import get_video_range, read_waveform
from tests.helpers.builders import (
    FIRST_LINE,
    Shot,
    annotate_to_metadata,
    invoke_cli,
    make_timeline,
    measure_error_ms,
    run_subprocess,
    save_otio,
)

pytestmark = pytest.mark.slow

TINY_MODEL_ID = "openai/whisper-tiny"  # for the tests that do not measure accuracy
# The word error rate depends on the spelling of names, and is left to benchmarks/transcription.py.
MAX_CHARACTER_ERROR_RATE = 0.15  # the default model has 0.09, and the tiny model 0.19


def make_clip(recording, **metadata):
    frame_count = int(25 * get_video_range(recording).duration)
    return Shot(recording.media, None, frame_count, 25).clip(**metadata)


def compute_character_error_rate(expected_text, actual_text):
    """Return the substituted, deleted and inserted letters per expected letter, ignoring case."""
    expected, actual = (re.findall(r"\w", text.lower()) for text in (expected_text, actual_text))
    opcodes = SequenceMatcher(None, expected, actual, autojunk=False).get_opcodes()
    error_count = sum(max(i2 - i1, j2 - j1) for tag, i1, i2, j1, j2 in opcodes if tag != "equal")
    return error_count / len(expected)


def transcribe_english(model_name, waveform):
    return transcribe([WhisperRequest(waveform, ("en",))], str(model_name), "cpu")[0].text


@pytest.fixture(scope="module")
def corpus(shared):
    return read_corpus(shared / "corpus")


@pytest.fixture(scope="module")
def common_voice(corpus):
    return [
        recording
        for recording in corpus
        if (recording.collection, recording.split) == ("common-voice", "train")
    ]


@pytest.fixture(scope="module")
def grid_recordings(corpus):
    return [recording for recording in corpus if recording.speaker == "s1"]


def test_default_whisper_model_gives_usable_text_and_the_language(common_voice):
    sentences = [recording for recording in common_voice if len(recording.text) > 60]
    recordings = []
    for language in ("en", "de", "es"):
        recordings += [recording for recording in sentences if recording.language == language][:3]
    clip_results = annotate_to_metadata(make_timeline(A1=list(map(make_clip, recordings))))
    for recording, result in zip(recordings, clip_results, strict=True):
        assert {line["language"] for line in result["lines"]} == {recording.language}
    expected_text = " ".join(recording.text for recording in recordings)
    actual_text = " ".join(word["text"] for result in clip_results for word in result["words"])
    assert compute_character_error_rate(expected_text, actual_text) < MAX_CHARACTER_ERROR_RATE


@pytest.fixture(scope="module")
def waveform():
    """FIRST_LINE as synthetic speech at 16 kHz."""
    # eSpeak's output depends on its earlier calls, and so would the tiny model's errors.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        samples = pool.apply(voice.synthesize_speech, [FIRST_LINE]).samples
    indices = (
        np.arange(len(samples) * SAMPLE_RATE // voice.SAMPLE_RATE) * voice.SAMPLE_RATE / SAMPLE_RATE
    )
    return np.interp(indices, np.arange(len(samples)), samples).astype(np.float32)


@pytest.fixture
def model_directory(tmp_path):
    """A model in the directory layout that transformers saves."""
    file_names = ["config.json", "generation_config.json", "tokenizer.json", "model.safetensors"]
    snapshot = download_snapshot(TINY_MODEL_ID)
    (directory := tmp_path / "published").mkdir()
    for file_name in file_names:
        shutil.copyfile(snapshot / file_name, directory / file_name)
    return directory


def test_model_directory_matches_the_model_id_without_a_writable_cache(
    model_directory, waveform, tmp_path, monkeypatch
):
    expected = transcribe_english(TINY_MODEL_ID, waveform)
    assert compute_character_error_rate(FIRST_LINE, expected) < 0.2  # tiny model, synthetic voice
    (tmp_path / "file").touch()
    monkeypatch.setenv("OTIO_VFA_CACHE", str(tmp_path / "file"))
    assert transcribe_english(model_directory, waveform) == expected


def test_legacy_vocabulary_files_give_the_same_text(model_directory, waveform):
    tokenizer = json.loads((model_directory / "tokenizer.json").read_bytes())
    added_tokens = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    (model_directory / "vocab.json").write_text(json.dumps(tokenizer["model"]["vocab"]))
    (model_directory / "added_tokens.json").write_text(json.dumps(added_tokens))
    (model_directory / "tokenizer.json").unlink()
    expected = transcribe_english(TINY_MODEL_ID, waveform)
    assert transcribe_english(model_directory, waveform) == expected


def test_fetched_model_needs_no_conversion(waveform, tmp_path, monkeypatch):
    expected = transcribe_english(TINY_MODEL_ID, waveform)
    assert (
        invoke_cli("fetch-models", tmp_path / "models", "--whisper", TINY_MODEL_ID).exit_code == 0
    )
    monkeypatch.setenv("OTIO_VFA_CACHE", str(tmp_path / "cache"))
    assert transcribe_english(tmp_path / "models" / "whisper", waveform) == expected
    assert not (tmp_path / "cache").exists()


def test_text_is_independent_of_the_batch(common_voice):
    waveforms = [read_waveform(recording) for recording in common_voice[::90]]
    waveforms[1] = np.resize(waveforms[1], 29 * SAMPLE_RATE)
    requests = list(map(WhisperRequest, waveforms))
    expected = [transcribe([request], TINY_MODEL_ID, "cpu", 2)[0].text for request in requests]
    assert [result.text for result in transcribe(requests, TINY_MODEL_ID, "cpu", 2)] == expected
    assert len(set(expected)) == len(waveforms)


def test_music_noise_and_silence_have_no_words_and_do_not_load_whisper(tmp_path):
    times = np.arange(6 * voice.SAMPLE_RATE) / voice.SAMPLE_RATE
    pitches = 220 * 2 ** (np.array([0, 4, 7, 12, 9, 5])[(2 * times).astype(int) % 6] / 12)
    harmonics = sum(np.sin(2 * np.pi * pitches * order * times) / order**2 for order in range(1, 6))
    music = 0.3 * harmonics * np.exp(-4 * (times % 0.5))
    noise = np.random.default_rng(0).normal(0, 0.1, len(times))
    clips = [
        Shot.from_audio(tmp_path / f"{index}.wav", voice.Speech(samples, [])).clip()
        for index, samples in enumerate([music, noise, np.zeros_like(times)])
    ]
    for result in annotate_to_metadata(
        make_timeline(A1=clips), whisper=str(tmp_path / "not a model")
    ):
        assert (result["status"], result["words"]) == ("skipped", [])


def test_unsupported_language_is_reported(shot):
    (result,) = annotate_to_metadata(make_timeline(A1=[shot.clip(language="zu")]))
    assert "'zu' is not supported" in result["reason"]


def test_unavailable_whisper_skips_only_clips_without_a_transcript(
    shot, other_shot, tmp_path, caplog
):
    root = make_timeline(A1=[other_shot.clip(), shot.clip(transcript=FIRST_LINE)])
    without_transcript, with_transcript = annotate_to_metadata(root, whisper=str(tmp_path))
    assert (without_transcript["status"], with_transcript["status"]) == ("skipped", "ok")
    assert "--whisper" in without_transcript["reason"]
    assert caplog.text.count("could not be loaded") == 1


def test_pocketsphinx_retimes_the_lines(shot):
    pytest.importorskip("pocketsphinx")
    root = make_timeline(A1=[shot.clip(transcript=FIRST_LINE)])
    (sphinx_result,), (built_in_result,) = (
        annotate_to_metadata(root, aligner="pocketsphinx"),
        annotate_to_metadata(root),
    )
    assert measure_error_ms(sphinx_result, shot.words) < 60
    assert sphinx_result["words"] != built_in_result["words"]


def test_missing_mfa_prints_installation_instructions(shot, tmp_path, monkeypatch):
    monkeypatch.setenv("OTIO_VFA_MFA", str(tmp_path / "mfa"))
    timeline_path = save_otio(make_timeline(A1=[shot.clip()]), tmp_path / "a.otio")
    result = invoke_cli("annotate", timeline_path, "--aligner", "mfa")
    assert result.exit_code == 1
    assert "conda-forge" in result.output


@pytest.fixture(scope="module")
def mfa_settings(grid_recordings, tmp_path_factory):
    """Settings for a monophone model and its dictionary, trained on 90 GRID sentences."""
    if not (executable := shutil.which(os.environ.get("OTIO_VFA_MFA", "mfa"))):
        pytest.skip(
            "install Montreal Forced Aligner, and set OTIO_VFA_MFA if it is not on the PATH"
        )
    directory = tmp_path_factory.mktemp("mfa")
    (directory / "corpus").mkdir()
    dictionary_entries = set()
    for index, recording in enumerate(grid_recordings[:180]):
        for word in recording.words:
            dictionary_entries.add(f"{word.text}\t{' '.join(phone.ipa for phone in word.phones)}")
        if index % 2:
            continue
        # From a flat start, a model this small would learn the long silences as speech.
        start, end = recording.words[0].start - 0.25, recording.words[-1].end + 0.25
        speech = read_waveform(recording)[max(int(start * SAMPLE_RATE), 0) : int(end * SAMPLE_RATE)]
        encode_media(directory / "corpus" / f"{index}.wav", "wav", audio=(speech, SAMPLE_RATE))
        (directory / "corpus" / f"{index}.lab").write_text(recording.text)
    (directory / "grid.dict").write_text("\n".join(sorted(dictionary_entries)))
    (directory / "config.yaml").write_text("training:\n  - monophone:\n      num_iterations: 20\n")
    search_path = os.pathsep.join([str(Path(executable).parent), os.environ["PATH"]])
    process = run_subprocess(
        *(executable, "train", "corpus", "grid.dict", "grid.zip", "--config_path", "config.yaml"),
        *("--num_jobs", "1", "--quiet", "--temporary_directory", "temporary"),
        cwd=directory,
        env=os.environ | {"PATH": search_path},
    )
    assert process.returncode == 0, process.stderr
    return {
        "aligner": "mfa",
        "mfa_model": str(directory / "grid.zip"),
        "mfa_dictionary": str(directory / "grid.dict"),
    }


def test_mfa_aligns_a_timeline(grid_recordings, mfa_settings):
    held_out = grid_recordings[180:186]
    out_of_vocabulary_text = held_out[0].text.replace(" ", "n ", 1)
    held_out[0] = replace(held_out[0], text=out_of_vocabulary_text)
    root = make_timeline(
        A1=[make_clip(recording, transcript=recording.text) for recording in held_out]
    )
    mfa_results, built_in_results = (
        annotate_to_metadata(root, **mfa_settings),
        annotate_to_metadata(root),
    )
    errors_seconds = []
    for recording, result, built_in in zip(held_out, mfa_results, built_in_results, strict=True):
        assert [word["text"] for word in result["words"]] == recording.text.split()
        for actual, expected in zip(result["words"], recording.words, strict=True):
            errors_seconds += [actual["start"] - expected.start, actual["end"] - expected.end]
        assert (result["words"] == built_in["words"]) == (recording is held_out[0])
        assert all(
            not phone["ipa"].isupper() and phone["ipa"] != "spn"
            for word in result["words"]
            for phone in word["phones"]
        )
    # Training is nondeterministic, and the small model always has a few large boundary errors.
    assert np.median(np.abs(errors_seconds)) < 0.06


def test_line_keeps_its_built_in_times_if_mfa_finds_no_alignment(grid_recordings, mfa_settings):
    recording = grid_recordings[0]
    dictionary_path = Path(mfa_settings["mfa_dictionary"]).with_name("too_many_phones.dict")
    entries = [f"{word.text}\t{' '.join([word.phones[0].ipa] * 150)}" for word in recording.words]
    dictionary_path.write_text("\n".join(entries))
    root = make_timeline(A1=[make_clip(recording, transcript=recording.text)])
    assert annotate_to_metadata(
        root, **mfa_settings | {"mfa_dictionary": str(dictionary_path)}
    ) == annotate_to_metadata(root)
