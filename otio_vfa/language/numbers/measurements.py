"""Rules for quantities with units."""

import re
from decimal import Decimal

from otio_vfa.language import numerals
from otio_vfa.language.config import NumberConfig
from otio_vfa.language.numbers.tokens import (
    RuleResult,
    TokenContext,
    get_sign_names,
    merge_round_robin,
)
from otio_vfa.language.numerals import NUMERAL_PATTERN
from otio_vfa.language.units import list_unit_names

# A numeral, a range or a product, then any unit symbol.
_MEASUREMENT = re.compile(rf"(?:({NUMERAL_PATTERN})([-–x×]))?({NUMERAL_PATTERN})-?(\D.*)?")
_FEET_AND_INCHES = re.compile(r"(\d)['’′](\d\d?)(?:[\"”″]|'')?\W*")
# After a number, these are more often words than units.
_AMBIGUOUS_SYMBOLS = ("in", "ha", "mi", "A", "K")


def match_measurement(context: TokenContext, config: NumberConfig) -> RuleResult:
    """Verbalize a quantity with its unit, which is in the same token or in the following ones."""
    if not (match := _MEASUREMENT.fullmatch(context.token)):
        return []
    first_numeral, separator, numeral, attached_symbol = match.groups("")
    if not (values := numerals.parse_numeral(numeral, config)):
        return []
    value = Decimal(f"{values[0][0]}.{values[0][1]}")
    quantities = numerals.expand_count(numeral, config)
    if first_numeral:
        joiners = [config.range_word] if separator in "-–" else get_sign_names("×", config)
        first_text = numerals.expand_quantity(first_numeral, config)[0]
        quantities = [f"{first_text} {joiner} {text}" for text in quantities for joiner in joiners]
    if attached_symbol:
        names = list_unit_names(attached_symbol, value, config.locale)
        texts = [f"{quantity} {name}" for name in names for quantity in quantities[:2]]
        if not texts or attached_symbol == "%":
            return []
        # The symbol may be spelled out, be a scale ("5m people"), or be omitted.
        literal_texts = [f"{quantities[0]} {attached_symbol}", quantities[0]]
        literal_texts[:0] = (
            f"{quantities[0]} {name}" for name in config.scales.get(attached_symbol, ())[:1]
        )
        if attached_symbol in _AMBIGUOUS_SYMBOLS and attached_symbol.isupper():
            return [literal_texts[:1] + texts]
        return [texts[:1] + merge_round_robin(texts[1:], literal_texts)]
    symbol, next_symbol = context.next_tokens
    if context.has_period or not symbol:
        return []
    names = list_unit_names(symbol + next_symbol, value, config.locale) if next_symbol else []
    if parts := [name.split(maxsplit=1) for name in names if " " in name]:  # "sq ft", "° C"
        return [quantities, [head for head, _ in parts], [tail for _, tail in parts]]
    if not (names := list_unit_names(symbol, value, config.locale)):
        return []
    if symbol in _AMBIGUOUS_SYMBOLS:
        return [
            numerals.expand_numeral(numeral, config) if not separator else quantities,
            [symbol, *names],
        ]
    return [quantities, [*names, symbol]]


def match_feet_and_inches(context: TokenContext, config: NumberConfig) -> RuleResult:
    if not (match := _FEET_AND_INCHES.fullmatch(context.written_token)):
        return []
    feet, inches = (numerals.format_cardinal(int(text), config) for text in match.groups())
    foot_names = list_unit_names("ft", Decimal(match[1]), config.locale)
    inch_names = list_unit_names("in", Decimal(match[2]), config.locale)
    texts = [f"{feet} {name} {inches}" for name in [*reversed(foot_names), ""]]
    return [texts + [f"{text} {name}" for text in texts[:2] for name in inch_names[:1]]]
