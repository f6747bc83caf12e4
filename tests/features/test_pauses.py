"""A quiet voice is recognized in the pauses of a loud one."""

from fractions import Fraction

import numpy as np
import pytest

from otio_vfa import Settings
from otio_vfa.core.media_ranges import PauseRange
from otio_vfa.demo import voice
from otio_vfa.features.models import Models
from otio_vfa.features.workers import extract_range
from otio_vfa.language.phones import SILENCE
from otio_vfa.media.encoding import encode_media
from tests.helpers.builders import FIRST_LINE, SECOND_LINE, UNSPOKEN_LINE

PAUSES = ((1.1, 1.6), (2.6, 3.1))


@pytest.mark.parametrize(("ducked_gain", "has_speech"), [(0.1, True), (0.04, True), (0, False)])
def test_pauses_have_speech_only_if_a_ducked_voice_plays(tmp_path, ducked_gain, has_speech):
    sample_count = 4 * voice.SAMPLE_RATE
    times = np.arange(sample_count) / voice.SAMPLE_RATE
    loud, ducked = (
        voice.synthesize_speech(text, padding_seconds=0).samples[:sample_count]
        for text in (f"{UNSPOKEN_LINE[:-1]} and {SECOND_LINE}", f"{FIRST_LINE[:-1]} {SECOND_LINE}")
    )
    is_loud = ~np.any([(start < times) & (times < end) for start, end in PAUSES], axis=0)
    noise = np.random.default_rng(0).normal(0, 5e-4, sample_count)
    mix = loud * is_loud + ducked_gain * ducked + noise
    encode_media(path := tmp_path / "mix.wav", "wav", audio=(mix, voice.SAMPLE_RATE))

    source = PauseRange(path, Fraction(0), Fraction(0), Fraction(4))
    features = extract_range(source, Models.from_settings(Settings()))

    silence_ratios = features.log_likelihood_ratios[:, SILENCE]
    in_pauses = np.concatenate([silence_ratios[115:155], silence_ratios[265:305]])
    assert in_pauses.all()
    assert (np.mean(in_pauses < 0) > 0.5) == has_speech
    assert not silence_ratios[features.levels_db > features.levels_db.max() - 6].any()
