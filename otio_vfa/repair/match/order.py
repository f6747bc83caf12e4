"""The prior that files are in shooting order: a shot's audio lies between its neighbours'.

How far that holds is estimated from the shots that were synced without it, so files in any other
order have no effect.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.repair.match.candidates import Candidate, MatchCandidates
from otio_vfa.repair.match.options import MatchOptions
from otio_vfa.repair.match.source_file import SourceFile

_GRID_SIZE = 20  # of the probability that a shot is in order


@dataclass(frozen=True)
class OrderPrior:
    """A mixture of a uniform prior over `window`, and one over all recordings."""

    window: Interval[float]  # of `Candidate.position`
    window_fraction: float  # of all placements
    in_order_probability: float = 1.0

    def compute_density_ratio(self, candidate: Candidate) -> float:
        """Return the prior of `candidate`'s placement, relative to the uniform prior."""
        is_inside = self.window.start <= candidate.position <= self.window.end
        return 1 + self.in_order_probability * (is_inside / self.window_fraction - 1)


def estimate_order_priors(
    shots: Sequence[MatchCandidates],
    assignments: Mapping[SourceFile, Candidate],
    options: MatchOptions,
) -> dict[SourceFile, OrderPrior]:
    """Return the prior of each of `shots` whose neighbours in `assignments` are in order."""
    windows = _build_windows(shots, assignments, options)
    density_ratios = {
        shot: prior.compute_density_ratio(assignments[shot])
        for shot, prior in windows.items()
        if shot in assignments
    }
    probabilities = np.linspace(0, options.order.max_in_order_probability, _GRID_SIZE)
    log_priors = np.zeros(_GRID_SIZE)
    log_priors[0] = np.log(_GRID_SIZE) + options.order.unordered_log_odds

    def compute_log_likelihoods(density_ratio: float) -> np.ndarray:
        return np.log1p(probabilities * (density_ratio - 1))

    log_posteriors = sum(map(compute_log_likelihoods, density_ratios.values()), log_priors)
    priors = {}
    for shot, prior in windows.items():
        # A shot's own placement is left out, or it would be counted twice.
        weights = softmax(log_posteriors - compute_log_likelihoods(density_ratios.get(shot, 1)))
        priors[shot] = OrderPrior(prior.window, prior.window_fraction, weights @ probabilities)
    return priors


def _build_windows(
    shots: Sequence[MatchCandidates],
    assignments: Mapping[SourceFile, Candidate],
    options: MatchOptions,
) -> dict[SourceFile, OrderPrior]:
    files = [candidates.shot for candidates in shots]
    assigned_indices = [index for index, shot in enumerate(files) if shot in assignments]
    windows = {}
    for index, (shot, candidates) in enumerate(zip(files, shots, strict=True)):
        total = candidates.placement_count * options.search.resolution_frames / FEATURE_RATE
        start, end = -shot.duration, total - shot.duration
        # The window includes an overlap with either neighbour, which may be another camera.
        if before_count := bisect_left(assigned_indices, index):
            start = assignments[files[assigned_indices[before_count - 1]]].position - shot.duration
        if (after_index := bisect_right(assigned_indices, index)) < len(assigned_indices):
            following = files[assigned_indices[after_index]]
            end = assignments[following].position + following.duration
        if start < end:  # otherwise the next camera's files begin here
            fraction = np.clip((end - start) / total, options.order.min_window_fraction, 1)
            windows[shot] = OrderPrior(Interval(start, end), float(fraction))
    return windows
