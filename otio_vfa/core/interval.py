"""The half-open time interval, and operations on sets of intervals."""

# mypy rejects `self` in every method of a named tuple with a constrained type parameter.
# mypy: disable-error-code="misc, has-type"

from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple


class Interval[Time: (Fraction, float)](NamedTuple):
    """A half-open range in seconds: `Fraction` for edit points, and `float` for measured times."""

    start: Time
    end: Time

    @staticmethod
    def from_seconds(start: float, end: float) -> "Interval[Fraction]":
        """Return the exact interval between two measured times."""
        return Interval(Fraction(start), Fraction(end))

    def to_floats(self) -> "Interval[float]":
        return Interval(float(self.start), float(self.end))

    @property
    def duration(self) -> Time:
        return self.end - self.start

    def overlaps(self, other: "Interval[Time]") -> bool:
        return self.start < other.end and other.start < self.end

    def __and__(self, other: "Interval[Time]") -> "Interval[Time]":
        """Return the intersection, which has no duration if the two are disjoint."""
        start = max(self.start, other.start)
        return Interval(start, max(start, min(self.end, other.end)))

    def subtract(self, others: Iterable["Interval[Time]"]) -> list["Interval[Time]"]:
        """Return the parts that none of `others` covers, in time order."""
        parts, start = [], self.start
        for other in sorted(others):
            parts.append(Interval(start, min(other.start, self.end)))
            start = max(start, other.end)
        return [part for part in [*parts, Interval(start, self.end)] if part.duration > 0]


def merge_intervals(
    intervals: Iterable[tuple[float, float]], min_gap_seconds: float
) -> list[Interval[float]]:
    """Return `intervals` in time order, merged wherever the gap is under `min_gap_seconds`."""
    merged: list[Interval[float]] = []
    for start, end in sorted(intervals):
        if merged and start - merged[-1].end < min_gap_seconds:
            merged[-1] = Interval(merged[-1].start, max(merged[-1].end, end))
        else:
            merged.append(Interval(start, end))
    return merged


def measure_overlap(left: tuple[float, float], right: tuple[float, float]) -> float:
    """Return the duration of the intersection of two intervals."""
    return max(min(left[1], right[1]) - max(left[0], right[0]), 0)


def measure_gap(left: tuple[float, float], right: tuple[float, float]) -> float:
    """Return the duration between two intervals, which is their negated overlap if they overlap."""
    return max(left[0], right[0]) - min(left[1], right[1])


def measure_set_overlap(
    left: Iterable[tuple[float, float]], right: Iterable[tuple[float, float]]
) -> float:
    """Return the duration that is covered by both sets of intervals."""
    left, right = list(left), list(right)
    return max(_measure_union(left) + _measure_union(right) - _measure_union(left + right), 0)


def compute_extent(intervals: Iterable[tuple[float, float]]) -> Interval[float]:
    """Return the shortest interval that contains all of `intervals`, which must not be empty."""
    starts, ends = zip(*intervals, strict=True)
    return Interval(min(starts), max(ends))


def _measure_union(intervals: Iterable[tuple[float, float]]) -> float:
    return sum(interval.duration for interval in merge_intervals(intervals, 0))
