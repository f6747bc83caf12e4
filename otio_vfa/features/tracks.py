"""Features laid out in time across cuts, and sampled at arbitrary times."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from operator import attrgetter

import numpy as np

from otio_vfa.alignment.scores import COLUMN_COUNT, Weighting
from otio_vfa.core.edit_list import MediaClip, TimeMap
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.core.rates import FEATURE_RATE, VIDEO_FRAME_RATE, round_to_frame
from otio_vfa.faces.landmarks import LIP_LANDMARK_COUNT
from otio_vfa.features.records import AudioFeatures, FaceFeatures
from otio_vfa.features.spectrum import BAND_COUNT, HASH_BYTES

_ROUNDING_FRAMES = 1e-6  # makes times on frame boundaries all round the same way


@dataclass(frozen=True)
class TrackSegment[Record]:
    """One chunk of audio, or one tracked face, in a track."""

    clip: MediaClip
    origin: float  # the track time of the arrays' first frame
    speed: Fraction  # source seconds per track second
    load: Callable[[], Record]


class FeatureTrack[Record: (AudioFeatures, FaceFeatures)](IntervalIndex[TrackSegment[Record]]):
    """Each sampling method takes ascending `times`, and returns zeros where the track is empty."""

    def sample_log_likelihood_ratios(self, times: np.ndarray) -> np.ndarray:
        """Return the log-likelihood ratios at `times`."""
        return self._sample(
            attrgetter("log_likelihood_ratios"), FEATURE_RATE, times, (COLUMN_COUNT - 1,)
        )

    def sample_scores(self, times: np.ndarray, weighting: Weighting) -> np.ndarray:
        """Return the weighted alignment scores at `times`, or zeros where there are no features."""
        ratios = self.sample_log_likelihood_ratios(times)
        return weighting.compute_scores(ratios) * (ratios[:, :1] != 0)

    def _sample(
        self,
        get_array: Callable[[Record], np.ndarray],
        frame_rate: int,
        times: np.ndarray,
        shape: tuple[int, ...],
    ) -> np.ndarray:
        frames = np.zeros((len(times), *shape), np.float32)
        for span, segment in (
            self.find_overlapping(times[0], times[-1] + 1e-9) if len(times) else ()
        ):
            inside = slice(*np.searchsorted(times, [float(span.start), float(span.end)]))
            index = (times[inside] - segment.origin) * float(segment.speed) * frame_rate
            if len(array := get_array(segment.load())):
                index = (index + _ROUNDING_FRAMES).astype(int)
                frames[inside] = array[index.clip(0, len(array) - 1)]
        return frames


class AudioTrack(FeatureTrack[AudioFeatures]):
    def sample_levels_db(self, times: np.ndarray) -> np.ndarray:
        return self._sample(lambda audio: audio.levels_db, FEATURE_RATE, times, ())

    def sample_band_levels_db(self, times: np.ndarray) -> np.ndarray:
        return self._sample(lambda audio: audio.band_levels_db, FEATURE_RATE, times, (BAND_COUNT,))

    def sample_hash_signs(self, times: np.ndarray) -> np.ndarray:
        """Return the bits of the spectral hashes as 1 and -1, or zeros in digital silence."""
        hashes = self._sample(
            lambda audio: audio.spectral_hashes, FEATURE_RATE, times, (HASH_BYTES,)
        ).astype(np.uint8)
        return (2 * np.unpackbits(hashes, axis=1).astype(np.int8) - 1) * hashes.any(axis=1)[:, None]


class LipTrack(FeatureTrack[FaceFeatures]):
    """One face at a time."""

    def sample_poses(self, times: np.ndarray) -> np.ndarray:
        return self._sample(lambda face: face.poses, VIDEO_FRAME_RATE, times, (4,))

    def sample_lip_landmarks(self, times: np.ndarray) -> np.ndarray:
        return self._sample(
            lambda face: face.lip_landmarks, VIDEO_FRAME_RATE, times, (LIP_LANDMARK_COUNT, 2)
        )

    def sample_embeddings(self, times: np.ndarray) -> np.ndarray:
        """The lip model must be one that stores embeddings."""
        get_embeddings = attrgetter("embeddings")
        shape = get_embeddings(self.entries[0][1].load()).shape[1:]
        return self._sample(get_embeddings, VIDEO_FRAME_RATE, times, shape)


def count_feature_frames(time_map: TimeMap) -> int:
    """Return the number of feature frames of source media that `time_map` plays."""
    return round_to_frame(time_map.span.duration * time_map.speed, FEATURE_RATE)


def map_frame_times(time_map: TimeMap, start: int, end: int) -> np.ndarray:
    """Return the timeline times of the midpoints of feature frames [`start`, `end`) of `time_map`."""
    return float(time_map.span.start) + (np.arange(start, end) + 0.5) / float(
        FEATURE_RATE * time_map.speed
    )


def snap_to_source_frame(time_map: TimeMap, time: float) -> Fraction:
    """Return the timeline time of the source's feature frame boundary that is sampled at `time`.

    Times that were measured on the timeline's frames then survive a move by any amount.
    """
    position = time_map.to_source_time(time) * FEATURE_RATE + Fraction(_ROUNDING_FRAMES)
    return time_map.to_timeline_time(Fraction(round_to_frame(position, 1), FEATURE_RATE))


def get_frame_times(start: float, end: float) -> np.ndarray:
    """Return the midpoints of the feature frames from `start` to `end` seconds; at least one."""
    return np.arange(
        start + 0.5 / FEATURE_RATE, max(end, start + 1 / FEATURE_RATE), 1 / FEATURE_RATE
    )
