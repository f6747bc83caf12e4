"""Tensor helpers for sampling training batches."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


def concatenate_on_device(arrays: Sequence[np.ndarray], device: torch.device) -> Tensor:
    return torch.from_numpy(np.concatenate(arrays)).to(device)


def compute_sampling_weights(
    speakers: Sequence[str], lengths: Sequence[int], balance_exponent: float = 0.5
) -> Tensor:
    """Return the unnormalized sampling weight of each example, from its speaker and its length.

    With a `balance_exponent` of 0.5, a speaker with four times the data is sampled twice as often.
    """
    total_lengths: Counter[str] = Counter()
    for speaker, length in zip(speakers, lengths, strict=True):
        total_lengths[speaker] += length
    return torch.tensor(
        [
            length / total_lengths[speaker] ** balance_exponent
            for speaker, length in zip(speakers, lengths, strict=True)
        ]
    )


def mark_boundaries(class_ids: Tensor) -> Tensor:
    """Return 1.0 where `class_ids` changes along the last axis, and 0.0 elsewhere."""
    return (class_ids.diff(prepend=class_ids[..., :1]) != 0).float()


def sample_uniform(low: float, high: float, *shape: int, like: Tensor) -> Tensor:
    """Return uniform values of `shape` between `low` and `high`, on the device of `like`."""
    return torch.empty(shape, device=like.device).uniform_(low, high)


def sample_bernoulli(probability: float, *shape: int, like: Tensor) -> Tensor:
    """Return a mask of `shape` that is true with `probability`, on the device of `like`."""
    return sample_uniform(0, 1, *shape, like=like) < probability
