"""Whisper's probability of each language, in windows of one track's speech."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE, SAMPLE_RATE


@dataclass(frozen=True, eq=False)
class LanguageScores:
    windows: tuple[Interval[float], ...] = ()  # ascending, in timeline time
    languages: tuple[str, ...] = ()  # Whisper's codes
    # (windows, languages). Each row sums to 1.
    probabilities: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    # (windows,), from `measure_dynamic_range_db`. Noise and music lower it.
    dynamic_ranges_db: np.ndarray = field(default_factory=lambda: np.zeros(0))
    error: str | None = None  # why there are no windows, if identification failed

    @classmethod
    def concatenate(cls, parts: Sequence["LanguageScores"]) -> "LanguageScores":
        """Return the windows of `parts`, which are in time order and come from one model."""
        return cls(
            tuple(window for part in parts for window in part.windows),
            parts[0].languages,
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([part.dynamic_ranges_db for part in parts]),
        )

    def select_windows(self, indices: list[int]) -> "LanguageScores":
        windows = tuple(self.windows[index] for index in indices)
        return LanguageScores(
            windows, self.languages, self.probabilities[indices], self.dynamic_ranges_db[indices]
        )


def measure_dynamic_range_db(waveform: np.ndarray) -> float:
    """Return the level of the loud frames of `waveform` above that of its quiet frames."""
    frame_samples = 2 * SAMPLE_RATE // FEATURE_RATE
    frames = waveform[: len(waveform) // frame_samples * frame_samples].reshape(-1, frame_samples)
    quiet, loud = np.percentile(np.square(frames).mean(axis=1) + 1e-12, [5, 90])
    return float(10 * np.log10(loud / quiet))
