"""One track's phrases, split at the cuts into segments, each with the face that speaks it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from otio_vfa.alignment.calibration import Calibration, LipCalibration
from otio_vfa.alignment.states import decode_states, find_runs
from otio_vfa.core.interval import Interval
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.core.reasons import Reason, ReasonCode
from otio_vfa.core.sync_results import Offset, SpeakerVisibility
from otio_vfa.dialogue.agreement import (
    compute_agreement,
    compute_agreement_by_lag,
    compute_posteriors,
)
from otio_vfa.dialogue.offsets import OffsetMap
from otio_vfa.dialogue.recordings import fit_lip_offset_map, get_recording_intervals
from otio_vfa.dialogue.shots import (
    SPEAKING_OPTIONS,
    Shot,
    get_visibility_mask,
    is_moving,
    is_speaking,
    split_at_cuts,
)
from otio_vfa.dialogue.tracks import TrackInfo
from otio_vfa.faces.landmarks import SCALE, YAW
from otio_vfa.faces.usability import (
    get_rejection_reason,
    get_uncertainty_reason,
    is_frontal_close_up,
)
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import AudioTrack, LipTrack, get_frame_times
from otio_vfa.language.phones import SILENCE


@dataclass(frozen=True)
class SegmentationOptions:
    max_line_seconds: float = 8.0
    min_segment_seconds: float = 0.15  # a shorter part of a phrase is dropped
    max_lag_frames: int = 3  # of a line from a likely offset
    max_uncertain_lag_frames: int = 10  # of a line from zero offset, otherwise
    block_frames: int = 10  # that are assigned to one face together
    speaker_change_cost: float = 5.0  # in log odds, within a phrase
    hidden_face_agreement: float = -0.3  # per frame in which the face is not visible


_OPTIONS = SegmentationOptions()
_NO_VIDEO = Reason(ReasonCode.NO_VIDEO, "There is no picture here.")
_NO_FACE = Reason(ReasonCode.NO_FACE, "No face is in view for most of the line.")
_TOO_SHORT = Reason(ReasonCode.SEGMENT_TOO_SHORT, "Too little of the line is in this shot.")
_UNREADABLE_MOUTH = Reason(ReasonCode.FACE_UNUSABLE, "A mouth moves, but cannot be read.")
_OFF_SCREEN = Reason(
    ReasonCode.OFF_SCREEN, "Nobody in view speaks this: a listener, a cutaway or voice-over."
)


@dataclass(frozen=True)
class SpeakerSegment:
    """Part of a phrase. Its times are the audio's, and its video is `offset_seconds` earlier."""

    start: float
    end: float
    offset_seconds: float
    shot: Shot | None
    visibility: SpeakerVisibility
    reason: str | None = None  # why it is not on screen, or would not be if its mismatch is excused
    face: LipTrack | None = None
    agreement: float | None = None
    is_mismatched: bool = False  # a face on screen speaks other phones
    confidence_factor: float = 1.0  # under 1 at an uncertain offset, where agreement may be random

    @property
    def duration(self) -> float:
        return self.end - self.start

    @property
    def audio_interval(self) -> Interval[float]:
        return Interval(self.start, self.end)

    @property
    def follows_lips(self) -> bool:
        return self.visibility == "on screen" and not self.is_mismatched


@dataclass(frozen=True)
class TrackMap:
    phrases: list[Interval[float]]
    segments: list[SpeakerSegment]
    offset_maps: list[OffsetMap]  # one for each recording that has speech

    @property
    def offsets(self) -> list[Offset]:
        return [offset for offset_map in self.offset_maps for offset in offset_map.offsets]


def map_track(features: FeatureStore, track: TrackInfo, shots: IntervalIndex[Shot]) -> TrackMap:
    """Return the phrases of `track`, its offsets, and its segments among the faces in `shots`."""
    track_path, track_map = track.track_path, TrackMap([], [], [])
    for recording in get_recording_intervals(features.audio_tracks[track_path]):
        if not (phrases := track.get_phrases(recording)):
            continue
        offset_map = fit_lip_offset_map(features, track_path, recording, phrases, shots)
        segmenter = _PhraseSegmenter(
            features.get_audio(track_path, recording), shots, features.calibration
        )
        track_map.phrases.extend(phrases)
        track_map.segments.extend(
            segment
            for phrase in phrases
            for offset in offset_map.offsets
            for segment in segmenter.iter_segments(phrase, offset)
        )
        track_map.offset_maps.append(offset_map)
    return track_map


@dataclass(frozen=True)
class _PhraseSegmenter:
    audio: AudioTrack
    shots: IntervalIndex[Shot]
    calibration: Calibration

    def iter_segments(self, phrase: Interval[float], offset: Offset) -> Iterator[SpeakerSegment]:
        if not (covered := phrase & Interval(offset.start, offset.end)).duration:
            return
        is_likely = offset.is_likely
        confidence_factor = min(0.5 + offset.confidence, 1)
        for start, end in self._split_long_phrase(*covered):
            offset_seconds = offset.get_offset_at((start + end) / 2) if is_likely else 0.0
            for video, shot in split_at_cuts(
                self.shots, start - offset_seconds, end - offset_seconds
            ):
                if video.duration >= _OPTIONS.min_segment_seconds:
                    audio = Interval(video.start + offset_seconds, video.end + offset_seconds)
                    line = SpeakerSegment(
                        *audio,
                        offset_seconds,
                        shot,
                        "off screen",
                        confidence_factor=confidence_factor,
                    )
                    yield from self._split_by_speaker(line, is_likely)

    def _split_long_phrase(self, start: float, end: float) -> list[Interval[float]]:
        """Split a phrase recursively at its most silent frame, until every part is short enough."""
        if end - start <= _OPTIONS.max_line_seconds:
            return [Interval(start, end)]
        min_part_seconds = _OPTIONS.max_line_seconds / 4
        times = get_frame_times(start + min_part_seconds, end - min_part_seconds)
        silence = np.convolve(
            self.audio.sample_log_likelihood_ratios(times)[:, SILENCE], np.hanning(21), "same"
        )
        boundary = float(times[silence.argmax()])
        return self._split_long_phrase(start, boundary) + self._split_long_phrase(boundary, end)

    def _split_by_speaker(self, line: SpeakerSegment, is_likely: bool) -> Iterator[SpeakerSegment]:
        if not line.shot or not line.shot.faces:
            yield self._classify_unmatched(line, [], [])
            return
        lip_calibration = self.calibration.lips
        max_lag = _OPTIONS.max_lag_frames if is_likely else _OPTIONS.max_uncertain_lag_frames
        times = get_frame_times(line.start, line.end)
        audio_posteriors = compute_posteriors(
            self.audio.sample_log_likelihood_ratios(times), self.calibration.acoustic
        )
        padded_times = (
            times[0]
            - line.offset_seconds
            + np.arange(-max_lag, len(times) + max_lag) / FEATURE_RATE
        )
        face_ratios = [
            crop_at_best_lag(audio_posteriors, face.sample_log_likelihood_ratios(padded_times))
            for face in line.shot.faces
        ]
        face_agreements = [compute_agreement(audio_posteriors, ratios) for ratios in face_ratios]
        gains = [
            compute_speaker_gains(agreements, ratios, lip_calibration)
            for ratios, agreements in zip(face_ratios, face_agreements, strict=True)
        ]
        block_gains = np.add.reduceat(
            np.column_stack([*gains, np.zeros(len(times))]),
            np.arange(0, len(times), _OPTIONS.block_frames),
        )
        # Without a confident offset, some part of any audio would agree at random.
        costs = np.full(len(block_gains), _OPTIONS.speaker_change_cost if is_likely else np.inf)
        block_states, _ = decode_states(lip_calibration.frame_weight * block_gains, costs)
        states = block_states.repeat(_OPTIONS.block_frames)[: len(times)]
        for run in find_runs(states):
            start, end = (
                line.start + line.duration * index / len(times) for index in (run.start, run.stop)
            )
            segment, state = replace(line, start=start, end=end), states[run.start]
            if state < len(face_ratios) and segment.duration >= SPEAKING_OPTIONS.min_line_seconds:
                yield _mark_on_screen(
                    segment,
                    line.shot.faces[state],
                    face_ratios[state][run],
                    face_agreements[state][run],
                )
            else:
                yield self._classify_unmatched(
                    segment,
                    [ratios[run] for ratios in face_ratios],
                    [agreements[run] for agreements in face_agreements],
                )

    def _classify_unmatched(
        self,
        segment: SpeakerSegment,
        face_ratios: list[np.ndarray],
        face_agreements: list[np.ndarray],
    ) -> SpeakerSegment:
        """Return `segment`, which follows no face, with its visibility and the reason."""
        if not segment.shot:
            return replace(segment, reason=_NO_VIDEO)
        times = get_frame_times(
            segment.start - segment.offset_seconds, segment.end - segment.offset_seconds
        )
        face_poses = [face.sample_poses(times) for face in segment.shot.faces]
        visible_poses = [
            poses[poses[:, SCALE] > 0]
            for poses in face_poses
            if np.mean(poses[:, SCALE] > 0) >= 0.5
        ]
        if not visible_poses:
            return replace(segment, reason=_NO_FACE)
        if segment.duration < SPEAKING_OPTIONS.min_line_seconds:
            return replace(segment, visibility="not visible", reason=_TOO_SHORT)
        speaking, moving, uncertainties = [], [], []
        for face, poses, ratios, agreements in zip(
            segment.shot.faces, face_poses, face_ratios, face_agreements, strict=True
        ):
            candidate = _mark_on_screen(segment, face, ratios, agreements)
            if is_speaking(ratios, self.calibration.lips):
                uncertainties.append(get_uncertainty_reason(poses[:, SCALE], poses[:, YAW]))
                speaking += [] if uncertainties[-1] else [replace(candidate, reason=_OFF_SCREEN)]
            elif is_moving(ratios) and is_frontal_close_up(poses[:, SCALE], poses[:, YAW]):
                moving.append(replace(candidate, reason=_UNREADABLE_MOUTH))
        if candidates := speaking or moving:
            best_candidate = max(candidates, key=lambda candidate: candidate.agreement or 0)
            return replace(best_candidate, is_mismatched=True)
        rejections = (
            get_rejection_reason(poses[:, SCALE], poses[:, YAW]) for poses in visible_poses
        )
        if defect := next(filter(None, [*uncertainties, *rejections]), None):
            reason = Reason(ReasonCode.FACE_UNUSABLE, f"The face is {defect}.")
            return replace(segment, visibility="not visible", reason=reason)
        if any(map(is_moving, face_ratios)):
            return replace(segment, visibility="not visible", reason=_UNREADABLE_MOUTH)
        return replace(segment, reason=_OFF_SCREEN)


def compute_speaker_gains(
    agreements: np.ndarray, ratios: np.ndarray, calibration: LipCalibration
) -> np.ndarray:
    """Return each frame's evidence that the face with lip `ratios` speaks. Zero is neutral."""
    neutral_agreement = -calibration.sync.bias / calibration.sync.slopes[0]
    return np.where(
        get_visibility_mask(ratios), agreements - neutral_agreement, _OPTIONS.hidden_face_agreement
    )


def crop_at_best_lag(audio_posteriors: np.ndarray, padded_ratios: np.ndarray) -> np.ndarray:
    """Return the frames of the longer `padded_ratios` that agree best with `audio_posteriors`."""
    start_index = int(compute_agreement_by_lag(audio_posteriors, padded_ratios)[::-1].argmax())
    return padded_ratios[start_index : start_index + len(audio_posteriors)]


def _mark_on_screen(
    segment: SpeakerSegment, face: LipTrack, ratios: np.ndarray, agreements: np.ndarray
) -> SpeakerSegment:
    mean = float(agreements.sum() / max(get_visibility_mask(ratios).sum(), 1))
    return replace(segment, visibility="on screen", face=face, agreement=mean)


def clear_mismatch(segment: SpeakerSegment) -> SpeakerSegment:
    """Return the mismatched `segment` without its face, which does not belong to this audio."""
    if segment.reason is _UNREADABLE_MOUTH:
        segment = replace(segment, visibility="not visible", agreement=None)
    else:
        segment = replace(segment, visibility="off screen")
    return replace(segment, face=None, is_mismatched=False)
