"""Pairing between the phrases of a dub and those of its reference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import pairwise, product
from typing import NamedTuple

from otio_vfa.core.interval import Interval


@dataclass(frozen=True)
class PairingOptions:
    """Parameters of phrase pairing.

    Attributes:
        max_group_size: The maximum number of phrases on one side of a pair.
        max_lead_seconds: A phrase is not skipped while the other side is this far behind it.
        pause_cost_seconds: The cost of a pause within a pair, in addition to its duration.
        unpaired_cost_seconds: The cost of an unpaired phrase, in addition to its duration.
    """

    max_group_size: int = 5
    max_lead_seconds: float = 3.0
    pause_cost_seconds: float = 0.1
    unpaired_cost_seconds: float = 0.3


_OPTIONS = PairingOptions()


class PhrasePair(NamedTuple):
    """Corresponding phrases. Either side may be empty."""

    reference: Sequence[Interval[float]]
    dub: Sequence[Interval[float]]


def pair_phrases(
    reference: Sequence[tuple[float, float]], dub: Sequence[tuple[float, float]]
) -> list[PhrasePair]:
    """Partition the time-ordered `reference` and `dub` phrases into pairs with minimum total cost.

    This is Dijkstra's algorithm. A node is the number of phrases consumed from each side.
    """
    reference_phrases = [Interval(*phrase) for phrase in reference]
    dub_phrases = [Interval(*phrase) for phrase in dub]
    goal, predecessors = (len(reference), len(dub)), {}
    queue = [(0.0, (0, 0), (0, 0))]
    while goal not in predecessors:
        cost, node, predecessor = heappop(queue)
        if node in predecessors:
            continue
        predecessors[node] = predecessor
        reference_index, dub_index = node
        for reference_count, dub_count, edge_cost in _iter_transitions(
            reference_phrases[reference_index : reference_index + _OPTIONS.max_group_size],
            dub_phrases[dub_index : dub_index + _OPTIONS.max_group_size],
        ):
            successor = reference_index + reference_count, dub_index + dub_count
            heappush(queue, (cost + edge_cost, successor, node))
    path = [goal]
    while path[-1] != (0, 0):
        path.append(predecessors[path[-1]])
    return [
        PhrasePair(reference_phrases[reference_start:reference_end], dub_phrases[dub_start:dub_end])
        for (reference_start, dub_start), (reference_end, dub_end) in pairwise(reversed(path))
    ]


def _iter_transitions(
    reference: Sequence[Interval[float]], dub: Sequence[Interval[float]]
) -> Iterator[tuple[int, int, float]]:
    """Yield (reference count, dub count, cost in seconds) for each possible next pair."""
    start_error = dub[0].start - reference[0].start if reference and dub else 0
    if reference and start_error > -_OPTIONS.max_lead_seconds:
        yield 1, 0, reference[0].duration + _OPTIONS.unpaired_cost_seconds
    if dub and start_error < _OPTIONS.max_lead_seconds:
        yield 0, 1, dub[0].duration + _OPTIONS.unpaired_cost_seconds
    for reference_count, dub_count in product(range(1, len(reference) + 1), range(1, len(dub) + 1)):
        reference_end, dub_end = reference[reference_count - 1].end, dub[dub_count - 1].end
        if dub[0].start < reference_end + 1 and reference[0].start < dub_end + 1:
            errors = 0, start_error, dub_end - reference_end
            pause_costs = (
                right.start - left.end + _OPTIONS.pause_cost_seconds
                for phrases in (reference[:reference_count], dub[:dub_count])
                for left, right in pairwise(phrases)
            )
            yield reference_count, dub_count, max(errors) - min(errors) + sum(pause_costs)
