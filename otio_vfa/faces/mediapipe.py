"""The default face engine: MediaPipe's detectors and face mesh."""

from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from otio_vfa.faces import weights
from otio_vfa.faces.landmarks import (
    Face,
    compute_roll_radians,
    contains_point,
    transform_to_display,
)
from otio_vfa.faces.litert_networks import LiteRtNetworks
from otio_vfa.faces.options import DEFAULT_MEDIAPIPE_OPTIONS, MediaPipeOptions
from otio_vfa.media.frame import BaseFrame, make_square_transform

# The mesh vertex of each of the 28 landmarks.
_LANDMARK_VERTICES = np.array(
    [
        *(61, 40, 37, 0, 267, 270, 291, 321, 314, 17, 84, 91),
        *(78, 82, 13, 312, 308, 317, 14, 87),
        *(152, 33, 133, 362, 263, 168, 1, 2),
    ]
)
_MESH_CROP_RATIO = 1.5  # the mesh was trained on crops of this size relative to the face


class FaceNetworks(Protocol):
    """A runtime for the networks of `FACE_WEIGHTS`, which are identified by their file names."""

    input_sizes: dict[str, int]  # the side of each network's input, in pixels

    def run_network(
        self, file_name: str, frame: BaseFrame, crop_transform: np.ndarray
    ) -> list[np.ndarray]:
        """Return the outputs of the network `file_name` for the region `crop_transform` of `frame`."""


@dataclass(frozen=True)
class _Box:
    centre: np.ndarray
    side: float
    roll_radians: float

    @property
    def mesh_crop_transform(self) -> np.ndarray:
        return make_square_transform(self.centre, _MESH_CROP_RATIO * self.side, self.roll_radians)


class _Detector:
    def __init__(
        self, networks: FaceNetworks, file_name: str, grids: list[tuple[int, int]]
    ) -> None:
        """`grids` has the cells per side and the anchors per cell of each output layer."""
        self._networks, self._file_name = networks, file_name
        self._anchors = np.concatenate(
            [
                np.repeat((np.mgrid[:side, :side][::-1].reshape(2, -1).T + 0.5) / side, count, 0)
                for side, count in grids
            ]
        )

    def __call__(self, frame: BaseFrame, crop_transform: np.ndarray) -> list[_Box]:
        """Return the faces in the square region `crop_transform`, by descending confidence."""
        size = self._networks.input_sizes[self._file_name]
        regressions, logits = self._networks.run_network(self._file_name, frame, crop_transform)
        positives = np.flatnonzero(logits[:, 0] > 0)
        regressions = regressions[positives] / size
        centres, sides = self._anchors[positives] + regressions[:, :2], regressions[:, 2:4]
        boxes = np.column_stack([centres - sides / 2, sides])
        eye_lines = (regressions[:, 6:8] - regressions[:, 4:6]) @ crop_transform[:, :2].T
        return [
            _Box(
                crop_transform @ [*centres[index], 1],
                float(sides[index].max() * np.hypot(*crop_transform[:, 0])),
                float(np.arctan2(*eye_lines[index, ::-1])),
            )
            for index in cv2.dnn.NMSBoxes(boxes.tolist(), logits[positives, 0].tolist(), 0, 0.3)
        ]


class MediaPipeEngine:
    """A `FaceEngine` that tracks by running the mesh on a crop around its previous output.

    The mesh gives low presence scores to profiles and occluded eyes, so a detector confirms those.

    Args:
        networks: Runs the networks; by default, a new `LiteRtNetworks`.
        options: Engine parameters.
    """

    def __init__(
        self,
        networks: FaceNetworks | None = None,
        options: MediaPipeOptions = DEFAULT_MEDIAPIPE_OPTIONS,
    ) -> None:
        self._networks = networks = networks or LiteRtNetworks(options=options)
        self._full_range_detector = _Detector(networks, weights.FULL_RANGE_DETECTOR_FILE, [(48, 1)])
        self._short_range_detector = _Detector(
            networks, weights.SHORT_RANGE_DETECTOR_FILE, [(16, 2), (8, 6)]
        )
        self._options = options

    def detect_faces(
        self, frame: BaseFrame, known_faces: list[Face], use_tiles: bool = False
    ) -> list[Face]:
        """See `FaceEngine.detect_faces`."""
        options, frame_size = self._options, np.array([frame.width, frame.height])
        full_frame = make_square_transform(frame_size / 2, frame_size.max())
        boxes = self._full_range_detector(frame, full_frame)
        if not known_faces:
            boxes += self._short_range_detector(frame, full_frame)
        if use_tiles:
            for tile in _compute_tiles(frame_size, options):
                boxes += self._full_range_detector(frame, tile)
        new_faces: list[Face] = []
        for box in sorted(boxes, key=lambda box: -box.side)[: options.max_candidate_count]:
            if not any(
                contains_point(face.landmarks, box.centre) for face in known_faces + new_faces
            ):
                initial_face, log_odds = self._fit_mesh(frame, box.mesh_crop_transform)
                # A second fit starts the track with the same kind of crop as every later frame.
                if log_odds > options.min_confirmed_log_odds:
                    face, log_odds = self._fit_mesh(frame, initial_face.crop_transform)
                    new_faces += [face] if log_odds > 0 else []
        return new_faces

    def track_face(self, frame: BaseFrame, previous_face: Face) -> Face | None:
        """See `FaceEngine.track_face`."""
        options, crop_transform = self._options, previous_face.crop_transform
        face, log_odds = self._fit_mesh(frame, crop_transform)
        if log_odds > 0:
            return face
        centre, side = crop_transform @ [0.5, 0.5, 1], np.hypot(*crop_transform[:, 0])
        search_region = make_square_transform(centre, options.confirmation_crop_ratio * side)
        for box in self._short_range_detector(frame, search_region):
            if np.linalg.norm(box.centre - centre) < side / 3 < box.side:
                second_fit = self._fit_mesh(frame, box.mesh_crop_transform)
                face, log_odds = max((face, log_odds), second_fit, key=lambda fit: fit[1])
                return face if log_odds > options.min_confirmed_log_odds else None
        return None

    def _fit_mesh(self, frame: BaseFrame, crop_transform: np.ndarray) -> tuple[Face, float]:
        """Return the face in the region `crop_transform`, and the log odds that it is present."""
        size = self._networks.input_sizes[weights.MESH_FILE]
        crop_vertices, log_odds = self._networks.run_network(
            weights.MESH_FILE, frame, crop_transform
        )
        vertices = transform_to_display(crop_vertices.reshape(-1, 3) / size, crop_transform)
        landmarks = vertices[_LANDMARK_VERTICES]
        next_crop_transform = _compute_mesh_crop(vertices[:, :2], compute_roll_radians(landmarks))
        return Face(landmarks, next_crop_transform), log_odds.item()


def _compute_mesh_crop(vertices: np.ndarray, roll_radians: float) -> np.ndarray:
    """Return a crop transform around all `vertices`; one around the landmarks drifts off a profile."""
    axes = make_square_transform((0, 0), 1, roll_radians)[:, :2]
    rotated = axes.T @ vertices.T
    (left, top), (right, bottom) = rotated.min(axis=1).tolist(), rotated.max(axis=1).tolist()
    side = _MESH_CROP_RATIO * max(right - left, bottom - top)
    return make_square_transform(
        axes @ ((left + right) / 2, (top + bottom) / 2), side, roll_radians
    )


def _compute_tiles(frame_size: np.ndarray, options: MediaPipeOptions) -> list[np.ndarray]:
    """Return the crop transforms of overlapping squares that cover `frame_size` (width, height)."""
    side = options.tile_side_fraction * frame_size.max()
    overlap = options.tile_overlap_fraction * frame_size.max()
    tile_counts = np.ceil((frame_size - overlap) / (side - overlap)).clip(1).astype(int)
    x_centres, y_centres = (
        np.linspace(side / 2, length - side / 2, count)
        for length, count in zip(frame_size, tile_counts, strict=True)
    )
    return [make_square_transform(np.array([x, y]), side) for x in x_centres for y in y_centres]
