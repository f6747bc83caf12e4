"""An annotated timeline's results in timeline time, from which every export is made."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from math import inf
from pathlib import Path
from typing import Any

from otio_vfa.core.edit_list import TimeMap
from otio_vfa.core.identity import CUE_OPTIONS
from otio_vfa.core.interval import Interval, merge_intervals
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.core.results import ClipResult, TimedLine
from otio_vfa.core.sync_results import Finding, SyncLine, TrackSync
from otio_vfa.core.timecode import Timebase
from otio_vfa.core.timings import TimedWord


@dataclass(frozen=True)
class SourceClock:
    """A clip's source timecode. `time_map` gives seconds from 00:00:00:00."""

    time_map: TimeMap
    timebase: Timebase


@dataclass(frozen=True)
class ClipWithResult:
    """A clip with the part of its result that it plays, in timeline time."""

    index: int  # its index in the flattened timeline
    name: str
    track: str
    result: ClipResult
    source: SourceClock | None = None

    def format_source_timecode(self, time: float) -> str:
        """Return the source timecode that plays at the timeline second `time`, or "" if unknown."""
        source = self.source
        return source.timebase.format_time(source.time_map.to_source_time(time)) if source else ""


@dataclass(frozen=True)
class TimelineResults:
    """The results of one timeline, in seconds from its first frame. Every line has IDs."""

    name: str
    timebase: Timebase
    duration: float
    clips: list[ClipWithResult]
    cuts: tuple[float, ...] = ()  # the sorted times at which the shot changes
    marked_frames: frozenset[int] = frozenset()  # frames with the editor's own timeline markers
    source_paths: tuple[Path, ...] = ()  # its file and that file's inputs, where a sheet needs them

    @property
    def lines(self) -> list[TimedLine]:
        """Every timed line, in playing order. The parts of a divided line are separate."""
        lines = (line for clip in self.clips for line in clip.result.lines)
        return sorted(lines, key=lambda line: line.start)

    @property
    def sync_lines(self) -> list[tuple[ClipWithResult, TrackSync, SyncLine]]:
        """Every scored line of every audio track, in playing order."""
        entries = (
            (clip, track, line)
            for clip in self.clips
            for track in clip.result.sync
            for line in track.lines
        )
        return sorted(entries, key=lambda entry: entry[2].start)

    def replace_lines(self, replacements: Mapping[int, Any]) -> "TimelineResults":
        """Return a copy with each timed or scored line replaced by `replacements[id(line)]`, if any."""

        def replace_items[Line](lines: tuple[Line, ...]) -> tuple[Line, ...]:
            return tuple(replacements.get(id(line), line) for line in lines)

        def update_result(result: ClipResult) -> ClipResult:
            sync = tuple(replace(track, lines=replace_items(track.lines)) for track in result.sync)
            return replace(result, lines=replace_items(result.lines), sync=sync)

        clips = [replace(clip, result=update_result(clip.result)) for clip in self.clips]
        return replace(self, clips=clips)


def to_timeline_time(result: ClipResult, time_map: TimeMap) -> ClipResult:
    """Return `result` in timeline time, with the words and lines whose midpoints the clip plays."""
    shift, scale = float(time_map.to_timeline_time(0)), float(1 / time_map.speed)
    clip_start, clip_end = float(time_map.span.start), float(time_map.span.end)

    def map_time(source_time: float) -> float:
        return shift + scale * source_time

    def is_played(start: float, end: float) -> bool:
        return clip_start <= shift + scale * (start + end) / 2 < clip_end

    def is_overlapping(finding: Finding) -> bool:
        return map_time(finding.start) < clip_end and clip_start <= map_time(finding.end)

    def map_lines(lines: Iterable[TimedLine]) -> tuple[TimedLine, ...]:
        return tuple(
            replace(line, words=tuple(word.shift_times(shift, scale) for word in line.words))
            for line in _filter_words(lines, lambda word: is_played(word.start, word.end))
        )

    def map_track(track: TrackSync) -> TrackSync:
        return replace(
            track,
            lines=tuple(line for line in track.lines if is_played(line.start, line.end)),
            faults=tuple(filter(is_overlapping, track.faults)),
            notes=tuple(filter(is_overlapping, track.notes)),
        ).map_times(map_time)

    return replace(
        result,
        lines=map_lines(result.lines),
        spare=map_lines(result.spare),
        track_lines=map_lines(result.track_lines),
        unscripted=tuple(
            (map_time(start), map_time(end))
            for start, end in result.unscripted
            if is_played(start, end)
        ),
        sync=tuple(map(map_track, result.sync)),
        cuts=tuple(map_time(cut) for cut in result.cuts if is_played(cut, cut)),
    )


def restore_fallback_words(clips: list[ClipWithResult]) -> list[ClipWithResult]:
    """Return `clips` with an audio clip's fallback words added where their shot has been removed."""
    if not any(clip.result.spare for clip in clips):
        return clips
    intervals = merge_intervals(
        ((word.start, word.end) for clip in clips for word in clip.result.words), 0
    )
    occupied = IntervalIndex((Interval.from_seconds(*interval), interval) for interval in intervals)
    fallback_words = IntervalIndex(
        (Interval.from_seconds(word.start, word.end), word)
        for clip in clips
        for line in clip.result.spare
        for word in line.words
    )

    def restore_start(word: TimedWord) -> TimedWord:
        # Stored times are never negative, so a word that began before a cutaway's file was clamped.
        copy = fallback_words.get_item_at((word.start + word.end) / 2)
        return copy if copy and copy.text == word.text and copy.start < word.start else word

    def restore_lines(result: ClipResult) -> ClipResult:
        lines = [
            replace(line, words=tuple(map(restore_start, line.words))) for line in result.lines
        ]
        lines += _filter_words(
            result.spare,
            lambda word: not occupied.get_item_at((word.start + word.end) / 2),
        )
        return replace(result, lines=tuple(sorted(lines, key=lambda line: line.start)))

    return [replace(clip, result=restore_lines(clip.result)) for clip in clips]


@dataclass
class _Occurrence:
    """One playing of a cue."""

    number: int = 1
    end: float = -inf
    parts: set[Hashable] = field(default_factory=set)


def split_repeated_cues(results: TimelineResults) -> TimelineResults:
    """Return `results` with the suffix `-2`, `-3`... on the IDs of each later playing of a cue.

    An editor may copy an annotated clip, or move the parts of a cue apart.
    """
    lines: list[TimedLine | SyncLine] = [*results.lines, *(line for *_, line in results.sync_lines)]
    occurrences: dict[str, _Occurrence] = defaultdict(_Occurrence)
    replacements: dict[int, TimedLine | SyncLine] = {}
    for line in sorted(lines, key=lambda line: line.start):
        parts: set[Hashable] = {line.line_id}
        if isinstance(line, TimedLine):
            parts = {(line.line_id, line.word_index + index) for index in range(len(line.words))}
        suffixes = []
        for cue_id in line.cue_ids:
            occurrence = occurrences[cue_id]
            is_distant = line.start - occurrence.end > CUE_OPTIONS.max_edit_gap_seconds
            if occurrence.parts and (is_distant or occurrence.parts & parts):
                occurrence = occurrences[cue_id] = _Occurrence(occurrence.number + 1)
            occurrence.parts |= parts
            occurrence.end = max(occurrence.end, line.end)
            suffixes.append(f"-{occurrence.number}" if occurrence.number > 1 else "")
        if any(suffixes):
            cue_ids = tuple(map(str.__add__, line.cue_ids, suffixes))
            line_id = f"{line.line_id}{suffixes[0]}"
            replacements[id(line)] = (
                replace(line, cue_id=cue_ids[0], line_id=line_id)
                if isinstance(line, TimedLine)
                else replace(line, cue_ids=cue_ids, line_id=line_id)
            )
    return results.replace_lines(replacements)


def _filter_words(
    lines: Iterable[TimedLine], predicate: Callable[[TimedWord], bool]
) -> Iterator[TimedLine]:
    """Yield each run of consecutive words that satisfy `predicate`, as a part of its line."""
    for line in lines:
        word_index = line.word_index
        for is_selected, run in groupby(line.words, predicate):
            words = tuple(run)
            if is_selected:
                yield replace(line, words=words, word_index=word_index)
            word_index += len(words)
