"""The offset map and its verdict, on noisy evidence with a known lag."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from otio_vfa.core.interval import Interval
from otio_vfa.core.sync_results import Offset, TrackSync
from otio_vfa.dialogue.offsets import OffsetBlock, fit_offset_map
from otio_vfa.sync.offset_notes import add_offset_metrics, describe_offsets
from otio_vfa.sync.offset_verdict import evaluate_offsets
from otio_vfa.sync.tolerance import ORIGINAL_TOLERANCE

LAG_SECONDS = np.arange(-1500, 1501) / 100


def fit_map(lags, rng, signal_to_noise=2.5):
    """Return the map of one-second blocks whose true lags, in seconds, are `lags`."""
    noise = gaussian_filter1d(rng.standard_normal((len(lags), len(LAG_SECONDS))), 3)
    signal = np.exp(-(((LAG_SECONDS - np.array(lags)[:, None]) / 0.06) ** 2))
    log_odds = signal_to_noise * (noise / noise.std() + signal_to_noise * (signal - 0.5))
    blocks = [OffsetBlock(index, index + 1, row) for index, row in enumerate(log_odds)]
    return fit_offset_map(blocks, Interval(0, len(lags)), 0.04)


def get_faults(offset_map):
    verdict = evaluate_offsets([offset_map], ORIGINAL_TOLERANCE)
    return list(describe_offsets(verdict.faulty, [offset_map], Fraction(25)))


def is_passed(offset_map):
    verdict = evaluate_offsets([offset_map], ORIGINAL_TOLERANCE)
    return bool(verdict.confirmed and not verdict.faulty and not verdict.suspects)


@pytest.mark.parametrize("seed", range(6))
def test_any_sequence_of_steps_is_recovered(seed):
    rng = np.random.default_rng(seed)
    durations = rng.integers(15, 40, rng.integers(2, 6))
    lags = np.cumsum(rng.choice([-1, 1], len(durations)) * rng.uniform(0.3, 2, len(durations)))
    offsets = fit_map(lags.repeat(durations), rng).offsets
    assert [offset.late_ms / 1000 for offset in offsets] == pytest.approx(lags, abs=0.02)
    expected_starts = durations.cumsum()[:-1] + (lags[1:] + lags[:-1]) / 2
    assert [offset.start for offset in offsets[1:]] == pytest.approx(expected_starts, abs=2.5)


@pytest.mark.parametrize("seed", range(4))
def test_any_drift_is_measured_together_with_a_step(seed):
    rng = np.random.default_rng(seed)
    slope, times = rng.choice([-1, 1]) * rng.uniform(0.004, 0.055), np.arange(100) + 0.5
    offsets = fit_map(slope * times + 1.5 * (times > 70), rng).offsets
    assert [offset.drift_ms_per_minute for offset in offsets] == pytest.approx(
        [60_000 * slope / (1 + slope)] * 2, abs=70
    )


@pytest.mark.parametrize(
    ("duration", "ratio", "expected_causes"),
    [
        (200, 25 / 24, ["24 against 25"]),
        (200, 25 / 23.976, ["23.976 against 25"]),
        (12, 25 / 23.976, ["24 against 25", "23.976 against 25"]),
    ],
)
def test_rate_changes_are_told_apart_only_where_the_duration_allows(
    duration, ratio, expected_causes
):
    lags = (ratio - 1) * (np.arange(duration) + 0.5)
    (fault,) = get_faults(fit_map(lags, np.random.default_rng(0)))
    causes = [cause for cause in ("24 against 25", "23.976 against 25") if cause in fault.text]
    assert (fault.kind, causes) == ("drift", expected_causes)


@pytest.mark.parametrize(
    ("signal_to_noise", "expected_counts"), [(0.1, [0]), (1.0, range(1, 20)), (2.5, [20])]
)
def test_verdicts_need_evidence_and_nine_in_ten_are_right(signal_to_noise, expected_counts):
    rng, is_right = np.random.default_rng(0), []
    for is_broken in [False, True] * 10:
        lag = rng.choice([-1, 1]) * rng.uniform(0.3, 5) if is_broken else rng.uniform(-0.04, 0.1)
        offset_map = fit_map([lag] * 20, rng, signal_to_noise)
        if (is_failed := bool(get_faults(offset_map))) or is_passed(offset_map):
            is_right.append(is_failed == is_broken)
    assert len(is_right) in expected_counts
    assert sum(is_right) >= 0.9 * len(is_right)


def test_audio_that_matches_at_no_lag_has_no_offset_fault_and_does_not_pass():
    offset_map = fit_map([99] * 60, np.random.default_rng(0))
    assert (get_faults(offset_map), is_passed(offset_map)) == ([], False)


@pytest.mark.parametrize(
    ("verdict", "offset_ms", "confidence", "expected"),
    [
        ("unchecked", 60, 0.4, 60),
        ("unchecked", -3000, 0.6, None),
        ("fail", -3000, 0.4, None),
        ("fail", -3000, 0.6, -3000),
    ],
)
def test_a_large_uncertain_offset_is_reported_only_if_it_is_likely_and_the_track_fails(
    verdict, offset_ms, confidence, expected
):
    offsets = (Offset(0, 9, offset_ms, confidence),)
    track = TrackSync("A1", None, (), verdict=verdict, offsets=offsets)
    assert add_offset_metrics(track, Fraction(25)).sound_late_ms == expected
