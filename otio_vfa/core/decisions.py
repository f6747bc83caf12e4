"""Reviewers' decisions on one track of a cue. `review.decision_log` has the rule that merges them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal, get_args

from otio_vfa.core.schema import ResultKey, Storage

ROUND_AUTHOR = "otio-vfa"  # of the entries that withdraw a decision on audio that has changed
MIN_RATING, MAX_RATING = 1, 5

Action = Literal["accept", "retake"]
DecisionField = Literal["action", "rating", "note"]
# How a cue of a track compares with the previous round of review.
RoundStatus = Literal["fixed", "open", "broken", "changed"]
# A line is `replaced` if a retake on another track stands for it.
StoredStatus = Literal[RoundStatus, "replaced"]

STATUS_LABELS: dict[RoundStatus, str] = {
    "fixed": "fixed",
    "open": "still open",
    "broken": "newly broken",
    "changed": "changed",
}


@dataclass(frozen=True)
class DecisionEntry:
    """One author's value for one field of a decision.

    Attributes:
        time: UTC, such as "2027-01-09T18:40:00.123Z". Times are compared as text.
        value: An `Action`, a rating from 1 to 5, or a note. None withdraws the field.
    """

    author: Annotated[str, ResultKey.AUTHOR]
    time: Annotated[str, ResultKey.TIME]
    field: Annotated[DecisionField, ResultKey.FIELD]
    value: Annotated[str | float | None, ResultKey.VALUE, Storage.ALWAYS] = None

    def __post_init__(self) -> None:
        if self.time:
            datetime.fromisoformat(self.time)  # raises `ValueError`
        match self.field, self.value:
            case _, None:
                return
            case "note", str():
                return
            case "action", action if action in get_args(Action):
                return
            case "rating", int() | float() as rating if MIN_RATING <= rating <= MAX_RATING:
                return
        raise ValueError(f"{self.value!r} is not a valid {self.field}")


@dataclass(frozen=True)
class Decision:
    """The log of entries on one track of a cue, and the values that it resolves to.

    Read the log with `get_entries`, since a decision of an earlier release has no `entries`.
    """

    action: Annotated[Action | None, ResultKey.ACTION] = None
    rating: Annotated[float | None, ResultKey.RATING] = None
    note: Annotated[str, ResultKey.NOTE] = ""
    entries: Annotated[tuple[DecisionEntry, ...], ResultKey.ENTRIES] = ()

    @property
    def is_empty(self) -> bool:
        """True if every field is withdrawn. It stays stored, so that no older sheet revives it."""
        return not (self.action or self.rating or self.note)

    def get_entries(self) -> tuple[DecisionEntry, ...]:
        """Return the log. An earlier release's values become entries with an empty author and time."""
        values: dict[DecisionField, str | float | None] = {
            "action": self.action,
            "note": self.note,
            "rating": self.rating,
        }
        return self.entries or tuple(
            DecisionEntry("", "", field, value) for field, value in values.items() if value
        )
