"""Cue sheets in Excel and OpenDocument workbooks."""

from datetime import datetime, timedelta
from pathlib import Path

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from otio_vfa.core.errors import InputError
from otio_vfa.core.timecode import Timebase
from otio_vfa.transcripts import cue_sheet
from otio_vfa.transcripts.table import Rows
from otio_vfa.transcripts.transcript import Transcript, check_uncompressed_size, wrap_parser_errors

MAX_SHEET_CELLS = 2_000_000


def read(path: Path, timebase: Timebase) -> Transcript:
    """Read the workbook at `path`, with timecodes read in `timebase`.

    All visible sheets are read, because a workbook may have one per reel or per actor.

    Raises:
        InputError: The workbook is damaged, encrypted or too large, or has no valid cue sheet.
    """
    with wrap_parser_errors("a workbook"):
        check_uncompressed_size(path)
        with CalamineWorkbook.from_path(path) as workbook:
            sheets = [
                _extract_cells(workbook.get_sheet_by_name(sheet.name, load_merged_cells=False))
                for sheet in workbook.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible
                and sheet.typ == SheetTypeEnum.WorkSheet
            ]
    return cue_sheet.parse_tables(sheets, timebase)


def _extract_cells(sheet: CalamineSheet) -> Rows:
    if sheet.total_height * sheet.total_width > MAX_SHEET_CELLS:
        raise InputError(
            f"The sheet '{sheet.name}' spans more than {MAX_SHEET_CELLS:,} cells. "
            "Copy the cues to a new workbook."
        )
    return [[_format_cell(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]


def _format_cell(cell: object) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, datetime):
        cell = cell.time()
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)
