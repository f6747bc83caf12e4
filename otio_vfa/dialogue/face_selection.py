"""Comparing faces with speech where the dialogue map has no offset to compare them at."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import Interval
from otio_vfa.dialogue.agreement import compute_agreement_by_lag, compute_posteriors
from otio_vfa.dialogue.shots import is_speaking
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import LipTrack, get_frame_times
from otio_vfa.language.phones import SILENCE


@dataclass(frozen=True)
class FaceSelectionOptions:
    # The audio offset up to which its speaker's lips can be distinguished from other faces.
    max_lag_seconds: float = 0.5


_DEFAULT_OPTIONS = FaceSelectionOptions()


def score_face(
    features: FeatureStore,
    face: LipTrack,
    track_path: TrackPath,
    interval: Interval[float],
    options: FaceSelectionOptions = _DEFAULT_OPTIONS,
) -> float:
    """Return the agreement of `face` with `track_path`'s audio, or -inf if it is not speaking."""
    times, max_lag = get_frame_times(*interval), options.max_lag_seconds
    if not is_speaking(face.sample_log_likelihood_ratios(times), features.calibration.lips):
        return -math.inf
    ratios = features.get_audio(
        track_path, Interval.from_seconds(*interval)
    ).sample_log_likelihood_ratios(times)
    lip_ratios = face.sample_log_likelihood_ratios(
        get_frame_times(interval.start - max_lag, interval.end + max_lag)
    )
    return float(
        compute_agreement_by_lag(
            compute_posteriors(ratios, features.calibration.acoustic), lip_ratios
        ).max()
    )


def select_face(
    features: FeatureStore,
    faces: Iterable[LipTrack],
    track_path: TrackPath,
    interval: Interval[float],
) -> LipTrack | None:
    """Return the face that agrees best with `track_path`'s audio, or else the least silent one."""
    times = get_frame_times(*interval)

    def rank_face(face: LipTrack) -> tuple[float, float]:
        return score_face(features, face, track_path, interval), -face.sample_log_likelihood_ratios(
            times
        )[:, SILENCE].mean()

    return max(faces, key=rank_face, default=None)
