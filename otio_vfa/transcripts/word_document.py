"""Word documents (.docx): a screenplay, plain dialogue, or a cue sheet in a table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docx
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.table import Table
from docx.text.paragraph import Paragraph

from otio_vfa.core.timecode import Timebase
from otio_vfa.transcripts import cue_sheet, plain_text, screenplay
from otio_vfa.transcripts.transcript import Transcript, check_uncompressed_size, wrap_parser_errors

MAX_STYLE_INHERITANCE_DEPTH = 10

# The runs that remain once tracked changes are accepted, which `Paragraph.text` does not return.
_RUNS_XPATH = ".//w:r[not(ancestor::w:del or ancestor::w:moveFrom or ancestor::w:txbxContent)]"
_VISIBLE_PREDICATE = (
    "[not(w:rPr/*[self::w:strike or self::w:dstrike or self::w:vanish]"
    "[not(@w:val='0' or @w:val='false')])]"
)
_BLOCKS_XPATH = "(.|w:sdt/w:sdtContent)/*[self::w:p or self::w:tbl]"


def read(path: Path, timebase: Timebase) -> Transcript:
    """Read the Word document at `path`, with cue sheet timecodes read in `timebase`.

    Cue sheet tables have priority, then paragraphs with dialogue styles, then plain text.

    Raises:
        InputError: The document is damaged, encrypted or too large, or its cue sheet is invalid.
    """
    tables: list[list[list[str]]] = []
    paragraphs: list[tuple[str, str]] = []  # (style name, indented text)
    with wrap_parser_errors("a Word document"):
        check_uncompressed_size(path)
        document = docx.Document(str(path))
        style_chains: dict[str | None, list[Any]] = {}
        for block in document.element.body.xpath(_BLOCKS_XPATH):
            if block.tag.endswith("}tbl"):
                tables.append(_extract_cells(Table(block, document)))
                paragraphs += (("", _format_row(row)) for row in tables[-1])
                continue
            paragraph = Paragraph(block, document)
            if block.style not in style_chains:  # style lookup in python-docx is slow
                style_chains[block.style] = list(_iter_style_chain(paragraph.style))
            paragraphs.append(_render_paragraph(paragraph, style_chains[block.style]))
    if any(map(cue_sheet.is_cue_sheet, tables)):
        return cue_sheet.parse_tables(tables, timebase)
    if cues := screenplay.parse_styled_paragraphs(paragraphs):
        return Transcript(cues)
    return plain_text.read("\n".join(text for _, text in paragraphs), timebase)


def list_visible_runs(paragraph_element: Any) -> list[Any]:
    """Return the run elements that are neither deleted, struck out nor hidden."""
    return paragraph_element.xpath(_RUNS_XPATH + _VISIBLE_PREDICATE)


def _extract_text(paragraph: Paragraph) -> str:
    return "".join(run.text for run in list_visible_runs(paragraph._p))


def _extract_cells(table: Table) -> list[list[str]]:
    return [
        [" ".join(map(_extract_text, cell.paragraphs)) for cell in row.cells] for row in table.rows
    ]


def _format_row(row: list[str]) -> str:
    """Return `row` as one line. Two cells, a name and its dialogue, become `NAME: dialogue`."""
    cells = [cell.strip() for cell in dict.fromkeys(row) if cell.strip()]
    return f"{cells[0].rstrip(':')}: {cells[1]}" if len(cells) == 2 else " ".join(cells)


def _iter_style_chain(style: Any) -> Iterator[Any]:
    for _ in range(MAX_STYLE_INHERITANCE_DEPTH):
        if style is not None:
            yield style
            style = style.base_style


def _render_paragraph(paragraph: Paragraph, styles: list[Any]) -> tuple[str, str]:
    """Return the style name of `paragraph`, and its text with the displayed indent and case."""
    formats = [source.paragraph_format for source in (paragraph, *styles)]
    left_indents = (paragraph_format.left_indent for paragraph_format in formats)
    indent_points = next((indent.pt for indent in left_indents if indent is not None), 0)
    indent_columns = round(indent_points / screenplay.POINTS_PER_COLUMN)
    if any(paragraph_format.alignment == WD_ALIGN_PARAGRAPH.CENTER for paragraph_format in formats):
        indent_columns = screenplay.CHARACTER_NAME_INDENT_COLUMNS
    text, style_name = _extract_text(paragraph), styles[0].name if styles else ""
    if paragraph.runs and any(source.font.all_caps for source in (paragraph.runs[0], *styles)):
        text = text.upper()
    if style_name.startswith(("Heading", "Title", "Subtitle")) and not text.isupper():
        return style_name, ""
    return style_name, "\n".join(" " * indent_columns + line for line in text.split("\n"))
