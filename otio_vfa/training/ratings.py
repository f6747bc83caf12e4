"""A studio's ratings of lines, as training data for the PhoVis perceptual model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from otio_vfa.core.decisions import DecisionEntry
from otio_vfa.core.sync_results import SyncLine
from otio_vfa.review.decision_log import format_time, resolve_decision
from otio_vfa.review.decision_sheet import read_decisions
from otio_vfa.review.faults import add_fault_lines
from otio_vfa.sync.phovis.perceptual import is_ratable
from otio_vfa.timeline.results import TimelineResults


def read_rated_lines(
    sheet_path: Path, timelines: Sequence[TimelineResults], distances_only: bool
) -> tuple[list[SyncLine], list[float], int]:
    """Read the ratings in `sheet_path` of lines in `timelines`.

    A line that crosses a cut counts once, by its longest measured part. Otherwise one rating could
    be in both the training and the test set. With `distances_only`, a line needs only the PhoVis
    distances.

    Returns:
        The rated lines, the mean of each one's authors' latest ratings, and the count of rated
        lines without measurements.
    """
    lines_by_id: dict[int, SyncLine] = {}
    logs: dict[int, list[DecisionEntry]] = defaultdict(list)
    timelines = list(map(add_fault_lines, timelines))  # the page lets a reviewer rate those too
    rows = read_decisions(sheet_path, timelines, "rating", has_all_timelines=True)
    now = format_time(datetime.now(UTC))
    for row_index, row in enumerate(rows):
        line = max(row.lines, key=lambda part: (is_ratable(part, distances_only), part.duration))
        lines_by_id[id(line)] = line
        for entry in row.entries:
            # Rows with neither an author nor a time may be by different people, so each counts.
            author = entry.author if entry.author or entry.time else f"row {row_index}"
            logs[id(line)].append(replace(entry, author=author, time=entry.time or now))
    rated_lines = [
        (lines_by_id[line_id], rating)
        for line_id, entries in logs.items()
        if (rating := resolve_decision(entries).rating)
    ]
    usable = [(line, rating) for line, rating in rated_lines if is_ratable(line, distances_only)]
    unusable_count = len(rated_lines) - len(usable)
    return [line for line, _ in usable], [rating for _, rating in usable], unusable_count
