"""Frame-by-frame comparison of reference phrases with the dub phrases paired with them."""

from bisect import bisect
from dataclasses import dataclass
from typing import Self

import numpy as np

from otio_vfa.alignment.calibration import LipCalibration
from otio_vfa.core.interval import Interval, compute_extent
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.dialogue.reference_speech import ReferenceSpeech
from otio_vfa.dialogue.segments import SpeakerSegment
from otio_vfa.dialogue.speech import convert_intervals_to_mask, mask_to_intervals
from otio_vfa.faces.landmarks import SCALE
from otio_vfa.faces.usability import MIN_DETAILED_FACE_SCALE_PIXELS, MIN_FACE_SCALE_PIXELS
from otio_vfa.features.tracks import get_frame_times
from otio_vfa.language.phones import SILENCE
from otio_vfa.sync.pairing import PhrasePair

# The time for which the dub or the reference may speak alone without counting as a mismatch.
MISMATCH_TOLERANCE_SECONDS = 0.25


@dataclass(frozen=True)
class PhrasePairComparison:
    """A phrase pair sampled at `times`, in timeline seconds. All arrays have shape (frames,)."""

    pair: PhrasePair
    segments: list[SpeakerSegment]  # of the reference phrases
    interval: Interval[float]
    times: np.ndarray
    is_reference_only: np.ndarray  # the reference speaks, and the dub does not within the tolerance
    is_dub_only: np.ndarray  # the converse
    visibility: np.ndarray  # of the speaker's mouth, from 0 to 1
    is_mouth_at_rest: np.ndarray  # that mouth is visible and not speaking
    is_truncated: bool  # the video ends here, so the dub phrase may continue beyond it

    @classmethod
    def from_pair(
        cls,
        pair: PhrasePair,
        reference: ReferenceSpeech,
        dub_phrases: list[Interval[float]],
        calibration: LipCalibration,
    ) -> Self:
        """Compare the two sides of `pair`. `dub_phrases` are all of the dub's, in time order."""
        interval = compute_extent([*pair.reference, *pair.dub])
        times = get_frame_times(*interval)
        segments = reference.get_segments(*compute_extent(pair.reference)) if pair.reference else []
        speakers = reference.find_visible_speakers(interval)
        visibility, is_at_rest = _sample_mouths(speakers, times, calibration)
        faceless_intervals = (segment.audio_interval for segment in segments if not segment.face)
        visibility *= ~convert_intervals_to_mask(faceless_intervals, times)
        return cls(
            pair=pair,
            segments=segments,
            interval=interval,
            times=times,
            is_reference_only=convert_intervals_to_mask(pair.reference, times)
            & ~_is_near(dub_phrases, times),
            is_dub_only=convert_intervals_to_mask(pair.dub, times)
            & ~_is_near(reference.phrases, times),
            visibility=visibility,
            is_mouth_at_rest=is_at_rest & (visibility > 0),
            is_truncated=interval.end > reference.video_end - MISMATCH_TOLERANCE_SECONDS,
        )

    def get_intervals(self, mask: np.ndarray, min_seconds: float = 0.0) -> list[Interval[float]]:
        """Return the runs of `mask` that last at least `min_seconds`."""
        intervals = mask_to_intervals(mask, self.interval.start)
        return [interval for interval in intervals if interval.duration >= min_seconds]

    def get_mask(self, interval: Interval[float]) -> np.ndarray:
        return convert_intervals_to_mask([interval], self.times)

    def measure_mismatch(self, interval: Interval[float]) -> float:
        """Return the seconds of `interval` in which only one side speaks, weighted by visibility."""
        is_mismatched = self.get_mask(interval) & (self.is_reference_only | self.is_dub_only)
        return float(self.visibility[is_mismatched].sum()) / FEATURE_RATE


def _sample_mouths(
    segments: list[SpeakerSegment], times: np.ndarray, calibration: LipCalibration
) -> tuple[np.ndarray, np.ndarray]:
    """Return the maximum mouth visibility at `times`, and where all visible mouths are at rest."""
    visibility, is_at_rest = np.zeros(len(times)), np.ones(len(times), bool)
    for segment in segments:
        if segment.face:
            silence = segment.face.sample_log_likelihood_ratios(times - segment.offset_seconds)[
                :, SILENCE
            ]
            scales = segment.face.sample_poses(times - segment.offset_seconds)[:, SCALE]
            size_weights = np.interp(
                scales, (MIN_FACE_SCALE_PIXELS, MIN_DETAILED_FACE_SCALE_PIXELS), (0.5, 1)
            )
            visibility = np.maximum(visibility, size_weights * (silence != 0))
            is_at_rest &= (silence > calibration.min_rest_silence_ratio) | (silence == 0)
    return visibility, is_at_rest


def _is_near(phrases: list[Interval[float]], times: np.ndarray) -> np.ndarray:
    """Return a mask of the `times` that are within the tolerance of one of `phrases`."""
    start_index, end_index = (
        bisect(phrases, (time, time)) for time in (times[0] - 1, times[-1] + 1)
    )
    return convert_intervals_to_mask(
        phrases[max(start_index - 1, 0) : end_index], times, MISMATCH_TOLERANCE_SECONDS
    )
