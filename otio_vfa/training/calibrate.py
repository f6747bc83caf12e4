"""Calibration of a model file on its outputs for held-out utterances."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from otio_vfa.alignment.calibration import AcousticCalibration, LipCalibration
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.schema import CalibrationKey
from otio_vfa.core.serialization import get_keys
from otio_vfa.core.settings import Settings
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.features.tracks import get_frame_times
from otio_vfa.networks.header import read_header
from otio_vfa.networks.model_file import replace_calibration
from otio_vfa.training.calibration_delay import fit_output_delay
from otio_vfa.training.calibration_fitting import fit_acoustic_calibration, fit_lip_calibration
from otio_vfa.training.calibration_options import CALIBRATION_OPTIONS
from otio_vfa.training.calibration_samples import CalibrationSample, build_lip_sample
from otio_vfa.training.corpus import Recording
from otio_vfa.training.phone_frequencies import fit_phone_frequencies
from otio_vfa.training.recording_analysis import build_edit_list

# More held-out speech would not fit these: they need the training set, or other sources.
_UNREPORTED_KEYS = (CalibrationKey.DURATIONS, CalibrationKey.PRIORS, CalibrationKey.OUTPUT_DELAY)


@dataclass(frozen=True)
class CalibrationSummary:
    utterance_count: int  # usable held-out utterances
    unfitted_names: tuple[str, ...]  # calibration values that had too little data to be fitted


def calibrate_lip_model(
    model_path: Path,
    utterances: Sequence[Recording],
    settings: Settings,
    progress: ProgressCallback,
) -> CalibrationSummary:
    """Fit the calibration of `model_path` to labelled `utterances`, and rewrite that file."""
    header, utterances = read_header(model_path, LipCalibration), _limit_utterances(utterances)
    initial = header.calibration
    acoustic_calibration = read_header(settings.sound_model, AcousticCalibration).calibration
    lip_settings = replace(settings, evidence="auto", model=model_path)
    outputs = _extract_ratios(utterances, lip_settings, progress)
    samples = [
        sample
        for utterance, (audio_ratios, face_ratios) in zip(utterances, outputs, strict=True)
        if (sample := build_lip_sample(utterance, audio_ratios, face_ratios, initial.frame_weight))
    ]
    fitted = fit_lip_calibration(samples, initial, acoustic_calibration) if samples else initial
    if not header.config[
        "duration_priors"
    ]:  # its words are timed by another decoder than the fit's
        fitted = replace(fitted, word=initial.word)
    delay_ms = fit_output_delay(utterances, outputs, initial, acoustic_calibration)
    fitted = replace(fitted, output_delay_ms=delay_ms)
    return _save_calibration(model_path, initial, fitted, len(samples))


def calibrate_acoustic_model(
    model_path: Path,
    utterances: Sequence[Recording],
    settings: Settings,
    progress: ProgressCallback,
) -> CalibrationSummary:
    """Fit the calibration of `model_path` to labelled `utterances`, and rewrite that file.

    The fit is relative to the outputs of `settings.sound_model`.
    """
    initial = read_header(model_path, AcousticCalibration).calibration
    utterances = _limit_utterances(utterances)
    outputs, reference_outputs = (
        _extract_ratios(utterances, replace(settings, evidence="audio", sound_model=path), progress)
        for path in (model_path, settings.sound_model)
    )
    samples = [
        sample
        for utterance, (ratios, _), (reference_ratios, _) in zip(
            utterances, outputs, reference_outputs, strict=True
        )
        if (sample := CalibrationSample(utterance, ratios, reference_ratios)).is_usable
    ]
    fitted = fit_acoustic_calibration(samples, initial) if samples else initial
    reference_calibration = read_header(settings.sound_model, AcousticCalibration).calibration
    fitted = fit_phone_frequencies(fitted, reference_calibration, samples)
    return _save_calibration(model_path, initial, fitted, len(samples))


def _save_calibration[Calibration: (LipCalibration, AcousticCalibration)](
    model_path: Path, initial: Calibration, fitted: Calibration, utterance_count: int
) -> CalibrationSummary:
    replace_calibration(model_path, fitted)
    unfitted_names = [
        key
        for name, key in get_keys(type(initial)).items()
        if key not in _UNREPORTED_KEYS and getattr(fitted, name) is getattr(initial, name)
    ]
    return CalibrationSummary(utterance_count, tuple(unfitted_names))


def _limit_utterances(utterances: Sequence[Recording]) -> Sequence[Recording]:
    return utterances[:: len(utterances) // CALIBRATION_OPTIONS.max_utterance_count + 1]


def _extract_ratios(
    utterances: Sequence[Recording], settings: Settings, progress: ProgressCallback
) -> list[tuple[np.ndarray, list[np.ndarray]]]:
    """Return the log-likelihood ratios of each utterance's audio, and of each of its faces."""
    edit_list, outputs = build_edit_list(utterances, settings), []
    with closing(FeatureExtractor(settings, progress)) as extractor:
        features = extractor.extract(edit_list, [*edit_list.audio_clips, *edit_list.video_clips])
        for clip in edit_list.audio_clips:
            times = get_frame_times(float(clip.span.start), float(clip.span.end))
            face_ratios = [
                face.sample_log_likelihood_ratios(times) for face in features.get_faces(clip.span)
            ]
            outputs.append(
                (
                    features.get_audio(clip.track_path, clip.span).sample_log_likelihood_ratios(
                        times
                    ),
                    face_ratios,
                )
            )
    return outputs
