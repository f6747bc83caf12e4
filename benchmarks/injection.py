"""Random changes to an in-sync audio track, each with the diagnosis that `check` should give."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.signals import (
    change_speed,
    delay_waveform,
    make_pink_noise,
    splice_waveform,
    to_samples,
)
from otio_vfa.core.interval import Interval, compute_extent
from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.core.sync_results import SyncLine, TrackSync

MAX_OFFSET_ERROR_MS = 100
MAX_STEP_ERROR_SECONDS = 3
MIN_PASSAGE_SPEECH_SECONDS = 4
PASSAGE_MARGIN_SECONDS = 0.2
MAX_OFFSET_SECONDS, MAX_STEP_SECONDS = 12, 3
OFFSET_COUNT, STEP_COUNT = 3, 2  # for each track, one from each part of the range of amounts
FILM_RATES = 24, 24_000 / 1001
ANYWHERE = Interval(-math.inf, math.inf)


@dataclass(frozen=True, eq=False)
class Injection:
    """A changed track.

    Attributes:
        change: The name of the kind of change.
        details: Its amount and position, as text.
        fault_kind: The kind of the expected fault, or None if the track should pass.
        interval: The fault must overlap this. A step must start within it.
        delay_seconds: The added offset, which must be measured too.
        language: The label of a dub, if it is not the true one.
    """

    change: str
    details: str
    waveform: np.ndarray
    fault_kind: str | None = None
    interval: Interval[float] = ANYWHERE
    delay_seconds: float | None = None
    language: str | None = None

    def is_diagnosed(self, result: TrackSync, unchanged_result: TrackSync) -> bool:
        """Return whether `result` has the expected verdict, and fault kind, position and amount."""
        if self.fault_kind is None:
            return result.verdict == "pass"
        if self.delay_seconds is not None:
            expected_ms = (unchanged_result.sound_late_ms or 0) + 1000 * self.delay_seconds
            measured_ms = math.inf if result.sound_late_ms is None else result.sound_late_ms
            if abs(measured_ms - expected_ms) > MAX_OFFSET_ERROR_MS:
                return False
        return result.verdict == "fail" and any(
            self.interval.overlaps(
                Interval(fault.start, fault.start if fault.kind == "step" else fault.end)
            )
            for fault in result.faults
            if fault.kind == self.fault_kind
        )


def generate_harmless_changes(
    waveform: np.ndarray, rng: np.random.Generator
) -> Iterator[Injection]:
    gain_db, delay_ms, noise_db = rng.uniform((-24, -20, -25), (-6, 60, -12))
    quiet_waveform = float(10 ** (gain_db / 20)) * delay_waveform(waveform, delay_ms / 1000)
    yield Injection("quieter", f"{gain_db:.0f} dB, {delay_ms:+.0f} ms", quiet_waveform)
    noise = make_pink_noise(waveform, noise_db, rng)
    yield Injection("noise", f"{noise_db:.0f} dB", waveform + noise)


def generate_timing_faults(
    waveform: np.ndarray,
    speech: Interval[float],
    min_delay_seconds: float,
    rng: np.random.Generator,
) -> Iterator[Injection]:
    """Yield offsets, steps near the middle of `speech`, and the drift of a wrong frame rate."""
    max_delay_seconds = max(speech.duration / 4, min_delay_seconds)
    limits = min_delay_seconds, min(max_delay_seconds, MAX_OFFSET_SECONDS)
    for delay in _sample_delays(*limits, OFFSET_COUNT, rng):
        delayed = delay_waveform(waveform, delay)
        yield Injection("offset", f"{delay:+.2f} s", delayed, "offset", delay_seconds=delay)
    limits = min_delay_seconds, min(max_delay_seconds, MAX_STEP_SECONDS)
    for delay in _sample_delays(*limits, STEP_COUNT, rng):
        time = speech.start + rng.uniform(0.35, 0.6) * speech.duration
        head, tail = np.split(waveform, [to_samples(time)])
        yield Injection(
            "step",
            f"{delay:+.2f} s at {time:.1f} s",
            np.concatenate([head, delay_waveform(tail, delay)]),
            "step",
            Interval(time - MAX_STEP_ERROR_SECONDS, time + abs(delay) + MAX_STEP_ERROR_SECONDS),
        )
    speed = (25 / rng.choice(FILM_RATES)) ** rng.choice([-1.0, 1.0])
    yield Injection("drift", f"speed {speed:.4f}", change_speed(waveform, speed), "drift")


def _sample_delays(
    min_seconds: float, max_seconds: float, count: int, rng: np.random.Generator
) -> list[float]:
    """Return delays of either sign, whose magnitudes are stratified and log-uniform."""
    exponents = (np.arange(count) + rng.random(count)) / count
    magnitudes = min_seconds * (max_seconds / min_seconds) ** exponents
    return (rng.choice([-1, 1], count) * magnitudes).tolist()


def list_passages(lines: Sequence[SyncLine]) -> list[Interval[float]]:
    """Return the shortest runs of judged `lines` that have `MIN_PASSAGE_SPEECH_SECONDS` of speech."""
    passages = []
    for start_index in range(len(lines)):
        run = []
        for line in lines[start_index:]:
            if line.score is None:
                break
            run.append(Interval(line.start, line.end))
            if sum(interval.duration for interval in run) >= MIN_PASSAGE_SPEECH_SECONDS:
                start, end = compute_extent(run)
                passages.append(
                    Interval(start - PASSAGE_MARGIN_SECONDS, end + PASSAGE_MARGIN_SECONDS)
                )
                break
    return passages


def generate_replacements(
    waveform: np.ndarray,
    passages: Sequence[Interval[float]],
    missing_kind: str,
    replacements: dict[str, tuple[np.ndarray, str]],
    rng: np.random.Generator,
) -> Iterator[Injection]:
    """Yield tracks in which one of `passages` has only the track's noise, or other speech.

    Args:
        missing_kind: The fault kind of a passage without speech.
        replacements: By the name of the change, a waveform as long as `waveform` and its fault kind.
    """
    noise = make_pink_noise(waveform, rng.uniform(-25, -12), rng)
    cases = {"no speech": (waveform + noise, noise, missing_kind)}
    cases |= {change: (waveform, *replacement) for change, replacement in replacements.items()}
    for change, (track, replacement, fault_kind) in cases.items() if passages else ():
        passage = passages[rng.integers(len(passages))]
        details = (
            f"{max(passage.start, 0):.1f} to {min(passage.end, len(track) / SAMPLE_RATE):.1f} s"
        )
        spliced = splice_waveform(track, passage, replacement)
        yield Injection(change, details, spliced, fault_kind, passage)
