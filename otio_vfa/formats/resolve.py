"""Resolve's marker EDL."""

import re

from otio_vfa.core.settings import Settings
from otio_vfa.timeline.marker import merge_markers_by_frame, to_single_line
from otio_vfa.timeline.marker_selection import build_markers
from otio_vfa.timeline.results import TimelineResults


def format_edl(results: TimelineResults, settings: Settings) -> str:
    """Return an EDL with a one-frame event per marker. The marker's length is in the D field."""

    def escape_field(text: str) -> str:
        return to_single_line(text).replace("|", "/")

    timebase = results.timebase
    rows = [
        f"TITLE: {escape_field(results.name)}",
        f"FCM: {'' if timebase.drop_frame else 'NON-'}DROP FRAME",
        "",
    ]
    markers = merge_markers_by_frame(
        build_markers(results, settings.markers), results.marked_frames
    )
    for event_number, marker in enumerate(markers, 1):
        timecodes = (
            f"{timebase.format_timecode(marker.frame)} {timebase.format_timecode(marker.frame + 1)}"
        )
        # A row that starts with a digit would be read as the next event.
        note = re.sub(r"^(?=\d|TITLE:|FCM:|M2\b|SPLIT)", "- ", escape_field(marker.note))
        details = f"|C:ResolveColor{marker.colour.title()} |M:{escape_field(marker.name)} |D:{marker.length}"
        rows += [
            f"{event_number:03}  001      V     C        {timecodes} {timecodes}  ",
            f"{note} {details}",
            "",
        ]
    return "\n".join(rows) + "\n"
