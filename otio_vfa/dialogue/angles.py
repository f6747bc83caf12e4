"""Which of several simultaneous cameras shows the speaker, and where people talk at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations

import numpy as np

from otio_vfa.alignment.states import decode_states
from otio_vfa.core.edit_list import MediaClip, TrackPath
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_FRAMES_PER_VIDEO_FRAME, FEATURE_RATE
from otio_vfa.dialogue.agreement import compute_agreement, compute_posteriors
from otio_vfa.dialogue.face_selection import FaceSelectionOptions
from otio_vfa.dialogue.segments import compute_speaker_gains, crop_at_best_lag
from otio_vfa.dialogue.shots import Shot, detect_lip_phrases
from otio_vfa.dialogue.speech import (
    convert_intervals_to_mask,
    get_speech_intervals,
    mask_to_intervals,
)
from otio_vfa.faces.landmarks import SCALE
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import LipTrack, get_frame_times


@dataclass(frozen=True)
class AngleOptions:
    """Gains are per feature frame, in the units of `compute_speaker_gains`."""

    # Of a camera's video from the audio. Its own audio, which synced it, may be out of sync.
    max_lag_frames: int = round(FaceSelectionOptions.max_lag_seconds * FEATURE_RATE)
    block_frames: int = 10  # that are assigned to one face together
    change_cost: float = 2.0  # in log odds, of a new speaker within a phrase
    pause_change_cost: float = 0.5  # the same in a pause
    # Below that of a hidden face, who is the speaker if every visible mouth is at rest.
    no_angle_gain: float = -0.6
    min_overlap_seconds: float = 0.8  # a shorter one is a reaction, or the change of turn
    min_same_person_correlation: float = 0.4  # of the lip output of two cameras


@dataclass(frozen=True)
class AngleSpeech:
    """The speech of one take. Each array has a row for each feature frame."""

    is_speech: np.ndarray
    speaker_angles: np.ndarray  # the index of the angle that shows the speaker, or -1
    is_overlap: np.ndarray  # whether two people speak
    wide_angles: frozenset[int]
    has_visible_speech: bool  # whether any mouth speaks while the audio does


@dataclass(frozen=True, eq=False)
class _Face:
    angle_index: int
    lips: LipTrack


_DEFAULT_OPTIONS = AngleOptions()


def map_angle_speech(
    features: FeatureStore,
    angles: Sequence[MediaClip],
    span: Interval[Fraction],
    wide_angles: frozenset[int] | None = None,
    options: AngleOptions = _DEFAULT_OPTIONS,
) -> AngleSpeech:
    """Return which of `angles` shows the speaker of the audio in `features`, throughout `span`.

    `wide_angles` are the indices of the angles that show everyone, and are detected if None.
    They do not compete for the speaker: they are the fallback where no other angle shows one.
    """
    times = get_frame_times(*span.to_floats())
    faces = [
        _Face(index, lips)
        for index, angle in enumerate(angles)
        for lips in features.get_faces(angle.span, angle)
    ]
    if wide_angles is None:
        wide_angles = _detect_wide_angles(faces, angles)
    speech_masks = {
        track_path: convert_intervals_to_mask(
            get_speech_intervals(features, track_path, span), times
        )
        for track_path in features.audio_tracks
    }
    is_speech = np.any([np.zeros(len(times), bool), *speech_masks.values()], axis=0)
    # An angle without a face is a candidate too: its subject may be in profile.
    candidates = [
        face
        for index in range(len(angles))
        if index not in wide_angles
        for face in [face for face in faces if face.angle_index == index]
        or [_Face(index, LipTrack([]))]
    ]
    gains = _compute_gains(features, candidates, speech_masks, span, options)
    gains[~is_speech] = 0
    for column, face in enumerate(candidates):
        is_rolling = convert_intervals_to_mask([angles[face.angle_index].span.to_floats()], times)
        gains[~is_rolling, column] = 2 * options.no_angle_gain
    states = _decode_speakers(features.calibration.lips.frame_weight * gains, is_speech, options)
    angle_indices = np.array([*(face.angle_index for face in candidates), -1])
    speaking_masks = {
        face: _detect_speaking(features, face, angles[face.angle_index], times) & is_speech
        for face in faces
    }
    return AngleSpeech(
        is_speech,
        np.where(is_speech, angle_indices[states], -1),
        _detect_overlaps(speaking_masks, wide_angles, times, options),
        wide_angles,
        any(mask.any() for mask in speaking_masks.values()),
    )


def _detect_wide_angles(faces: Sequence[_Face], angles: Sequence[MediaClip]) -> frozenset[int]:
    """Return the angles with the most faces, if that is several and another angle has fewer."""
    face_counts = []
    for index, angle in enumerate(angles):
        times = get_frame_times(*angle.span.to_floats())
        masks = (
            face.lips.sample_poses(times)[:, SCALE] > 0
            for face in faces
            if face.angle_index == index
        )
        face_counts.append(round(np.median(sum(masks, np.zeros(len(times))))))
    max_count = max(face_counts)
    if max_count < 2 or not any(0 < count < max_count for count in face_counts):
        return frozenset()
    return frozenset(index for index, count in enumerate(face_counts) if count == max_count)


def _compute_gains(
    features: FeatureStore,
    faces: Sequence[_Face],
    speech_masks: Mapping[TrackPath, np.ndarray],
    span: Interval[Fraction],
    options: AngleOptions,
) -> np.ndarray:
    """Return the gains (frames, faces + 1) with the best track. The last column is for no face."""
    times, max_lag = get_frame_times(*span.to_floats()), options.max_lag_frames
    padded_times = times[0] + np.arange(-max_lag, len(times) + max_lag) / FEATURE_RATE
    gains = np.full((len(times), len(faces) + 1), -np.inf, np.float32)
    gains[:, -1] = options.no_angle_gain
    for track_path, mask in speech_masks.items():
        audio_ratios = features.get_audio(track_path, span).sample_log_likelihood_ratios(times)
        posteriors = compute_posteriors(audio_ratios, features.calibration.acoustic) * mask[:, None]
        for column, face in enumerate(faces):
            padded_ratios = face.lips.sample_log_likelihood_ratios(padded_times)
            ratios = crop_at_best_lag(posteriors, padded_ratios)
            track_gains = compute_speaker_gains(
                compute_agreement(posteriors, ratios), ratios, features.calibration.lips
            )
            gains[mask, column] = np.maximum(gains[mask, column], track_gains[mask])
    return gains


def _decode_speakers(
    log_odds: np.ndarray, is_speech: np.ndarray, options: AngleOptions
) -> np.ndarray:
    block_starts = np.arange(0, len(log_odds), options.block_frames)
    costs = np.where(is_speech[block_starts], options.change_cost, options.pause_change_cost)
    states, _ = decode_states(np.add.reduceat(log_odds, block_starts), costs)
    return states.repeat(options.block_frames)[: len(log_odds)]


def _detect_speaking(
    features: FeatureStore, face: _Face, angle: MediaClip, times: np.ndarray
) -> np.ndarray:
    shot = Shot(*angle.span.to_floats(), angle, [face.lips])
    phrases = detect_lip_phrases(shot, face.lips, features.calibration.lips)
    return convert_intervals_to_mask(phrases, times)


def _detect_overlaps(
    speaking_masks: Mapping[_Face, np.ndarray],
    wide_angles: frozenset[int],
    times: np.ndarray,
    options: AngleOptions,
) -> np.ndarray:
    """Return the mask of `times` at which the mouths of two people speak.

    One mixed track follows only the louder voice, so agreement with it cannot show the other.
    """
    intervals = []
    for (left, left_mask), (right, right_mask) in combinations(speaking_masks.items(), 2):
        is_same_angle = left.angle_index == right.angle_index
        if not is_same_angle and wide_angles & {left.angle_index, right.angle_index}:
            continue  # a wide angle shows the same people again
        shared = [
            interval
            for interval in mask_to_intervals(left_mask & right_mask, 0)
            if interval.duration >= options.min_overlap_seconds
        ]
        if shared and (
            is_same_angle
            or _correlate_lips(left.lips, right.lips, times[left_mask & right_mask], options)
            < options.min_same_person_correlation
        ):
            intervals += shared
    return convert_intervals_to_mask(intervals, times - times[0])


def _correlate_lips(
    left: LipTrack, right: LipTrack, times: np.ndarray, options: AngleOptions
) -> float:
    """Return the highest correlation of two faces' phone ratios at `times`, over small lags."""

    def sample_centred(lips: LipTrack, lag_frames: int) -> np.ndarray:
        ratios = lips.sample_log_likelihood_ratios(times + lag_frames / FEATURE_RATE)[:, 1:-1]
        ratios -= ratios.mean(axis=1, keepdims=True)  # any two speaking mouths agree on activity
        ratios -= ratios.mean(axis=0)
        return ratios / (np.linalg.norm(ratios) + 1e-9)

    reference, max_lag = sample_centred(left, 0), options.max_lag_frames
    return max(
        float(np.vdot(reference, sample_centred(right, lag)))
        for lag in range(-max_lag, max_lag + 1, FEATURE_FRAMES_PER_VIDEO_FRAME)
    )
