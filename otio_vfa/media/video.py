"""Streaming video decoding, resampled from the file's frame rate to the analysis frame rate."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from typing import NamedTuple, cast

import av
from av.codec.hwaccel import HWAccel

from otio_vfa.core.errors import MediaError, NoEvidenceError
from otio_vfa.core.media_ranges import VideoRange
from otio_vfa.core.rates import VIDEO_FRAME_RATE
from otio_vfa.media.container import decode_from, get_video_stream, open_media
from otio_vfa.media.decoder_optimizations import configure_loop_filter, drop_unused_packets
from otio_vfa.media.frame import BaseFrame, Frame, get_orientation

# The last frame is repeated for this long, because editors and some containers round durations up.
_MAX_LAST_FRAME_HOLD_SECONDS = Fraction(1, 4)


def decode_frames(
    source: VideoRange, hwaccel: HWAccel | None = None, thread_count: int = 0
) -> Iterator[Frame]:
    """Yield the frame that is displayed at the midpoint of each 40 ms of `source`.

    Args:
        source: The range to decode.
        hwaccel: The hardware decoder to use where the codec allows. Image sequences ignore it.
        thread_count: Threads of a software decoder; 0 selects one per core.

    Raises:
        NoEvidenceError: The file does not exist, or has no video stream.
        MediaError: The file cannot be decoded, or its video ends inside `source`.
    """
    if source.image_sequence:
        for image_path in source.files:
            yield from decode_frames(
                VideoRange(image_path, Fraction(0), Fraction(0), Fraction(1, VIDEO_FRAME_RATE))
            )
        return
    with open_media(source.path, hwaccel=hwaccel) as media:
        stream = get_video_stream(media)
        if stream is None:
            raise NoEvidenceError(f"{source.path.name} has no picture. Relink the clip.")
        stream.codec_context.thread_type = "AUTO"
        # Each thread of a hardware decoder would hold one more frame in GPU memory, for no gain.
        stream.codec_context.thread_count = (
            1 if _expects_hardware_decoding(stream) else thread_count
        )
        configure_loop_filter(stream)
        sample_times = [source.origin + time for time in (source.start, *source.frame_times)]
        packet_filter = partial(drop_unused_packets, stream=stream, sample_times=sample_times)
        frames = decode_from(media, stream, source.origin, source.start, packet_filter)
        current_frame, next_frame = None, next(frames, None)
        aspect = (
            stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or Fraction(1)
        )
        orientation = None
        for time in source.frame_times:
            while next_frame and (current_frame is None or next_frame[0] <= time):
                current_frame, next_frame = next_frame, next(frames, None)
            if current_frame is None or (
                next_frame is None
                and time > _get_end_time(*current_frame) + _MAX_LAST_FRAME_HOLD_SECONDS
            ):
                raise MediaError(
                    f"The picture of {source.path.name} stops before {float(time):.2f} s, "
                    "inside the clip. The file may be truncated: copy it again."
                )
            decoded = cast(av.VideoFrame, current_frame[1])
            orientation = get_orientation(decoded) if orientation is None else orientation
            yield Frame(decoded, Fraction(aspect.numerator, aspect.denominator), orientation)


class FrameReader(NamedTuple):
    """Decodes a range, and transfers its frames to where they are cropped: by default, nowhere."""

    decode: Callable[[VideoRange], Iterator[Frame]] = decode_frames
    transfer: Callable[[Iterator[Frame]], Iterator[BaseFrame]] = iter


HOST_FRAME_READER = FrameReader()


def _expects_hardware_decoding(stream: av.VideoStream) -> bool:
    """Most GPUs decode only 4:2:0, and FFmpeg then reverts to software at the first frame."""
    decoder = stream.codec_context
    return decoder.is_hwaccel and "420" in (decoder.pix_fmt or "")


def _get_end_time(start_time: Fraction, frame: av.VideoFrame | av.AudioFrame) -> Fraction:
    return start_time + (frame.duration or 0) * (frame.time_base or 0)
