"""A script yields the same dialogue in every supported format; other formats are rejected."""

import datetime
import textwrap
import zipfile
from xml.sax.saxutils import escape

import docx
import openpyxl
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import OxmlElement
from docx.shared import Pt
from hypothesis import given
from hypothesis import strategies as st

from otio_vfa.core.errors import InputError
from tests.helpers.transcript_reading import read_cues

SCRIPT = [
    ("Scene Heading", "INT. BOATHOUSE - NIGHT"),
    ("Action", "Rain on a tin roof. A lamp swings."),
    ("Character", "ANNA (V.O.)"),
    ("Parenthetical", "(quietly)"),
    ("Dialogue", "The storm took the mast, the sails and both oars. Nothing is left of the café."),
    ("Parenthetical", "(beat)"),
    ("Dialogue", "Nothing at all."),
    ("Action", "The door slams."),
    ("Character", "BEN"),
    ("Dialogue", "GET OUT"),
    ("Action", "Anna leaves the room slowly."),
    ("Transition", "CUT TO:"),
    ("Scene Heading", "EXT. PIER - DAY"),
    ("Character", "McKAY"),
    ("Dialogue", "It was built in 1984."),
    ("Character", "ANNA"),
    ("Dialogue", "NO!"),
]
EXPECTED_DIALOGUE = [
    ("ANNA", f"{SCRIPT[4][1]} Nothing at all."),
    ("BEN", "GET OUT"),
    ("MCKAY", "It was built in 1984."),
    ("ANNA", "NO!"),
]
INDENTS = {"Character": 22, "Parenthetical": 16, "Dialogue": 10, "Transition": 45}


def read_dialogue(path):
    return [(cue.speaker and cue.speaker.upper(), cue.text) for cue in read_cues(path)]


def format_screenplay(blank_lines=True, indents=True, width=35):
    rows = []
    for element_type, text in SCRIPT:
        rows += [""] * (blank_lines and element_type not in ("Dialogue", "Parenthetical"))
        margin = " " * INDENTS.get(element_type, 0) * indents
        rows += [
            margin + row for row in textwrap.wrap(text, width if element_type == "Dialogue" else 60)
        ]
    return rows


def write_pdf(path, pages, extra_operators=""):
    """Write `pages` of rows in 12-point Courier, plus `extra_operators`. An empty page is a scan."""
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Courier/Encoding/WinAnsiEncoding>>>>>>"
    page_references = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    parts = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{page_references}]>>",
    ]
    for rows in pages:
        text_operators = " ".join(f"<{row.encode('cp1252').hex()}> Tj T*" for row in rows)
        stream = f"BT /F 12 Tf 12 TL 108 756 Td {text_operators} ET {extra_operators}"
        stream = stream if rows else "BI /W 1 /H 1 /CS /G /BPC 8 ID x\nEI "
        parts += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources{font}"
            f"/Contents {len(parts) + 2} 0 R>>",
            f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
        ]
    objects = "".join(
        f"{object_id} 0 obj\n{part}\nendobj\n" for object_id, part in enumerate(parts, 1)
    )
    path.write_text(f"%PDF-1.4\n{objects}trailer\n<</Root 1 0 R>>\n%%EOF\n")
    return path


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


@pytest.mark.parametrize("blank_lines", [True, False])
@pytest.mark.parametrize("indents", [True, False])
@pytest.mark.parametrize("width", [35, 200])
def test_plain_text_screenplay_in_each_layout(tmp_path, blank_lines, indents, width, caplog):
    (tmp_path / "a.txt").write_text(
        "\n".join(format_screenplay(blank_lines, indents, width)), "utf-8"
    )
    assert read_dialogue(tmp_path / "a.txt") == EXPECTED_DIALOGUE
    assert ("classified as action" in caplog.text) == (not blank_lines and not indents)


def test_fountain_without_blank_lines(tmp_path):
    (tmp_path / "a.fountain").write_text(
        "\n".join(format_screenplay(blank_lines=False, indents=False, width=200)), "utf-8"
    )
    assert read_dialogue(tmp_path / "a.fountain") == EXPECTED_DIALOGUE


def test_fountain_markup_is_removed(tmp_path):
    text = "Title: STORM\nAuthor: A. Writer\n\n# Act one\n\n/* BEN\nCut this. */\n"
    text += "\n".join(format_screenplay(indents=False)).replace("at all.", "*at all*. [[louder?]]")
    text += "\n\n!BANG\nYou could hear a pin drop.\n\n@van Dam\nOne.\n  \nTwo.\n"
    (tmp_path / "a.fountain").write_text(text, "utf-8")
    assert read_dialogue(tmp_path / "a.fountain") == [*EXPECTED_DIALOGUE, ("VAN DAM", "One. Two.")]


def test_final_draft_with_script_notes_and_dual_dialogue(tmp_path):
    paragraphs = [
        f'<Paragraph Type="{element_type}"><ScriptNote><Paragraph><Text>Check</Text></Paragraph></ScriptNote>'
        f'<Text>{escape(text[:2])}</Text><Text Style="Bold">{escape(text[2:])}</Text></Paragraph>'
        for element_type, text in SCRIPT
    ]
    dual_dialogue = (
        f"<Paragraph><DualDialogue>{''.join(paragraphs[-4:])}</DualDialogue></Paragraph>"
    )
    (tmp_path / "a.fdx").write_text(
        f'<?xml version="1.0" encoding="UTF-8"?><FinalDraft><Content>{"".join(paragraphs[:-4])}'
        f"{dual_dialogue}</Content></FinalDraft>",
        "utf-8",
    )
    assert read_dialogue(tmp_path / "a.fdx") == EXPECTED_DIALOGUE


@pytest.mark.parametrize("layout", ["styles", "indents", "none"])
def test_word_document_with_tracked_changes(tmp_path, layout):
    document = docx.Document()
    for element_type in {element_type for element_type, _ in SCRIPT}:
        document.styles.add_style(element_type, WD_STYLE_TYPE.PARAGRAPH)
    for element_type, text in SCRIPT:
        paragraph = document.add_paragraph(text[:2], element_type if layout == "styles" else None)
        if layout == "indents":
            paragraph.paragraph_format.left_indent = Pt(7.2 * INDENTS.get(element_type, 0))
        for change, words in (("w:ins", text[2:]), ("w:del", " never")):
            paragraph._p.append(tracked := OxmlElement(change))
            tracked.append(paragraph.add_run(words)._r)
        paragraph.add_run(" struck").font.strike = True
    document.save(tmp_path / "a.docx")
    assert read_dialogue(tmp_path / "a.docx") == EXPECTED_DIALOGUE


@pytest.mark.parametrize("header", [[], [("Character", "Dialogue")]])
def test_word_document_with_dialogue_table(tmp_path, header):
    document = docx.Document()
    table = document.add_table(0, 2)
    for row in header + EXPECTED_DIALOGUE:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    document.save(tmp_path / "a.docx")
    assert read_dialogue(tmp_path / "a.docx") == EXPECTED_DIALOGUE


@pytest.mark.parametrize("page_break", range(5, 16, 2))
def test_pdf_title_page_headers_and_watermark_are_omitted(tmp_path, page_break):
    rows = [row.ljust(64) + "*" * ("storm" in row) for row in format_screenplay()]
    pages = [[""] * 20 + ["STORM".center(60), "by A. Writer".center(60)]]
    for page_number, page_rows in enumerate([rows[:page_break], rows[page_break:]], 1):
        pages.append([f"Blue revision 3/4{page_number:>40}.", "", "", "", *page_rows])
    watermark = "BT /F 60 Tf .7 .7 -.7 .7 200 500 Tm (PRIVATE) Tj ET"
    assert read_dialogue(write_pdf(tmp_path / "a.pdf", pages, watermark)) == EXPECTED_DIALOGUE


def test_pdf_dual_dialogue(tmp_path):
    pairs = [
        ("        ANNA", "        BEN"),
        ("  You never listen", "  I always"),
        ("  to me.", "  do."),
    ]
    rows = [*format_screenplay(), "", *(left.ljust(32) + right for left, right in pairs)]
    assert read_dialogue(write_pdf(tmp_path / "a.pdf", [rows]))[4:] == [
        ("ANNA", "You never listen to me."),
        ("BEN", "I always do."),
    ]


@pytest.mark.parametrize(
    ("pages", "expected_message"),
    [
        ([[]], "scanned PDF"),
        ([format_screenplay(), []], "Page 2 is scanned"),
        (
            [["TC In          Character      Dialogue", "01:00:00:00    ANNA           Go."]],
            "table",
        ),
    ],
)
def test_scanned_or_tabular_pdf_is_rejected(tmp_path, pages, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_cues(write_pdf(tmp_path / "a.pdf", pages))


def test_workbook_yields_cues_of_visible_sheets(tmp_path):
    header = ["Line", "In", "Character", "Dialogue (English)"]
    first_row = [1, datetime.time(0, 0, 1, 400_000), "ANNA", "Go."]
    path = write_workbook(
        tmp_path / "a.xlsx",
        cast=[["Character", "Actor"], ["ANNA", "Someone Else"]],
        reel1=[["Reel 1"], [], header, first_row],
        reel2=[header, [2, "00:00:03:10", "BEN", 2020], [3, 4.5, "BEN", "Then."], first_row],
        hidden=[header, [4, 9, "BEN", "An old line."]],
    )
    assert [(cue.start, cue.text) for cue in read_cues(path)] == [
        (1.4, "Go."),
        (3.4, "2020"),
        (4.5, "Then."),
    ]


@pytest.mark.parametrize(
    "sheet",
    [
        "Line,In,Dialog\n1,0,Move the boat",
        "Line,In,English dialogue\nAN-101,0,Move the boat",
        "Line,In,Character,Final,Notes\n1A,0,ANNA,Move the boat,Noisy take so redo it",
        "Text,In,Line\n12,0,Move the boat",
    ],
)
def test_dialogue_column_is_selected_by_content(tmp_path, sheet):
    (tmp_path / "a.csv").write_text(sheet)
    assert [cue.text for cue in read_cues(tmp_path / "a.csv")] == ["Move the boat"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("PART ONE\n\nWe left.\n\nIt rained.\n\nPART TWO\n\nSun.", "We left.|It rained.|Sun."),
        ("THE STORM\n\nWe left.\n\nGET OUT\n\nSun.", "THE STORM|We left.|GET OUT|Sun."),
        ("ANNA\nWe left.\n\nIt rained.\n\nBEN\nSun.", "We left. It rained.|Sun."),
        ("INT. HALL\n\nANNA\nGo.\n\nI mean it.\n\nShe waits.\n\nBEN\nNo.", "Go. I mean it.|No."),
        ("INT. HALL\n\nANNA\nGo.\nGET OUT\nNow.\n\nBEN\nNo.", "Go. GET OUT Now.|No."),
        ("INT. HALL\nANNA: Go.\nBEN: No.\n\nBANG\nIt shuts.", "Go.|No.|BANG|It shuts."),
        ("INT. HALL\n\nANNA\nWe left.\nIt rained.", "We left. It rained."),
        ("00:00:01:00 - 00:00:04:00\n**ANNA:** Go.", "Go."),
    ],
)
def test_dialogue_is_preserved_around_headings_uppercase_lines_and_paragraphs(
    tmp_path, text, expected
):
    (tmp_path / "a.txt").write_text(text)
    assert "|".join(cue.text for cue in read_cues(tmp_path / "a.txt")) == expected


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("a.txt", "{\\rtf1\\ansi Hello}", "RTF"),
        ("a.html", "<!DOCTYPE html><p>Hello</p>", "HTML"),
        ("a.itt", '<?xml version="1.0"?>\n<tt xmlns="x"><p>Hello</p></tt>', "TTML"),
        ("a.xml", '<?xml version="1.0"?><FinalDraft/>', "Final Draft"),
        ("a.txt", "<script><line>Hello</line></script>", "XML"),
        ("a.json", '{"text": "Hello"}', "JSON"),
        ("a.scc", "Scenarist_SCC V1.0\n\n00:00:01:00 9420", "captions"),
        ("a.sbv", "0:00:01.000,0:00:02.000\nHello", "SubViewer"),
        ("a.doc", "anything", "Word 97"),
        ("a.fdx", "<FinalDraft><Content>", "Final Draft script, so it may be damaged"),
        ("a.docx", "Hello", "Word document, so it may be damaged"),
        ("a.xlsx", "Hello", "workbook, so it may be damaged"),
        ("a.pdf", "Hello", "PDF, so it may be damaged"),
        ("a.csv", "In,English,French\n0,Move the boat,Bouge le bateau", "'English' and 'French'"),
        ("a.csv", "Line,In\n1,0", "No column contains dialogue"),
    ],
)
def test_unsupported_or_damaged_file_error_names_the_cause(
    tmp_path, name, content, expected_message
):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=expected_message):
        read_cues(tmp_path / name)


def test_oversized_archive_is_rejected(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.docx", "w") as archive:
        archive.writestr("word/document.xml", "")
        archive.filelist[0].file_size = 2**30
    with pytest.raises(InputError, match="uncompressed size exceeds 128 MB"):
        read_cues(tmp_path / "a.docx")


@given(st.lists(st.sampled_from(["ANNA", "BEN", "", "", "Go on.", "(low)", "NO!", "  so we did"])))
def test_without_scene_headings_only_names_and_parentheticals_are_omitted(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_text("\n".join(rows))

    def extract_dialogue_words(text):
        return [word for word in text.split() if word not in ("ANNA", "BEN", "(low)")]

    parsed_text = " ".join(cue.text for cue in read_cues(path))
    assert extract_dialogue_words(parsed_text) == extract_dialogue_words(" ".join(rows))
