"""MediaPipe's networks in torch, on batches of crops that never leave the device."""

import math
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
from torch import Tensor
from torch.nn import functional

from otio_vfa.batched.frames import BatchedCrop, DeviceFrame, DeviceFrames
from otio_vfa.batched.sampling import sample_rgb
from otio_vfa.batched.tflite import TfliteNetwork
from otio_vfa.faces.litert_networks import (
    DETECTOR_SUPERSAMPLING_FACTOR,
    EXPOSURE_PERCENTILE,
    MIN_MEASURED_LEVEL,
    get_cheek_region,
)
from otio_vfa.faces.options import DEFAULT_MEDIAPIPE_OPTIONS, MediaPipeOptions
from otio_vfa.faces.weights import MESH_FILE, read_face_networks
from otio_vfa.media.frame import BaseFrame


class BatchedNetworks:
    """The `FaceNetworks` for the frames of `frames`. The other arguments are as in `LiteRtNetworks`."""

    def __init__(
        self,
        frames: DeviceFrames,
        weights_directory: Path | None = None,
        options: MediaPipeOptions = DEFAULT_MEDIAPIPE_OPTIONS,
    ) -> None:
        self._networks = {
            file_name: TfliteNetwork(content, frames.device)
            for file_name, content in read_face_networks(weights_directory).items()
        }
        self.input_sizes = {name: network.input_size for name, network in self._networks.items()}
        self._functions = {}
        for file_name, network in self._networks.items():
            if file_name == MESH_FILE:
                batch_size, crop_size = frames.options.range_count, network.input_size
                run = partial(_run_mesh, network, options=options)
            else:
                batch_size = frames.options.detector_batch_size
                crop_size = DETECTOR_SUPERSAMPLING_FACTOR * network.input_size
                run = partial(_run_detector, network)
            self._functions[file_name] = BatchedCrop(frames, batch_size, sample_rgb, crop_size, run)

    def run_network(
        self, file_name: str, frame: BaseFrame, crop_transform: np.ndarray
    ) -> list[np.ndarray]:
        """See `FaceNetworks.run_network`."""
        values = cast(DeviceFrame, frame).request_crop(self._functions[file_name], crop_transform)
        outputs = []
        for shape in self._networks[file_name].output_shapes:
            outputs.append(values[: math.prod(shape)].reshape(shape))
            values = values[math.prod(shape) :]
        return outputs


def _run_detector(network: TfliteNetwork, crops: Tensor) -> Tensor:
    means = functional.avg_pool2d(crops.float(), DETECTOR_SUPERSAMPLING_FACTOR)
    return network((means + 0.5).floor() * (2 / 255) - 1)  # OpenCV rounds halves up


def _run_mesh(network: TfliteNetwork, crops: Tensor, options: MediaPipeOptions) -> Tensor:
    images = crops.float()
    cheek_levels = images[:, :, *get_cheek_region(network.input_size)].amax(1).flatten(1)
    levels = cheek_levels.sort().values[:, cheek_levels.shape[1] * EXPOSURE_PERCENTILE // 100]
    gains = (options.min_exposure_level / levels.clamp(min=MIN_MEASURED_LEVEL)).clamp(min=1)
    return network((images * gains[:, None, None, None]).round().clamp(max=255) / 255)
