"""Markers for a supervisor's decisions."""

from collections.abc import Iterator

from otio_vfa.core.decisions import Decision
from otio_vfa.timeline.cues import build_cues
from otio_vfa.timeline.marker import Marker
from otio_vfa.timeline.results import TimelineResults

_COLOURS_BY_ACTION = {"retake": "RED", "accept": "GREEN", None: "YELLOW"}


def build_decision_markers(results: TimelineResults) -> Iterator[Marker]:
    """Yield one marker for each decided track of each cue, however many shots it crosses."""
    if not any(line.decision for _, _, line in results.sync_lines):
        return
    for cue in build_cues(results):
        for track_name, entry in cue.entries.items():
            if (decision := entry.decision) and not decision.is_empty:
                name = f"{track_name} {decision.action or 'note'}"
                quotation = f' "{entry.text}"' if entry.text else ""
                yield Marker.from_interval(
                    results.timebase,
                    *entry.interval,
                    name=name,
                    comment=f"{name}{quotation}{_format_details(decision)}",
                    colour=_COLOURS_BY_ACTION[decision.action],
                    kind="decisions",
                    cue_ids=(cue.cue_id,),
                )


def _format_details(decision: Decision) -> str:
    rating = f", rated {decision.rating:.3g}" if decision.rating else ""
    return rating + (f": {decision.note}" if decision.note else "")
