"""The offset map of the music and effects that a dub shares with the original."""

from dataclasses import dataclass

import numpy as np

from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.dialogue.offsets import MAX_OFFSET_FRAMES, OffsetBlock, OffsetMap, fit_offset_map
from otio_vfa.features.tracks import AudioTrack

_FRAME_STRIDE = 4  # of the original's frames; neighbouring hashes are nearly the same
_CHUNK_BLOCKS = 60  # bounds the size of the sampled arrays


@dataclass(frozen=True)
class SharedAudioOptions:
    """The model of a block's hash correlation, in standard deviations over the lags.

    Attributes:
        shared_probability: That a block has audible music or effects in both tracks.
        shared_scores: The equally likely mean correlations of such a block.
        max_log_odds: Limits one block's evidence, because an effect may be used twice.
        precision_seconds: The precision to which the confidence of an offset refers.
    """

    shared_probability: float = 0.5
    shared_scores: tuple[float, ...] = (1.5, 3.0, 5.0)
    max_log_odds: float = 6.0
    precision_seconds: float = 0.04


_OPTIONS = SharedAudioOptions()


def fit_shared_audio_map(
    original: AudioTrack,
    dub: AudioTrack,
    original_interval: Interval[float],
    dub_interval: Interval[float],
) -> OffsetMap:
    """Return the offsets of `dub` from `original`, by their spectral hashes."""
    max_seconds = MAX_OFFSET_FRAMES / FEATURE_RATE
    search_range = Interval(dub_interval.start - max_seconds, dub_interval.end + max_seconds)
    starts = np.arange(*(original_interval & search_range))
    blocks = [
        OffsetBlock(start, start + 1, log_odds)
        for index in range(0, len(starts), _CHUNK_BLOCKS)
        for chunk in [starts[index : index + _CHUNK_BLOCKS]]
        for start, log_odds in zip(
            chunk.tolist(), _compute_log_odds(original, dub, chunk), strict=True
        )
        if log_odds.any()
    ]
    return fit_offset_map(blocks, dub_interval, _OPTIONS.precision_seconds)


def _compute_log_odds(original: AudioTrack, dub: AudioTrack, starts: np.ndarray) -> np.ndarray:
    """Return (blocks, lags) for the consecutive one-second blocks at `starts`."""
    max_lag, lag_count = MAX_OFFSET_FRAMES, 2 * MAX_OFFSET_FRAMES + 1
    frames = np.arange(-max_lag, len(starts) * FEATURE_RATE + max_lag)
    times = starts[0] + (frames + 0.5) / FEATURE_RATE
    original_signs = original.sample_hash_signs(times[max_lag:-max_lag]).astype(np.float32)
    dub_signs = dub.sample_hash_signs(times).astype(np.float32)
    correlations = np.zeros((len(starts), lag_count), np.float32)
    for index in range(len(starts)):
        frame = index * FEATURE_RATE
        block = original_signs[frame : frame + FEATURE_RATE : _FRAME_STRIDE]
        products = block @ dub_signs[frame : frame + FEATURE_RATE + lag_count].T
        for row_index, row in enumerate(products):
            correlations[index] += row[row_index * _FRAME_STRIDE :][:lag_count]
    is_observed = correlations != 0
    variances = np.square(correlations).sum(axis=1) / is_observed.sum(axis=1).clip(min=1)
    scores = correlations / np.sqrt(variances.clip(min=1))[:, None]
    likelihoods = np.mean(
        [np.exp(mean * scores.clip(max=10) - mean**2 / 2) for mean in _OPTIONS.shared_scores],
        axis=0,
    )
    log_odds = np.log1p(_OPTIONS.shared_probability * (likelihoods - 1))
    return (log_odds.clip(max=_OPTIONS.max_log_odds) * is_observed.any(axis=1)[:, None]).astype(
        np.float32
    )
