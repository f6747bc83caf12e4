"""Scores that accept or reject an aligned line, and the confidence of its words."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from otio_vfa.alignment.calibration import AcousticCalibration, Calibration, LipCalibration, sigmoid
from otio_vfa.alignment.lines import AlignedLine
from otio_vfa.core.timings import TimedWord
from otio_vfa.language.phones import SILENCE


@dataclass(frozen=True)
class ConfidenceOptions:
    # By how much the mean peak log-likelihood ratio of clean speech may be below `clear_peak`.
    clean_peak_tolerance: float = 0.4
    peak_radius_frames: int = 50  # over which the local audio quality is averaged
    min_visible_fraction: float = 0.4  # of a line, in which a mouth is in view
    # The lips reject a line whose log-odds are at most
    # min(max_rejection_log_odds, rejection_bias_log_odds - rejection_scale_seconds / duration).
    max_rejection_log_odds: float = -2.5
    rejection_bias_log_odds: float = 0.5
    rejection_scale_seconds: float = 6.0
    # The score that a spoken line reaches changes by `match_per_lip_peak` times the difference
    # between its peak and this usual one, which is in nats per frame.
    usual_lip_peak_nats: float = 0.23
    match_per_lip_peak: float = 0.5
    min_lip_peak_nats: float = 0.12  # below it a face shows no phones, which supports no text


_OPTIONS = ConfidenceOptions()
# These define the regression features, so changing them invalidates the fitted model files.
_EXPECTED_ERROR_FLOOR_SECONDS = 0.005
_MISMATCH_ONSET_SCORE = -0.5


def compute_audio_score(line: AlignedLine, calibration: AcousticCalibration) -> float:
    """Return the mean log-likelihood ratio of the phones of `line` in the audio."""
    return line.average_by_phone_count(line.matches) / calibration.weighting.phones


def _compute_peak_score(line: AlignedLine, calibration: AcousticCalibration) -> float:
    """Return the mean log-likelihood ratio of the most likely phones: a measure of audio quality."""
    return line.average_by_phone_count(line.peaks) / calibration.weighting.phones


def compute_audio_margin(line: AlignedLine, calibration: AcousticCalibration) -> float:
    """Return a score that is positive if the audio contains `line`, even under noise."""
    # In clean audio a wrong text scores far below zero; in noise every text scores near zero.
    score, peak = compute_audio_score(line, calibration), _compute_peak_score(line, calibration)
    clean_log_odds = float(calibration.clean_acceptance_margin.compute_log_odds(score, peak))
    return max(score - calibration.min_noisy_match, clean_log_odds)


def has_clean_audio(line: AlignedLine, calibration: AcousticCalibration) -> bool:
    """Return whether the audio of `line` is so clean that the lips could not improve its times."""
    return (
        _compute_peak_score(line, calibration) > calibration.min_clean_peak
        or compute_audio_score(line, calibration) > calibration.min_audio_only_match
    )


def is_clean_speech(log_likelihood_ratios: np.ndarray, calibration: AcousticCalibration) -> bool:
    """Return whether speech is clean enough that a low score proves a text wrong.

    `log_likelihood_ratios` has the shape (frames, classes).
    """
    mean_peak = log_likelihood_ratios[:, 1:-1].max(axis=1).mean()
    return bool(mean_peak > calibration.min_clean_peak - _OPTIONS.clean_peak_tolerance)


def compute_search_thresholds(
    log_likelihood_ratios: np.ndarray, calibration: AcousticCalibration
) -> np.ndarray:
    """Return for each frame the score that text must exceed to be aligned out of order.

    `log_likelihood_ratios` has the shape (frames, classes). Cleaner speech has higher thresholds.
    """
    radius = _OPTIONS.peak_radius_frames

    def compute_window_sums(values: np.ndarray) -> np.ndarray:
        return np.convolve(values, np.ones(2 * radius + 1))[radius:-radius]

    is_speech = log_likelihood_ratios[:, SILENCE] < calibration.max_speech_silence_ratio
    speech_peaks = log_likelihood_ratios[:, 1:-1].max(axis=1) * is_speech
    mean_peaks = compute_window_sums(speech_peaks) / compute_window_sums(is_speech).clip(1)
    gains = calibration.match_per_peak * (mean_peaks - calibration.min_clean_peak)
    return (calibration.min_noisy_match + gains).clip(-calibration.min_noisy_match)


def compute_lip_score(line: AlignedLine, calibration: LipCalibration) -> float:
    """Return the mean log-likelihood ratio of the phones of `line` on the lips."""
    return line.average_by_phone_count(line.matches) / calibration.weighting.phones


def compute_lip_log_odds(line: AlignedLine, calibration: LipCalibration) -> float:
    """Return the log-odds that the lips speak `line`."""
    return float(calibration.match.compute_log_odds(compute_lip_score(line, calibration)))


def compute_lip_support(line: AlignedLine, calibration: LipCalibration) -> float:
    """Return the log-odds that the lips speak `line`, given how distinctly the face can be read.

    The right text scores low on an indistinct face, and a wrong one scores high on a distinct face.
    The result is 0 if no mouth is visible.
    """
    if not is_mouth_visible(line):
        return 0.0
    peak = line.average_by_phone_count(line.peaks) / line.average_by_phone_count(
        line.evidence_fractions
    )
    if peak < _OPTIONS.min_lip_peak_nats:
        return compute_lip_log_odds(line, calibration)
    peak_excess = (peak - _OPTIONS.usual_lip_peak_nats) / calibration.weighting.phones
    score = compute_lip_score(line, calibration) - _OPTIONS.match_per_lip_peak * peak_excess
    return float(calibration.match.compute_log_odds(score))


def is_mouth_visible(line: AlignedLine) -> bool:
    return line.average_by_phone_count(line.evidence_fractions) > _OPTIONS.min_visible_fraction


def compute_lip_acceptance_margin(
    line: AlignedLine, calibration: LipCalibration, prior_log_odds: float = 0.0
) -> float:
    """Return log-odds that are positive if the lips may speak `line`.

    Rejecting a shorter line takes more evidence.
    """
    duration = line.end - line.start
    min_log_odds = min(
        _OPTIONS.max_rejection_log_odds,
        _OPTIONS.rejection_bias_log_odds - _OPTIONS.rejection_scale_seconds / duration,
    )
    return compute_lip_support(line, calibration) + prior_log_odds - min_log_odds


def compute_match_probability(
    line: AlignedLine, evidence: str, calibration: Calibration, prior_log_odds: float = 0.0
) -> float:
    """Return the probability that `line` is spoken, by `evidence`: "audio", "lips" or "both".

    Only a negative `prior_log_odds` counts, so that no line is confident on its neighbours' evidence.
    """
    lips = calibration.lips.match.compute_log_odds(compute_lip_score(line, calibration.lips))
    audio = calibration.acoustic.match.compute_log_odds(
        compute_audio_margin(line, calibration.acoustic)
    )
    log_odds = {"lips": lips, "audio": audio, "both": np.maximum(lips, audio)}[evidence]
    return float(sigmoid(log_odds + min(prior_log_odds, 0)))


def score_words(
    line: AlignedLine, evidence: str, calibration: Calibration, prior_log_odds: float = 0.0
) -> tuple[TimedWord, ...]:
    """Return the words of `line`, with `evidence` and a confidence.

    The confidence is the probability that the mean error of a word's start and end is under 100 ms.
    `prior_log_odds` is as for `compute_match_probability`.
    """
    if evidence == "lips":
        log_odds = calibration.lips.word.compute_log_odds(
            *compute_lip_features(line, calibration.lips)
        )
    else:
        log_odds = calibration.acoustic.word.compute_log_odds(
            *compute_audio_features(line, calibration.acoustic)
        )
    if evidence == "audio":
        log_odds = np.minimum(log_odds, _compute_identity_log_odds(line, calibration.acoustic))
    line_probability = compute_match_probability(line, evidence, calibration, prior_log_odds)
    probabilities = sigmoid(log_odds) * line.spoken_probabilities * line_probability
    return tuple(
        replace(word, confidence=float(probability), evidence=evidence)
        for word, probability in zip(line.words, probabilities, strict=True)
    )


def _compute_identity_log_odds(line: AlignedLine, calibration: AcousticCalibration) -> np.ndarray:
    """Return the log-odds that each word is the spoken one.

    A substituted word may have exact boundaries, but it scores far below the rest of its line.
    """
    word_scores = line.matches / calibration.weighting.phones
    deficits = compute_audio_score(line, calibration) / 2 - word_scores
    return calibration.substitution_match_deficit - deficits * np.sqrt(
        [len(word.phones) for word in line.words]
    )


def compute_audio_features(line: AlignedLine, calibration: AcousticCalibration) -> list[np.ndarray]:
    """Return the regression features of word confidence in audio, each of shape (words,)."""
    # An omitted or substituted word has a low score.
    mismatches = np.minimum(line.matches / calibration.weighting.phones - _MISMATCH_ONSET_SCORE, 0)
    return [np.log(line.expected_errors + _EXPECTED_ERROR_FLOOR_SECONDS), mismatches]


def compute_lip_features(line: AlignedLine, calibration: LipCalibration) -> list[np.ndarray]:
    """Return the regression features of word confidence on the lips, each of shape (words,).

    Alignment errors occur in runs, so some features are averaged with the adjacent words.
    """

    def smooth(values: np.ndarray) -> np.ndarray:
        return np.convolve(np.pad(values, 1, "edge"), np.ones(3) / 3, "valid")

    weight = calibration.weighting.phones
    peaks, scores = line.peaks / weight, line.matches / weight
    log_errors = np.log(line.expected_errors + _EXPECTED_ERROR_FLOOR_SECONDS)
    ends_phrase = [*(after.start > word.end for word, after in pairwise(line.words)), True]
    return [peaks, smooth(scores), log_errors, smooth(log_errors), np.array(ends_phrase)]
