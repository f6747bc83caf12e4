"""The coarse search: cross-correlation of a shot's features with all recordings by FFT."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.signal import find_peaks

from otio_vfa.repair.frames import slice_padded
from otio_vfa.repair.match.options import SearchOptions

_BLOCK_TO_QUERY_RATIO = 4  # a quarter of each block overlaps the next


class Position(NamedTuple):
    """Where a query starts. `frame` is negative if it starts before the recording."""

    recording_index: int
    frame: int


class CorrelationIndex:
    """Block spectra of the concatenated recordings, for cross-correlation by overlap-save."""

    def __init__(
        self, recordings: Iterable[np.ndarray], max_query_frames: int, options: SearchOptions
    ) -> None:
        """Index the features (frames, columns) of `recordings` for queries of `max_query_frames`."""
        self._pooling_frames = options.pooling_frames
        self._min_peak_distance = options.min_peak_distance_frames // options.pooling_frames
        pooled = [self._pool_frames(features) for features in recordings]
        self._boundaries = np.cumsum([0, *map(len, pooled)])
        self._margin = max_query_frames // options.pooling_frames + 3
        self._fft_size = fft.next_fast_len(_BLOCK_TO_QUERY_RATIO * self._margin, real=True)
        self._hop = self._fft_size - self._margin
        padded = np.pad(np.concatenate(pooled), ((self._margin, self._fft_size), (0, 0)))
        blocks = sliding_window_view(padded, self._fft_size, axis=0)[:: self._hop]
        self._spectra = fft.rfft(blocks)

    def find_positions(self, features: np.ndarray, peak_count: int) -> list[Position]:
        """Return the positions of the `peak_count` highest peaks for `features`, best first.

        A peak at which the query spans a boundary gives a position in each recording.
        """
        pooled = self._pool_frames(features)
        query_spectra = fft.rfft(pooled.T, self._fft_size).conj()
        products = np.einsum("bcf,cf->bf", self._spectra, query_spectra)
        scores = fft.irfft(products, self._fft_size)[:, : self._hop].ravel()
        peaks = find_peaks(scores, distance=self._min_peak_distance)[0]
        lags = peaks[np.argsort(-scores[peaks])[:peak_count]] - self._margin
        starts, ends = self._boundaries[:-1], self._boundaries[1:]
        return [
            Position(int(index), self._pooling_frames * int(lag - starts[index]))
            for lag in lags
            for index in np.flatnonzero((starts - len(pooled) < lag) & (lag < ends))
        ]

    def _pool_frames(self, frames: np.ndarray) -> np.ndarray:
        row_count = -(-len(frames) // self._pooling_frames)
        padded = slice_padded(frames, 0, row_count * self._pooling_frames)
        return padded.reshape(row_count, self._pooling_frames, -1).mean(axis=1)
