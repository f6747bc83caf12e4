"""The held-out comparison that accepts or rejects an adapted lip model."""

import numpy as np
import pytest

from otio_vfa.alignment.labels import Labels
from otio_vfa.language.phones import PHONE_CLASSES
from otio_vfa.training.agreement_change import (
    compute_gain_p_value,
    compute_lag_scores,
    compute_offset_change_ms,
)
from otio_vfa.training.lip_task import LipExample


class FakeReader:
    """Reads the class IDs that an example stores as its geometry, with a delay and random gains."""

    def __init__(self, delay_frames=0, gain_range=(1, 1)):
        self.delay_frames, self.gain_range = delay_frames, gain_range
        self.rng = np.random.default_rng(0)

    def embed(self, sequences):
        return [geometry.ravel() for _, geometry in sequences]

    def compute_log_likelihood_ratios(self, tracks):
        ratios = np.eye(len(PHONE_CLASSES) + 1)[np.roll(tracks[0], self.delay_frames)]
        return [ratios * self.rng.uniform(*self.gain_range)]


def compute_scores(reader, example_count=6):
    class_ids = np.random.default_rng(0).integers(len(PHONE_CLASSES), size=25).repeat(8)
    labels = Labels(class_ids, np.ones(200))
    example = LipExample("speaker", np.zeros((50, 1, 1)), class_ids.reshape(50, 4), labels)
    return compute_lag_scores(reader, [example] * example_count)


@pytest.mark.parametrize("delay_frames", [0, 4, -12])
def test_a_learned_offset_is_measured(delay_frames):
    scores = compute_scores(FakeReader()), compute_scores(FakeReader(delay_frames, (2, 3)))
    assert compute_offset_change_ms(*scores) == 10 * delay_frames


@pytest.mark.parametrize(
    ("gain_range", "example_count", "is_significant"),
    [
        ((1.1, 1.4), 6, True),
        ((1.1, 1.4), 2, False),
        ((1.1, 1.4), 0, False),
        ((0.6, 1.6), 6, False),
        ((0.6, 0.9), 6, False),
        ((1, 1), 6, False),
    ],
)
def test_only_a_consistent_gain_is_significant(gain_range, example_count, is_significant):
    scores = (
        compute_scores(reader, example_count)
        for reader in (FakeReader(), FakeReader(0, gain_range))
    )
    assert (compute_gain_p_value(*scores) < 0.05) == is_significant
