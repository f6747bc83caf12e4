"""Parsing of a sheet of decisions and ratings, such as the one that the review page downloads."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from otio_vfa.core.decisions import MAX_RATING, MIN_RATING, Action, DecisionEntry, DecisionField
from otio_vfa.core.errors import InputError
from otio_vfa.core.sync_results import SyncLine
from otio_vfa.core.text_files import read_text
from otio_vfa.core.timecode import Timebase
from otio_vfa.language.normalization import normalize_word
from otio_vfa.review.decision_log import format_time
from otio_vfa.review.timeline_names import list_names
from otio_vfa.timeline.cues import merge_tracks
from otio_vfa.timeline.results import TimelineResults
from otio_vfa.transcripts.table import read_table

_HEADINGS = {
    "cue_id": ("cue id",),
    "track": ("track",),
    "timecode": ("timecode", "in", "tc in", "tc", "start"),
    "out": ("out", "tc out", "end"),
    "timeline": ("timeline", "reel"),
    "decision": ("decision",),
    "rating": ("rating", "mos", "grade"),
    "note": ("note",),
    "author": ("author",),
    "time": ("time",),
}
_WITHDRAWN = "(withdrawn)"
_ACTIONS: dict[str, Action] = {
    **dict.fromkeys(("accept", "accepted", "ok"), "accept"),
    "retake": "retake",
}
_TIMECODE_TOLERANCE_SECONDS = 0.25  # by which a timecode may precede its line


@dataclass(frozen=True)
class DecisionRow:
    """One row of a sheet."""

    timeline_index: int
    track: str  # its name in `merge_tracks`
    lines: list[SyncLine]  # the same objects as in the results
    cue_ids: list[str]
    entries: list[DecisionEntry]  # their time is empty if the row has none
    has_time_column: bool


def read_decisions(
    sheet: Path,
    timelines: Sequence[TimelineResults],
    required_column: str,
    *,
    has_all_timelines: bool,
    stored_timebases: Sequence[Timebase] = (),
) -> list[DecisionRow]:
    """Return the rows of `sheet` that have a decision, rating or note, with their lines.

    Args:
        sheet: A CSV file.
        timelines: The results in which the lines are looked up.
        required_column: `decision` or `rating`.
        has_all_timelines: Whether `timelines` are all that `sheet` covers. If not, other rows are skipped.
        stored_timebases: The timelines' own timebases, where options override them. The sheet's
            timecodes may count in either.

    Raises:
        InputError: `sheet` is invalid, or a row matches no line or several timelines.
    """
    indexes = [_LineIndex(results) for results in timelines]
    try:
        table = read_table(read_text(sheet), _HEADINGS, [required_column, "track", "timecode"])
        decided_rows = [
            (row_number, row, entries)
            for row_number, row in table
            if (entries := _parse_entries(row, row_number))
        ]
        for index, timebase in zip(indexes, stored_timebases, strict=False):
            index.select_timebase(timebase, [row for _, row, _ in decided_rows])
        matching_rows = [
            entry for entry in decided_rows if any(index.is_named_by(entry[1]) for index in indexes)
        ]
        return [
            _match_row(row, row_number, entries, indexes)
            for row_number, row, entries in (
                decided_rows if has_all_timelines or not matching_rows else matching_rows
            )
        ]
    except InputError as error:
        raise InputError(f"{sheet}: {error}") from error


class _LineIndex:
    def __init__(self, results: TimelineResults) -> None:
        self._names = {"", *map(_normalize_name, list_names(results))}
        self._timebase = results.timebase
        tracks = merge_tracks(results)
        self._track_names = {_normalize_name(name): name for name in tracks}
        self._tracks = {_normalize_name(name): track.lines for name, track in tracks.items()}
        self._lines_by_cue: dict[tuple[str, str], list[SyncLine]] = defaultdict(list)
        for name, lines in self._tracks.items():
            for line in lines:
                for cue_id in line.cue_ids:
                    self._lines_by_cue[name, cue_id].append(line)

    def select_timebase(self, other: Timebase, rows: Sequence[dict[str, str]]) -> None:
        """Read timecodes in `other` if that puts the ins of `rows` nearer to the starts of lines."""

        def measure_error(timebase: Timebase) -> float:
            errors = []
            for row in filter(self.is_named_by, rows):
                frame = _parse_frame(row["timecode"], timebase)
                lines = self._tracks.get(_normalize_name(row["track"]))
                if frame is not None and lines:
                    time = float(frame / timebase.rate)
                    errors.append(min(abs(line.start - time) for line in lines))
            return sum(errors)

        if other != self._timebase:
            self._timebase = min(self._timebase, other, key=measure_error)

    def find_lines_by_id(self, row: dict[str, str]) -> list[SyncLine]:
        key = _normalize_name(row["track"]), row.get("cue_id", "")
        return self._lines_by_cue.get(key, []) if self.is_named_by(row) else []

    def get_track_name(self, row: dict[str, str]) -> str:
        return self._track_names[_normalize_name(row["track"])]

    def is_named_by(self, row: dict[str, str]) -> bool:
        return _normalize_name(row.get("timeline", "")) in self._names

    def find_lines_by_time(self, row: dict[str, str]) -> list[SyncLine]:
        """Return the lines between the row's in and out, or else the line at its in."""
        lines, in_frame = (
            self._tracks.get(_normalize_name(row["track"]), ()),
            _parse_frame(row["timecode"], self._timebase),
        )
        if in_frame is None or not self.is_named_by(row):
            return []
        frame, time = self._timebase.round_to_frame, float(in_frame / self._timebase.rate)
        if (out_frame := _parse_frame(row.get("out", ""), self._timebase)) is not None:
            enclosed_lines = (
                line
                for line in lines
                if in_frame <= max(frame(line.start), 0) and frame(line.end) <= out_frame
            )
            if matches := [
                line for line in enclosed_lines if bool(line.duration) == (in_frame < out_frame)
            ]:
                return matches
        earlier_lines = lines[
            : bisect(lines, time + _TIMECODE_TOLERANCE_SECONDS, key=lambda line: line.start)
        ]
        return [line for line in earlier_lines if time < line.end][-1:]


def _parse_frame(timecode: str, timebase: Timebase) -> int | None:
    count = timebase.parse_timecode(timecode)
    return None if count is None else timebase.to_frame_index(count)


def _match_row(
    row: dict[str, str], row_number: int, entries: list[DecisionEntry], indexes: list[_LineIndex]
) -> DecisionRow:
    """Match `row` by its cue ID, or by its timecodes if no single timeline has that ID."""
    for find_lines in (_LineIndex.find_lines_by_id, _LineIndex.find_lines_by_time):
        matches = [
            (timeline_index, lines)
            for timeline_index, index in enumerate(indexes)
            if (lines := find_lines(index, row))
        ]
        if len(matches) == 1:
            timeline_index, lines = matches[0]
            cue_ids = list(dict.fromkeys(cue_id for line in lines for cue_id in line.cue_ids))
            if row.get("cue_id") in cue_ids:
                cue_ids = [row["cue_id"]]
            track = indexes[timeline_index].get_track_name(row)
            return DecisionRow(timeline_index, track, lines, cue_ids, entries, "time" in row)
    location = f"Row {row_number}: on {row['track']} at {row['timecode']}"
    if matches:
        raise InputError(f"{location} more than one timeline has a line; add a `timeline` column.")
    if not any(index.is_named_by(row) for index in indexes):
        raise InputError(
            f"Row {row_number} is for the timeline '{row['timeline']}', which is not given."
        )
    raise InputError(
        f"{location} there is no line. Give the timeline that the sheet was made from, "
        "with the same --start."
    )


def _parse_entries(row: dict[str, str], row_number: int) -> list[DecisionEntry]:
    """Return one entry for each non-empty decision, rating and note of `row`."""
    values: dict[DecisionField, str | float | None] = {}
    if cell := row.get("decision"):
        values["action"] = None if _is_withdrawal(cell) else _parse_action(cell, row_number)
    if cell := row.get("rating"):
        values["rating"] = None if _is_withdrawal(cell) else _parse_rating(cell, row_number)
    if cell := row.get("note"):
        values["note"] = None if _is_withdrawal(cell) else _strip_formula_guard(cell)
    author = _strip_formula_guard(row.get("author", ""))
    time = _parse_time(row["time"], row_number) if values and row.get("time") else ""
    return [DecisionEntry(author, time, field, value) for field, value in values.items()]


def _is_withdrawal(cell: str) -> bool:
    return cell.casefold() == _WITHDRAWN


def _parse_action(cell: str, row_number: int) -> Action:
    if not (action := _ACTIONS.get(normalize_word(cell))):
        raise InputError(
            f"Row {row_number}: the decision '{cell}' is not accept, retake or {_WITHDRAWN}."
        )
    return action


def _parse_time(cell: str, row_number: int) -> str:
    """Only ISO 8601 is read, since other formats do not say whether the day or month is first."""
    try:
        return format_time(datetime.fromisoformat(cell))
    except (OverflowError, ValueError) as error:
        raise InputError(
            f"Row {row_number}: the time '{cell}' is not like 2027-01-09T18:40:00Z. "
            "Correct it, or empty the cell to use the current time."
        ) from error


def _parse_rating(cell: str, row_number: int) -> float:
    try:
        rating = float(cell.replace(",", "."))
    except ValueError:
        rating = 0
    if not MIN_RATING <= rating <= MAX_RATING:
        raise InputError(f"Row {row_number}: the rating '{cell}' is not a number from 1 to 5.")
    return rating


def _strip_formula_guard(cell: str) -> str:
    """Remove the apostrophe that keeps a spreadsheet from evaluating `cell` as a formula."""
    return re.sub("^'(?=[=+@-])", "", cell)


def _normalize_name(name: str) -> str:
    return " ".join(_strip_formula_guard(name).casefold().split())
