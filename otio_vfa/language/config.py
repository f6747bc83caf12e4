"""Per-language configuration, loaded from languages.toml."""

import tomllib
from collections.abc import Callable, Iterable
from importlib import resources
from typing import Any

import msgspec

PREMIERE_UNKNOWN_LANGUAGE_TAG = "??-??"

Strings = tuple[str, ...]  # not a `type` alias: msgspec inspects it at run time


class NumberConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The rules for verbalizing numbers in one language. Alternatives are most probable first.

    A form is the name of a Unicode CLDR spell-out rule set. In a template, {n} is the number as a
    cardinal and {nth} is the number as an ordinal.
    """

    locale: str  # the CLDR locale
    cardinal_forms: Strings = ("numbering",)
    decimal_mark: str = ","
    decimal_word: str = ""
    minus_word: str = ""
    range_word: str = ""  # between the bounds of a range
    and_word: str = ""  # before cents
    of_word: str = ""  # between a scale word and its currency, or a day and its month
    percent_word: str = "%"
    cents_word: str = ""
    sign_words: dict[str, Strings] = {}  # sign -> its names
    variant_patterns: dict[str, str] = {}  # regex -> replacement; each adds a verbalization
    decade_patterns: dict[str, tuple[str, str]] = {}  # written suffix -> (regex, replacement)
    ordinal_forms: dict[str, Strings] = {}  # written suffix -> forms; {nth} uses the first form
    ordinal_determiners: dict[str, Strings] = {}  # form -> the words after which "3." takes it
    roman_numeral_templates: Strings = ("{n}", "{nth}")
    fractions: dict[str, Strings] = {}
    currencies: dict[str, Strings] = {}  # symbol -> the singular, then plurals
    scales: dict[str, Strings] = {}  # abbreviation -> the plural, then an optional singular
    months: Strings = ()
    first_day_is_ordinal: bool = False  # day 1 may be an ordinal although other days are cardinals
    day_before_month_templates: Strings = ("{n}",)
    day_after_month_templates: Strings = ("{n}",)
    date_templates: Strings = ("{n} {month} {year}",)  # {month_nth} is the month as an ordinal
    allows_month_first: bool = False  # 10/3/2020 may be in October
    hour_form: str = "numbering"
    hour_words: Strings = ()  # written after a time; the unabbreviated word is first
    # Keyed by the minute, by "early" for minutes 1 to 9, or by "any". {h12} and {next} are the
    # current and next hour on a 12-hour clock, and {remaining} is the minutes until {next}.
    time_templates: dict[str, Strings] = {}
    time_suffixes: dict[str, str] = {}


class LanguageConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The pronunciation rules and script conventions of one language or regional variant."""

    voice: str  # the eSpeak NG voice
    script: str = "Latn"  # its ISO 15924 code
    is_romanized: bool = False  # `voice` cannot read `script`
    premiere: str = PREMIERE_UNKNOWN_LANGUAGE_TAG  # the language tag in Premiere's transcripts
    ipa_replacements: dict[str, str] = {}  # eSpeak symbol -> the phone that speakers produce
    viseme_overrides: dict[str, str] = {}  # phone -> viseme, where it differs from the default
    word_replacements: dict[str, str] = {}  # for words that eSpeak mispronounces in isolation
    capitalises_nouns: bool = False
    title_abbreviations: Strings = ()  # their period does not end a sentence
    # Common at the end of a sentence, although yasbd lists them as abbreviations. Case matters.
    sentence_final_words: Strings = ()
    speaker_roles: Strings = ()  # speaker labels that are not names, in lowercase
    spoken_lead_ins: Strings = ()  # spoken before a colon, and so never a speaker label
    personal_pronouns: Strings = ()  # first and second person: in dialogue, but not in action
    scene_prefixes: Strings = ()  # the first word of a scene heading
    transitions: Strings = ()
    section_prefixes: Strings = ()  # the first word of a heading such as PART ONE
    column_headings: dict[str, Strings] = {}  # cue sheet column -> its accepted headings
    numbers: NumberConfig | None = None  # if None, digits are passed to eSpeak unchanged


def _merge_tables(base: dict[str, Any], regional: dict[str, Any]) -> dict[str, Any]:
    nested_keys = (key for key in base.keys() & regional.keys() if isinstance(base[key], dict))
    return base | regional | {key: base[key] | regional[key] for key in nested_keys}


_TABLES = tomllib.loads(resources.files(__package__).joinpath("languages.toml").read_text("utf-8"))
LANGUAGE_CONFIGS = {
    tag: msgspec.convert(_merge_tables(_TABLES[tag.partition("-")[0]], table), LanguageConfig)
    for tag, table in _TABLES.items()
}
LANGUAGES = tuple(tag for tag in LANGUAGE_CONFIGS if "-" not in tag)


def normalize_language_tag(tag: str) -> str:
    return tag.strip().lower().replace("_", "-")


def find_language_config(tag: str) -> LanguageConfig | None:
    """Return the row of `tag` (such as `pt_BR`) or of its base language, or None."""
    tag = normalize_language_tag(tag)
    return LANGUAGE_CONFIGS.get(tag) or LANGUAGE_CONFIGS.get(tag.partition("-")[0])


def collect_from_all_languages(get_values: Callable[[LanguageConfig], Iterable[str]]) -> Strings:
    """Return the distinct results of `get_values` over all languages, in configuration order.

    Parsers use this because they run before the language of a file is known.
    """
    configs = LANGUAGE_CONFIGS.values()
    return tuple(dict.fromkeys(value for config in configs for value in get_values(config)))
