"""High-pass features of audio and lips, which distinguish one utterance from another.

The low-frequency components, such as pauses, correlate between any two utterances.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d

# These define the features, so changing one requires refitting the match score.
_HIGH_PASS_WINDOW_FRAMES = 51  # one or two syllables
_LIP_OUTLIER_PROBABILITY = 0.2  # that a frame's lip output is uninformative


def apply_high_pass(frames: np.ndarray) -> np.ndarray:
    """Return `frames` minus their moving average along the first axis."""
    return frames - uniform_filter1d(frames, _HIGH_PASS_WINDOW_FRAMES, axis=0, mode="nearest")


def compute_posterior_features(posteriors: np.ndarray) -> np.ndarray:
    """Return features (frames, classes) of the acoustic model's `posteriors`."""
    # The square root boosts the second-best phone, which often has the same viseme.
    return apply_high_pass(np.sqrt(posteriors, dtype=np.float32))


def compute_likelihood_features(log_likelihood_ratios: np.ndarray) -> np.ndarray:
    """Return features (frames, classes) of `log_likelihood_ratios` (frames, classes + 1)."""
    likelihoods = np.exp(log_likelihood_ratios[:, :-1])
    floor = _LIP_OUTLIER_PROBABILITY
    return apply_high_pass(np.log(floor + (1 - floor) * likelihoods))


def compute_cosine_similarity(left: np.ndarray, right: np.ndarray) -> float:
    """Return the cosine similarity of `left` and `right`, flattened; 0 if either is all zeros."""
    return float(np.vdot(left, right) / (np.linalg.norm(left) * np.linalg.norm(right) + 1e-9))
