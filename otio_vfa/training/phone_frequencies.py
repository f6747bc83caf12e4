"""Fitting of the per-language frequencies of the phones that an acoustic model predicts."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from otio_vfa.alignment.calibration import AcousticCalibration
from otio_vfa.dialogue.spoken_language import compute_phone_frequencies, count_phone_frames
from otio_vfa.language.pronunciation import get_base_language
from otio_vfa.training.calibration_options import CALIBRATION_OPTIONS
from otio_vfa.training.calibration_samples import CalibrationSample


def fit_phone_frequencies(
    calibration: AcousticCalibration,
    reference_calibration: AcousticCalibration,
    samples: Iterable[CalibrationSample],
) -> AcousticCalibration:
    """Return `calibration` with the phone frequencies of each language that `samples` cover.

    `reference_calibration` is that of the model which computed each sample's `audio_ratios`.
    A few sentences give biased frequencies, so a language that the reference has takes the
    reference's, scaled by the ratio between the two models on `samples`. A language with too little
    speech is left unchanged.
    """
    counts_by_language: dict[str, np.ndarray] = defaultdict(
        lambda: np.zeros((2, len(calibration.priors) - 1))
    )
    for sample in samples:
        if language := sample.recording.language:
            counts_by_language[get_base_language(language)] += (
                count_phone_frames(sample.model_ratios, calibration),
                count_phone_frames(sample.audio_ratios, reference_calibration),
            )
    reference_frequencies = reference_calibration.phone_frequencies
    frequencies = {
        language: _scale_frequencies(reference_frequencies[language], counts, reference_counts)
        if language in reference_frequencies and reference_counts.any()
        else compute_phone_frequencies(counts)
        for language, (counts, reference_counts) in counts_by_language.items()
        if counts.sum() >= CALIBRATION_OPTIONS.min_language_frames
    }
    if not frequencies:
        return calibration
    return replace(calibration, phone_frequencies=calibration.phone_frequencies | frequencies)


def _scale_frequencies(
    frequencies: tuple[float, ...], counts: np.ndarray, reference_counts: np.ndarray
) -> tuple[float, ...]:
    weights = np.multiply(
        frequencies, compute_phone_frequencies(counts)
    ) / compute_phone_frequencies(reference_counts)
    return tuple((weights / weights.sum()).round(5).tolist())
