"""The spelling in which eSpeak NG receives a word.

A voice pronounces the names of the characters that it cannot read, so those are replaced.
"""

import unicodedata
from functools import cache

import regex

from otio_vfa.language.config import LanguageConfig

# The ISO 15924 codes that stand for several of Unicode's scripts, or for a variant of one.
_UNICODE_SCRIPTS = {
    "Hans": ("Hani",),
    "Hant": ("Hani",),
    "Jpan": ("Hira", "Kana"),  # kanji arrive as their readings
    "Kore": ("Hang",),
}
_EXTENDED_LATIN_VOICES = ("az", "vi")  # their alphabets go beyond Latin Extended-B
_OUTER_PUNCTUATION = regex.compile(r"^[^\w$£€&#@+=]+|(?<=[\w%$£€&+=°])[^\w%$£€&+=°]+$")
_NON_LATIN_RUN = regex.compile(r"(?:[^\W\p{Latin}\x00-\x7f\p{Inherited}]\p{Inherited}*)+")
# Thai and Lao write some vowels before the consonant that they follow in speech.
_PREPOSED_VOWEL = regex.compile(r"(\p{Logical_Order_Exception})(\w)")
_ASPIRATION = regex.compile(r"(?<=[ptk])h")


def respell_word(text: str, config: LanguageConfig) -> str:
    """Return `text` without outer punctuation, in characters that `config.voice` can read.

    A language in the Latin script loses the letters of other scripts. Any other romanizes them.
    """
    word = _OUTER_PUNCTUATION.sub("", unicodedata.normalize("NFKC", text).replace("’", "'"))
    if replacement := config.word_replacements.get(word.lower()):
        return replacement
    if config.is_romanized:
        word = romanize_text(word)
    elif config.script != "Latn":
        pattern = _compile_script_pattern(config.script)
        return "".join(
            part if index % 2 else _fold_to_latin(romanize_text(part))
            for index, part in enumerate(pattern.split(word))
        )
    elif config.voice.startswith(_EXTENDED_LATIN_VOICES):
        return regex.sub(r"[^\p{Latin} -\xff]", " ", word)
    return _fold_to_latin(word)


def romanize_text(text: str) -> str:
    """Return `text` with the letters and digits of other scripts transliterated to Latin."""
    from anyascii import anyascii

    def romanize_run(match: regex.Match[str]) -> str:
        return _ASPIRATION.sub("", anyascii(_PREPOSED_VOWEL.sub(r"\2\1", match[0])).lower())

    return _NON_LATIN_RUN.sub(romanize_run, text)


@cache
def _compile_script_pattern(script: str) -> regex.Pattern[str]:
    """Return a pattern whose one group matches a run of letters and marks of `script`."""
    classes = "".join(rf"\p{{scx={name}}}" for name in _UNICODE_SCRIPTS.get(script, (script,)))
    try:
        return regex.compile(rf"((?:(?=[\p{{L}}\p{{M}}])[{classes}]\p{{Inherited}}*)+)")
    except regex.error:  # not one of Unicode's scripts, so all letters are romanized
        return regex.compile(r"((?!))")


def _fold_to_latin(text: str) -> str:
    """Replace each character beyond Latin Extended-B with its base letter, or with a space."""

    def fold_character(character: str) -> str:
        for candidate in (character, unicodedata.normalize("NFD", character)[0]):
            if " " <= candidate < "\u0250" or candidate == "€":
                return candidate
        return " "

    return "".join(map(fold_character, text))
