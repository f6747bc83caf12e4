"""A transcript as a Word document."""

import hashlib
import io
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Inches, Pt, RGBColor

from otio_vfa.core.settings import Settings
from otio_vfa.core.timings import join_words
from otio_vfa.formats.registry import Export
from otio_vfa.formats.transcript.layout import (
    INSTRUCTIONS,
    TAG_PREFIX,
    Paragraph,
    TextSpan,
    format_title,
    require_paragraphs,
)
from otio_vfa.language.direction import is_right_to_left
from otio_vfa.timeline.marker import to_single_line
from otio_vfa.timeline.results import TimelineResults
from otio_vfa.timeline.sentences import build_sentences
from otio_vfa.transcripts.transcript import check_uncompressed_size, wrap_parser_errors
from otio_vfa.transcripts.word_document import list_visible_runs

_HEADING_STYLE, _TEXT_STYLE, _SPEAKER_STYLE = (
    "TranscriptTimecode",
    "TranscriptText",
    "TranscriptSpeaker",
)
_GREY = RGBColor(0x66, 0x66, 0x66)
_NO_COLORS = (None, "none", "auto", "ffffff", "white")


def format_document(results: TimelineResults, settings: Settings) -> Export:
    """Return the transcript of `results`. Raises `OutputError` if there are no timed words."""
    paragraphs = require_paragraphs(build_sentences(results), results.timebase)
    document = _create_document(format_title(results))
    # python-docx takes time in proportion to the document for each element that it adds.
    tags = dict.fromkeys(run.tag for paragraph in paragraphs for run in paragraph.runs)
    document.styles.element.extend(_parse_elements(map(_format_tag_style, tags)))
    body = document.element.body
    body[-1:-1] = _parse_elements(map(_format_paragraph, paragraphs))  # before the page settings
    document.core_properties.identifier = _compute_checksum(document)
    document.save(content := io.BytesIO())
    return Export("", binary=content.getvalue())


def read_spans(path: Path) -> list[TextSpan]:
    """Return the text of `path`, with tracked changes accepted and without struck-out text.

    Raises:
        InputError: The document is damaged, encrypted or too large.
    """
    with wrap_parser_errors("a Word document"):
        document = _open_document(path)
        style_names = {
            style.styleId: (style.name_val or "").lower()
            for style in document.styles.element.style_lst
        }
        return [
            span
            for paragraph in document.element.body.xpath(".//w:p[not(ancestor::w:txbxContent)]")
            for span in _iter_spans(paragraph, style_names)
        ]


def is_unedited(path: Path) -> bool:
    """Return whether `path` is as `format_document` wrote it. Raises `InputError` if unreadable."""
    with wrap_parser_errors("a Word document"):
        document = _open_document(path)
        return document.core_properties.identifier == _compute_checksum(document)


def _open_document(path: Path) -> Document:
    check_uncompressed_size(path)
    return docx.Document(str(path))


def _compute_checksum(document: Document) -> str:
    return hashlib.sha256(document.part.blob).hexdigest()


def _create_document(title: str) -> Document:
    document = docx.Document()
    styles, section, properties = document.styles, document.sections[0], document.core_properties
    properties.title, properties.author, properties.comments = title, "otio-vfa", ""
    properties.created = properties.modified = datetime.now(UTC)
    section.left_margin = section.right_margin = Inches(1)
    styles["Normal"].font.name, styles["Normal"].font.size = "Calibri", Pt(11.5)
    heading_style = styles.add_style(_HEADING_STYLE, WD_STYLE_TYPE.PARAGRAPH)
    text_style = styles.add_style(_TEXT_STYLE, WD_STYLE_TYPE.PARAGRAPH)
    heading_style.base_style = text_style.base_style = styles["Normal"]
    heading_style.paragraph_format.keep_with_next = True
    heading_style.paragraph_format.space_after = Pt(2)
    text_style.paragraph_format.space_after = Pt(12)
    for style in (heading_style, styles["Header"], styles["Footer"]):
        style.font.size, style.font.color.rgb = Pt(9), _GREY
    font = styles.add_style(_SPEAKER_STYLE, WD_STYLE_TYPE.CHARACTER).font
    font.bold, font.size, font.color.rgb = True, Pt(11), RGBColor(0, 0, 0)
    section.header.paragraphs[0].text = INSTRUCTIONS
    footer = section.footer.paragraphs[0]
    footer.text = f"{title}, page "
    footer._p.extend(
        _parse_elements(['<w:fldSimple w:instr="PAGE"><w:r><w:t>1</w:t></w:r></w:fldSimple>'])
    )
    document.add_paragraph(title, "Title")
    return document


def _parse_elements(fragments: Iterable[str]) -> list[Any]:
    return list(parse_xml(f"<w:body {nsdecls('w')}>{''.join(fragments)}</w:body>"))


def _format_tag_style(tag: str) -> str:
    return (
        f'<w:style w:type="character" w:customStyle="1" w:styleId="{tag}"><w:name w:val="{tag}"/>'
        '<w:basedOn w:val="DefaultParagraphFont"/><w:semiHidden/></w:style>'
    )


def _format_paragraph(paragraph: Paragraph) -> str:
    timeline_range, speaker, source = paragraph.format_heading()
    heading = (
        _format_run(timeline_range) + _format_run(speaker, _SPEAKER_STYLE) + _format_run(source)
    )
    language, runs = paragraph.sentences[0].language, []
    for run in paragraph.runs:
        has_space = run is not paragraph.runs[-1] and not run.words[-1].is_joined
        text = to_single_line(join_words(run.words)) + " " * has_space
        runs.append(_format_run(text, run.tag, language))
    direction = "<w:bidi/>" if is_right_to_left(join_words(paragraph.words)) else ""
    return (
        f'<w:p><w:pPr><w:pStyle w:val="{_HEADING_STYLE}"/></w:pPr>{heading}</w:p>'
        f'<w:p><w:pPr><w:pStyle w:val="{_TEXT_STYLE}"/>{direction}</w:pPr>{"".join(runs)}</w:p>'
    )


def _format_run(text: str, style_id: str = "", language: str = "") -> str:
    """`language` selects the spelling dictionary and, for Han characters, the font."""
    properties = f'<w:rStyle w:val="{style_id}"/>' if style_id else ""
    if language:
        tag = quoteattr(to_single_line(language))
        if is_right_to_left(text):
            properties += f"<w:rtl/><w:lang w:bidi={tag}/>"
        else:
            attribute = "eastAsia" if language[:2] in ("ja", "ko", "zh") else "val"
            properties += f"<w:lang w:{attribute}={tag}/>"
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{escape(text)}</w:t></w:r>'


def _iter_spans(paragraph: Any, style_names: dict[str, str]) -> Iterator[TextSpan]:
    is_title, is_shaded = (
        style_names.get(paragraph.style) == "title",
        _is_highlighted(paragraph.pPr),
    )
    for run in list_visible_runs(paragraph):
        style_name = style_names.get(run.style, "")
        # A passage that is pasted at the very top joins the title's paragraph.
        if not is_title or style_name.startswith(TAG_PREFIX):
            yield TextSpan(run.text, style_name, is_shaded or _is_highlighted(run.rPr))
    yield TextSpan("\n")


def _is_highlighted(properties: Any) -> bool:
    """LibreOffice saves highlighting as shading."""
    if properties is None:
        return False
    colors = (
        element.get(qn(attribute), "none").lower()
        for name, attribute in (("w:highlight", "w:val"), ("w:shd", "w:fill"))
        for element in properties.iterchildren(qn(name))
    )
    return any(color not in _NO_COLORS for color in colors)
