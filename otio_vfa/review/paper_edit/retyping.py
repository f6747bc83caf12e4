"""Telling retyped words, which stand for spoken ones, from an editor's notes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from rapidfuzz.distance import Indel

from otio_vfa.review.paper_edit.decoder import MAX_REPLACED_TOKENS, Decoding
from otio_vfa.review.paper_edit.sections import EditedToken
from otio_vfa.review.paper_edit.source_text import SourceText


@dataclass(frozen=True)
class RetypingOptions:
    """The limits of a correction.

    Attributes:
        min_similarity: Of the letters of a corrected spelling to those that it replaces.
        max_replacement_count: Unrelated typed tokens that can stand for a few spoken ones.
        min_fragment_count: A shorter match beside a note is a coincidence, and part of the note.
            Half of this suffices if its tags agree.
    """

    min_similarity: float = 0.65
    max_replacement_count: int = 5
    min_fragment_count: int = 4


_OPTIONS = RetypingOptions()


@dataclass(frozen=True)
class Segment:
    """The tokens `indices` of a section stand for the source `positions`, or for none."""

    indices: range
    positions: range
    is_replacement: bool = False  # their letters are unrelated


def build_segments(
    tokens: Sequence[EditedToken], decoding: Decoding, source: SourceText
) -> list[Segment]:
    """Return one segment for each matched token, correction and note of `tokens`, in order."""
    positions, segments = decoding.positions, list[Segment]()
    for (is_typed, _), group in groupby(
        range(len(tokens)), lambda index: (positions[index] is None, tokens[index].line_index)
    ):
        indices = list(group)
        if not is_typed:
            segments += (
                Segment(range(index, index + 1), range(position, position + 1))
                for index in indices
                if (position := positions[index]) is not None
            )
            continue
        start = next(
            (segment.positions.stop for segment in reversed(segments) if segment.positions),
            decoding.anchor,
        )
        stop = next(
            (position for position in positions[indices[-1] :] if position is not None), None
        )
        segments += _resolve_typed(tokens, range(indices[0], indices[-1] + 1), start, stop, source)
    return _merge_fragments(segments, tokens, source)


def group_contiguous(segments: list[Segment]) -> list[list[Segment]]:
    """Group the `segments` that follow each other in the source. A note is a group of its own."""
    groups: list[list[Segment]] = []
    for segment in segments:
        previous = groups[-1][-1] if groups else None
        if (
            previous
            and previous.positions
            and segment.positions
            and previous.positions.stop == segment.positions.start
        ):
            groups[-1].append(segment)
        else:
            groups.append([segment])
    return groups


def _resolve_typed(
    tokens: Sequence[EditedToken],
    indices: range,
    start: int | None,
    stop: int | None,
    source: SourceText,
) -> list[Segment]:
    """`start` is the position after the preceding match, and `stop` that of the following one."""
    following = range(0) if start is None else range(start, len(source.keys))
    preceding = range(stop or 0)[::-1]
    if is_gap := start is not None and stop is not None and start <= stop:
        following = following[: len(preceding) - following.start]
    head = list(_match_spellings(tokens, indices, following, source))
    indices, following = _remove_prefix(indices, following, head)
    preceding = following[::-1] if is_gap else preceding
    tail = list(_match_spellings(tokens, indices[::-1], preceding, source))
    reversed_indices, preceding = _remove_prefix(indices[::-1], preceding, tail)
    if not (indices := _make_ascending(reversed_indices)):
        return head + tail[::-1]
    replaced = _find_replaced_positions(tokens, indices, following, preceding, is_gap, source)
    return [*head, Segment(indices, _make_ascending(replaced), is_replacement=True), *tail[::-1]]


def _find_replaced_positions(
    tokens: Sequence[EditedToken],
    indices: range,
    following: range,
    preceding: range,
    is_gap: bool,
    source: SourceText,
) -> range:
    """Return the few spoken tokens that the typed `indices` stand for, or none if they are a note.

    `following` ascends from the match on their left, and `preceding` descends from that on their
    right. If `is_gap`, both cover the positions between those matches.
    """
    if len(indices) > _OPTIONS.max_replacement_count:
        return range(0)
    has_left, has_right = (
        0 <= index < len(tokens) and tokens[index].line_index == tokens[indices[0]].line_index
        for index in (indices[0] - 1, indices.stop)
    )
    candidates = [preceding] if is_gap and (has_left or has_right) else []
    if has_left:
        candidates.append(_find_sentence_remainder(following, len(indices), source))
    if has_right:
        candidates.append(_find_sentence_remainder(preceding, len(indices), source))
    return next(
        (positions for positions in candidates if 0 < len(positions) <= MAX_REPLACED_TOKENS),
        range(0),
    )


def _match_spellings(
    tokens: Sequence[EditedToken], indices: range, positions: range, source: SourceText
) -> Iterator[Segment]:
    """Yield the corrections at the start of `indices` and `positions`, which may both descend.

    A correction may join or split words.
    """
    while indices and positions:
        segments = (
            Segment(
                _make_ascending(indices[:token_count]), _make_ascending(positions[:position_count])
            )
            for token_count, position_count in ((1, 1), (1, 2), (2, 1), (1, 3), (3, 1))
        )
        similarities = {
            segment: Indel.normalized_similarity(
                "".join(tokens[index].key for index in segment.indices),
                "".join(source.keys[position] for position in segment.positions),
            )
            for segment in segments
        }
        best = max(similarities, key=similarities.__getitem__)
        if similarities[best] < _OPTIONS.min_similarity:
            return
        yield best
        indices, positions = _remove_prefix(indices, positions, [best])


def _remove_prefix(
    indices: range, positions: range, segments: list[Segment]
) -> tuple[range, range]:
    index_count = sum(len(segment.indices) for segment in segments)
    return indices[index_count:], positions[sum(len(segment.positions) for segment in segments) :]


def _make_ascending(values: range) -> range:
    return range(min(values), max(values) + 1) if values else range(0)


def _find_sentence_remainder(positions: range, typed_count: int, source: SourceText) -> range:
    """Return the `positions` before a sentence boundary, if `typed_count` tokens can replace them.

    Their counts must be equal, unless a number may have been written out.
    """
    first_boundary = positions.start + (positions.step < 0)
    for count in range(min(len(positions), MAX_REPLACED_TOKENS) + 1):
        if source.is_sentence_boundary(first_boundary + count * positions.step):
            has_number = any(source.keys[position].isdigit() for position in positions[:count])
            return positions[:count] if count == typed_count or has_number else range(0)
    return range(0)


def _merge_fragments(
    segments: list[Segment], tokens: Sequence[EditedToken], source: SourceText
) -> list[Segment]:
    """Make each short run of matches that touches a note a part of it, as in "cut to the house"."""

    def is_fragment(group: list[Segment]) -> bool:
        boundaries = group[0].positions.start, group[-1].positions.stop
        matched_segments = [segment for segment in group if not segment.is_replacement]
        token_count = sum(len(segment.indices) for segment in matched_segments)
        tagged_count = sum(
            tokens[segment.indices[0]].tag == source.tokens[segment.positions[0]].tag
            for segment in matched_segments
        )
        is_short = token_count + tagged_count < _OPTIONS.min_fragment_count
        return is_short and not all(map(source.is_sentence_boundary, boundaries))

    def get_run_key(group: list[Segment]) -> tuple[bool, int]:
        is_note_or_fragment = not group[0].positions or is_fragment(group)
        return is_note_or_fragment, tokens[group[0].indices.start].line_index

    merged: list[Segment] = []
    for (is_note_or_fragment, _), run in groupby(group_contiguous(segments), get_run_key):
        members = [segment for group in run for segment in group]
        if is_note_or_fragment and not all(segment.positions for segment in members):
            members = [Segment(range(members[0].indices.start, members[-1].indices.stop), range(0))]
        merged += members
    return merged
