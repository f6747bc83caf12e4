"""A low-resolution copy of analysed frames, so that the review page need not decode them again."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain

import av

from otio_vfa.core.rates import VIDEO_FRAME_RATE
from otio_vfa.media.frame import Frame

LONG_SIDE_PIXELS = 720
_MIN_SOURCE_LONG_SIDE_PIXELS = 1000  # a smaller source decodes as fast as its preview would
_ENCODER_OPTIONS = {"crf": "24", "preset": "ultrafast", "g": str(VIDEO_FRAME_RATE)}


class PreviewEncoder:
    """Encodes the preview of one stream of frames.

    Attributes:
        output: An MP4 file once `record_frames` is exhausted; empty if the source is too small.
        source_size: Display width and height of the source, in pixels.
    """

    def __init__(self) -> None:
        self.output, self.source_size = io.BytesIO(), (0.0, 0.0)

    def record_frames(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """Yield `frames` unchanged, and encode them into `output`."""
        frames = iter(frames)
        if (first_frame := next(frames, None)) is None:
            return
        self.source_size, frames = (
            (first_frame.width, first_frame.height),
            chain([first_frame], frames),
        )
        if max(self.source_size) < _MIN_SOURCE_LONG_SIDE_PIXELS:
            yield from frames
            return
        width, height = (
            4 * max(round(LONG_SIDE_PIXELS * side / max(self.source_size) / 4), 1)
            for side in self.source_size
        )
        with av.open(self.output, "w", "mp4") as media:
            stream = media.add_stream("libx264", VIDEO_FRAME_RATE, _ENCODER_OPTIONS)
            encoder = stream.codec_context
            encoder.width, encoder.height, encoder.thread_count = width, height, 1
            for frame in frames:
                resized = av.VideoFrame.from_ndarray(frame.resize_to_i420(width, height), "yuv420p")
                media.mux(stream.encode(resized))
                yield frame
            media.mux(stream.encode())
