"""The visible shots, their faces, and the intervals in which those faces speak."""

from dataclasses import dataclass

import numpy as np

from otio_vfa.alignment.calibration import LipCalibration
from otio_vfa.core.edit_list import MediaClip
from otio_vfa.core.interval import Interval, merge_intervals
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.dialogue.speech import MIN_PAUSE_SECONDS, apply_majority_filter, mask_to_intervals
from otio_vfa.faces.landmarks import SCALE
from otio_vfa.faces.usability import MIN_RELIABLE_FACE_SCALE_PIXELS
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import LipTrack, get_frame_times
from otio_vfa.language.phones import SILENCE


@dataclass(frozen=True)
class SpeakingOptions:
    """A mouth speaks in an interval if either minimum of confident speaking frames is met."""

    min_speaking_fraction: float = 0.4
    min_speaking_frames: int = 150
    min_line_seconds: float = 0.35  # a shorter line cannot be attributed to a face


SPEAKING_OPTIONS = SpeakingOptions()


@dataclass(frozen=True, eq=False)
class Shot:
    start: float
    end: float
    video_clip: MediaClip
    faces: list[LipTrack]


def build_shot_index(features: FeatureStore) -> IntervalIndex[Shot]:
    """Return the visible shots of `features` with their faces. Waits for video extraction."""
    return IntervalIndex(
        (span, Shot(float(span.start), float(span.end), clip, features.get_faces(span, clip)))
        for visible, _ in features.visible.entries
        for span, clip in features.get_shots(visible)
    )


def split_at_cuts(
    shots: IntervalIndex[Shot], start: float, end: float
) -> list[tuple[Interval[float], Shot | None]]:
    """Split `start` to `end` at the cuts. A part without video has None as its shot."""
    interval = Interval.from_seconds(start, end)
    covered = shots.clip_entries(interval)
    parts = [*covered, *((span, None) for span in interval.subtract(span for span, _ in covered))]
    parts.sort(key=lambda part: part[0].start)
    return [(span.to_floats(), shot) for span, shot in parts]


def get_visibility_mask(ratios: np.ndarray) -> np.ndarray:
    """Return, for each frame of a face's log-likelihood `ratios`, whether its mouth is usable."""
    return ratios[:, SILENCE] != 0


def is_speaking(ratios: np.ndarray, calibration: LipCalibration) -> bool:
    """Return whether the lip `ratios` indicate speech, and not merely a smile or a nod."""
    is_confident = get_speaking_mask(ratios, calibration)
    return bool(
        is_confident.mean() >= SPEAKING_OPTIONS.min_speaking_fraction
        or is_confident.sum() >= SPEAKING_OPTIONS.min_speaking_frames
    )


def is_moving(ratios: np.ndarray) -> bool:
    """Return whether speech is more probable than silence in most frames of `ratios`."""
    return bool(np.mean(ratios[:, SILENCE] < 0) > 0.5)


def sample_reliable_ratios(shot: Shot, face: LipTrack) -> np.ndarray:
    """Return the log-likelihood ratios of `face` throughout `shot`, with zeros where it is too small."""
    times = get_frame_times(shot.start, shot.end)
    is_large_enough = face.sample_poses(times)[:, SCALE] >= MIN_RELIABLE_FACE_SCALE_PIXELS
    return face.sample_log_likelihood_ratios(times) * is_large_enough[:, None]


def get_speaking_mask(ratios: np.ndarray, calibration: LipCalibration) -> np.ndarray:
    """Return, for each frame of a face's log-likelihood `ratios`, whether it confidently speaks."""
    return ratios[:, SILENCE] < calibration.max_speaking_silence_ratio


def detect_lip_phrases(
    shot: Shot, face: LipTrack, calibration: LipCalibration
) -> list[Interval[float]]:
    """Return the phrases of `face` in `shot`, detected from its lips alone."""
    ratios = sample_reliable_ratios(shot, face)
    is_active = get_visibility_mask(ratios) & (
        ratios[:, SILENCE]
        < (calibration.max_speaking_silence_ratio + calibration.min_rest_silence_ratio) / 2
    )
    return [
        phrase
        for phrase in merge_intervals(
            mask_to_intervals(apply_majority_filter(is_active), shot.start), MIN_PAUSE_SECONDS
        )
        if phrase.duration >= SPEAKING_OPTIONS.min_line_seconds
        and is_speaking(face.sample_log_likelihood_ratios(get_frame_times(*phrase)), calibration)
    ]
