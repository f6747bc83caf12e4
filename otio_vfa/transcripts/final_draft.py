"""Final Draft scripts (.fdx)."""

from collections.abc import Iterator
from xml.etree import ElementTree

from otio_vfa.core.errors import InputError
from otio_vfa.core.timecode import Timebase
from otio_vfa.transcripts import plain_text, screenplay
from otio_vfa.transcripts.transcript import Transcript, wrap_parser_errors


def read(text: str, timebase: Timebase) -> Transcript:
    """Return the dialogue in the Final Draft XML `text`. `timebase` is unused.

    Raises:
        InputError: `text` is malformed, is not a Final Draft script, or has no dialogue.
    """
    with wrap_parser_errors("a Final Draft script"):
        root = ElementTree.fromstring(text.strip())
    if root.tag != "FinalDraft":
        raise InputError("The file is XML, but not a Final Draft script. Save it again as .fdx.")
    paragraphs = list(_iter_paragraphs(root.findall("Content/Paragraph")))
    # In a script that was pasted into Final Draft, every paragraph has the type General.
    cues = screenplay.parse_styled_paragraphs(paragraphs) or plain_text.parse_cues(
        "\n".join(text for style, text in paragraphs if style == "General")
    )
    if not cues:
        raise InputError("The script has no paragraph of type Dialogue.")
    return Transcript(cues)


def _iter_paragraphs(elements: list[ElementTree.Element]) -> Iterator[tuple[str, str]]:
    """Yield (type, text) for each paragraph, omitting script notes and struck-out text."""
    for element in elements:
        for paragraph in element.findall("DualDialogue/Paragraph") or [element]:
            runs = (
                run for run in paragraph.findall("Text") if "Strikeout" not in run.get("Style", "")
            )
            yield paragraph.get("Type", "General"), "".join(run.text or "" for run in runs)
