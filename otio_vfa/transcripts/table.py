"""Delimited tables as spreadsheets export them: any common delimiter, and optional title rows."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import islice

from otio_vfa.core.errors import InputError
from otio_vfa.language.normalization import normalize_word

MAX_HEADER_SEARCH_ROWS = 30

type Rows = list[list[str]]
type Headings = Mapping[str, Sequence[str]]  # column name -> its accepted headings


def read_table(
    text: str, headings: Headings, required_columns: Sequence[str]
) -> list[tuple[int, dict[str, str]]]:
    """Return (1-based row number, cells by column name) for each non-empty data row of `text`.

    Only the columns in `headings` are returned.

    Raises:
        InputError: `text` is malformed, or its header lacks one of `required_columns`.
    """
    rows = split_rows(text, headings)
    header_index, columns = find_header(rows, headings)
    if not set(required_columns) <= set(columns):
        expected = "; ".join(" or ".join(headings[column][:3]) for column in required_columns)
        raise InputError(f"No header row was found. Add one with these columns: {expected}.")
    records = [
        (row_number, {name: row[indices[0]] for name, indices in columns.items()})
        for row_number, row in extract_body_rows(rows, header_index)
    ]
    return [(row_number, record) for row_number, record in records if any(record.values())]


def split_rows(text: str, headings: Headings) -> Rows:
    """Split `text` into cells, with the delimiter that matches the most columns of `headings`.

    Raises:
        InputError: `text` is not valid CSV.
    """
    try:
        tables = [
            list(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True))
            for delimiter in ",;\t|"
        ]
    except csv.Error as error:
        raise InputError(f"The file is not a valid table ({error}). Save it as CSV.") from error
    return max(tables, key=lambda rows: len(find_header(rows, headings)[1]))


def find_header(rows: Rows, headings: Headings) -> tuple[int, dict[str, list[int]]]:
    """Find the row of `rows` that matches the most columns of `headings`.

    Returns:
        The row's index, and the indices of the matching cells by column name.
    """
    nonempty_rows = ((index, row) for index, row in enumerate(rows) if any(row))
    candidates = (
        (index, _match_columns(row, headings))
        for index, row in islice(nonempty_rows, MAX_HEADER_SEARCH_ROWS)
    )
    return max(candidates, key=lambda candidate: len(candidate[1]), default=(0, {}))


def extract_body_rows(rows: Rows, header_index: int) -> list[tuple[int, list[str]]]:
    """Return (1-based row number, cells) for the `rows` after `header_index`, at the header's width.

    Empty rows and repeated headers are skipped.

    Raises:
        InputError: A row has a non-empty cell beyond the header's last column.
    """
    column_count, body = len(rows[header_index]), []
    for row_number, row in enumerate(rows[header_index + 1 :], header_index + 2):
        cells = [cell.strip() for cell in row] + [""] * (column_count - len(row))
        if any(cells[column_count:]):
            raise InputError(
                f"Row {row_number} has more cells than the header. Quote cells that contain "
                "the delimiter."
            )
        if any(cells) and row != rows[header_index]:
            body.append((row_number, cells[:column_count]))
    return body


def _match_columns(row: list[str], headings: Headings) -> dict[str, list[int]]:
    cells = [_normalize_heading(cell) for cell in row]
    indices_by_column = {
        column: [
            index
            for heading in map(_normalize_heading, accepted_headings)
            for index, cell in enumerate(cells)
            if cell == heading
        ]
        for column, accepted_headings in headings.items()
    }
    return {column: indices for column, indices in indices_by_column.items() if indices}


@lru_cache(maxsize=1024)
def _normalize_heading(heading: str) -> str:
    """Normalize `heading`, dropping a qualifier such as "(French)" unless it changes the unit."""
    qualifier = r"[(\[](?!ms|milli|frames).*"
    return (
        normalize_word(re.sub(rf"{qualifier}|[\d_]", "", heading[:80], flags=re.IGNORECASE))
        or heading
    )
