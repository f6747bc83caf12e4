"""Word boundaries in the scripts that are written without spaces, from dictionaries."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import regex

# Line_Break=SA is Thai, Lao, Khmer and Myanmar.
UNSPACED_LETTER = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Tibetan}\p{Line_Break=SA}]")
_WORD_CHARACTER = regex.compile(r"\w")
_PREFIX = regex.compile(r"[\p{Ps}\p{Pi}\p{Sc}]+")  # opening marks and currency symbols
_DEPENDENT_MORPHEME = regex.compile(r"助動詞|[^,]+,接尾|助詞,接続助詞")  # inflections and suffixes

_lock = threading.Lock()  # Janome's dictionary caches its lookups


@dataclass(frozen=True, slots=True)
class WrittenWord:
    text: str
    reading: str  # the text to pronounce: kana for Japanese, and otherwise `text`
    is_joined: bool = False  # no space separates it from the next word


def is_unspaced(text: str) -> bool:
    """Return whether `text` has a letter of a script that is written without spaces."""
    return not text.isascii() and bool(UNSPACED_LETTER.search(text))


def split_token(token: str, language: str) -> list[WrittenWord]:
    """Return the words of `token`, with punctuation attached. Their texts concatenate to `token`.

    `language` is a primary subtag. Text in other scripts, such as "3.5" or "Wi-Fi", stays whole.
    """
    if not is_unspaced(token):
        return [WrittenWord(token, token)]
    segments = _iter_morphemes(token) if language == "ja" else _iter_segments(token)
    words: list[WrittenWord] = []
    text = reading = last_spoken = ""
    for surface, surface_reading, is_dependent in segments:
        is_spoken = bool(_WORD_CHARACTER.search(surface))
        is_boundary = (
            not is_dependent and is_unspaced(last_spoken + surface)
            if is_spoken
            else _PREFIX.fullmatch(surface)
        )
        if last_spoken and (is_boundary or (is_spoken and text.endswith(("，", "、", "。")))):
            words.append(WrittenWord(text, reading, is_joined=True))
            text = reading = last_spoken = ""
        text, reading = text + surface, reading + surface_reading
        last_spoken = surface if is_spoken else last_spoken
    if words and not last_spoken:  # trailing punctuation
        previous = words.pop()
        text, reading = previous.text + text, previous.reading + reading
    return [*words, WrittenWord(text, reading)]


def _iter_segments(token: str) -> Iterator[tuple[str, str, bool]]:
    from icu4py.breakers import WordBreaker

    return ((segment, segment, False) for segment in WordBreaker(token, "und"))


def _iter_morphemes(token: str) -> Iterator[tuple[str, str, bool]]:
    """Yield each morpheme, its pronunciation in kana, and whether it belongs to the previous one."""
    with _lock:
        morphemes = list(_load_japanese_tokenizer().tokenize(token))
    for morpheme in morphemes:
        reading = morpheme.surface if morpheme.phonetic == "*" else morpheme.phonetic
        yield morpheme.surface, reading, bool(_DEPENDENT_MORPHEME.match(morpheme.part_of_speech))


@cache
def _load_japanese_tokenizer() -> Any:
    from janome.tokenizer import Tokenizer

    return Tokenizer()
