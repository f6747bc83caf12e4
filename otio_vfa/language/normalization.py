"""Text normalization for comparing words."""

import unicodedata

import regex


def normalize_words(text: str) -> list[str]:
    """Return the words of `text`, case-folded and without diacritics or punctuation."""
    decomposed = unicodedata.normalize("NFKD", text)
    letters = (character for character in decomposed if not unicodedata.combining(character))
    # Unlike that of `re`, this \w includes the vowel signs of Indic scripts.
    return regex.findall(r"\w+", "".join(letters).casefold())


def normalize_word(text: str) -> str:
    """Return `normalize_words(text)` concatenated, so that "co-founder" equals "Cofounder"."""
    return "".join(normalize_words(text))
