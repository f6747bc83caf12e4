"""The public results of matching."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Method = Literal["timecode", "waveform", "lips"]


@dataclass(frozen=True)
class Placement:
    """The position of a shot in a recording."""

    sound: Path
    start: float  # the recording's time, in seconds, at the shot's first frame
    speed: float = 1.0  # the recording's seconds per second of the shot; not 1 if the clocks drift


@dataclass(frozen=True)
class Match:
    """The result for one shot."""

    picture: Path
    sounds: tuple[Placement, ...] = ()  # the best first, then the take's other files
    method: Method | None = None  # None if the shot is unsynced
    reason: str | None = None  # why it is unsynced, or what to check
    candidates: tuple[Placement, ...] = ()  # of an unsynced shot, the most probable first
    take: int | None = None  # from 1 in timeline order, and equal for the angles of one take
    timeline_start: float | None = None  # in seconds
    shots: tuple[tuple[float, float], ...] = ()  # the timeline intervals in which a cut shows it

    def format_note(self, labels: Mapping[Path, str]) -> str:
        """Return the reason and the candidates as one message. `labels` name the recordings."""
        listing = ", ".join(
            f"{labels.get(candidate.sound, candidate.sound.name)} at {candidate.start:.2f} s"
            for candidate in self.candidates
        )
        return (self.reason or "") + (f" Candidates: {listing}." if listing else "")
