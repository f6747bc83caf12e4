"""Timing notes on a dub's lines, each with a correction that a supervisor can pass on."""

from collections.abc import Iterator
from fractions import Fraction

from otio_vfa.core.interval import Interval, compute_extent
from otio_vfa.core.sync_results import Finding
from otio_vfa.sync.phrase_comparison import MISMATCH_TOLERANCE_SECONDS, PhrasePairComparison
from otio_vfa.sync.tolerance import format_frame_count

_MIN_ERROR_SECONDS = 0.3  # a smaller timing error gets no note
_MESSAGES = {
    "late": "The line is {} late: move it earlier.",
    "early": "The line is {} early: move it later.",
    "starts_late": "The line starts {} late: start earlier, or add words.",
    "starts_early": "The line starts {} early: start later, or cut words.",
    "runs_on": "The line is {} too long: shorten it.",
    "ends_early": "The line is {} too short: lengthen it.",
    "pauses": "The line pauses for {} while the mouth speaks.",
    "fills_pause": "The line speaks through a pause of {}.",
    "omitted": "The original speaks for {} here, and this dub does not.",
    "cut_short": "The dub ends before the original's last words, which take {}.",
}


def build_timing_notes(
    comparison: PhrasePairComparison, is_after_dub: bool, frame_rate: Fraction
) -> list[Finding]:
    """Return notes on the timing errors in `comparison` during which the mouth is visible.

    `is_after_dub` says that the dub has no later speech.
    """
    notes = _build_pair_notes(comparison, frame_rate) if all(comparison.pair) else []
    if not comparison.pair.dub and comparison.is_reference_only.any():
        kind = "cut_short" if is_after_dub else "omitted"
        notes = [_make_note(kind, comparison.interval, -comparison.interval.duration, frame_rate)]
    return [
        note
        for note in notes
        if comparison.visibility[comparison.get_mask(Interval(note.start, note.end))].any()
    ]


def build_shift_note(
    reference: Interval[float], dub: Interval[float], frame_rate: Fraction
) -> Finding | None:
    """Return a note, over `reference`, if the sentences in `dub` are early or late as a whole."""
    start_error, end_error = dub.start - reference.start, dub.end - reference.end
    shift = (start_error + end_error) / 2
    if abs(shift) < max(_MIN_ERROR_SECONDS, abs(end_error - start_error)):
        return None
    return _make_note("late" if shift > 0 else "early", reference, shift, frame_rate)


def _build_pair_notes(comparison: PhrasePairComparison, frame_rate: Fraction) -> list[Finding]:
    reference, dub = map(compute_extent, comparison.pair)
    notes = list(_iter_boundary_notes(reference, dub, frame_rate))
    is_inside = comparison.get_mask(reference) & comparison.get_mask(dub)
    masks = {"pauses": comparison.is_reference_only, "fills_pause": comparison.is_dub_only}
    padding = MISMATCH_TOLERANCE_SECONDS
    for kind, mask in masks.items():
        for start, end in comparison.get_intervals(mask & is_inside, _MIN_ERROR_SECONDS / 2):
            interval = Interval(start - padding, end + padding)
            notes.append(_make_note(kind, interval, end - start + 2 * padding, frame_rate))
    return notes


def _make_note(
    kind: str, interval: Interval[float], error_seconds: float, frame_rate: Fraction
) -> Finding:
    message = _MESSAGES[kind].format(format_frame_count(error_seconds, frame_rate))
    return Finding(kind, *interval, message, round(1000 * error_seconds))


def _iter_boundary_notes(
    reference: Interval[float], dub: Interval[float], frame_rate: Fraction
) -> Iterator[Finding]:
    """Yield notes on the start and the end. Similar errors at both are reported as one shift."""
    start_error, end_error = dub.start - reference.start, dub.end - reference.end
    shift = (start_error + end_error) / 2
    min_error = min(abs(start_error), abs(end_error))
    if min_error >= _MIN_ERROR_SECONDS and abs(end_error - start_error) < abs(shift):
        kind = "late" if shift > 0 else "early"
        yield _make_note(kind, compute_extent([reference, dub]), shift, frame_rate)
        return
    if abs(start_error) >= _MIN_ERROR_SECONDS:
        kind = "starts_late" if start_error > 0 else "starts_early"
        interval = Interval(*sorted((reference.start, dub.start)))
        yield _make_note(kind, interval, start_error, frame_rate)
    if abs(end_error) >= _MIN_ERROR_SECONDS:
        kind = "runs_on" if end_error > 0 else "ends_early"
        interval = Interval(*sorted((reference.end, dub.end)))
        yield _make_note(kind, interval, end_error, frame_rate)
