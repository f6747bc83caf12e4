"""MediaPipe's networks on LiteRT, which runs one crop at a time on a CPU."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from otio_vfa.faces.options import DEFAULT_MEDIAPIPE_OPTIONS, MediaPipeOptions
from otio_vfa.faces.weights import MESH_FILE, read_face_networks
from otio_vfa.media.frame import BaseFrame

DETECTOR_SUPERSAMPLING_FACTOR = 2
EXPOSURE_PERCENTILE = 90
MIN_MEASURED_LEVEL = 8  # limits the gain of a black crop


class LiteRtNetworks:
    """The `FaceNetworks` of the CPU. An instance is not thread-safe.

    Args:
        weights_directory: Location of the networks; by default, that of `FACE_WEIGHTS`.
        options: Engine parameters.

    Raises:
        ModelError: The networks are missing or corrupt, and cannot be downloaded.
    """

    def __init__(
        self,
        weights_directory: Path | None = None,
        options: MediaPipeOptions = DEFAULT_MEDIAPIPE_OPTIONS,
    ) -> None:
        contents = read_face_networks(weights_directory)
        self._networks = {file_name: _Network(content) for file_name, content in contents.items()}
        self._options = options
        self.input_sizes = {name: network.input_size for name, network in self._networks.items()}

    def run_network(
        self, file_name: str, frame: BaseFrame, crop_transform: np.ndarray
    ) -> list[np.ndarray]:
        """See `FaceNetworks.run_network`."""
        network, size = self._networks[file_name], self.input_sizes[file_name]
        if file_name == MESH_FILE:
            return network(_normalize_exposure(frame.crop_rgb(crop_transform, size), self._options))
        supersampled = frame.crop_rgb(crop_transform, DETECTOR_SUPERSAMPLING_FACTOR * size)
        image = cv2.resize(supersampled, (size, size), interpolation=cv2.INTER_AREA)
        return network(image * np.float32(2 / 255) - 1)


def get_cheek_region(size: int) -> tuple[slice, slice]:
    """Return the rows and columns of a mesh crop of `size` pixels on which exposure is measured."""
    margin = size // 4
    return slice(2 * margin, -margin, 6), slice(margin, -margin, 6)


def _normalize_exposure(image: np.ndarray, options: MediaPipeOptions) -> np.ndarray:
    """Scale `image` to [0, 1], and brighten it if even the lit side of the central face is dark."""
    cheek_levels = np.sort(image[get_cheek_region(len(image))].max(axis=2), axis=None)
    level = cheek_levels[len(cheek_levels) * EXPOSURE_PERCENTILE // 100]
    if level < options.min_exposure_level:
        gain = options.min_exposure_level / max(level, MIN_MEASURED_LEVEL)
        image = cv2.convertScaleAbs(image, alpha=gain)
    return image * np.float32(1 / 255)


@contextmanager
def _suppress_native_stderr() -> Iterator[None]:
    """Redirect file descriptor 2, because LiteRT has no setting to disable its delegate message."""
    original_stderr = os.dup(2)
    with Path(os.devnull).open("w") as null_file:
        os.dup2(null_file.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(original_stderr, 2)
        os.close(original_stderr)


class _Network:
    def __init__(self, model_content: bytes) -> None:
        self._interpreter = Interpreter(model_content=model_content, num_threads=1)
        with _suppress_native_stderr():
            self._interpreter.allocate_tensors()
        (details,) = self._interpreter.get_input_details()
        self._input_index, self.input_size = details["index"], int(details["shape"][1])
        outputs = self._interpreter.get_output_details()
        self._output_indices = [output["index"] for output in outputs]

    def __call__(self, image: np.ndarray) -> list[np.ndarray]:
        self._interpreter.set_tensor(self._input_index, image[None])
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index)[0] for index in self._output_indices]
