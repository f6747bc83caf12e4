"""Grapheme-to-phoneme conversion."""

import re
from collections.abc import Iterable

from otio_vfa.core.errors import NoEvidenceError
from otio_vfa.language import espeak
from otio_vfa.language.config import LanguageConfig, find_language_config, normalize_language_tag
from otio_vfa.language.numbers.expansion import expand_numbers
from otio_vfa.language.phones import Phone, get_phone_class_id
from otio_vfa.language.spelling import respell_word, romanize_text
from otio_vfa.language.units import expand_units
from otio_vfa.language.voices import GENERIC_VOICE, derive_language_config

MAX_PRONUNCIATIONS_PER_WORD = 8

type Pronunciation = tuple[Phone, ...]

# One phone with its diacritics. eSpeak joins a vowel to a following r or l; this splits them.
_PHONE = re.compile(r"(ˈ?)((?:[aeɔ]ɪ|[ao]ʊ|ɔʏ|t[ʃɕ]|d[ʒʑ]|[^\W\d_ˈˌː])[\u0300-\u036fːʰʲ]*)")
_FOLLOWING_WORD = "2"  # a digit, which every voice reads in its own language
_LANGUAGE_SWITCH = re.compile(r"\([\w-]+\)")


def get_base_language(language: str) -> str:
    """Return the primary subtag of `language`: `pt` for `pt-BR` or `PT_br`."""
    return re.split("[-_]", language.strip().lower())[0]


def is_language_supported(language: str) -> bool:
    """Return whether text in the language of the tag `language` can be pronounced."""
    return bool(
        find_language_config(language) or derive_language_config(normalize_language_tag(language))
    )


def require_language_config(language: str) -> LanguageConfig:
    """Return the configuration of the tag `language`.

    Raises:
        NoEvidenceError: `language` is not supported.
    """
    tag = normalize_language_tag(language)
    if config := find_language_config(tag) or derive_language_config(tag):
        return config
    raise NoEvidenceError(
        f"The language '{language}' is not supported. Give a code such as de, ko or pt-BR with "
        "--language or in the clip's metadata. `otio-vfa doctor` lists the codes."
    )


def get_espeak_voice(language: str) -> str:
    """Return the eSpeak NG voice of `language`. Raises `NoEvidenceError` if it is unsupported."""
    return require_language_config(language).voice


def pronounce(tokens: list[str], language: str) -> list[Pronunciation]:
    """Return the most probable pronunciation of each of `tokens` in `language`.

    The pronunciation of punctuation is empty.

    Raises:
        NoEvidenceError: `language` is not supported.
    """
    (pronunciations,) = generate_pronunciations([tokens], language)
    return [candidates[0] if candidates else () for candidates in pronunciations]


def generate_pronunciations(
    sentences: list[list[str]], language: str
) -> list[list[tuple[Pronunciation, ...]]]:
    """Return the candidate pronunciations of each token of `sentences`, most probable first.

    The result is indexed by sentence, token and candidate. A token that cannot be pronounced has
    no candidates.

    Raises:
        NoEvidenceError: `language` is not supported.
    """
    config = require_language_config(language)
    verbalizations = [_expand_tokens(tokens, language, config) for tokens in sentences]
    unique_texts = list(
        {text for sentence in verbalizations for texts in sentence for text in texts}
    )
    candidates_by_text = {
        text: _list_candidates(text, parse_ipa(ipa, language), language, config)
        for text, ipa in zip(unique_texts, _transcribe_texts(unique_texts, config), strict=True)
    }
    return [
        [
            _select_distinct(phones for text in texts for phones in candidates_by_text[text])
            for texts in sentence
        ]
        for sentence in verbalizations
    ]


def _transcribe_texts(texts: list[str], config: LanguageConfig) -> list[str]:
    """Return the IPA of `texts`. A word that the voice lacks, such as a rare hanzi, is romanized."""
    spellings = [respell_word(text, config) for text in texts]
    transcriptions = espeak.transcribe(spellings, config.voice)
    for index, ipa in enumerate(transcriptions if config.script != "Latn" else ()):
        # eSpeak switches to English to name a character.
        is_unread = _LANGUAGE_SWITCH.search(ipa) or not ipa.strip("_ ")
        if is_unread and (romanized := romanize_text(spellings[index])) != spellings[index]:
            (transcriptions[index],) = espeak.transcribe([romanized], GENERIC_VOICE)
        elif config.script == "Jpan" and spellings[index].isascii() and spellings[index].isalpha():
            # The other voices switch to English themselves, but this one names each letter.
            (transcriptions[index],) = espeak.transcribe([spellings[index]], "en-us")
    return transcriptions


def _list_candidates(
    text: str, phones: Pronunciation, language: str, config: LanguageConfig
) -> list[Pronunciation]:
    """eSpeak reads a single letter as its name, which `phones` is, although it may be a word.

    Portuguese "é" and French "y" are a vowel, which eSpeak says if another word follows. Slavic "в"
    and "z" are a consonant. A row of languages.toml lists those in `word_replacements` instead.
    """
    letter = respell_word(text, config)
    if len(letter) != 1 or letter.lower() == letter.upper():
        return [phones]
    (ipa,) = espeak.transcribe([f"{letter} {_FOLLOWING_WORD}"], config.voice)
    word_phones = parse_ipa(ipa.partition(" ")[0], language)
    if len(word_phones) == 1 and word_phones[0].is_vowel:
        return [word_phones, phones]
    is_word = len(text) == 1 and not config.numbers
    return [tuple(phone for phone in phones if is_word and not phone.is_vowel), phones]


def parse_ipa(ipa: str, language: str) -> Pronunciation:
    """Parse eSpeak's `ipa` output for `language`. A geminate consonant becomes one long phone."""
    ipa = _LANGUAGE_SWITCH.sub("", ipa)
    for symbol, replacement in require_language_config(language).ipa_replacements.items():
        ipa = ipa.replace(symbol, replacement)
    phones: list[Phone] = []
    for stress_mark, symbol in _PHONE.findall(ipa):
        if (class_id := get_phone_class_id(symbol)) is None:
            continue
        if phones and phones[-1].class_id == class_id and not phones[-1].is_vowel:
            phones[-1] = Phone(symbol.rstrip("ː") + "ː", class_id)
        else:
            phones.append(Phone(symbol, class_id, bool(stress_mark)))
    return tuple(phones)


def _select_distinct(pronunciations: Iterable[Pronunciation]) -> tuple[Pronunciation, ...]:
    """Return the first non-empty pronunciation for each sequence of class IDs, up to the limit."""
    by_class_ids: dict[tuple[int, ...], Pronunciation] = {}
    for phones in filter(None, pronunciations):
        by_class_ids.setdefault(tuple(phone.class_id for phone in phones), phones)
    return tuple(by_class_ids.values())[:MAX_PRONUNCIATIONS_PER_WORD]


def _expand_tokens(tokens: list[str], language: str, config: LanguageConfig) -> list[list[str]]:
    numbers_by_index = (
        expand_numbers(tokens, config.numbers)
        if config.numbers
        else expand_units(tokens, get_base_language(language))
    )
    # In an all-uppercase sentence, IT and US are words and not initialisms.
    is_uppercase = "".join(tokens).isupper()
    return [
        numbers_by_index.get(index) or [token.lower() if is_uppercase else token]
        for index, token in enumerate(tokens)
    ]
