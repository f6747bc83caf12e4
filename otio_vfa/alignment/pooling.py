"""Downsampling of a window's scores for the unordered decoder."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from otio_vfa.alignment.options import UnorderedOptions
from otio_vfa.alignment.scores import CHANGE, UNSCRIPTED, compute_pause_scores
from otio_vfa.alignment.windows import Window
from otio_vfa.language.phones import SILENCE

# Pooled scores reuse the two columns that are not phone classes.
PAUSE_BETWEEN_LINES, PAUSE_IN_LINE = UNSCRIPTED, CHANGE


@dataclass(frozen=True)
class PooledScores:
    """Scores per pooled frame, and transition costs per boundary between pooled frames."""

    scores: np.ndarray  # (pooled frames, COLUMNS), relative to a pause
    is_speech: np.ndarray  # (pooled frames,)
    is_cut: np.ndarray  # (boundaries,)
    stop_costs: list[float]  # (boundaries,) of a word that ends while speech continues
    start_costs: list[float]  # (boundaries,) of a word that starts after unaligned speech


def pool_scores(
    window: Window,
    cuts: Sequence[int],
    handles: Sequence[tuple[int, int]],
    options: UnorderedOptions,
) -> PooledScores:
    """Sum a window's scores over groups of `options.pool_size_frames` frames.

    Args:
        window: The window, which is not modified. Its last frame is repeated to fill a group.
        cuts: Frames of the whole input at which there is a cut, in ascending order.
        handles: Frame ranges of the whole input that are handles.
        options: Decoder parameters.

    Returns:
        The pooled scores, with the transition costs that depend on time.
    """
    pool_size = options.pool_size_frames
    padded = np.pad(window.scores, ((0, -len(window.scores) % pool_size), (0, 0)), "edge")
    scores = padded.reshape(-1, pool_size, padded.shape[1]).sum(axis=1)
    is_speech = scores[:, SILENCE] < np.minimum(scores[:, UNSCRIPTED], 0)
    scores -= compute_pause_scores(scores)[:, None]
    scores = np.maximum(scores, options.min_pooled_score_nats)
    scores[:, PAUSE_BETWEEN_LINES] = 0
    scores[:, PAUSE_IN_LINE] = -options.interruption_cost_nats * is_speech

    boundaries = window.start_frame + pool_size * np.arange(len(scores) + 1)
    for handle in handles:
        handle_rows = slice(*np.searchsorted(boundaries[:-1], handle))
        scores[handle_rows] *= options.handle_weight_ratio
        scores[handle_rows, PAUSE_IN_LINE] = 0
    radius = options.cut_radius_pooled_frames * pool_size
    is_cut = np.searchsorted(cuts, boundaries + radius) > np.searchsorted(cuts, boundaries - radius)

    context = options.mid_phrase_context_pooled_frames
    speech_costs = np.convolve(is_speech, np.full(context, options.mid_phrase_cost_nats / context))
    stop_costs = np.append(speech_costs[context - 1 :], 0) * ~is_cut
    start_costs = np.append(0, speech_costs[: len(scores)]) * ~is_cut
    return PooledScores(scores, is_speech, is_cut, stop_costs.tolist(), start_costs.tolist())
