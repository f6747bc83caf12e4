"""The device on which each stage of the analysis will run on this machine."""

from collections.abc import Iterator
from typing import NamedTuple

import torch

from otio_vfa.batched.decoding import create_hardware_decoder
from otio_vfa.core.nvidia_libraries import may_use_gpu
from otio_vfa.engines import whisper_device
from otio_vfa.features.batch_workers import supports_batches
from otio_vfa.networks.device import find_device_error, resolve_device

_DECODER_REMEDY = (
    "Install the driver's libnvcuvid. In a container, add `video` to NVIDIA_DRIVER_CAPABILITIES."
)


class StageDevice(NamedTuple):
    name: str
    status: str
    remedy: str | None = None


def describe_stage_devices(requested_device: str, face_engine: str) -> Iterator[StageDevice]:
    """Yield each stage's device. Raises `ModelError` if `requested_device` is unusable."""
    device = resolve_device(requested_device)
    name, is_batched = _describe_device(device), supports_batches(device, face_engine)
    if is_batched and create_hardware_decoder(torch.empty(0, device=device).device):
        codecs = "4:2:0 H.264, HEVC, VP9, MPEG-2 and MPEG-4"
        yield StageDevice("Video decoding", f"{name} for {codecs}; otherwise CPU")
    else:
        has_gpu = is_batched and device.startswith("cuda")
        yield StageDevice("Video decoding", "CPU", _DECODER_REMEDY if has_gpu else None)
    if is_batched:
        yield StageDevice("Face tracking", f"{name}, in batches")
    else:
        yield StageDevice("Face tracking", "CPU" if face_engine == "mediapipe" else name)
    yield StageDevice("Lip and acoustic networks", name)
    yield _describe_whisper_device(requested_device)


def find_gpu_remedy() -> str | None:
    """Return the reason that torch cannot use a GPU, with a remedy, or None if it can."""
    if not (error := find_device_error("cuda")):
        return None
    if not may_use_gpu("cuda"):
        return "To use an NVIDIA GPU, install its driver and a CUDA build of torch."
    return f"torch cannot use the GPU ({error}). Install a build of torch for this card and driver."


def _describe_device(device: str) -> str:
    if device.startswith("cuda"):
        return torch.cuda.get_device_name(device)
    return "CPU" if device.startswith("cpu") else device


def _describe_whisper_device(device: str) -> StageDevice:
    """CTranslate2 has its own kernels, so it may use a card that torch cannot."""
    if whisper_device.can_use_gpu(device):
        return StageDevice("Transcription", "GPU")
    remedy = whisper_device.CUBLAS_REMEDY if whisper_device.has_gpu(device) else None
    return StageDevice("Transcription", "CPU", remedy)
