"""Decoding a proxy instead of its original, where that does not affect the features."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, islice

import numpy as np

from otio_vfa.core.errors import MediaError, NoEvidenceError
from otio_vfa.core.media_ranges import VideoRange, get_frame_range, with_frame_range
from otio_vfa.faces import landmarks
from otio_vfa.faces.landmarks import FaceEngine
from otio_vfa.faces.usability import MIN_DETAILED_FACE_SCALE_PIXELS
from otio_vfa.media.frame import Frame, make_square_transform
from otio_vfa.media.video import HOST_FRAME_READER, FrameReader

_PATCH_PIXELS = 24  # the side of the patches that are compared


@dataclass(frozen=True)
class ProxyOptions:
    sample_frames: int = 12  # between face detections, and compared with the original
    tiled_detection_period: int = 4  # one detection in this many also searches for small faces
    min_motion_correlation: float = 0.8
    max_aspect_ratio_error: float = 0.02  # relative


_OPTIONS = ProxyOptions()


@dataclass(frozen=True)
class _MotionSample:
    """Consecutive proxy frames, cropped to a mouth, or uncropped if there is no face."""

    frame_range: range
    crop_transform: np.ndarray
    frame_size: tuple[float, float]
    has_face: bool
    differences: np.ndarray


def decode_proxy_or_original(
    source: VideoRange, engine: FaceEngine, reader: FrameReader = HOST_FRAME_READER
) -> Iterator[Frame]:
    """Decode `source`, from its proxy if that matches. Coordinates are in the original's pixels."""
    if source.proxy:
        proxy_source = replace(
            source, path=source.proxy.path, origin=source.proxy.origin, proxy=None
        )
        # On an error the original is decoded, which reports its own errors.
        with suppress(MediaError, NoEvidenceError):
            if (sample := _find_highest_motion_sample(proxy_source, engine, reader)) and (
                width := _get_width_if_matching(source, sample, reader)
            ):
                return (frame.scale_coordinates(width) for frame in reader.decode(proxy_source))
    return reader.decode(source)


def _find_highest_motion_sample(
    proxy: VideoRange, engine: FaceEngine, reader: FrameReader
) -> _MotionSample | None:
    """Return None if any face in `proxy` is too small for its lip shape to be resolved."""
    frames, frame_count = reader.transfer(reader.decode(proxy)), _OPTIONS.sample_frames
    samples: list[_MotionSample] = []
    for start_frame in count(get_frame_range(proxy).start, frame_count):
        if not (run := list(islice(frames, frame_count))):
            break
        use_tiles = len(samples) % _OPTIONS.tiled_detection_period == 0
        faces = [face.landmarks for face in engine.detect_faces(run[0], [], use_tiles)]
        if any(
            landmarks.compute_face_scale(face) < MIN_DETAILED_FACE_SCALE_PIXELS for face in faces
        ):
            return None
        if len(run) == frame_count:
            crop_transform = (
                _make_mouth_transform(faces[0]) if faces else run[0].full_frame_transform
            )
            frame_size = run[0].width, run[0].height
            differences = _compute_differences(
                [frame.crop_luma(crop_transform, _PATCH_PIXELS) for frame in run]
            )
            frame_range = range(start_frame, start_frame + frame_count)
            samples.append(
                _MotionSample(frame_range, crop_transform, frame_size, bool(faces), differences)
            )
    return max(
        samples,
        key=lambda sample: (sample.has_face, np.median(sample.differences.std(axis=1))),
        default=None,
    )


def _make_mouth_transform(face: np.ndarray) -> np.ndarray:
    return make_square_transform(
        face[landmarks.INNER_TOP, :2], float(landmarks.compute_face_scale(face))
    )


def _get_width_if_matching(
    source: VideoRange, sample: _MotionSample, reader: FrameReader
) -> float | None:
    """Return the width of the original if its motion matches that of `sample`, or else None.

    A different colour grade matches. Another angle, another take or a one-frame shift does not.
    """
    patches, width = [], None
    for frame in reader.transfer(reader.decode(with_frame_range(source, sample.frame_range))):
        width, scale = frame.width, frame.width / sample.frame_size[0]
        if abs(frame.height / sample.frame_size[1] / scale - 1) > _OPTIONS.max_aspect_ratio_error:
            return None
        patches.append(frame.crop_luma(sample.crop_transform * scale, _PATCH_PIXELS))
    original_motion, proxy_motion = _compute_differences(patches), sample.differences
    shifted_correlation = max(
        _compute_correlation(original_motion[1:], proxy_motion[:-1]),
        _compute_correlation(original_motion[:-1], proxy_motion[1:]),
    )
    min_correlation = max(_OPTIONS.min_motion_correlation, shifted_correlation)
    return width if _compute_correlation(original_motion, proxy_motion) > min_correlation else None


def _compute_differences(patches: list[np.ndarray]) -> np.ndarray:
    return np.diff(np.array(patches, np.float32).reshape(len(patches), -1), axis=0)


def _compute_correlation(left: np.ndarray, right: np.ndarray) -> float:
    return float((left * right).sum() / (np.linalg.norm(left) * np.linalg.norm(right) + 1e-6))
