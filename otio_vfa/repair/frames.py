"""Indexing arrays whose first axis is time."""

import numpy as np

from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE


def slice_padded(array: np.ndarray, start_index: int, length: int) -> np.ndarray:
    """Return `length` rows of `array` from `start_index` as float32, with zeros out of bounds."""
    padded = np.zeros((length, *array.shape[1:]), np.float32)
    rows = array[max(start_index, 0) : max(start_index + length, 0)]
    padded[max(-start_index, 0) :][: len(rows)] = rows
    return padded


def to_frame_slice(interval: Interval[float]) -> slice:
    """Return the feature frames that `interval`, in seconds, covers."""
    return slice(round(interval[0] * FEATURE_RATE), round(interval[1] * FEATURE_RATE))
