"""Voice activity detection, and conversion between frame masks and intervals."""

from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from otio_vfa.alignment.calibration import AcousticCalibration
from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import Interval, merge_intervals
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import get_frame_times
from otio_vfa.language.phones import SILENCE

_SMOOTHING_FRAMES = 31
MIN_PAUSE_SECONDS = 0.3  # a shorter gap is part of its phrase
MIN_PHRASE_SECONDS = 0.15


def compute_speech_mask(ratios: np.ndarray, calibration: AcousticCalibration) -> np.ndarray:
    """Return a speech mask (frames,) for the acoustic model's log-likelihood `ratios`.

    Words begin and end softly, so near confident speech a frame only needs to be more probably
    speech than silence.
    """
    is_confident = apply_majority_filter(ratios[:, SILENCE] < calibration.max_speech_silence_ratio)
    return apply_majority_filter(ratios[:, SILENCE] < 0) & (
        _count_in_window(is_confident, 2 * _SMOOTHING_FRAMES + 1) > 0
    )


def apply_majority_filter(mask: np.ndarray) -> np.ndarray:
    """Return, for each frame, whether most of `mask` is true in the window around it."""
    return _count_in_window(mask, _SMOOTHING_FRAMES) > _SMOOTHING_FRAMES / 2


def _count_in_window(mask: np.ndarray, window_frames: int) -> np.ndarray:
    return np.convolve(mask, np.ones(window_frames))[window_frames // 2 :][: len(mask)]


def detect_voice_activity(
    audio: FeatureStore, track_path: TrackPath, span: Interval[Fraction]
) -> list[Interval[float]]:
    """Return the ascending timeline intervals within `span` in which `track_path` has speech."""
    track, intervals = audio.get_audio(track_path, span), []
    for chunk_span, _ in track.clip_entries(span):
        start, end = float(chunk_span.start), float(chunk_span.end)
        mask = compute_speech_mask(
            track.sample_log_likelihood_ratios(get_frame_times(start, end)),
            audio.calibration.acoustic,
        )
        intervals += mask_to_intervals(mask, start)
    return intervals


def group_phrases(
    voice_activity: Iterable[Interval[float]], min_seconds: float = MIN_PHRASE_SECONDS
) -> list[Interval[float]]:
    """Merge intervals across short pauses, and drop the results under `min_seconds`."""
    phrases = merge_intervals(voice_activity, MIN_PAUSE_SECONDS)
    return [phrase for phrase in phrases if phrase.duration >= min_seconds]


def get_speech_intervals(
    audio: FeatureStore, track_path: TrackPath, span: Interval[Fraction]
) -> list[Interval[float]]:
    """Return the phrases of `track_path` within `span`, for workflows that classify no tracks."""
    return group_phrases(detect_voice_activity(audio, track_path, span))


def mask_to_intervals(mask: np.ndarray, start_time: float) -> list[Interval[float]]:
    """Return the intervals in which `mask` is true. Its first frame begins at `start_time`."""
    boundaries = start_time + np.flatnonzero(np.diff(mask, prepend=0, append=0)) / FEATURE_RATE
    return [Interval(start, end) for start, end in boundaries.reshape(-1, 2).tolist()]


def convert_intervals_to_mask(
    intervals: Iterable[tuple[float, float]], times: np.ndarray, margin_seconds: float = 0.0
) -> np.ndarray:
    """Return, for each of the ascending `times`, whether it is within `margin_seconds` of `intervals`."""
    mask = np.zeros(len(times), bool)
    for start, end in intervals:
        mask[slice(*np.searchsorted(times, [start - margin_seconds, end + margin_seconds]))] = True
    return mask
