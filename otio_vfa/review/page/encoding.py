"""The page's MP4 files. They consist of blocks, any of which can be copied without encoding again."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
import numpy as np

from otio_vfa.core.rates import SAMPLE_RATE, VIDEO_FRAME_RATE
from otio_vfa.media.frame import Frame

BLOCK_FRAMES = 40  # one group of pictures, and exactly 25 AAC packets
BLOCK_SECONDS = Fraction(BLOCK_FRAMES, VIDEO_FRAME_RATE)

_VIDEO_OPTIONS = {
    "crf": "30",
    "preset": "superfast",
    "x264-params": f"keyint={BLOCK_FRAMES}:scenecut=0:bframes=0",
}
_AUDIO_BITS_PER_SECOND = 32_000
_BLACK_YUV = (16, 128, 128)

type Size = tuple[int, int]  # width and height, both multiples of 4


def fit_size(frame: Frame, max_width: float, max_height: float) -> Size:
    """Return the largest size with the aspect ratio of `frame` that is within the limits."""
    scale = min(max_width / frame.width, max_height / frame.height)
    return 4 * max(round(scale * frame.width / 4), 1), 4 * max(round(scale * frame.height / 4), 1)


def encode_video(frames: Iterable[Frame | None], size: Size, path: Path) -> None:
    """Write `frames`, each centred in `size`, to `path`. None is a black frame."""
    with av.open(f"file:{path}", "w", "mp4") as media:
        stream = media.add_stream("libx264", VIDEO_FRAME_RATE, _VIDEO_OPTIONS)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.thread_count = *size, 1
        for frame in frames:
            media.mux(
                stream.encode(
                    av.VideoFrame.from_ndarray(_render_letterboxed(frame, size), "yuv420p")
                )
            )
        media.mux(stream.encode())


def encode_audio(waveforms: Iterable[np.ndarray], path: Path) -> None:
    """Write the consecutive mono `waveforms`, at `SAMPLE_RATE`, to `path`."""
    with av.open(f"file:{path}", "w", "mp4") as media:
        stream = media.add_stream(
            "aac",
            SAMPLE_RATE,
            {"aac_coder": "fast"},
            layout="mono",
            bit_rate=_AUDIO_BITS_PER_SECOND,
        )
        sample_count = 0
        for waveform in waveforms:
            frame = av.AudioFrame.from_ndarray(waveform[None], "flt", "mono")
            frame.sample_rate, frame.pts = SAMPLE_RATE, sample_count
            sample_count += len(waveform)
            media.mux(stream.encode(frame))
        media.mux(stream.encode())


def copy_blocks(sources: Sequence[Path], block_indices: Sequence[int], target: Path) -> None:
    """Write the ascending `block_indices` of the concatenated `sources` to `target`."""
    # Block -1 is the packet that primes an AAC decoder.
    new_indices = {index: new_index for new_index, index in enumerate([-1, *block_indices], -1)}
    with av.open(f"file:{target}", "w", "mp4", {"movflags": "faststart"}) as output:
        block_count = 0
        for source in sources:
            with av.open(f"file:{source}") as media:
                stream, first_index = media.streams[0], block_count
                if not output.streams:
                    output.add_stream_from_template(stream)
                block_ticks = int(BLOCK_SECONDS / cast(Fraction, stream.time_base))
                for packet in (packet for packet in media.demux(stream) if packet.size):
                    index, ticks = divmod(cast(int, packet.pts), block_ticks)
                    block_count = first_index + index + 1
                    if (new_index := new_indices.get(first_index + index)) is not None:
                        packet.pts = packet.dts = new_index * block_ticks + ticks
                        packet.stream = output.streams[0]
                        output.mux(packet)


def _render_letterboxed(frame: Frame | None, size: Size) -> np.ndarray:
    """Return `frame` as I420 of `size`, with black bars if its aspect ratio differs."""
    if frame and fit_size(frame, *size) == size:
        return frame.resize_to_i420(*size)
    width, height = size
    image = np.empty((height * 3 // 2, width), np.uint8)
    for plane, level in zip(_split_planes(image), _BLACK_YUV, strict=True):
        plane[:] = level
    if frame:
        inner_planes = _split_planes(frame.resize_to_i420(*fit_size(frame, *size)))
        for plane, inner in zip(_split_planes(image), inner_planes, strict=True):
            top, left = np.subtract(plane.shape, inner.shape) // 2
            plane[top : top + inner.shape[0], left : left + inner.shape[1]] = inner
    return image


def _split_planes(image: np.ndarray) -> list[np.ndarray]:
    """Return views of the Y, U and V planes of the I420 `image`."""
    height, width = len(image) * 2 // 3, image.shape[1]
    return [image[:height], *image[height:].reshape(2, height // 2, width // 2)]
