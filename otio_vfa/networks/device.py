"""Selection of the torch device and precision."""

import logging
import warnings
from functools import cache

import torch

from otio_vfa.core.error_summary import summarize_error
from otio_vfa.core.errors import ModelError

log = logging.getLogger(__name__)


@cache
def get_device_name(name: str) -> str:
    """Return the device `name`, with "auto" replaced by "cuda" if that is usable, or else "cpu"."""
    if name != "auto":
        return name
    if not torch.cuda.is_available():
        return "cpu"
    if error := find_device_error("cuda"):
        log.warning("The analysis runs on the CPU, as torch cannot use the GPU: %s", error)
        return "cpu"
    return "cuda"


def resolve_device(name: str) -> str:
    """Return `get_device_name(name)`. Raises `ModelError` if that device is unusable."""
    name = get_device_name(name)
    if error := find_device_error(name):
        raise ModelError(f"The device '{name}' cannot be used ({error}). Use --device cpu.")
    return name


def find_device_error(name: str) -> str | None:
    """Return the error of a kernel on the device `name`, or None if it succeeds.

    A card for which torch has no kernels is reported as available, and can allocate memory.
    """
    try:
        with warnings.catch_warnings(action="ignore"):  # torch also warns at length of such a card
            (torch.ones(1, device=name) + 1).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        return summarize_error(error)
    return None


def enable_mixed_precision(
    device: torch.device, dtype: torch.dtype = torch.float16
) -> torch.autocast:
    """Return a context that autocasts to `dtype` only on a CUDA `device`, where it is faster."""
    is_cuda = device.type == "cuda"
    return torch.autocast(
        device.type, dtype if is_cuda else None, enabled=is_cuda, cache_enabled=False
    )
