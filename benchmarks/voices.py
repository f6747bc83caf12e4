"""Fit the log odds that two samples of speech have the same voice, on the corpus's training clips."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks.common import CORPUS_DIRECTORY
from otio_vfa.core.rates import FEATURE_RATE, SAMPLE_RATE
from otio_vfa.dialogue.voice import compute_voice_features
from otio_vfa.features.spectrum import compute_spectral_features
from otio_vfa.training.corpus import read_corpus
from otio_vfa.training.recording_analysis import read_waveform

PAIR_COUNT = 4000


def read_band_levels() -> list[np.ndarray]:
    """Return the band levels of one training clip, of over 9 s, of each speaker."""
    levels_by_speaker = {}
    for recording in read_corpus(CORPUS_DIRECTORY):
        if recording.split == "train" and recording.collection in ("vlog", "interviews"):
            waveform = read_waveform(recording)[: 16 * SAMPLE_RATE]
            if (frame_count := len(waveform) * FEATURE_RATE // SAMPLE_RATE) > 9 * FEATURE_RATE:
                _, levels = compute_spectral_features(waveform, slice(0, frame_count))
                levels_by_speaker[recording.speaker] = levels.astype(float)
    return list(levels_by_speaker.values())


def fit_voice_weights() -> None:
    clips, rng = read_band_levels(), np.random.default_rng(0)
    features, is_same = [], np.arange(PAIR_COUNT) % 2 == 0
    for is_same_pair in is_same:
        left, right = (clips[index] for index in rng.choice(len(clips), 2, replace=False))
        right = left if is_same_pair else right
        left_count, right_count = rng.integers(FEATURE_RATE, min(len(left), len(right)) // 2, 2)
        features.append(compute_voice_features(left[:left_count], right[-right_count:]))
    model = LogisticRegression().fit(features, is_same)
    print(f"speakers={len(clips)} slopes={model.coef_[0].round(2)} bias={model.intercept_[0]:.2f}")
    print(f"auc={roc_auc_score(is_same, model.decision_function(features)):.3f}")
