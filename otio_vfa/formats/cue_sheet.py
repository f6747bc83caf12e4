"""The `csv` export: every track's entry for every cue."""

import csv
import io
from collections.abc import Iterable, Sequence

from otio_vfa.core.interval import Interval
from otio_vfa.core.settings import Settings
from otio_vfa.timeline.cues import build_cues
from otio_vfa.timeline.marker import to_single_line
from otio_vfa.timeline.results import TimelineResults
from otio_vfa.timeline.sync_markers import describe_line

_HEADINGS = (
    "Cue",
    "Timeline",
    "Track",
    "In",
    "Out",
    "Character",
    "Text",
    "Score",
    "Notes",
    "Rating",
    "Cue ID",
)


def format_line_sheet(results: TimelineResults, settings: Settings) -> str:
    """Return a row for each track of each cue, and one for a cue whose words no track has."""
    timebase = results.timebase

    def format_timecodes(interval: Interval[float]) -> list[str]:
        return [
            timebase.format_timecode(max(timebase.round_to_frame(time), 0)) for time in interval
        ]

    rows: list[Sequence[object]] = [_HEADINGS]
    for cue in build_cues(results):
        if cue.words and not any(entry.text for entry in cue.entries.values()):
            location = [cue.number, results.name, cue.clip_track, *format_timecodes(cue.interval)]
            rows.append([*location, cue.speaker, cue.text, None, "", None, cue.cue_id])
        for name, entry in cue.entries.items():
            lines = (line for line in entry.lines if line.score is not None or line.reason)
            notes = dict.fromkeys(note for line in lines for note in describe_line(line, timebase))
            location = [cue.number, results.name, name, *format_timecodes(entry.interval)]
            assessment = [entry.score, " ".join(notes), entry.decision and entry.decision.rating]
            rows.append([*location, cue.speaker, entry.text, *assessment, cue.cue_id])
    return format_csv(rows)


def format_csv(rows: Iterable[Sequence[object]]) -> str:
    """Return `rows` as CSV text that is safe to open in a spreadsheet."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(_escape_formula, row) for row in rows)
    return "\ufeff" + buffer.getvalue()  # Excel needs the byte order mark to read UTF-8


def _escape_formula(cell: object) -> object:
    """A spreadsheet would evaluate text that starts like a formula."""
    if not isinstance(cell, str):
        return cell
    cell = to_single_line(cell)
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell
