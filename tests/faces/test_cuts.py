"""Detection of cuts."""

import numpy as np

from otio_vfa.faces.cuts import detect_cuts
from tests.faces.test_tracking import make_frames


def test_cuts_are_found_at_their_first_frames_but_not_within_a_flash():
    generator = np.random.default_rng(0)
    shots = generator.integers(20, 235, (4, 6, 6, 3)).repeat(8, 1).repeat(8, 2)
    images = shots.repeat([7, 2, 9, 5], 0)
    images += generator.integers(-4, 5, images.shape)  # sensor noise
    is_cut = [is_cut for _, is_cut in detect_cuts(make_frames(images.astype(np.uint8)))]
    assert np.flatnonzero(is_cut).tolist() == [7, 18]
