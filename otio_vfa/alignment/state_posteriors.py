"""Forward-backward inference for a state that changes rarely, seen through a mode that changes often."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class StateChain:
    """A hidden Markov model whose state persists, or is redrawn from `prior`.

    An independent Markov chain of modes selects the likelihoods that each block has.

    Attributes:
        initial: (modes, states) probabilities before the first block.
        prior: (states,) probabilities from which a state is redrawn.
        hazards: (blocks,) probability that the state is redrawn at the start of each block.
        mode_transitions: (modes, modes) probability of each column's mode after each row's.
    """

    initial: np.ndarray
    prior: np.ndarray
    hazards: np.ndarray
    mode_transitions: np.ndarray = field(default_factory=lambda: np.ones((1, 1)))

    def compute_log_evidence(self, likelihoods: np.ndarray) -> float:
        """Return the log marginal likelihood, given positive `likelihoods` (blocks, modes, states)."""
        return float(sum(np.log(total) for _, total in self._iter_forward(likelihoods)))

    def compute_posteriors(self, likelihoods: np.ndarray) -> np.ndarray:
        """Return the posterior (blocks, modes, states) of each block, given all the blocks."""
        posteriors = np.empty(likelihoods.shape, np.float32)
        for index, (forward, _) in enumerate(self._iter_forward(likelihoods)):
            posteriors[index] = forward
        backward = np.ones(self.initial.shape)
        for index in reversed(range(len(likelihoods))):
            joint = posteriors[index] * backward
            posteriors[index] = joint / joint.sum()
            backward *= likelihoods[index]
            backward = self.mode_transitions @ (backward / backward.max())
            backward += self.hazards[index] * ((backward @ self.prior)[:, None] - backward)
        return posteriors

    def _iter_forward(self, likelihoods: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
        """Yield each block's filtered distribution, and its likelihood given the earlier blocks."""
        forward = self.initial
        for likelihood, hazard in zip(likelihoods, self.hazards, strict=True):
            forward = self.mode_transitions.T @ forward
            redrawn = hazard * forward.sum(axis=1, keepdims=True) * self.prior
            forward *= 1 - hazard
            forward += redrawn
            forward *= likelihood
            forward *= 1 / (total := forward.sum())
            yield forward, total
