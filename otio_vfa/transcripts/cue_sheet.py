"""ADR and dubbing cue sheets: CSV, or the tables of a workbook or a Word document."""

import logging
import re

from otio_vfa.core.errors import InputError
from otio_vfa.core.timecode import Timebase
from otio_vfa.language.config import collect_from_all_languages
from otio_vfa.language.normalization import normalize_words
from otio_vfa.language.segmentation import Cue
from otio_vfa.transcripts.table import Rows, extract_body_rows, find_header, split_rows
from otio_vfa.transcripts.timestamps import has_frames
from otio_vfa.transcripts.transcript import Transcript


def _collect_headings(column: str) -> tuple[str, ...]:
    return collect_from_all_languages(lambda config: config.column_headings.get(column, ()))


_HEADINGS = {
    column: _collect_headings(column) for column in ("text", "start", "end", "speaker", "notes")
}
_CUE_NUMBER_HEADINGS = {"number": _collect_headings("number")}
_FAIRLIGHT_ROW = re.compile(r'"?[^,]*"?,"?\d\d:\d\d:\d\d[:;]\d\d"?,"?\d\d:\d\d:\d\d[:;]\d\d')
_CLOCK_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+(?:[.,]\d+)?)s?")
_WORD = re.compile(r"(?<!\w)[^\W\d_]{2,}(?![\w-]*\d)")
_NO_HEADER_MESSAGE = "No header row was found. Add one with a column called Text, Dialogue or Line."

log = logging.getLogger(__name__)


def read(text: str, timebase: Timebase) -> Transcript:
    """Parse the delimited `text` of a cue sheet. See `parse_tables` for `timebase` and errors."""
    if _FAIRLIGHT_ROW.match(text):  # Resolve's ADR list has no header
        text = "cue,in,out,character,text,done\n" + text
    return parse_tables([split_rows(text, _HEADINGS)], timebase)


def is_tab_separated_cue_sheet(text: str) -> bool:
    """Return whether `text` is a tab-separated cue sheet, which spreadsheets save as .txt."""
    return is_cue_sheet([line.split("\t") for line in text[:8192].splitlines()])


def is_cue_sheet(rows: Rows) -> bool:
    """Return whether `rows` has a header with at least two cue sheet columns."""
    return len(find_header(rows, _HEADINGS)[1]) > 1


def parse_tables(tables: list[Rows], timebase: Timebase) -> Transcript:
    """Return the cues of the `tables` that contain dialogue, with timecodes read in `timebase`.

    A cue that repeats one from an earlier table is dropped.

    Raises:
        InputError: No table has dialogue, the dialogue column is ambiguous, or a row is invalid.
    """
    cues: list[Cue] = []
    has_timecodes, errors = False, []
    for rows in [rows for rows in tables if is_cue_sheet(rows)] or tables:
        try:
            records = _extract_records(rows)
        except _NoDialogueError as error:
            errors.append(error)
            continue
        previous_cues = set(cues)
        table_cues = (_parse_cue(record, timebase, row_number) for row_number, record in records)
        cues += (cue for cue in table_cues if cue not in previous_cues)
        has_timecodes |= any(has_frames(record.get("start", "")) for _, record in records)
    if errors and not cues:
        raise errors[0]
    if all(cue.start is not None for cue in cues):
        cues.sort(key=lambda cue: cue.start or 0)  # sheets are often grouped by actor
    return Transcript(cues, has_timecodes)


class _NoDialogueError(InputError):
    """A table contains no dialogue, for example the cast list of a workbook."""


def _extract_records(rows: Rows) -> list[tuple[int, dict[str, str]]]:
    """Return (row number, cells by column name) for each of `rows` that has dialogue."""
    header_index, columns = find_header(rows, _HEADINGS)
    if not columns:
        raise _NoDialogueError(_NO_HEADER_MESSAGE)
    header, body = rows[header_index], extract_body_rows(rows, header_index)
    column_indices = {name: indices[0] for name, indices in columns.items()}
    column_indices["text"] = _find_dialogue_column(header, [row for _, row in body], columns)
    for index in find_header([header], _CUE_NUMBER_HEADINGS)[1].get("number", []):
        if index != column_indices["text"] and any(re.search(r"\d", row[index]) for _, row in body):
            column_indices.setdefault("number", index)
    return [
        (row_number, {name: row[index] for name, index in column_indices.items()})
        for row_number, row in body
        if row[column_indices["text"]]
    ]


def _find_dialogue_column(header: list[str], body: Rows, columns: dict[str, list[int]]) -> int:
    """Return the index of the column that has a dialogue heading and contains words.

    If there is none and the sheet has start times, fall back to the only column with words.
    """
    reserved_indices = {
        index for name, indices in columns.items() if name != "text" for index in indices
    }
    vocabulary_sizes = {
        index: len({word for row in body for word in _WORD.findall(row[index].lower())})
        for index in range(len(header))
        if index not in reserved_indices
    }
    exact_matches = list(dict.fromkeys(columns.get("text", [])))
    heading_words = set(normalize_words(" ".join(_HEADINGS["text"])))
    heading_matches = exact_matches + [
        index
        for index in vocabulary_sizes
        if index not in exact_matches and heading_words & set(normalize_words(header[index]))
    ]
    # A column of line numbers has no words, and a column of episodes or statuses has few.
    fallbacks = [
        index for index, size in vocabulary_sizes.items() if "start" in columns and size > 1
    ]
    for candidates in (heading_matches, fallbacks):
        max_size = max((vocabulary_sizes[index] for index in candidates), default=0)
        text_indices = [index for index in candidates if vocabulary_sizes[index] > max_size / 3]
        if len(text_indices) > 1:
            headings = " and ".join(f"'{header[index]}'" for index in text_indices)
            if candidates is fallbacks:
                raise InputError(
                    f"The dialogue column is ambiguous: {headings} each contain text. "
                    "Rename the correct column to Dialogue."
                )
            log.warning(
                "The cue sheet columns %s each contain dialogue. The first is used.", headings
            )
        if text_indices:
            return text_indices[0]
    if exact_matches and normalize_words(header[exact_matches[0]]) != ["line"]:
        return exact_matches[0]
    raise _NoDialogueError("No column contains dialogue. Add one called Dialogue.")


def _parse_cue(record: dict[str, str], timebase: Timebase, row_number: int) -> Cue:
    return Cue(
        " ".join(record["text"].split()),
        _parse_seconds(record.get("start", ""), timebase, row_number),
        _parse_seconds(record.get("end", ""), timebase, row_number),
        record.get("speaker") or None,
        record.get("number") or None,
    )


def _parse_seconds(cell: str, timebase: Timebase, row_number: int) -> float | None:
    if not cell:
        return None
    if has_frames(cell) and (frame_count := timebase.parse_timecode(cell)) is not None:
        return float(frame_count / timebase.rate)
    if match := _CLOCK_TIME.fullmatch(cell):
        hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
        return 3600 * hours + 60 * minutes + seconds
    raise InputError(
        f"Row {row_number}: '{cell}' is not a time at {float(timebase.rate):.5g} fps. "
        "Write timecode (01:00:02:12), a clock time (00:00:02.5) or seconds."
    )
