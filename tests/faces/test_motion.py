"""Detecting a mouth that does not move."""

import numpy as np

from otio_vfa.faces.motion import detect_motionless_frames


def test_a_frozen_mouth_is_still_despite_noise_and_an_opening_one_is_not():
    rows, columns = np.mgrid[-24:24, -24:24]
    noise = np.random.default_rng(0).normal(0, 6, (50, 48, 48))

    def render_crops(heights):
        mouths = [
            np.where(np.hypot(columns / 12, rows / height) < 1, 40, 160) for height in heights
        ]
        return (mouths + noise).astype(np.uint8)

    speech_mask = np.zeros(50, bool)
    assert detect_motionless_frames(render_crops([4] * 50), speech_mask).all()
    assert not detect_motionless_frames(
        render_crops(4 + 1.5 * np.sin(np.arange(50))), speech_mask
    ).any()


def test_a_mumble_is_not_still_if_the_network_detects_speech_but_a_freeze_always_is():
    rows, columns = np.mgrid[-24:24, -24:24]
    mouth = np.exp(-(np.hypot(columns / 12, rows / 4) ** 2))
    gap = np.exp(-(np.hypot(columns / 6, rows / 1.5) ** 2))
    mumble = (160 - 100 * mouth - 36 * gap * np.sin(np.arange(50))[:, None, None]).astype(np.uint8)
    speaking = np.ones(50, bool)
    assert detect_motionless_frames(mumble, ~speaking).all()
    assert not detect_motionless_frames(mumble, speaking).any()
    assert detect_motionless_frames(mumble[[0] * 50], speaking).all()
