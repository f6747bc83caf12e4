"""The weight of lip evidence, by the size and the yaw of the face."""

import numpy as np

from otio_vfa.faces.usability import compute_evidence_weights


def test_evidence_decreases_gradually_towards_profile():
    yaw = np.arange(90.0)
    weights = compute_evidence_weights(np.full_like(yaw, 80), yaw)
    assert (weights[:46] == 1).all()
    assert (weights[60:] == 0).all()
    assert -0.1 < np.diff(weights[45:61]).min() <= np.diff(weights[45:61]).max() < 0


def test_a_face_that_is_too_small_gives_no_evidence():
    assert compute_evidence_weights(np.array([0, 11, 12]), np.zeros(3)).tolist() == [0, 0, 1]
