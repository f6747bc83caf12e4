"""The recordings on a track, and the audio offset of each relative to the lips."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby, pairwise

import numpy as np

from otio_vfa.core.edit_list import MediaClip, TrackPath
from otio_vfa.core.interval import Interval
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.dialogue.agreement import compute_agreement_by_lag, compute_posteriors
from otio_vfa.dialogue.offsets import (
    LIP_PRECISION_SECONDS,
    MAX_OFFSET_FRAMES,
    OffsetBlock,
    OffsetMap,
    fit_offset_map,
)
from otio_vfa.dialogue.shots import Shot
from otio_vfa.dialogue.speech import convert_intervals_to_mask
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import get_frame_times
from otio_vfa.language.phones import SILENCE


@dataclass(frozen=True)
class LipOffsetOptions:
    max_block_seconds: float = 1.0
    # Silence farther than this from speech is excluded, or any two pauses would agree.
    speech_margin_seconds: float = 0.1
    on_screen_probability: float = 0.5  # that a moving mouth is the speaker's
    min_moving_frames: int = 10  # per block


_OPTIONS = LipOffsetOptions()


def get_recording_intervals(track: IntervalIndex[MediaClip]) -> list[Interval[Fraction]]:
    """Return the intervals that share one offset: runs of contiguous clips, as after a razor cut."""
    grouped = groupby(track.entries, lambda entry: get_recording_key(entry[1]))
    runs = ([span for span, _ in entries] for _, entries in grouped)
    return [Interval(spans[0].start, spans[-1].end) for spans in runs]


def get_recording_key(clip: MediaClip) -> tuple:
    """Return a key that is equal for clips that play one file with the same time mapping."""
    return clip.source.path, clip.time_map.speed, clip.time_map.to_source_time(0)


def fit_lip_offset_map(
    features: FeatureStore,
    track_path: TrackPath,
    recording: Interval[Fraction],
    phrases: list[Interval[float]],
    shots: IntervalIndex[Shot],
) -> OffsetMap:
    """Return the offsets of the speech in `phrases` from the faces in `shots`, covering `recording`."""
    interval = recording.to_floats()
    max_lag = min(MAX_OFFSET_FRAMES, round(recording.duration * FEATURE_RATE))
    times = get_frame_times(
        interval.start - max_lag / FEATURE_RATE, interval.end + (max_lag + 2) / FEATURE_RATE
    )
    audio_posteriors = compute_posteriors(
        features.get_audio(track_path, recording).sample_log_likelihood_ratios(times),
        features.calibration.acoustic,
    )
    audio_posteriors *= convert_intervals_to_mask(phrases, times, _OPTIONS.speech_margin_seconds)[
        :, None
    ]
    lip_calibration, previous_clip = features.calibration.lips, None
    blocks: list[OffsetBlock] = []
    for start, end, shot in _iter_block_intervals(shots, recording):
        start_index, end_index = (
            round((time - interval.start) * FEATURE_RATE) for time in (start, end)
        )
        face_ratios = (
            face.sample_log_likelihood_ratios(times[max_lag + start_index : max_lag + end_index])
            for face in shot.faces
        )
        moving_faces = [
            ratios
            for ratios in face_ratios
            if np.sum(ratios[:, SILENCE] < lip_calibration.max_speaking_silence_ratio)
            >= _OPTIONS.min_moving_frames
        ]
        if moving_faces:
            by_face = [
                compute_agreement_by_lag(
                    audio_posteriors[start_index : end_index + 2 * max_lag], ratios
                )
                for ratios in moving_faces
            ]
            any_face = np.logaddexp.reduce(lip_calibration.frame_weight * np.array(by_face))
            prior = _OPTIONS.on_screen_probability
            log_odds = np.logaddexp(np.log(1 - prior), np.log(prior / len(moving_faces)) + any_face)
            is_edit = bool(blocks) and shot.video_clip is not previous_clip
            blocks.append(OffsetBlock(start, end, log_odds.astype(np.float32), is_edit))
            previous_clip = shot.video_clip
    return fit_offset_map(blocks, interval, LIP_PRECISION_SECONDS)


def _iter_block_intervals(
    shots: IntervalIndex[Shot], recording: Interval[Fraction]
) -> Iterator[tuple[float, float, Shot]]:
    for span, shot in shots.clip_entries(recording):
        block_count = int(span.duration / _OPTIONS.max_block_seconds) + 1
        boundaries = np.linspace(float(span.start), float(span.end), block_count + 1).tolist()
        yield from ((start, end, shot) for start, end in pairwise(boundaries))
