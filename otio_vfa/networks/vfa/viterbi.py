"""The paper's improved Viterbi decoder (Algorithm 1), extended to the inputs on which it fails.

| Input on which the published algorithm fails | Behaviour here |
|---|---|
| More forced boundaries than the tokens allow | The most probable ones are kept |
| A boundary peak that is two frames wide | Only its maximum forces a transition |
| More tokens than frames | `NoPathError` |
| A probability of zero | Log probabilities have a lower bound |
| A missed or spurious silence | Silence is optional after every word; the prediction is preferred |
| Adjacent tokens of one class, which merge | The result is boundaries, not a class per frame |

The silence-aware head selects only the positions of silences (see `LipReader`), so it cannot change
the text. Text that does not match the video is rejected later, by the line's match score.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from otio_vfa.core.errors import NoPathError

FORCED_BOUNDARY_PROBABILITY = 0.8  # the paper's threshold
_MIN_LOG_PROBABILITY = -30.0
_FORCED_BOUNDARY_REWARD_NATS = 1e6  # exceeds any sum of bounded log probabilities


@dataclass(frozen=True)
class Token:
    """A phone or a silence in the sequence to align. By default, it cannot be skipped."""

    class_id: int
    present_log_weight: float = 0.0  # of occupying at least one frame
    absent_log_weight: float = -np.inf  # of being skipped


def decode_viterbi(
    log_probabilities: np.ndarray, tokens: Sequence[Token], boundary_probabilities: np.ndarray
) -> np.ndarray:
    """Find the best monotonic alignment of tokens to frames.

    Args:
        log_probabilities: (frames, classes).
        tokens: The sequence to align.
        boundary_probabilities: (frames,) probability that a token starts at each frame.

    Returns:
        (tokens + 1,) the start frame of each token, followed by the frame count.

    Raises:
        NoPathError: `tokens` is empty, or has more required tokens than there are frames.
    """
    frame_count = len(log_probabilities)
    required_count = sum(token.absent_log_weight == -np.inf for token in tokens)
    if required_count > frame_count or not tokens:
        raise NoPathError(f"{required_count} phones cannot be placed in {frame_count} frames.")
    frame_scores = np.maximum(log_probabilities, _MIN_LOG_PROBABILITY).astype(float)
    cumulative_scores = np.pad(frame_scores.cumsum(0), ((1, 0), (0, 0)))
    rewards = _FORCED_BOUNDARY_REWARD_NATS * boundary_probabilities.astype(float)
    rewards = np.pad(rewards * _find_forced_boundaries(boundary_probabilities), (0, 1))
    forward_scores, entry_scores = [np.where(np.arange(frame_count + 1) == 0, 0.0, -np.inf)], []
    for token in tokens:
        class_scores = cumulative_scores[:, token.class_id]
        entry_scores.append(forward_scores[-1] + rewards - class_scores + token.present_log_weight)
        best_entry_scores = np.append(-np.inf, np.maximum.accumulate(entry_scores[-1])[:-1])
        skip_scores = forward_scores[-1] + token.absent_log_weight
        forward_scores.append(np.maximum(best_entry_scores + class_scores, skip_scores))
    boundaries = [frame_count]
    for index in reversed(range(len(tokens))):
        end_frame = boundaries[-1]
        skip_score = forward_scores[index][end_frame] + tokens[index].absent_log_weight
        is_absent = forward_scores[index + 1][end_frame] == skip_score
        boundaries.append(end_frame if is_absent else int(entry_scores[index][:end_frame].argmax()))
    return np.array(boundaries[::-1])


def _find_forced_boundaries(probabilities: np.ndarray) -> np.ndarray:
    """Return a mask of the local maxima of `probabilities` that exceed the threshold."""
    interior = np.pad(probabilities[1:], (1, 0))  # a token always starts at the first frame
    previous, following = np.pad(interior[:-1], (1, 0)), np.pad(interior[1:], (0, 1))
    is_peak = (interior > previous) & (interior >= following)
    return is_peak & (interior > FORCED_BOUNDARY_PROBABILITY)
