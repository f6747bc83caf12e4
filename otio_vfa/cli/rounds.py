"""The comparison with the previous round of review, in the terminal."""

from typing import TYPE_CHECKING

from otio_vfa.cli.terminal import print_message, print_table
from otio_vfa.core.decisions import STATUS_LABELS

if TYPE_CHECKING:
    from otio_vfa.review.rounds.report import RoundReport

_MAX_TABLE_ROWS = 40


def print_round(report: "RoundReport") -> None:
    """Print the lines that are broken, open or fixed, and the count of each status."""
    rows = [
        [
            STATUS_LABELS[status],
            line.cue.number,
            line.timecode,
            line.track,
            line.entry.text,
            line.decision.note,
        ]
        for status, lines in report.lines.items()
        for line in lines
        if status != "changed"
    ]
    if rows:
        print_table(["Round", "Cue", "In", "Track", "Recorded", "Note"], rows[:_MAX_TABLE_ROWS])
    if len(rows) > _MAX_TABLE_ROWS:
        print_message(f"{len(rows) - _MAX_TABLE_ROWS} more lines are in --json and the paperwork.")
    counts = [f"{len(report.lines[status])} {label}" for status, label in STATUS_LABELS.items()]
    counts += [f"{len(report.dropped)} with a decision dropped"] * bool(report.dropped)
    print_message(f"Lines since the previous round: {', '.join(counts)}.")
