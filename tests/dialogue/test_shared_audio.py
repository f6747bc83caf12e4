"""The offsets of shared music and effects, from real waveforms."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.signal import lfilter

from otio_vfa.core.interval import Interval
from otio_vfa.dialogue.shared_audio import fit_shared_audio_map
from otio_vfa.features.records import AudioFeatures
from otio_vfa.features.spectrum import compute_spectral_features
from otio_vfa.features.tracks import AudioTrack, TrackSegment

DURATION, SAMPLE_RATE = 24, 16_000


def make_track(waveform):
    hashes, _ = compute_spectral_features(waveform.astype(np.float32), slice(0, 100 * DURATION))
    features = AudioFeatures(np.zeros(0), np.zeros(0), spectral_hashes=hashes)
    span = Interval(Fraction(0), Fraction(DURATION))
    return AudioTrack([(span, TrackSegment(None, 0.0, Fraction(1), lambda: features))])


def find_confident_offsets(original, dub):
    interval = Interval(0, DURATION)
    offset_map = fit_shared_audio_map(make_track(original), make_track(dub), interval, interval)
    return [offset for offset in offset_map.offsets if offset.is_confident]


@pytest.mark.parametrize("seed", range(3))
def test_a_step_is_found_under_other_audio_at_any_gain_and_equalization(seed):
    rng = np.random.default_rng(seed)
    effects, first_voice, second_voice = rng.standard_normal((3, DURATION * SAMPLE_RATE))
    delays, index = rng.uniform(-2, 2) + np.array([0, rng.uniform(0.3, 2)]), 12 * SAMPLE_RATE
    before, after = (np.roll(effects, round(delay * SAMPLE_RATE)) for delay in delays)
    dub = np.concatenate([before[:index], after[index:]]) + 0.7 * second_voice
    offsets = find_confident_offsets(
        effects + 0.7 * first_voice, -0.01 * lfilter([1], [1, -0.8], dub)
    )
    assert [offset.late_ms / 1000 for offset in offsets] == pytest.approx(delays, abs=0.01)
    assert offsets[1].start == pytest.approx(12, abs=1.5)


def test_silence_and_a_steady_tone_are_not_shared_audio():
    times = np.arange(DURATION * SAMPLE_RATE) / SAMPLE_RATE
    noises = 0.01 * np.random.default_rng(0).standard_normal((2, len(times)))
    original, dub = (noises + np.sin(2 * np.pi * 1000 * times)) * (times > 10)
    assert find_confident_offsets(original, dub) == []
