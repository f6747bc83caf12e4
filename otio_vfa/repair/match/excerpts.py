"""Choosing the parts of a shot that are searched for, and those at which its delay is measured."""

import math
from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d

from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE


def split_into_sections(duration: float, max_seconds: float) -> list[Interval[float]]:
    """Return the fewest equal intervals of at most `max_seconds` that cover `duration`."""
    boundaries = np.linspace(0, duration, math.ceil(duration / max_seconds) + 1).tolist()
    return [Interval(start, end) for start, end in pairwise(boundaries)]


def select_excerpts(activity: np.ndarray, count: int, max_seconds: float) -> list[Interval[float]]:
    """Return at most `count` disjoint intervals that are spread over `activity` (frames,).

    Each is the most active `max_seconds` of one part. The parts have equal total activity, so that
    none is entirely silent.
    """
    quantiles = np.linspace(0, activity.sum(), count + 1)[:-1]
    boundaries = np.searchsorted(np.cumsum(activity), quantiles).tolist()
    excerpts = []
    for start, end in pairwise([*boundaries, len(activity)]):
        if length := min(end - start, round(max_seconds * FEATURE_RATE)):
            means = uniform_filter1d(activity[start:end], length)[length // 2 :]
            first = start + int(means[: end - start - length + 1].argmax())
            excerpts.append(Interval(first / FEATURE_RATE, (first + length) / FEATURE_RATE))
    return excerpts
