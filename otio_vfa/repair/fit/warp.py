"""Dynamic time warping of a take against the lips or a guide.

A path holds, for each frame of the take, the index of the target frame at which it plays.
"""

import numpy as np

from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.language.phones import SILENCE
from otio_vfa.repair.features import compute_likelihood_features, compute_posterior_features
from otio_vfa.repair.fit.options import WarpOptions
from otio_vfa.repair.frames import slice_padded

_BLOCK_FRAMES = 200  # scored in one matrix product
_KEEP, _SLOWER, _FASTER, _HOLD, _SKIP = range(5)


def find_best_path(
    posteriors: np.ndarray,
    is_pause: np.ndarray,
    target_ratios: np.ndarray,
    start_frame: int,
    options: WarpOptions,
) -> np.ndarray:
    """Return the best path on which speech plays at half to twice its rate.

    Args:
        posteriors: The take's phone posteriors (frames, classes).
        is_pause: The take's frames that may be removed or extended.
        target_ratios: The target's log-likelihood ratios (frames, classes + 1).
        start_frame: The target frame at which the take starts before fitting.
        options: The costs and the search range.
    """
    frame_count = len(posteriors)
    shifts = _list_shifts(frame_count, len(target_ratios), options)
    width = len(shifts)

    def pad_target(frames: np.ndarray) -> np.ndarray:
        return slice_padded(frames, shifts[0], frame_count + width)

    likelihoods = np.exp(pad_target(target_ratios[:, :-1])) + options.likelihood_ratio_floor
    take_features = compute_posterior_features(posteriors)
    target_features = pad_target(compute_likelihood_features(target_ratios))
    range_costs = options.out_of_range_cost_nats * (1 - pad_target(np.ones(len(target_ratios))))
    target_activity = np.clip(-pad_target(target_ratios[:, SILENCE]), 0, 1)
    unmatched_costs = options.unmatched_speech_cost_nats * target_activity.astype(float)
    pause_cost, stretch_cost = options.pause_cost_nats, options.stretch_cost_nats
    skip_costs = np.cumsum(unmatched_costs + pause_cost)
    moves = np.zeros((frame_count, width), np.uint8)
    # Leading silence is free; the last term breaks ties in favour of the current position.
    totals = -skip_costs[:width] + pause_cost * (
        shifts - shifts[0] - np.abs(shifts - start_frame) / 10
    )
    previous_totals, scores = np.full(width, -np.inf), np.zeros(width)
    for frame in range(frame_count):
        band, row = slice(frame, frame + width), frame % _BLOCK_FRAMES
        if row == 0:
            rows = slice(frame, frame + _BLOCK_FRAMES)
            columns = slice(frame, frame + _BLOCK_FRAMES + width)
            block = np.log(posteriors[rows] @ likelihoods[columns].T + 1e-6)
            block += options.feature_weight_nats * take_features[rows] @ target_features[columns].T
        if is_pause[frame]:
            scores, previous_totals = np.zeros(width), np.full(width, -np.inf)
            totals, moves[frame] = _step_pause(
                totals, unmatched_costs[band], skip_costs[band], pause_cost
            )
            continue
        previous_scores, scores = scores, block[row, row : row + width] - range_costs[band]
        move_totals = np.full((3, width), -np.inf)
        move_totals[_KEEP] = totals
        move_totals[_SLOWER, 1:] = totals[:-1] - stretch_cost
        move_totals[_FASTER, :-1] = (previous_totals + previous_scores)[1:] - stretch_cost
        moves[frame] = move_totals.argmax(axis=0)
        previous_totals, totals = totals, move_totals.max(axis=0) + scores
    # Up to a constant, this subtracts the cost of the target's speech after the take ends.
    totals = totals + np.cumsum(unmatched_costs)[frame_count - 1 :][:width]
    return np.arange(frame_count) + shifts[_backtrack_path(moves, int(totals.argmax()))]


def refine_path(
    posteriors: np.ndarray, target_ratios: np.ndarray, coarse_path: np.ndarray, options: WarpOptions
) -> np.ndarray:
    """Return the posterior mean of the paths near `coarse_path`, in fractional frames.

    The best path jumps between alignments of similar likelihood, and the mean does not.
    `posteriors`, `target_ratios` and `options` are as for `find_best_path`.
    """
    lags = np.arange(-options.refinement_radius_frames, options.refinement_radius_frames + 1)
    target_frames = np.round(coarse_path).astype(int)[:, None] + lags
    first_frame = target_frames.min()
    excerpt = slice_padded(target_ratios, first_frame, target_frames.max() - first_frame + 1)
    likelihoods = np.exp(excerpt[:, :-1]) + options.likelihood_ratio_floor
    take_features = compute_posterior_features(posteriors)
    target_features = compute_likelihood_features(excerpt)
    scores = np.column_stack(
        [
            np.log((posteriors * likelihoods[indices]).sum(axis=1) + 1e-6)
            + options.feature_weight_nats * (take_features * target_features[indices]).sum(axis=1)
            for indices in (target_frames - first_frame).T
        ]
    )
    emissions = np.exp(options.refinement_frame_weight * scores)
    is_adjacent = np.abs(lags[:, None] - lags) == 1
    transitions = np.eye(len(lags)) + options.refinement_transition_odds * is_adjacent
    forward = _predict_states(emissions, transitions)
    backward = _predict_states(emissions[::-1], transitions)[::-1]
    lag_weights = forward * emissions * backward
    return np.round(coarse_path) + lag_weights @ lags / lag_weights.sum(axis=1)


def _predict_states(emissions: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    """Return the probability of each state at each frame, given the preceding frames."""
    probabilities = np.ones(emissions.shape)
    for frame in range(1, len(emissions)):
        weights = transitions @ (probabilities[frame - 1] * emissions[frame - 1])
        probabilities[frame] = weights / weights.sum()
    return probabilities


def _list_shifts(take_frames: int, target_frames: int, options: WarpOptions) -> np.ndarray:
    radius, difference = (
        round(options.max_shift_seconds * FEATURE_RATE),
        target_frames - take_frames,
    )
    min_shift = max(min(difference, 0) - radius, -take_frames)
    max_shift = min(max(difference, 0) + radius, target_frames)
    return np.arange(min_shift, max_shift + 1)


def _step_pause(
    totals: np.ndarray, unmatched_costs: np.ndarray, skip_costs: np.ndarray, pause_cost: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the totals and moves after a pause frame, which may last any number of frames."""
    keep_totals = totals - unmatched_costs
    hold_totals = np.append(totals[1:], -np.inf) - pause_cost
    entry_totals = np.maximum(keep_totals, hold_totals) + skip_costs
    best_totals = np.maximum.accumulate(entry_totals)
    moves = np.where(hold_totals > keep_totals, _HOLD, _KEEP)
    moves[best_totals > entry_totals] = _SKIP
    return best_totals - skip_costs, moves


def _backtrack_path(moves: np.ndarray, column: int) -> np.ndarray:
    columns, frame = np.zeros(len(moves), int), len(moves) - 1
    while frame >= 0:
        columns[frame] = column
        while moves[frame, column] == _SKIP:
            column -= 1
        move = moves[frame, column]
        column += {_SLOWER: -1, _FASTER: 1, _HOLD: 1}.get(move, 0)
        if move == _FASTER:  # two take frames share one target frame
            columns[frame := frame - 1] = column
        frame -= 1
    return columns
