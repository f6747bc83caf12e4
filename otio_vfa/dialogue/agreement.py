"""Audio-visual agreement, computed without a transcript.

For one feature frame it is log(sum over classes c of P[c] * exp(R[c])), where P is the audio
posteriors and R is the lip log-likelihood ratios. An all-zero frame in either has agreement 0.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from otio_vfa.alignment.calibration import AcousticCalibration

_BLOCK_FRAMES = 200  # bounds the size of one matrix product


def compute_posteriors(audio_ratios: np.ndarray, calibration: AcousticCalibration) -> np.ndarray:
    """Convert log-likelihood ratios (frames, classes + 1) to posteriors (frames, classes)."""
    weights = np.exp(audio_ratios[:, :-1], dtype=np.float32) * np.array(
        calibration.priors, np.float32
    )
    return weights * (audio_ratios[:, :1] != 0) / weights.sum(axis=1, keepdims=True)


def compute_agreement(posteriors: np.ndarray, lip_ratios: np.ndarray) -> np.ndarray:
    """Return the agreement of each frame of `posteriors` with the same frame of `lip_ratios`."""
    return np.log((_add_no_audio_class(posteriors) * _compute_likelihoods(lip_ratios)).sum(axis=1))


def compute_agreement_by_lag(posteriors: np.ndarray, lip_ratios: np.ndarray) -> np.ndarray:
    """Return the summed agreement for each audio offset from -max_lag to max_lag frames.

    The longer of the two arrays extends max_lag frames beyond the other on each side.
    """
    probabilities, likelihoods = _add_no_audio_class(posteriors), _compute_likelihoods(lip_ratios)
    return (
        _compute_sliding_agreement(likelihoods, probabilities)
        if len(probabilities) > len(likelihoods)
        else _compute_sliding_agreement(probabilities, likelihoods)[::-1]
    )


def _add_no_audio_class(posteriors: np.ndarray) -> np.ndarray:
    """Append a class for frames without audio, which is compatible with every lip shape."""
    return np.column_stack([posteriors, ~posteriors.any(axis=1)]).astype(np.float32)


def _compute_likelihoods(lip_ratios: np.ndarray) -> np.ndarray:
    likelihoods = np.exp(lip_ratios, dtype=np.float32)
    likelihoods[:, -1] = 1
    return likelihoods


def _compute_sliding_agreement(short: np.ndarray, long: np.ndarray) -> np.ndarray:
    totals = np.zeros(len(long) - len(short) + 1, np.float32)
    for start_index in range(0, len(short), _BLOCK_FRAMES):
        block = short[start_index : start_index + _BLOCK_FRAMES]
        products = block @ long[start_index : start_index + len(block) + len(totals) - 1].T
        row_stride, column_stride = products.strides
        totals += np.log(
            as_strided(
                products, (len(block), len(totals)), (row_stride + column_stride, column_stride)
            )
        ).sum(axis=0)
    return totals
