"""Detection of intervals in which the lips speak and the original audio is silent or has no speech."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from otio_vfa.core.interval import Interval, measure_overlap, merge_intervals
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.core.sync_results import Finding, Offset
from otio_vfa.dialogue.explanations import Cause, UnexplainedSpeech
from otio_vfa.dialogue.shots import Shot, detect_lip_phrases
from otio_vfa.dialogue.speech import (
    apply_majority_filter,
    convert_intervals_to_mask,
    mask_to_intervals,
)
from otio_vfa.dialogue.tracks import Tracks
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import get_frame_times


@dataclass(frozen=True)
class DropoutOptions:
    """Thresholds of dropout detection.

    Attributes:
        min_duration_seconds: Shorter dropouts are ignored.
        min_attenuation_db: Silence is this far below the track's speech level. An aside or a
            whisper may not be detected as speech, but is louder than that.
        default_silence_db: The silence threshold of a track that has no speech.
        min_gap_seconds: Dropouts that are closer together are reported as one fault.
    """

    min_duration_seconds: float = 0.8
    min_attenuation_db: float = 35
    default_silence_db: float = -55
    min_gap_seconds: float = 3.0


_OPTIONS = DropoutOptions()


def find_dropouts(features: FeatureStore, tracks: Tracks) -> list[Interval[float]]:
    """Return the intervals, up to the end of the video, in which all but the dubs are silent."""
    track_paths = [track_path for track_path, track in tracks.items() if not track.is_dub]
    if not track_paths or not features.visible.entries:
        return []
    span = Interval(Fraction(0), features.visible.entries[-1][0].end)
    times = get_frame_times(0, float(span.end))
    is_silent = np.ones(len(times), bool)
    for track_path in track_paths:
        levels_db = features.get_audio(track_path, span).sample_levels_db(times)
        is_speech = convert_intervals_to_mask(tracks[track_path].get_phrases(span), times)
        threshold_db = (
            np.percentile(levels_db[is_speech], 75) - _OPTIONS.min_attenuation_db
            if is_speech.any()
            else _OPTIONS.default_silence_db
        )
        # A gap in the track has a level of 0.
        is_silent &= ~is_speech & ((levels_db < threshold_db) | (levels_db == 0))
        for clip_span, clip in features.audio_tracks[track_path].entries:
            if features.get_error(clip):
                is_silent[slice(*np.searchsorted(times, clip_span.to_floats()))] = False
    intervals = mask_to_intervals(apply_majority_filter(is_silent), 0)
    return [
        interval for interval in intervals if interval.duration >= _OPTIONS.min_duration_seconds
    ]


def iter_dropout_faults(
    features: FeatureStore,
    dropouts: Sequence[Interval[float]],
    shots: IntervalIndex[Shot],
    offsets: Sequence[Offset],
    unexplained: Sequence[UnexplainedSpeech],
) -> Iterator[Finding]:
    """Yield a fault wherever lips speak during `dropouts`, allowing for confident `offsets`.

    Sustained speech in `unexplained` is a fault under ambience or music too.
    """
    intervals = [speech.interval for speech in unexplained if speech.cause is Cause.NO_SPEECH]
    for dropout in dropouts:
        delays = (
            offset.get_offset_at(dropout.start)
            for offset in offsets
            if offset.is_confident and measure_overlap(dropout, (offset.start, offset.end))
        )
        delay = next(delays, 0.0)
        intervals += [
            Interval(start + delay, end + delay) & dropout
            for _, shot in shots.find_overlapping(dropout.start - delay, dropout.end - delay)
            for face in shot.faces
            for start, end in detect_lip_phrases(shot, face, features.calibration.lips)
        ]
    long_intervals = (
        interval for interval in intervals if interval.duration >= _OPTIONS.min_duration_seconds
    )
    for start, end in merge_intervals(long_intervals, _OPTIONS.min_gap_seconds):
        yield Finding("dropout", start, end, "The lips speak here, and no speech is heard.")
