"""The frame rate and the orientation of video streams."""

from fractions import Fraction

import numpy as np
import pytest

from otio_vfa.core.media_ranges import VideoRange
from otio_vfa.media.container import probe_media
from otio_vfa.media.video import decode_frames
from tests.helpers.builders import write_video

BLACK = np.zeros((32, 48, 3), np.uint8)


@pytest.mark.parametrize(
    ("intervals_ms", "rate"),
    [([25, 42, 33, 33], 30), ([33, 34, 34, 33, 33], 30), ([40], 25), ([80], 12.5)],
)
def test_a_variable_rate_becomes_the_nearest_standard_one(tmp_path, intervals_ms, rate):
    times = np.cumsum([0, *np.resize(intervals_ms, 59)]) / 1000
    frame_rate = probe_media(write_video(tmp_path / "a.mp4", [BLACK] * 60, times)).frame_rate
    assert frame_rate in (rate, Fraction(rate) * Fraction(1000, 1001))


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_frames_are_rotated_and_mirrored_by_the_display_matrix(tmp_path, degrees, is_mirrored):
    image = BLACK.copy()
    image[:16, :24], image[:16, 24:] = 255, 128
    path = write_video(
        tmp_path / "a.mp4",
        [image] * 3,
        prepare=lambda stream: stream.set_display_rotation(degrees, hflip=is_mirrored),
    )
    (frame,) = decode_frames(VideoRange(path, Fraction(0), Fraction(0), Fraction(1, 25)))
    expected_image = np.rot90(image[..., 0], degrees // 90)[:, :: -1 if is_mirrored else 1]
    assert (frame.height, frame.width) == expected_image.shape
    corners = np.ix_([3, -4], [3, -4])
    assert frame.crop_luma(frame.full_frame_transform, 16)[corners] == pytest.approx(
        expected_image[corners].astype(int), abs=25
    )
    assert frame.resize_to_i420(16, 16)[:16][corners] == pytest.approx(
        expected_image[corners].astype(int), abs=25
    )
