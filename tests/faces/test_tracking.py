"""Detection and tracking of faces that are small, dark, occluded or in a crowd."""

from fractions import Fraction
from unittest.mock import Mock

import av
import cv2
import numpy as np
import pytest

from otio_vfa import Settings
from otio_vfa.faces.landmarks import SCALE, X, Y, compute_face_scale
from otio_vfa.faces.options import DEFAULT_TRACKING_OPTIONS
from otio_vfa.faces.tracking import group_by_track, track_mouths
from otio_vfa.features.models import Models
from otio_vfa.features.video_features import DecodedFaces, iter_video_features
from otio_vfa.media.frame import Frame
from tests.helpers.builders import decode_rgb_frames

FRAME_COUNT = 50


@pytest.fixture(scope="module")
def models():
    return Models.from_settings(Settings(device="cpu"))


@pytest.fixture(scope="module")
def speaker_images(shot):
    return decode_rgb_frames(shot.path)[15 : 15 + FRAME_COUNT]


@pytest.fixture(scope="module")
def reference_pose(speaker_images, models):
    """The median pose of the face in the unmodified images."""
    return np.median(get_poses(analyse_images(speaker_images, models)).astype(float), axis=0)


def make_frames(images):
    for image in images:
        decoded = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
        yield Frame(decoded, Fraction(1), np.eye(2))


def analyse_images(images, models):
    return next(
        iter_video_features([DecodedFaces.from_frames(make_frames(images), models)], models)
    )


def get_start_frames(features):
    return [face.start_frame for face in features.faces]


def get_poses(features):
    return features.faces[0].poses


def get_lip_landmarks(features):
    return features.faces[0].lip_landmarks


def get_evidence_mask(features):
    return features.faces[0].log_likelihood_ratios[::4].any(axis=1)


def make_canvas():
    return np.full((540, 960, 3), 90, np.uint8)


def draw_scaled_image(image, scale, left, top, canvas):
    resized = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    canvas[top : top + resized.shape[0], left : left + resized.shape[1]] = resized
    return canvas


def draw_hand(images, pose, frame_indices):
    x, y, scale, _ = pose.astype(int).tolist()
    ellipse = (x, y - scale // 3), (scale, scale * 3 // 2), 0, 0, 360, (150, 110, 90), -1
    return [
        cv2.ellipse(image.copy(), *ellipse) if index in frame_indices else image
        for index, image in enumerate(images)
    ]


def test_small_face_is_tracked_from_the_first_frame(speaker_images, reference_pose, models):
    scale = 16 / reference_pose[SCALE]
    images = [draw_scaled_image(image, scale, 700, 90, make_canvas()) for image in speaker_images]
    features = analyse_images(images, models)
    assert get_start_frames(features) == [0]
    # One fit serves up to five frames, and an early one may be too inaccurate to use.
    assert np.count_nonzero(~get_evidence_mask(features)) <= 5
    pose = np.median(get_poses(features), axis=0)
    assert pose[[X, Y]] == pytest.approx(scale * reference_pose[[X, Y]] + [700, 90], abs=3)


def test_dark_face_has_the_same_pose_as_a_bright_one(speaker_images, reference_pose, models):
    features = analyse_images([image // 12 for image in speaker_images], models)
    assert get_evidence_mask(features).sum() == FRAME_COUNT
    assert np.median(get_poses(features), axis=0)[:3] == pytest.approx(reference_pose[:3], rel=0.05)


def test_brief_face_occlusion_is_a_gap_in_one_track(speaker_images, reference_pose, models):
    features = analyse_images(draw_hand(speaker_images, reference_pose, range(20, 28)), models)
    assert get_start_frames(features) == [0]
    assert np.flatnonzero(~get_evidence_mask(features)).tolist() == list(range(19, 29))
    assert not get_poses(features)[20:28].any()
    assert not get_lip_landmarks(features)[20:28].any()


def test_occluded_mouth_in_a_visible_face_has_no_evidence(speaker_images, reference_pose, models):
    x, y, scale, _ = reference_pose.astype(int).tolist()
    images = [image.copy() for image in speaker_images]
    for image in images[20:26]:
        cv2.circle(image, (x, y), scale // 4, (20, 20, 20), -1)
    features = analyse_images(images, models)
    assert get_start_frames(features) == [0]
    assert np.flatnonzero(~get_evidence_mask(features)).tolist() == list(range(19, 27))


def test_long_occlusion_starts_a_new_track(speaker_images, reference_pose, models):
    end_frame = 10 + DEFAULT_TRACKING_OPTIONS.max_gap_frames + 5
    images = draw_hand(speaker_images, reference_pose, range(10, end_frame))
    features = analyse_images(images, models)
    assert (get_start_frames(features), len(get_poses(features))) == ([0, end_frame], 10)


def test_mouth_outside_the_frame_has_no_track(speaker_images, reference_pose, models):
    height = int(reference_pose[Y] - 0.1 * reference_pose[SCALE]) // 2 * 2
    features = analyse_images([image[:height] for image in speaker_images], models)
    assert get_start_frames(features) == []


def test_motionless_face_needs_fewer_fits_than_a_speaker(speaker_images, models):
    engine = Mock(wraps=models.landmark_engine)
    (chunk,) = track_mouths(make_frames(speaker_images[:1] * FRAME_COUNT), engine, 64)
    assert (len(chunk.crops), chunk.gap_indices) == (FRAME_COUNT, ())
    assert engine.track_face.call_count < FRAME_COUNT / 4
    engine.reset_mock()
    list(track_mouths(make_frames(speaker_images), engine, 64))
    assert engine.track_face.call_count > FRAME_COUNT / 4


def test_large_face_that_enters_a_crowd_is_tracked(speaker_images, models):
    max_face_count, portrait = DEFAULT_TRACKING_OPTIONS.max_face_count, speaker_images[0]
    crowd = make_canvas()
    for index in range(max_face_count + 2):
        draw_scaled_image(portrait, 0.3, 160 * (index % 4), 60 + 200 * (index // 4), crowd)
    crowd_with_large_face = draw_scaled_image(portrait, 0.6, 645, 100, crowd.copy())
    frames = make_frames([crowd] * 20 + [crowd_with_large_face] * 20)
    tracks = group_by_track(track_mouths(frames, models.landmark_engine, 64))
    final_chunks = [chunk for (chunk,) in tracks if chunk.start_frame + len(chunk.crops) == 40]
    largest_chunk = max(final_chunks, key=lambda chunk: compute_face_scale(chunk.landmarks[0]))
    assert (len(final_chunks), largest_chunk.start_frame) == (max_face_count, 20)
