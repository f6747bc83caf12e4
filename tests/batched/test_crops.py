"""Crops and networks in torch, against OpenCV and LiteRT."""

from fractions import Fraction
from functools import partial

import av
import cv2
import numpy as np
import pytest
import torch

from otio_vfa.batched.face_networks import BatchedNetworks
from otio_vfa.batched.frames import DeviceFrames
from otio_vfa.batched.options import BatchOptions
from otio_vfa.faces.litert_networks import LiteRtNetworks
from otio_vfa.media.frame import Frame, make_square_transform

# Each stored format, and the planar format with the same samples.
PIXEL_FORMATS = {
    "yuv420p": "yuv420p",
    "yuv422p10le": "yuv422p10le",
    "yuv444p": "yuv444p",
    "rgb24": "rgb24",
    "nv12": "yuv420p",
    "p010le": "yuv420p10le",
}
ORIENTATIONS = [np.eye(2), np.array([[0, 1], [-1, 0]]), np.array([[-1, 0], [0, 1]])]


@pytest.fixture
def frames(device):
    options = BatchOptions(range_count=3, detector_batch_size=2, prefetch_frames=2)
    return DeviceFrames(torch.device(device), options)


def make_random_frames(generator, pixel_format, max_level=255):
    """Return a frame in `pixel_format` of a random geometry, and its planar equivalent."""
    size = 2 * generator.integers(20, 120, 2)
    image = cv2.resize(generator.integers(0, max_level, (24, 24, 3), np.uint8), size)
    planar = av.VideoFrame.from_ndarray(image, "rgb24").reformat(format=PIXEL_FORMATS[pixel_format])
    geometry = Fraction(int(generator.integers(3, 6)), 4), ORIENTATIONS[generator.integers(3)]
    display_width = generator.uniform(100, 400)
    return [
        Frame(decoded, *geometry).scale_coordinates(display_width)
        for decoded in (planar.reformat(format=pixel_format), planar)
    ]


def make_random_transform(generator, frame):
    """The region may extend beyond `frame`."""
    centre = generator.uniform(0, 1, 2) * [frame.width, frame.height]
    return make_square_transform(centre, generator.uniform(10, 300), generator.uniform(-3, 3))


def run_tasks(frames, tasks):
    for outcome in frames.scheduler.run_tasks(tasks, 5):
        if outcome:
            raise outcome


def test_random_crops_match_opencv(frames):
    def compare_crops(seed, pixel_format):
        generator = np.random.default_rng(seed)
        stored, planar = zip(
            *(make_random_frames(generator, pixel_format) for _ in range(6)), strict=True
        )
        for actual, expected in zip(frames.transfer_frames(iter(stored)), planar, strict=True):
            transform = make_random_transform(generator, expected)
            # Deeper samples are truncated before interpolation, and by `Frame` after it.
            for method, size, max_difference in (("crop_luma", 16, 1), ("crop_rgb", 24, 4)):
                crops = [getattr(frame, method)(transform, size) for frame in (actual, expected)]
                differences = np.abs(np.subtract(*crops, dtype=int))
                assert differences.max() <= max_difference
                assert differences.mean() < 0.3 or expected.bit_depth > 8

    run_tasks(frames, [partial(compare_crops, *case) for case in enumerate(PIXEL_FORMATS)])


def test_buffer_size_does_not_grow_with_the_number_of_frames(frames):
    frame, _ = make_random_frames(np.random.default_rng(0), "yuv420p")

    def read_frames():
        for _ in frames.transfer_frames(iter([frame] * 100)):
            pass

    run_tasks(frames, [read_frames])
    assert len(frames.buffer.tensor) <= 4 * sum(plane.size for plane in frame.planes)


@pytest.mark.slow
def test_networks_match_litert_on_bright_and_dark_crops(frames):
    batched, reference = BatchedNetworks(frames), LiteRtNetworks()

    def compare_outputs(seed, max_level):
        generator = np.random.default_rng(seed)
        frame, _ = make_random_frames(generator, "yuv420p", max_level)
        (device_frame,) = frames.transfer_frames(iter([frame]))
        for file_name in reference.input_sizes:
            transform = make_random_transform(generator, frame)
            actual_outputs = batched.run_network(file_name, device_frame, transform)
            # With the same crops, only the arithmetic of the networks differs.
            expected_outputs = reference.run_network(file_name, device_frame, transform)
            for actual, expected in zip(actual_outputs, expected_outputs, strict=True):
                np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=0.05)

    run_tasks(frames, [partial(compare_outputs, *case) for case in enumerate((255, 40, 5))])
