"""Decoder optimizations save work and preserve the decoded frames."""

from bisect import bisect
from fractions import Fraction

import av
import numpy as np
import pytest

from otio_vfa.core.media_ranges import VideoRange
from otio_vfa.media import container
from otio_vfa.media.video import decode_frames
from tests.helpers.builders import write_video

SIDE_PIXELS, FRAME_COUNT = 64, 120
CONSTANT_RATE_TIMES = np.arange(FRAME_COUNT) / 60
VARIABLE_RATE_TIMES = np.cumsum([0, *np.resize([8, 9, 50, 12, 17], FRAME_COUNT - 1)]) / 1000


def write_panning_video(path, times, codec, pixel_format):
    """Pan across random blocks, so that all frames differ and use inter prediction."""

    def configure_encoder(stream):
        stream.codec_context.bit_rate = 5_000
        stream.codec_context.options = {"x264-params": "b-adapt=0:keyint=40"}

    scene = np.random.default_rng(0).integers(256, size=(8, 24, 3), dtype=np.uint8)
    scene = scene.repeat(8, 0).repeat(8, 1)
    images = [scene[:, left : left + SIDE_PIXELS] for left in range(FRAME_COUNT)]
    return write_video(path, images, times, codec, pixel_format, configure_encoder)


def decode_reference_luma(source):
    """Return the luma of the frames of `source`, decoded without optimizations."""
    with av.open(str(source.path)) as media:
        frames = list(media.decode(video=0))
    start_times = [frame.pts * frame.time_base - source.origin for frame in frames]
    planes = [frames[bisect(start_times, time) - 1].planes[0] for time in source.frame_times]
    images = [np.frombuffer(plane, np.uint8).reshape(SIDE_PIXELS, -1) for plane in planes]
    return np.array(images, int)[..., :SIDE_PIXELS]


def decode_luma(source):
    return np.array(
        [
            frame.crop_luma(frame.full_frame_transform, SIDE_PIXELS)
            for frame in decode_frames(source)
        ],
        int,
    )


@pytest.mark.parametrize("times", [CONSTANT_RATE_TIMES, VARIABLE_RATE_TIMES])
@pytest.mark.parametrize("start", [Fraction(0), Fraction(93, 100)])
@pytest.mark.parametrize(
    ("file_name", "codec", "pixel_format"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.ts", "libx264", "yuv420p"),
        ("a.mov", "mjpeg", "yuvj420p"),
    ],
)
def test_unused_frames_are_skipped_without_changing_the_output(
    tmp_path, monkeypatch, file_name, codec, pixel_format, start, times
):
    path = write_panning_video(tmp_path / file_name, times, codec, pixel_format)
    source = VideoRange(path, container.probe_media(path).origin, start, Fraction(1))
    decoded_times, decode_packet = [], container.decode_packet

    def record_decoded_frames(packet):
        for frame in decode_packet(packet):
            decoded_times.append(frame.time - source.origin)
            yield frame

    monkeypatch.setattr(container, "decode_packet", record_decoded_frames)
    assert (decode_luma(source) == decode_reference_luma(source)).all()
    decoded_count = sum(0 <= time - start < 1 for time in decoded_times)
    assert decoded_count < 0.9 * np.sum((times >= start) & (times < start + 1))


@pytest.mark.parametrize(("frame_rate", "is_skipped"), [(25, False), (1000, True)])
def test_loop_filter_is_skipped_only_at_a_high_bit_rate(tmp_path, frame_rate, is_skipped):
    def configure_encoder(stream):
        stream.codec_context.options = {"qp": "28"}

    shape = FRAME_COUNT, SIDE_PIXELS, SIDE_PIXELS, 3
    noise_images = list(np.random.default_rng(0).integers(100, 150, shape, np.uint8))
    times = np.arange(FRAME_COUNT) / frame_rate
    path = write_video(tmp_path / "a.mp4", noise_images, times, prepare=configure_encoder)
    source = VideoRange(path, Fraction(0), Fraction(0), Fraction(2, 25))
    mean_error = np.abs(decode_luma(source) - decode_reference_luma(source)).mean()
    assert (mean_error > 0) == is_skipped
    assert mean_error < 2
