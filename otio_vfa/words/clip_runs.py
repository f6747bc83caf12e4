"""Runs of clips that play one recording continuously. A through edit does not end a run."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction

from otio_vfa.core.edit_list import MAX_OVERRUN_SECONDS, MediaClip, TimeMap
from otio_vfa.core.interval import Interval
from otio_vfa.core.media_ranges import get_recording
from otio_vfa.core.rates import FEATURE_RATE

_MAX_ROUNDING_ERROR_SECONDS = Fraction(1, FEATURE_RATE)  # between the two halves of a split clip


@dataclass(frozen=True)
class ClipRun:
    """A continuous range of one recording on one track."""

    clip: MediaClip  # the first clip of the run
    time_map: TimeMap

    @property
    def span(self) -> Interval[Fraction]:
        """The range in timeline time."""
        return self.time_map.span

    @property
    def source_range(self) -> Interval[Fraction]:
        """The range in source time."""
        return Interval(self.time_map.source_start, self.time_map.to_source_time(self.span.end))

    @property
    def uses_full_media(self) -> bool:
        """True if the run covers its media, allowing for rounding and codec priming."""
        duration = self.clip.media_duration
        return (
            self.clip.uses_full_media
            if duration is None
            else self.source_range.duration > duration - MAX_OVERRUN_SECONDS
        )

    def trim(self, timeline_range: Interval[Fraction]) -> "ClipRun":
        """Return the part of this run within `timeline_range`."""
        span, time_map = self.span & timeline_range, self.time_map
        return ClipRun(
            self.clip, TimeMap(span, time_map.to_source_time(span.start), time_map.speed)
        )

    def trim_to_source(self, source_range: Interval[Fraction]) -> "ClipRun":
        """Return the part of this run that plays `source_range`."""
        return self.trim(Interval(*map(self.time_map.to_timeline_time, source_range)))


def merge_into_runs(clips: Iterable[MediaClip], merge_across_gaps: bool = False) -> list[ClipRun]:
    """Merge `clips` into runs, and return those in timeline order.

    `merge_across_gaps` also merges clips that resume at the same offset, as after a cutaway.
    """
    runs_by_key: dict[object, list[ClipRun]] = defaultdict(list)
    for clip in sorted(clips, key=lambda clip: clip.span.start):
        runs = runs_by_key[clip.track_path, get_recording(clip.source), clip.time_map.speed]
        if runs and _is_continuation(runs[-1], clip, merge_across_gaps):
            span = Interval(runs[-1].span.start, clip.span.end)
            runs[-1] = replace(runs[-1], time_map=replace(runs[-1].time_map, span=span))
        else:
            runs.append(ClipRun(clip, clip.time_map))
    all_runs = (run for runs in runs_by_key.values() for run in runs)
    return sorted(all_runs, key=lambda run: run.span.start)


def _is_continuation(run: ClipRun, clip: MediaClip, allow_gap: bool) -> bool:
    if not allow_gap and clip.span.start - run.span.end >= _MAX_ROUNDING_ERROR_SECONDS:
        return False
    source_jump = run.time_map.to_source_time(clip.span.start) - clip.time_map.source_start
    return abs(source_jump) < _MAX_ROUNDING_ERROR_SECONDS
