"""Audio augmentation, and continued training of the acoustic model."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.signal import fftconvolve

from otio_vfa import Settings
from otio_vfa.alignment.calibration import AcousticCalibration
from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.demo import voice
from otio_vfa.dialogue.speech import compute_speech_mask, convert_intervals_to_mask
from otio_vfa.features.models import Models
from otio_vfa.media.encoding import encode_media
from otio_vfa.networks.acoustic.network import HOP_SAMPLES
from otio_vfa.networks.header import read_header
from otio_vfa.training.audio_augmentation import replace_excitation
from otio_vfa.training.calibration_samples import CalibrationSample
from otio_vfa.training.corpus import Recording
from otio_vfa.training.phone_frequencies import fit_phone_frequencies
from otio_vfa.training.recording_analysis import read_waveform
from tests.helpers.builders import (
    FIRST_LINE,
    Shot,
    annotate_to_metadata,
    invoke_cli,
    make_timeline,
    measure_error_ms,
)


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    return Shot.from_audio(
        tmp_path_factory.mktemp("take") / "a.wav", voice.synthesize_speech(FIRST_LINE)
    )


@pytest.fixture(scope="module")
def speech(take):
    samples = read_waveform(Recording(take.path, ""))
    return samples[: len(samples) // HOP_SAMPLES * HOP_SAMPLES]


def write_wav(path, samples):
    encode_media(path, "wav", audio=(samples / (2 * np.abs(samples).max()), SAMPLE_RATE))
    return path


def write_corpus(directory, *rows):
    directory.mkdir()
    (directory / "clips.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return directory


def estimate_pitch(waveform):
    """Return the pitch in Hz of the ten loudest 40 ms frames, or None if they are aperiodic."""
    frames = waveform[: len(waveform) // 640 * 640].reshape(-1, 640)
    loudest_frames = frames[frames.std(axis=1).argsort()[-10:]]
    autocorrelations = np.array(
        [np.correlate(frame, frame, "full")[671:900] / (frame @ frame) for frame in loudest_frames]
    )
    is_voiced = np.median(autocorrelations.max(axis=1)) > 0.55
    return SAMPLE_RATE / (32 + np.median(autocorrelations.argmax(axis=1))) if is_voiced else None


@pytest.mark.parametrize("is_shout", [False, True])
def test_a_whisper_or_shout_changes_the_pitch_and_preserves_the_timing(
    take, speech, tmp_path, is_shout
):
    torch.manual_seed(0)
    (resynthesized,) = replace_excitation(
        torch.tensor(speech[None]), torch.tensor([[is_shout]])
    ).numpy()
    assert estimate_pitch(speech) < 130
    assert (
        estimate_pitch(resynthesized) > 150 if is_shout else estimate_pitch(resynthesized) is None
    )
    path = write_wav(tmp_path / "made.wav", resynthesized)
    (result,) = annotate_to_metadata(
        make_timeline(A1=[replace(take, path=path).clip(transcript=take.text)])
    )
    assert measure_error_ms(result, take.words) < 40  # one video frame


def test_a_continued_model_learns_and_keeps_its_scale_on_clean_speech(take, speech, tmp_path):
    hum_path = write_wav(tmp_path / "hum.wav", np.sin(np.arange(20_000) / 9))
    noise_corpus = write_corpus(tmp_path / "noise", {"media": str(hum_path)})
    row = {"media": str(take.path), "text": take.text, "language": "en"}
    model_path = tmp_path / "continued.safetensors"
    options = ("--preset", "sound", "--continue", "--noise", noise_corpus, "--steps", 3)
    result = invoke_cli("train", write_corpus(tmp_path / "speech", row), "-o", model_path, *options)
    assert result.exit_code == 0, result.output
    new_models, old_models = (
        Models.from_settings(Settings(sound_model=model_path)),
        Models.from_settings(Settings()),
    )
    (new_ratios,) = new_models.acoustic_model.compute_log_likelihood_ratios([speech])
    (old_ratios,) = old_models.acoustic_model.compute_log_likelihood_ratios([speech])
    assert not np.array_equal(new_ratios, old_ratios)
    assert np.corrcoef(new_ratios.ravel(), old_ratios.ravel())[0, 1] > 0.9
    assert new_ratios.std() == pytest.approx(old_ratios.std(), rel=0.1)
    assert new_models.calibration.acoustic.durations == old_models.calibration.acoustic.durations
    initial_license = read_header(Settings().sound_model, AcousticCalibration).license
    assert read_header(model_path, AcousticCalibration).license.startswith(
        f"{initial_license}, and on the terms"
    )


def test_continue_needs_another_output(take, tmp_path):
    initial_path = tmp_path / "start.safetensors"
    initial_path.write_bytes(Settings().sound_model.read_bytes())
    arguments = (
        "train",
        take.path,
        "--continue",
        "--sound-model",
        initial_path,
        "-o",
        initial_path,
    )
    assert "give another -o" in invoke_cli(*arguments, "--preset", "sound").output


def test_a_repeated_sentence_does_not_bias_a_known_languages_phone_frequencies(speech):
    models = Models.from_settings(Settings())
    calibration, (ratios,) = (
        models.calibration.acoustic,
        models.acoustic_model.compute_log_likelihood_ratios([speech]),
    )
    samples = [
        CalibrationSample(Recording(Path(), "", language=language), ratios, ratios)
        for language in ("en", "cy")
    ]
    frequencies = fit_phone_frequencies(calibration, calibration, samples * 40).phone_frequencies
    assert frequencies["en"] == pytest.approx(calibration.phone_frequencies["en"], abs=1e-4)
    assert frequencies["cy"] != pytest.approx(frequencies["en"], abs=0.01)


def test_the_shipped_model_detects_a_reverberant_whisper_mixed_with_a_chord(take, speech):
    torch.manual_seed(0)
    (whisper,) = replace_excitation(torch.tensor(speech[None]), torch.tensor([[False]])).numpy()
    times = np.arange(len(speech)) / SAMPLE_RATE
    impulse_response = np.random.default_rng(0).normal(size=len(speech)) * np.exp(
        -6.9 * times / 1.2
    )
    reverberation = fftconvolve(whisper, impulse_response)[: len(speech)]
    chord = sum(
        np.sin(2 * np.pi * harmonic * frequency * times) / harmonic
        for frequency in (196, 247, 294)
        for harmonic in (1, 2, 3)
    )
    mix = sum(source / source.std() for source in (whisper, reverberation, chord)) / 20
    models = Models.from_settings(Settings())
    is_speech = compute_speech_mask(
        models.acoustic_model.compute_log_likelihood_ratios([mix])[0], models.calibration.acoustic
    )
    is_word = convert_intervals_to_mask(
        [(word.start, word.end) for word in take.words], times[::HOP_SAMPLES]
    )
    assert is_speech[is_word].mean() > 0.9
    assert not is_speech[:30].any()
