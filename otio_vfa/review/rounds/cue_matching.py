"""The cues of the previous round that correspond to each cue of this one."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from otio_vfa.core.interval import measure_overlap
from otio_vfa.language.normalization import normalize_words
from otio_vfa.timeline.cues import ReviewCue, TrackEntry


@dataclass(frozen=True)
class CueMatchingOptions:
    """Parameters of cue matching.

    Attributes:
        max_unmoved_seconds: An ID that comes from a time applies only if the shift is smaller.
        max_slip_seconds: The original's speech may move this far against a picture that stays.
        min_shared_word_fraction: Timelines that share less of their vocabulary, and no cue, are
            different programmes.
    """

    max_unmoved_seconds: float = 0.1
    max_slip_seconds: float = 1.0
    min_shared_word_fraction: float = 0.5


_OPTIONS = CueMatchingOptions()


@dataclass(frozen=True)
class CueMatch:
    """A cue of this round, and its counterparts.

    Attributes:
        previous: Empty for a new cue. There are several if the text was divided differently.
        shifts: The seconds by which the picture may have moved later, most probable first.
    """

    cue: ReviewCue
    previous: list[ReviewCue]
    shifts: list[float]

    @cached_property
    def previous_entries(self) -> dict[str, TrackEntry]:
        """The entries of `previous` by track name, as if they were of one cue."""
        entries: dict[str, TrackEntry] = {}
        for name, entry in (pair for cue in self.previous for pair in cue.entries.items()):
            earlier = entries.get(name, TrackEntry())
            words = [*(earlier.words or ()), *(entry.words or ())]
            entries[name] = TrackEntry([*earlier.lines, *entry.lines], words or None)
        return entries


def match_cues(previous: Sequence[ReviewCue], current: Sequence[ReviewCue]) -> list[CueMatch]:
    """Match each of `current` by its ID, or else by its time among the cues that did match."""
    previous_by_id = {cue.cue_id: cue for cue in previous}
    shift_by_anchor = {
        cue: median(new.start - old.start for old, new in zip(match.words, cue.words, strict=False))
        for cue in current
        if cue.words and (match := previous_by_id.get(cue.cue_id)) and match.words
    }
    anchors, anchor_ids = list(shift_by_anchor), {cue.cue_id for cue in shift_by_anchor}
    unmatched = [cue for cue in previous if cue.cue_id not in anchor_ids]
    if not anchors and _has_different_words(previous, current):
        return [CueMatch(cue, [], [0.0]) for cue in current]
    matches = []
    for cue in current:
        index = bisect(anchors, cue.start, key=lambda anchor: anchor.start)
        neighbours = anchors[max(index - 1 - (cue in shift_by_anchor), 0) : index + 1]
        shifts = [shift_by_anchor[neighbour] for neighbour in neighbours] or [0.0]
        if cue in shift_by_anchor:
            shift, counterparts = shift_by_anchor[cue], [previous_by_id[cue.cue_id]]
        elif cue.cue_id in previous_by_id and min(map(abs, shifts)) < _OPTIONS.max_unmoved_seconds:
            shift, counterparts = 0.0, [previous_by_id[cue.cue_id]]
        else:
            shift, counterparts = _match_by_time(cue, unmatched, shifts)
        nearby = (
            other for other in (0.0, *shifts) if abs(other - shift) < _OPTIONS.max_slip_seconds
        )
        matches.append(CueMatch(cue, counterparts, list(dict.fromkeys([shift, *nearby]))))
    return matches


def _match_by_time(
    cue: ReviewCue, candidates: Sequence[ReviewCue], shifts: Sequence[float]
) -> tuple[float, list[ReviewCue]]:
    """Return the one of `shifts` at which `candidates` cover most of `cue`, and those candidates."""

    def find_overlaps(shift: float) -> dict[ReviewCue, float]:
        start, end = cue.start - shift, cue.end - shift
        return {
            candidate: overlap
            for candidate in candidates
            if candidate.start < end and start < candidate.end
            if (overlap := measure_overlap((start, end), candidate.interval))
            > min(end - start, candidate.interval.duration) / 2
        }

    overlaps_by_shift = {shift: find_overlaps(shift) for shift in shifts}
    best_shift = max(shifts, key=lambda shift: sum(overlaps_by_shift[shift].values()))
    return best_shift, list(overlaps_by_shift[best_shift])


def _has_different_words(previous: Sequence[ReviewCue], current: Sequence[ReviewCue]) -> bool:
    old_words, new_words = (
        {word for cue in cues for word in normalize_words(cue.text)} for cues in (previous, current)
    )
    min_count = _OPTIONS.min_shared_word_fraction * min(len(old_words), len(new_words))
    return len(old_words & new_words) < min_count
