"""The requested shift of each frame of a take, from its phones or from its phrase boundaries.

A shift is the number of frames by which a take frame is delayed when the take and the target
start together. It is NaN for a frame that has no counterpart in the target.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from otio_vfa.alignment.states import find_runs
from otio_vfa.core.interval import Interval, compute_extent
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.dialogue.dub_offsets import fit_dub_offset_map
from otio_vfa.dialogue.speech import MIN_PAUSE_SECONDS, convert_intervals_to_mask
from otio_vfa.language.phones import SILENCE
from otio_vfa.repair.features import (
    compute_cosine_similarity,
    compute_likelihood_features,
    compute_posterior_features,
)
from otio_vfa.repair.fit.options import TargetOptions, WarpOptions
from otio_vfa.repair.fit.warp import find_best_path, refine_path
from otio_vfa.repair.frames import slice_padded, to_frame_slice
from otio_vfa.repair.speech import Speech
from otio_vfa.sync.pairing import pair_phrases


def align_phones(
    posteriors: np.ndarray,
    is_pause: np.ndarray,
    phrases: list[Interval[float]],
    start_seconds: float,
    target: Speech,
    target_options: TargetOptions,
    warp_options: WarpOptions,
) -> np.ndarray | None:
    """Return the shifts that align a take's phones with `target`, or None if the texts differ.

    Args:
        posteriors: The take's phone posteriors (frames, classes).
        is_pause: The take's frames that may be removed or extended.
        phrases: The take's speech intervals.
        start_seconds: The target time at which the take starts before fitting.
        target: The lips or the guide.
        target_options: The similarity threshold and the smoothing for this kind of target.
        warp_options: The costs of the alignment.
    """
    target_ratios, start_frame = target.log_likelihood_ratios, round(start_seconds * FEATURE_RATE)
    path = find_best_path(posteriors, is_pause, target_ratios, start_frame, warp_options)
    warped_ratios = slice_padded(target_ratios, path[0], path[-1] - path[0] + 1)[path - path[0]]
    take_features = compute_posterior_features(posteriors)
    target_features = compute_likelihood_features(warped_ratios)

    def compute_similarity(frames: np.ndarray) -> float:
        return compute_cosine_similarity(take_features[frames], target_features[frames])

    # Off-screen lines carry no information about the text.
    is_observed = convert_intervals_to_mask(target.phrases, path / FEATURE_RATE, MIN_PAUSE_SECONDS)
    is_observed &= ~is_pause & (warped_ratios[:, SILENCE] != 0)
    if compute_similarity(is_observed) < target_options.min_same_text_similarity:
        return None
    is_aligned = np.zeros(len(path), bool)
    for line in map(to_frame_slice, phrases):
        similarity = compute_similarity(line.start + np.flatnonzero(is_observed[line]))
        is_aligned[line] = similarity >= target_options.min_same_text_similarity / 2
    shifts = (path - np.arange(len(path))).astype(float)
    for run in find_runs(is_pause.astype(int)):
        if not is_pause[run.start]:
            frames = np.arange(run.start, run.stop)
            coarse_path = frames + _smooth(shifts[run], target_options.coarse_smoothing_frames)
            fine_path = refine_path(posteriors[run], target_ratios, coarse_path, warp_options)
            shifts[run] = _smooth(fine_path - frames, target_options.fine_smoothing_frames)
    return np.where(is_aligned & ~is_pause, shifts, np.nan)


def align_phrases(
    phrases: list[Interval[float]],
    target_phrases: list[Interval[float]],
    elasticities: np.ndarray,
    start_seconds: float,
) -> np.ndarray:
    """Return the shifts that move the boundaries of `phrases` to those of `target_phrases`.

    A phrase's change in duration is distributed over its frames in proportion to `elasticities`.
    `start_seconds` is the target time at which the take starts before fitting.
    """
    placed_phrases = _shift_intervals(phrases, start_seconds)
    start, end = compute_extent([*placed_phrases, *target_phrases])
    extent = Interval(start - MIN_PAUSE_SECONDS, end + MIN_PAUSE_SECONDS)
    offsets = fit_dub_offset_map(target_phrases, placed_phrases, extent, [extent]).offsets
    longest_offset = max(offsets, key=lambda offset: offset.end - offset.start)
    delay = longest_offset.late_ms / 1000 - start_seconds
    shifts = np.full(len(elasticities), np.nan)
    for target_group, take_group in pair_phrases(target_phrases, _shift_intervals(phrases, -delay)):
        if not (target_group and take_group):
            continue
        if len(target_group) != len(take_group):
            target_group = [Interval(target_group[0].start, target_group[-1].end)]
            take_group = [Interval(take_group[0].start, take_group[-1].end)]
        for (target_start, target_end), (start, end) in zip(target_group, take_group, strict=True):
            frames = to_frame_slice(Interval(start + delay, end + delay))
            positions = np.cumsum(elasticities[frames])
            boundary_shifts = [target_start - start - delay, target_end - end - delay]
            shifts[frames] = FEATURE_RATE * np.interp(
                positions, positions[[0, -1]], boundary_shifts
            )
    return shifts


def _smooth(shifts: np.ndarray, sigma_frames: float) -> np.ndarray:
    return gaussian_filter1d(shifts, sigma_frames, mode="nearest")


def _shift_intervals(intervals: list[Interval[float]], seconds: float) -> list[Interval[float]]:
    return [Interval(start + seconds, end + seconds) for start, end in intervals]
