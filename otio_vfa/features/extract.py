"""The two steps of feature extraction, as functions of picklable values that run in any worker.

`decode_source` decodes and tracks faces, on a CPU. `run_inference` runs on any device.
`batched_video.py` takes both steps for several video ranges at once.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch

from otio_vfa.core.errors import ModelError
from otio_vfa.core.media_ranges import MediaRange, VideoRange
from otio_vfa.faces.landmarks import FaceEngine
from otio_vfa.features.audio_features import DecodedAudio, iter_audio_features
from otio_vfa.features.models import Models
from otio_vfa.features.proxies import decode_proxy_or_original
from otio_vfa.features.records import Features, PreviewFile
from otio_vfa.features.video_features import DecodedFaces, iter_video_features
from otio_vfa.media.preview import PreviewEncoder
from otio_vfa.media.video import HOST_FRAME_READER, FrameReader


def decode_source(source: MediaRange, models: Models) -> DecodedFaces | DecodedAudio:
    """Return the waveform of an audio `source`, or the face tracks of a video `source`."""
    disable_library_threads()
    if isinstance(source, VideoRange):
        return decode_video(source, models, models.landmark_engine)
    return DecodedAudio.decode(source)


def disable_library_threads() -> None:
    """The worker processes already use every core."""
    torch.set_num_threads(1)
    cv2.setNumThreads(0)


def decode_video(
    source: VideoRange, models: Models, engine: FaceEngine, reader: FrameReader = HOST_FRAME_READER
) -> DecodedFaces:
    """Return the face tracks of `source`. `engine` must accept the frames that `reader` transfers."""
    frames, preview = decode_proxy_or_original(source, engine, reader), PreviewEncoder()
    if source.with_preview:
        frames = preview.record_frames(frames)
    decoded = DecodedFaces.from_frames(reader.transfer(frames), models, engine)
    if mp4_bytes := preview.output.getvalue():
        return replace(
            decoded, preview=PreviewFile(np.frombuffer(mp4_bytes, np.uint8), preview.source_size)
        )
    return decoded


def run_inference(batch: Sequence[DecodedFaces | DecodedAudio], models: Models) -> list[Features]:
    """Return the features of each item of `batch`. Raises `ModelError` if the GPU is out of memory."""
    video_features = iter_video_features(
        [item for item in batch if isinstance(item, DecodedFaces)], models
    )
    audio_features = iter_audio_features(
        [item for item in batch if isinstance(item, DecodedAudio)], models
    )
    try:
        return [
            next(video_features) if isinstance(item, DecodedFaces) else next(audio_features)
            for item in batch
        ]
    except torch.OutOfMemoryError as error:
        raise ModelError(
            "The GPU is out of memory. Free some GPU memory, or use --device cpu."
        ) from error
