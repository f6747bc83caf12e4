"""The input and output of one transcription, which cross a process boundary."""

from dataclasses import dataclass, field

import numpy as np

from otio_vfa.core.interval import Interval


@dataclass(frozen=True, eq=False)
class WhisperRequest:
    waveform: np.ndarray  # 16 kHz mono (samples,), of at most 30 s
    # Base codes, or none for any language. The one that dominates `language_windows` is used.
    languages: tuple[str, ...] = ()
    # Seconds in `waveform` whose language is scored. By default all of it, if there is a choice.
    language_windows: tuple[Interval[float], ...] = ()


@dataclass(frozen=True, eq=False)
class WhisperResult:
    text: str
    language: str | None  # None if the model lacks the requested language
    mean_log_probability: float = 0.0  # of the tokens of `text`
    languages: tuple[str, ...] = ()  # the model's codes; empty if no window was scored
    # (language windows, languages). Each row sums to 1.
    probabilities: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
