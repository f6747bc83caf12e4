"""Streaming audio decoding to 16 kHz mono, with each sample positioned by its timestamp."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import groupby
from typing import cast

import av
import numpy as np
from av.stream import Discard

from otio_vfa.core.errors import NoEvidenceError
from otio_vfa.core.media_ranges import AudioRange
from otio_vfa.core.rates import SAMPLE_RATE, round_to_frame
from otio_vfa.media.container import decode_from, is_quicktime, open_media

PRE_ROLL_SECONDS = Fraction(1, 4)  # decoded before a range, so that a lossy decoder converges
MAX_TIMESTAMP_ERROR_SECONDS = 0.01  # a smaller discontinuity is rounding; a larger one is a dropout
SURROUND_CHANNEL_COUNT, SURROUND_CENTRE_INDEX = 6, 2  # of 5.1 in SMPTE order
_BLOCK_SAMPLES = 10 * SAMPLE_RATE


def read_audio(source: AudioRange) -> np.ndarray:
    """Return the float32 waveform (samples,) of `source`, with zeros where the stream has no data.

    Raises:
        NoEvidenceError: The file, stream or channel does not exist, or the stream has no decoder.
        MediaError: Decoding fails.
    """
    return np.concatenate([np.zeros(0, np.float32), *iter_audio_blocks(source)])


def iter_audio_blocks(source: AudioRange) -> Iterator[np.ndarray]:
    """Yield the result of `read_audio` for `source` in blocks of at most 10 s."""
    parts = [source.select_channels(source.stream, source.channels)]
    for stream in source.streams[1:]:
        channels = (channel for index, channel in source.extra_channels if index == stream)
        parts.append(source.select_channels(stream, tuple(channels)))
    channel_counts = np.array([len(part.channels) or 1 for part in parts], np.float32)
    weights = channel_counts / channel_counts.sum()
    for index, blocks in enumerate(zip(*map(_iter_stream_blocks, parts), strict=True)):
        block = weights @ np.stack(blocks) if len(blocks) > 1 else blocks[0]
        for interval in source.muted_intervals:
            start, end = (
                max(round_to_frame(time - source.start, SAMPLE_RATE) - index * _BLOCK_SAMPLES, 0)
                for time in interval
            )
            block[start:end] = 0
        yield block


def _iter_stream_blocks(source: AudioRange) -> Iterator[np.ndarray]:
    block, block_start = np.zeros(_BLOCK_SAMPLES, np.float32), 0
    for chunk_start, samples in _iter_resampled_chunks(source):
        chunk_end = chunk_start + len(samples)
        while block_start < source.sample_count and chunk_end > block_start:
            start, end = max(chunk_start, block_start), min(chunk_end, block_start + _BLOCK_SAMPLES)
            if end > start:
                overlap = samples[start - chunk_start : end - chunk_start]
                block[start - block_start : end - block_start] = overlap
            if chunk_end <= end:
                break
            yield block[: source.sample_count - block_start]
            block, block_start = np.zeros(_BLOCK_SAMPLES, np.float32), block_start + _BLOCK_SAMPLES
        if chunk_start >= source.sample_count:
            break
    for start in range(block_start, source.sample_count, _BLOCK_SAMPLES):
        yield block[: source.sample_count - start]
        block = np.zeros(_BLOCK_SAMPLES, np.float32)


class FrameConverter:
    """Converts audio frames to packed float32, although their format may change mid-stream.

    A `layout` or a `sample_rate` of None keeps that of each frame.
    """

    def __init__(
        self, layout: av.AudioLayout | None = None, sample_rate: int | None = None
    ) -> None:
        self._layout, self._sample_rate = layout, sample_rate
        self._resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}

    def convert(self, frame: av.AudioFrame) -> list[av.AudioFrame]:
        if (key := _get_format_key(frame)) not in self._resamplers:
            # The format is packed, because PyAV before 19.1 crashes on eight or more planes.
            self._resamplers = {key: av.AudioResampler("flt", self._layout, self._sample_rate)}
        return self._resamplers[key].resample(frame)


def _get_format_key(frame: av.AudioFrame) -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.sample_rate


def _iter_resampled_chunks(source: AudioRange) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the sample index relative to `source.start`, and the mono samples, of each chunk."""
    converter, resampler = FrameConverter(), FrameConverter(sample_rate=SAMPLE_RATE)
    sample_index, expected_time = 0, None
    for time, chunk, weights in _decode_chunks(source):
        if expected_time is None or abs(time - expected_time) > MAX_TIMESTAMP_ERROR_SECONDS:
            sample_index, expected_time = round_to_frame(time - source.start, SAMPLE_RATE), time
        expected_time += Fraction(chunk.samples, chunk.sample_rate)
        downmix = converter.convert(chunk)[0].to_ndarray().reshape(chunk.samples, -1) @ weights
        mono = av.AudioFrame.from_ndarray(np.nan_to_num(downmix)[None], "flt", "mono")
        mono.sample_rate = chunk.sample_rate
        for resampled in resampler.convert(mono):
            yield sample_index, resampled.to_ndarray()[0]
            sample_index += resampled.samples


def _decode_chunks(source: AudioRange) -> Iterator[tuple[Fraction, av.AudioFrame, np.ndarray]]:
    """Yield the source time of each chunk, the chunk, and the downmix weights of its channels."""
    with open_media(source.path, headers_only=is_quicktime(source.path)) as media:
        if source.stream >= len(media.streams.audio):
            raise NoEvidenceError(
                f"{source.path.name} has {len(media.streams.audio)} sound streams, "
                f"so there is no stream {source.stream + 1}. Choose another with --stream."
            )
        stream = media.streams.audio[source.stream]
        if not stream.codec_context:
            raise NoEvidenceError(
                f"Sound stream {source.stream + 1} of {source.path.name} cannot be decoded. "
                "Choose another with --stream."
            )
        for video_stream in media.streams.video:
            video_stream.discard = Discard.all  # otherwise the demuxer also reads all video data
        declared_count = stream.codec_context.channels
        frames = cast(
            Iterator[tuple[Fraction, av.AudioFrame]],
            decode_from(media, stream, source.origin, source.start - PRE_ROLL_SECONDS),
        )
        # Broadcast AC-3 switches between stereo and 5.1.
        for _, run in groupby(frames, lambda pair: _get_format_key(pair[1])):
            for time, chunk in _join_frames(run):
                yield time, chunk, _compute_downmix_weights(chunk.layout, source, declared_count)


def _join_frames(
    frames: Iterator[tuple[Fraction, av.AudioFrame]],
) -> Iterator[tuple[Fraction, av.AudioFrame]]:
    """Yield contiguous chunks of about 1 s, which convert ten times faster than codec frames."""
    fifo, chunk_time = av.AudioFifo(), Fraction(0)
    for time, frame in frames:
        buffered_seconds = fifo.samples / frame.sample_rate
        timestamp_error = abs(float(time) - float(chunk_time) - buffered_seconds)
        should_flush = buffered_seconds >= 1 or timestamp_error > MAX_TIMESTAMP_ERROR_SECONDS
        if should_flush and (chunk := fifo.read()):
            yield chunk_time, chunk
        if not fifo.samples:
            chunk_time = time
        frame.pts = None
        fifo.write(frame)
    if chunk := fifo.read():
        yield chunk_time, chunk


def _compute_downmix_weights(
    layout: av.AudioLayout, source: AudioRange, declared_count: int
) -> np.ndarray:
    """`declared_count` is the stream's channel count when opened, which `layout` may differ from."""
    channel_names = [channel.name for channel in layout.channels]
    selected_indices = list(source.channels)
    max_index = max(selected_indices, default=0)
    if max_index >= max(len(channel_names), declared_count):
        raise NoEvidenceError(
            f"{source.path.name} has {len(channel_names)} channels, so there is no channel "
            f"{max_index + 1}. Choose another with --channel."
        )
    is_whole_stream = selected_indices == list(range(declared_count))
    if max_index >= len(channel_names) or (is_whole_stream and declared_count > 1):
        selected_indices = []
    weights = np.zeros(len(channel_names), np.float32)
    weights[selected_indices or slice(None)] = 1
    if "FC" in channel_names and "LFE" in channel_names and weights.all():
        # A surround mix has its dialogue in the centre channel. The others keep a small weight,
        # because a six-track recorder file can have the same layout with speech in any channel.
        weights[:] = 0.1
        weights[channel_names.index("FC")] = 1
    elif len(selected_indices) == SURROUND_CHANNEL_COUNT < len(channel_names):
        weights *= 0.1  # a 5.1 mix that shares its stream with other programmes
        weights[selected_indices[SURROUND_CENTRE_INDEX]] = 1
    return weights / weights.sum()
