"""The interface of external aligners, which retime the lines that the built-in aligner has located."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from otio_vfa.core.timings import TimedWord
from otio_vfa.language.segmentation import Word


@dataclass(frozen=True)
class Utterance:
    """A few seconds of speech, and its text."""

    samples: np.ndarray  # (samples,) 16 kHz mono
    words: Sequence[Word]


# Returns, for each utterance, its words in seconds from its first sample, or None on failure.
type ExternalAligner = Callable[[Iterable[Utterance]], list[list[TimedWord] | None]]
