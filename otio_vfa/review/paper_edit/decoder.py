"""A Viterbi search for the cheapest edit that turns the transcript into a section's tokens."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import nsmallest

from otio_vfa.formats.transcript.layout import Paragraph
from otio_vfa.review.paper_edit.sections import EditedToken
from otio_vfa.review.paper_edit.source_text import SourceText

MAX_REPLACED_TOKENS = 3  # by text that is spelled quite differently


@dataclass(frozen=True)
class DecoderOptions:
    """The costs of edits. They are integers, so that two explanations can be exactly equal.

    Attributes:
        retyping_cost: Of skipping the few tokens that typed ones replace.
        deletion_cost: Of skipping ahead in a paragraph, or returning to that of the heading.
        tagged_move_cost: Of a jump to a token whose tag confirms it.
        move_cost: Of any other jump.
        mid_sentence_cost: Added to a jump without a tag for each end that is inside a sentence. A
            few retyped words are thus cheaper than the same words from elsewhere.
        tag_mismatch_cost: Per token. Text that is typed, or pasted without its format, has the tag
            of its neighbour, so a tag is not proof.
        typed_token_cost: Per token that is matched with nothing.
        beam_cost: A hypothesis that is this much worse than the best is dropped.
        max_rare_count: A jump may go to the occurrences of the shortest n-gram with at most this
            many, or else to those of the trigram.
        max_candidate_count: A trigram with more occurrences is no evidence.
    """

    retyping_cost: int = 1
    deletion_cost: int = 2
    tagged_move_cost: int = 5
    move_cost: int = 15
    mid_sentence_cost: int = 12
    tag_mismatch_cost: int = 12
    typed_token_cost: int = 20
    beam_cost: int = 55
    max_rare_count: int = 4
    max_candidate_count: int = 500


_OPTIONS = DecoderOptions()


@dataclass(slots=True)
class _Hypothesis:
    """An explanation of the tokens up to `token_index`."""

    cost: int
    next_position: int | None  # after the last matched token, or at the heading
    heading_paragraph: Paragraph | None
    token_index: int = -1
    is_matched: bool = False
    previous: "_Hypothesis | None" = None
    competitor: "_Hypothesis | None" = None  # reaches the same state at the same cost


@dataclass(frozen=True)
class Decoding:
    """`positions` has the source position of each token, or None if it is typed.

    Each of `alternatives` gives other positions, by token index, that cost the same.
    """

    anchor: int | None
    positions: list[int | None]
    alternatives: list[dict[int, int | None]]


def decode_section(
    tokens: Sequence[EditedToken], anchors: Sequence[int], source: SourceText
) -> Decoding:
    """Match `tokens` to `source`. `anchors` are the positions of their heading, if they have one."""
    if len(anchors) == 1 and _is_unedited(tokens, anchors[0], source):
        return Decoding(anchors[0], list(range(anchors[0], anchors[0] + len(tokens))), [])
    beam = [_Hypothesis(0, anchor, source.tokens[anchor].paragraph) for anchor in anchors]
    beam = beam or [_Hypothesis(0, None, None)]
    for token_index in range(len(tokens)):
        beam = _extend_beam(beam, tokens, token_index, source)
    finals = sorted(
        beam, key=lambda hypothesis: (hypothesis.cost, -(hypothesis.next_position or 0))
    )
    path = list(_iter_path(finals[0]))[::-1]
    competitors = [
        (hypothesis, hypothesis.competitor) for hypothesis in path if hypothesis.competitor
    ]
    competitors += [(finals[0], final) for final in finals[1:2] if final.cost == finals[0].cost]
    return Decoding(
        path[0].next_position,
        list(map(_get_position, path[1:])),
        [_list_differences(hypothesis, competitor) for hypothesis, competitor in competitors],
    )


def _is_unedited(tokens: Sequence[EditedToken], anchor: int, source: SourceText) -> bool:
    source_tokens = source.tokens[anchor : anchor + len(tokens)]
    return len(source_tokens) == len(tokens) and all(
        token.key == source_token.key and token.tag in (None, source_token.tag)
        for token, source_token in zip(tokens, source_tokens, strict=True)
    )


def _extend_beam(
    beam: list[_Hypothesis], tokens: Sequence[EditedToken], token_index: int, source: SourceText
) -> list[_Hypothesis]:
    token, successors = tokens[token_index], dict[int | None, _Hypothesis]()
    previous_tag = tokens[token_index - 1].tag if token_index else None

    def add_successor(previous: _Hypothesis, cost: int, position: int | None) -> None:
        next_position = previous.next_position if position is None else position + 1
        successor = _Hypothesis(
            previous.cost + cost,
            next_position,
            previous.heading_paragraph,
            token_index,
            position is not None,
            previous,
        )
        current = successors.setdefault(next_position, successor)
        if successor.cost <= current.cost and successor is not current:
            successor.competitor = current if successor.cost == current.cost else None
            successors[next_position] = successor

    best_indices = _select_jump_origins(beam, source)
    indices_by_paragraph = defaultdict(set)
    for index, hypothesis in enumerate(beam):
        add_successor(hypothesis, _OPTIONS.typed_token_cost, None)
        if hypothesis.next_position is not None and hypothesis.next_position < len(source.tokens):
            indices_by_paragraph[source.tokens[hypothesis.next_position].paragraph].add(index)
    for position in sorted(_list_candidates(beam, tokens, token_index, source)):
        source_token = source.tokens[position]
        mismatch_cost = _OPTIONS.tag_mismatch_cost * (token.tag not in (None, source_token.tag))
        is_confirmed = source_token.tag == token.tag and token.tag != previous_tag
        for index in sorted(best_indices | indices_by_paragraph[source_token.paragraph]):
            jump_cost = _get_jump_cost(beam[index], position, source)
            if is_confirmed:
                jump_cost = min(jump_cost, _OPTIONS.tagged_move_cost)
            add_successor(beam[index], jump_cost + mismatch_cost, position)
    max_cost = min(successor.cost for successor in successors.values()) + _OPTIONS.beam_cost
    survivors = (successor for successor in successors.values() if successor.cost <= max_cost)
    return sorted(survivors, key=lambda successor: successor.next_position or 0)


def _select_jump_origins(beam: list[_Hypothesis], source: SourceText) -> set[int]:
    """Return the indices of the two cheapest hypotheses, with and without the cost of leaving."""
    costs = [hypothesis.cost for hypothesis in beam]
    exit_costs = [hypothesis.cost + _get_exit_cost(hypothesis, source) for hypothesis in beam]
    return {
        index
        for values in (costs, exit_costs)
        for index in nsmallest(2, range(len(beam)), key=values.__getitem__)
    }


def _list_candidates(
    beam: list[_Hypothesis], tokens: Sequence[EditedToken], token_index: int, source: SourceText
) -> set[int]:
    """Return the positions that the token may have: near the beam, or where a match may start."""
    token, best = tokens[token_index], min(beam, key=lambda hypothesis: hypothesis.cost)
    positions = [hypothesis.next_position or 0 for hypothesis in beam]
    paragraphs = {hypothesis.heading_paragraph for hypothesis in beam}
    if best.next_position:
        neighbours = source.tokens[best.next_position - 1 : best.next_position + 1]
        paragraphs |= {neighbour.paragraph for neighbour in neighbours}
    for paragraph in filter(None, paragraphs):
        positions += source.paragraph_ranges[paragraph]
    candidates = {
        position
        for position in positions
        if position < len(source.keys) and source.keys[position] == token.key
    }
    keys = tuple(next_token.key for next_token in tokens[token_index : token_index + 3])
    for length in range(1, len(keys) + 1):
        if len(occurrences := source.find_ngram(keys[:length])) <= _OPTIONS.max_rare_count:
            break
    tagged_groups = (source.positions_by_tag.get((token.key, tag), []) for tag in {token.tag, None})
    for group in (occurrences, *tagged_groups):
        if len(group) <= _OPTIONS.max_candidate_count:
            candidates.update(group)
    return candidates


def _get_exit_cost(hypothesis: _Hypothesis, source: SourceText) -> int:
    position = hypothesis.next_position
    return (
        0
        if position is None or source.is_sentence_boundary(position)
        else _OPTIONS.mid_sentence_cost
    )


def _get_jump_cost(hypothesis: _Hypothesis, position: int, source: SourceText) -> int:
    """Return the cost of continuing `hypothesis` at `position`."""
    next_position, target = hypothesis.next_position, source.tokens[position]
    if position == next_position:
        return 0
    paragraph_range = source.paragraph_ranges[target.paragraph]
    if next_position is not None and paragraph_range.start <= next_position < position:
        is_typed = hypothesis.previous is not None and not hypothesis.is_matched
        is_retyped = is_typed and position - next_position <= MAX_REPLACED_TOKENS
        return _OPTIONS.retyping_cost if is_retyped else _OPTIONS.deletion_cost
    is_return = (
        target.paragraph is hypothesis.heading_paragraph
        and (next_position or 0) - 1 not in paragraph_range
    )
    entry_cost = 0 if target.starts_sentence else _OPTIONS.mid_sentence_cost
    base_cost = _OPTIONS.deletion_cost if is_return else _OPTIONS.move_cost
    return base_cost + _get_exit_cost(hypothesis, source) + entry_cost


def _iter_path(hypothesis: _Hypothesis | None) -> Iterator[_Hypothesis]:
    while hypothesis:
        yield hypothesis
        hypothesis = hypothesis.previous


def _get_position(hypothesis: _Hypothesis) -> int | None:
    return (hypothesis.next_position or 0) - 1 if hypothesis.is_matched else None


def _list_differences(hypothesis: _Hypothesis, competitor: _Hypothesis) -> dict[int, int | None]:
    differences = {}
    for step, competitor_step in zip(_iter_path(hypothesis), _iter_path(competitor), strict=True):
        if step is competitor_step:
            break
        if _get_position(step) != _get_position(competitor_step):
            differences[step.token_index] = _get_position(competitor_step)
    return differences
