"""The passages that an edited transcript selects, in the document's order."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from otio_vfa.core.errors import InputError
from otio_vfa.core.timings import join_words
from otio_vfa.formats.transcript.layout import LAYOUT_OPTIONS, TextSpan, format_clip_name
from otio_vfa.review.paper_edit.decoder import Decoding, decode_section
from otio_vfa.review.paper_edit.retyping import Segment, build_segments, group_contiguous
from otio_vfa.review.paper_edit.sections import Section, split_sections
from otio_vfa.review.paper_edit.source_text import SourceText, SourceToken
from otio_vfa.timeline.hits import AnnotatedTimeline, Hit

MAX_LISTED_ERRORS = 5
MAX_BOUNDARY_TOKENS = 2  # repeated on both sides of a deletion, so that either may be meant

_OTHER_TIMELINE_REMEDY = "Give the annotated timeline that this transcript was exported from."
_UNLOCATED_REMEDY = (
    "Type the timeline timecode of each passage in square brackets directly before it, delete the "
    "passage, or give the timeline that this transcript was exported from."
)

log = logging.getLogger(__name__)


def find_passages(spans: Sequence[TextSpan], timelines: Sequence[AnnotatedTimeline]) -> list[Hit]:
    """Return the highlighted passages of the document `spans`, or all of them if none is.

    Logs a warning for each part of them that is not in `timelines` as it is written.

    Raises:
        InputError: The document selects nothing, is of another timeline, or is ambiguous.
    """
    source = SourceText(timelines)
    sections = list(split_sections(spans, source.tags))
    has_highlights = any(span.is_highlighted and span.text.strip() for span in spans)
    selection = _Selection(source, has_highlights)
    for section in sections:
        selection.add_section(section)
    selection.validate()
    if selection.changed_heading:
        log.warning(
            "The timeline differs from the transcript, first at [%s], so passages are found by "
            "their source timecode and text.",
            selection.changed_heading,
        )
    for warning in selection.warnings:
        log.warning("%s", warning)
    return list(map(_build_hit, _group_passages(selection.positions, source)))


@dataclass
class _Selection:
    """The selected source positions of the sections so far, and what is wrong with them."""

    source: SourceText
    has_highlights: bool
    positions: list[int] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    changed_heading: str | None = None
    unmatched_count: int = 0  # of selected tokens
    is_identified: bool = False  # a tag or a whole heading shows that this is the right timeline

    def add_section(self, section: Section) -> None:
        tokens, heading = section.tokens, section.heading
        indices = [
            index
            for index, token in enumerate(tokens)
            if token.is_highlighted or not self.has_highlights
        ]
        if not indices:
            return
        anchors = self.source.locate_heading(heading) if heading else []
        is_verified = heading in self.source.positions_by_heading or any(
            token.tag for token in tokens
        )
        self.is_identified |= is_verified
        if heading and not (anchors or is_verified):
            location = (
                f"{heading.clip} at {heading.source_in}"
                if heading.source_in
                else "speech at that timecode"
            )
            self.errors.append(
                f"{section.format_quotation(indices)}: the timeline has no {location}."
            )
            self.unmatched_count += len(indices)
            return
        is_changed = bool(heading and heading.source_in and not is_verified)
        if heading and is_changed:
            self.changed_heading = self.changed_heading or heading.timeline_in
        self._add_tokens(section, set(indices), anchors, is_changed)

    def _add_tokens(
        self, section: Section, selected_indices: set[int], anchors: list[int], is_changed: bool
    ) -> None:
        """Locate the tokens `selected_indices`. If `is_changed`, the timeline was recut since."""
        decoding = decode_section(section.tokens, anchors, self.source)
        all_segments = build_segments(section.tokens, decoding, self.source)
        segments = [
            segment for segment in all_segments if not selected_indices.isdisjoint(segment.indices)
        ]
        for segment in segments:
            self._add_segment(segment, section)
        matched_indices = {
            index for segment in segments if segment.positions for index in segment.indices
        }
        for alternative in decoding.alternatives:
            self._check_alternative(alternative, matched_indices, decoding, section)
        if not decoding.alternatives:
            self._check_repeats(all_segments, anchors, selected_indices, section)
        if is_changed:
            self._check_clips(segments, section)

    def validate(self) -> None:
        """Raise `InputError` unless the selection can be assembled."""
        if not self.is_identified and self.unmatched_count > len(self.positions):
            raise InputError(f"Most of its text is not in the timeline. {_OTHER_TIMELINE_REMEDY}")
        if self.errors:
            messages = self.errors[:MAX_LISTED_ERRORS]
            if omitted_count := len(self.errors) - len(messages):
                messages.append(f"There are {omitted_count} more.")
            messages.append(_UNLOCATED_REMEDY)
            raise InputError(" ".join(messages))
        if not self.positions:
            raise InputError(
                "No spoken text is highlighted. Highlight passages, and not only their headings."
                if self.has_highlights
                else "No spoken text is left in it. Keep at least one passage."
            )

    def _add_segment(self, segment: Segment, section: Section) -> None:
        self.positions += segment.positions
        if segment.positions and not segment.is_replacement:
            return
        quotation = section.format_quotation(segment.indices)
        if not segment.positions:
            self.unmatched_count += len(segment.indices)
            self.warnings.append(f"{quotation} cannot be located in the speech, so it is left out.")
        else:
            words = list(
                dict.fromkeys(self.source.tokens[position].word for position in segment.positions)
            )
            self.warnings.append(f'{quotation} is taken as a correction of "{join_words(words)}".')

    def _check_alternative(
        self,
        alternative: dict[int, int | None],
        matched_indices: set[int],
        decoding: Decoding,
        section: Section,
    ) -> None:
        """Report text that is spoken more than once, where nothing says which time is meant."""
        pairs = {
            index: (position, other_position)
            for index, other_position in sorted(alternative.items())
            if index in matched_indices
            and (position := decoding.positions[index]) is not None
            and other_position is not None
        }
        if not pairs:
            return
        indices = list(pairs)
        (first_position, other_position), (last_position, _) = pairs[indices[0]], pairs[indices[-1]]
        token, other_token = self.source.tokens[first_position], self.source.tokens[other_position]
        timecode, other_timecode = _format_timecode(token), _format_timecode(other_token)
        neighbours = decoding.positions[max(indices[0] - 1, 0) : indices[-1] + 2]
        is_attached = first_position - 1 in neighbours or last_position + 1 in neighbours
        is_boundary = (
            is_attached and len(indices) <= MAX_BOUNDARY_TOKENS and not token.starts_sentence
        )
        description = (
            f"{section.format_quotation(indices)} is spoken at {timecode} and at {other_timecode}."
        )
        if is_boundary or token.paragraph is other_token.paragraph:
            self.warnings.append(f"{description} {timecode} is used.")
        else:
            self.errors.append(description)

    def _check_repeats(
        self,
        segments: list[Segment],
        anchors: list[int],
        selected_indices: set[int],
        section: Section,
    ) -> None:
        """Report moved text that is spoken more than once, if only its neighbours say which time."""
        source = self.source
        heading_paragraphs = {source.tokens[anchor].paragraph for anchor in anchors}
        for run in group_contiguous(segments):
            indices = range(run[0].indices.start, run[-1].indices.stop)
            start, stop = run[0].positions.start, run[-1].positions.stop
            if (
                stop - start < LAYOUT_OPTIONS.min_retake_token_count
                or selected_indices.isdisjoint(indices)
                or source.tokens[start].paragraph in heading_paragraphs
                or section.tokens[indices[0]].tag == source.tokens[start].tag
            ):
                continue
            if (other_start := source.find_repeat(start, stop)) is not None:
                timecode = _format_timecode(source.tokens[start])
                self.warnings.append(
                    f"{section.format_quotation(indices)} is spoken at {timecode} and at "
                    f"{_format_timecode(source.tokens[other_start])}. {timecode} is used."
                )

    def _check_clips(self, segments: list[Segment], section: Section) -> None:
        """In a changed timeline, text that was trimmed from its take may match another take."""
        for segment in segments:
            token = self.source.tokens[segment.positions[0]] if segment.positions else None
            if (
                token
                and token.starts_sentence
                and section.heading
                and format_clip_name(token.word) != section.heading.clip
            ):
                self.warnings.append(
                    f'"{join_words(token.sentence.words)}" under [{section.heading.timeline_in}] is '
                    f"taken from {token.word.clip.name} at {_format_timecode(token)} on the timeline, "
                    f"and not from {section.heading.clip}."
                )


def _format_timecode(token: SourceToken) -> str:
    return token.timeline.results.timebase.format_time(token.word.start)


def _group_passages(positions: list[int], source: SourceText) -> Iterator[list[SourceToken]]:
    """Yield the runs of `positions` that are continuous speech. A partly selected word is whole."""
    passage: list[SourceToken] = []
    for previous_position, position in zip([-1, *positions], positions, strict=False):
        token = source.tokens[position]
        if passage and not _is_continuous(previous_position, position, source):
            yield passage
            passage = []
        passage.append(token)
    yield passage


def _is_continuous(previous_position: int, position: int, source: SourceText) -> bool:
    previous_token, token = source.tokens[previous_position], source.tokens[position]
    if position <= previous_position or token.timeline is not previous_token.timeline:
        return False
    skipped_tokens = (source.tokens[index] for index in range(previous_position + 1, position))
    if any(skipped.word not in (previous_token.word, token.word) for skipped in skipped_tokens):
        return False
    pause = token.word.start - previous_token.word.end
    return token.sentence is previous_token.sentence or pause <= LAYOUT_OPTIONS.max_pause_seconds


def _build_hit(tokens: list[SourceToken]) -> Hit:
    words = list(dict.fromkeys(token.word for token in tokens))
    return tokens[0].timeline.build_hit(
        words, list(dict.fromkeys(token.sentence for token in tokens))
    )
