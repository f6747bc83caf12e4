"""The linear map between two devices' clocks, and its estimation from local delays."""

from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from otio_vfa.core.interval import Interval
from otio_vfa.repair.match.options import DriftOptions


class ClockMap(NamedTuple):
    """Maps a time in one file to the simultaneous time in another, in seconds."""

    start: float  # the other file's time at this file's time zero
    speed: float = 1.0  # the other file's seconds per second of this file

    def map_time(self, time: float) -> float:
        return self.start + self.speed * time

    def map_interval(self, interval: Interval[float]) -> Interval[float]:
        return Interval(self.map_time(interval.start), self.map_time(interval.end))

    def invert(self) -> "ClockMap":
        return ClockMap(-self.start / self.speed, 1 / self.speed)

    def compose(self, following: "ClockMap") -> "ClockMap":
        """Return the map that applies this one and then `following`."""
        return ClockMap(following.map_time(self.start), self.speed * following.speed)

    def with_speed(self, speed: float, pivot_time: float) -> Self:
        """Return the map at `speed` that agrees with this one at `pivot_time`."""
        return self._replace(start=self.map_time(pivot_time) - speed * pivot_time, speed=speed)


def select_collinear_delays(
    times: np.ndarray, delays: np.ndarray, options: DriftOptions
) -> np.ndarray:
    """Return the mask of the most `delays` that one drift explains. `times` must be distinct."""
    best_mask = np.zeros(len(times), bool)
    for first, second in combinations(range(len(times)), 2):
        slope = (delays[second] - delays[first]) / (times[second] - times[first])
        slope = np.clip(slope, -options.max_drift_ratio, options.max_drift_ratio)
        residuals = delays - delays[first] - slope * (times - times[first])
        mask = np.abs(residuals) <= options.tolerance_seconds
        best_mask = max(best_mask, mask, key=np.count_nonzero)
    return best_mask


def fit_clock_map(
    times: np.ndarray, delays: np.ndarray, duration: float, options: DriftOptions
) -> ClockMap:
    """Return the map through the `delays` at `times`, for files that share `duration` seconds.

    Its speed is exactly 1 unless the drift is both measurable and large enough to correct.
    """
    if len(times) > 1:
        slope, intercept = np.polyfit(times, delays, 1)
        is_measurable = abs(slope) * np.ptp(times) > options.tolerance_seconds
        if is_measurable and abs(slope) * duration > options.min_corrected_seconds:
            return ClockMap(float(intercept), 1 + float(slope))
    return ClockMap(float(np.median(delays)))
