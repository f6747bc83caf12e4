"""Batched extraction of video ranges, against the CPU's."""

import os
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import torch
from av.codec.hwaccel import HWAccel

from otio_vfa import Settings
from otio_vfa.batched import decoding
from otio_vfa.batched.frames import DeviceFrames
from otio_vfa.batched.options import DEFAULT_BATCH_OPTIONS
from otio_vfa.core.errors import MediaError
from otio_vfa.core.media_ranges import Proxy, VideoRange
from otio_vfa.faces.weights import FACE_WEIGHTS
from otio_vfa.features import batched_video
from otio_vfa.features.models import Models
from otio_vfa.features.processes import ProcessRunner
from otio_vfa.features.workers import LocalWorkers, extract_range
from otio_vfa.media.video import decode_frames
from tests.helpers.builders import decode_rgb_frames, write_video


def make_range(path, frame_count, start_frame=0, **fields):
    times = Fraction(start_frame, 25), Fraction(frame_count, 25)
    return VideoRange(path, Fraction(0), *times, **fields)


def load_models(device):
    models = Models.from_settings(Settings(device=device))
    return replace(models, face_weights_directory=FACE_WEIGHTS.ensure_downloaded())


def assert_similar_features(actual, expected):
    """Each crop follows the previous landmarks, so a shift of 0.01 pixels has this much effect."""
    assert actual.cut_frames == expected.cut_frames
    for actual_face, face in zip(actual.faces, expected.faces, strict=True):
        assert actual_face.start_frame == face.start_frame
        np.testing.assert_allclose(actual_face.poses, face.poses, atol=2)
        np.testing.assert_allclose(actual_face.lip_landmarks, face.lip_landmarks, atol=0.02)
        assert np.abs(actual_face.log_likelihood_ratios - face.log_likelihood_ratios).mean() < 0.1


@pytest.fixture(scope="module")
def edited_path(shot, footage):
    """Two faces, and then a cut to one dark face, wide enough to have a preview."""
    images = decode_rgb_frames(shot.path)[15:31]
    width = images[0].shape[1]
    pairs = [np.hstack([image, image[:, ::-1]]) for image in images[:8]]
    singles = [np.pad(image // 4, ((0, 0), (0, width), (0, 0))) for image in images[8:]]
    padding = (0, 0), (0, max(1000 - 2 * width, 0)), (0, 0)
    return write_video(
        footage / "edited.mov", [np.pad(image, padding) for image in pairs + singles]
    )


def test_batch_gets_the_features_of_the_cpu(device, shot, edited_path, tmp_path):
    (damaged_path := tmp_path / "damaged.mov").write_bytes(os.urandom(1000))
    sources = [
        make_range(damaged_path, 5),
        make_range(edited_path, 16, with_preview=True),
        make_range(shot.path, 12, 20, proxy=Proxy(shot.path, Fraction(0))),
    ]
    error, *batch = batched_video.extract_video_batch(sources, load_models(device))
    assert isinstance(error, MediaError)
    for features, source in zip(batch, sources[1:], strict=True):
        assert_similar_features(features, extract_range(source, load_models("cpu")))
    assert [face.start_frame for face in batch[0].faces] == [0, 0, 8]
    assert batch[0].preview.mp4_bytes.size


def test_device_failure_falls_back_to_the_cpu_with_one_warning(shot, monkeypatch, caplog):
    def fail_batch(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(batched_video, "extract_video_batch", fail_batch)
    monkeypatch.setattr(ProcessRunner, "call", lambda self, function: function())
    workers, source = LocalWorkers(2, load_models("cpu:0")), make_range(shot.path, 6, 20)
    for _ in range(2):
        assert_similar_features(
            workers.extract_features(source), extract_range(source, load_models("cpu"))
        )
    assert caplog.text.count("CUDA out of memory") == 1


def write_noise_video(path, codec="libx264", pixel_format="yuv420p"):
    images = np.random.default_rng(0).integers(0, 255, (12, 9, 20, 3), np.uint8)
    return write_video(path, images.repeat(18, 1).repeat(17, 2), None, codec, pixel_format)


def test_software_continues_where_the_hardware_decoder_fails(tmp_path, monkeypatch):
    source = make_range(write_noise_video(tmp_path / "noise.mov"), 12)

    def decode_partly(source, hwaccel=None, thread_count=0):
        for index, frame in enumerate(decode_frames(source)):
            if hwaccel and index == 5:
                raise MediaError("The decoder was lost.")
            yield frame

    monkeypatch.setattr(decoding, "decode_frames", decode_partly)
    frames = decoding.decode_with_fallback(source, "hardware", 1)
    for actual, expected in zip(frames, decode_frames(source), strict=True):
        np.testing.assert_array_equal(actual.planes[0], expected.planes[0])


def test_software_decodes_if_the_hardware_decoder_cannot_be_opened(tmp_path):
    source = make_range(write_noise_video(tmp_path / "noise.mov"), 12)
    frames = decoding.decode_with_fallback(source, HWAccel("cuda", "99", is_hw_owned=True), 1)
    assert [frame.decoded.format.name for frame in frames] == ["yuv420p"] * 12


@pytest.mark.parametrize(
    ("codec", "pixel_format", "is_hardware"),
    [
        ("libx264", "yuv420p", True),
        ("libx265", "yuv420p10le", True),
        ("prores", "yuv422p10le", False),
    ],
)
def test_hardware_decoder_gives_the_pixels_of_software(
    cuda, codec, pixel_format, is_hardware, tmp_path
):
    frames = DeviceFrames(torch.device(cuda), DEFAULT_BATCH_OPTIONS)
    if not (hwaccel := decoding.create_hardware_decoder(frames.device)):
        pytest.skip("the driver has no video decoder")
    source = make_range(write_noise_video(tmp_path / "noise.mov", codec, pixel_format), 8, 3)
    format_names = set()

    def decode_in_hardware():
        for frame in decode_frames(source, hwaccel):
            format_names.add(frame.decoded.format.name)
            yield frame

    def crop_frames(source_frames):
        return [frame.crop_rgb(frame.full_frame_transform, 64) for frame in source_frames]

    (actual,) = frames.scheduler.run_tasks(
        [lambda: crop_frames(frames.transfer_frames(decode_in_hardware()))], 1
    )
    assert not isinstance(actual, Exception), actual
    assert format_names == {"cuda" if is_hardware else pixel_format}
    # Only software skips the loop filter, which changes a few pixels.
    assert np.abs(np.subtract(actual, crop_frames(decode_frames(source)), dtype=int)).mean() < 1.5
