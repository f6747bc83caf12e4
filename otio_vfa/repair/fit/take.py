"""Fitting one take: by its phones if it has the target's text, otherwise by its phrases."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.ndimage import binary_erosion, median_filter

from otio_vfa.alignment.calibration import AcousticCalibration
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.dialogue.agreement import compute_posteriors as compute_posteriors
from otio_vfa.dialogue.speech import convert_intervals_to_mask
from otio_vfa.features.tracks import get_frame_times
from otio_vfa.language.phones import SILENCE
from otio_vfa.repair.fit.options import FitOptions, PauseOptions
from otio_vfa.repair.fit.plan import Plan, build_plan, limit_stretch
from otio_vfa.repair.fit.shifts import align_phones, align_phrases
from otio_vfa.repair.frames import to_frame_slice
from otio_vfa.repair.speech import Speech

Target = Literal["guide", "lips"]


@dataclass(frozen=True)
class TakeFeatures:
    """The audio features of a take."""

    speech: Speech
    levels_db: np.ndarray
    start_seconds: float  # the target time at which the take starts before fitting
    is_translated: bool


@dataclass(frozen=True)
class FittedLine:
    """One phrase of a take after fitting."""

    take_start: float  # seconds from the take's start
    start: float  # seconds from the target's start
    end: float
    stretch: float  # the output duration divided by the input duration
    problem: str | None


@dataclass(frozen=True)
class Fit:
    """The result of `fit_take`."""

    target: Target
    by_phrases: bool  # only starts, ends and pauses were fitted
    lines: list[FittedLine]
    plan: Plan


def fit_take(
    take: TakeFeatures,
    targets: Mapping[Target, Speech],
    calibration: AcousticCalibration,
    options: FitOptions,
) -> Fit:
    """Fit a take to the first target with the same text, or else to the first target's phrases.

    Args:
        take: The take, with at least one phrase.
        targets: In order of preference, each with at least one phrase.
        calibration: The acoustic model's calibration.
        options: The stretch limit and the other tunable values.

    Returns:
        The target that was followed, the position of each line, and the plan to render.
    """
    phrases, start_seconds = take.speech.phrases, take.start_seconds
    posteriors = compute_posteriors(take.speech.log_likelihood_ratios, calibration)
    is_pause = _detect_pauses(posteriors, take.levels_db, options.pause)
    elasticities = np.where(is_pause, 1, 1e-6)
    requested_shifts = None
    for target in () if take.is_translated else targets:
        target_options = options.guide if target == "guide" else options.lips
        requested_shifts = align_phones(
            posteriors,
            is_pause,
            phrases,
            start_seconds,
            targets[target],
            target_options,
            options.warp,
        )
        if requested_shifts is not None:
            break
    by_phrases = requested_shifts is None
    if requested_shifts is None:
        target = next(iter(targets))
        # Pauses inside a translated phrase are stretched with it, so that no gap opens there.
        is_pause = is_pause & ~convert_intervals_to_mask(
            phrases, get_frame_times(0, len(posteriors) / FEATURE_RATE)
        )
        elasticities = np.where(is_pause, 1, options.translated_speech_elasticity_ratio)
        requested_shifts = align_phrases(
            phrases, targets[target].phrases, elasticities, start_seconds
        )
    shifts = _interpolate_shifts(
        requested_shifts, elasticities, round(start_seconds * FEATURE_RATE)
    )
    shifts = limit_stretch(shifts, is_pause, options.max_stretch_ratio)
    target_duration = len(targets[target].log_likelihood_ratios) / FEATURE_RATE
    lines = [
        _build_line(phrase, shifts, requested_shifts, target_duration, options)
        for phrase in phrases
    ]
    plan = build_plan(shifts, is_pause, take.levels_db, options.plan)
    return Fit(target, by_phrases, lines, plan)


def _detect_pauses(
    posteriors: np.ndarray, levels_db: np.ndarray, options: PauseOptions
) -> np.ndarray:
    is_silent = posteriors[:, SILENCE] > options.min_silence_probability
    if is_silent.any():
        # The level test protects laughs, and words that the acoustic model missed.
        max_level_db = max(
            np.median(levels_db[is_silent]) + options.max_level_above_noise_db,
            np.median(levels_db[~is_silent]) - options.min_level_below_speech_db,
        )
        is_silent &= median_filter(levels_db, options.level_filter_frames) < max_level_db
    is_silent |= ~posteriors.any(axis=1)
    return binary_erosion(is_silent, iterations=options.speech_margin_frames, border_value=1)


def _interpolate_shifts(
    shifts: np.ndarray, elasticities: np.ndarray, default_shift: int
) -> np.ndarray:
    """Fill the NaNs, distributing each change in proportion to `elasticities`."""
    is_known, positions = ~np.isnan(shifts), np.cumsum(elasticities)
    if not is_known.any():
        return np.full(len(shifts), default_shift)
    return np.interp(positions, positions[is_known], shifts[is_known])


def _build_line(
    phrase: Interval[float],
    shifts: np.ndarray,
    requested_shifts: np.ndarray,
    target_duration: float,
    options: FitOptions,
) -> FittedLine:
    frames = to_frame_slice(phrase)
    errors = np.abs(shifts[frames] - requested_shifts[frames])
    start = phrase[0] + shifts[frames][0] / FEATURE_RATE
    end = phrase[1] + shifts[frames][-1] / FEATURE_RATE
    truncated_seconds = max(-start, 0) + max(end - target_duration, 0)
    message = None
    if truncated_seconds > options.max_unreported_error_frames / FEATURE_RATE:
        truncated_seconds = min(truncated_seconds, end - start)
        message = f"{truncated_seconds:.2f} s of it falls outside the picture, and is left out."
    elif np.isnan(errors).all():
        message = "Nothing seen or heard here follows it, so it only moves with its neighbours."
    elif np.nanmax(errors) > options.max_unreported_error_frames:
        message = (
            f"It needs more stretch than the limit of {options.max_stretch_ratio - 1:.0%}, "
            f"and is up to {1000 * np.nanmax(errors) / FEATURE_RATE:.0f} ms out. "
            "Record it again, or raise the limit."
        )
    stretch = (end - start) / (phrase[1] - phrase[0])
    return FittedLine(phrase[0], float(start), float(end), float(stretch), message)
