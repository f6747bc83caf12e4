"""Grouping of audio clips into takes. A repair moves all the clips of a take, or none."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np

from otio_vfa.core.edit_list import MediaClip, TimeMap, format_track_id
from otio_vfa.core.interval import Interval, measure_overlap
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.core.sync_results import Offset, TrackSync
from otio_vfa.dialogue.agreement import (
    compute_agreement,
    compute_agreement_by_lag,
    compute_posteriors,
)
from otio_vfa.dialogue.recordings import get_recording_key
from otio_vfa.dialogue.same_speech import is_same_speech
from otio_vfa.dialogue.speech import get_speech_intervals
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import get_frame_times
from otio_vfa.sync.offset_notes import MAX_OFFSET_DIFFERENCE_MS

MAX_OFFSET_DIFFERENCE_SECONDS = MAX_OFFSET_DIFFERENCE_MS / 1000


@dataclass(frozen=True)
class TakeOptions:
    """Parameters of the test for two microphones of one take. Frames are feature frames.

    Attributes:
        max_lag_frames: The maximum delay between two such microphones.
        search_radius_frames: The maximum delay that is evaluated.
        max_excerpt_seconds: The maximum duration of the phrase excerpt that is compared.
    """

    max_lag_frames: int = 4
    search_radius_frames: int = 40
    max_excerpt_seconds: float = 8.0


_OPTIONS = TakeOptions()


@dataclass(frozen=True)
class AnalysedAudio:
    """The audio clips of an edit list, with their features and sync results."""

    features: FeatureStore
    tracks: Mapping[str | None, TrackSync]  # by track ID, since names may repeat

    @property
    def clips(self) -> list[MediaClip]:
        return [clip for track in self.features.audio_tracks.values() for _, clip in track.entries]

    def get_track_sync(self, clip: MediaClip) -> TrackSync | None:
        """Return the result for the track of `clip`, or None if it is inaudible or has no speech."""
        track = self.features.audio_tracks.get(clip.track_path)
        is_audible = track and any(
            candidate is clip for _, candidate in track.clip_entries(clip.span)
        )
        return self.tracks.get(format_track_id(clip.track_path)) if is_audible else None

    def is_dub(self, clip: MediaClip) -> bool:
        track = self.tracks.get(format_track_id(clip.track_path))
        return track is not None and not track.is_original

    def get_offsets(self, clip: MediaClip) -> list[Offset]:
        """Return the offsets of the track of `clip` that overlap it."""
        track, interval = self.get_track_sync(clip), clip.span.to_floats()
        return [
            offset
            for offset in (track.offsets if track else ())
            if measure_overlap((offset.start, offset.end), interval)
        ]

    def get_speech(
        self, clip: MediaClip, span: Interval[Fraction] | None = None
    ) -> list[Interval[float]]:
        """Return the speech intervals within `span`, which defaults to that of `clip`."""
        if not self.get_track_sync(clip):
            return []
        return get_speech_intervals(self.features, clip.track_path, span or clip.span)

    def score_shift(
        self, take: Sequence[MediaClip], shift: TimeMap, times: np.ndarray
    ) -> np.ndarray:
        """Return the log odds, at each of `times`, that a face matches `take` after `shift`."""
        calibration = self.features.calibration
        unshifted_times = float(shift.to_source_time(0)) + float(shift.speed) * times
        span = Interval.from_seconds(unshifted_times[0], unshifted_times[-1])
        faces = self.features.get_faces(Interval.from_seconds(times[0], times[-1]))
        track_paths = {
            clip.track_path
            for clip in take
            if not self.is_dub(clip) and self.get_speech(clip, clip.span & span)
        }
        track_ratios = (
            self.features.get_audio(track_path, span).sample_log_likelihood_ratios(unshifted_times)
            for track_path in track_paths
        )
        agreements = [
            compute_agreement(
                compute_posteriors(ratios, calibration.acoustic),
                face.sample_log_likelihood_ratios(times),
            )
            for ratios in track_ratios
            for face in faces
        ]
        return calibration.lips.frame_weight * np.max(agreements or [np.zeros(len(times))], axis=0)


def group_takes(
    audio: AnalysedAudio, disabled_clips: Sequence[MediaClip], is_dub_pass: bool
) -> list[list[MediaClip]]:
    """Group the original clips, or the dubs if `is_dub_pass`, across cuts, channels and microphones."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    clips = [clip for clip in audio.clips if audio.is_dub(clip) == is_dub_pass]
    groups = DisjointSet([*clips, *disabled_clips])
    first_clips: dict[tuple, MediaClip] = {}
    for clip in clips:
        groups.merge(clip, first_clips.setdefault(_get_stream_key(clip), clip))
        if not is_dub_pass:  # a camera's streams are microphones, but a master's are languages
            groups.merge(clip, first_clips.setdefault(get_recording_key(clip), clip))
    for clip in disabled_clips:  # it was not analysed, so another stream might be a dub
        groups.merge(clip, first_clips.get(_get_stream_key(clip), clip))
    for left, right in _iter_overlapping_pairs(clips, audio):
        if not groups.connected(left, right) and _is_same_take(left, right, audio):
            groups.merge(left, right)
    return [sorted(group, key=lambda clip: clip.index) for group in groups.subsets()]


def is_multitrack_pair(left: MediaClip, right: MediaClip) -> bool:
    """Return whether two clips have equal media durations and time maps, and overlap.

    A multitrack recorder writes a file of the same duration for each microphone.
    """
    return (
        left.media_duration is not None
        and left.media_duration == right.media_duration
        and get_recording_key(left)[1:] == get_recording_key(right)[1:]
        and left.span.overlaps(right.span)
    )


def has_conflicting_offsets(offsets: Iterable[Offset]) -> bool:
    """Return whether two confident `offsets` differ over an interval that they mostly share."""
    confident_offsets = sorted(
        (offset for offset in offsets if offset.is_confident), key=lambda offset: offset.start
    )
    for left, right in pairwise(confident_offsets):
        overlap_seconds = measure_overlap((left.start, left.end), (right.start, right.end))
        midpoint = right.start + overlap_seconds / 2
        min_duration = min(left.end - left.start, right.end - right.start)
        difference = abs(left.get_offset_at(midpoint) - right.get_offset_at(midpoint))
        if overlap_seconds > min_duration / 2 and difference > MAX_OFFSET_DIFFERENCE_SECONDS:
            return True
    return False


def _get_stream_key(clip: MediaClip) -> tuple:
    return *get_recording_key(clip), getattr(clip.source, "stream", 0)


def _iter_overlapping_pairs(
    clips: list[MediaClip], audio: AnalysedAudio
) -> Iterator[tuple[MediaClip, MediaClip]]:
    for left in clips:
        for track_path, track in audio.features.audio_tracks.items():
            for _, right in track.clip_entries(left.span) if track_path > left.track_path else ():
                if audio.is_dub(left) == audio.is_dub(right):
                    yield left, right


def _is_same_take(left: MediaClip, right: MediaClip, audio: AnalysedAudio) -> bool:
    span = left.span & right.span
    if not (phrases := audio.get_speech(left, span)) or not audio.get_speech(right, span):
        return False
    if is_multitrack_pair(left, right) and not audio.is_dub(left):
        # Each microphone may be worn by a different actor, and record none of the other's lines.
        return not has_conflicting_offsets([*audio.get_offsets(left), *audio.get_offsets(right)])
    start, end = max(phrases, key=lambda phrase: phrase.duration)
    excerpt = Interval(start, min(end, start + _OPTIONS.max_excerpt_seconds))
    return (
        is_same_speech(audio.features, left.track_path, right.track_path, excerpt)
        and abs(_estimate_lag_frames(left, right, excerpt, audio.features))
        <= _OPTIONS.max_lag_frames
    )


def _estimate_lag_frames(
    left: MediaClip, right: MediaClip, excerpt: Interval[float], features: FeatureStore
) -> int:
    times, radius = get_frame_times(*excerpt), _OPTIONS.search_radius_frames
    padded_times = times[0] + np.arange(-radius, len(times) + radius) / FEATURE_RATE
    ratios = features.get_audio(left.track_path, left.span).sample_log_likelihood_ratios(times)
    agreements = compute_agreement_by_lag(
        compute_posteriors(ratios, features.calibration.acoustic),
        features.get_audio(right.track_path, right.span).sample_log_likelihood_ratios(padded_times),
    )
    return int(agreements.argmax()) - radius
