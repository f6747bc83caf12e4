"""Sampled checks: selecting intervals of a long video, and limiting the results to them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Self

import numpy as np

from otio_vfa.core.interval import Interval, compute_extent, measure_overlap, merge_intervals
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.core.sync_results import SAMPLE_NOTE_KIND, TIMING_KINDS, Finding, SyncLine, TrackSync
from otio_vfa.dialogue.segments import SpeakerSegment
from otio_vfa.dialogue.tracks import Tracks
from otio_vfa.features.store import FeatureStore
from otio_vfa.sync.dropouts import find_dropouts

_MAX_WINDOW_SECONDS = 20  # holds enough speech for a confident offset


@dataclass(frozen=True)
class VideoSample:
    """The intervals of the video that are analysed, in timeline seconds."""

    intervals: list[Interval[float]]
    full_range: Interval[float]  # of the video

    @classmethod
    def from_speech(
        cls,
        duration: float,
        visible: IntervalIndex,
        speech: Sequence[Interval[float]],
        dropouts: Sequence[Interval[float]],
    ) -> Self | None:
        """Spread `duration` seconds evenly over `speech` and the beginnings of `dropouts`.

        Return None if they overlap no `visible` video, or that is no longer than `duration`.
        """
        dropout_heads = ((start, min(end, start + _MAX_WINDOW_SECONDS)) for start, end in dropouts)
        candidates = [
            span
            for interval in merge_intervals([*speech, *dropout_heads], 0)
            for span, _ in visible.clip_entries(Interval.from_seconds(*interval))
        ]
        if not candidates or sum(span.duration for span, _ in visible.entries) <= duration:
            return None
        full_range = Interval(float(visible.entries[0][0].start), visible.end)
        window_count = math.ceil(duration / _MAX_WINDOW_SECONDS)
        window_seconds = duration / window_count
        totals = np.cumsum([float(span.duration) for span in candidates])
        quantiles = (np.arange(window_count) + 0.5) * totals[-1] / window_count
        midpoints = [
            float(candidates[index].end) - (totals[index] - quantile)
            for index, quantile in zip(totals.searchsorted(quantiles), quantiles, strict=True)
        ]
        starts = np.clip(
            np.array(midpoints) - window_seconds / 2,
            full_range.start,
            full_range.end - window_seconds,
        )
        windows = ((start, start + window_seconds) for start in starts.tolist())
        return cls(merge_intervals(windows, 1e-6), full_range)

    @property
    def duration(self) -> float:
        return sum(interval.duration for interval in self.intervals)

    @property
    def spans(self) -> list[Interval[Fraction]]:
        return [Interval.from_seconds(*interval) for interval in self.intervals]

    def contains_line(self, line: SyncLine, segment: SpeakerSegment | None) -> bool:
        """Return whether the video of `segment`, or else the midpoint of `line`, was sampled."""
        midpoint = (line.start + line.end) / 2
        has_video = bool(segment and segment.shot)
        return has_video or any(start <= midpoint < end for start, end in self.intervals)

    def annotate_track(self, track: TrackSync, has_lip_offsets: bool) -> TrackSync:
        """Add a note that `track` was sampled. If `has_lip_offsets`, clip those to the sample."""
        text = (
            f"Only a sample of the picture was watched: {_format_duration(self.duration)} of "
            f"{_format_duration(self.full_range.duration)}. The rest may have faults."
        )
        if has_lip_offsets:
            offsets = (
                replace(offset.clip_to(*interval), is_step=False)
                for offset in track.offsets
                for interval in self.intervals
                if measure_overlap((offset.start, offset.end), interval)
            )
            faults, notes = (
                tuple(map(self._clip_finding, findings)) for findings in (track.faults, track.notes)
            )
            track = replace(track, offsets=tuple(offsets), faults=faults, notes=notes)
        return replace(
            track, notes=(Finding(SAMPLE_NOTE_KIND, *self.full_range, text), *track.notes)
        )

    def _clip_finding(self, finding: Finding) -> Finding:
        if finding.kind not in TIMING_KINDS:
            return finding
        interval, offset_ms = Interval(finding.start, finding.end), finding.late_ms or 0
        windows = [window for window in self.intervals if measure_overlap(window, interval)]
        start, end = compute_extent(windows or [interval]) & interval
        text = f"{finding.text} Only the sample shows this."
        if finding.kind == "step":
            amount = f"{abs(offset_ms)} ms {'late' if offset_ms > 0 else 'early'}"
            text = f"By here the sound has jumped to {amount}. Check all of it to find where."
        return replace(finding, start=start, end=end, text=text)


def select_sample(seconds: float, audio: FeatureStore, tracks: Tracks) -> VideoSample | None:
    """Return about `seconds` of the visible video, or None if there is no more than that."""
    speech = [phrase for track in tracks.values() for phrase in track.get_phrases()]
    return VideoSample.from_speech(seconds, audio.visible, speech, find_dropouts(audio, tracks))


def _format_duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.1f} minutes"
