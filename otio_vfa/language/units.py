"""The spoken names of unit symbols, from the Unicode CLDR data in Babel."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from functools import cache

from unicode_rbnf import RbnfEngine
from unicode_rbnf.engine import RbnfError

# The CLDR units that occur in speech. Of two with one symbol, the more probable is first.
_UNITS_BY_CATEGORY = {
    "length": "kilometer meter centimeter millimeter micrometer nanometer mile yard foot inch",
    "area": "square-kilometer square-meter square-centimeter hectare square-mile square-foot",
    "volume": "liter deciliter centiliter milliliter cubic-meter cubic-centimeter gallon "
    "tablespoon teaspoon",
    "mass": "kilogram gram milligram microgram tonne pound ounce",
    "duration": "hour minute second millisecond",
    "speed": "kilometer-per-hour mile-per-hour meter-per-second knot",
    "angle": "degree",
    "temperature": "celsius fahrenheit kelvin",
    "power": "gigawatt megawatt kilowatt watt horsepower",
    "energy": "kilowatt-hour kilocalorie kilojoule",
    "electric": "volt ampere milliampere ohm",
    "frequency": "gigahertz megahertz kilohertz hertz",
    "digital": "terabyte gigabyte megabyte kilobyte gigabit megabit",
    "pressure": "hectopascal millibar pound-force-per-square-inch",
    "consumption": "mile-per-gallon",
    "concentr": "percent permille",
}
# Common spellings that CLDR lacks.
_UNITS_BY_EXTRA_SYMBOL = {
    "°": "angle-degree",
    "kph": "speed-kilometer-per-hour",
    "kmh": "speed-kilometer-per-hour",
    "lbs": "mass-pound",
    "hrs": "duration-hour",
    "mins": "duration-minute",
    "secs": "duration-second",
    "sqm": "area-square-meter",
    "cc": "volume-cubic-centimeter",
}
_SHORTENED_UNITS = dict.fromkeys(("temperature-celsius", "temperature-fahrenheit"), "angle-degree")
_NUMERAL = re.compile(r"\d+(?:[.,]\d+)?")
_SYMBOL_PATTERN = r"((?:[^\W\d]|[%‰°℃℉])[\w/°]*)"
_SYMBOL = re.compile(rf"{_SYMBOL_PATTERN}\W*")
_MEASUREMENT = re.compile(rf"([-−–])?([0-9]{{1,9}}(?:[.,][0-9]{{1,9}})?){_SYMBOL_PATTERN}?\W*")


def list_unit_names(symbol: str, value: Decimal, locale: str) -> list[str]:
    """Return the words that may be spoken for `symbol` after `value`, most probable first.

    The list is empty if `symbol` is not a unit, or CLDR does not have `locale`.
    """
    return [f"{prefix} {suffix}".strip() for prefix, suffix in _list_affixes(symbol, value, locale)]


def expand_units(tokens: list[str], locale: str) -> dict[int, list[str]]:
    """Return the readings of each of `tokens` that is part of a measurement, by token index.

    This is for a language without rules for numbers, so the digits are left to eSpeak.
    """
    readings: dict[int, list[str]] = {}
    for index, token in enumerate(tokens):
        if not (match := _MEASUREMENT.fullmatch(token)):
            continue
        sign, numeral, attached_symbol = match.groups("")
        next_match = _SYMBOL.fullmatch("".join(tokens[index + 1 : index + 2]))
        is_separate = not attached_symbol and token[-1].isdigit() and next_match
        symbol = next_match[1] if is_separate and next_match else attached_symbol
        value = Decimal(numeral.replace(",", "."))
        affixes = _list_affixes(symbol, value, locale) if symbol else []
        numerals = [f"{_find_minus_word(locale)} {numeral}", numeral] if sign else [numeral]
        if affixes and is_separate:
            prefixes = dict.fromkeys([affixes[0][0], ""])
            readings[index] = [f"{prefix} {text}" for prefix in prefixes for text in numerals]
            readings[index + 1] = [*(suffix for _, suffix in affixes), tokens[index + 1]]
        elif affixes or sign:
            affixes.append(("", attached_symbol))
            readings[index] = [
                f"{prefix} {text} {suffix}" for prefix, suffix in affixes for text in numerals
            ]
    return {index: [text.strip() for text in texts] for index, texts in readings.items()}


def _list_affixes(symbol: str, value: Decimal, locale: str) -> list[tuple[str, str]]:
    units_by_symbol, symbol = _index_symbols(locale), _normalize_symbol(symbol)
    # One letter keeps its case: "5 m" is a length, and "5 M" is not.
    units = units_by_symbol.get(symbol) or units_by_symbol.get(symbol.lower() * (len(symbol) > 1))
    affixes = (
        _format_unit(form_unit, form_value, "long", locale)
        for unit in units or ()
        for form_value in (value, Decimal(1))  # the singular is for a use such as "a 12 kg bag"
        for form_unit in (unit, _SHORTENED_UNITS.get(unit, unit))
    )
    # Where CLDR has no name in a language, it falls back to the symbol.
    return [pair for pair in dict.fromkeys(affixes) if _normalize_symbol("".join(pair)) != symbol]


@cache
def _find_minus_word(locale: str) -> str:
    """Return the word that CLDR spells before a negative number, or "" if it has none."""
    try:
        engine = RbnfEngine.for_language(locale)
        return engine.format_number(-5).text.removesuffix(engine.format_number(5).text).strip()
    except (ValueError, RbnfError):
        return ""


@cache
def _index_symbols(locale: str) -> dict[str, list[str]]:
    """Return the units of each symbol in `locale` and in English, which has the SI symbols."""
    from babel.localedata import exists

    if not exists(locale):
        return {}
    units_by_symbol: dict[str, list[str]] = defaultdict(list)
    for symbol, unit in (*_UNITS_BY_EXTRA_SYMBOL.items(), *_iter_symbols(locale)):
        for key in {symbol, symbol.lower() if len(symbol) > 1 or symbol == "L" else symbol}:
            if key and unit not in units_by_symbol[key]:
                units_by_symbol[key].append(unit)
    return dict(units_by_symbol)


def _iter_symbols(locale: str) -> Iterator[tuple[str, str]]:
    for symbol_locale, length in ((locale, "short"), ("en", "short"), (locale, "narrow")):
        for category, names in _UNITS_BY_CATEGORY.items():
            for unit in (f"{category}-{name}" for name in names.split()):
                affixes = _format_unit(unit, Decimal(5), length, symbol_locale)
                yield _normalize_symbol("".join(affixes)), unit


def _format_unit(unit: str, value: Decimal, length: str, locale: str) -> tuple[str, str]:
    """Return the CLDR text of `unit` before and after its numeral, in the plural form of `value`."""
    from babel.units import format_unit

    text = format_unit(value, unit, length, format="0.###", locale=locale)  # type: ignore[arg-type]
    prefix, _, suffix = " ".join(_NUMERAL.sub("|", text, count=1).split()).rpartition("|")
    return prefix.strip(), suffix.strip()


def _normalize_symbol(symbol: str) -> str:
    """NFKC equates m² with m2, and ℃ with °C. Typists also use º for the degree sign."""
    return re.sub(r"[\s.]", "", unicodedata.normalize("NFKC", symbol.replace("º", "°")))
