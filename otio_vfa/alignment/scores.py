"""The per-frame score format that all decoders read, for lip and acoustic networks alike.

Scores are a float32 array (frames, COLUMNS) of log-likelihood ratios against speech in general:
one column per phone class, silence first, then `UNSCRIPTED` and `CHANGE`. Zero means no evidence,
so a hidden face is a run of zeros, and two sources combine by addition.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from otio_vfa.core.schema import CalibrationKey
from otio_vfa.language.phones import PHONE_CLASSES, SILENCE

UNSCRIPTED = len(PHONE_CLASSES)  # speech that is not in the text
CHANGE = UNSCRIPTED + 1  # a new phone starts at this frame
COLUMN_COUNT = CHANGE + 1

# Returns the scores (end_frame - start_frame, COLUMNS) for (start_frame, end_frame).
ScoreSource = Callable[[int, int], np.ndarray]


@dataclass(frozen=True)
class Weighting:
    """Scale factors and biases that convert a network's log-likelihood ratios to scores.

    Attributes:
        phones: Scale of the phone ratios; well below 1, because adjacent frames are correlated.
        change: Scale of the phone change ratio.
        silence_bias: Added to the ratio of silence before scaling.
        unscripted: Constant ratio of unscripted speech, which text must exceed to be aligned.
    """

    phones: Annotated[float, CalibrationKey.PHONE_SCALE]
    change: Annotated[float, CalibrationKey.CHANGE_SCALE]
    silence_bias: Annotated[float, CalibrationKey.SILENCE_BIAS]
    unscripted: Annotated[float, CalibrationKey.UNSCRIPTED_RATIO]

    def compute_scores(self, log_likelihood_ratios: np.ndarray) -> np.ndarray:
        """Convert a network's output to scores.

        Args:
            log_likelihood_ratios: (frames, classes + 1); the last column is for phone change.

        Returns:
            A new float32 array (frames, COLUMNS).
        """
        scores = np.zeros((len(log_likelihood_ratios), COLUMN_COUNT), np.float32)
        scores[:, :UNSCRIPTED] = log_likelihood_ratios[:, :-1]
        scores[:, SILENCE] += self.silence_bias
        scores[:, UNSCRIPTED] = self.unscripted
        scores *= self.phones
        scores[:, CHANGE] = self.change * log_likelihood_ratios[:, -1]
        return scores


def compute_pause_scores(scores: np.ndarray) -> np.ndarray:
    """Return the score (frames,) of a pause, which is silence or unscripted speech, from `scores`."""
    return np.maximum(scores[:, SILENCE], scores[:, UNSCRIPTED])
