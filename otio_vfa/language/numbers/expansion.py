"""Verbalization of the numbers in a sentence, using the adjacent tokens as context.

Every token receives some of the spoken words, but the order may differ from the written one: in
"$2.5 million", the second token is verbalized as "million dollars".
"""

import re
from collections.abc import Iterable

from otio_vfa.language.config import NumberConfig
from otio_vfa.language.numbers.dates import match_date, match_day, match_time
from otio_vfa.language.numbers.measurements import match_feet_and_inches, match_measurement
from otio_vfa.language.numbers.money import match_money
from otio_vfa.language.numbers.plain import (
    match_any_numeral,
    match_fraction,
    match_ordinal,
    match_roman_numeral,
)
from otio_vfa.language.numbers.tokens import (
    CURRENCY_SYMBOL_PATTERN,
    SIGN_PATTERN,
    build_context,
    get_sign_names,
    merge_round_robin,
)

_LEADING_SIGN = re.compile(rf"[\"'“‘«„]*([-−–]|{SIGN_PATTERN})(?={CURRENCY_SYMBOL_PATTERN}?\d)")
# In priority order: the first rule that matches is used.
_RULES = (
    match_money,
    match_date,
    match_ordinal,
    match_time,
    match_day,
    match_feet_and_inches,
    match_measurement,
    match_roman_numeral,
    match_fraction,
    match_any_numeral,
)


def expand_numbers(tokens: list[str], config: NumberConfig) -> dict[int, list[str]]:
    """Return the verbalizations of each of `tokens` that is part of a number, by token index.

    `tokens` is one sentence. Each list of verbalizations is most probable first.
    """
    verbalizations_by_index: dict[int, list[str]] = {}
    for index, token in enumerate(tokens):
        if sign_names := _get_separate_sign_names(tokens, index, config):
            verbalizations_by_index[index] = sign_names
        if index in verbalizations_by_index or not re.search(r"[\d¼½¾]|[IVX]{2}", token):
            continue
        context = build_context(tokens, index)
        result = next(filter(None, (rule(context, config) for rule in _RULES)), [])
        if result and (sign := _LEADING_SIGN.match(token)):
            names = get_sign_names(sign[1], config)
            signed_texts = [f"{name} {text}" for text in result[0] for name in names]
            result[0] = merge_round_robin(signed_texts, result[0])  # a dash may not be a minus
        for token_index, verbalizations in enumerate(result, index):
            verbalizations_by_index[token_index] = _add_variants(verbalizations, config)
    return verbalizations_by_index


def _get_separate_sign_names(tokens: list[str], index: int, config: NumberConfig) -> list[str]:
    """Return the names of `tokens[index]` if it is only a sign, and a number follows it."""
    token, precedes_number = tokens[index], re.search(r"\d", "".join(tokens[index + 1 : index + 2]))
    is_sign = re.fullmatch(f"{SIGN_PATTERN}|−", token) or (
        token == "x" and index and re.search(r"\d", tokens[index - 1])
    )
    return get_sign_names(token, config) if is_sign and precedes_number else []


def _add_variants(verbalizations: Iterable[str], config: NumberConfig) -> list[str]:
    texts = [" ".join(text.split()) for text in verbalizations]
    variants = [
        re.sub(pattern, replacement, text)
        for text in texts
        for pattern, replacement in config.variant_patterns.items()
    ]
    return list(dict.fromkeys(texts + variants))
