"""Conversion between text and Whisper's tokens, and the prompt that lists a user's terms."""

import json
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from math import inf
from pathlib import Path

import regex

MAX_PROMPT_TOKENS = 200  # the decoder holds 448 tokens, of which the output may take 224

# Tokens are UTF-8, with each non-printable byte mapped to a code point above 255.
_NON_PRINTABLE_BYTES = [*range(33), *range(127, 161), 173]
_BYTE_BY_CODE_POINT = {256 + index: byte for index, byte in enumerate(_NON_PRINTABLE_BYTES)}
_CODE_POINT_BY_BYTE = {byte: code_point for code_point, byte in _BYTE_BY_CODE_POINT.items()}
_PIECE = regex.compile(r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+")


def decode_tokens(tokens: Sequence[str]) -> str:
    text = "".join(token for token in tokens if not token.startswith("<|"))
    return text.translate(_BYTE_BY_CODE_POINT).encode("latin-1").decode("utf-8", "ignore").strip()


class Tokenizer:
    """Byte-pair encoding from the vocabulary alone, since a converted model has no tokenizer file.

    Whisper's token IDs are in the order of the merges.
    """

    def __init__(self, model_directory: Path) -> None:
        self._vocabulary_json = (model_directory / "vocabulary.json").read_bytes()
        self._tokens_by_text: dict[str, list[str]] = {}

    @cached_property
    def token_ids(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(json.loads(self._vocabulary_json))}

    def encode_text(self, text: str) -> list[str]:
        if text not in self._tokens_by_text:
            pieces = _PIECE.findall(text)
            self._tokens_by_text[text] = [token for piece in pieces for token in self._merge(piece)]
        return self._tokens_by_text[text]

    def count_fitting_terms(self, terms: Sequence[str]) -> int:
        """Return the number of leading `terms` that one prompt holds."""
        lengths = (len(self.encode_text(f" {term},")) for term in terms[:MAX_PROMPT_TOKENS])
        return sum(length <= MAX_PROMPT_TOKENS for length in accumulate(lengths))

    def build_prompt(self, terms: Sequence[str]) -> list[str]:
        """Return the leading `terms` that fit, as the text that precedes the speech."""
        if not (terms := terms[: self.count_fitting_terms(terms)]):
            return []
        return ["<|startofprev|>", *self.encode_text(f" {', '.join(terms)}.")]

    def _merge(self, piece: str) -> list[str]:
        tokens = list(
            piece.encode(errors="ignore").decode("latin-1").translate(_CODE_POINT_BY_BYTE)
        )
        while len(tokens) > 1:
            ranks = [self.token_ids.get(left + right, inf) for left, right in pairwise(tokens)]
            if (rank := min(ranks)) == inf:
                break
            index = ranks.index(rank)
            tokens[index : index + 2] = [tokens[index] + tokens[index + 1]]
        return tokens
