"""Right-to-left text, for display in fields whose base direction is left to right."""

import re
import unicodedata
from collections import Counter

_RIGHT_TO_LEFT_EMBEDDING, _POP_DIRECTIONAL_FORMATTING = "\u202b", "\u202c"
_DIRECTION_CONTROLS = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")


def is_right_to_left(text: str) -> bool:
    """Return whether most of the letters of `text` are written from right to left."""
    counts = Counter(map(unicodedata.bidirectional, "" if text.isascii() else text))
    return counts["R"] + counts["AL"] > counts["L"]


def embed_right_to_left(text: str) -> str:
    """Return `text` in an embedding, which keeps its final punctuation at the left end.

    Isolates are newer, and some subtitle renderers draw them as boxes.
    """
    return f"{_RIGHT_TO_LEFT_EMBEDDING}{text}{_POP_DIRECTIONAL_FORMATTING}"


def remove_direction_controls(text: str) -> str:
    """Return `text` without the invisible characters that set its direction."""
    return _DIRECTION_CONTROLS.sub("", text)
