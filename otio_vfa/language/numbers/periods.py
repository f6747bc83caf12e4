"""Periods that are part of a number, and so end no sentence."""

import re

from otio_vfa.language.config import NumberConfig
from otio_vfa.language.normalization import normalize_word
from otio_vfa.language.numbers.dates import is_month
from otio_vfa.language.numbers.money import find_currency_symbol
from otio_vfa.language.numbers.plain import find_ordinal_forms


def is_period_in_number(tokens: list[str], next_token: str, config: NumberConfig) -> bool:
    """Return whether `tokens` ends with a period that is part of a number.

    Such a period does not end the sentence, as in "am 3. Mai" and "2 Mio. Euro".
    """
    last_token, previous_token = tokens[-1], normalize_word("".join(tokens[-2:-1]))
    if not last_token.endswith("."):
        return False
    is_scale = len(last_token) > 2 and last_token[:-1].lower() in config.scales
    if is_scale and previous_token[-1:].isdigit():
        return not next_token[0].isupper() or bool(find_currency_symbol(next_token, config))
    if "." not in config.ordinal_forms or not re.fullmatch(
        r"\W*(\d{1,3}\.[-–/]?){1,2}", last_token
    ):
        return False
    sentence_continues = (
        next_token[0].islower() or next_token[0].isdigit() or is_month(next_token, config)
    )
    return sentence_continues or bool(find_ordinal_forms(previous_token, config))
