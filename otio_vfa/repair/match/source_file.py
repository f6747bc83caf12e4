"""A file as it comes from a camera or a recorder."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from otio_vfa.core.edit_list import EditList
from otio_vfa.core.interval import Interval
from otio_vfa.core.timecode import SECONDS_PER_DAY
from otio_vfa.media.recorder_metadata import RecorderMetadata


@dataclass(frozen=True, eq=False)
class SourceFile:
    """A whole media file, as an edit list of its own."""

    path: Path
    edit: EditList
    span: Interval[Fraction]
    timecode: Fraction  # seconds since midnight at its start; 0 if it has none
    channel_counts: tuple[int, ...] = ()  # of each audio stream
    metadata: RecorderMetadata = field(default_factory=RecorderMetadata)
    day_seconds: Fraction = Fraction(SECONDS_PER_DAY)  # the period of its timecode

    @property
    def duration(self) -> float:
        """In seconds."""
        return float(self.span.duration)

    @property
    def end_timecode(self) -> Fraction:
        """In seconds since midnight."""
        return self.timecode + self.span.duration

    @property
    def has_clock(self) -> bool:
        """False if the timecode is a whole hour, as on devices without a time-of-day clock."""
        hours = self.timecode / 3600
        return all(abs(count - round(count)) > 1e-6 for count in (hours, hours * 1000 / 1001))


type Recording = tuple[SourceFile, ...]  # consecutive files, with no sample missing between them


def iter_file_origins(recording: Recording) -> Iterator[tuple[SourceFile, Fraction]]:
    """Yield each file of `recording`, with the recording's time in seconds at its start."""
    origin = Fraction(0)
    for file in recording:
        yield file, origin
        origin += file.span.duration
