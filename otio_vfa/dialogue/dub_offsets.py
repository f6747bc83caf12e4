"""The offset map of a dub, from the timing of its speech against the reference speech."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from otio_vfa.core.interval import Interval, compute_extent
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.dialogue.offsets import MAX_OFFSET_FRAMES, OffsetBlock, OffsetMap, fit_offset_map
from otio_vfa.dialogue.shared_baseline import list_shared_baselines
from otio_vfa.dialogue.speech import convert_intervals_to_mask

_MARGIN_SECONDS = 4  # around the reference, in which a dub that is in place does not speak


@dataclass(frozen=True)
class DubOffsetOptions:
    """The model of a dub's timing.

    Attributes:
        following_probability: That the dub speaks or pauses because the reference does.
        blur_frames: The typical error of a dub's phrase boundaries.
        frame_weight: Scales each frame's log-likelihood ratio, because frames are correlated.
        off_screen_factor: Scales that weight off screen, where dubs keep to the timing loosely.
        outlier_probability: That a block is unrelated to the reference, as in a mistimed line.
        pause_margin_seconds: A pause in both is evidence only this close to speech.
        precision_seconds: The precision to which the confidence of an offset refers.
    """

    following_probability: float = 0.7
    blur_frames: int = 6
    frame_weight: float = 0.04
    off_screen_factor: float = 0.4
    outlier_probability: float = 0.04
    pause_margin_seconds: float = 0.5
    precision_seconds: float = 0.15


_OPTIONS = DubOffsetOptions()


def fit_dub_offset_map(
    reference: Sequence[Interval[float]],
    dub: Sequence[Interval[float]],
    interval: Interval[float],
    observed: Sequence[Interval[float]],
    shared_audio: OffsetMap | None = None,
    off_screen: Sequence[Interval[float]] = (),
) -> OffsetMap:
    """Return the offsets of the `dub` speech, which plays in `interval`, from the `reference` speech.

    The reference is known to pause only within `observed`. `shared_audio` may supply the steps and
    the drift, but not the constant: dialogue is often mixed some frames from the music and effects.
    """
    if not (reference and dub):
        return fit_offset_map([], interval, _OPTIONS.precision_seconds)
    start, end = compute_extent([*reference, *observed])
    starts = np.arange(start - _MARGIN_SECONDS, end + _MARGIN_SECONDS)
    log_odds = _compute_log_odds(reference, dub, interval, observed, off_screen, starts)
    blocks = [
        OffsetBlock(start, start + 1, row)
        for start, row in zip(starts.tolist(), log_odds, strict=True)
    ]
    baselines = list_shared_baselines(shared_audio, starts + 0.5, log_odds) if shared_audio else []
    return fit_offset_map(blocks, interval, _OPTIONS.precision_seconds, baselines)


def _compute_log_odds(
    reference: Sequence[Interval[float]],
    dub: Sequence[Interval[float]],
    interval: Interval[float],
    observed: Sequence[Interval[float]],
    off_screen: Sequence[Interval[float]],
    starts: np.ndarray,
) -> np.ndarray:
    """Return (blocks, lags) for the consecutive one-second blocks at `starts`."""
    max_lag, following = MAX_OFFSET_FRAMES, _OPTIONS.following_probability
    frames = np.arange(-max_lag, len(starts) * FEATURE_RATE + max_lag)
    dub_times = starts[0] + (frames + 0.5) / FEATURE_RATE
    times = dub_times[max_lag:-max_lag]
    is_speech = convert_intervals_to_mask(reference, times)
    is_outside = ~convert_intervals_to_mask([compute_extent([*reference, *observed])], times)
    is_known = is_speech | convert_intervals_to_mask(observed, times)
    is_near = is_known & convert_intervals_to_mask(reference, times, _OPTIONS.pause_margin_seconds)
    is_dub_speech = convert_intervals_to_mask(dub, dub_times)
    is_dub_pause = convert_intervals_to_mask([interval], dub_times) & ~is_dub_speech
    # The prior is the speech density near speech, so dense speech proves little.
    speech_prior = np.clip(is_speech.sum() / max(is_near.sum(), 1), 0.1, 0.9)
    window = np.hanning(5 * _OPTIONS.blur_frames + 1)
    blurred = np.convolve(is_speech, window / window.sum(), "same")
    expected = following * blurred + (1 - following) * speech_prior
    is_off_screen = convert_intervals_to_mask(off_screen, times, _OPTIONS.pause_margin_seconds)
    frame_weights = _OPTIONS.frame_weight * np.where(is_off_screen, _OPTIONS.off_screen_factor, 1)
    log_odds = np.zeros((len(starts), 2 * max_lag + 1), np.float32)
    for mask, ratios, is_evidence in (
        (is_dub_speech, expected / speech_prior, is_known | is_outside),
        (is_dub_pause, (1 - expected) / (1 - speech_prior), is_near),
    ):
        weights = frame_weights * np.log(ratios) * is_evidence
        for index, block in enumerate(weights.reshape(-1, FEATURE_RATE).astype(np.float32)):
            frame = index * FEATURE_RATE
            log_odds[index] += np.correlate(mask[frame : frame + FEATURE_RATE + 2 * max_lag], block)
    return np.log1p((1 - _OPTIONS.outlier_probability) * np.expm1(log_odds))
