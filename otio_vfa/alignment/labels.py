"""Per-frame phone labels, which are the targets for training and calibration."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from otio_vfa.core.rates import FEATURE_RATE, round_to_frame
from otio_vfa.core.timings import TimedPhone, TimedWord
from otio_vfa.language.phones import SILENCE, VISEME_ID_BY_CLASS, get_phone_class_id


@dataclass(frozen=True)
class Labels:
    """A phone class and a confidence for each frame.

    Attributes:
        class_ids: (frames,) uint8 phone classes.
        weights: (frames,) float32 confidences from 0 to 1.
    """

    class_ids: np.ndarray
    weights: np.ndarray

    @classmethod
    def from_words(cls, words: Sequence[TimedWord], frame_count: int) -> "Labels":
        """Build labels from timed words.

        Args:
            words: Words in time order, in seconds from frame 0.
            frame_count: Number of frames to label.

        Returns:
            Labels weighted by word confidence. A pause has the mean weight of the adjacent words,
            and a phone without a class has weight 0.
        """
        class_ids = np.full(frame_count, SILENCE, np.uint8)
        weights = np.ones(frame_count, np.float32)
        pause_start, previous_confidence = 0, 1.0
        for word in words:
            word_frames = _get_frame_range(word)
            weights[pause_start : word_frames.start] = (previous_confidence + word.confidence) / 2
            weights[word_frames] = word.confidence
            pause_start, previous_confidence = word_frames.stop, word.confidence
            for phone in word.phones:
                phone_frames, class_id = _get_frame_range(phone), get_phone_class_id(phone.ipa)
                class_ids[phone_frames] = class_id or SILENCE
                weights[phone_frames] *= class_id is not None
        weights[pause_start:] = previous_confidence
        return cls(class_ids, weights)

    def fill_uncertain_frames(self, posteriors: np.ndarray) -> "Labels":
        """Replace uncertain labels with the acoustic model's predictions.

        Args:
            posteriors: (frames, classes) phone posteriors, computed without the text.

        Returns:
            A copy in which frames with a weight below 1, and pauses that contain speech, have the
            predicted class. Their weight grows with the posterior of that class's viseme.
        """
        frames, last_frame = np.arange(len(self.class_ids)), len(posteriors) - 1
        smoothed = sum(posteriors[(frames + shift).clip(0, last_frame)] for shift in (-1, 0, 1)) / 3
        viseme_posteriors = smoothed @ np.equal.outer(VISEME_ID_BY_CLASS, VISEME_ID_BY_CLASS)
        predicted_ids = (smoothed * viseme_posteriors).argmax(axis=1).astype(np.uint8)
        predicted_weights = 0.8 * viseme_posteriors[frames, predicted_ids] ** 2
        is_uncertain = (self.weights < 1) | (
            (self.class_ids == SILENCE) & (predicted_ids != SILENCE)
        )
        return Labels(
            np.where(is_uncertain, predicted_ids, self.class_ids),
            np.where(is_uncertain, predicted_weights, self.weights).astype(np.float32),
        )

    def __getitem__(self, frames: slice) -> "Labels":
        """Return a view of the labels of `frames`."""
        return Labels(self.class_ids[frames], self.weights[frames])


def _get_frame_range(interval: TimedWord | TimedPhone) -> slice:
    return slice(
        *(max(round_to_frame(time, FEATURE_RATE), 0) for time in (interval.start, interval.end))
    )
