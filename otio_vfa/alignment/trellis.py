"""The phone and pause transitions of a semi-Markov alignment, vectorized over time.

Forward scores are a float32 array (boundaries,): the score of the partial paths that end at each
frame boundary. They are relative to a pause over the same frames, so extending a pause adds 0.
"""

from dataclasses import dataclass

import numpy as np

from otio_vfa.alignment.durations import PhoneModel
from otio_vfa.alignment.scores import CHANGE, UNSCRIPTED, compute_pause_scores

LOG_ZERO = np.float32(-1e9)  # finite, so that differences are never NaN
_MIN_EXPONENT = -40  # keeps exp above the subnormal range, which is very slow


@dataclass(frozen=True)
class Trellis:
    """Frame scores in cumulative form, so that a phone of any duration costs one subtraction."""

    cumulative_scores: np.ndarray  # (classes, boundaries)
    change_scores: np.ndarray  # (boundaries,)

    @classmethod
    def from_scores(cls, scores: np.ndarray) -> "Trellis":
        """Build the trellis of `scores` (frames, COLUMNS), which has frames + 1 boundaries."""
        relative_scores = scores[:, :UNSCRIPTED].T - compute_pause_scores(scores)
        cumulative_scores = np.zeros((UNSCRIPTED, len(scores) + 1), np.float32)
        np.cumsum(relative_scores, axis=1, out=cumulative_scores[:, 1:])
        return cls(cumulative_scores, np.pad(scores[1:, CHANGE], 1))

    @property
    def boundary_count(self) -> int:
        """The number of frames plus one."""
        return len(self.change_scores)

    def crop(self, boundaries: slice) -> "Trellis":
        """Return a view of the trellis that is limited to `boundaries`."""
        return Trellis(self.cumulative_scores[:, boundaries], self.change_scores[boundaries])

    def reverse_time(self) -> "Trellis":
        """Return the time-reversed trellis, whose forward pass is this one's backward pass."""
        return Trellis(-self.cumulative_scores[:, ::-1], self.change_scores[::-1])

    def score_durations(self, forward_scores: np.ndarray, phone: PhoneModel) -> np.ndarray:
        """Score every duration of `phone` at every end boundary.

        Args:
            forward_scores: (boundaries,) at the start of the phone.
            phone: The phone to append.

        Returns:
            (durations, boundaries), longest duration first. The phone's cumulative score at the
            end boundary is omitted, because it is the same for all durations.
        """
        class_id, log_weights = phone
        padded = np.concatenate(
            [np.full(len(log_weights), LOG_ZERO), forward_scores - self.cumulative_scores[class_id]]
        )
        # sliding_window_view gives the same view, with more overhead per call.
        shape = len(log_weights), len(forward_scores)
        return np.ndarray(shape, np.float32, padded, strides=(4, 4)) + log_weights[::-1, None]

    def append_phone_max(self, forward_scores: np.ndarray, phone: PhoneModel) -> np.ndarray:
        """Return `forward_scores` after `phone`, maximized over durations, with change scores."""
        candidates = self.score_durations(forward_scores + self.change_scores, phone)
        return candidates.max(axis=0) + self.cumulative_scores[phone.class_id]

    def append_phone_sum(self, forward_scores: np.ndarray, phone: PhoneModel) -> np.ndarray:
        """Return `forward_scores` after `phone`, summed over durations, with change scores."""
        candidates = self.score_durations(forward_scores + self.change_scores, phone)
        max_scores = candidates.max(axis=0)
        candidates -= max_scores
        weights = np.exp(np.maximum(candidates, _MIN_EXPONENT, out=candidates), out=candidates)
        return np.log(weights.sum(axis=0)) + max_scores + self.cumulative_scores[phone.class_id]

    def append_pause(
        self, forward_scores: np.ndarray, cost: float, min_frames: int, combine: np.ufunc
    ) -> np.ndarray:
        """Extend paths by a pause of any duration from `min_frames`.

        Args:
            forward_scores: (boundaries,) at the end of a word.
            cost: Cost of a pause, in nats.
            min_frames: Minimum duration of a pause; at least 1.
            combine: `np.maximum` for Viterbi, or `np.logaddexp` for forward-backward.

        Returns:
            Forward scores (boundaries,) at the start of the next word.
        """
        start_scores = (forward_scores + self.change_scores)[:-min_frames]
        pause_scores = np.full_like(forward_scores, LOG_ZERO)
        pause_scores[min_frames:] = combine.accumulate(start_scores) - cost
        return pause_scores
