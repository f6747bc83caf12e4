"""Calibration samples: a network's log-likelihood ratios for an utterance, with its labels."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from otio_vfa.alignment.calibration import AcousticCalibration, LipCalibration
from otio_vfa.alignment.labels import Labels
from otio_vfa.alignment.lines import AlignedLine, align_lines
from otio_vfa.alignment.lip_scores import compute_lip_scores
from otio_vfa.alignment.options import DEFAULT_REFINEMENT_OPTIONS, LIP_REFINEMENT_OPTIONS
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.core.sync_results import MIN_OFFSET_CONFIDENCE
from otio_vfa.dialogue.agreement import compute_agreement_by_lag
from otio_vfa.dialogue.offsets import LIP_PRECISION_SECONDS, OffsetBlock, fit_offset_map
from otio_vfa.language.phones import PHONE_CLASSES, SILENCE
from otio_vfa.language.segmentation import Cue, build_pronounced_lines
from otio_vfa.training.calibration_options import CALIBRATION_OPTIONS
from otio_vfa.training.corpus import Recording
from otio_vfa.training.evaluate import pair_words


@dataclass(frozen=True)
class CalibrationSample:
    """A labelled utterance with two (feature frames, classes + 1) arrays of log-likelihood ratios.

    Attributes:
        model_ratios: From the network that is being calibrated. Frames without input are zero.
        audio_ratios: From the acoustic model in the settings.
    """

    recording: Recording
    model_ratios: np.ndarray
    audio_ratios: np.ndarray

    @cached_property
    def labels(self) -> Labels:
        """Labels whose weights are a mask of the trusted frames for which the network had input."""
        labels = Labels.from_words(self.recording.relative_words, len(self.model_ratios))
        return replace(labels, weights=(labels.weights == 1) & self.model_ratios.any(axis=1))

    @property
    def is_usable(self) -> bool:
        """Whether at least half of the words are trusted, and the network had input for some."""
        is_trusted = np.mean([word.confidence for word in self.recording.words]) >= 0.5
        return bool(is_trusted and (self.labels.class_ids[self.labels.weights] != SILENCE).any())

    def align_text(
        self, text_source: Recording, calibration: LipCalibration | AcousticCalibration
    ) -> list[AlignedLine]:
        """Align the text of `text_source`, which may be another recording, to `model_ratios`."""
        if isinstance(calibration, LipCalibration):
            scores = compute_lip_scores(self.model_ratios, calibration.weighting)
            options = LIP_REFINEMENT_OPTIONS
        else:
            has_input = self.model_ratios.any(axis=1, keepdims=True)
            scores = calibration.weighting.compute_scores(self.model_ratios) * has_input
            options = DEFAULT_REFINEMENT_OPTIONS
        lines = build_pronounced_lines([Cue(text_source.text or "")], text_source.language or "en")
        return align_lines(
            lambda start, end: scores[start:end],
            len(scores),
            lines,
            calibration.durations,
            refinement_options=options,
        )

    def score_words(self, lines: list[AlignedLine]) -> np.ndarray:
        """Return for each word of `lines` 1 if it is timed correctly, 0 if not, or NaN if unknown."""
        words = [word for line in lines for word in line.words]
        relative_recording = replace(self.recording, words=self.recording.relative_words)
        max_total_error = 2 * CALIBRATION_OPTIONS.max_word_error_seconds
        is_correct = {
            word: abs(word.start - reference.start) + abs(word.end - reference.end)
            < max_total_error
            for reference, word in pair_words(relative_recording, words)
            if word
        }
        return np.array([is_correct.get(word, np.nan) for word in words], float)


def build_lip_sample(
    recording: Recording,
    audio_ratios: np.ndarray,
    face_ratios: list[np.ndarray],
    frame_weight: float,
) -> CalibrationSample | None:
    """Return a sample of the face that best matches the words of `recording`, shifted into sync.

    `face_ratios` has the log-likelihood ratios of each face, and `frame_weight` scales them.
    Returns None if there is no face, its lag is too large, or the sample is not usable.
    """
    labels = Labels.from_words(recording.relative_words, len(audio_ratios))
    candidates = [(*_estimate_lag(labels, ratios, frame_weight), ratios) for ratios in face_ratios]
    if not candidates:
        return None
    _, lag, lip_ratios = max(candidates, key=lambda candidate: candidate[0])
    # A face that matches poorly is kept, or the model would be calibrated only on its successes.
    sample = CalibrationSample(recording, _shift_frames(lip_ratios, lag), audio_ratios)
    is_lag_usable = abs(lag) <= CALIBRATION_OPTIONS.max_usable_lag_frames
    return sample if is_lag_usable and sample.is_usable else None


def align_labels_to_lips(
    labels: Labels, lip_ratios: np.ndarray, frame_weight: float
) -> Labels | None:
    """Return `labels` shifted into sync with `lip_ratios`, or None if the lag is not confident."""
    confidence, lag = _estimate_lag(labels, lip_ratios, frame_weight)
    shifted = Labels(_shift_frames(labels.class_ids, -lag), _shift_frames(labels.weights, -lag))
    return shifted if confidence >= MIN_OFFSET_CONFIDENCE else None


def _shift_frames(frames: np.ndarray, delay: int) -> np.ndarray:
    """Return `frames` delayed by `delay` rows, which may be negative, and filled with zeros."""
    shifted = np.roll(frames, delay, axis=0)
    shifted[slice(delay, None) if delay < 0 else slice(delay)] = 0
    return shifted


def _estimate_lag(labels: Labels, lip_ratios: np.ndarray, frame_weight: float) -> tuple[float, int]:
    """Return a confidence and the most probable lag of `labels`, in feature frames.

    The confidence is the probability that the lips match within one video frame of that lag.
    """
    max_lag = CALIBRATION_OPTIONS.lag_search_frames
    padded_ratios = np.pad(lip_ratios, ((max_lag, max_lag), (0, 0)))
    lag_scores = compute_agreement_by_lag(
        np.eye(len(PHONE_CLASSES))[labels.class_ids], padded_ratios
    )
    full_range = Interval[float](0, len(lip_ratios) / FEATURE_RATE)
    (offset,) = fit_offset_map(
        [OffsetBlock(*full_range, frame_weight * lag_scores)], full_range, LIP_PRECISION_SECONDS
    ).offsets
    return offset.confidence, round(offset.late_ms * FEATURE_RATE / 1000)
