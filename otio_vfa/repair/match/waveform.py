"""Detecting that two files contain the same audio, and estimating their delay and clock drift."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import fft

from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE, SAMPLE_RATE
from otio_vfa.repair.frames import to_frame_slice
from otio_vfa.repair.match.clock import ClockMap, fit_clock_map, select_collinear_delays
from otio_vfa.repair.match.excerpts import select_excerpts
from otio_vfa.repair.match.options import WaveformOptions

WaveformReader = Callable[[float, float], np.ndarray]  # (start, duration) in seconds to samples


class CorrelationPeak(NamedTuple):
    """A peak of the cross-correlation of a query with a reference."""

    clock_map: ClockMap  # from the query's time to the reference's
    height_sigmas: float


@dataclass(frozen=True)
class WaveformComparison:
    """Locates a query in a reference. Intervals are in the query's time, within both files."""

    read_query: WaveformReader
    read_reference: WaveformReader
    query_levels_db: np.ndarray  # of each frame, to select the excerpts
    options: WaveformOptions

    def estimate_clock_map(
        self, initial: ClockMap, interval: Interval[float], section: Interval[float]
    ) -> CorrelationPeak | None:
        """Return the map on which several excerpts agree, with the sum of their peak heights.

        Args:
            initial: The centre of the search, which needs to be valid only in `section`.
            interval: The range that the result must be valid in.
            section: The part of `interval` in which the files are compared first.

        Returns:
            None if no two excerpts agree. One is not enough: any two claps or vowels correlate.
        """
        options = self.options
        peaks_by_speed = self._measure_section(initial, section)
        confirmed = [
            self._select_agreeing_peaks(peaks, speed)
            for peaks, speed in zip(peaks_by_speed, options.speeds, strict=True)
        ]
        peaks, speed = max(
            zip(confirmed, options.speeds, strict=True), key=lambda pair: pair[0][:, 2].sum()
        )
        if not len(peaks):
            return None
        if interval.duration > section.duration + options.max_excerpt_seconds:
            peaks = self._add_distant_peaks(peaks, speed, interval, section)
        times, delays, heights = peaks.T
        clock_map = fit_clock_map(times, delays, interval.duration, options.drift)
        return CorrelationPeak(clock_map, float(heights.sum()))

    def confirm_clock_map(
        self, clock_map: ClockMap, section: Interval[float], tolerance_seconds: float
    ) -> bool:
        """Return whether an excerpt of `section` peaks within `tolerance_seconds` of `clock_map`.

        One excerpt is enough, because other evidence predicted the delay.
        """
        peaks = self._measure_section(clock_map, section).reshape(-1, 3)
        times, delays, _ = peaks[peaks[:, 2] >= self.options.min_peak_sigmas].T
        errors = np.abs(times + delays - clock_map.start - clock_map.speed * times)
        return bool((errors <= tolerance_seconds).any())

    def _measure_section(self, initial: ClockMap, section: Interval[float]) -> np.ndarray:
        """Return the time, delay and height of each peak: (speeds, excerpts, 3)."""
        options = self.options
        peaks = [
            self._measure_excerpt(excerpt, initial, options.max_lag_seconds, options.speeds)
            for excerpt in self._select_excerpts(section, options.excerpt_count)
        ]
        return np.reshape(peaks, (len(peaks), len(options.speeds), 3)).swapaxes(0, 1)

    def _select_agreeing_peaks(self, peaks: np.ndarray, speed: float) -> np.ndarray:
        options = self.options
        peaks = peaks[peaks[:, 2] >= options.min_peak_sigmas]
        times, residuals = peaks[:, 0], peaks[:, 1] - (speed - 1) * peaks[:, 0]
        max_drifts = options.max_speed_error * np.abs(times[:, None] - times)
        agrees = (
            np.abs(residuals[:, None] - residuals)
            <= options.max_lag_difference_seconds + max_drifts
        )
        return peaks[agrees.sum(axis=1) > 1]

    def _add_distant_peaks(
        self, peaks: np.ndarray, speed: float, interval: Interval[float], section: Interval[float]
    ) -> np.ndarray:
        """Measure excerpts throughout `interval`, and keep those that lie on one line."""
        options, (anchor_time, anchor_delay, _) = self.options, peaks[peaks[:, 2].argmax()]
        expected = ClockMap(anchor_delay).with_speed(speed, anchor_time)
        all_peaks = list(peaks)
        for excerpt in self._select_excerpts(interval, options.drift.excerpt_count):
            if not excerpt.overlaps(section):
                # Twice the error, because a neighbouring speed may have had the higher peaks.
                drift = 2 * options.max_speed_error * abs(excerpt.start - anchor_time)
                radius = options.max_lag_seconds + drift
                all_peaks += self._measure_excerpt(excerpt, expected, radius, [speed])
        peaks = np.array([peak for peak in all_peaks if peak[2] >= options.min_peak_sigmas])
        return peaks[select_collinear_delays(peaks[:, 0], peaks[:, 1], options.drift)]

    def _select_excerpts(self, interval: Interval[float], count: int) -> list[Interval[float]]:
        options, frames = self.options, to_frame_slice(interval)
        levels_db = self.query_levels_db[frames]
        count = min(count, int(len(levels_db) / (options.min_excerpt_seconds * FEATURE_RATE)))
        if not count:
            return []
        floor_db = np.percentile(levels_db, 90) - options.activity_range_db
        activity = np.maximum(levels_db - floor_db, 0.1)
        excerpts = select_excerpts(activity, count, options.max_excerpt_seconds)
        return list(map(ClockMap(frames.start / FEATURE_RATE).map_interval, excerpts))

    def _measure_excerpt(
        self, excerpt: Interval[float], initial: ClockMap, radius: float, speeds: Sequence[float]
    ) -> list[tuple[float, float, float]]:
        """Return the time, delay and height of the GCC-PHAT peak at each of `speeds`.

        The phase transform ignores each microphone's response, and the magnitude its polarity.
        """
        # A whole number of samples, so that equal delays are measured as equal.
        delay = initial.map_time(excerpt.start) - excerpt.start
        min_delay = round((delay - radius) * SAMPLE_RATE) / SAMPLE_RATE
        query = self.read_query(excerpt.start, excerpt.duration)
        reference = self.read_reference(excerpt.start + min_delay, excerpt.duration + 2 * radius)
        fft_size = fft.next_fast_len(len(reference), real=True)
        queries = np.array([_resample_about_centre(query, speed) for speed in speeds], np.float32)
        spectra = fft.rfft(reference, fft_size) * fft.rfft(queries, fft_size).conj()
        frequencies = fft.rfftfreq(fft_size, 1 / SAMPLE_RATE)
        low_hz, high_hz = self.options.passband_hz
        spectra *= ((low_hz < frequencies) & (frequencies < high_hz)) / (np.abs(spectra) + 1e-20)
        correlations = np.abs(fft.irfft(spectra, fft_size)[:, : len(reference) - len(query) + 1])
        sigmas = np.sqrt(np.mean(np.square(correlations), axis=1)) + 1e-12
        return [
            (sum(excerpt) / 2, min_delay + row.argmax() / SAMPLE_RATE, row.max() / sigma)
            for row, sigma in zip(correlations, sigmas, strict=True)
        ]


def _resample_about_centre(samples: np.ndarray, speed: float) -> np.ndarray:
    """Stretch `samples` by `speed`. A drift of 0.1 % would spread a peak over 50 samples."""
    if speed == 1:
        return samples
    offsets = np.arange(len(samples)) - len(samples) / 2
    return np.interp(offsets / speed, offsets, samples)
