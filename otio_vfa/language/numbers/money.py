"""Rules for amounts of money, with their currencies and scales."""

import re

from otio_vfa.language import numerals
from otio_vfa.language.config import NumberConfig
from otio_vfa.language.normalization import normalize_word
from otio_vfa.language.numbers.tokens import CURRENCY_SYMBOL_PATTERN, RuleResult, TokenContext
from otio_vfa.language.numerals import NUMERAL_PATTERN

_AMOUNT = re.compile(
    rf"({CURRENCY_SYMBOL_PATTERN})? ?({NUMERAL_PATTERN})([^\W\d]{{0,3}})({CURRENCY_SYMBOL_PATTERN})?"
)


def match_money(context: TokenContext, config: NumberConfig) -> RuleResult:
    second_token, third_token = context.next_tokens
    if not (match := _AMOUNT.fullmatch(context.token)):
        return []
    numeral, suffix = match[2], match[3].lower()
    symbol = find_currency_symbol(match[1] or match[4] or "", config)
    if suffix and suffix not in config.scales:
        return []
    quantities = numerals.expand_quantity(numeral, config)
    if suffix:
        scaled_quantities = [f"{quantity} {config.scales[suffix][0]}" for quantity in quantities]
        if symbol:
            return [_append_currency(scaled_quantities, suffix, symbol, config)]
        return [scaled_quantities] if find_currency_symbol(second_token, config) else []
    abbreviation = second_token[:-1].lower()
    if abbreviation in config.scales and second_token[-1] in config.currencies:  # 2 M€
        scale_names = list(config.scales[abbreviation])
        units = _append_currency(scale_names, abbreviation, second_token[-1], config)
        return [quantities, units[:-1]]
    if scale := _find_scale(second_token, config):
        scale_names = list(config.scales.get(second_token.lower(), [second_token]))
        if symbol:
            return [quantities, _append_currency(scale_names, scale, symbol, config)]
        if third_token in config.currencies:
            units = _append_currency([""], scale, third_token, config)
            return [quantities, scale_names, units[:-1]]
        return [quantities, scale_names] if len(second_token) > 2 else []
    if symbol:
        amounts = numerals.expand_money(numeral, symbol, config)
        return [[f"{quantity} {remainder}" for quantity, remainder in amounts] + quantities[:1]]
    if symbol := find_currency_symbol(second_token, config):
        amounts = numerals.expand_money(numeral, symbol, config)
        return [[quantity for quantity, _ in amounts], [remainder for _, remainder in amounts]]
    return []


def _append_currency(
    prefixes: list[str], scale: str, symbol: str, config: NumberConfig
) -> list[str]:
    """Return each of `prefixes` followed by each currency plural, then `prefixes[0]` alone."""
    of_word = "" if scale == "k" else config.of_word
    plurals = config.currencies[symbol][1:]
    texts = [f"{prefix} {of_word} {plural}" for prefix in prefixes for plural in plurals]
    return texts + prefixes[:1]


def find_currency_symbol(token: str, config: NumberConfig) -> str | None:
    """Return the currency symbol for `token`, which may be a symbol or a currency name."""
    if (symbol := token.removeprefix("US")) in config.currencies:
        return symbol
    name = normalize_word(token)
    for symbol, currency_names in config.currencies.items():
        if name in map(normalize_word, currency_names[:2]):
            return symbol
    return None


def _find_scale(token: str, config: NumberConfig) -> str | None:
    """Return the scale abbreviation for `token`, which may be an abbreviation or a scale name."""
    name = normalize_word(token)
    for abbreviation, scale_names in config.scales.items():
        if name in (abbreviation, *map(normalize_word, scale_names)):
            return abbreviation
    return None
