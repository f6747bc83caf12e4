"""The lip shape of each phone of a line (the paper's section 3.4).

Lip landmarks have shape (20, 2), with head pose removed, in units of the distance between the
outer eye corners.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from otio_vfa.core.rates import FEATURE_FRAMES_PER_VIDEO_FRAME, VIDEO_FRAME_RATE
from otio_vfa.core.timings import TimedPhone
from otio_vfa.language.phones import SILENCE, VISEMES
from otio_vfa.language.visemes import get_viseme

# Frames whose landmark variance is outside this range are outliers. The paper's limit of 200 pixels
# depends on a crop size that it does not give. Real lips lie between about 0.02 and 0.07.
_MIN_LANDMARK_VARIANCE, _MAX_LANDMARK_VARIANCE = 0.008, 0.12
_MIN_PAUSE_SECONDS = 0.05  # phones that are further apart are not neighbours
_MIN_FRAME_COUNT, _MIN_SPREAD = 5, 1e-4  # with less, lip motion cannot be measured
# The mean of samples at these times interpolates between the two nearest video frames.
_INTERPOLATION_SECONDS = (
    (np.arange(FEATURE_FRAMES_PER_VIDEO_FRAME) + 0.5) / FEATURE_FRAMES_PER_VIDEO_FRAME - 0.5
) / VIDEO_FRAME_RATE


@dataclass(frozen=True, eq=False)
class SpokenLine:
    """The phones of a line, and the face that they are compared with.

    Attributes:
        phones: In audio time.
        face: Identifies one face in one shot. Lines with the same face share a reference.
        sample_landmarks: Maps ascending video times to (frames, 20, 2) landmarks, which are zero
            where the face is unusable.
        offset_seconds: Audio time minus video time.
    """

    phones: Sequence[TimedPhone]
    language: str
    face: Hashable
    sample_landmarks: Callable[[np.ndarray], np.ndarray]
    offset_seconds: float = 0.0


@dataclass(frozen=True, eq=False)
class LipShape:
    """The centred lip landmarks of one phone, with the visemes before and after it."""

    viseme: str
    neighbours: tuple[str, str]
    landmarks: np.ndarray


@dataclass(frozen=True, eq=False)
class LipMotion:
    """A face's mean lip shape during speech, and its landmarks' mean distance from that shape.

    Both come from every frame of the speech, so they do not depend on which phone is where.
    """

    mean_shape: np.ndarray
    spread: float  # the normalizer r of equation 1

    @classmethod
    def from_lines(cls, lines: Sequence[SpokenLine]) -> Self | None:
        """Measure the face of `lines`. Return None if it is hardly visible or is frozen."""
        frame_indices = {index for line in lines for index in _iter_speech_frames(line)}
        times = (np.array(sorted(frame_indices)) + 0.5) / VIDEO_FRAME_RATE
        landmarks, is_valid = centre_landmarks(lines[0].sample_landmarks(times))
        if len(frames := landmarks[is_valid]) < _MIN_FRAME_COUNT:
            return None
        mean_shape = frames.mean(axis=0)
        spread = float(np.linalg.norm(frames - mean_shape, axis=2).mean())
        return cls(mean_shape, spread) if spread > _MIN_SPREAD else None

    def normalize_landmarks(self, landmarks: np.ndarray) -> np.ndarray:
        return (landmarks - self.mean_shape) / self.spread


def centre_landmarks(landmarks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `landmarks` (..., 20, 2) centred on the lips, and the mask of valid frames."""
    centred = landmarks - landmarks.mean(axis=-2, keepdims=True)
    variances = centred.var(axis=-2).sum(axis=-1)
    return centred, (variances > _MIN_LANDMARK_VARIANCE) & (variances < _MAX_LANDMARK_VARIANCE)


def extract_lip_shapes(line: SpokenLine, lip_lead_seconds: float) -> list[LipShape]:
    """Return a shape for each phone that is visible `lip_lead_seconds` before its midpoint."""
    phones = sorted(line.phones, key=lambda phone: phone.start + phone.end)
    visemes = [get_viseme(phone.ipa, line.language) for phone in phones]
    times = np.array([(phone.start + phone.end) / 2 for phone in phones])
    times = times - line.offset_seconds - lip_lead_seconds
    samples, is_valid = centre_landmarks(
        np.stack([line.sample_landmarks(times + shift) for shift in _INTERPOLATION_SECONDS], axis=1)
    )

    def get_neighbour(index: int, step: int) -> str:
        if 0 <= index + step < len(phones):
            earlier, later = (phones[position] for position in sorted((index, index + step)))
            if later.start - earlier.end < _MIN_PAUSE_SECONDS:
                return visemes[index + step] or VISEMES[SILENCE]
        return VISEMES[SILENCE]

    return [
        LipShape(
            viseme,
            (get_neighbour(index, -1), get_neighbour(index, 1)),
            samples[index].mean(axis=0),
        )
        for index, viseme in enumerate(visemes)
        if viseme and is_valid[index].all()
    ]


def _iter_speech_frames(line: SpokenLine) -> Iterator[int]:
    """Yield the index of every video frame that overlaps a phone of `line`."""
    for phone in line.phones:
        yield from range(
            math.floor((phone.start - line.offset_seconds) * VIDEO_FRAME_RATE),
            math.ceil((phone.end - line.offset_seconds) * VIDEO_FRAME_RATE),
        )
