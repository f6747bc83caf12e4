"""The face engine that PhoVis uses: face-alignment's S3FD detector and 3D FAN. It is slow on a CPU."""

import io
import threading
from contextlib import redirect_stderr, redirect_stdout

import numpy as np

from otio_vfa.core.error_summary import summarize_error
from otio_vfa.core.errors import ModelError
from otio_vfa.faces.landmarks import (
    Face,
    compute_roll_radians,
    contains_point,
    estimate_face_box,
    transform_to_display,
)
from otio_vfa.faces.options import DEFAULT_FAN_OPTIONS, FanOptions
from otio_vfa.media.frame import BaseFrame, make_square_transform

# Its dependencies would replace headless OpenCV with a build that requires GUI libraries.
INSTALL_COMMAND = "pip install --no-deps face-alignment && pip install numba scikit-image"

# The Multi-PIE index of each of the 28 landmarks.
_LANDMARK_INDICES = [*range(48, 68), 8, 36, 39, 42, 45, 27, 30, 33]
_FAN_CROP_RATIO = 2.2  # FAN reads a region of about twice the size of the detector's box

_redirect_lock = threading.Lock()  # overlapping redirections would restore the wrong streams


class FanEngine:
    """A `FaceEngine` that runs on the torch `device`.

    Raises:
        ModelError: face-alignment is not installed, or its weights cannot be loaded.
    """

    def __init__(self, device: str, options: FanOptions = DEFAULT_FAN_OPTIONS) -> None:
        self._options = options
        try:
            import face_alignment
        except ImportError as error:
            raise ModelError(
                f"face-alignment could not be imported ({summarize_error(error)}). Run: {INSTALL_COMMAND}"
            ) from error
        try:
            # Its downloads print URLs and progress bars, and have no option to disable them.
            with _redirect_lock, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                self._networks = face_alignment.FaceAlignment(
                    face_alignment.LandmarksType.THREE_D,
                    device=device,
                    flip_input=False,
                    compile=False,
                )
        except Exception as error:  # HTTP and unpickling errors have no common base class
            raise ModelError(
                f"face-alignment could not load its weights ({summarize_error(error)}). Delete "
                "any damaged file in $TORCH_HOME/hub/checkpoints. Without network access, copy "
                "the weights into that directory from a machine where it has run."
            ) from error

    def detect_faces(
        self, frame: BaseFrame, known_faces: list[Face], use_tiles: bool = False
    ) -> list[Face]:
        """See `FaceEngine.detect_faces`. S3FD finds small faces without `use_tiles`."""
        frame_side, input_size = (
            max(frame.width, frame.height),
            self._options.detection_input_pixels,
        )
        full_frame = make_square_transform(np.array([frame.width, frame.height]) / 2, frame_side)
        image, new_faces = frame.crop_rgb(full_frame, input_size), []
        for box in self._networks.face_detector.detect_from_image(image):
            corners = np.reshape(box[:4], (2, 2)) * frame_side / input_size + full_frame[:, 2]
            centre, box_side = corners.mean(axis=0), float(np.ptp(corners, axis=0).mean())
            if not any(contains_point(face.landmarks, centre) for face in known_faces):
                crop_transform = make_square_transform(centre, _FAN_CROP_RATIO * box_side)
                new_faces.append(self._fit_landmarks(frame, crop_transform))
        return [face for face in new_faces if face]

    def track_face(self, frame: BaseFrame, previous_face: Face) -> Face | None:
        """See `FaceEngine.track_face`."""
        return self._fit_landmarks(frame, previous_face.crop_transform)

    def _fit_landmarks(self, frame: BaseFrame, crop_transform: np.ndarray) -> Face | None:
        input_size = self._options.landmark_input_pixels
        box = input_size * (0.5 + np.array([-0.5, -0.5, 0.5, 0.5]) / _FAN_CROP_RATIO)
        (points,), (peaks,), _ = self._networks.get_landmarks_from_image(
            frame.crop_rgb(crop_transform, input_size), [box], return_landmark_score=True
        )
        if peaks.mean() <= self._options.min_presence_score:
            return None
        landmarks = transform_to_display(points[_LANDMARK_INDICES] / input_size, crop_transform)
        centre, height = estimate_face_box(landmarks)
        crop_side = _FAN_CROP_RATIO * 0.9 * height
        return Face(
            landmarks, make_square_transform(centre, crop_side, compute_roll_radians(landmarks))
        )
