"""The speaker of a line, from the lines that play at the same time on another version of the audio."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate

from otio_vfa.core.interval import measure_overlap
from otio_vfa.core.results import TimedLine

_MIN_OVERLAP_FRACTION = 0.5  # of the line, during which the speaker speaks
_MIN_SPEAKER_FRACTION = 0.75  # of all the speech that overlaps the line


class ConcurrentSpeakers:
    def __init__(self, lines: Iterable[TimedLine]) -> None:
        self._lines = sorted(lines, key=lambda line: line.start)
        self._max_ends = list(accumulate((line.end for line in self._lines), max))

    def find_speaker(self, line: TimedLine) -> str | None:
        """Return the one speaker who speaks during `line`, or None if there is no such speaker."""
        start_index = bisect_right(self._max_ends, line.start)
        end_index = bisect_left(self._lines, line.end, key=lambda other: other.start)
        seconds: dict[str | None, float] = defaultdict(float)
        for other in self._lines[start_index:end_index]:
            overlap = measure_overlap((line.start, line.end), (other.start, other.end))
            seconds[other.speaker] += overlap
        min_seconds = max(
            _MIN_OVERLAP_FRACTION * (line.end - line.start),
            _MIN_SPEAKER_FRACTION * sum(seconds.values()),
        )
        return next((speaker for speaker, total in seconds.items() if total >= min_seconds), None)
