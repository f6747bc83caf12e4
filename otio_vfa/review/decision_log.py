"""The rule that merges the decisions on one track of a cue. The review page has the same rule."""

from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import takewhile
from statistics import fmean
from typing import cast

from otio_vfa.core.decisions import Action, Decision, DecisionEntry


def format_time(time: datetime) -> str:
    """Return `time` as the time of an entry. A naive `time` is taken as UTC."""
    utc_time = time.astimezone(UTC) if time.tzinfo else time
    return utc_time.replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z"


def merge_entries(*logs: Iterable[DecisionEntry]) -> tuple[DecisionEntry, ...]:
    """Return the latest entry of each author and field in `logs`, sorted by time, author and field.

    Of two entries with the same time, the one given later is kept.
    """
    by_time = sorted((entry for log in logs for entry in log), key=lambda entry: entry.time)
    latest = {(entry.author, entry.field): entry for entry in by_time}
    return tuple(sorted(latest.values(), key=lambda entry: (entry.time, entry.author, entry.field)))


def resolve_decision(entries: Iterable[DecisionEntry]) -> Decision:
    """Return the last action of any author, the mean rating and all notes, with the merged log."""
    log = merge_entries(entries)
    actions = [entry.value for entry in log if entry.field == "action"]
    ratings = [float(entry.value) for entry in log if entry.field == "rating" and entry.value]
    notes = [entry for entry in log if entry.field == "note" and entry.value]
    note = " / ".join(
        f"{entry.author}: {entry.value}" if entry.author and len(notes) > 1 else str(entry.value)
        for entry in notes
    )
    action = cast(Action | None, actions[-1]) if actions else None
    return Decision(action, fmean(ratings) if ratings else None, note, log)


def has_conflict(entries: Iterable[DecisionEntry]) -> bool:
    """Return whether authors have chosen both accept and retake since the last withdrawal."""
    return len({entry.value for entry in _list_standing_actions(entries)}) > 1


def describe_conflict(decision: Decision | None) -> str:
    """Return each author's action, oldest first, or "" if `decision` has no conflict."""
    if not (decision and has_conflict(decision.entries)):
        return ""
    actions = ", then ".join(
        f"{entry.value} by {entry.author or 'an unnamed reviewer'}"
        for entry in _list_standing_actions(decision.entries)
    )
    return f"Conflict: {actions}."


def _list_standing_actions(entries: Iterable[DecisionEntry]) -> list[DecisionEntry]:
    actions = [entry for entry in merge_entries(entries) if entry.field == "action"]
    return list(takewhile(lambda entry: entry.value, reversed(actions)))[::-1]
