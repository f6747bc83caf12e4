"""A compact signature of a line's audio, by which a later delivery is known to be the same take.

It samples the spectral hash, so it survives a change of gain, equalization or codec. Another
performance of the same words at the same times has another hash.
"""

import base64
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.core.sync_results import SyncLine
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import get_frame_times

# These define the stored form. Each block stores the index of its loudest frame, and its hash bits.
_BLOCK_FRAMES = 10
_HASH_BITS = slice(16, 80)  # 250 to 1250 Hz, where speech most exceeds music and effects
_BLOCK = np.dtype([("frame", np.uint8), ("bits", np.uint8, 8)])


@dataclass(frozen=True)
class SignatureOptions:
    """Parameters of the comparison with a signature.

    Attributes:
        max_lag_seconds: Audio that moved by no more than this is unchanged. Codecs add such delays.
        window_block_count: The correlation is measured over this many blocks of 0.1 s.
        min_correlation: Audio is the same if every window correlates this much.
        min_remix_correlation: Audio may be the same take in another mix if it correlates this much
            on average. Another take over the same music and effects does too.
    """

    max_lag_seconds: float = 0.06
    window_block_count: int = 6
    min_correlation: float = 0.35
    min_remix_correlation: float = 0.1


SIGNATURE_OPTIONS = SignatureOptions()


class Correlation(NamedTuple):
    """Of a signature with some audio. It is about 0 for unrelated audio, and 1 for the same."""

    lowest: float  # of any window
    mean: float


def compute_signature(
    features: FeatureStore, track_path: TrackPath, interval: Interval[float]
) -> str | None:
    """Return the signature of `track_path` in `interval`, or None if it is digital silence."""
    times = get_frame_times(*interval)
    audio = features.get_audio(track_path, Interval.from_seconds(*interval))
    return encode_signature(audio.sample_hash_signs(times), audio.sample_levels_db(times))


def correlate_line(
    features: FeatureStore,
    track_path: TrackPath,
    line: SyncLine,
    interval: Interval[float],
    shift_seconds: float,
) -> Correlation:
    """Compare the signature of `line` within `interval` with `track_path`, `shift_seconds` later.

    `line` is from another timeline, in whose time `interval` is too.
    """
    block_seconds, margin = _BLOCK_FRAMES / FEATURE_RATE, SIGNATURE_OPTIONS.max_lag_seconds
    blocks = decode_signature(line.signature or "")
    start_index, end_index = (
        max(round((time - line.start) / block_seconds), 0) for time in interval
    )
    blocks = blocks[start_index:end_index]
    start = line.start + shift_seconds + start_index * block_seconds
    span = Interval(start - margin, start + len(blocks) * block_seconds + margin)
    audio = features.get_audio(track_path, Interval.from_seconds(*span))
    return correlate_signature(blocks, audio.sample_hash_signs(get_frame_times(*span)))


def encode_signature(hash_signs: np.ndarray, levels_db: np.ndarray) -> str | None:
    """Return the signature of `hash_signs` (frames, bits) and `levels_db` (frames,) as Base64."""
    padded_levels = np.pad(levels_db, (0, -len(levels_db) % _BLOCK_FRAMES), constant_values=-np.inf)
    blocks = np.zeros(len(padded_levels) // _BLOCK_FRAMES, _BLOCK)
    blocks["frame"] = padded_levels.reshape(-1, _BLOCK_FRAMES).argmax(axis=1)
    blocks["bits"] = np.packbits(hash_signs[_get_frames(blocks), _HASH_BITS] > 0, axis=1)
    return base64.b64encode(blocks.tobytes()).decode() if blocks["bits"].any() else None


def decode_signature(signature: str) -> np.ndarray:
    """Return the blocks of `signature`, one for each 0.1 s."""
    return np.frombuffer(base64.b64decode(signature), _BLOCK)


def correlate_signature(blocks: np.ndarray, hash_signs: np.ndarray) -> Correlation:
    """Return the correlation of `blocks` with `hash_signs`, at the best lag.

    `hash_signs` (frames, bits) covers all of `blocks`, and the lags to be tried. Silence gives 1.
    """
    is_audible = blocks["bits"].any(axis=1)
    if not is_audible.any():
        return Correlation(1.0, 1.0)
    frames = _get_frames(blocks)[is_audible]
    signs = 2.0 * np.unpackbits(blocks["bits"][is_audible], axis=1) - 1
    lags = np.arange(len(hash_signs) - _BLOCK_FRAMES * len(blocks) + 1)
    correlations = (hash_signs[lags[:, None] + frames, _HASH_BITS] * signs).mean(axis=2)
    window_length = min(SIGNATURE_OPTIONS.window_block_count, len(frames))
    windows = sliding_window_view(correlations, window_length, axis=1)
    lowest = windows.mean(axis=2).min(axis=1)
    return Correlation(float(lowest.max()), float(correlations.mean(axis=1).max()))


def _get_frames(blocks: np.ndarray) -> np.ndarray:
    return _BLOCK_FRAMES * np.arange(len(blocks)) + blocks["frame"] % _BLOCK_FRAMES
