"""Timed words and phones, in seconds of source time or timeline time."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Protocol

from msgspec import Meta

from otio_vfa.core.schema import ResultKey

# The limits are validated when stored results are read.
BoundedFloat = Annotated[float, Meta(gt=-1e7, lt=1e7)]
Seconds = BoundedFloat
Text = Annotated[str, Meta(min_length=1)]


@dataclass(frozen=True, slots=True)
class TimedPhone:
    ipa: Annotated[Text, ResultKey.IPA]
    start: Annotated[Seconds, ResultKey.START]
    end: Annotated[Seconds, ResultKey.END]


@dataclass(frozen=True, slots=True)
class TimedWord:
    text: Annotated[Text, ResultKey.TEXT]
    phones: Annotated[tuple[TimedPhone, ...], Meta(min_length=1), ResultKey.PHONES]
    confidence: Annotated[BoundedFloat, ResultKey.CONFIDENCE] = 1.0
    evidence: Annotated[str, ResultKey.EVIDENCE] = "audio"
    # produced by Whisper, and in none of the user's texts
    is_transcribed: Annotated[bool, ResultKey.IS_TRANSCRIBED] = False
    speaker: Annotated[str | None, ResultKey.SPEAKER] = None  # set by the `TimedLine` that has it
    # no space separates it from the next word, as in Chinese
    is_joined: Annotated[bool, ResultKey.IS_JOINED] = False

    @property
    def start(self) -> Annotated[float, ResultKey.START]:
        return self.phones[0].start

    @property
    def end(self) -> Annotated[float, ResultKey.END]:
        return self.phones[-1].end

    def shift_times(self, shift: float, scale: float = 1.0) -> "TimedWord":
        """Return a copy with each time `t` mapped to `shift + scale * t`."""
        phones = (
            TimedPhone(phone.ipa, shift + scale * phone.start, shift + scale * phone.end)
            for phone in self.phones
        )
        return replace(self, phones=tuple(phones))


class SpacedWord(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def is_joined(self) -> bool: ...


def join_words(words: Iterable[SpacedWord]) -> str:
    """Return the text of `words`, with the spaces that their script has."""
    return "".join(word.text + " " * (not word.is_joined) for word in words).removesuffix(" ")
