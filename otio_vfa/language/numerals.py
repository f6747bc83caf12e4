"""Verbalization of one numeral as a quantity, an amount of money, a time or a date.

A verbalization is the numeral written out in words. Lists of them are most probable first.
"""

import re
from collections.abc import Iterable
from functools import cache, lru_cache

from unicode_rbnf import RbnfEngine

from otio_vfa.language.config import NumberConfig

NUMERAL_PATTERN = r"\d+(?:[.,' ]\d+)*"
MAX_NUMBER_DIGITS = 15  # a longer numeral is verbalized digit by digit

_GROUPED_NUMERAL = re.compile(r"([1-9]\d{0,2}([.,' ])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_YEAR_RANGE = range(1100, 2100)


@cache
def _load_engine(locale: str) -> RbnfEngine:
    return RbnfEngine.for_language(locale)


@lru_cache(maxsize=4096)
def _format_number(number: int, form: str, locale: str) -> str:
    text = _load_engine(locale).format_number(number, ruleset_names=[f"spellout-{form}"]).text
    return text.replace("\N{SOFT HYPHEN}", "").replace(",", "")


def format_in_forms(number: int, forms: Iterable[str], config: NumberConfig) -> list[str]:
    """Return the distinct spellings of `number` under the CLDR rule sets `forms`."""
    return list(dict.fromkeys(_format_number(number, form, config.locale) for form in forms))


def format_cardinal(number: int, config: NumberConfig) -> str:
    return _format_number(number, config.cardinal_forms[0], config.locale)


def format_ordinal(number: int, config: NumberConfig) -> str:
    forms = next(iter(config.ordinal_forms.values()), config.cardinal_forms)
    return _format_number(number, forms[0], config.locale)


def format_year(number: int, config: NumberConfig) -> str:
    return _format_number(number, "numbering-year", config.locale)


def fill_templates(
    templates: Iterable[str], number: int, config: NumberConfig, **extra_fields: str
) -> list[str]:
    """Return `templates` with `number` as {n} and {nth}. `extra_fields` add or override fields."""
    fields = {"n": format_cardinal(number, config), "nth": format_ordinal(number, config)}
    return [template.format_map(fields | extra_fields) for template in templates]


def parse_numeral(numeral: str, config: NumberConfig) -> list[tuple[int, str]]:
    """Return each interpretation of `numeral` as (integer part, decimal digits). 1.234 has two."""
    values = []
    if sum(map(str.isdigit, numeral)) > MAX_NUMBER_DIGITS:
        return []
    if grouped := _GROUPED_NUMERAL.fullmatch(numeral):
        values.append((int(re.sub(r"\D", "", grouped[1])), grouped[3] or ""))
    if ungrouped := re.fullmatch(r"(\d+)(?:([.,])(\d+))?", numeral):
        if ungrouped[2] == config.decimal_mark:
            values.insert(0, (int(ungrouped[1]), ungrouped[3]))
        elif not values:
            values.append((int(ungrouped[1]), ungrouped[3] or ""))
    return values


def expand_quantity(numeral: str, config: NumberConfig) -> list[str]:
    """Return the verbalizations of `numeral` as a count or a measurement."""
    verbalizations = []
    for integer, decimals in parse_numeral(numeral, config):
        if not decimals:
            verbalizations += format_in_forms(integer, config.cardinal_forms, config)
            continue
        decimal_texts = [_format_digits(decimals, config)]
        if len(decimals) <= 3 and decimals[0] != "0":
            # Languages with a decimal comma prefer "comma twenty-five" to "comma two five".
            decimal_texts.insert(config.decimal_mark == ".", format_cardinal(int(decimals), config))
        prefix = f"{format_cardinal(integer, config)} {config.decimal_word}"
        verbalizations += [f"{prefix} {decimal_text}" for decimal_text in decimal_texts]
    return verbalizations or [_format_digits(numeral, config)]


def expand_count(numeral: str, config: NumberConfig) -> list[str]:
    """Return the verbalizations of `numeral` before a noun: "ein Meter", and not "eins Meter"."""
    verbalizations = expand_quantity(numeral, config)
    if config.cardinal_forms[0] == "numbering" and numeral.isdigit():
        return verbalizations[1:] + verbalizations[:1]
    return verbalizations


def expand_numeral(numeral: str, config: NumberConfig) -> list[str]:
    """Return the verbalizations of `numeral` without context: a quantity, year, price or code."""
    verbalizations = expand_quantity(numeral, config)
    if price := re.fullmatch(r"(\d{1,3})[.,](\d\d)", numeral):
        integer, cents = int(price[1]), int(price[2])
        cents_text = format_cardinal(cents, config) if cents else ""
        verbalizations.append(f"{format_cardinal(integer, config)} {cents_text}")
        return verbalizations + expand_time(integer, cents, config)
    if not numeral.isdigit() or len(numeral) > MAX_NUMBER_DIGITS:
        return verbalizations
    if numeral[0] == "0":
        return [_format_digits(numeral, config), *verbalizations]
    if int(numeral) in _YEAR_RANGE:
        return [format_year(int(numeral), config), *verbalizations]
    if len(numeral) in (3, 4) and numeral[-2] != "0":
        digit_groups = divmod(int(numeral), 100)
        verbalizations.append(" ".join(format_cardinal(group, config) for group in digit_groups))
    is_code = len(numeral) > 2 and not numeral.endswith("00")
    return [*verbalizations, _format_digits(numeral, config)] if is_code else verbalizations


def expand_money(numeral: str, symbol: str, config: NumberConfig) -> list[tuple[str, str]]:
    """Return the verbalizations of `numeral` in the currency `symbol`.

    Each is a pair: the words before the currency name, and the remaining words.
    """
    singular, *plurals = config.currencies[symbol]
    verbalizations = []
    # Money has at most two decimals, so 1.500 is fifteen hundred in every language.
    values = sorted(parse_numeral(numeral, config), key=lambda value: len(value[1]) > 2)
    for integer, decimals in values[:1]:
        units = [singular] if integer == 1 else plurals
        all_forms = config.cardinal_forms
        forms = all_forms[1:] if all_forms[0] == "numbering" else all_forms
        quantities = format_in_forms(integer, forms or all_forms, config)
        if len(decimals) > 2:
            break
        if cents := int(decimals.ljust(2, "0")):
            cents_text = format_cardinal(cents, config)
            suffixes = [
                cents_text,
                f"{config.and_word} {cents_text}",
                f"{config.and_word} {cents_text} {config.cents_word}",
            ]
            verbalizations += [] if integer else [(cents_text, config.cents_word)]
            verbalizations += [
                (quantities[0], f"{unit} {suffix}") for unit in units for suffix in suffixes
            ]
            verbalizations.insert(2, (quantities[0], cents_text))
            continue
        if integer in _YEAR_RANGE and integer % 100 == 0:
            quantities.append(format_year(integer, config))
        of_word = config.of_word if integer and integer % 10**6 == 0 else ""
        verbalizations += [
            (quantity, f"{of_word} {unit}") for quantity in quantities for unit in units
        ]
    return verbalizations or [
        (quantity, plurals[0]) for quantity in expand_quantity(numeral, config)
    ]


def expand_time(hour: int, minute: int, config: NumberConfig) -> list[str]:
    """Return the verbalizations of the time `hour`:`minute`, or none if it is out of range."""
    if hour > 24 or minute > 59:
        return []
    early_templates = config.time_templates.get("early") if minute < 10 else None
    templates = [*(early_templates or config.time_templates.get("any", ()))] if minute else []
    templates[1:1] = config.time_templates.get(str(minute), ())
    hours = {"h": hour, "h12": hour % 12 or 12, "next": hour % 12 + 1}
    fields = {
        name: _format_number(value, config.hour_form, config.locale)
        for name, value in hours.items()
    }
    fields["m"] = format_cardinal(minute, config)
    fields["remaining"] = format_cardinal(60 - minute, config)
    # {remaining} applies only after the half hour: "forty to three" is not idiomatic.
    return [
        template.format_map(fields)
        for template in templates
        if minute > 30 or "{remaining}" not in template
    ]


def expand_date(day: int, month: int, year: str, config: NumberConfig) -> list[str]:
    """Return the verbalizations of a date, or none if `day` or `month` is out of range.

    `year` is the year's digits as written, or empty.
    """
    if not (1 <= day <= 31 and 1 <= month <= len(config.months)):
        return []
    fields = {"month": config.months[month - 1], "month_nth": format_ordinal(month, config)}
    fields["year"] = expand_numeral(year, config)[0] if year else ""
    verbalizations = fill_templates(config.date_templates, day, config, **fields)
    if day == 1 and config.first_day_is_ordinal:
        fields["n"] = format_ordinal(1, config)
        return fill_templates(config.date_templates, day, config, **fields) + verbalizations
    return verbalizations


def _format_digits(numeral: str, config: NumberConfig) -> str:
    return " ".join(format_cardinal(int(digit), config) for digit in numeral if digit.isdigit())
