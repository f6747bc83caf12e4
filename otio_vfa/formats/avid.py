"""Media Composer's marker text."""

from otio_vfa.core.settings import Settings
from otio_vfa.timeline.marker import merge_markers_by_frame, to_single_line
from otio_vfa.timeline.marker_selection import build_markers
from otio_vfa.timeline.results import TimelineResults


def format_markers(results: TimelineResults, settings: Settings) -> str:
    """Return the markers of `results` as tab-separated rows."""
    return "".join(
        f"otio-vfa\t{results.timebase.format_timecode(marker.frame)}\tV1\t{marker.colour.lower()}\t{to_single_line(marker.note)}\t1\n"
        for marker in merge_markers_by_frame(
            build_markers(results, settings.markers), results.marked_frames
        )
    )
