"""Pairing a dub's own sentences with the original's cues, so that no sentence is cut at a time."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from otio_vfa.core.dub_text import DubSentence
from otio_vfa.core.interval import Interval, measure_gap, measure_overlap, measure_set_overlap
from otio_vfa.core.timings import TimedWord, join_words
from otio_vfa.dialogue.speech import MIN_PAUSE_SECONDS
from otio_vfa.language.segmentation import is_clause_end
from otio_vfa.sync.pairing import pair_phrases

_MIN_NUMBER_AGREEMENT = 0.8  # the fraction of sentences that overlap the cue with their number


@dataclass(frozen=True)
class OriginalCue:
    cue_id: str
    interval: Interval[float]  # where the dub is expected to say it, with the dub's offset
    number: str | None = None  # in the original's cue sheet


type Pairs = list[tuple[DubSentence, OriginalCue | None]]


def pair_sentences(sentences: Sequence[DubSentence], cues: Sequence[OriginalCue]) -> Pairs:
    """Return each of `sentences` with its cue, in the order of recording. Both are in time order.

    A sentence is divided at its clauses only where a cue would otherwise have no words. The cue
    is None for speech that only the dub has.
    """
    aligned = [sentence for sentence in sentences if sentence.words]
    unaligned = [sentence for sentence in sentences if not sentence.words]
    cue_by_number = _index_shared_numbers(aligned, cues)
    pairs: Pairs = [
        (sentence, cue_by_number.get(sentence.cue_number, cue))
        for sentence, cue in _pair_by_time(aligned, cues)
    ]
    scripted = [sentence.interval for sentence in aligned if sentence.script]
    for window, group in groupby(unaligned, lambda sentence: sentence.interval):
        run = list(group)
        targets = _select_unscripted_cues(window, len(run), cues, scripted)
        pairs += (
            (
                sentence,
                cue_by_number.get(sentence.cue_number, targets[index * len(targets) // len(run)]),
            )
            for index, sentence in enumerate(run if targets else ())
        )
    order = {id(sentence): index for index, sentence in enumerate(sentences)}
    pairs.sort(key=lambda pair: order[id(pair[0])])
    empty_cues = sorted(set(cues) - {cue for _, cue in pairs}, key=lambda cue: cue.interval)
    return [part for pair in pairs for part in _split_sentence(*pair, empty_cues)]


def _index_shared_numbers(
    sentences: Sequence[DubSentence], cues: Sequence[OriginalCue]
) -> Mapping[str | None, OriginalCue]:
    """Return the cues by number, if the dub's cue sheet is numbered as the original's is."""
    cue_by_number: dict[str | None, OriginalCue] = {
        number: same[0]
        for number, group in groupby(
            sorted(cues, key=lambda cue: cue.number or ""), lambda cue: cue.number
        )
        if number and len(same := list(group)) == 1
    }
    agreements = [
        sentence.interval.overlaps(cue_by_number[sentence.cue_number].interval)
        for sentence in sentences
        if sentence.cue_number in cue_by_number
    ]
    return cue_by_number if sum(agreements) > _MIN_NUMBER_AGREEMENT * len(agreements) else {}


def _pair_by_time(
    sentences: Sequence[DubSentence], cues: Sequence[OriginalCue]
) -> Iterator[tuple[DubSentence, OriginalCue | None]]:
    remaining_sentences, remaining_cues = iter(sentences), iter(cues)
    intervals = [cue.interval for cue in cues], [sentence.interval for sentence in sentences]
    for pair in pair_phrases(*intervals):
        group_cues = [next(remaining_cues) for _ in pair.reference]
        group = [next(remaining_sentences) for _ in pair.dub]
        best_cues = [
            _find_nearest(
                sentence.interval, group_cues or _select_overlapping(sentence.interval, cues)
            )
            for sentence in group
        ]
        # A short sentence that is late overlaps the next cue more than its own.
        is_one_to_one = len(group) == len(group_cues)
        yield from zip(group, group_cues if is_one_to_one else best_cues, strict=True)


def _select_unscripted_cues(
    window: Interval[float],
    sentence_count: int,
    cues: Sequence[OriginalCue],
    scripted: Sequence[Interval[float]],
) -> list[OriginalCue]:
    """Return at most `sentence_count` cues in `window`, preferring those outside `scripted`."""
    candidates = [
        cue
        for cue in _select_overlapping(window, cues)
        if measure_overlap(cue.interval, window) >= cue.interval.duration / 2
        if measure_set_overlap(
            [cue.interval], (item for item in scripted if item.overlaps(cue.interval))
        )
        < cue.interval.duration / 2
    ]
    if not candidates:
        return list(filter(None, [_find_nearest(window, cues)]))

    def get_priority(cue: OriginalCue) -> float:
        """Before or after the whole script, the nearest cues come first. Within it, the longest."""
        if math.isinf(window.duration):
            return cue.interval.start if math.isinf(window.end) else -cue.interval.start
        return -cue.interval.duration

    return sorted(sorted(candidates, key=get_priority)[:sentence_count], key=candidates.index)


def _split_sentence(
    sentence: DubSentence, cue: OriginalCue | None, empty_cues: Sequence[OriginalCue]
) -> Pairs:
    """Divide `sentence` between its `cue` and the `empty_cues` that it covers.

    If a cue gets none of its clauses, it gets the sentence's script and no words.
    """
    covered = [
        other
        for other in _select_overlapping(sentence.interval, empty_cues)
        if measure_overlap(sentence.interval, other.interval) >= other.interval.duration / 2
    ]
    if not (cue and covered and sentence.words):
        return [(sentence, cue)]
    parts: Pairs = []
    for owner, clauses in groupby(
        _split_clauses(sentence.words),
        lambda clause: _find_nearest(Interval(clause[0].start, clause[-1].end), [cue, *covered]),
    ):
        words = tuple(word for clause in clauses for word in clause)
        script = join_words(words) if sentence.script else ""
        parts.append((replace(sentence, words=words, script=script), owner))
    if sentence.unaligned:  # its script cannot be divided by the words that are aligned
        parts = [(sentence, cue)]
    owners = [owner for _, owner in parts]
    shared = replace(sentence, words=(), unaligned=())
    return parts + [(shared, other) for other in (cue, *covered) if other not in owners]


def _split_clauses(words: Sequence[TimedWord]) -> list[list[TimedWord]]:
    clauses = [[words[0]]]
    for word in words[1:]:
        previous = clauses[-1][-1]
        if is_clause_end(previous) or word.start - previous.end >= MIN_PAUSE_SECONDS:
            clauses.append([])
        clauses[-1].append(word)
    return clauses


def _select_overlapping(
    interval: Interval[float], cues: Sequence[OriginalCue]
) -> list[OriginalCue]:
    return [cue for cue in cues if cue.interval.overlaps(interval)]


def _find_nearest(interval: Interval[float], cues: Sequence[OriginalCue]) -> OriginalCue | None:
    return min(cues, key=lambda cue: measure_gap(interval, cue.interval), default=None)
