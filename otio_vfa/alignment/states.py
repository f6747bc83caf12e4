"""Viterbi decoding of a state sequence in which self-transitions are free and changes have a cost."""

import numpy as np


def decode_states(
    scores: np.ndarray, change_costs: np.ndarray, log_priors: np.ndarray | float = 0.0
) -> tuple[np.ndarray, float]:
    """Find the state sequence with the highest total score.

    Args:
        scores: (frames, states) log scores, with at least one frame, at any frame rate.
        change_costs: (frames,) cost of changing state at the start of each frame.
        log_priors: (states,) or a scalar, added whenever a state is entered.

    Returns:
        The state indices (frames,), and their total score.
    """
    path_scores = scores[0] + log_priors
    is_change, best_previous = np.zeros(scores.shape, bool), np.zeros(len(scores), int)
    for frame in range(1, len(scores)):
        best_previous[frame] = path_scores.argmax()
        change_scores = path_scores[best_previous[frame]] - change_costs[frame] + log_priors
        is_change[frame] = change_scores > path_scores
        path_scores = np.maximum(path_scores, change_scores) + scores[frame]
    states = np.full(len(scores), path_scores.argmax())
    for frame in range(len(scores) - 1, 0, -1):
        state = states[frame]
        states[frame - 1] = best_previous[frame] if is_change[frame, state] else state
    return states, float(path_scores.max())


def find_runs(states: np.ndarray) -> list[slice]:
    """Return one slice per run of equal values in `states` (frames,), except a leading run of -1."""
    starts = np.flatnonzero(np.diff(states, prepend=-1)).tolist()
    return list(map(slice, starts, [*starts[1:], len(states)]))
