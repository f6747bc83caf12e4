"""The features of one media range, and their serialized form in the cache.

A feature frame lasts 10 ms and a video frame 40 ms. Indices count from the start of the range.
"""

from dataclasses import dataclass, field

import numpy as np

from otio_vfa.features.cache import Arrays


@dataclass(frozen=True, eq=False)
class AudioFeatures:
    log_likelihood_ratios: np.ndarray  # (feature frames, phone classes + 1)
    levels_db: np.ndarray  # (feature frames,)
    # The stream and channel that were analysed because the range's own mix lacks the speech.
    substitute_channel: tuple[int, int] | None = None
    # From `compute_spectral_features`. An empty array is no evidence.
    spectral_hashes: np.ndarray = field(default_factory=lambda: np.zeros(0))
    band_levels_db: np.ndarray = field(default_factory=lambda: np.zeros(0))


@dataclass(frozen=True, eq=False)
class FaceFeatures:
    """One tracked face. In a gap of the track, every array but `embeddings` holds zeros."""

    start_frame: int
    log_likelihood_ratios: np.ndarray  # (feature frames, phone classes + 1)
    poses: np.ndarray  # (video frames, 4): the mouth's x and y, the face's scale, and its yaw
    lip_landmarks: np.ndarray  # (video frames, 20, 2), with the head pose removed
    embeddings: np.ndarray | None = None  # (video frames, width), for the published decoder only


@dataclass(frozen=True, eq=False)
class PreviewFile:
    """A downscaled copy of a video range."""

    mp4_bytes: np.ndarray
    source_size: tuple[float, float]  # the width and height of the original, in pixels


@dataclass(frozen=True, eq=False)
class VideoFeatures:
    faces: tuple[FaceFeatures, ...]
    cut_frames: tuple[int, ...]  # the first frame of each new shot
    preview: PreviewFile | None = None  # serialized separately: only the review page reads it


Features = AudioFeatures | VideoFeatures


def serialize_features(features: Features) -> Arrays:
    if isinstance(features, AudioFeatures):
        return {
            "ratios": features.log_likelihood_ratios,
            "level": features.levels_db,
            "channel": np.array(features.substitute_channel or (), int),
            "hashes": features.spectral_hashes,
            "bands": features.band_levels_db,
        }
    arrays = {
        "firsts": np.array([face.start_frame for face in features.faces], int),
        "cuts": np.array(features.cut_frames, int),
    }
    for index, face in enumerate(features.faces):
        arrays[f"{index}.ratios"] = face.log_likelihood_ratios
        arrays[f"{index}.place"] = face.poses
        arrays[f"{index}.lips"] = face.lip_landmarks
        if face.embeddings is not None:
            arrays[f"{index}.vectors"] = face.embeddings
    return arrays


def deserialize_features(arrays: Arrays) -> Features:
    if "level" in arrays:
        channel = tuple(arrays["channel"].tolist()) or None
        return AudioFeatures(
            arrays["ratios"], arrays["level"], channel, arrays["hashes"], arrays["bands"]
        )
    faces = (
        FaceFeatures(
            start_frame,
            log_likelihood_ratios=arrays[f"{index}.ratios"],
            poses=arrays[f"{index}.place"],
            lip_landmarks=arrays[f"{index}.lips"],
            embeddings=arrays.get(f"{index}.vectors"),
        )
        for index, start_frame in enumerate(arrays["firsts"].tolist())
    )
    return VideoFeatures(tuple(faces), tuple(arrays["cuts"].tolist()))


def serialize_preview(preview: PreviewFile) -> Arrays:
    return {"preview": preview.mp4_bytes, "preview_of": np.array(preview.source_size)}


def deserialize_preview(arrays: Arrays) -> PreviewFile:
    width, height = arrays["preview_of"].tolist()
    return PreviewFile(arrays["preview"], (width, height))
