"""The track of one face in one shot: its stabilized mouth crops and its gaps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from otio_vfa.faces.landmarks import (
    LEFT_CORNER,
    NOSE_BASE,
    RIGHT_CORNER,
    Face,
    FaceEngine,
    compute_face_scale,
    compute_roll_radians,
    compute_yaw_degrees,
)
from otio_vfa.faces.occlusion import detect_occlusion
from otio_vfa.faces.options import TrackOptions
from otio_vfa.media.frame import BaseFrame, make_square_transform


@dataclass(frozen=True)
class TrackChunk:
    """Consecutive frames of one face track. A long track is emitted as several chunks, in order.

    Attributes:
        track_id: Identifies the track within the video range.
        start_frame: Index of the chunk's first frame in the video range.
        crops: (frames, size, size) uint8 mouth crops.
        landmarks: (frames, 28, 3) in display pixels.
        gap_indices: Frames of the chunk in which the mouth is not visible. Their crops and
            landmarks are copies from a frame in which it is.
    """

    track_id: int
    start_frame: int
    crops: np.ndarray
    landmarks: np.ndarray
    gap_indices: tuple[int, ...] = ()


class _BufferedFrame(NamedTuple):
    crop: np.ndarray
    landmarks: np.ndarray
    is_gap: bool


class FaceTrack:
    """Buffers the mouth crops of one face, and emits them in chunks.

    Args:
        track_id: Copied to each chunk.
        start_frame: Index of `frame` in the video range.
        frame: The first frame of the track.
        face: The face in `frame`.
        crop_size: Side of the mouth crops, in pixels.
        options: Track parameters.

    Attributes:
        face: The most recent visible face.
        missed_frames: Number of frames since the face was last visible.
    """

    def __init__(
        self,
        track_id: int,
        start_frame: int,
        frame: BaseFrame,
        face: Face,
        crop_size: int,
        options: TrackOptions,
    ) -> None:
        self._track_id, self._start_frame = track_id, start_frame
        self._crop_size, self._options = crop_size, options
        self._scale = float(compute_face_scale(face.landmarks))
        self._roll_radians = compute_roll_radians(face.landmarks)
        self._buffer: list[_BufferedFrame] = []
        self._reused_frames = 0
        self.face = face
        self.missed_frames = 0
        self.add_frame(frame, face)

    def locate_face(self, frame: BaseFrame, engine: FaceEngine) -> Face | None:
        """Return the face in the next `frame`, or None. `engine` is not run for an unchanged mouth."""
        options = self._options
        if not self.missed_frames and self._reused_frames < options.max_reuse_frames:
            thumbnail = frame.crop_luma(self._crop_transform, options.thumbnail_pixels)
            change = _compute_deviation(thumbnail - self._thumbnail)
            if change < options.max_reuse_change_ratio * _compute_deviation(self._thumbnail):
                return self.face
        return engine.track_face(frame, self.face)

    def add_frame(self, frame: BaseFrame, face: Face | None) -> None:
        """Append `frame` to the track. `face` is None if it is not visible in `frame`."""
        if face is None:
            self.missed_frames += 1
            return
        if self._buffer and face is self.face:
            self._reused_frames += 1
        else:
            self.face, self._reused_frames = face, 0
            self._crop_transform = self._smooth_crop_transform(face.landmarks)
            thumbnail = frame.crop_luma(self._crop_transform, self._options.thumbnail_pixels)
            self._thumbnail = thumbnail.astype(np.float32)
        self._buffer += [self._buffer[-1]._replace(is_gap=True) for _ in range(self.missed_frames)]
        crop = frame.crop_luma(self._crop_transform, self._crop_size)
        self._buffer.append(_BufferedFrame(crop, face.landmarks, is_gap=False))
        self.missed_frames = 0

    def emit_full_chunk(self) -> Iterator[TrackChunk]:
        """Yield the oldest chunk if two are buffered."""
        # Retaining one chunk makes the track's last chunk long enough to have a useful mean.
        if len(self._buffer) >= 2 * self._options.chunk_frames:
            yield self._pop_chunk(self._options.chunk_frames)

    def flush(self) -> Iterator[TrackChunk]:
        """Yield the buffered frames as the last chunk, unless too few of them are visible."""
        if sum(not frame.is_gap for frame in self._buffer) >= self._options.min_track_frames:
            yield self._pop_chunk(len(self._buffer))

    def _smooth_crop_transform(self, landmarks: np.ndarray) -> np.ndarray:
        """Update the moving averages of scale and roll, and return the mouth's crop transform."""
        weight = self._options.smoothing_weight
        self._scale += weight * (float(compute_face_scale(landmarks)) - self._scale)
        self._roll_radians += weight * (compute_roll_radians(landmarks) - self._roll_radians)
        # The crop is anchored between the nose and the mouth corners, so jaw motion stays visible.
        (left_x, left_y, _), (right_x, right_y, _), (nose_x, nose_y, _) = (
            landmarks[index].tolist() for index in (LEFT_CORNER, RIGHT_CORNER, NOSE_BASE)
        )
        drop = 0.17 * self._scale
        centre = (
            (left_x + right_x) / 4 + nose_x / 2 - drop * math.sin(self._roll_radians),
            (left_y + right_y) / 4 + nose_y / 2 + drop * math.cos(self._roll_radians),
        )
        side = self._options.crop_side_face_scales * self._scale
        return make_square_transform(centre, side, self._roll_radians)

    def _pop_chunk(self, frame_count: int) -> TrackChunk:
        crops, landmarks, is_gap = map(np.array, zip(*self._buffer[:frame_count], strict=True))
        yaw = compute_yaw_degrees(landmarks[~is_gap])
        is_gap[~is_gap] = detect_occlusion(crops[~is_gap], yaw, self._options.occlusion)
        # An occluder also covers part of the mouth one frame earlier and one frame later.
        is_gap = np.convolve(is_gap, np.ones(3), "same") > 0
        # A gap repeats the previous visible frame, or the first one if it starts the chunk.
        indices = np.maximum.accumulate(np.where(is_gap, is_gap.argmin(), np.arange(frame_count)))
        chunk = TrackChunk(
            self._track_id,
            self._start_frame,
            crops[indices],
            landmarks[indices].astype(np.float32),
            tuple(np.flatnonzero(is_gap).tolist()),
        )
        del self._buffer[:frame_count]
        self._start_frame += frame_count
        return chunk


def _compute_deviation(image: np.ndarray) -> float:
    """Return `image.std()`, in a tenth of its time for a thumbnail."""
    return cv2.meanStdDev(image)[1].item()
