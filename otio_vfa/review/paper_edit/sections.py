"""An edited transcript as tokens, divided at its headings."""

import re
from bisect import bisect
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from otio_vfa.formats.transcript.layout import HEADING, Heading, TextSpan
from otio_vfa.language.comparison import iter_tokens

MAX_QUOTED_CHARACTERS = 60

_HEADING_OR_NOTE = re.compile(rf"{HEADING.pattern}|\[[^\[\]\n]*\]|\Z")


@dataclass(frozen=True, slots=True)
class EditedToken:
    key: str
    tag: str | None
    is_highlighted: bool
    start: int  # character offsets in the document
    end: int
    line_index: int


@dataclass(frozen=True)
class Section:
    """The tokens from `heading` to the next. Text before the first heading has none."""

    heading: Heading | None
    tokens: list[EditedToken]
    document_text: str

    def format_quotation(self, indices: Sequence[int]) -> str:
        """Return the text from the first to the last of the tokens `indices`, for a message."""
        text = self.document_text[self.tokens[indices[0]].start : self.tokens[indices[-1]].end]
        text = " ".join(text.split())
        if len(text) > MAX_QUOTED_CHARACTERS:
            text = text[:MAX_QUOTED_CHARACTERS] + "…"
        return f'"{text}"' + (f" under [{self.heading.timeline_in}]" if self.heading else "")


def split_sections(spans: Sequence[TextSpan], tags: Collection[str]) -> Iterator[Section]:
    """Yield the sections of `spans` that have text. Style names other than `tags` are ignored."""
    text = "".join(span.text for span in spans)
    character_spans = [span for span in spans for _ in span.text]
    line_breaks = [match.start() for match in re.finditer("\n", text)]
    section, offset = Section(None, [], text), 0
    for match in _HEADING_OR_NOTE.finditer(text):
        for key, token_start, token_end in iter_tokens(text[offset : match.start()]):
            start, end = offset + token_start, offset + token_end
            token_spans = character_spans[start:end]
            style_name = token_spans[0].style_name
            is_highlighted = any(span.is_highlighted for span in token_spans)
            tag = style_name if style_name in tags else None
            section.tokens.append(
                EditedToken(key, tag, is_highlighted, start, end, bisect(line_breaks, start))
            )
        offset = match.end()
        if match["timeline_in"]:
            yield from [section] * bool(section.tokens)
            section = Section(Heading(*match.group(*Heading._fields)), [], text)
    yield from [section] * bool(section.tokens)
