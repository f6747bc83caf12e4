"""Features of a video range: its cuts, its face tracks, and their lip log-likelihood ratios."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from otio_vfa.alignment.calibration import LipCalibration
from otio_vfa.core.rates import FEATURE_FRAMES_PER_VIDEO_FRAME, FEATURE_RATE
from otio_vfa.faces import landmarks
from otio_vfa.faces.landmarks import FaceEngine
from otio_vfa.faces.motion import detect_motionless_frames
from otio_vfa.faces.track import TrackChunk
from otio_vfa.faces.tracking import group_by_track, track_mouths
from otio_vfa.faces.usability import compute_evidence_weights
from otio_vfa.features.models import Models
from otio_vfa.features.records import FaceFeatures, PreviewFile, VideoFeatures
from otio_vfa.language.phones import PHONE_CLASSES, SILENCE
from otio_vfa.media.frame import BaseFrame
from otio_vfa.networks.vfa.geometry import compute_geometry_features

# The log-likelihood ratios that are assigned to a motionless mouth.
_SILENCE_RATIO_MARGIN = 0.6  # above the calibration's threshold for a mouth at rest
_ABSENT_PHONE_RATIO = -3.0


@dataclass(frozen=True)
class DecodedFaces:
    """The result of decoding a video range and tracking its faces, before inference."""

    tracks: list[list[TrackChunk]]
    cuts: list[int]
    preview: PreviewFile | None = None

    @classmethod
    def from_frames(
        cls, frames: Iterable[BaseFrame], models: Models, engine: FaceEngine | None = None
    ) -> "DecodedFaces":
        """Track the faces in `frames` with `engine`, or by default with that of `models`."""
        cuts: list[int] = []
        crop_size = models.lip_header.config["crop"]
        chunks = track_mouths(frames, engine or models.landmark_engine, crop_size, cuts)
        return cls(group_by_track(chunks), cuts)


def iter_video_features(batch: Sequence[DecodedFaces], models: Models) -> Iterator[VideoFeatures]:
    """Run the lip network on all of `batch` together, and yield the features of each item."""
    reader, tracks = models.lip_reader, [track for decoded in batch for track in decoded.tracks]
    shapes = [[landmarks.normalize_pose(chunk.landmarks) for chunk in track] for track in tracks]
    runs = [
        (chunk.crops, compute_geometry_features(shape))
        for track, track_shapes in zip(tracks, shapes, strict=True)
        for chunk, shape in zip(track, track_shapes, strict=True)
    ]
    embedded = iter(reader.embed(runs))
    track_embeddings = [np.concatenate(list(islice(embedded, len(track)))) for track in tracks]
    track_results = zip(
        tracks,
        shapes,
        track_embeddings,
        reader.compute_log_likelihood_ratios(track_embeddings),
        strict=True,
    )
    for decoded in batch:
        faces = []
        for track, shape, embeddings, ratios in islice(track_results, len(decoded.tracks)):
            face = _build_face_features(
                track, np.concatenate(shape), ratios, models.calibration.lips
            )
            if not reader.config.duration_priors:
                # The published decoder runs the encoder again, with text.
                face = replace(face, embeddings=embeddings.astype(np.float16))
            faces.append(face)
        yield VideoFeatures(tuple(faces), tuple(decoded.cuts), decoded.preview)


def delay_ratios(ratios: np.ndarray, delay_ms: float) -> np.ndarray:
    """Return `ratios` (feature frames, columns) delayed by `delay_ms`, with edge frames repeated."""
    whole_frames, fraction = divmod(delay_ms * FEATURE_RATE / 1000, 1)
    indices = np.arange(len(ratios)) - int(whole_frames)
    later, earlier = (ratios.take(indices - step, axis=0, mode="clip") for step in (0, 1))
    return later + fraction * (earlier - later)


def _build_face_features(
    track: list[TrackChunk], shape: np.ndarray, ratios: np.ndarray, calibration: LipCalibration
) -> FaceFeatures:
    # Words, sync, matching and fitting all read these ratios, so the delay is applied only here.
    ratios = delay_ratios(ratios, calibration.output_delay_ms)
    face_landmarks = np.concatenate([chunk.landmarks for chunk in track])
    scale, yaw = (
        landmarks.compute_face_scale(face_landmarks),
        landmarks.compute_yaw_degrees(face_landmarks),
    )
    is_visible = np.ones(len(face_landmarks), bool)
    for chunk in track:
        is_visible[
            [chunk.start_frame - track[0].start_frame + index for index in chunk.gap_indices]
        ] = False
    is_motionless = np.zeros(len(face_landmarks), bool)
    crops = np.concatenate([chunk.crops for chunk in track])
    seems_to_speak = (
        ratios[::FEATURE_FRAMES_PER_VIDEO_FRAME, SILENCE] < calibration.max_speaking_silence_ratio
    )
    is_motionless[is_visible] = detect_motionless_frames(
        crops[is_visible], seems_to_speak[is_visible]
    )
    silence_ratios = [
        calibration.min_rest_silence_ratio + _SILENCE_RATIO_MARGIN,
        *[_ABSENT_PHONE_RATIO] * (len(PHONE_CLASSES) - 1),
        0.0,
    ]
    ratios[is_motionless.repeat(FEATURE_FRAMES_PER_VIDEO_FRAME)] = silence_ratios
    weights = is_visible * compute_evidence_weights(scale, yaw)
    ratios *= weights.repeat(FEATURE_FRAMES_PER_VIDEO_FRAME)[:, None]
    poses = np.column_stack([face_landmarks[:, landmarks.INNER_TOP, :2], scale, yaw])
    lip_landmarks = shape[:, : landmarks.LIP_LANDMARK_COUNT, :2]
    return FaceFeatures(
        start_frame=track[0].start_frame,
        log_likelihood_ratios=ratios.astype(np.float16),
        poses=(poses * is_visible[:, None]).astype(np.float16),
        lip_landmarks=(lip_landmarks * is_visible[:, None, None]).astype(np.float16),
    )
