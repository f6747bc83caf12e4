"""The interval that a line must fill, with the speaker's lip features during it."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np

from otio_vfa.alignment.calibration import LipCalibration
from otio_vfa.alignment.durations import DurationModel
from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import Interval, merge_intervals
from otio_vfa.dialogue.shots import Shot, detect_lip_phrases, get_visibility_mask, is_speaking
from otio_vfa.dialogue.speech import (
    MIN_PAUSE_SECONDS,
    apply_majority_filter,
    convert_intervals_to_mask,
    get_speech_intervals,
    mask_to_intervals,
)
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import LipTrack, get_frame_times
from otio_vfa.language.phones import BILABIAL_CLASS_IDS, PHONE_CLASSES, SILENCE
from otio_vfa.sync.shape import SHAPE_OPTIONS

_LIP_MARGIN_SECONDS = 0.15  # by which lip motion may precede or follow a phrase
_REST_THRESHOLD_FRACTION = 0.5  # of `min_rest_silence_ratio`, from which a mouth pauses


@dataclass(frozen=True)
class TargetInterval:
    """The phrases that a candidate text must fill, in timeline seconds."""

    phrases: list[Interval[float]]  # at least one
    start: float  # the time of the first feature frame
    # (frames, classes + 1), of the speaker's lips; zero where they are not visible
    log_likelihood_ratios: np.ndarray
    calibration: LipCalibration
    durations: DurationModel  # the acoustic model's, so that every lip model gives one length

    @property
    def speech_seconds(self) -> float:
        return sum(phrase.duration for phrase in self.phrases)

    @property
    def visibility_mask(self) -> np.ndarray:
        return get_visibility_mask(self.log_likelihood_ratios)

    @property
    def pauses(self) -> list[Interval[float]]:
        return [Interval(left.end, right.start) for left, right in pairwise(self.phrases)]

    @property
    def closures(self) -> list[Interval[float]]:
        """The intervals in which the lips visibly close for a p, b or m."""
        threshold = (
            self.calibration.max_open_bilabial_ratio
            + 3 * self.calibration.min_closed_bilabial_ratio
        ) / 4
        is_closed = self.log_likelihood_ratios[:, BILABIAL_CLASS_IDS].mean(axis=1) > threshold
        min_seconds = SHAPE_OPTIONS.min_closure_seconds
        intervals = merge_intervals(mask_to_intervals(is_closed, self.start), min_seconds)
        return [interval for interval in intervals if interval.duration >= min_seconds]


def build_shot_target(features: FeatureStore, span: Interval[Fraction]) -> TargetInterval | None:
    """Return the target within `span` from the lips alone, or None if no visible face speaks."""
    phrases = _detect_visible_phrases(features, span)
    return _build_target(features, span, phrases) if phrases else None


def build_cue_target(
    features: FeatureStore, span: Interval[Fraction], original_tracks: Sequence[TrackPath]
) -> TargetInterval:
    """Return the target of the cue at `span`.

    Its phrases are the speech on `original_tracks`, which includes off-screen speech; or else the
    lip activity; or else all of `span`.
    """
    speech = (
        phrase for path in original_tracks for phrase in get_speech_intervals(features, path, span)
    )
    phrases = merge_intervals(speech, MIN_PAUSE_SECONDS) or _detect_visible_phrases(features, span)
    return _build_target(features, span, phrases or [span.to_floats()])


def _get_shots(features: FeatureStore, span: Interval[Fraction]) -> list[Shot]:
    return [
        Shot(*shot_span.to_floats(), clip, features.get_faces(shot_span, clip))
        for shot_span, clip in features.get_shots(span)
    ]


def _detect_visible_phrases(
    features: FeatureStore, span: Interval[Fraction]
) -> list[Interval[float]]:
    """Return the phrases of the face with the longest speech in each shot of `span`."""
    calibration, phrases = features.calibration.lips, []
    for shot in _get_shots(features, span):
        phrases += max(
            (_detect_face_phrases(shot, face, calibration) for face in shot.faces),
            key=lambda face_phrases: sum(phrase.duration for phrase in face_phrases),
            default=[],
        )
    return merge_intervals(phrases, MIN_PAUSE_SECONDS)


def _detect_face_phrases(
    shot: Shot, face: LipTrack, calibration: LipCalibration
) -> list[Interval[float]]:
    """Return the phrases of `face`, which only a mouth that is nearly at rest separates.

    Indistinct speech would otherwise count as a pause, and shorten the target.
    """
    if not (phrases := detect_lip_phrases(shot, face, calibration)):
        return []
    ratios = face.sample_log_likelihood_ratios(get_frame_times(phrases[0].start, phrases[-1].end))
    max_silence_ratio = _REST_THRESHOLD_FRACTION * calibration.min_rest_silence_ratio
    is_moving = get_visibility_mask(ratios) & (ratios[:, SILENCE] < max_silence_ratio)
    motion = mask_to_intervals(apply_majority_filter(is_moving), phrases[0].start)
    return [
        interval
        for interval in merge_intervals([*phrases, *motion], MIN_PAUSE_SECONDS)
        if any(map(interval.overlaps, phrases))
    ]


def _build_target(
    features: FeatureStore, span: Interval[Fraction], phrases: list[Interval[float]]
) -> TargetInterval:
    calibration = features.calibration.lips
    start = max(phrases[0].start - _LIP_MARGIN_SECONDS, float(span.start))
    times = get_frame_times(start, min(phrases[-1].end + _LIP_MARGIN_SECONDS, float(span.end)))
    ratios = np.zeros((len(times), len(PHONE_CLASSES) + 1), np.float32)
    for shot in _get_shots(features, span):
        is_in_shot = convert_intervals_to_mask([(shot.start, shot.end)], times)
        if face := _select_speaker(
            shot, times[is_in_shot & convert_intervals_to_mask(phrases, times)], calibration
        ):
            ratios[is_in_shot] = face.sample_log_likelihood_ratios(times[is_in_shot])
    return TargetInterval(
        phrases, start, ratios, calibration, features.calibration.acoustic.durations
    )


def _select_speaker(shot: Shot, times: np.ndarray, calibration: LipCalibration) -> LipTrack | None:
    speaking_faces = (
        face
        for face in shot.faces
        if len(times) and is_speaking(face.sample_log_likelihood_ratios(times), calibration)
    )
    return min(
        speaking_faces,
        key=lambda face: face.sample_log_likelihood_ratios(times)[:, SILENCE].mean(),
        default=None,
    )
