"""Converting per-frame shifts to segments that play at a constant rate.

Times are seconds from the start of the target, or of the take where the name says so.
"""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from scipy.ndimage import maximum_filter1d

from otio_vfa.alignment.states import find_runs
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.repair.fit.options import PlanOptions


@dataclass(frozen=True)
class Segment:
    """An interval of a take that plays at a constant rate."""

    take_start: float
    take_end: float
    start: float
    end: float

    @property
    def stretch(self) -> float:
        """The output duration divided by the input duration."""
        return (self.end - self.start) / (self.take_end - self.take_start)


@dataclass(frozen=True)
class Plan:
    """The input of `render_plan`."""

    segments: list[Segment]
    room_tone_interval: Interval[float] | None  # in the take; None if no pause is long enough


def limit_stretch(shifts: np.ndarray, is_pause: np.ndarray, max_stretch_ratio: float) -> np.ndarray:
    """Return `shifts` clamped so that frames outside `is_pause` obey `max_stretch_ratio`."""
    min_changes = np.where(is_pause[1:] & is_pause[:-1], -1, 1 / max_stretch_ratio - 1).tolist()
    max_changes = np.where(is_pause[1:] | is_pause[:-1], np.inf, max_stretch_ratio - 1).tolist()
    forward, backward = shifts.tolist(), shifts.tolist()
    for frame in range(len(min_changes)):
        low, high = forward[frame] + min_changes[frame], forward[frame] + max_changes[frame]
        forward[frame + 1] = min(max(forward[frame + 1], low), high)
    for frame in reversed(range(len(min_changes))):
        next_shift = backward[frame + 1]
        low, high = next_shift - max_changes[frame], next_shift - min_changes[frame]
        backward[frame] = min(max(backward[frame], low), high)
    # One pass lags and the other leads, so their mean distributes the error evenly.
    return (np.array(forward) + backward) / 2


def build_plan(
    shifts: np.ndarray, is_pause: np.ndarray, levels_db: np.ndarray, options: PlanOptions
) -> Plan:
    """Return the plan that applies `shifts`, in frames, to a take with the levels `levels_db`.

    Speech is stretched. A run of `is_pause` is not: its middle is removed, or left empty for
    room tone. `options` sets the approximation error and the length of the room tone.
    """
    segments = []
    for run in find_runs(is_pause.astype(int)):
        if is_pause[run.start]:
            knot_pairs = _split_pause(shifts, run)
        else:
            knot_pairs = list(pairwise(_find_knots(shifts, run, options.max_path_error_frames)))
        for (start, start_shift), (end, end_shift) in knot_pairs:
            if end > start:
                frames = start, end, start + start_shift, end + end_shift
                segments.append(Segment(*(float(frame) / FEATURE_RATE for frame in frames)))
    return Plan(segments, _find_room_tone(is_pause, levels_db, options.room_tone_frames))


_Knot = tuple[float, float]  # a take frame and its shift


def _split_pause(shifts: np.ndarray, run: slice) -> list[tuple[_Knot, _Knot]]:
    """Return the two halves of a pause, each with the shift of the adjacent speech."""
    shift_before = shifts[run.start - 1 if run.start else min(run.stop, len(shifts) - 1)]
    shift_after = shifts[run.stop] if run.stop < len(shifts) else shift_before
    half_length = max(run.stop - run.start + min(shift_after - shift_before, 0), 0) / 2
    return [
        ((run.start, shift_before), (run.start + half_length, shift_before)),
        ((run.stop - half_length, shift_after), (run.stop, shift_after)),
    ]


def _find_knots(shifts: np.ndarray, run: slice, max_error_frames: float) -> list[_Knot]:
    """Approximate the shifts by few linear pieces, because each knot becomes a splice."""
    run_shifts = np.append(shifts[run], shifts[run.stop - 1])
    points = np.column_stack([np.arange(len(run_shifts)), run_shifts - run_shifts[0]])
    vertices = cv2.approxPolyDP(points.astype(np.float32), max_error_frames, closed=False)
    indices = vertices[:, 0, 0].astype(int).tolist()
    return [(run.start + index, run_shifts[index]) for index in indices]


def _find_room_tone(
    is_pause: np.ndarray, levels_db: np.ndarray, frame_count: int
) -> Interval[float] | None:
    peak_levels = maximum_filter1d(
        np.where(is_pause, levels_db, np.inf), frame_count, mode="constant", cval=np.inf
    )
    if np.isinf(peak_levels.min()):
        return None
    start_frame = int(peak_levels.argmin()) - frame_count // 2
    return Interval(start_frame / FEATURE_RATE, (start_frame + frame_count) / FEATURE_RATE)
