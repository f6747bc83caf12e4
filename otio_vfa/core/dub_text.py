"""What a dub says and what its script says, before either is paired with the original's cues.

Times are timeline seconds.
"""

from dataclasses import dataclass

from otio_vfa.core.interval import Interval, compute_extent
from otio_vfa.core.timings import TimedWord


@dataclass(frozen=True)
class UnalignedText:
    """Consecutive words of a script that are not aligned where they belong, which is in `window`."""

    text: str
    word_count: int
    window: Interval[float]  # infinite on a side where nothing of the script is aligned


@dataclass(frozen=True)
class DubSentence:
    """A sentence of the script, or recorded words that the script does not have at that time.

    Attributes:
        words: As recorded. It is empty if the whole sentence is unaligned.
        script: The whole sentence as written. It is empty for words outside the script.
        cue_number: Its number in the dub's cue sheet.
        speaker: Its character in the script.
    """

    words: tuple[TimedWord, ...]
    script: str = ""
    unaligned: tuple[UnalignedText, ...] = ()
    cue_number: str | None = None
    speaker: str | None = None

    @property
    def interval(self) -> Interval[float]:
        """The extent of its words, or else the window in which they are expected."""
        if self.words:
            return compute_extent((word.start, word.end) for word in self.words)
        return self.unaligned[0].window


@dataclass(frozen=True)
class DubText:
    sentences: list[DubSentence]  # by the start of their intervals, and then in script order
    voice_activity: list[Interval[float]]
