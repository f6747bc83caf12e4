"""Whether Whisper can run on a GPU, and the default model that follows from that."""

from otio_vfa.core.nvidia_libraries import load_cublas, may_use_gpu

AUTOMATIC_MODEL = "auto"
CPU_MODEL_ID, GPU_MODEL_ID = "openai/whisper-small", "openai/whisper-large-v3-turbo"
CUBLAS_REMEDY = "Install otio-vfa's `cuda` extra, or run: pip install nvidia-cublas-cu12"


def can_use_gpu(device: str) -> bool:
    """Return whether CTranslate2 has a GPU for `device`, and load the cuBLAS that it then needs."""
    return has_gpu(device) and load_cublas()


def has_gpu(device: str) -> bool:
    """Return whether `device` allows a GPU, and CTranslate2 finds one."""
    if not may_use_gpu(device):
        return False
    import ctranslate2

    return ctranslate2.get_cuda_device_count() > 0


def select_default_model(device: str) -> str:
    """Return the ID of the model for `device`. Where there is a GPU, this loads CUDA libraries."""
    return GPU_MODEL_ID if can_use_gpu(device) else CPU_MODEL_ID
