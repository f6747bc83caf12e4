"""Distances between two lip shapes (20, 2), which are already divided by the normalizer r."""

from collections.abc import Callable

import numpy as np


def _compute_l2(observed: np.ndarray, reference: np.ndarray) -> float:
    """The paper's equation 1."""
    return float(np.linalg.norm(observed - reference, axis=1).mean())


def _compute_chebyshev(observed: np.ndarray, reference: np.ndarray) -> float:
    return float(np.abs(observed - reference).max())


def _compute_cosine(observed: np.ndarray, reference: np.ndarray) -> float:
    norm_product = np.linalg.norm(observed) * np.linalg.norm(reference)
    return float(1 - np.vdot(observed, reference) / norm_product) if norm_product else 1.0


def _compute_correlation(observed: np.ndarray, reference: np.ndarray) -> float:
    return _compute_cosine(observed - observed.mean(), reference - reference.mean())


METRICS: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
    "l2": _compute_l2,
    "cosine": _compute_cosine,
    "chebyshev": _compute_chebyshev,
    "correlation": _compute_correlation,
}
