"""The NVIDIA libraries that this machine can load. Nothing here imports torch."""

import ctypes
import sys
from contextlib import suppress
from importlib import metadata

_DRIVER_LIBRARY, _DECODER_LIBRARY, _CUBLAS_LIBRARY = (
    ("nvcuda.dll", "nvcuvid.dll", "cublas64_12.dll")
    if sys.platform == "win32"
    else ("libcuda.so.1", "libnvcuvid.so.1", "libcublas.so.12")
)
_CUBLAS_DIRECTORY_BY_DISTRIBUTION = {
    "nvidia-cublas-cu12": "nvidia/cublas/bin" if sys.platform == "win32" else "nvidia/cublas/lib",
    "torch": "torch/lib",  # in its CUDA 12 build for Windows
}


def may_use_gpu(device: str) -> bool:
    """Return whether `device` allows a GPU and NVIDIA's driver is installed."""
    return device.partition(":")[0] in ("auto", "cuda") and _load_library(_DRIVER_LIBRARY)


def has_video_decoder() -> bool:
    """Return whether the driver includes NVDEC, which a container omits by default."""
    return _load_library(_DECODER_LIBRARY)


def load_cublas() -> bool:
    """Load cuBLAS 12, and return whether that succeeded.

    CTranslate2 opens it by name, which finds the copy in a wheel only if it is already loaded.
    """
    for name, directory in _CUBLAS_DIRECTORY_BY_DISTRIBUTION.items():
        with suppress(metadata.PackageNotFoundError):
            path = metadata.distribution(name).locate_file(f"{directory}/{_CUBLAS_LIBRARY}")
            if _load_library(str(path)):
                return True
    return _load_library(_CUBLAS_LIBRARY)


def _load_library(name: str) -> bool:
    try:
        ctypes.CDLL(name)
    except OSError:
        return False
    return True
