"""Division of a file's audio channels into 5.1 mixes, stereo mixes and single channels.

FFmpeg names a layout for PCM from the channel count alone, so that "7.1" is often 5.1 and stereo.
Such a layout is inferred from excerpts of the signal instead.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard

from otio_vfa.media.audio import SURROUND_CENTRE_INDEX, SURROUND_CHANNEL_COUNT, FrameConverter
from otio_vfa.media.container import MediaInfo, decode_packet, open_media


@dataclass(frozen=True)
class LayoutOptions:
    excerpt_count: int = 8
    excerpt_seconds: float = 2.0
    max_silence_db: float = -80.0
    # An LFE channel has this fraction of its energy below this frequency.
    max_lfe_hz: float = 200.0
    min_lfe_energy_fraction: float = 0.95
    # A stereo mix has centred sound in some blocks. Two microphones differ in delay, so they do not.
    block_seconds: float = 0.25
    min_stereo_correlation: float = 0.7
    min_stereo_block_fraction: float = 0.25


_OPTIONS = LayoutOptions()
_RECORDER_DESCRIPTION = re.compile(r"^\w?SCENE=", re.MULTILINE)  # in a broadcast WAV


@dataclass(frozen=True)
class ChannelGroup:
    """Channels of one stream that are analysed together. Indices are zero-based."""

    stream: int
    channels: tuple[int, ...]  # empty for the whole stream
    is_mix: bool  # stereo or surround, which unlike a microphone should carry every line
    # Set on the other channels of a 5.1 mix that is stored as mono streams.
    centre_stream: int | None = None


@dataclass(frozen=True)
class _Channel:
    stream: int
    index: int
    name: str  # as declared, or empty if FFmpeg may have guessed it
    sample_rate: int
    samples: np.ndarray  # the excerpts, end to end

    @property
    def is_silent(self) -> bool:
        return float(np.square(self.samples).mean()) < 10 ** (_OPTIONS.max_silence_db / 10)

    @property
    def may_be_lfe(self) -> bool:
        if self.is_silent:
            return True
        energies = np.square(np.abs(np.fft.rfft(self.samples)))
        bin_count = round(_OPTIONS.max_lfe_hz * len(self.samples) / self.sample_rate)
        return bool(energies[:bin_count].sum() > _OPTIONS.min_lfe_energy_fraction * energies.sum())


def detect_channel_groups(path: Path, info: MediaInfo) -> list[ChannelGroup]:
    """Return the groups of every decodable stream of `path`, in channel order.

    A field recorder's file has none, because its channels are microphones on one performance.
    Raises `MediaError` if decoding fails.
    """
    with open_media(path) as media:
        if _RECORDER_DESCRIPTION.search(media.metadata.get("comment", "")):
            return []
        channels = _read_channels(media, info)
    # A mix lies within one stream, or in consecutive mono streams.
    runs = groupby(
        channels, lambda channel: info.channel_counts[channel.stream] > 1 and channel.stream + 1
    )
    return [group for _, run in runs for group in _divide_run(list(run), info.channel_counts)]


def _divide_run(run: list[_Channel], channel_counts: Sequence[int]) -> Iterator[ChannelGroup]:
    stream_width = channel_counts[run[0].stream]
    while run:
        centre = _find_surround_centre(run[:SURROUND_CHANNEL_COUNT])
        is_mix = centre is not None or (len(run) > 1 and _is_stereo_mix(*run[:2]))
        is_pair = is_mix or stream_width == 2 or all(channel.is_silent for channel in run[:2])
        width = SURROUND_CHANNEL_COUNT if centre else 2 if is_pair else 1
        members, run = run[:width], run[width:]
        if stream_width > 1:
            indices = tuple(channel.index for channel in members if width < stream_width)
            yield ChannelGroup(members[0].stream, indices, is_mix)
            continue
        for channel in members:
            centre_stream = centre.stream if centre and channel is not centre else None
            yield ChannelGroup(channel.stream, (), is_mix, centre_stream)


def _find_surround_centre(channels: Sequence[_Channel]) -> _Channel | None:
    """Return the centre channel if `channels` are a 5.1 mix, by their names or in SMPTE order."""
    if len(channels) < SURROUND_CHANNEL_COUNT:
        return None
    names = [channel.name for channel in channels]
    if names.count("FC") == names.count("LFE") == 1:
        return channels[names.index("FC")]
    left, right, _, lfe, *surrounds = channels
    centre = channels[SURROUND_CENTRE_INDEX]
    if centre.is_silent or not lfe.may_be_lfe or left.is_silent != right.is_silent:
        return None
    # Three microphones of a camera, followed by unused streams, are not a mix.
    is_rest_unused = all(channel.is_silent for channel in (lfe, *surrounds))
    if left.stream != right.stream and is_rest_unused and not left.is_silent:
        return None
    return centre if surrounds[0].is_silent == surrounds[1].is_silent else None


def _is_stereo_mix(left: _Channel, right: _Channel) -> bool:
    if left.is_silent or right.is_silent or left.sample_rate != right.sample_rate:
        return False
    size = min(max(int(_OPTIONS.block_seconds * left.sample_rate), 1), len(left.samples))
    left_blocks, right_blocks = (
        channel.samples[: len(channel.samples) // size * size].reshape(-1, size)
        for channel in (left, right)
    )
    scales = np.linalg.norm(left_blocks, axis=1) * np.linalg.norm(right_blocks, axis=1)
    products = np.abs((left_blocks * right_blocks).sum(axis=1))
    centred_count = np.count_nonzero(products > _OPTIONS.min_stereo_correlation * scales)
    return bool(centred_count > _OPTIONS.min_stereo_block_fraction * np.count_nonzero(scales))


def _read_channels(media: InputContainer, info: MediaInfo) -> list[_Channel]:
    for video_stream in media.streams.video:
        video_stream.discard = Discard.all
    streams = {
        index: media.streams.audio[index]
        for index, count in enumerate(info.channel_counts)
        if count
    }
    duration = float(info.duration or 0)
    count = min(max(int(duration / _OPTIONS.excerpt_seconds), 1), _OPTIONS.excerpt_count)
    margin = max(duration / count - _OPTIONS.excerpt_seconds, 0) / 2
    starts = float(info.origin) + margin + np.arange(count) * duration / count
    # Decoding updates a stream's layout and sample rate, so they are read first.
    names = [_get_declared_names(stream) for stream in streams.values()]
    sample_rates = [stream.codec_context.sample_rate for stream in streams.values()]
    shapes = {
        stream.index: (int(_OPTIONS.excerpt_seconds * sample_rate) + 1, len(stream_names))
        for stream, stream_names, sample_rate in zip(
            streams.values(), names, sample_rates, strict=True
        )
    }
    excerpts = [_read_excerpt(media, shapes, start) for start in starts]
    channels = []
    for position, stream_index in enumerate(streams):
        samples = np.concatenate([excerpt[position] for excerpt in excerpts])
        channels += [
            _Channel(stream_index, index, name, sample_rates[position], samples[:, index])
            for index, name in enumerate(names[position])
        ]
    return channels


def _get_declared_names(stream: av.AudioStream) -> list[str]:
    decoder = stream.codec_context
    names = [channel.name for channel in decoder.layout.channels]
    is_guess = decoder.name.startswith(("pcm", "flac")) and len(names) > 1 and "DL" not in names
    return [""] * len(names) if is_guess else names


def _read_excerpt(
    media: InputContainer, shapes: dict[int, tuple[int, int]], start: float
) -> list[np.ndarray]:
    """Return the samples of each stream from the timestamp `start`, in one pass.

    `shapes` has the (samples, channels) to read, by the stream's index in `media`.
    """
    buffers = {index: np.zeros(shape, np.float32) for index, shape in shapes.items()}
    converters = {index: FrameConverter() for index in shapes}
    media.seek(max(int(start * av.time_base), 0))
    for packet in media.demux(tuple(media.streams[index] for index in shapes)):
        # The margin allows for interleaving, and a stream that ends early does not prolong the loop.
        if (packet.pts or 0) * packet.time_base > start + _OPTIONS.excerpt_seconds + 1:
            break
        buffer = buffers[packet.stream_index]
        for frame in decode_packet(packet):
            if frame.time is None or frame.layout.nb_channels != buffer.shape[1]:
                continue
            index = round((frame.time - start) * frame.sample_rate)
            packed = converters[packet.stream_index].convert(frame)[0].to_ndarray()
            samples = packed.reshape(frame.samples, -1)[
                max(-index, 0) : max(len(buffer) - index, 0)
            ]
            buffer[max(index, 0) :][: len(samples)] = np.nan_to_num(samples)
    return list(buffers.values())
