"""Video decoder optimizations for analysis, which reads only mouth crops of a subset of frames."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from math import floor

import av

_MAX_REORDER_DISTANCE_PACKETS = 8  # searched on each side for the next frame in presentation order
_FIELD_ORDER_PROGRESSIVE = 1  # FFmpeg's AV_FIELD_PROGRESSIVE


@dataclass(frozen=True)
class LoopFilterOptions:
    """The bit rates above which the deblocking loop filter is skipped. Both must be exceeded.

    Attributes:
        min_bits_per_pixel: Above this, block artifacts are negligible.
        min_bits_per_second: Below this, skipping the filter saves little time.
    """

    min_bits_per_pixel: float = 0.1
    min_bits_per_second: float = 2e6


DEFAULT_LOOP_FILTER_OPTIONS = LoopFilterOptions()


def configure_loop_filter(
    stream: av.VideoStream, options: LoopFilterOptions = DEFAULT_LOOP_FILTER_OPTIONS
) -> None:
    """Disable the loop filter of `stream` if its bit rate exceeds `options`. Call before decoding."""
    decoder = stream.codec_context
    pixel_rate = decoder.width * decoder.height * float(stream.average_rate or 0)
    min_bit_rate = max(options.min_bits_per_pixel * pixel_rate, options.min_bits_per_second)
    if decoder.name in ("h264", "hevc") and (decoder.bit_rate or 0) > min_bit_rate:
        decoder.options = {"skip_loop_filter": "all"}


def drop_unused_packets(
    packets: Iterator[av.Packet], stream: av.VideoStream, sample_times: list[Fraction]
) -> Iterator[av.Packet]:
    """Skip the non-reference frames that are displayed at none of `sample_times`.

    The frames that are displayed decode to the same pixels as without this filter.

    Args:
        packets: Packets of `stream` in decoding order.
        stream: Its decoder is configured per packet, so decode each before requesting the next.
        sample_times: Container times in seconds, ascending and not empty.

    Yields:
        The packets to decode.
    """
    decoder = stream.codec_context
    timestamps = [floor(time / (stream.time_base or 1)) for time in sample_times]
    # In other codecs and in interlaced video, a frame marked as non-reference may be referenced.
    can_skip = decoder.name == "h264" and decoder.field_order == _FIELD_ORDER_PROGRESSIVE
    for packet, neighbours in _iter_with_neighbours(packets):
        is_unused = _is_unused(packet, neighbours, timestamps)
        if can_skip:
            decoder.skip_frame = "NONREF" if is_unused else "DEFAULT"
        if not (
            is_unused
            and decoder.codec.intra_only
            and all(neighbour.is_keyframe for neighbour in neighbours)
        ):
            yield packet


def _is_unused(packet: av.Packet, neighbours: list[av.Packet], timestamps: list[int]) -> bool:
    """Return whether one of `neighbours` replaces `packet` by the next of `timestamps`."""
    if packet.pts is None or packet.pts > timestamps[-1]:
        return False
    next_timestamp = timestamps[bisect_left(timestamps, packet.pts)]
    return any(
        neighbour.pts is not None
        and packet.pts < neighbour.pts <= next_timestamp
        and not neighbour.is_discard
        for neighbour in neighbours
    )


def _iter_with_neighbours(
    packets: Iterator[av.Packet],
) -> Iterator[tuple[av.Packet, list[av.Packet]]]:
    history: deque[av.Packet] = deque(maxlen=_MAX_REORDER_DISTANCE_PACKETS)
    lookahead = deque(islice(packets, _MAX_REORDER_DISTANCE_PACKETS))
    while lookahead:
        lookahead.extend(islice(packets, 1))
        history.append(lookahead.popleft())
        yield history[-1], [*history, *lookahead]
