"""The 28 face landmarks that every engine returns, and measurements derived from them.

Landmarks are (x, y, z) in display pixels. The first 20 are the lips in Multi-PIE order (its points
48 to 67). Left and right refer to the screen.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from otio_vfa.media.frame import BaseFrame

X, Y, SCALE, YAW = range(4)  # the columns of a pose array

LIP_LANDMARK_COUNT = 20
LEFT_CORNER, RIGHT_CORNER, INNER_TOP, INNER_BOTTOM = 0, 6, 14, 18
CHIN, LEFT_EYE_OUTER, LEFT_EYE_INNER, RIGHT_EYE_INNER, RIGHT_EYE_OUTER = range(20, 25)
NOSE_BRIDGE, NOSE_TIP, NOSE_BASE = range(25, 28)


@dataclass(frozen=True, eq=False)
class Face:
    """One face in one frame.

    Attributes:
        landmarks: (28, 3) in display pixels.
        crop_transform: (2, 3) square region in which the engine searches the adjacent frame.
    """

    landmarks: np.ndarray
    crop_transform: np.ndarray


class FaceEngine(Protocol):
    """A face detector and landmark tracker."""

    def detect_faces(
        self, frame: BaseFrame, known_faces: list[Face], use_tiles: bool = False
    ) -> list[Face]:
        """Return the faces in `frame` other than `known_faces`.

        With `use_tiles`, detection is slower and finds smaller faces.
        """

    def track_face(self, frame: BaseFrame, previous_face: Face) -> Face | None:
        """Locate `previous_face`, from an adjacent frame, in `frame`. Return None if not visible."""


def compute_face_scale(landmarks: np.ndarray) -> np.ndarray:
    """Return the 3D distance (...) in pixels between the outer eye corners of `landmarks` (..., 28, 3).

    This distance is invariant to head rotation.
    """
    eye_line = landmarks[..., RIGHT_EYE_OUTER, :] - landmarks[..., LEFT_EYE_OUTER, :]
    return np.sqrt(np.vecdot(eye_line, eye_line))


def compute_roll_radians(landmarks: np.ndarray) -> float:
    """Return the clockwise angle of the eye line of `landmarks` (28, 3)."""
    x, y, _ = (landmarks[RIGHT_EYE_OUTER] - landmarks[LEFT_EYE_OUTER]).tolist()
    return math.atan2(y, x)


def compute_yaw_degrees(landmarks: np.ndarray) -> np.ndarray:
    """Return the absolute yaw (...) of `landmarks` (..., 28, 3); 0 is frontal."""
    depth = landmarks[..., RIGHT_EYE_OUTER, 2] - landmarks[..., LEFT_EYE_OUTER, 2]
    return np.degrees(np.arcsin(np.clip(np.abs(depth) / compute_face_scale(landmarks), 0, 1)))


def estimate_face_box(landmarks: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the centre (2,) and the forehead-to-chin height, extrapolated from `landmarks` (28, 3)."""
    eye_centre = landmarks[[LEFT_EYE_OUTER, RIGHT_EYE_OUTER]].mean(axis=0)
    bridge_to_chin = np.linalg.norm(landmarks[CHIN] - landmarks[NOSE_BRIDGE])
    height = max(1.35 * bridge_to_chin, 1.6 * compute_face_scale(landmarks))
    return 0.73 * eye_centre[:2] + 0.27 * landmarks[CHIN, :2], float(height)


def transform_to_display(points: np.ndarray, crop_transform: np.ndarray) -> np.ndarray:
    """Convert `points` (n, 3) from the unit square of `crop_transform` to display pixels."""
    (xx, xy, x), (yx, yy, y) = crop_transform.tolist()
    linear = np.array([[xx, xy, 0], [yx, yy, 0], [0, 0, math.hypot(xx, yx)]])
    # Each coordinate is contiguous in the result, which NumPy processes much faster than rows of 3.
    return (linear @ points.T + np.array([[x], [y], [0]])).T


def contains_point(landmarks: np.ndarray, point: np.ndarray) -> bool:
    """Return whether `point` (x, y) lies on the face with `landmarks` (28, 3)."""
    return bool(
        np.linalg.norm(landmarks[NOSE_TIP, :2] - point) < 0.7 * compute_face_scale(landmarks)
    )


def normalize_pose(landmarks: np.ndarray) -> np.ndarray:
    """Return the frontal lips and chin (n, 21, 3) of `landmarks` (n, 28, 3), in face scales."""
    scale = compute_face_scale(landmarks)[:, None]
    x_axis = (landmarks[:, RIGHT_EYE_OUTER] - landmarks[:, LEFT_EYE_OUTER]) / scale
    eye_centre = landmarks[:, LEFT_EYE_OUTER : RIGHT_EYE_OUTER + 1].mean(axis=1)
    y_axis = landmarks[:, NOSE_BASE] - eye_centre
    y_axis -= x_axis * (y_axis * x_axis).sum(axis=1, keepdims=True)
    y_axis /= np.linalg.norm(y_axis, axis=1, keepdims=True)
    axes = np.stack([x_axis, y_axis, np.cross(x_axis, y_axis)], axis=2)
    return (landmarks[:, : CHIN + 1] - landmarks[:, None, NOSE_BASE]) @ axes / scale[:, None]


def compute_lip_opening(lips: np.ndarray) -> np.ndarray:
    """Return the inner lip distance (n,) in face scales, for `lips` from `normalize_pose`."""
    return np.maximum(lips[:, INNER_BOTTOM, 1] - lips[:, INNER_TOP, 1], 0)
