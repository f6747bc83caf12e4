"""Audio in its source's sample rate, bit depth and channels: decoding, time stretching and BWF output."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
import av.filter
import numpy as np

from otio_vfa.core.media_ranges import AudioRange
from otio_vfa.core.rates import round_to_frame
from otio_vfa.media.audio import MAX_TIMESTAMP_ERROR_SECONDS, PRE_ROLL_SECONDS, FrameConverter
from otio_vfa.media.container import decode_from, open_media

_WAV_CODECS = {"pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le", "pcm_f64le"}
_ENCODER_FRAME_SAMPLES = 1 << 16


@dataclass(frozen=True)
class AudioBuffer:
    """Multichannel audio and its format.

    Attributes:
        samples: (samples, channels) float32.
        sample_rate: Samples per second.
        layout: FFmpeg's name of the channel layout.
        codec: The PCM codec that preserves the source's bit depth in a WAV file.
    """

    samples: np.ndarray
    sample_rate: int
    layout: str
    codec: str


def read_native_audio(source: AudioRange) -> AudioBuffer:
    """Return all channels of the stream of `source`, with zeros where the stream has no data.

    Raises:
        NoEvidenceError: The file does not exist.
        MediaError: Decoding fails.
    """
    with open_media(source.path) as media:
        stream = media.streams.audio[source.stream]
        sample_rate, layout = stream.codec_context.sample_rate, stream.codec_context.layout
        converter = FrameConverter(layout, sample_rate)
        samples = np.zeros(
            (round_to_frame(source.duration, sample_rate), layout.nb_channels), np.float32
        )
        max_index_error = MAX_TIMESTAMP_ERROR_SECONDS * sample_rate
        index, decode_start = None, source.start - PRE_ROLL_SECONDS
        for time, frame in decode_from(media, stream, source.origin, decode_start):
            timestamp_index = round_to_frame(time - source.start, sample_rate)
            if index is None or abs(timestamp_index - index) > max_index_error:
                index = timestamp_index
            if index >= len(samples):
                break
            for converted in converter.convert(cast(av.AudioFrame, frame)):
                overlap = _get_samples(converted)[max(-index, 0) : len(samples) - index]
                samples[max(index, 0) :][: len(overlap)] = np.nan_to_num(overlap)
                index += converted.samples
        return AudioBuffer(
            samples, sample_rate, layout.name, _select_wav_codec(stream.codec_context)
        )


def stretch_audio(audio: AudioBuffer, samples: np.ndarray, tempo: float) -> np.ndarray:
    """Change the speed of audio without changing its pitch, with FFmpeg's overlap-add filter.

    Args:
        audio: Gives the sample rate and the channel layout.
        samples: (samples, channels) input.
        tempo: Speed factor; at least 0.5.

    Returns:
        About (samples / tempo, channels) float32 samples.
    """
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add_abuffer(
            format="flt",
            sample_rate=audio.sample_rate,
            layout=audio.layout,
            time_base=Fraction(1, audio.sample_rate),
        ),
        graph.add("atempo", f"{tempo:.8f}"),
        graph.add("abuffersink"),
    ).configure()
    graph.push(_build_frame(audio, samples))
    graph.push(None)
    chunks = []
    while True:
        try:
            chunks.append(_get_samples(cast(av.AudioFrame, graph.pull())))
        except av.EOFError:
            return np.concatenate(chunks)


def write_wav(path: Path, audio: AudioBuffer, time_reference: Fraction) -> None:
    """Write `audio` to `path` as a broadcast WAV that starts `time_reference` seconds after midnight."""
    with av.open(f"file:{path}", "w", "wav", options={"write_bext": "1", "rf64": "auto"}) as media:
        media.metadata["time_reference"] = str(round_to_frame(time_reference, audio.sample_rate))
        stream = media.add_stream(audio.codec, audio.sample_rate, layout=audio.layout)
        stream = cast(av.AudioStream, stream)
        for start_index in range(0, len(audio.samples), _ENCODER_FRAME_SAMPLES):
            samples = audio.samples[start_index : start_index + _ENCODER_FRAME_SAMPLES]
            media.mux(stream.encode(_build_frame(audio, samples, start_index)))
        media.mux(stream.encode())


def _build_frame(audio: AudioBuffer, samples: np.ndarray, start_index: int = 0) -> av.AudioFrame:
    """Return `samples` as a frame with the sample rate and the layout of `audio`."""
    # The format is packed, because PyAV before 19.1 crashes on eight or more planes.
    packed = np.ascontiguousarray(samples, np.float32).reshape(1, -1)
    frame = av.AudioFrame.from_ndarray(packed, "flt", audio.layout)
    frame.sample_rate, frame.time_base, frame.pts = (
        audio.sample_rate,
        Fraction(1, audio.sample_rate),
        start_index,
    )
    return frame


def _get_samples(packed_frame: av.AudioFrame) -> np.ndarray:
    return packed_frame.to_ndarray().reshape(packed_frame.samples, -1)


def _select_wav_codec(decoder: av.AudioCodecContext) -> str:
    """Keep a PCM source's bit depth. Compressed audio gets 24 bits, unless it decodes to 16."""
    if (little_endian_codec := decoder.name.replace("be", "le")) in _WAV_CODECS:
        return little_endian_codec
    return "pcm_s16le" if decoder.format and decoder.format.packed.name == "s16" else "pcm_s24le"
