"""Decoder scores from a lip network's output, less its bias on the face at hand."""

import numpy as np

from otio_vfa.alignment.options import DEFAULT_FACE_BIAS_OPTIONS, FaceBiasOptions
from otio_vfa.alignment.scores import Weighting
from otio_vfa.language.phones import SILENCE

_SPEECH_CLASSES = slice(SILENCE + 1, -1)


def compute_lip_scores(
    ratios: np.ndarray, weighting: Weighting, options: FaceBiasOptions = DEFAULT_FACE_BIAS_OPTIONS
) -> np.ndarray:
    """Convert the log-likelihood ratios (frames, classes + 1) of one face to scores.

    Over much speech, every phone has the same mean likelihood ratio. On an unfamiliar face the
    network favours some phones throughout, so part of each phone's excess is subtracted.
    Frames without evidence stay zero.
    """
    speech_ratios = ratios[ratios[:, SILENCE] < 0, _SPEECH_CLASSES]
    biases = np.log(np.exp(speech_ratios, dtype=float).sum(axis=0) + options.prior_weight_frames)
    corrected = ratios.astype(np.float32)
    corrected[:, _SPEECH_CLASSES] -= options.correction_ratio * (biases - biases.mean())
    return weighting.compute_scores(corrected) * (ratios[:, :1] != 0)
