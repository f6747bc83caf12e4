"""Sentence boundaries between tokens, with the abbreviation lists of yasbd.

yasbd's own detector is made for prose. In dialogue it joins "No. I said no." and "We sat. 5 left."
into one sentence each, and never splits lowercase text, so only its lists are used.
"""

import re
from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name

from otio_vfa.language.config import LanguageConfig
from otio_vfa.language.numbers.periods import is_period_in_number

# The terminators of the Latin, Greek, Armenian, Arabic, Indic, Burmese, Khmer, Ethiopic, Tibetan
# and CJK scripts, then any closing quotation marks.
_TERMINATOR = re.compile(r"[.!?…‼⁈⁉\u037e։؟۔।॥။។።፧།。．｡！？][\"'“”‘’«»」』）\s]*$")
_LEADING_PUNCTUATION = re.compile(r"^\W+")
_INITIALS = re.compile(r"(?:[^\W\d_]\.-?)*[^\W\d_]")


@dataclass(frozen=True)
class _Abbreviations:
    """Lowercase abbreviations without their final period, by what usually follows them."""

    before_name: frozenset[str]
    before_number: frozenset[str]
    before_any_word: frozenset[str]
    sentence_starters: frozenset[str]  # capitalized words that are rarely part of a name


def has_terminator(text: str) -> bool:
    """Return whether `text` ends with punctuation that can end a sentence."""
    return bool(_TERMINATOR.search(text[-16:]))


def is_sentence_end(
    tokens: list[str], next_token: str, language: str, config: LanguageConfig, has_capitals: bool
) -> bool:
    """Return whether the sentence that begins with `tokens` ends before `next_token`.

    `language` is a primary subtag. `has_capitals` is false for a text that is all lowercase, in
    which a lowercase `next_token` is no evidence.
    """
    token, next_word = tokens[-1], _LEADING_PUNCTUATION.sub("", next_token)
    is_greek_question = language == "el" and token.endswith(";")
    if not (has_terminator(token) or is_greek_question):
        return False
    if has_capitals and next_word.islower() and next_word[0].islower():
        return False
    if not token.endswith(".") or token.endswith(".."):
        return True
    if config.numbers and is_period_in_number(tokens, next_token, config.numbers):
        return False
    word = _LEADING_PUNCTUATION.sub("", token[:-1])
    if word in config.sentence_final_words:
        return True
    abbreviations, key = _load_abbreviations(language), word.lower()
    if key in config.title_abbreviations or (key in abbreviations.before_name and word != key):
        return False
    if key in abbreviations.before_number and next_word[:1].isdigit():
        return False
    is_initial = _INITIALS.fullmatch(word) and not (tokens[-2:-1] or [""])[0][-1:].isdigit()
    if is_initial or key in abbreviations.before_name or key in abbreviations.before_any_word:
        return re.sub(r"['’,].*", "", next_word) in abbreviations.sentence_starters
    return True


@cache
def _load_abbreviations(language: str) -> _Abbreviations:
    """yasbd is slow to import, so that waits for the first period inside a cue."""
    from yasbd import get_supported_langs

    module, prefix = (language, language) if language in get_supported_langs() else ("base", "")
    rules = resolve_name(f"yasbd.rules.{module}:{prefix.capitalize()}Rules")
    word_sets = (
        rules.TITLE_ABBRVS,
        rules.REFERENCE_ABBRVS | rules.DATE_ABBRVS,
        rules.INLINE_ONLY_ABBRVS | rules.CORP_ENTITY_ABBRVS | rules.DOTTED_GEOPOL_ABBRVS,
    )
    titles, references, others = (frozenset(map(str.lower, words)) for words in word_sets)
    return _Abbreviations(titles, references, others, frozenset(rules.COMMON_SENT_STARTERS))
