"""The status and the decision of one track of a cue, from those of the previous round."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from otio_vfa.core.decisions import ROUND_AUTHOR, Decision, DecisionEntry, RoundStatus
from otio_vfa.review.decision_log import format_time, resolve_decision
from otio_vfa.timeline.cues import TrackEntry


def compute_status(
    previous: TrackEntry | None, decision: Decision, entry: TrackEntry, is_changed: bool
) -> RoundStatus | None:
    """Compare `entry` with `previous`, which had `decision`. `previous` is None for a new line."""
    if previous is None:
        return "broken" if entry.is_poor else "changed"
    was_open = decision.action == "retake" or (previous.is_poor and not decision.action)
    if not was_open:
        if entry.is_poor and (is_changed or not previous.is_poor):
            return "broken"
        return "changed" if is_changed else None
    if entry.is_poor or (decision.action and not is_changed):
        return "open"
    if _is_checked_again(previous, entry):
        return "fixed"
    return "changed" if is_changed else "open"


def _is_checked_again(previous: TrackEntry, entry: TrackEntry) -> bool:
    """A fault is not known to be fixed if this round lacks the script or the face that showed it."""
    has_score = entry.score is not None or previous.score is None or previous.is_missing
    is_inherited = previous.is_poor and not previous.has_fault
    needs_script = is_inherited or any(
        finding.kind == "off_script" for line in previous.lines for finding in line.findings
    )
    return has_score and (bool(entry.script) or not needs_script)


def combine_decisions(decisions: Sequence[Decision]) -> Decision:
    """Return the decision on a cue that was several: a retake of any, or an acceptance of all."""
    if len(decisions) == 1:
        return decisions[0]
    actions = {decision.action for decision in decisions}
    action = "retake" if "retake" in actions else "accept" if actions == {"accept"} else None
    entries, notes = [], defaultdict[str, dict[str, None]](dict)
    for decision in decisions:
        for entry in decision.get_entries():
            if entry.field == "note" and entry.value:
                notes[entry.author][str(entry.value)] = None
            if entry.field != "action" or decision.action == action:
                entries.append(entry)
    return resolve_decision(
        replace(entry, value=" / ".join(notes[entry.author]) or None)
        if entry.field == "note"
        else entry
        for entry in entries
    )


def update_changed_decision(decision: Decision, is_still_poor: bool) -> Decision:
    """Return `decision` for other audio. It keeps its notes, and a retake that still applies.

    Otherwise it ends in a withdrawal, so that no sheet of the previous round decides the new audio.
    """
    entries = decision.get_entries()
    kept = [entry for entry in entries if entry.field == "note" or entry.value is None]
    if decision.action == "retake" and is_still_poor:
        kept += (entry for entry in entries if entry.field == "action" and entry.value == "retake")
    else:
        kept.append(DecisionEntry(ROUND_AUTHOR, _get_time_after(entries), "action"))
    return resolve_decision(kept)


def _get_time_after(entries: Sequence[DecisionEntry]) -> str:
    """Return the current time, or a later one if a reviewer's clock was ahead."""
    latest = max((entry.time for entry in entries), default="")
    now = format_time(datetime.now(UTC))
    if latest < now:
        return now
    return format_time(datetime.fromisoformat(latest) + timedelta(milliseconds=1))
