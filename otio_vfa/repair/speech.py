"""Reading the speech features of a span of video or audio, one row per feature frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.ndimage import uniform_filter1d

from otio_vfa.alignment.scores import COLUMN_COUNT
from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import Interval, merge_intervals
from otio_vfa.dialogue.shots import Shot, detect_lip_phrases, get_visibility_mask
from otio_vfa.dialogue.speech import MIN_PAUSE_SECONDS, get_speech_intervals
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import get_frame_times
from otio_vfa.language.phones import SILENCE

_FACE_ACTIVITY_WINDOW_FRAMES = 100


@dataclass(frozen=True)
class Speech:
    """One network's output for a span, and the intervals that contain speech."""

    log_likelihood_ratios: np.ndarray  # (frames, classes + 1)
    phrases: list[Interval[float]]  # in seconds from the start of the span


def read_lip_speech(store: FeatureStore, span: Interval[Fraction]) -> Speech:
    """Return the visible speech in `span` of `store`, from the most active face at each frame."""
    times = get_frame_times(float(span.start), float(span.end))
    log_likelihood_ratios = np.zeros((len(times), COLUMN_COUNT - 1), np.float32)
    max_activity = np.full(len(times), -np.inf)
    for face in store.get_faces(span):
        face_ratios = face.sample_log_likelihood_ratios(times)
        activity = uniform_filter1d(
            np.maximum(-face_ratios[:, SILENCE], 0), _FACE_ACTIVITY_WINDOW_FRAMES
        )
        has_max_activity = get_visibility_mask(face_ratios) & (activity > max_activity)
        log_likelihood_ratios[has_max_activity] = face_ratios[has_max_activity]
        max_activity[has_max_activity] = activity[has_max_activity]
    phrases = []
    for visible_span, clip in store.visible.clip_entries(span):
        faces = store.get_faces(visible_span)
        shot = Shot(float(visible_span.start), float(visible_span.end), clip, faces)
        for face in faces:
            phrases += detect_lip_phrases(shot, face, store.calibration.lips)
    return Speech(
        log_likelihood_ratios, _to_span_time(merge_intervals(phrases, MIN_PAUSE_SECONDS), span)
    )


def read_audio_speech(
    store: FeatureStore, track_path: TrackPath, span: Interval[Fraction]
) -> Speech:
    """Return the speech in `span` of the audio track `track_path` in `store`."""
    times = get_frame_times(float(span.start), float(span.end))
    phrases = _to_span_time(get_speech_intervals(store, track_path, span), span)
    return Speech(store.get_audio(track_path, span).sample_log_likelihood_ratios(times), phrases)


def read_levels_db(
    store: FeatureStore, track_path: TrackPath, span: Interval[Fraction]
) -> np.ndarray:
    """Return the level of each frame in `span` of the audio track `track_path` in `store`."""
    times = get_frame_times(float(span.start), float(span.end))
    return store.get_audio(track_path, span).sample_levels_db(times)


def _to_span_time(
    intervals: Sequence[Interval[float]], span: Interval[Fraction]
) -> list[Interval[float]]:
    origin = float(span.start)
    return [Interval(start - origin, end - origin) for start, end in intervals]
