"""What is fixed, still open and newly broken since the previous round."""

from dataclasses import dataclass

from otio_vfa.core.decisions import Decision, RoundStatus
from otio_vfa.core.timecode import Timebase
from otio_vfa.timeline.cues import ReviewCue, TrackEntry, build_cues
from otio_vfa.timeline.results import TimelineResults


@dataclass(frozen=True)
class RoundLine:
    """One track of a cue."""

    cue: ReviewCue
    track: str
    timebase: Timebase

    @property
    def entry(self) -> TrackEntry:
        return self.cue.entries[self.track]

    @property
    def decision(self) -> Decision:
        return self.entry.decision or Decision()

    @property
    def timecode(self) -> str:
        return self.timebase.format_time(self.cue.start)


@dataclass(frozen=True)
class RoundReport:
    """One timeline, compared with the previous round.

    Attributes:
        lines: For every status, its lines in playing order.
        dropped: The decided lines of the previous round that this one lacks.
    """

    timeline: str
    lines: dict[RoundStatus, list[RoundLine]]
    dropped: list[RoundLine]


def list_round_lines(results: TimelineResults) -> dict[RoundStatus, list[RoundLine]]:
    """Return the lines of `results` by their stored status, most urgent status first."""
    lines: dict[RoundStatus, list[RoundLine]] = {
        "broken": [],
        "open": [],
        "fixed": [],
        "changed": [],
    }
    for cue in build_cues(results):
        for name, entry in cue.entries.items():
            if entry.round_status:
                lines[entry.round_status].append(RoundLine(cue, name, results.timebase))
    return lines
