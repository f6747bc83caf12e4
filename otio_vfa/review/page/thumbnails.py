"""A row's still images, and the regions in which the player shows its speaker."""

import base64
from typing import Any

import cv2
import numpy as np

from otio_vfa.core.rates import VIDEO_FRAME_RATE
from otio_vfa.faces.landmarks import SCALE
from otio_vfa.media.frame import Frame, make_square_transform
from otio_vfa.review.page.encoding import Size
from otio_vfa.review.page.speaker import SpeakerTrack

_POSTER_PIXELS, _MOUTH_PIXELS, _MOUTH_COUNT = 132, 56, 3


class ThumbnailCollector:
    """Takes what it needs from the timeline frames `frame_indices`, in any order and any thread."""

    def __init__(self, speaker: SpeakerTrack, with_images: bool) -> None:
        self._speaker = speaker
        visible_indices = np.flatnonzero(speaker.poses[:, SCALE])
        samples = np.linspace(0, len(visible_indices), _MOUTH_COUNT + 2)[1:-1].astype(int)
        mouth_indices = visible_indices[samples].tolist() if len(visible_indices) else []
        poster_index = (
            mouth_indices[_MOUTH_COUNT // 2] if mouth_indices else len(speaker.poses) // 2
        )
        self._mouth_indices = mouth_indices if with_images else []
        self._poster_indices = [poster_index] if with_images else []
        self._shot_start_indices = np.unique(speaker.shots, return_index=True)[1].tolist()
        self._regions: dict[int, list[float] | None] = {}
        self._mouths: dict[int, str] = {}
        self._poster: str | None = None

    @property
    def frame_indices(self) -> set[int]:
        indices = [*self._shot_start_indices, *self._mouth_indices, *self._poster_indices]
        return {self._speaker.frames[index] for index in indices}

    def add_frame(self, frame_index: int, frame: Frame, video_size: Size) -> None:
        """`video_size` is that of the page's video, in which `frame` is centred."""
        index = frame_index - self._speaker.frames.start
        poses, size = self._speaker.get_shot_poses(index), np.array([frame.width, frame.height])
        centre, side = _compute_region(size, poses)
        if index in self._shot_start_indices:
            scale = (video_size / size).min()
            region = scale * np.array([*(centre - size / 2), side])
            self._regions[index] = region.round(1).tolist() if len(poses) else None
        if index in self._poster_indices:
            self._poster = _encode_square(frame, centre, side, _POSTER_PIXELS)
        if index in self._mouth_indices:
            x, y, scale = self._speaker.poses[index]
            centre = np.array([x, y + 0.05 * scale])
            self._mouths[index] = _encode_square(frame, centre, scale, _MOUTH_PIXELS)

    def serialize(self) -> dict[str, Any]:
        """Each region is a square's centre, from the video's, and its side, from a time onward."""
        return {
            "regions": [
                [index / VIDEO_FRAME_RATE, region]
                for index, region in sorted(self._regions.items())
            ],
            "poster": self._poster,
            "mouths": [
                [(index + 0.5) / VIDEO_FRAME_RATE, uri]
                for index, uri in sorted(self._mouths.items())
            ],
        }


def _compute_region(size: np.ndarray, poses: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the centre and side of a square around all `poses`, or around the frame if none."""
    if not len(poses):
        return size / 2, size.max()
    scale, low, high = np.median(poses[:, SCALE]), poses.min(axis=0)[:2], poses.max(axis=0)[:2]
    travel = (high - low).max()
    side = max(min(3.4 * scale + travel, size.min()), min(1.5 * scale + travel, size.max()))
    half = np.minimum(side, size) / 2
    return np.clip((low + high) / 2 - [0, 0.5 * scale], half, size - half), side


def _encode_square(frame: Frame, centre: np.ndarray, side: float, pixels: int) -> str:
    """Return a region of `frame` as the data URI of a JPEG image."""
    supersampled = frame.crop_rgb(make_square_transform(centre, side), 2 * pixels)
    image = cv2.resize(supersampled, (pixels, pixels), interpolation=cv2.INTER_AREA)
    _, encoded = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 75])
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.tobytes()).decode()}"
