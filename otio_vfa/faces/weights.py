"""The MediaPipe face networks, from Google's wheel."""

from pathlib import Path

from otio_vfa.core.wheel_files import WheelFiles

FULL_RANGE_DETECTOR_FILE = "face_detection_full_range_sparse.tflite"
SHORT_RANGE_DETECTOR_FILE = "face_detection_short_range.tflite"
MESH_FILE = "face_landmark.tflite"

_SHA256_BY_FILE = {
    FULL_RANGE_DETECTOR_FILE: "2c3728e6da56f21e21a320433396fb06d40d9088f2247c05e5635a688d45dfe1",
    SHORT_RANGE_DETECTOR_FILE: "bbff11cebd1eb27a1e004cae0b0e63ec8c551cbf34a4451148b4908b8db3eca8",
    MESH_FILE: "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814",
}
FACE_WEIGHTS = WheelFiles("face networks", "mediapipe==0.10.21", 36, _SHA256_BY_FILE)


def read_face_networks(directory: Path | None) -> dict[str, bytes]:
    """Return each network's file content, from `directory` or else from the default location.

    Raises:
        ModelError: The networks are missing or corrupt, and cannot be downloaded.
    """
    return FACE_WEIGHTS.read_files(directory or FACE_WEIGHTS.ensure_downloaded())
