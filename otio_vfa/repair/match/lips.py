"""Measuring how well a shot's lips match a recording at one position."""

import math
from dataclasses import dataclass

import numpy as np

from otio_vfa.alignment.calibration import LipCalibration
from otio_vfa.alignment.states import decode_states
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.dialogue.agreement import compute_agreement_by_lag
from otio_vfa.dialogue.speech import convert_intervals_to_mask
from otio_vfa.features.tracks import get_frame_times
from otio_vfa.repair.features import (
    compute_cosine_similarity,
    compute_likelihood_features,
    compute_posterior_features,
)
from otio_vfa.repair.frames import slice_padded, to_frame_slice
from otio_vfa.repair.match.clock import ClockMap, fit_clock_map, select_collinear_delays
from otio_vfa.repair.match.excerpts import select_excerpts, split_into_sections
from otio_vfa.repair.match.options import LipOptions
from otio_vfa.repair.speech import Speech

# Every model's output is rescaled to the temperature at which a frame has this weight in log odds.
_REFERENCE_FRAME_WEIGHT = 0.1


@dataclass(frozen=True)
class LipMatch:
    """Evidence from the lips, in units that do not depend on the scale of the lip model's output."""

    agreement_nats: float
    similarity: float  # cosine similarity of the high-pass features
    frame_count: int  # frames at which both lips and audio are available
    warp_gain_nats: float  # added agreement if each syllable may shift; near 0 for the same take


class LipQuery:
    """The calibrated lip features of one shot."""

    def __init__(self, speech: Speech, calibration: LipCalibration, options: LipOptions) -> None:
        """Keep the frames near the phrases of `speech`, rescaled by the model's `calibration`."""
        times = get_frame_times(0, len(speech.log_likelihood_ratios) / FEATURE_RATE)
        self._options, self.phrases = options, speech.phrases
        self._mask = convert_intervals_to_mask(speech.phrases, times, options.speech_margin_seconds)
        scale = calibration.frame_weight / _REFERENCE_FRAME_WEIGHT
        self._log_likelihood_ratios = scale * speech.log_likelihood_ratios * self._mask[:, None]
        self.features = compute_likelihood_features(self._log_likelihood_ratios)

    def list_sections(self, max_seconds: float) -> list[Interval[float]]:
        """Return the sections of at most `max_seconds` that have visible speech."""
        sections = split_into_sections(len(self._mask) / FEATURE_RATE, max_seconds)
        return [section for section in sections if self._mask[to_frame_slice(section)].any()]

    def refine_frame(
        self, posteriors: np.ndarray, start_frame: int, section: Interval[float]
    ) -> tuple[int, float]:
        """Return the start near `start_frame` at which `section` agrees best, and its agreement."""
        radius = self._options.refinement_radius_frames
        agreements = self._compute_agreements(
            posteriors, start_frame, radius, to_frame_slice(section)
        )
        return start_frame + int(agreements.argmax()) - radius, float(agreements.max())

    def compare(
        self, posteriors: np.ndarray, start_frame: int, section: Interval[float]
    ) -> tuple[ClockMap, LipMatch]:
        """Return the map from the shot to the recording with `posteriors`, and the evidence.

        `start_frame` comes from `refine_frame` for `section`.
        """
        speed, radius = 1.0, self._options.refinement_radius_frames
        if clock_map := self._estimate_drift(posteriors, start_frame, section):
            start_frame, speed = round(clock_map.start * FEATURE_RATE), clock_map.speed
        excerpt = _resample(posteriors, start_frame, speed, len(self._mask), radius)
        agreements = self._compute_agreements(excerpt, radius, radius, slice(0, len(self._mask)))
        start = (start_frame + _compute_mean_lag(agreements)) / FEATURE_RATE
        return ClockMap(start, speed), self.measure(posteriors, start_frame, speed)

    def measure(self, posteriors: np.ndarray, start_frame: int, speed: float) -> LipMatch:
        """Return the evidence that the shot starts at `start_frame` of `posteriors` at `speed`."""
        radius = self._options.warp_radius_frames
        padded = _resample(posteriors, start_frame, speed, len(self._mask), radius)
        excerpt = padded[radius:-radius]
        mask = self._mask & excerpt.any(axis=1)
        audio_features = compute_posterior_features(excerpt)
        length = self._options.warp_block_frames
        scores = np.array(
            [
                self._compute_agreements(padded, radius, radius, slice(start, start + length))
                for start in range(0, len(self._mask), length)
            ]
        )
        agreement = float(scores[:, radius].sum())
        _, warped_total = decode_states(scores, np.full(len(scores), self._options.warp_cost_nats))
        return LipMatch(
            agreement_nats=agreement,
            similarity=compute_cosine_similarity(audio_features[mask], self.features[mask]),
            frame_count=int(mask.sum()),
            warp_gain_nats=max(warped_total - agreement, 0),
        )

    def _estimate_drift(
        self, posteriors: np.ndarray, start_frame: int, section: Interval[float]
    ) -> ClockMap | None:
        """Return the map that most excerpts of a long shot agree on, or None."""
        options, duration = self._options, len(self._mask) / FEATURE_RATE
        count = min(options.drift.excerpt_count, int(duration / options.drift_excerpt_seconds))
        if count < options.min_drift_excerpt_count:
            return None
        points = []
        for excerpt in select_excerpts(
            self._mask.astype(float), count, options.drift_excerpt_seconds
        ):
            distance = max(excerpt.end - section.start, section.end - excerpt.start)
            radius = options.refinement_radius_frames + math.ceil(
                options.drift.max_drift_ratio * distance * FEATURE_RATE
            )
            agreements = self._compute_agreements(
                posteriors, start_frame, radius, to_frame_slice(excerpt)
            )
            if agreements.max() >= options.min_drift_excerpt_nats:
                delay = (start_frame + _compute_mean_lag(agreements)) / FEATURE_RATE
                points.append((sum(excerpt) / 2, delay))
        times, delays = np.reshape(points, (-1, 2)).T
        mask = select_collinear_delays(times, delays, options.drift)
        if mask.sum() < options.min_drift_excerpt_count:
            return None
        return fit_clock_map(times[mask], delays[mask], duration, options.drift)

    def _compute_agreements(
        self, posteriors: np.ndarray, start_frame: int, radius: int, frames: slice
    ) -> np.ndarray:
        """Return the nats of the shot's `frames` for each start within `radius` of `start_frame`."""
        ratios = self._log_likelihood_ratios[frames]
        excerpt = slice_padded(
            posteriors, start_frame + frames.start - radius, len(ratios) + 2 * radius
        )
        return _REFERENCE_FRAME_WEIGHT * compute_agreement_by_lag(excerpt, ratios)


def _compute_mean_lag(agreements: np.ndarray) -> float:
    """Return the posterior mean lag in frames, for `agreements` that are centred on lag 0."""
    lags = np.arange(len(agreements)) - len(agreements) // 2
    return float(np.average(lags, weights=np.exp(agreements - agreements.max())))


def _resample(
    posteriors: np.ndarray, start_frame: int, speed: float, length: int, margin: int
) -> np.ndarray:
    """Return `length` frames of `posteriors` at `speed`, with `margin` more on each side."""
    offsets = np.rint(speed * np.arange(-margin, length + margin)).astype(int)
    excerpt = slice_padded(posteriors, start_frame + offsets[0], offsets[-1] - offsets[0] + 1)
    return excerpt[offsets - offsets[0]]
