"""Stored keys come from the schema, never from field names."""

from dataclasses import dataclass
from typing import Annotated

import pytest

from otio_vfa.core.schema import ResultKey, Storage
from otio_vfa.core.serialization import deserialize, serialize


@dataclass(frozen=True)
class RenamedWord:
    spelling: Annotated[str, ResultKey.TEXT]
    is_cached: Annotated[bool, Storage.NEVER] = False


@dataclass(frozen=True)
class RenamedLine:
    tokens: Annotated[tuple[RenamedWord, ...] | None, ResultKey.WORDS]

    @property
    def token_count(self) -> Annotated[int, ResultKey.WORD_COUNT]:
        return len(self.tokens)


def test_renamed_fields_keep_their_keys():
    line, document = RenamedLine((RenamedWord("Go"),)), {"words": [{"text": "Go"}], "word_count": 1}
    assert serialize(line) == document
    assert deserialize(document, RenamedLine) == line


def test_a_field_name_is_not_read_as_a_key():
    assert deserialize({"text": "Go", "is_cached": True}, RenamedWord) == RenamedWord("Go")
    with pytest.raises(ValueError, match="missing"):
        deserialize({"spelling": "Go"}, RenamedWord)


def test_a_field_without_a_key_cannot_be_stored():
    @dataclass
    class Undeclared:
        count: int

    with pytest.raises(TypeError, match="count declares no key"):
        serialize(Undeclared(1))
