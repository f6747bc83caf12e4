"""Language probabilities from ever larger models, each scoring what the last one left in doubt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from otio_vfa.core.rates import SAMPLE_RATE

# Maps a model's index and waveforms to language codes and probabilities (waveforms, languages).
type LanguageScorer = Callable[[int, list[np.ndarray]], tuple[list[str], np.ndarray]]


@dataclass(frozen=True)
class CascadeOptions:
    """The dominant language is that of all the waveforms together.

    Attributes:
        min_dominant_probability: The second model scores a waveform whose dominant language has less.
        min_other_probability: It also scores the neighbours of one in which another language has
            more, since a language usually lasts for several.
        min_resolved_probability: The third model scores a waveform that is still probably not in
            the dominant language, unless another language has this probability.
        min_third_model_seconds: It skips shorter waveforms, which could not be a fault alone.
        later_weight: A model's weight in the geometric mean with the earlier ones.
    """

    min_dominant_probability: float = 0.5
    min_other_probability: float = 0.6
    min_resolved_probability: float = 0.98
    min_third_model_seconds: float = 2.0
    later_weight: float = 0.7


_OPTIONS = CascadeOptions()


def identify_languages(
    waveforms: Sequence[np.ndarray], score: LanguageScorer
) -> tuple[list[str], np.ndarray]:
    """Return the language codes, and their probabilities, for one track's 16 kHz `waveforms`."""
    languages, probabilities = score(0, list(waveforms))
    durations = np.array(list(map(len, waveforms))) / SAMPLE_RATE
    for model_index in (1, 2):
        dominant_index = (durations @ probabilities).argmax()
        other = np.delete(probabilities, dominant_index, axis=1).max(axis=1)
        is_doubtful = probabilities[:, dominant_index] < _OPTIONS.min_dominant_probability
        if model_index == 1:
            is_doubtful |= np.convolve(other > _OPTIONS.min_other_probability, [1, 1, 1])[1:-1] > 0
        else:
            is_doubtful &= other < _OPTIONS.min_resolved_probability
            is_doubtful &= durations >= _OPTIONS.min_third_model_seconds
        if len(indices := np.flatnonzero(is_doubtful)):
            _, later = score(model_index, [waveforms[index] for index in indices.tolist()])
            weight = _OPTIONS.later_weight
            combined = later**weight * probabilities[indices] ** (1 - weight)
            probabilities[indices] = combined / combined.sum(axis=1, keepdims=True)
    return languages, probabilities
