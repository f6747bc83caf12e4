"""Model files: weights, configuration and calibration in one safetensors file, without pickles."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor, nn

from otio_vfa.alignment.calibration import AcousticCalibration, LipCalibration
from otio_vfa.core.atomic import write_atomically
from otio_vfa.networks.header import (
    ModelHeader,
    make_invalid_model_error,
    read_header,
    serialize_header,
)


def save_model(path: Path, network: nn.Module, header: ModelHeader) -> None:
    """Write `network` and `header` to `path` atomically, with matrices in half precision.

    Raises:
        OutputError: `path` cannot be written.
    """
    tensors = {
        name: (tensor.half() if tensor.dim() > 1 else tensor).cpu().contiguous()
        for name, tensor in network.state_dict().items()
    }
    _write_model_file(path, tensors, header)


def replace_calibration[T: (LipCalibration, AcousticCalibration)](
    path: Path, calibration: T
) -> None:
    """Store `calibration` in the model file `path`, without changing its weights.

    Raises:
        ModelError: `path` is not a valid model of the kind of `calibration`.
        OutputError: `path` cannot be written.
    """
    header = replace(read_header(path, type(calibration)), calibration=calibration)
    _write_model_file(path, safetensors.torch.load(path.read_bytes()), header)


def load_model[Network: nn.Module](path: Path, build_network: Callable[[], Network]) -> Network:
    """Return `build_network()` with the weights of `path`, in evaluation mode without gradients.

    Raises:
        ModelError: The network cannot be built, or the weights do not match it.
    """
    try:
        network = build_network()
        network.load_state_dict(safetensors.torch.load_file(path))
    except (safetensors.SafetensorError, TypeError, ValueError, RuntimeError) as error:
        raise make_invalid_model_error(path, error) from error
    return network.eval().requires_grad_(False)


def _write_model_file(path: Path, tensors: dict[str, Tensor], header: ModelHeader) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(safetensors.torch.save(tensors, serialize_header(header)))
