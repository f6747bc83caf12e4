"""Version 1 of the PhoVis distance, for ratings models that were fitted on it. It must not change.

A phone's shape is the maximum of its frames as the audio is placed, a viseme's reference is the
median of its shapes, and r is the longer side of the reference's bounding box.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from otio_vfa.core.rates import VIDEO_FRAME_RATE
from otio_vfa.language.visemes import VISEME_SETS, get_viseme
from otio_vfa.sync.phovis.lip_shapes import SpokenLine, centre_landmarks
from otio_vfa.sync.phovis.metrics import METRICS

LEGACY_DISTANCE_VERSION = 1


class LegacyDistanceScorer:
    """Has the interface of `DistanceScorer`, but ignores each line's `offset_seconds`."""

    def __init__(self, viseme_set: str, metric: str) -> None:
        self._visemes, self._metric = VISEME_SETS[viseme_set], METRICS[metric]
        # For each face, each viseme's shapes, sorted in each coordinate.
        self._references: dict[Hashable, dict[str, np.ndarray]] = {}

    def compute_distances(
        self, lines: Sequence[SpokenLine], is_original: bool
    ) -> list[tuple[float, ...]]:
        shapes_by_line = {line: list(self._iter_shapes(line)) for line in lines}
        if is_original:
            shapes_by_face: dict[Hashable, dict[str, list[np.ndarray]]] = {
                line.face: defaultdict(list) for line in lines
            }
            for line, shapes in shapes_by_line.items():
                for viseme, landmarks in shapes:
                    shapes_by_face[line.face][viseme].append(landmarks)
            for face, by_viseme in shapes_by_face.items():
                self._references[face] = {
                    viseme: np.sort(samples, axis=0) for viseme, samples in by_viseme.items()
                }
        return [
            tuple(self._iter_distances(shapes_by_line[line], line.face, is_original))
            for line in lines
        ]

    def _iter_shapes(self, line: SpokenLine) -> Iterator[tuple[str, np.ndarray]]:
        for phone in line.phones:
            if (viseme := get_viseme(phone.ipa, line.language)) and viseme in self._visemes:
                duration = phone.end - phone.start
                frame_count = max(round(duration * VIDEO_FRAME_RATE), 1)
                times = phone.start + (np.arange(frame_count) + 0.5) * duration / frame_count
                landmarks, is_valid = centre_landmarks(line.sample_landmarks(times))
                if is_valid.any():
                    yield viseme, landmarks[is_valid].max(axis=0)

    def _iter_distances(
        self, shapes: Sequence[tuple[str, np.ndarray]], face: Hashable, is_in_reference: bool
    ) -> Iterator[float]:
        for viseme, landmarks in shapes:
            samples = self._references.get(face, {}).get(viseme, np.zeros(0))
            if count := len(samples) - is_in_reference:
                indices = np.array([(count - 1) // 2, count // 2])
                middles = samples[indices]
                if is_in_reference:  # removing a value lowers the index of every value above it
                    middles = np.where(middles < landmarks, middles, samples[indices + 1])
                median = middles.mean(axis=0)
                normalizer = np.ptp(median, axis=0).max()
                yield self._metric(landmarks / normalizer, median / normalizer)
