"""The posterior probability of each language in each window, by forward-backward."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from otio_vfa.alignment.state_posteriors import StateChain
from otio_vfa.features.language_scores import LanguageScores
from otio_vfa.language.relatives import get_accepted_languages, is_well_known


@dataclass(frozen=True)
class LanguageModelOptions:
    """A hidden Markov model whose states are the expected language and each other language.

    A window's likelihood is a power of Whisper's odds, with a floor added to both probabilities.
    Whisper's errors seldom have a probability near 1, and the odds tell those apart.

    Attributes:
        probability_floors: For a noisy and a clean window. A floor bounds the evidence of one
            window, since Whisper can be confidently wrong, and nearly always in noise.
        dynamic_ranges_db: Those of a noisy and a clean window. Floors are interpolated between.
        exponent: The power for a window of `full_evidence_seconds` or more.
        full_evidence_seconds: A shorter window's power is smaller in proportion.
        english_bias: Whisper overrates English by this factor, above all in noise and laughter.
        rare_language_bias: The same for a little-known language that no track has, such as Latin.
            A switch to such a language is less probable by this factor too.
        switch_probability: That a window in the expected language is followed by another language.
        return_probability: That a window in another language is followed by the expected one.
        third_language_probability: That it is followed by a language as after a switch.
        other_track_fraction: The part of a switch that goes to the languages of the other tracks.
    """

    probability_floors: tuple[float, float] = (0.01, 0.001)
    dynamic_ranges_db: tuple[float, float] = (20.0, 30.0)
    exponent: float = 1.4
    full_evidence_seconds: float = 3.0
    english_bias: float = 10.0
    rare_language_bias: float = 10.0
    switch_probability: float = 0.04
    return_probability: float = 0.3
    third_language_probability: float = 0.0
    other_track_fraction: float = 0.6


DEFAULT_LANGUAGE_MODEL_OPTIONS = LanguageModelOptions()


def find_dominant_language(scores: LanguageScores) -> str | None:
    """Return the language with the longest expected duration, or None if there are no windows."""
    if not scores.windows:
        return None
    durations = np.array([window.duration for window in scores.windows])
    return scores.languages[(durations @ scores.probabilities).argmax()]


def compute_language_posteriors(
    scores: LanguageScores,
    expected: str,
    other_track_languages: Collection[str],
    options: LanguageModelOptions = DEFAULT_LANGUAGE_MODEL_OPTIONS,
) -> tuple[list[str], np.ndarray]:
    """Return the states' languages, with `expected` first, and their posteriors (windows, states).

    The first state includes the close relatives of `expected`.
    """
    accepted = get_accepted_languages(expected)
    is_accepted = np.isin(scores.languages, list(accepted))
    others = np.array(scores.languages)[~is_accepted]
    unbiased = _remove_bias(scores, accepted, other_track_languages, options)
    probabilities = np.column_stack(
        [unbiased[:, is_accepted].sum(axis=1), unbiased[:, ~is_accepted]]
    )
    durations = np.array([[window.duration] for window in scores.windows])
    exponents = options.exponent * np.minimum(durations / options.full_evidence_seconds, 1)
    log_floors = np.interp(
        scores.dynamic_ranges_db, options.dynamic_ranges_db, np.log(options.probability_floors)
    )
    floors = np.exp(log_floors)[:, None]
    likelihoods = ((probabilities + floors) / (1 - probabilities + floors)) ** exponents

    is_on_other_track = np.isin(others, list(other_track_languages))
    priors = np.where(list(map(is_well_known, others)), 1, 1 / options.rare_language_bias)
    weights = (1 - options.other_track_fraction) * priors / priors.sum() + (
        options.other_track_fraction * is_on_other_track / max(int(is_on_other_track.sum()), 1)
    )
    weights /= weights.sum()
    stay_probability = 1 - options.return_probability - options.third_language_probability
    transitions = stay_probability * np.eye(1 + len(others))
    transitions[:, 1:] += options.third_language_probability * weights
    transitions[:, 0] = options.return_probability
    transitions[0] = np.r_[1 - options.switch_probability, options.switch_probability * weights]
    # The languages are the chain's modes, which begin with `expected`. It has a single state.
    initial = np.eye(len(transitions), 1)
    chain = StateChain(initial, np.ones(1), np.zeros(len(likelihoods)), transitions)
    return [expected, *others.tolist()], chain.compute_posteriors(likelihoods[..., None])[..., 0]


def _remove_bias(
    scores: LanguageScores,
    accepted: set[str],
    other_track_languages: Collection[str],
    options: LanguageModelOptions,
) -> np.ndarray:
    def get_bias(language: str) -> float:
        if language in accepted:
            return 1
        if language == "en":
            return options.english_bias
        is_plausible = language in other_track_languages or is_well_known(language)
        return 1 if is_plausible else options.rare_language_bias

    probabilities = scores.probabilities / list(map(get_bias, scores.languages))
    return probabilities / probabilities.sum(axis=1, keepdims=True)
