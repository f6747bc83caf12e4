"""Storage of decisions and round statuses on the lines of the cues that they apply to."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from otio_vfa.core.decisions import ROUND_AUTHOR, Decision, DecisionEntry, StoredStatus
from otio_vfa.core.errors import InputError
from otio_vfa.core.settings import Settings
from otio_vfa.core.sync_results import SyncLine, TrackSync
from otio_vfa.formats.timeline_files import TimelineRoot
from otio_vfa.review.decision_log import describe_conflict, format_time, resolve_decision
from otio_vfa.review.decision_sheet import DecisionRow, read_decisions
from otio_vfa.review.faults import add_fault_lines
from otio_vfa.timeline.cues import build_cues, merge_tracks
from otio_vfa.timeline.flatten import FlatTimeline, TimelineClip, flatten_timeline
from otio_vfa.timeline.metadata import read_result, read_timeline_results, write_result
from otio_vfa.timeline.references import list_source_paths
from otio_vfa.timeline.results import TimelineResults

_TIME_TOLERANCE_SECONDS = 1e-6

type EntryKey = tuple[str, str]  # a track's name in `merge_tracks`, and a cue ID

log = logging.getLogger(__name__)


def store_decisions(
    root: TimelineRoot, sheet_paths: Sequence[Path], settings: Settings, source: Path | None
) -> None:
    """Merge the sheets `sheet_paths` with the decisions that `root`, read from `source`, stores.

    Raises:
        InputError: A sheet is invalid, has no decisions, or has a row that matches no line.
    """
    if not sheet_paths:
        return
    flat_timelines = list(flatten_timeline(root, settings))
    timebases = [flat.timebase for flat in flatten_timeline(root)]
    timelines, rows = (
        [add_fault_lines(read_sheet_timeline(flat, source)) for flat in flat_timelines],
        [],
    )
    for path in sheet_paths:
        sheet_rows = read_decisions(
            path, timelines, "decision", has_all_timelines=False, stored_timebases=timebases
        )
        if not sheet_rows:
            raise InputError(f"{path} holds no decisions. Make some on the review page first.")
        rows += sheet_rows
    for index, (flat, results) in enumerate(zip(flat_timelines, timelines, strict=True)):
        timeline_rows = [row for row in rows if row.timeline_index == index]
        write_decisions(flat, results, _merge_rows(results, timeline_rows))


def read_sheet_timeline(flat: FlatTimeline, source: Path | None) -> TimelineResults:
    """Return the results of `flat`, with the paths by which a sheet may name it."""
    return replace(read_timeline_results(flat), source_paths=list_source_paths(flat, source))


def _read_logs(results: TimelineResults) -> dict[EntryKey, list[DecisionEntry]]:
    """Return the stored entries of each track of each cue that has some."""
    logs: dict[EntryKey, list[DecisionEntry]] = defaultdict(list)
    for name, track in merge_tracks(results).items():
        for line in track.lines:
            for cue_index, cue_id in enumerate(line.cue_ids):
                if decision := line.get_decision(cue_index):
                    logs[name, cue_id] += decision.get_entries()
    return dict(logs)


def log_conflicts(results: TimelineResults) -> None:
    """Log a warning for each track of each cue on which reviewers disagree."""
    if not any(line.decision for _, _, line in results.sync_lines):
        return
    for cue in build_cues(results):
        for name, entry in cue.entries.items():
            if conflict := describe_conflict(entry.decision):
                timecode = results.timebase.format_time(cue.start)
                log.warning("%s at %s: %s The last one applies.", name, timecode, conflict)


def write_decisions(
    flat: FlatTimeline,
    results: TimelineResults,
    decisions: Mapping[EntryKey, Decision],
    statuses: Mapping[EntryKey, StoredStatus] | None = None,
) -> None:
    """Store `decisions` and `statuses` in `flat`, whose stored results are `results`.

    `results` may also have the lines of `add_fault_lines`, which are stored if they were decided.
    """
    updated_lines: dict[int, SyncLine] = {}
    for name, track in merge_tracks(results).items():
        for line in track.lines:
            keys, updated = [(name, cue_id) for cue_id in line.cue_ids], line
            for cue_index, key in enumerate(keys):
                if key in decisions:
                    updated = updated.with_decision(decisions[key], cue_index)
            if statuses and any(key in statuses for key in keys):
                updated = replace(updated, round_statuses=tuple(map(statuses.get, keys)))
            if updated is not line and (not line.is_fault or _has_reviewer(updated)):
                updated_lines[id(line)] = updated
    for clip in results.clips:
        lines_by_track = [
            [updated_lines[id(line)] for line in track.lines if id(line) in updated_lines]
            for track in clip.result.sync
        ]
        if any(lines_by_track):
            _store_clip_decisions(flat.clips[clip.index], lines_by_track)


def _has_reviewer(line: SyncLine) -> bool:
    entries = line.decision.get_entries() if line.decision else ()
    return any(entry.author != ROUND_AUTHOR for entry in entries)


def _merge_rows(results: TimelineResults, rows: list[DecisionRow]) -> dict[EntryKey, Decision]:
    stored_logs, now = _read_logs(results), format_time(datetime.now(UTC))
    new_logs: dict[EntryKey, list[DecisionEntry]] = defaultdict(list)
    for row in rows:
        for key in ((row.track, cue_id) for cue_id in row.cue_ids):
            # The page saves an earlier release's decision with no time. It must not become the latest.
            repeated = stored_logs.get(key, []) if row.has_time_column else []
            new_logs[key] += (
                replace(entry, time=entry.time or now)
                for entry in row.entries
                if entry.time or entry not in repeated
            )
    return {
        key: resolve_decision([*stored_logs.get(key, []), *entries])
        for key, entries in new_logs.items()
    }


def _store_clip_decisions(
    timeline_clip: TimelineClip, lines_by_track: list[list[SyncLine]]
) -> None:
    """`lines_by_track` is in timeline time. Lines are matched by time, as stored ones may lack IDs."""
    if not (stored := read_result(timeline_clip)):
        return
    result, time_map = stored

    def update_track(track: TrackSync, updated_lines: list[SyncLine]) -> TrackSync:
        def update_line(line: SyncLine) -> SyncLine:
            start = float(time_map.to_timeline_time(line.start))
            for updated in updated_lines:
                if (
                    abs(updated.start - start) < _TIME_TOLERANCE_SECONDS
                    and updated.text == line.text
                    and not (updated.is_fault or line.is_fault)
                ):
                    return replace(
                        line,
                        decision=updated.decision,
                        cue_decisions=updated.cue_decisions,
                        round_statuses=updated.round_statuses,
                    )
            return line

        faults = replace(track, lines=tuple(line for line in updated_lines if line.is_fault))
        fault_lines = faults.map_times(lambda time: float(time_map.to_source_time(time))).lines
        fault_ids = {line.line_id for line in fault_lines}
        lines = [update_line(line) for line in track.lines if line.line_id not in fault_ids]
        return replace(track, lines=(*lines, *fault_lines))

    sync = tuple(map(update_track, result.sync, lines_by_track))
    write_result(timeline_clip, replace(result, sync=sync), None)
