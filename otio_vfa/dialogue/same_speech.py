"""Whether two audio tracks carry one performance or two speakers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.dialogue.agreement import compute_agreement_by_lag, compute_posteriors
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import get_frame_times
from otio_vfa.language.phones import SILENCE


@dataclass(frozen=True)
class SameSpeechOptions:
    """Agreements are log-likelihood ratios per frame of speech. A noisy copy lies between the two."""

    min_same_agreement: float = 0.8  # a clean second microphone gives about 2
    max_different_agreement: float = 0.0  # unrelated speech gives less
    max_lag_seconds: float = 0.3  # between two copies of the same speech
    max_offset_seconds: float = 15.0  # of a whole track, in `find_copied_speech`


_DEFAULT_OPTIONS = SameSpeechOptions()


def is_same_speech(
    audio: FeatureStore,
    track_path: TrackPath,
    other_track_path: TrackPath,
    interval: Interval[float],
    options: SameSpeechOptions = _DEFAULT_OPTIONS,
) -> bool:
    """Return whether `other_track_path` duplicates `track_path`'s speech in `interval`."""
    agreement = _measure_agreement(
        audio, track_path, other_track_path, interval, options.max_lag_seconds
    )
    return agreement > options.min_same_agreement


def is_different_speech(
    audio: FeatureStore,
    track_path: TrackPath,
    other_track_path: TrackPath,
    interval: Interval[float],
    options: SameSpeechOptions = _DEFAULT_OPTIONS,
) -> bool:
    """Return whether `other_track_path` contradicts `track_path`'s speech in `interval`."""
    agreement = _measure_agreement(
        audio, track_path, other_track_path, interval, options.max_lag_seconds
    )
    return agreement < options.max_different_agreement


def find_copied_speech(
    audio: FeatureStore,
    track_path: TrackPath,
    other_track_path: TrackPath,
    phrases: Sequence[Interval[float]],
    options: SameSpeechOptions = _DEFAULT_OPTIONS,
) -> list[list[Interval[float]]]:
    """Return the runs of consecutive `phrases` that `other_track_path` duplicates at one offset."""
    runs: list[list[Interval[float]]] = []
    run_lags: np.ndarray | None = None  # mask of the lags at which all of the last run matches
    for phrase in phrases:
        agreement = _measure_agreement_by_lag(
            audio, track_path, other_track_path, phrase, options.max_offset_seconds
        )
        tolerance = np.ones(round(options.max_lag_seconds * FEATURE_RATE))
        lags = np.convolve(agreement > options.min_same_agreement, tolerance, "same") > 0
        if run_lags is not None and (run_lags := run_lags & lags).any():
            runs[-1].append(phrase)
        elif lags.any():
            runs.append([phrase])
            run_lags = lags
    return runs


def _measure_agreement(
    audio: FeatureStore,
    track_path: TrackPath,
    other_track_path: TrackPath,
    interval: Interval[float],
    max_lag_seconds: float,
) -> float:
    """Return the mean agreement per frame of speech at the best lag, or 0 if there is no speech."""
    return float(
        _measure_agreement_by_lag(
            audio, track_path, other_track_path, interval, max_lag_seconds
        ).max()
    )


def _measure_agreement_by_lag(
    audio: FeatureStore,
    track_path: TrackPath,
    other_track_path: TrackPath,
    interval: Interval[float],
    max_lag_seconds: float,
) -> np.ndarray:
    times, max_lag = get_frame_times(*interval), round(max_lag_seconds * FEATURE_RATE)
    other_times = times[0] + np.arange(-max_lag, len(times) + max_lag) / FEATURE_RATE
    span = Interval.from_seconds(other_times[0] - 1, other_times[-1] + 1)
    speech = compute_posteriors(
        audio.get_audio(track_path, span).sample_log_likelihood_ratios(times),
        audio.calibration.acoustic,
    )
    speech *= speech[:, [SILENCE]] < 0.5
    totals = compute_agreement_by_lag(
        speech, audio.get_audio(other_track_path, span).sample_log_likelihood_ratios(other_times)
    )
    return totals / max(speech.any(axis=1).sum(), 1)
