"""Carrying decisions from the previous round to a new analysis, with the status of each line."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from otio_vfa.core.decisions import Decision, StoredStatus
from otio_vfa.core.errors import InputError
from otio_vfa.features.store import FeatureStore
from otio_vfa.review.decision_storage import EntryKey, write_decisions
from otio_vfa.review.faults import add_fault_lines
from otio_vfa.review.rounds.audio_changes import AudioComparer
from otio_vfa.review.rounds.cue_matching import CueMatch, match_cues
from otio_vfa.review.rounds.deliveries import Delivery, group_deliveries, match_deliveries
from otio_vfa.review.rounds.report import RoundLine, RoundReport, list_round_lines
from otio_vfa.review.rounds.transitions import (
    combine_decisions,
    compute_status,
    update_changed_decision,
)
from otio_vfa.timeline.cues import ReviewCue, build_cues, merge_tracks
from otio_vfa.timeline.flatten import FlatTimeline
from otio_vfa.timeline.metadata import clear_result, read_result, read_timeline_results
from otio_vfa.timeline.results import TimelineResults

log = logging.getLogger(__name__)


def read_reviewed_results(flat: FlatTimeline) -> TimelineResults | None:
    """Return the results in `flat` if they have been reviewed. Damaged results are first removed."""
    is_reviewed = False
    for timeline_clip in flat.clips:
        try:
            if not timeline_clip.skip_reason and (stored := read_result(timeline_clip)):
                lines = (line for track in stored[0].sync for line in track.lines)
                is_reviewed |= any(line.decision or line.round_statuses for line in lines)
        except InputError:  # annotating again is the remedy
            clear_result(timeline_clip.clip)
    return read_timeline_results(flat) if is_reviewed else None


def copy_decisions(
    previous: TimelineResults, flat: FlatTimeline, features: FeatureStore
) -> RoundReport:
    """Store in `flat` the decisions of `previous` and each line's status, and return the report.

    `features` has the audio of `flat`. A decision with no line in `flat` is logged as a warning.
    """
    results = read_timeline_results(flat)
    if any(line.is_fault for *_, line in previous.sync_lines):
        previous, results = add_fault_lines(previous), add_fault_lines(results)
    comparison = _RoundComparison(previous, results, features)
    write_decisions(flat, results, comparison.decisions, comparison.statuses)
    if not comparison.is_same_programme:
        log.warning("The previous round, '%s', has none of the cues of this one.", previous.name)
    dropped = list(comparison.iter_dropped_lines())
    for line in dropped:
        log.warning(
            "Dropped the decision on %s at %s (%s), since this round has no such line.",
            line.track,
            line.timecode,
            ": ".join(filter(None, [line.decision.action, line.decision.note])) or "a rating",
        )
    return RoundReport(results.name, list_round_lines(read_timeline_results(flat)), dropped)


@dataclass(frozen=True)
class _Predecessor:
    """The track of the previous round that an entry succeeds, if any."""

    name: str | None
    is_changed: bool
    was_replaced: bool = False  # it has this entry's audio, which a retake had replaced


class _RoundComparison:
    """The constructor computes `decisions` and `statuses`."""

    def __init__(
        self, previous: TimelineResults, results: TimelineResults, features: FeatureStore
    ) -> None:
        previous_tracks, tracks = merge_tracks(previous), merge_tracks(results)
        self._previous, self._previous_cues = previous, build_cues(previous)
        self._audio = AudioComparer(previous_tracks, tracks, features)
        self._carried: set[tuple[str, ReviewCue]] = set()
        self.matches = match_cues(self._previous_cues, cues := build_cues(results))
        self.is_same_programme = any(match.previous for match in self.matches)
        self.decisions: dict[EntryKey, Decision] = {}
        self.statuses: dict[EntryKey, StoredStatus] = {}
        predecessors = match_deliveries(
            group_deliveries(previous_tracks, self._previous_cues),
            group_deliveries(tracks, cues),
            self._measure_shared_audio,
        )
        for delivery, previous_delivery in predecessors.items():
            for match in self.matches if self.is_same_programme else ():
                self._compare_cue(match, previous_delivery, delivery)

    def iter_dropped_lines(self) -> Iterator[RoundLine]:
        for cue in self._previous_cues:
            for name, entry in cue.entries.items():
                is_decided = entry.decision and not entry.decision.is_empty
                if is_decided and not entry.is_replaced and (name, cue) not in self._carried:
                    yield RoundLine(cue, name, self._previous.timebase)

    def _measure_shared_audio(self, previous: Delivery, delivery: Delivery) -> float:
        is_same = [
            self._audio.is_unchanged(match, previous_name, name)
            for match in self.matches
            for previous_name in previous.tracks
            for name in delivery.tracks
            if name in match.cue.entries and previous_name in match.previous_entries
            if match.previous_entries[previous_name].has_signature
        ]
        return fmean(is_same or [0])

    def _compare_cue(self, match: CueMatch, previous: Delivery, delivery: Delivery) -> None:
        entries = match.cue.entries
        names = [name for name in delivery.tracks if name in entries]
        predecessors = {name: self._find_predecessor(match, previous, name) for name in names}
        # A retake's file may reach into a neighbouring cue, for which it has no speech.
        takes = [name for name in delivery.takes if name in names and not entries[name].is_missing]
        has_new_take = any(predecessors[name].is_changed for name in takes)
        has_current_take = any(not predecessors[name].was_replaced for name in takes)
        for name, predecessor in predecessors.items():
            key = name, match.cue.cue_id
            is_silent_take = name in delivery.takes and name not in takes
            is_superseded = has_new_take or (predecessor.was_replaced and has_current_take)
            if is_silent_take and len(names) > 1:
                self.statuses[key] = "replaced"
            elif is_superseded and not predecessor.is_changed:
                self.statuses[key] = "replaced"
                self._copy_decision(match, predecessor.name, name, is_changed=True, is_poor=False)
            elif predecessor.was_replaced:  # the retake is gone, and the rejected audio is back
                self.statuses[key] = "broken"
                current_name = _find_current_track(match, previous, name)
                self._copy_decision(match, current_name, name, is_changed=True, is_poor=True)
            else:
                entry, is_changed = entries[name], predecessor.is_changed
                decision = self._copy_decision(
                    match, predecessor.name, name, is_changed=is_changed, is_poor=entry.is_poor
                )
                previous_entry = match.previous_entries.get(str(predecessor.name))
                if status := compute_status(previous_entry, decision, entry, is_changed):
                    self.statuses[key] = status

    def _find_predecessor(self, match: CueMatch, previous: Delivery, name: str) -> _Predecessor:
        entries = match.previous_entries
        candidates = sorted(
            (candidate for candidate in previous.tracks if candidate in entries),
            key=lambda candidate: (entries[candidate].is_replaced, candidate != name),
        )
        for candidate in candidates:
            if self._audio.is_unchanged(match, candidate, name):
                return _Predecessor(candidate, False, entries[candidate].is_replaced)
        return _Predecessor(_find_current_track(match, previous, name), True)

    def _copy_decision(
        self,
        match: CueMatch,
        previous_name: str | None,
        name: str,
        *,
        is_changed: bool,
        is_poor: bool,
    ) -> Decision:
        """Give the track `name` the decision of `previous_name`, and return that as it was."""
        if previous_name is None:
            return Decision()
        cues = [cue for cue in match.previous if previous_name in cue.entries]
        self._carried.update((previous_name, cue) for cue in cues)
        decision = combine_decisions(
            [cue.entries[previous_name].decision or Decision() for cue in cues]
        )
        if is_changed or decision.get_entries():
            self.decisions[name, match.cue.cue_id] = (
                update_changed_decision(decision, is_poor) if is_changed else decision
            )
        return decision


def _find_current_track(match: CueMatch, previous: Delivery, name: str) -> str | None:
    """Return the track that stood for the cue in `previous`: `name`, one to retake, or the last."""
    entries = match.previous_entries
    candidates = [
        candidate
        for candidate in reversed(previous.tracks)
        if candidate in entries and not entries[candidate].is_replaced
    ]

    def get_priority(candidate: str) -> tuple[bool, bool]:
        return candidate == name, (entries[candidate].decision or Decision()).action == "retake"

    return max(candidates, key=get_priority, default=None)
