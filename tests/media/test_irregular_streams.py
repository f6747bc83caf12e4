"""Damaged packets, format changes, mixes across streams, and containers with unreliable timing."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest

from otio_vfa.core.errors import MediaError
from otio_vfa.core.interval import Interval
from otio_vfa.core.media_ranges import AudioRange, VideoRange
from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.demo import voice
from otio_vfa.media.audio import read_audio
from otio_vfa.media.channel_groups import detect_channel_groups
from otio_vfa.media.container import probe_media
from otio_vfa.media.video import decode_frames
from otio_vfa.media.wav import read_native_audio
from tests.helpers.builders import write_audio_streams

TS_PACKET_BYTES = 188


def encode_tone(container_format, codec, seconds, layout="stereo", sample_rate=48_000):
    """Return a file's content with a tone of RMS 0.35. In 5.1, only the centre channel has it."""
    tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(seconds * sample_rate) / sample_rate)
    gains = [1, 1] if layout == "stereo" else [0, 0, 1, 0, 0, 0]
    with av.open(content := io.BytesIO(), "w", container_format) as media:
        stream = media.add_stream(codec, sample_rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(np.outer(gains, tone).astype(np.float32), "fltp", layout)
        frame.sample_rate, frame.pts = sample_rate, 0
        media.mux([*stream.encode(frame), *stream.encode()])
    return content.getvalue()


def measure_levels(path, seconds, start=0, **options):
    """Return the RMS level of each 100 ms."""
    origin = probe_media(path).origin
    samples = read_audio(AudioRange(path, origin, Fraction(start), Fraction(seconds), **options))
    return np.sqrt(np.square(samples).reshape(-1, SAMPLE_RATE // 10).mean(axis=1))


def write_ramp_video(path, codec, frame_count, options):
    """Write frames whose luma is 20 plus twice their index."""
    with av.open(str(path), "w") as media:
        stream = media.add_stream(codec, 25, options=options, width=32, height=32)
        for index in range(frame_count):
            planes = np.full((48, 32), 128, np.uint8)
            planes[:32] = 20 + 2 * index
            media.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        media.mux(stream.encode())
    return path


def read_luma(path, start_frame, frame_count):
    times = Fraction(start_frame, 25), Fraction(frame_count, 25)
    frames = decode_frames(VideoRange(path, probe_media(path).origin, *times))
    return np.array([frame.crop_luma(frame.full_frame_transform, 4)[2, 2] for frame in frames], int)


@pytest.mark.parametrize("codec", ["ac3", "aac", "mp2"])
def test_a_lost_or_corrupt_packet_silences_only_that_moment(tmp_path, codec):
    content, random = encode_tone("mpegts", codec, 4), np.random.default_rng(0)
    for trial in range(12):
        start = TS_PACKET_BYTES * int(random.uniform(0.2, 0.8) * len(content) / TS_PACKET_BYTES)
        corrupt = content[start : start + 4] + random.bytes(TS_PACKET_BYTES - 4)
        damaged = content[:start] + corrupt * (trial % 2) + content[start + TS_PACKET_BYTES :]
        (path := tmp_path / "a.ts").write_bytes(damaged)
        levels = measure_levels(path, Fraction(39, 10))
        assert np.count_nonzero(levels < 0.3) <= 4, trial
        assert levels[-2] > 0.3, trial


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_video_recovers_from_corrupt_packets(tmp_path, codec):
    path = write_ramp_video(tmp_path / "a.ts", codec, 100, {"g": "10", "bf": "2"})
    content, random = path.read_bytes(), np.random.default_rng(0)
    expected = read_luma(path, 0, 100)
    for _ in range(8):
        damaged = bytearray(content)
        for index in range(len(content) // 3, len(content) // 2, TS_PACKET_BYTES):
            end = (index // TS_PACKET_BYTES + 1) * TS_PACKET_BYTES
            damaged[end - 12 : end] = random.bytes(12)
        path.write_bytes(damaged)
        assert read_luma(path, 0, 100)[70:].tolist() == expected[70:].tolist()


def test_a_stream_with_no_valid_packet_is_an_error(tmp_path):
    content = bytearray(encode_tone("mp4", "aac", 1))
    start, end = content.index(b"mdat") + 4, content.index(b"moov") - 4
    content[start:end] = bytes(end - start)
    (path := tmp_path / "a.m4a").write_bytes(content)
    with pytest.raises(MediaError, match="no packet of its audio stream is valid"):
        read_audio(AudioRange(path, Fraction(0), Fraction(1, 2), Fraction(1, 4)))


@pytest.mark.parametrize("layouts", [("stereo", "5.1", "stereo"), ("5.1", "stereo", "5.1")])
@pytest.mark.parametrize("is_mapped", [False, True])
def test_dialogue_continues_through_changes_of_channel_layout(tmp_path, layouts, is_mapped):
    path = tmp_path / "a.ac3"
    path.write_bytes(b"".join(encode_tone("ac3", "ac3", 2, layout) for layout in layouts))
    info = probe_media(path)
    channels = tuple(range(info.channel_counts[0])) if is_mapped else ()
    assert np.count_nonzero(measure_levels(path, 6, channels=channels) < 0.2) <= 2
    assert detect_channel_groups(path, info)
    take = read_native_audio(AudioRange(path, info.origin, Fraction(0), Fraction(6)))
    assert np.abs(take.samples).reshape(6, -1).max(axis=1).min() > 0.1


def test_audio_continues_through_a_change_of_sample_rate(tmp_path):
    parts = (encode_tone("mp2", "mp2", 2, sample_rate=rate) for rate in (48_000, 32_000))
    (path := tmp_path / "a.mp2").write_bytes(b"".join(parts))
    assert np.count_nonzero(measure_levels(path, 3) < 0.3) <= 2


def test_channels_of_several_streams_are_mixed_and_muted_intervals_are_silent(tmp_path):
    ones = np.ones(12 * voice.SAMPLE_RATE)
    path = write_audio_streams(
        tmp_path / "a.mov", ("mono", [0.1 * ones]), ("stereo", [0.9 * ones, 0.5 * ones])
    )
    muted = Interval(Fraction(0), Fraction(3, 2)), Interval(Fraction(21, 2), Fraction(23, 2))
    levels = measure_levels(
        path, Fraction(54, 5), 1, channels=(0,), extra_channels=((1, 1),), muted_intervals=muted
    )
    expected = [0] * 5 + [0.3] * 90 + [0] * 10 + [0.3] * 3
    assert levels == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("codec", "b_frame_count"), [("libx264", 0), ("libx264", 3), ("mpeg4", 2)])
def test_avi_frames_are_in_order_and_start_with_the_audio(tmp_path, codec, b_frame_count):
    options = {"g": "12", "bf": str(b_frame_count), "b_strategy": "0", "qmax": "2"}
    path = write_ramp_video(tmp_path / "a.avi", codec, 60, options)
    assert probe_media(path).origin == 0
    for start_frame in (0, 13, 23, 40):
        expected = 20 + 2 * np.arange(start_frame, start_frame + 20)
        assert np.abs(read_luma(path, start_frame, 20) - expected).max() <= 1


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format", "level"),
    [("a.exr", "exr", "gbrpf32le", 0.18), ("a.jp2", "jpeg2000", "rgb24", 117)],
)
def test_middle_grey_stills_decode_to_middle_grey(tmp_path, name, codec, pixel_format, level):
    image = np.full((16, 16, 3), level, np.float32 if level < 1 else np.uint8)
    with av.open(str(path := tmp_path / name), "w", "image2") as media:
        stream = media.add_stream(codec, 25, width=16, height=16, pix_fmt=pixel_format)
        frame = av.VideoFrame.from_ndarray(image, pixel_format)
        media.mux([*stream.encode(frame), *stream.encode()])
    assert read_luma(path, 0, 1)[0] == pytest.approx(116, abs=3)
