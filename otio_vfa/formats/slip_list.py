"""The slips of a repair, for an editor who applies them by hand."""

from collections.abc import Sequence

from otio_vfa.formats.cue_sheet import format_csv
from otio_vfa.repair.slip.report import Slip

_LOCATION_HEADINGS = ("Timeline", "Track", "Name", "Clip", "In", "Out")
_HEADINGS = (*_LOCATION_HEADINGS, "Done", "Frames earlier", "Speed %", "Notes")


def format_slip_list(slips: Sequence[Slip]) -> str:
    """Return `slips` as CSV text."""
    return format_csv([_HEADINGS, *map(_build_row, slips)])


def _build_row(slip: Slip) -> list[object]:
    location = slip.timeline, slip.track_id, slip.track, slip.clip, slip.timecode, slip.end_timecode
    instruction = f"Left as it is: {slip.refusal}." if slip.refusal else f"Slip it {slip.move}."
    status, speed = "no" if slip.refusal else "yes", f"{100 * slip.speed:.3f}"
    return [*location, status, slip.frames, speed, " ".join([instruction, *slip.notes])]
