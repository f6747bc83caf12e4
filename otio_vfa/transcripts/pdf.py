"""PDF scripts. Pages are converted to indented text, since indents separate dialogue from action."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from unicodedata import normalize

from pdfminer.high_level import extract_pages
from pdfminer.layout import LAParams, LTChar, LTContainer, LTImage, LTItem, LTPage, LTTextLine

from otio_vfa.core.errors import InputError
from otio_vfa.core.timecode import Timebase
from otio_vfa.transcripts import cue_sheet, plain_text, screenplay
from otio_vfa.transcripts.options import PARSING_OPTIONS
from otio_vfa.transcripts.transcript import Transcript, wrap_parser_errors

MAX_PDF_PAGES = 500

_PAGE_NUMBER = re.compile(r"\W*(page )?\d+[A-Z]?( ?(of|/) ?\d+)?\W*", re.IGNORECASE)
_OCR_REMEDY = "Run text recognition (OCR) on it, or use the source document."

logging.getLogger("pdfminer").setLevel(logging.ERROR)  # it warns about every nonstandard font


@dataclass(frozen=True)
class _TextRow:
    """The text at one vertical position of a page."""

    fragments: list[tuple[int, str]]  # (start column, text)
    is_in_margin: bool
    follows_blank: bool

    @property
    def text(self) -> str:
        return " ".join(text for _, text in self.fragments)

    @property
    def masked_text(self) -> str:
        """The text with numbers masked, so that a running header is equal on every page."""
        return re.sub(r"\d+", "0", self.text)


def read(path: Path, timebase: Timebase) -> Transcript:
    """Read the PDF at `path` as plain text, without page headers and footers.

    Raises:
        InputError: The PDF is damaged, encrypted or scanned, exceeds `MAX_PDF_PAGES`, or is a
            cue sheet.
    """
    pages, scanned_page_numbers = [], []
    with wrap_parser_errors("a PDF"):
        layout_parameters = LAParams(boxes_flow=None, all_texts=True)
        for page_number, page in enumerate(extract_pages(path, laparams=layout_parameters), 1):
            if page_number > MAX_PDF_PAGES:
                raise InputError(f"The PDF has more than {MAX_PDF_PAGES} pages. Split it.")
            pages.append(_extract_rows(page))
            is_scanned = all(row.is_in_margin for row in pages[-1]) and any(
                _iter_items(page, LTImage)
            )
            if is_scanned and page_number > 1:  # page 1 may be a cover image
                scanned_page_numbers.append(page_number)
    rows = _remove_headers(pages)
    text = "\n".join(_render_lines(rows))
    if not rows or text.count("(cid:") > len(rows):
        raise InputError(
            f"The file is a scanned PDF, or its text cannot be extracted. {_OCR_REMEDY}"
        )
    if scanned_page_numbers:
        raise InputError(
            f"Page {scanned_page_numbers[0]} is scanned, and has no text. {_OCR_REMEDY}"
        )
    if cue_sheet.is_cue_sheet([[text for _, text in row.fragments] for row in rows]):
        raise InputError(
            "The PDF contains a table, and PDF does not preserve cell boundaries. Use the source "
            "Excel, Word or CSV file."
        )
    return plain_text.read(re.sub(r"\(cid:\d+\)", "", text), timebase)


def _iter_items[Item](item: LTItem, item_type: type[Item]) -> Iterator[Item]:
    if isinstance(item, item_type):
        yield item
    elif isinstance(item, LTContainer):
        for child in item:
            yield from _iter_items(child, item_type)


def _extract_rows(page: LTPage) -> list[_TextRow]:
    """Return the rows of `page` from top to bottom, without rotated watermarks or revision marks."""
    line_groups: list[list[LTTextLine]] = []
    for line in sorted(_iter_items(page, LTTextLine), key=lambda line: -line.y0):
        is_rotated = any(abs(glyph.matrix[1]) > 0.1 for glyph in _iter_items(line, LTChar))
        if is_rotated or not line.get_text().strip("* \n"):
            continue
        if not line_groups or line_groups[-1][0].y0 - line.y0 > line.height / 2:
            line_groups.append([])
        line_groups[-1].append(line)
    spacings = [above[0].y0 - below[0].y0 for above, below in pairwise(line_groups)]
    margin = PARSING_OPTIONS.page_margin_fraction
    return [
        _TextRow(
            sorted(fragment for line in group for fragment in _split_fragments(line)),
            is_in_margin=not margin < group[0].y0 / page.height < 1 - margin,
            follows_blank=spacing > PARSING_OPTIONS.max_line_spacing_ratio * group[0].height,
        )
        for group, spacing in zip(line_groups, [0, *spacings], strict=False)
    ]


def _split_fragments(line: LTTextLine) -> list[tuple[int, str]]:
    first_glyph = next(glyph for glyph in _iter_items(line, LTChar) if glyph.get_text().strip())
    start_column = round(first_glyph.x0 / screenplay.POINTS_PER_COLUMN)
    text = re.sub("[ﬀ-ﬆ]", lambda ligature: normalize("NFKC", ligature[0]), line.get_text())
    matches = screenplay.TEXT_FRAGMENT.finditer(text.strip())
    return [(start_column + match.start(), match[0]) for match in matches if match[0] != "*"]


def _remove_headers(pages: list[list[_TextRow]]) -> list[_TextRow]:
    """Concatenate `pages`, without page numbers or margin text that recurs on half of them."""
    page_counts = Counter(
        text for rows in pages for text in {row.masked_text for row in rows if row.is_in_margin}
    )

    def is_header(row: _TextRow) -> bool:
        is_recurring = page_counts[row.masked_text] >= max(len(pages) / 2, 2)
        # A character name can also be the first row of many pages.
        is_running_header = is_recurring and not screenplay.parse_character_name(row.text)
        return row.is_in_margin and (is_running_header or bool(_PAGE_NUMBER.fullmatch(row.text)))

    body_rows: list[_TextRow] = []
    for rows in pages:
        page_rows = [row for row in rows if not is_header(row)]
        # At a page break, final punctuation is the only evidence that the paragraph ended.
        starts_paragraph = not body_rows or body_rows[-1].text.endswith((".", "!", "?", "(MORE)"))
        body_rows += [replace(row, follows_blank=starts_paragraph) for row in page_rows[:1]]
        body_rows += page_rows[1:]
    return body_rows


def _render_lines(rows: list[_TextRow]) -> Iterator[str]:
    for row in rows:
        if row.follows_blank:
            yield ""
        line = ""
        for column, text in row.fragments:
            line = f"{line} ".ljust(column) + text
        yield line
