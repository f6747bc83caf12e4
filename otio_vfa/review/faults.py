"""The cues in which a track's faults and doubts are shown and decided, so that none is hidden.

Decisions belong to lines. So where a track has a fault and no speech, a line stands for the fault.
Such a line is stored only once it has a decision.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from otio_vfa.core.identity import CUE_OPTIONS
from otio_vfa.core.interval import Interval, compute_extent, measure_overlap, measure_set_overlap
from otio_vfa.core.sync_results import FAULT_ID_PREFIX, TIMING_KINDS, Finding, SyncLine, TrackSync
from otio_vfa.timeline.cues import ReviewCue, build_cues, merge_tracks
from otio_vfa.timeline.results import TimelineResults

_UNCERTAIN_NOTE_KINDS = ("doubtful", "language_doubtful")
_MIN_LINE_SECONDS = 0.02  # a line with no duration would stand for text that is not heard

type _PartKey = tuple[int, int]  # indices in `TimelineResults.clips`, and in that clip's `sync`


def add_fault_lines(results: TimelineResults) -> TimelineResults:
    """Return `results` with a line for each cue, or new cue, in which a track has only a finding."""
    tracks, new_lines = merge_tracks(results), defaultdict[_PartKey, list[SyncLine]](list)
    if not any(map(_list_findings, tracks.values())):
        return results
    cues = _add_fault_cues(build_cues(results), tracks)
    for name, track in tracks.items():
        for cue in (cue for cue in cues if name not in cue.entries):
            for finding in find_row_findings(cue, name, track)[:1]:
                key, interval = _find_part(results, track, finding, cue)
                line_id = f"{FAULT_ID_PREFIX}{track.track_id or name}-{cue.cue_id}"
                line = SyncLine("", *interval, None, finding.text)
                new_lines[key].append(replace(line, line_id=line_id, cue_ids=(cue.cue_id,)))
    clips = list(results.clips)
    for (clip_index, track_index), lines in new_lines.items():
        result = clips[clip_index].result
        sync = list(result.sync)
        sync[track_index] = replace(sync[track_index], lines=(*sync[track_index].lines, *lines))
        clips[clip_index] = replace(clips[clip_index], result=replace(result, sync=tuple(sync)))
    return replace(results, clips=clips)


def _add_fault_cues(cues: list[ReviewCue], tracks: dict[str, TrackSync]) -> list[ReviewCue]:
    """Return `cues` with one for each finding that is mostly outside them, such as a dropout."""
    cues_by_id = {cue.cue_id: cue for cue in cues}
    for name, track in tracks.items():
        for finding in _list_findings(track):
            interval = Interval(finding.start, finding.end)
            finding_cues = [
                cue for cue in cues_by_id.values() if _is_finding_in_cue(finding, cue, name)
            ]
            covering = [_get_extent(cue, name) for cue in finding_cues]
            min_seconds = 0 if finding.kind in TIMING_KINDS else interval.duration / 2
            has_fault_cue = any(
                cue.cue_id.startswith(FAULT_ID_PREFIX) and name in cue.entries
                for cue in finding_cues
            )
            if not has_fault_cue and (
                not covering or measure_set_overlap(covering, [interval]) < min_seconds
            ):
                end = min(interval.end, interval.start + CUE_OPTIONS.max_wordless_seconds)
                cue_id = f"{FAULT_ID_PREFIX}{round(100 * interval.start)}"
                cues_by_id.setdefault(cue_id, ReviewCue(cue_id, interval.start, end))
    return list(cues_by_id.values())


def _find_part(
    results: TimelineResults, track: TrackSync, finding: Finding, cue: ReviewCue
) -> tuple[_PartKey, Interval[float]]:
    """Return where to store the line for `finding` in `cue`. A clip must play its midpoint."""
    start, end = Interval(finding.start, finding.end) & cue.interval
    interval = Interval(start, max(end, start + _MIN_LINE_SECONDS))
    parts = list(_iter_parts(results, track))
    for key, _, span in parts:
        if span.start <= sum(interval) / 2 < span.end:
            return key, interval
    key, span = next((key, span) for key, part, span in parts if finding in _list_findings(part))
    start = min(max(interval.start, span.start), span.end - _MIN_LINE_SECONDS)
    return key, Interval(start, min(max(interval.end, start + _MIN_LINE_SECONDS), span.end))


def _iter_parts(
    results: TimelineResults, track: TrackSync
) -> Iterator[tuple[_PartKey, TrackSync, Interval[float]]]:
    for clip_index, clip in enumerate(results.clips):
        span = (
            clip.source.time_map.span.to_floats() if clip.source else Interval(0, results.duration)
        )
        for track_index, part in enumerate(clip.result.sync):
            if (part.track, part.track_id) == (track.track, track.track_id):
                yield (clip_index, track_index), part, span


def find_row_findings(cue: ReviewCue, name: str, track: TrackSync) -> list[Finding]:
    """Return the faults and doubts of `track`, which is called `name`, that fall in `cue`."""
    return [finding for finding in _list_findings(track) if _is_finding_in_cue(finding, cue, name)]


def _list_findings(track: TrackSync) -> list[Finding]:
    return [*track.faults, *(note for note in track.notes if note.kind in _UNCERTAIN_NOTE_KINDS)]


def _get_extent(cue: ReviewCue, name: str) -> Interval[float]:
    entry = cue.entries.get(name)
    return compute_extent([cue.interval, entry.interval]) if entry else cue.interval


def _is_finding_in_cue(finding: Finding, cue: ReviewCue, name: str) -> bool:
    has_line = name in cue.entries and not cue.entries[name].is_fault
    if finding.kind in TIMING_KINDS and not (has_line or cue.cue_id.startswith(FAULT_ID_PREFIX)):
        return False  # an offset concerns only the lines that the track speaks
    interval, extent = Interval(finding.start, finding.end), _get_extent(cue, name)
    min_seconds = min(CUE_OPTIONS.min_overlap_seconds, interval.duration / 2, extent.duration / 2)
    is_touching = interval.start <= extent.end and extent.start <= interval.end
    return is_touching and measure_overlap(interval, extent) >= min_seconds
