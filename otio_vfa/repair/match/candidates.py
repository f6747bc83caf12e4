"""The placements that are proposed for a shot, each with its evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

from otio_vfa.core.interval import Interval
from otio_vfa.repair.match.audio import RecordingFeatures
from otio_vfa.repair.match.clock import ClockMap
from otio_vfa.repair.match.lips import LipMatch
from otio_vfa.repair.match.source_file import SourceFile


@dataclass(frozen=True)
class Candidate:
    """One placement. If timecode proposed it, it has neither kind of evidence."""

    recording: RecordingFeatures
    start: float  # the recording's time, in seconds, at the shot's first frame
    peak_sigmas: float | None = None  # the height of the waveform correlation
    lips: LipMatch | None = None
    speed: float = 1.0  # the recording's seconds per second of the shot
    origin: float = 0.0  # the total duration of the recordings that precede it in the input

    @property
    def clock_map(self) -> ClockMap:
        """From the shot's time to the recording's."""
        return ClockMap(self.start, self.speed)

    @property
    def position(self) -> float:
        """`start` in the concatenation of all recordings."""
        return self.origin + self.start


@dataclass(frozen=True)
class MatchCandidates:
    """The candidates of one shot by each method. None means that the method was not applied."""

    shot: SourceFile
    placement_count: float  # distinct placements in all recordings, for the uniform prior
    timecode: Sequence[Candidate]
    waveform: Sequence[Candidate] | None = None
    lips: Sequence[Candidate] | None = None
    lip_phrases: Sequence[Interval[float]] = ()  # in the shot's time, if its lips were read

    @property
    def is_timecode_only(self) -> bool:
        """True if the shot has neither usable camera audio nor visible speech."""
        return self.waveform is None and self.lips is None

    @property
    def active(self) -> Sequence[Candidate]:
        """The candidates to score. The lips are read only if the waveform is inconclusive."""
        if self.lips is not None:
            return self.lips
        return self.timecode if self.waveform is None else self.waveform
