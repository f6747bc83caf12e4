"""The face-alignment engine, with the real library and synthetic weights."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import torch

from otio_vfa import Settings
from otio_vfa.core.media_ranges import VideoRange
from otio_vfa.faces.landmarks import estimate_face_box
from otio_vfa.faces.mediapipe import MediaPipeEngine
from otio_vfa.faces.options import FanOptions
from otio_vfa.features.models import Models
from otio_vfa.media.video import decode_frames
from tests.helpers.builders import write_video

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    """An engine whose S3FD detects a white square as a face, and whose FAN is always confident."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NUMBA_DISABLE_JIT", "1")  # compilation takes longer than these tests
        pytest.importorskip("face_alignment")
    from face_alignment.api import models_urls
    from face_alignment.detection.sfd import net_s3fd, sfd_detector
    from face_alignment.models import FAN, ResNetDepth

    torch.manual_seed(0)
    hub_directory = tmp_path_factory.mktemp("torch") / "hub"
    (hub_directory / "checkpoints").mkdir(parents=True)
    detector_state, fan_state = net_s3fd.s3fd().state_dict(), FAN(4).state_dict()
    for name, weight in detector_state.items():
        if not name.endswith("norm.weight"):
            weight.zero_()
        if name.endswith("conf.bias"):
            weight[0] = 5  # the background class
        elif name.startswith("conv") and "mbox" not in name and weight.shape[2:] == (3, 3):
            weight[0, 0, 1, 1] = 1  # propagates pixels that are brighter than grey
    detector_state["conv4_3_norm_mbox_conf.weight"][1, 0, 1, 1] = 2
    fan_state["l3.bias"] += 1
    for url, checkpoint in (
        (sfd_detector.models_urls["s3fd"], detector_state),
        (models_urls["3DFAN-4"], fan_state),
        (models_urls["depth"], {"state_dict": ResNetDepth().state_dict()}),
    ):
        torch.save(checkpoint, hub_directory / "checkpoints" / url.rsplit("/", 1)[1])
    original_directory = torch.hub.get_dir()
    torch.hub.set_dir(hub_directory)
    yield Models.from_settings(Settings(faces="face-alignment", device="cpu")).landmark_engine
    torch.hub.set_dir(original_directory)


@pytest.fixture(scope="module")
def frame(shot):
    return next(decode_frames(VideoRange(shot.path, 0, 0, 1)))


@pytest.fixture(scope="module")
def face(frame):
    return MediaPipeEngine().detect_faces(frame, [])[0]


def test_fan_returns_landmarks_in_display_coordinates(engine, frame, face):
    landmarks = engine.track_face(frame, face).landmarks
    centre, height = estimate_face_box(face.landmarks)
    assert landmarks.shape == face.landmarks.shape
    assert np.abs(landmarks[:, :2] - centre).max() < 1.2 * height


def test_s3fd_locates_a_new_face_and_omits_a_known_one(engine, face, tmp_path, monkeypatch):
    monkeypatch.setattr(engine, "_options", FanOptions(detection_input_pixels=160))
    images = np.zeros((2, 360, 640, 3), np.uint8)
    images[1, 92:108, 488:504] = 255
    path = write_video(tmp_path / "square.mp4", images)
    empty_frame, square_frame = decode_frames(VideoRange(path, 0, 0, Fraction(2, 25)))
    assert engine.detect_faces(empty_frame, []) == []
    (detected_face,) = engine.detect_faces(square_frame, [])
    # The tolerance is half of S3FD's box.
    assert detected_face.landmarks[:, :2].mean(axis=0) == pytest.approx([496, 100], abs=64)
    known_face = replace(
        face, landmarks=face.landmarks - face.landmarks.mean(axis=0) + [496, 100, 0]
    )
    assert engine.detect_faces(square_frame, [known_face]) == []
