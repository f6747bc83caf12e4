"""Parameters fitted to a network's outputs."""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from otio_vfa.alignment.durations import DurationModel
from otio_vfa.alignment.scores import Weighting
from otio_vfa.core.schema import CalibrationKey


@dataclass(frozen=True)
class Logistic:
    """A logistic regression, with one of `slopes` per feature and the intercept `bias`."""

    slopes: Annotated[tuple[float, ...], CalibrationKey.SLOPES]
    bias: Annotated[float, CalibrationKey.BIAS]

    def compute_log_odds(self, *features: np.ndarray | float) -> np.ndarray:
        """Evaluate the regression.

        Args:
            features: One scalar or array per slope.

        Returns:
            Log odds, with the broadcast shape of `features`.

        Raises:
            ValueError: The number of `features` differs from the number of `slopes`.
        """
        pairs = zip(self.slopes, features, strict=True)
        return np.asarray(sum(slope * np.asarray(feature) for slope, feature in pairs) + self.bias)


def sigmoid(log_odds: np.ndarray | float) -> np.ndarray:
    """Return the probability for each of `log_odds`: the sigmoid, in a form that cannot overflow."""
    return 0.5 + 0.5 * np.tanh(np.asarray(log_odds) / 2)


@dataclass(frozen=True)
class AcousticCalibration:
    """Calibration of an acoustic model.

    A ratio is a log-likelihood ratio per frame. A text's match is the mean ratio of its phones, and
    the peak is the mean ratio of each frame's most likely phone.

    Attributes:
        durations: Phone duration model.
        priors: Prior probability of each class, which converts ratios to posteriors.
        weighting: Conversion of ratios to decoder scores.
        max_speech_silence_ratio: Silence ratio below which a frame is speech.
        min_clean_peak: Peak above which audio is clean.
        min_audio_only_match: Match above which lip evidence is not needed.
        min_confident_match: Match above which a line's alignment is confident.
        min_noisy_match: Match above which a line is accepted in noisy audio.
        clean_acceptance_margin: A line's acceptance margin in clean audio, from its match and peak.
        match: Log odds that a text is what is spoken, from its acceptance margin.
        word: Log odds that a word is timed within 100 ms.
        match_per_peak: Increase in the required match per unit increase in the peak.
        substitution_match_deficit: Match deficit at which a word is equally likely to be a different word.
        evidence_per_phone: Evidence added per aligned phone, on top of its line's margin.
        min_total_evidence: Total evidence over phones above which an alignment is not coincidental.
        phone_frequencies: For each language, the frequency with which each phone is predicted.
    """

    durations: Annotated[DurationModel, CalibrationKey.DURATIONS]
    priors: Annotated[tuple[float, ...], CalibrationKey.PRIORS]
    weighting: Annotated[Weighting, CalibrationKey.WEIGHTING]
    max_speech_silence_ratio: Annotated[float, CalibrationKey.SPEECH_THRESHOLD]
    min_clean_peak: Annotated[float, CalibrationKey.CLEAN_PEAK]
    min_audio_only_match: Annotated[float, CalibrationKey.CLEAN_MATCH]
    min_confident_match: Annotated[float, CalibrationKey.CONFIDENT_MATCH]
    min_noisy_match: Annotated[float, CalibrationKey.NOISY_MATCH]
    clean_acceptance_margin: Annotated[Logistic, CalibrationKey.CLEAN_MARGIN]
    match: Annotated[Logistic, CalibrationKey.MATCH]
    word: Annotated[Logistic, CalibrationKey.WORD]
    match_per_peak: Annotated[float, CalibrationKey.PEAK_GAIN] = 0.6
    substitution_match_deficit: Annotated[float, CalibrationKey.WORD_MISMATCH] = 3.5
    evidence_per_phone: Annotated[float, CalibrationKey.PHONE_EVIDENCE] = 0.7
    min_total_evidence: Annotated[float, CalibrationKey.CONFIDENT_EVIDENCE] = 30.0
    phone_frequencies: Annotated[dict[str, tuple[float, ...]], CalibrationKey.PHONE_FREQUENCIES] = (
        field(default_factory=dict)
    )


@dataclass(frozen=True)
class LipCalibration:
    """Calibration of a lip model. A ratio is a log-likelihood ratio per frame.

    Attributes:
        durations: Phone duration model.
        weighting: Conversion of ratios to decoder scores.
        match: Log odds that a text is what is spoken, from the mean ratio of its phones.
        word: Log odds that a word is timed within 100 ms.
        sync: Log odds that audio belongs to the lips, from their mean agreement.
        frame_weight: Log odds per unit of one frame's agreement; small, as frames are correlated.
        min_rest_silence_ratio: Silence ratio above which the mouth is at rest.
        max_speaking_silence_ratio: Silence ratio below which the mouth is confidently speaking.
        max_open_bilabial_ratio: Mean ratio of p, b and m below which the lips are confidently open.
        min_closed_bilabial_ratio: Mean ratio of p, b and m above which the lips are confidently closed.
        output_delay_ms: Time by which the network's output leads audio that is in sync. Feature
            extraction delays the ratios by it.
    """

    durations: Annotated[DurationModel, CalibrationKey.DURATIONS]
    weighting: Annotated[Weighting, CalibrationKey.WEIGHTING]
    match: Annotated[Logistic, CalibrationKey.MATCH]
    word: Annotated[Logistic, CalibrationKey.WORD]
    sync: Annotated[Logistic, CalibrationKey.SYNC]
    frame_weight: Annotated[float, CalibrationKey.FRAME_WEIGHT]
    min_rest_silence_ratio: Annotated[float, CalibrationKey.REST_THRESHOLD]
    max_speaking_silence_ratio: Annotated[float, CalibrationKey.SPEAKING_THRESHOLD]
    max_open_bilabial_ratio: Annotated[float, CalibrationKey.OPEN_THRESHOLD]
    min_closed_bilabial_ratio: Annotated[float, CalibrationKey.CLOSED_THRESHOLD]
    output_delay_ms: Annotated[float, CalibrationKey.OUTPUT_DELAY] = 0.0


@dataclass(frozen=True)
class Calibration:
    """The calibrations of the lip model and the acoustic model of one run."""

    lips: LipCalibration
    acoustic: AcousticCalibration
