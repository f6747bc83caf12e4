"""Extraction of several video ranges at once, with decoding, crops and networks on one device."""

import math
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import torch

from otio_vfa.batched.decoding import create_hardware_decoder, decode_with_fallback
from otio_vfa.batched.face_networks import BatchedNetworks
from otio_vfa.batched.frames import DeviceFrames
from otio_vfa.batched.options import DEFAULT_BATCH_OPTIONS, BatchOptions
from otio_vfa.core.errors import OtioVfaError
from otio_vfa.core.media_ranges import VideoRange
from otio_vfa.faces.mediapipe import MediaPipeEngine
from otio_vfa.features.extract import decode_video, disable_library_threads
from otio_vfa.features.models import Models
from otio_vfa.features.records import VideoFeatures
from otio_vfa.features.video_features import DecodedFaces, iter_video_features
from otio_vfa.media.container import probe_media
from otio_vfa.media.video import FrameReader

_scheduler_lock = threading.Lock()  # a process that cannot start workers calls from several threads


def extract_video_batch(
    sources: Sequence[VideoRange], models: Models, options: BatchOptions = DEFAULT_BATCH_OPTIONS
) -> list[VideoFeatures | Exception]:
    """Return the features of each of `sources`, or the error that its extraction raised."""
    disable_library_threads()
    max_pixel_count = max(map(_get_pixel_count, {source.path for source in sources}))
    active_count = min(max(int(options.max_active_pixels / max_pixel_count), 1), len(sources))
    with _scheduler_lock:
        frames, engine = _load_engine(models.device, models.face_weights_directory, options)
        frames.bind_thread()
        decode = partial(
            decode_with_fallback,
            hwaccel=create_hardware_decoder(frames.device),
            thread_count=math.ceil((os.cpu_count() or 1) / active_count),
        )
        reader = FrameReader(decode, frames.transfer_frames)
        tasks = [partial(decode_video, source, models, engine, reader) for source in sources]
        outcomes = frames.scheduler.run_tasks(tasks, active_count)
        decoded = [outcome for outcome in outcomes if isinstance(outcome, DecodedFaces)]
        features = iter_video_features(decoded, models)
        return [
            outcome if isinstance(outcome, Exception) else next(features) for outcome in outcomes
        ]


def _get_pixel_count(path: Path) -> int:
    with suppress(OtioVfaError):  # the task of this file reports it
        return max(probe_media(path).pixel_count, 1)
    return 1


@lru_cache(maxsize=1)
def _load_engine(
    device_name: str, weights_directory: Path | None, options: BatchOptions
) -> tuple[DeviceFrames, MediaPipeEngine]:
    device = torch.empty(0, device=device_name).device  # with the index that "cuda" implies
    frames = DeviceFrames(device, options)
    return frames, MediaPipeEngine(BatchedNetworks(frames, weights_directory))
