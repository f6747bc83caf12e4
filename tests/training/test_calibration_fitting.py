"""Fitting a calibration, on synthetic log-likelihood ratios of known scale."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from otio_vfa import Settings
from otio_vfa.alignment.calibration import sigmoid
from otio_vfa.alignment.labels import Labels
from otio_vfa.core.timings import TimedPhone, TimedWord
from otio_vfa.features.models import Models
from otio_vfa.language.phones import BILABIAL_CLASS_IDS, PHONE_CLASSES
from otio_vfa.language.pronunciation import pronounce
from otio_vfa.networks.header import make_default_lip_calibration
from otio_vfa.training.calibration_fitting import fit_acoustic_calibration, fit_lip_calibration
from otio_vfa.training.calibration_samples import (
    CalibrationSample,
    align_labels_to_lips,
    build_lip_sample,
)
from otio_vfa.training.corpus import Recording
from otio_vfa.words.confidence import compute_lip_score

SHIPPED = Models.from_settings(Settings()).calibration
INITIAL = replace(SHIPPED, lips=make_default_lip_calibration(SHIPPED.lips.durations))
LINES = [
    "maybe we should move the big farm",
    "my brother promised to bring a map",
    "seven quick zebras crossed a frozen creek",
    "please leave your jacket outside again tonight",
    "victor loves these shiny new yellow scooters",
    "nobody knows where she keeps her keys",
    "each teacher took three long music lessons",
]
FRAME_COUNT = 400


def make_recording(text):
    words, start = [], 0.4
    for word, phones in zip(text.split(), pronounce(text.split(), "en"), strict=True):
        timed_phones = (
            TimedPhone(phone.ipa, start + 0.08 * index, start + 0.08 * (index + 1))
            for index, phone in enumerate(phones)
        )
        words.append(TimedWord(word, tuple(timed_phones), 1.0))
        start = words[-1].end
    return Recording(Path("a.mov"), "a", language="en", text=text, words=tuple(words))


def make_ratios(recording, separation=1.5, seed=0):
    """Return exact log-likelihood ratios of a signal `separation` standard deviations above noise."""
    class_ids = Labels.from_words(recording.words, FRAME_COUNT).class_ids
    targets = np.column_stack(
        [np.eye(len(PHONE_CLASSES))[class_ids], np.diff(class_ids, prepend=0) != 0]
    )
    signal = separation * targets + np.random.default_rng(seed).normal(size=targets.shape)
    return (separation * signal - separation**2 / 2).astype(np.float32)


def make_samples(scale=1.0, separation=1.5, lines=LINES):
    """Return samples of a network whose ratios are `scale` times the exact ones."""
    return [
        CalibrationSample(
            recording,
            scale * make_ratios(recording, separation, seed),
            make_ratios(recording, 3.0, seed),
        )
        for seed, recording in enumerate(map(make_recording, lines))
    ]


def test_an_overconfident_lip_model_gets_lower_weights_and_higher_thresholds():
    calibrated, overconfident = (
        fit_lip_calibration(make_samples(scale), INITIAL.lips, INITIAL.acoustic) for scale in (1, 3)
    )
    # The data has about two thirds of the weight against the initial values: 3 ** (2 / 3) is 2.1.
    assert calibrated.weighting.phones / overconfident.weighting.phones == pytest.approx(
        2.1, abs=0.25
    )
    assert calibrated.weighting.change / overconfident.weighting.change == pytest.approx(
        2.1, abs=0.25
    )
    assert calibrated.frame_weight / overconfident.frame_weight == pytest.approx(2.1, abs=0.25)
    for name in ("min_rest_silence_ratio", "max_speaking_silence_ratio", "max_open_bilabial_ratio"):
        assert getattr(overconfident, name) / getattr(calibrated, name) == pytest.approx(
            2.1, abs=0.25
        )


def test_an_underconfident_lip_model_still_detects_closures():
    """Ratios at a third of their scale never reach the default threshold."""
    underconfident_samples = make_samples(scale=1 / 3, separation=2.5)
    fitted = fit_lip_calibration(underconfident_samples * 5, INITIAL.lips, INITIAL.acoustic)
    max_closure_ratio = max(
        sample.model_ratios[:, BILABIAL_CLASS_IDS].mean(axis=1).max()
        for sample in underconfident_samples
    )
    assert (
        fitted.min_closed_bilabial_ratio
        < max_closure_ratio
        < INITIAL.lips.min_closed_bilabial_ratio
    )


def test_an_uninformative_lip_model_is_not_confident_of_any_text():
    uninformative_samples = [
        replace(sample, model_ratios=make_ratios(make_recording("oh"), 1.0))
        for sample in make_samples()
    ]
    fitted = fit_lip_calibration(uninformative_samples, INITIAL.lips, INITIAL.acoustic)

    def compute_match_probability(calibration):
        lines = [
            line
            for sample in uninformative_samples
            for line in sample.align_text(sample.recording, calibration)
        ]
        return np.mean(
            [
                sigmoid(calibration.match.compute_log_odds(compute_lip_score(line, calibration)))
                for line in lines
            ]
        )

    assert fitted.weighting.phones < INITIAL.lips.weighting.phones
    assert 0.2 < compute_match_probability(fitted) < 0.7  # it cannot distinguish the texts


def test_an_acoustic_models_thresholds_follow_its_scale():
    scaled_samples = [
        replace(sample, model_ratios=sample.audio_ratios / 3) for sample in make_samples()
    ]
    fitted = fit_acoustic_calibration(scaled_samples, INITIAL.acoustic)
    for name in (
        "max_speech_silence_ratio",
        "min_clean_peak",
        "min_audio_only_match",
        "min_confident_match",
        "min_noisy_match",
    ):
        assert getattr(INITIAL.acoustic, name) / getattr(fitted, name) == pytest.approx(
            2.1, abs=0.25
        )
    assert fitted.weighting.phones / INITIAL.acoustic.weighting.phones == pytest.approx(
        2.1, abs=0.25
    )


def test_a_value_is_unchanged_until_there_is_enough_data_to_fit_it():
    def list_fitted_fields(line_count):
        calibration = fit_lip_calibration(
            make_samples(3, lines=LINES[:line_count]), INITIAL.lips, INITIAL.acoustic
        )
        return {
            name
            for name, value in vars(calibration).items()
            if value != getattr(INITIAL.lips, name)
        }

    assert list_fitted_fields(2) == set()
    assert {"weighting", "frame_weight"} <= list_fitted_fields(3)
    assert list_fitted_fields(7) - list_fitted_fields(3) == {"match", "sync", "word"}
    assert (
        fit_acoustic_calibration(make_samples(3, lines=LINES[:2]), INITIAL.acoustic)
        == INITIAL.acoustic
    )


@pytest.mark.parametrize("lag", [-12, 0, 20])
def test_the_speakers_face_is_selected_and_shifted_into_sync(lag):
    recording, other_recording = make_recording(LINES[2]), make_recording("oh")
    speaker_ratios = np.roll(make_ratios(recording), -lag, axis=0)
    labels = Labels.from_words(recording.words, FRAME_COUNT)
    assert np.array_equal(
        align_labels_to_lips(labels, speaker_ratios, 0.1).class_ids, np.roll(labels.class_ids, -lag)
    )
    assert align_labels_to_lips(labels, make_ratios(other_recording), 0.1) is None
    sample = build_lip_sample(
        recording, make_ratios(recording), [make_ratios(other_recording), speaker_ratios], 0.1
    )
    assert np.array_equal(sample.model_ratios[20:-20], make_ratios(recording)[20:-20])
