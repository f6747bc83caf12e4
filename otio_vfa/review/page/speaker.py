"""The position and lip opening of a cue's speaker in each frame."""

import math
from dataclasses import dataclass
from fractions import Fraction
from statistics import fmean

import numpy as np

from otio_vfa.core.interval import Interval, measure_overlap, merge_intervals
from otio_vfa.core.rates import VIDEO_FRAME_RATE
from otio_vfa.faces.landmarks import SCALE, compute_lip_opening
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import LipTrack
from otio_vfa.language.phones import SILENCE
from otio_vfa.timeline.cues import ReviewCue

_MARGIN_SECONDS = 0.4  # shown on each side of a cue


@dataclass(frozen=True, eq=False)
class SpeakerTrack:
    """Arrays have one item per frame."""

    frames: range  # in timeline time, at the analysis rate
    poses: np.ndarray  # of the mouth: x, y and the face's scale, in pixels; zeros where hidden
    opening: np.ndarray  # NaN where hidden
    shots: np.ndarray  # the index of the shot

    @property
    def start(self) -> float:
        return self.frames.start / VIDEO_FRAME_RATE

    @property
    def end(self) -> float:
        return self.frames.stop / VIDEO_FRAME_RATE

    def get_shot_poses(self, index: int) -> np.ndarray:
        return self.poses[(self.shots == self.shots[index]) & (self.poses[:, SCALE] > 0)]


def get_excerpt_frames(cue: ReviewCue) -> range:
    """Return the frames that cover `cue` on all of its tracks, with a margin."""
    spans = [(cue.start, cue.end), *(entry.interval for entry in cue.entries.values())]
    start, end = merge_intervals([*spans, *((word.start, word.end) for word in cue.words)], np.inf)[
        0
    ]
    start_frame = max(math.floor((start - _MARGIN_SECONDS) * VIDEO_FRAME_RATE), 0)
    return range(
        start_frame, max(math.ceil((end + _MARGIN_SECONDS) * VIDEO_FRAME_RATE), start_frame + 1)
    )


def track_speaker(cue: ReviewCue, features: FeatureStore) -> SpeakerTrack:
    """Return the poses of the face that speaks `cue` in each of its shots."""
    frames = get_excerpt_frames(cue)
    times = (np.array(frames) + 0.5) / VIDEO_FRAME_RATE
    poses, opening = np.zeros((len(times), SCALE + 1)), np.full(len(times), np.nan)
    shots = np.full(len(times), -1)
    for shot_index, (span, clip) in enumerate(
        features.get_shots(Interval.from_seconds(times[0], times[-1] + 1e-6))
    ):
        selection = slice(*np.searchsorted(times, [float(span.start), float(span.end)]))
        shots[selection] = shot_index
        if face := _select_face(cue, span, features.get_faces(span, clip), times[selection]):
            poses[selection] = face.sample_poses(times[selection])[:, : SCALE + 1]
            opening[selection] = compute_lip_opening(face.sample_lip_landmarks(times[selection]))
    return SpeakerTrack(frames, poses, np.where(poses[:, SCALE], opening, np.nan), shots)


def _select_face(
    cue: ReviewCue, shot: Interval[Fraction], faces: list[LipTrack], times: np.ndarray
) -> LipTrack | None:
    """Return the face at the line's mouth position, or for words without audio, the least silent."""
    if not (faces and len(times)):
        return None
    shot_interval = float(shot.start), float(shot.end)
    if not cue.entries:
        has_lip_words = any(
            word.evidence == "lips" and measure_overlap((word.start, word.end), shot_interval)
            for word in cue.words
        )
        return (
            min(faces, key=lambda face: face.sample_log_likelihood_ratios(times)[:, SILENCE].sum())
            if has_lip_words
            else None
        )
    mouths = (
        line.mouth
        for line in cue.lines
        if line.mouth and shot_interval[0] <= fmean(line.reference_interval) < shot_interval[1]
    )
    if not (mouth := next(mouths, None)):
        return None

    def compute_distance(face: LipTrack) -> float:
        poses = face.sample_poses(times)
        visible_positions = poses[poses[:, SCALE] > 0, :SCALE]
        return (
            float(np.abs(np.median(visible_positions, axis=0) - mouth).sum())
            if len(visible_positions)
            else np.inf
        )

    return min(faces, key=compute_distance)
