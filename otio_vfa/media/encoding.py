"""Encoding of short media files."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import BinaryIO, cast

import av
import numpy as np

_AUDIO_CODECS = {"wav": "pcm_s16le", "mov": "pcm_s16le", "mp4": "aac"}


def encode_media(
    target: Path | BinaryIO,
    container_format: str,
    images: Iterable[np.ndarray] = (),
    frame_rate: Fraction = Fraction(25),
    audio: tuple[np.ndarray, int] | None = None,
    timecode: str | None = None,
    crf: int = 20,
    preset: str = "veryfast",
) -> None:
    """Write a media file with H.264 video, mono audio, or both.

    Args:
        target: Output path or binary file.
        container_format: "wav", "mov" or "mp4".
        images: (height, width, 3) uint8 RGB frames. If it is empty, no video stream is written.
        frame_rate: Frames per second.
        audio: A waveform (samples,) and its sample rate in hertz.
        timecode: Start timecode.
        crf: x264 constant rate factor; a lower value gives a higher quality.
        preset: x264 speed preset.
    """
    images = iter(images)
    destination = f"file:{target}" if isinstance(target, Path) else target
    with av.open(destination, "w", container_format) as media:
        media.metadata.update({"timecode": timecode} if timecode else {})
        if (first_image := next(images, None)) is not None:
            options = {"crf": str(crf), "preset": preset}
            video_stream = media.add_stream("libx264", frame_rate, options)
            encoder = video_stream.codec_context
            encoder.height, encoder.width = first_image.shape[:2]
        if audio:
            waveform, sample_rate = audio
            codec = _AUDIO_CODECS[container_format]
            audio_stream = cast(
                av.AudioStream, media.add_stream(codec, sample_rate, layout="mono", bit_rate=32_000)
            )
            frame = av.AudioFrame.from_ndarray(waveform.astype(np.float32)[None], "flt", "mono")
            frame.sample_rate, frame.pts = sample_rate, 0
            media.mux([*audio_stream.encode(frame), *audio_stream.encode()])
        if first_image is not None:
            for image in chain([first_image], images):
                media.mux(video_stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
            media.mux(video_stream.encode())
