"""Spoken language identification from phone frequencies, without a transcript."""

from dataclasses import dataclass

import numpy as np

from otio_vfa.alignment.calibration import AcousticCalibration
from otio_vfa.dialogue.agreement import compute_posteriors
from otio_vfa.dialogue.speech import compute_speech_mask
from otio_vfa.language.phones import SILENCE


@dataclass(frozen=True)
class SpokenLanguageOptions:
    # Added to every frequency, since any phone is sometimes recognized in error.
    smoothing_frequency: float = 0.002
    # In 15 s of training speech, a wrong language leads by at most 0.05.
    min_log_odds_per_frame: float = 0.2


_OPTIONS = SpokenLanguageOptions()


def count_phone_frames(ratios: np.ndarray, calibration: AcousticCalibration) -> np.ndarray:
    """Return the expected frame count of each class except silence, in the speech of `ratios`."""
    return np.delete(
        compute_posteriors(ratios, calibration)[compute_speech_mask(ratios, calibration)].sum(
            axis=0
        ),
        SILENCE,
    )


def compute_phone_frequencies(counts: np.ndarray) -> tuple[float, ...]:
    """Return the phone `counts` as smoothed relative frequencies."""
    frequencies = counts / counts.sum() + _OPTIONS.smoothing_frequency
    return tuple((frequencies / frequencies.sum()).astype(float).round(5).tolist())


def detect_other_language(
    counts: np.ndarray, declared_language: str, calibration: AcousticCalibration
) -> str | None:
    """Return a language that explains `counts` significantly better than `declared_language`.

    Return None if there is none, or if `calibration` has no frequencies for `declared_language`.
    """
    if declared_language not in calibration.phone_frequencies or not counts.any():
        return None
    log_likelihoods = {
        tag: np.log(frequencies) @ counts / counts.sum()
        for tag, frequencies in calibration.phone_frequencies.items()
    }
    best_language = max(log_likelihoods, key=log_likelihoods.__getitem__)
    log_odds = log_likelihoods[best_language] - log_likelihoods[declared_language]
    return best_language if log_odds > _OPTIONS.min_log_odds_per_frame else None
