"""Praat's TextGrid, for phoneticians."""

from collections.abc import Iterable

from praatio.utilities import textgrid_io

from otio_vfa.core.settings import Settings
from otio_vfa.timeline.marker import to_single_line
from otio_vfa.timeline.results import TimelineResults


def format_textgrid(results: TimelineResults, settings: Settings) -> str:
    """Return a TextGrid with tiers for lines, words and phones."""
    lines = results.lines
    words = sorted((word for line in lines for word in line.words), key=lambda word: word.start)
    tiers = {
        "lines": _remove_overlaps((line.start, line.end, line.text) for line in lines),
        "words": _remove_overlaps((word.start, word.end, word.text) for word in words),
        "phones": _remove_overlaps(
            (phone.start, phone.end, phone.ipa) for word in words for phone in word.phones
        ),
    }
    time_range = {
        "xmin": 0.0,
        "xmax": max(
            [results.duration, *(entry[1] for intervals in tiers.values() for entry in intervals)]
        ),
    }
    tier_documents = [
        {"class": "IntervalTier", "name": name, "entries": entries, **time_range}
        for name, entries in tiers.items()
    ]
    return textgrid_io.getTextgridAsStr(
        {**time_range, "tiers": tier_documents}, "long_textgrid", True
    )


def _remove_overlaps(
    intervals: Iterable[tuple[float, float, str]],
) -> list[tuple[float, float, str]]:
    """A tier's intervals must be disjoint, so an interval that overlaps an earlier one is shortened."""
    disjoint_intervals, previous_end = [], 0.0
    for start, end, label in intervals:
        if round(end, 4) > previous_end:
            disjoint_intervals.append(
                (
                    max(round(start, 4), previous_end),
                    previous_end := round(end, 4),
                    to_single_line(label),
                )
            )
    return [interval for interval in disjoint_intervals if interval[0] < interval[1]]
