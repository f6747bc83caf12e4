"""Rules for ordinals, Roman numerals, fractions and any other numeral."""

import re
from decimal import Decimal

from otio_vfa.language import numerals
from otio_vfa.language.config import NumberConfig
from otio_vfa.language.numbers.dates import is_month
from otio_vfa.language.numbers.tokens import SIGN_PATTERN, RuleResult, TokenContext, get_sign_names
from otio_vfa.language.numerals import NUMERAL_PATTERN
from otio_vfa.language.units import list_unit_names

_ROMAN_NUMERAL = re.compile(r"(?=[IVX]{2})(X{0,3})(IX|IV|V?I{0,3})(e|ème)?")
_ROMAN_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")


def match_ordinal(context: TokenContext, config: NumberConfig) -> RuleResult:
    if not (match := re.fullmatch(r"(\d{1,6})\.?(\D*)", context.token)):
        return []
    number, suffix = int(match[1]), match[2].lower() or ("." if context.has_period else "")
    if suffix in config.decade_patterns:
        pattern, replacement = config.decade_patterns[suffix]
        year_text = numerals.expand_numeral(match[1], config)[0]
        decade_text, replacement_count = re.subn(pattern, replacement, year_text)
        return [[decade_text if replacement_count else year_text + suffix]]
    if suffix not in config.ordinal_forms or (suffix == "." and number > 999):
        return []
    preferred_forms = find_ordinal_forms(context.previous_token, config) if suffix == "." else []
    forms = [*preferred_forms, *config.ordinal_forms[suffix]]
    verbalizations = numerals.format_in_forms(number, forms, config)
    if suffix == ".":  # the period may instead end the sentence, after a cardinal
        rank = len(verbalizations) if preferred_forms or context.next_tokens[0] else 0
        verbalizations.insert(rank, numerals.format_cardinal(number, config))
    elif suffix == "°":  # the symbol may instead mean degrees
        cardinal = numerals.format_cardinal(number, config)
        names = list_unit_names(suffix, Decimal(number), config.locale)
        verbalizations += [f"{cardinal} {name}" for name in names[:1]]
    elif is_month(context.previous_token, config):
        templates = config.day_after_month_templates[:-1]
        verbalizations += numerals.fill_templates(templates, number, config)
    elif is_month(context.next_tokens[0], config):
        templates = config.day_before_month_templates[:-1]
        verbalizations += numerals.fill_templates(templates, number, config)
    return [verbalizations]


def find_ordinal_forms(previous_token: str, config: NumberConfig) -> list[str]:
    return [form for form, words in config.ordinal_determiners.items() if previous_token in words]


def match_roman_numeral(context: TokenContext, config: NumberConfig) -> RuleResult:
    if not (match := _ROMAN_NUMERAL.fullmatch(context.token)):
        return []
    number = 10 * len(match[1]) + _ROMAN_UNITS.index(match[2])
    if match[3]:  # an ordinal suffix, as in XIXe
        return [[numerals.format_ordinal(number, config)]]
    verbalizations = numerals.fill_templates(config.roman_numeral_templates, number, config)
    return [[*verbalizations, " ".join(context.token)]]


def match_fraction(context: TokenContext, config: NumberConfig) -> RuleResult:
    integer_part, _, fraction = context.token.rpartition(" ")
    if fraction not in config.fractions or not re.fullmatch(r"\d*", integer_part):
        return []
    fraction_names = config.fractions[fraction]
    if not integer_part:
        return [list(fraction_names)]
    quantity = numerals.expand_quantity(integer_part, config)[0]
    return [[f"{quantity} {name}" for name in reversed(fraction_names)]]


def match_any_numeral(context: TokenContext, config: NumberConfig) -> RuleResult:
    """Verbalize each numeral in the token in its written position. This is the fallback rule."""
    if not re.search(r"\d", context.token):
        return []
    text = context.token.replace("%", f" {config.percent_word} ")
    parts = re.split(f"({NUMERAL_PATTERN})", text)
    expand = numerals.expand_quantity if "%" in context.token else numerals.expand_numeral
    candidates_by_part = [
        expand(part, config) if index % 2 else [part] for index, part in enumerate(parts)
    ]
    if len(parts) == 5 and parts[2] in ("-", "–"):
        candidates_by_part[2] = [config.range_word, ""]
    for index in range(2, len(parts) - 1, 2):  # between two numerals
        if re.fullmatch(f"{SIGN_PATTERN}|x", parts[index]):
            candidates_by_part[index] = get_sign_names(parts[index], config) or [parts[index]]
    verbalizations = [
        " ".join(candidates[min(rank, len(candidates) - 1)] for candidates in candidates_by_part)
        for rank in range(max(map(len, candidates_by_part)))
    ]
    return [verbalizations]
