"""A number's token with its neighbours, and what the rules for numbers share."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import zip_longest

from otio_vfa.language.config import NumberConfig
from otio_vfa.language.normalization import normalize_word

CURRENCY_SYMBOL_PATTERN = r"(?:R\$|(?:US)?\$|[£€¥])"
SIGN_PATTERN = "[+±×÷=~≈<>#§]"
_OUTER_PUNCTUATION = re.compile(r"^[^\w%‰$£€¥°℃℉]+|(?<=[\w%‰$£€¥°℃℉])[^\w%‰$£€¥°℃℉]+$")
# The verbalizations of a token, then those of each following token that the same rule consumes.
# Empty if the rule does not match.
type RuleResult = list[list[str]]


@dataclass(frozen=True)
class TokenContext:
    """A token and its neighbors, without leading or trailing punctuation."""

    token: str
    previous_token: str
    next_tokens: tuple[str, str]  # empty strings after clause punctuation
    has_period: bool
    written_token: str  # with its punctuation


def build_context(tokens: list[str], index: int) -> TokenContext:
    next_tokens = ["", ""]
    for offset, token in enumerate(tokens[index + 1 : index + 3]):
        if tokens[index + offset][-1] in ",;:!?":
            break
        next_tokens[offset] = _normalize_token(token)
    return TokenContext(
        token=_normalize_token(tokens[index]),
        previous_token=normalize_word(tokens[index - 1] if index else ""),
        next_tokens=(next_tokens[0], next_tokens[1]),
        has_period=bool(re.search(r"\d\.(?!\.)\W*$", tokens[index])),
        written_token=tokens[index],
    )


def _normalize_token(token: str) -> str:
    """Return `token` with ASCII digits and fractions, and without outer punctuation."""
    token = re.sub("[¼½¾]", lambda match: " " + unicodedata.normalize("NFKC", match[0]), token)
    token = re.sub(r"\d", lambda match: str(int(match[0])), " ".join(token.split()))
    return _OUTER_PUNCTUATION.sub("", token.replace("⁄", "/").replace("’", "'"))


def get_sign_names(sign: str, config: NumberConfig) -> list[str]:
    if sign in "-−–":
        return [config.minus_word]
    return list(config.sign_words.get({"≈": "~", "x": "×"}.get(sign, sign), ()))


def merge_round_robin(*text_lists: list[str]) -> list[str]:
    return [text for texts in zip_longest(*text_lists) for text in texts if text]
