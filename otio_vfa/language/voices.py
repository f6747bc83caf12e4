"""The eSpeak NG voice and the script of a language that has no row in languages.toml."""

from functools import cache

from otio_vfa.language import espeak
from otio_vfa.language.config import LanguageConfig
from otio_vfa.language.relatives import get_language_group

# Its spelling is nearly phonetic and it has the five common vowels, so it can read romanized text.
GENERIC_VOICE = "sw"
# eSpeak NG has no voice for these languages of Whisper's, or one that misreads most vowels.
_ROMANIZED_LANGUAGES = frozenset(["bo", "km", "lo", "my", "th", "yi"])
# The languages of Whisper's that a voice with similar spelling reads, by that voice.
_LANGUAGES_BY_SUBSTITUTE_VOICE = {
    "ca": "oc",
    "es": "gl",
    "fa": "ps",
    "hi": "sa",
    "id": "br jw su tl",
    "is": "fo",  # the Faroese voice is distributed without its dictionary
    "kk": "mn tg",
    GENERIC_VOICE: "ha ln mg sn so yo",
}
_SUBSTITUTE_VOICES = {
    language: voice
    for voice, languages in _LANGUAGES_BY_SUBSTITUTE_VOICE.items()
    for language in languages.split()
} | dict.fromkeys(_ROMANIZED_LANGUAGES, GENERIC_VOICE)
_CANTONESE_TAGS = ("zh-hk", "zh-mo", "zh-hant-hk", "zh-hant-mo")

# Where a voice defines no IPA for a phoneme, eSpeak prints its own name for it.
_PHONEME_NAMES = {
    **{"ts.": "tʃ", "s.": "ʂ", "r.": "ɽ", "nɡ": "ŋ", "sx": "x", "aa": "aː"},
    **{f"{consonant}h": f"{consonant}ʰ" for consonant in "ptksɕʃ"},
}
_THIRD_TONE = {"ɜ": ""}  # eSpeak converts the digit 3 as if it were the name of a vowel
_PHONEME_NAMES_BY_VOICE = {
    "cmn": _THIRD_TONE | {"i.": "ɨ"},
    "hak": _THIRD_TONE,
    "ru": {"y": "ɨ"},
    "shn": _THIRD_TONE,
    "vi": _THIRD_TONE | {"y": "ɯ"},
    "yue": _THIRD_TONE | {"c": "ts", "yu": "y", "oe": "œ", "eo": "ɵ"},
}


def list_derived_languages() -> list[str]:
    """Return the sorted primary subtags that have a voice or a substitute."""
    return sorted({tag.partition("-")[0] for tag in (*espeak.list_voices(), *_SUBSTITUTE_VOICES)})


@cache
def derive_language_config(tag: str) -> LanguageConfig | None:
    """Return a configuration for the normalized `tag`, or None if no voice can read the language."""
    group = get_language_group(base := tag.partition("-")[0])
    voices = espeak.list_voices()
    candidates = (
        "yue" if tag in _CANTONESE_TAGS else None,
        *map(_SUBSTITUTE_VOICES.get, group),
        *map(voices.get, (tag, base, *group)),
    )
    if not (voice := next(filter(None, candidates), None)):
        return None
    return LanguageConfig(
        voice,
        script=_find_script(tag),
        is_romanized=base in _ROMANIZED_LANGUAGES,
        ipa_replacements=_PHONEME_NAMES | _PHONEME_NAMES_BY_VOICE.get(voice.partition("-")[0], {}),
    )


def _find_script(tag: str) -> str:
    """Return the ISO 15924 code in `tag`, or else that of the language's most likely script."""
    from babel.core import get_global

    base, *subtags = tag.split("-")
    likely_tags = map(get_global("likely_subtags").get, (base, *get_language_group(base)))
    subtags += next(filter(None, likely_tags), "").split("_")
    scripts = (subtag.title() for subtag in subtags if len(subtag) == 4 and subtag.isalpha())
    return next(scripts, "Latn")
