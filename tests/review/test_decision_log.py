"""The rule that merges decisions."""

import random
from itertools import permutations

import pytest

from otio_vfa.core.decisions import Decision, DecisionEntry
from otio_vfa.core.serialization import deserialize, to_json_value
from otio_vfa.review.decision_log import has_conflict, merge_entries, resolve_decision

VALUES = {"action": ["accept", "retake"], "rating": [1, 3, 5], "note": ["Late", "Flat"]}


def make_entry(author, second, field, value):
    return DecisionEntry(author, f"2027-01-09T18:40:{second:02}.000Z", field, value)


def make_random_log(generator, seconds):
    fields = generator.choices(list(VALUES), k=len(seconds))
    return [
        make_entry(generator.choice("AB"), second, field, generator.choice([*VALUES[field], None]))
        for second, field in zip(seconds, fields, strict=True)
    ]


@pytest.mark.parametrize("seed", range(5))
def test_merging_does_not_depend_on_order_grouping_or_repetition(seed):
    generator = random.Random(seed)
    seconds = generator.sample(range(60), 15)
    logs = [make_random_log(generator, seconds[index::3]) for index in range(3)]
    expected = merge_entries(*logs)
    for first, second, third in permutations(logs):
        assert merge_entries(merge_entries(first, second), third, first) == expected


def test_the_entry_given_later_wins_a_tie():
    accept, retake = (make_entry("A", 1, "action", value) for value in VALUES["action"])
    assert merge_entries([retake], [accept]) == (accept,)


def test_a_decision_has_the_last_action_the_mean_rating_and_every_note():
    entries = [
        make_entry("Bea", 3, "note", "Flat"),
        make_entry("Al", 1, "action", "retake"),
        make_entry("", 2, "note", "Late"),
        make_entry("Al", 1, "rating", 5),
        make_entry("Al", 2, "rating", 2),
        make_entry("Bea", 3, "rating", 3),
    ]
    decision = resolve_decision(entries)
    assert (decision.action, decision.rating, decision.note) == ("retake", 2.5, "Late / Bea: Flat")
    assert resolve_decision(entries[:1]).note == "Flat"
    assert deserialize(to_json_value(decision), Decision) == decision


@pytest.mark.parametrize(
    ("actions", "expected"),
    [
        ([("A", "accept"), ("B", "retake")], ("retake", True)),
        ([("A", "accept"), ("A", "retake")], ("retake", False)),
        ([("A", "accept"), ("B", "retake"), ("C", None)], (None, False)),
        ([("A", "retake"), ("B", None)], (None, False)),
        ([("A", "retake"), ("B", None), ("C", "accept")], ("accept", False)),
    ],
)
def test_a_conflict_needs_two_authors_and_no_final_withdrawal(actions, expected):
    entries = [
        make_entry(author, second, "action", value)
        for second, (author, value) in enumerate(actions)
    ]
    assert (resolve_decision(entries).action, has_conflict(entries)) == expected


def test_a_decision_of_an_earlier_release_is_a_log_without_author_or_time():
    entries = Decision("retake", 2, "Late").get_entries()
    assert to_json_value(entries[0]) == {
        "author": "",
        "time": "",
        "field": "action",
        "value": "retake",
    }
    assert resolve_decision(entries) == Decision("retake", 2, "Late", entries)


@pytest.mark.parametrize(("field", "value"), [("action", "maybe"), ("rating", "3"), ("note", 3)])
def test_an_invalid_stored_entry_is_rejected(field, value):
    with pytest.raises(ValueError, match=f"not a valid {field}"):
        deserialize({"author": "", "time": "", "field": field, "value": value}, DecisionEntry)
