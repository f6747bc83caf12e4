"""Opening, probing and seeking media containers.

Source time is in seconds from a file's first video frame, or its first sample if it has no video.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any, cast

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.stream import Disposition

from otio_vfa.core.errors import MediaError, NoEvidenceError

# Playlist formats are excluded, because they can reference other files or a network address.
_ALLOWED_FORMATS = (
    "mov,mxf,matroska,avi,mpeg,mpegts,flv,asf,ogg,dv,nut,gif,yuv4mpegpipe,ivf,"
    "wav,w64,aiff,caf,flac,mp3,aac,ac3,eac3,dts,au,wv,amr,"
    "image2,png_pipe,jpeg_pipe,tiff_pipe,dpx_pipe,exr_pipe,bmp_pipe,webp_pipe,psd_pipe,j2k_pipe"
)
_STANDARD_FRAME_RATES = (
    *map(Fraction, (24, 25, 30, 48, 50, 60, 100, 120, 240)),
    *(Fraction(1000 * nominal_rate, 1001) for nominal_rate in (24, 30, 48, 60, 120)),
)

type PacketFilter = Callable[[Iterator[av.Packet]], Iterator[av.Packet]]


@dataclass(frozen=True)
class MediaInfo:
    """The properties of one media file.

    Attributes:
        origin: Container timestamp of source time 0, in seconds.
        duration: Length in seconds, or None if it is unknown.
        frame_rate: Frames per second, or None without a video stream.
        channel_counts: Channel count of each audio stream; 0 if the stream has no decoder.
        timecode: Start timecode from the metadata, if present.
        time_reference: Start time of a broadcast WAV, in seconds since midnight.
        has_alpha: Whether the video has an alpha channel.
        pixel_count: Pixels per frame; 0 without a video stream.
        frame_width: Stored pixels per row; 0 without a video stream.
    """

    origin: Fraction
    duration: Fraction | None
    frame_rate: Fraction | None
    channel_counts: tuple[int, ...]
    timecode: str | None
    time_reference: Fraction
    has_alpha: bool
    pixel_count: int = 0
    frame_width: int = 0

    @property
    def is_drop_frame(self) -> bool:
        return ";" in (self.timecode or "")


@contextmanager
def open_media(
    path: Path, headers_only: bool = False, hwaccel: HWAccel | None = None
) -> Iterator[InputContainer]:
    """Open the local file `path`. With `headers_only`, FFmpeg does not probe its streams.

    Raises:
        NoEvidenceError: `path` does not exist.
        MediaError: Opening fails, or decoding fails inside the `with` block.
    """
    if not path.is_file():
        raise NoEvidenceError(f"The media is offline: {path} does not exist. Relink the clip.")
    allowlists = {"protocol_whitelist": "file", "format_whitelist": _ALLOWED_FORMATS}
    # By default, FFmpeg decodes at least one frame whenever it opens a file.
    options = {"skip_frame": "all", "probesize": "32"} if headers_only else {}
    try:
        with av.open(
            f"file:{path}", "r", options=options, container_options=allowlists, hwaccel=hwaccel
        ) as media:
            yield media
    except (av.FFmpegError, ValueError) as error:
        raise MediaError(
            f"Cannot decode {path}: {getattr(error, 'strerror', error)}. "
            "Check that it plays, or relink to a ProRes, DNxHR or H.264 copy."
        ) from error


def is_quicktime(path: Path) -> bool:
    """Return whether `path` is QuickTime or MP4, whose complete headers make probing unnecessary."""
    if not os.access(path, os.R_OK) or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(8)[4:] == b"ftyp"


def get_video_stream(media: InputContainer) -> av.VideoStream | None:
    """Return the first video stream of `media` that is not cover art, or None."""
    streams = media.streams.video
    return next((s for s in streams if not s.disposition & Disposition.attached_pic), None)


def probe_media(path: Path) -> MediaInfo:
    """Return the properties of the file `path`.

    The origin is the time of the first decoded frame, unless the headers are reliable.

    Raises:
        NoEvidenceError: `path` does not exist.
        MediaError: The file has no decodable stream.
    """
    has_complete_headers = is_quicktime(path)
    with open_media(path, headers_only=has_complete_headers) as media:
        video = get_video_stream(media)
        audio = next((stream for stream in media.streams.audio if stream.codec_context), None)
        primary = video or audio
        origin = None
        if video and has_complete_headers and video.time_base:
            origin = (video.start_time or 0) * video.time_base
        elif primary:
            origin = next((time for time, _ in _decode_stream(media, primary, Fraction(0))), None)
        if primary is None or primary.codec_context is None or origin is None:
            raise MediaError(f"{path} holds no picture or sound that can be decoded.")
        pixel_format = video.codec_context.format if video else None
        components = pixel_format.components if pixel_format else ()
        tags = (tag for owner in (media, *media.streams) for tag in owner.metadata.items())
        timecodes = (text for name, text in tags if name.lower() == "timecode" and text.isascii())
        return MediaInfo(
            origin=origin,
            duration=_read_duration(media, primary, origin),
            frame_rate=_estimate_frame_rate(video) if video else None,
            channel_counts=tuple(
                stream.codec_context.channels if stream.codec_context else 0
                for stream in media.streams.audio
            ),
            timecode=next(timecodes, None),
            time_reference=_read_time_reference(media, audio),
            has_alpha=any(component.is_alpha for component in components),
            pixel_count=video.codec_context.width * video.codec_context.height if video else 0,
            frame_width=video.codec_context.width if video else 0,
        )


def _estimate_frame_rate(video: av.VideoStream) -> Fraction | None:
    """Round a variable frame rate to the nearest standard one, which timecode requires."""
    if not (reported_rate := video.guessed_rate or video.average_rate):
        return None
    guessed_rate, average_rate = (
        Fraction(rate.numerator, rate.denominator)
        for rate in (reported_rate, video.average_rate or reported_rate)
    )
    # FFmpeg guesses a rate that represents every timestamp, which may be several times the average.
    is_constant = average_rate > 0.75 * guessed_rate
    rate = guessed_rate if is_constant else average_rate
    standard_rate = min(_STANDARD_FRAME_RATES, key=lambda candidate: abs(candidate - rate))
    is_intentional = is_constant and rate.denominator <= 2  # such as 15 or 12.5
    return rate if is_intentional else standard_rate


def _read_time_reference(media: InputContainer, audio: av.AudioStream | None) -> Fraction:
    sample_offset = media.metadata.get("time_reference", "")
    if not sample_offset.isdecimal() or not audio:
        return Fraction(0)
    return Fraction(int(sample_offset), audio.codec_context.sample_rate)


def _read_duration(
    media: InputContainer, stream: av.stream.Stream, origin: Fraction
) -> Fraction | None:
    if stream.duration and stream.time_base:
        return stream.duration * stream.time_base
    if media.duration:
        return Fraction(media.duration + (media.start_time or 0), av.time_base) - origin
    # Files from a browser, or from a recorder that lost power, have no duration in their headers.
    end_times = (
        (packet.pts + (packet.duration or 0)) * packet.time_base - origin
        for packet in media.demux(stream)
        if packet.pts is not None
    )
    return max(end_times, default=None)


def decode_from(
    media: InputContainer,
    stream: av.VideoStream | av.AudioStream,
    origin: Fraction,
    start: Fraction,
    packet_filter: PacketFilter = iter,
) -> Iterator[tuple[Fraction, av.VideoFrame | av.AudioFrame]]:
    """Seek in `stream` of `media`, and decode it to its end.

    Args:
        media: The open container.
        stream: The stream to decode.
        origin: Container timestamp of source time 0, in seconds.
        start: Source time at or before which the frames start.
        packet_filter: Selects the packets to decode.

    Yields:
        The source time of each frame, and the frame. Damaged packets are skipped.

    Raises:
        ValueError: No packet of `stream` can be decoded.
    """
    backoff_seconds, min_timestamp = Fraction(0), min(media.start_time or 0, 0)
    while True:
        # A seek in a container without an index can overshoot, so retry with an earlier target.
        seek_time = start - backoff_seconds
        if start > 0:
            media.seek(max(int((origin + seek_time) * av.time_base), min_timestamp))
        frames = _decode_stream(media, stream, origin, packet_filter)
        first_frame = next(frames, None)
        if first_frame and (seek_time <= 0 or first_frame[0] <= start):
            yield first_frame
            yield from frames
            return
        if seek_time <= 0:
            raise ValueError(f"no packet of its {stream.type} stream is valid")
        backoff_seconds = backoff_seconds * 4 + 1


def _decode_stream(
    media: InputContainer,
    stream: av.VideoStream | av.AudioStream,
    origin: Fraction,
    packet_filter: PacketFilter = iter,
) -> Iterator[tuple[Fraction, av.VideoFrame | av.AudioFrame]]:
    # AVI stores no presentation times. FFmpeg's guesses are late and out of order, so neither
    # `packet_filter` nor the frames' times can use them.
    is_untimed = stream.type == "video" and media.format.name == "avi"
    packets = media.demux(stream) if is_untimed else packet_filter(media.demux(stream))
    timestamp = None
    for frame in chain.from_iterable(map(decode_packet, packets)):
        if not is_untimed:
            timestamp = frame.dts if frame.pts is None else frame.pts
        elif frame.dts is not None:
            timestamp = frame.dts - cast(av.VideoStream, stream).codec_context.reorder_depth
        elif timestamp is not None:  # the frames that the decoder holds at the end
            timestamp += frame.duration or 1
        if timestamp is not None and stream.time_base:
            yield timestamp * stream.time_base - origin, frame


def decode_packet(packet: Any) -> list[Any]:
    """Return the frames that `packet` completes, or none if it is damaged or partial."""
    try:
        return cast(list[Any], packet.decode())
    except av.FFmpegError as error:  # decoders report damage with arbitrary error codes
        if isinstance(error, BlockingIOError):  # an earlier error left a packet in the decoder
            packet.stream.codec_context.flush_buffers()
        return []
