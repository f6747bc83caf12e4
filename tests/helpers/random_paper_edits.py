"""Random edits of a Word transcript with python-docx, and the words that each one selects."""

import re
from dataclasses import dataclass, replace

import docx
from docx.enum.text import WD_COLOR_INDEX
from docx.oxml import OxmlElement
from docx.text.run import Run

from tests.helpers.interviews import Take

# Few words and repeated sentences, so that text alone is often ambiguous.
VOCABULARY = "we the farm moved to bay and then I was it a very big you know".split()  # noqa: SIM905
UNSPACED_VOCABULARY = "我们 农场 搬到 海湾 然后 很 大 的 是".split()  # noqa: SIM905
RIGHT_TO_LEFT_VOCABULARY = "نحن المزرعة إلى الخليج ثم كان في جدا".split()  # noqa: SIM905
SCRIPTS = {
    "en": (VOCABULARY, " ", "."),
    "zh": (UNSPACED_VOCABULARY, "|", "。"),
    "ar": (RIGHT_TO_LEFT_VOCABULARY, " ", "؟"),
}


@dataclass(frozen=True)
class Item:
    """A word with its separator and its index among the played words, or else a heading."""

    text: str
    style_id: str | None = None
    word_index: int | None = None
    is_highlighted: bool = False
    change: str | None = None  # the element of a tracked change


def make_random_takes(generator, language, take_count=3, sentence_count=8):
    vocabulary, separator, terminator = SCRIPTS[language]
    texts = [
        separator.join(generator.choices(vocabulary, k=generator.randint(1, 9))) + terminator
        for _ in range(take_count * sentence_count // 2)
    ]
    return [
        Take(
            f"A{number:03}",
            [
                (generator.choice(["Anna", "Anna", "Anna", "Ben"]), generator.choice(texts))
                for _ in range(sentence_count)
            ],
            language,
        )
        for number in range(take_count)
    ]


def apply_random_edits(path, word_texts, generator, edit_count=6, highlight_probability=0.4):
    """Edit the transcript at `path`. Return the indices in `word_texts` of the selected words."""
    document = docx.Document(path)
    items = list(_iter_items(document, word_texts))
    is_tracked, is_highlighting = (
        generator.random() < 0.5,
        generator.random() < highlight_probability,
    )
    for _ in range(edit_count):
        start = generator.randrange(len(items))
        stop = start + generator.randint(1, 14)
        passage = [item for item in items[start:stop] if item.change != "w:del"]
        operation = generator.choice(["delete", "delete", "move", "copy", "highlight"])
        if operation == "highlight":
            items[start:stop] = (
                replace(item, is_highlighted=is_highlighting) for item in items[start:stop]
            )
        if operation in ("delete", "move"):
            items[start:stop] = [replace(item, change="w:del") for item in passage if is_tracked]
        if operation in ("move", "copy"):
            index = generator.randint(0, len(items))
            items[index:index] = (
                replace(item, change="w:ins" if is_tracked else None) for item in passage
            )
    words = [item for item in items if item.word_index is not None and item.change != "w:del"]
    highlighted_words = [item for item in words if item.is_highlighted]
    _write_items(document, items)
    document.save(path)
    return [item.word_index for item in highlighted_words or words]


def _iter_items(document, word_texts):
    word_index = 0
    for paragraph in document.paragraphs[1:]:
        if re.match(r"\[\d", paragraph.text):
            yield Item(paragraph.text)
            continue
        for run in paragraph.runs:
            text = run.text
            while text := text.lstrip():
                word_text = word_texts[word_index]
                assert text.startswith(word_text)
                yield Item(word_text + " " * (word_text[0] < "\u3000"), run._r.style, word_index)
                text, word_index = text[len(word_text) :], word_index + 1


def _write_items(document, items):
    """Build the elements directly, because `add_paragraph` is slow in a long document."""
    body = document.element.body
    paragraphs = [OxmlElement("w:p")]
    for item in items:
        if is_heading := item.word_index is None:
            paragraphs += [OxmlElement("w:p"), OxmlElement("w:p")]
        paragraph = paragraphs[-1 - is_heading]
        run = Run(paragraph.add_r(), document)
        run._r.add_t(item.text)
        run._r.style = item.style_id
        if item.is_highlighted and not is_heading:
            run.font.highlight_color = WD_COLOR_INDEX.YELLOW
        if item.change:
            paragraph.append(change := OxmlElement(item.change))
            change.append(run._r)
    body[1:-1] = paragraphs
