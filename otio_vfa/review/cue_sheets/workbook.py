"""Tables as the sheets of an Excel workbook, laid out for printing."""

import io
import re
from collections.abc import Iterable

import xlsxwriter

from otio_vfa.review.cue_sheets.tables import Table
from otio_vfa.timeline.marker import to_single_line

_MAX_COLUMN_CHARACTERS, _MAX_NAME_CHARACTERS = 44, 26  # Excel allows 31, with a suffix


def encode_workbook(sheets: Iterable[tuple[str, Table]]) -> bytes:
    """Return an .xlsx file of (name, table) `sheets`. Text is never written as a formula or link."""
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        heading = book.add_format({"bold": True, "bottom": 1, "text_wrap": True, "valign": "top"})
        body = book.add_format({"text_wrap": True, "valign": "top"})
        for name, table in sheets:
            sheet = book.add_worksheet(_make_sheet_name(name, book.sheetnames))
            for row_index, row in enumerate(table):
                for column, cell in enumerate(row):
                    style = body if row_index else heading
                    if cell and isinstance(cell, str):
                        sheet.write_string(row_index, column, to_single_line(cell), style)
                    else:
                        sheet.write(row_index, column, cell, style)
            for column, cells in enumerate(zip(*table, strict=True)):
                max_length = max((len(str(cell or "")) for cell in cells[1:]), default=0)
                sheet.set_column(
                    column, column, min(max(max_length + 2, 11), _MAX_COLUMN_CHARACTERS)
                )
            sheet.freeze_panes(1, 1)
            sheet.autofilter(0, 0, len(table) - 1, len(table[0]) - 1)
            sheet.set_landscape()
            sheet.fit_to_pages(1, 0)
            sheet.repeat_rows(0)
    return content.getvalue()


def _make_sheet_name(name: str, existing_names: Iterable[str]) -> str:
    """Excel forbids some characters in a sheet's name, and names that differ only in case."""
    name = to_single_line(re.sub(r"[\[\]:*?/\\']", " ", name))[:_MAX_NAME_CHARACTERS]
    used_names = [existing_name.lower() for existing_name in existing_names]
    return name if name and name.lower() not in used_names else f"{name} ({len(used_names) + 1})"
