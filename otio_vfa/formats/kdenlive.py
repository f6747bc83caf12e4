"""The marker file that Kdenlive's Markers panel imports into the open project."""

import json
from itertools import zip_longest

from otio_vfa.core.settings import Settings
from otio_vfa.timeline.marker import Marker, merge_markers_by_frame, to_single_line
from otio_vfa.timeline.marker_selection import build_markers
from otio_vfa.timeline.results import TimelineResults

_CATEGORIES = {"BLUE": 1, "CYAN": 2, "GREEN": 3, "YELLOW": 4, "RED": 8}  # of a new project


def format_markers(results: TimelineResults, settings: Settings) -> str:
    """Return the markers of `results` as a JSON list of guides."""
    markers = merge_markers_by_frame(
        build_markers(results, settings.markers), results.marked_frames
    )
    guides = [
        _build_guide(marker, next_marker)
        for marker, next_marker in zip_longest(markers, markers[1:])
    ]
    return json.dumps(guides, ensure_ascii=False, indent=1) + "\n"


def _build_guide(marker: Marker, next_marker: Marker | None) -> dict[str, int | str]:
    """Kdenlive draws one text on the ruler, and draws overlapping ranges incorrectly."""
    length = min(marker.length, next_marker.frame - marker.frame) if next_marker else marker.length
    text = marker.comment if marker.needs_attention else marker.name
    return {
        "pos": marker.frame,
        "duration": length if length > 1 else 0,
        "comment": to_single_line(f"{text} {marker.suffix}"),
        "type": _CATEGORIES[marker.colour],
    }
