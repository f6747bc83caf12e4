"""A model of phone durations, from each phone's class, stress and position in its word."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Annotated, NamedTuple

import numpy as np

from otio_vfa.alignment.options import DEFAULT_DURATION_OPTIONS, DurationOptions
from otio_vfa.core.schema import CalibrationKey
from otio_vfa.language.phones import PHONE_CLASSES
from otio_vfa.language.segmentation import Word

_FEATURE_COUNT = len(PHONE_CLASSES) + 10
_CACHE_BINS_PER_LOG_FRAME = 25


class PhoneModel(NamedTuple):
    """A phone as the semi-Markov decoders read it."""

    class_id: int
    duration_log_weights: np.ndarray  # (durations,) for 1, 2, 3... frames; 0 at the mode


@dataclass(frozen=True)
class DurationModel:
    """A linear regression of the logarithm of a phone's duration in frames.

    Attributes:
        weights: One coefficient per feature.
        spread: Standard deviation of the residuals, in log frames.
    """

    weights: Annotated[tuple[float, ...], CalibrationKey.WEIGHTS]
    spread: Annotated[float, CalibrationKey.SPREAD]

    def predict_log_frames(self, word: Word) -> np.ndarray:
        """Return the log duration (phones,) of the phones of `word` at the average speaking rate."""
        return _compute_features(word) @ self.weights

    def predict_mean_frames(self, word: Word) -> float:
        """Return the mean duration of `word` in frames, at the average speaking rate."""
        return float(np.exp(self.predict_log_frames(word) + self.spread**2 / 2).sum())

    def build_phone_models(
        self, word: Word, options: DurationOptions, log_duration_scale: float = 0.0
    ) -> list[PhoneModel]:
        """Build the duration distribution of each phone of a word.

        Args:
            word: The word, with one pronunciation.
            options: Shape of the distribution.
            log_duration_scale: Added to each log duration; positive for slow speech.

        Returns:
            One model per phone. The arrays are cached, and must not be modified.
        """
        log_frames = self.predict_log_frames(word) + log_duration_scale
        bins = (log_frames * _CACHE_BINS_PER_LOG_FRAME).round().tolist()
        return [
            PhoneModel(phone.class_id, _compute_log_weights(bin_index, self.spread, options))
            for phone, bin_index in zip(word.phones, bins, strict=True)
        ]


def fit_durations(
    utterances: Iterable[Sequence[tuple[Word, Sequence[float]]]],
    prior: DurationModel | None = None,
    options: DurationOptions = DEFAULT_DURATION_OPTIONS,
) -> DurationModel:
    """Fit a duration model by ridge regression.

    Args:
        utterances: For each utterance, its words with their phones' durations in frames.
        prior: Model towards which the weights are regularized, instead of towards zero.
        options: Gives the maximum duration, to which longer phones are clipped.

    Returns:
        The fitted model. Its `spread` excludes differences in speaking rate between utterances.

    Raises:
        ValueError: `utterances` contains no words.
    """
    max_frames = options.max_phone_frames
    samples = [
        (
            np.concatenate([_compute_features(word) for word, _ in words]),
            np.log(np.concatenate([frames for _, frames in words]).clip(1, max_frames)),
        )
        for words in utterances
        if words
    ]
    features, log_frames = (np.concatenate(arrays) for arrays in zip(*samples, strict=True))
    prior_weights = np.array(prior.weights) if prior else np.zeros(_FEATURE_COUNT)
    ridge_penalty = 10 if prior else 3
    normal_matrix = features.T @ features + ridge_penalty * np.eye(_FEATURE_COUNT)
    prior_residuals = log_frames - features @ prior_weights
    weights = prior_weights + np.linalg.solve(normal_matrix, features.T @ prior_residuals)
    residuals = [targets - inputs @ weights for inputs, targets in samples]
    spread = np.concatenate([residual - residual.mean() for residual in residuals]).std()
    return DurationModel(tuple(weights.round(4).tolist()), round(max(float(spread), 0.25), 4))


@lru_cache(maxsize=4096)
def _compute_features(word: Word) -> np.ndarray:
    """Return the regression features (phones, _FEATURE_COUNT) of `word`."""
    phone_count = len(word.phones)
    last_vowel_index = max((i for i, phone in enumerate(word.phones) if phone.is_vowel), default=0)
    is_unstressed = not any(phone.stressed for phone in word.phones)
    features = np.zeros((phone_count, _FEATURE_COUNT))
    for index, phone in enumerate(word.phones):
        features[index, phone.class_id] = 1
        neighbours = word.phones[max(index - 1, 0) : index + 2]
        features[index, len(PHONE_CLASSES) :] = (
            4,  # a large intercept feature, so that the mean is barely regularized
            phone.stressed,
            is_unstressed,
            phone.is_vowel / phone_count,
            index == 0 and not phone.is_vowel,
            index == phone_count - 1,
            word.before_break and index >= last_vowel_index,
            word.before_break and index == phone_count - 1,
            sum(not neighbour.is_vowel for neighbour in neighbours) > 1 and not phone.is_vowel,
            phone.ipa.endswith("ː") and not phone.is_vowel,
        )
    return features


@cache
def _compute_log_weights(bin_index: float, sigma: float, options: DurationOptions) -> np.ndarray:
    """Return `PhoneModel.duration_log_weights` for the mean log duration in bin `bin_index`."""
    mean = bin_index / _CACHE_BINS_PER_LOG_FRAME
    log_frames = np.log(np.arange(1, options.max_phone_frames + 1))

    def compute_log_density(scale: float) -> np.ndarray:
        return -0.5 * ((log_frames - mean) / scale) ** 2 - np.log(scale) - log_frames

    log_weights = np.logaddexp(
        compute_log_density(sigma),
        compute_log_density(options.outlier_sigma_log_frames)
        + np.log(options.outlier_weight_ratio),
    )
    log_weights -= log_weights.max()
    last_index = np.flatnonzero(log_weights > -options.pruning_threshold_nats)[-1]
    return (options.scale_ratio * log_weights[: last_index + 1]).astype(np.float32)
