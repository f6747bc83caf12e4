"""The tokens by which typed text is compared with timed words, in any script."""

from collections.abc import Iterator
from functools import lru_cache

import regex

from otio_vfa.language.normalization import normalize_word
from otio_vfa.language.unspaced import UNSPACED_LETTER

# Scripts without spaces have no word boundaries that a typist could be expected to reproduce.
_TOKEN = regex.compile(
    rf"[{UNSPACED_LETTER.pattern}&&\w]\p{{M}}*|[\p{{L}}\p{{N}}\p{{M}}--{UNSPACED_LETTER.pattern}]+"
    r"|[\p{Sc}\p{Sm}%‰°&§]",
    regex.VERSION1,
)


def iter_tokens(text: str) -> Iterator[tuple[str, int, int]]:
    """Yield the normalized form, start offset and end offset of each token of `text`.

    A token is a run of letters and digits, a spoken sign, or one letter of a script without spaces.
    """
    for match in _TOKEN.finditer(text):
        yield normalize_word(match[0]) or match[0], match.start(), match.end()


@lru_cache(maxsize=2**16)
def list_token_keys(text: str) -> tuple[str, ...]:
    """Return the normalized tokens of `text`."""
    return tuple(key for key, _, _ in iter_tokens(text))
