"""Rendering the segments of a plan to audio."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import correlate

from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import round_to_frame
from otio_vfa.media.wav import AudioBuffer, stretch_audio
from otio_vfa.repair.fit.options import RenderOptions
from otio_vfa.repair.fit.plan import Plan, Segment
from otio_vfa.repair.frames import slice_padded

_DEFAULT_OPTIONS = RenderOptions()


def render_plan(
    take: AudioBuffer,
    plan: Plan,
    start: float,
    end: float,
    options: RenderOptions = _DEFAULT_OPTIONS,
) -> AudioBuffer:
    """Return `take` played according to `plan`, from `start` to `end` seconds of the target.

    The take's room tone fills the gaps between segments. `options` controls the splices.
    """
    fade_length = round_to_frame(options.crossfade_seconds, take.sample_rate)
    max_shift = round_to_frame(options.max_phase_shift_seconds, take.sample_rate)
    output = _render_room_tone(
        take, plan.room_tone_interval, round_to_frame(end - start, take.sample_rate)
    )
    ramp = np.linspace(0, 1, fade_length, dtype=np.float32)[:, None]
    previous_end_index = None
    for segment in plan.segments:
        start_index = round_to_frame(segment.start - start, take.sample_rate)
        end_index = round_to_frame(segment.end - start, take.sample_rate)
        if end_index <= max(start_index, 0) or start_index >= len(output):
            continue
        # The overrun is one fade for the next segment to fade in over, and one to fade out.
        length = end_index - start_index + 2 * fade_length
        padded = _render_segment(take, segment, -max_shift, length + 2 * max_shift, options)
        background = slice_padded(output, start_index, length)
        head, tail = background[:fade_length], background[-fade_length:]
        is_contiguous = start_index == previous_end_index
        offset = _find_in_phase_offset(head, padded, max_shift) if is_contiguous else max_shift
        samples = padded[offset:][:length].copy()
        if start_index > 0:
            samples[:fade_length] = head + ramp * (samples[:fade_length] - head)
        samples[-fade_length:] += ramp * (tail - samples[-fade_length:])
        samples = samples[max(-start_index, 0) : len(output) - start_index]
        output[max(start_index, 0) :][: len(samples)] = samples
        previous_end_index = end_index
    return replace(take, samples=output)


def _render_segment(
    take: AudioBuffer, segment: Segment, offset: int, length: int, options: RenderOptions
) -> np.ndarray:
    """Return `length` stretched samples, from `offset` samples after the segment's start."""
    start_index = round_to_frame(segment.take_start, take.sample_rate)
    if abs(segment.stretch - 1) < 1e-6:
        return slice_padded(take.samples, start_index + offset, length)
    context = round_to_frame(options.context_seconds, take.sample_rate)
    source_length = round(length / segment.stretch) + 2 * context
    source = slice_padded(take.samples, start_index - context, source_length)
    stretched = stretch_audio(take, source, 1 / segment.stretch)
    delay = _estimate_stretch_delay(
        source, stretched, segment.stretch, take.sample_rate, options.max_stretch_delay_ms
    )
    return slice_padded(stretched, round(context * segment.stretch) + delay + offset, length)


def _estimate_stretch_delay(
    source: np.ndarray, stretched: np.ndarray, stretch: float, sample_rate: int, max_delay_ms: int
) -> int:
    """Return the samples by which overlap-add lags a uniform stretch, from the RMS envelopes."""
    hop = sample_rate // 1000

    def compute_envelope(samples: np.ndarray) -> np.ndarray:
        blocks = samples[: len(samples) // hop * hop].reshape(len(samples) // hop, -1)
        return np.sqrt(gaussian_filter1d(np.square(blocks).mean(axis=1), 5))

    source_envelope, envelope = compute_envelope(source), compute_envelope(stretched)
    times = np.arange(2 * max_delay_ms, len(envelope) - 2 * max_delay_ms)
    lags = np.arange(-max_delay_ms, max_delay_ms + 1)
    expected = np.interp(times / stretch, np.arange(len(source_envelope)), source_envelope)
    errors = np.square(envelope[times + lags[:, None]] - expected).sum(axis=1)
    # On a flat envelope, prefer the smallest lag.
    return hop * int(lags[np.argmin((errors + 1e-12) * (1 + np.abs(lags) / 100))])


def _find_in_phase_offset(previous_tail: np.ndarray, padded: np.ndarray, max_shift: int) -> int:
    """Return the index into `padded` with the least squared difference from `previous_tail`."""
    head = padded[: len(previous_tail) + 2 * max_shift].astype(float)
    energies = np.convolve(np.square(head).sum(axis=1), np.ones(len(previous_tail)), "valid")
    differences = energies - 2 * correlate(head, previous_tail, "valid")[:, 0]
    return int(np.argmin(differences + 1e-12 * np.abs(np.arange(-max_shift, max_shift + 1))))


def _render_room_tone(
    take: AudioBuffer, interval: Interval[float] | None, length: int
) -> np.ndarray:
    """Loop `interval` alternately forwards and backwards, which avoids discontinuities."""
    if not interval:
        return np.zeros((length, take.samples.shape[1]), np.float32)
    tone = take.samples[slice(*(round_to_frame(time, take.sample_rate) for time in interval))]
    return np.resize(np.concatenate([tone, tone[::-1]]), (length, tone.shape[1]))
