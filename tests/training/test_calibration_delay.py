"""Fitting and applying a lip model's output delay, on synthetic ratios with known offsets."""

from dataclasses import replace

import numpy as np
import pytest

from otio_vfa.features.video_features import delay_ratios
from otio_vfa.training.calibration_delay import fit_output_delay
from tests.training.test_calibration_fitting import INITIAL, LINES, make_ratios, make_recording

RECORDING = make_recording(LINES[2])
AUDIO_RATIOS, LIP_RATIOS = make_ratios(RECORDING, 3.0), make_ratios(RECORDING, seed=1)
LISTENER_RATIOS = make_ratios(make_recording("oh"), seed=2)


def fit_delay(offsets_ms, initial_ms=0.0, collection_count=3, split="val"):
    """Fit the delay to one recording for each of `offsets_ms`, by which its lips lead its audio."""
    recordings = [
        replace(
            RECORDING,
            speaker=str(index),
            collection=str(index % collection_count),
            split=split,
        )
        for index in range(len(offsets_ms))
    ]
    outputs = [
        (AUDIO_RATIOS, [LISTENER_RATIOS, delay_ratios(LIP_RATIOS, initial_ms - offset_ms)])
        for offset_ms in offsets_ms
    ]
    initial = replace(INITIAL.lips, output_delay_ms=initial_ms)
    return fit_output_delay(recordings, outputs, initial, INITIAL.acoustic)


@pytest.mark.parametrize("seed", range(3))
def test_the_delay_is_recovered_although_many_sources_have_their_own_offset(seed):
    rng = np.random.default_rng(seed)
    expected_ms = rng.uniform(-30, 30)
    offsets_ms = expected_ms + np.append(rng.normal(0, 8, 40), rng.uniform(-150, 300, 20))
    fitted_ms = fit_delay(offsets_ms)
    assert fitted_ms == pytest.approx(expected_ms, abs=7)
    assert fit_delay(offsets_ms, initial_ms=fitted_ms) == pytest.approx(expected_ms, abs=7)


@pytest.mark.parametrize("source", [{"collection_count": 2}, {"split": "train"}])
def test_the_constant_offset_of_a_production_is_not_learned(source):
    assert fit_delay([90] * 12, initial_ms=15.0, **source) == 15


@pytest.mark.parametrize("delay_ms", [-25, 0, 4, 17, 40])
def test_ratios_are_delayed_by_fractions_of_a_frame(delay_ms):
    times_ms = 10 * np.arange(20, dtype=np.float32)[:, None]
    expected = (times_ms - delay_ms).clip(0, 190)
    assert delay_ratios(times_ms, delay_ms) == pytest.approx(expected, abs=1e-3)
