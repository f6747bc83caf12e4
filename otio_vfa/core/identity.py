"""Stable IDs for cues and lines, assigned before results are divided among clips.

A cue is a sentence of the text, a numbered cue of a cue sheet, or a phrase that has no words. It is
the unit of review on every track. All times here are timeline seconds.
"""

import hashlib
from bisect import bisect, bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from otio_vfa.core.results import TimedLine
from otio_vfa.core.sync_results import SyncLine, TrackSync

_HASH_DIGITS = 10


@dataclass(frozen=True)
class CueOptions:
    """The limits of a cue.

    Attributes:
        max_pause_seconds: Longest pause between two parts of one cue of the text.
        min_overlap_seconds: Overlap from which a scored line or a finding belongs to a cue.
        max_word_distance_seconds: Largest gap between a scored line and the cue with its words.
        max_cut_pause_seconds: Longest pause at a cut within a cue that has no words.
        max_wordless_seconds: Longest cue that has no words.
        max_edit_gap_seconds: Gap above which parts that an editor moved apart are separate cues.
    """

    max_pause_seconds: float = 5.0
    min_overlap_seconds: float = 0.2
    max_word_distance_seconds: float = 0.5
    max_cut_pause_seconds: float = 0.3
    max_wordless_seconds: float = 12.0
    max_edit_gap_seconds: float = 10.0


CUE_OPTIONS = CueOptions()


def assign_line_ids(
    lines: Sequence[TimedLine], keys: Sequence[tuple[Hashable, Hashable]]
) -> list[TimedLine]:
    """Return `lines` with their `cue_id`, `line_id` and `word_index`.

    An ID is a hash of the cue's text, so it does not depend on times or on the order of analysis.

    Args:
        lines: Sentences or parts of sentences, in playing order.
        keys: For each of `lines`, one key for its cue and one for its sentence.
    """
    words_by_cue: dict[Hashable, list[str]] = defaultdict(list)
    for line, (cue_key, _) in zip(lines, keys, strict=True):
        words_by_cue[cue_key] += (_normalize_text(word.text) for word in line.words)
    texts = [" ".join(words) for words in words_by_cue.values()]
    text_counts, generator = Counter(texts), _IdGenerator()
    # A repeated text includes its predecessor, so that deleting one "Yes." frees no ID for another.
    cue_ids = {
        cue_key: generator.generate(text if text_counts[text] == 1 else f"{previous}|{text}")
        for cue_key, text, previous in zip(words_by_cue, texts, ["", *texts], strict=False)
    }
    sentence_numbers: dict[str, dict[Hashable, int]] = defaultdict(dict)
    word_counts: Counter[str] = Counter()
    identified_lines = []
    for line, (cue_key, sentence_key) in zip(lines, keys, strict=True):
        numbers = sentence_numbers[cue_id := cue_ids[cue_key]]
        line_id = f"{cue_id}.{numbers.setdefault(sentence_key, len(numbers) + 1)}"
        identified_lines.append(
            replace(line, cue_id=cue_id, line_id=line_id, word_index=word_counts[line_id])
        )
        word_counts[line_id] += len(line.words)
    return identified_lines


def assign_cue_ids(
    tracks: Sequence[TrackSync], lines: Iterable[TimedLine], cuts: Sequence[float]
) -> list[TrackSync]:
    """Return `tracks` with `cue_ids` and a `line_id` on each scored line that has none.

    Args:
        tracks: Whole tracks, each with its lines in playing order.
        lines: The original's timed lines, with their IDs.
        cuts: The sorted times at which the shot changes.
    """
    text_cues, generator = _AnchorIndex(_build_text_anchors(lines)), _IdGenerator()
    line_anchors: list[_Anchor] = []
    identified_tracks = list(tracks)
    for index, track in sorted(enumerate(tracks), key=lambda pair: not pair[1].is_original):
        earlier_lines, track_lines = _AnchorIndex(line_anchors), []
        line_counts: Counter[str] = Counter()
        phrase: list[SyncLine] = []  # the parts so far of a cue that this track begins
        for line in track.lines:
            cue_ids = (
                line.cue_ids
                or _find_text_cues(line, track.is_original, text_cues)
                or _find_shared_cues(line, earlier_lines)
            )
            if not cue_ids:
                if not _is_continuation(phrase, line, cuts):
                    phrase, phrase_id = [], generator.generate(f"@{line.start:.1f}")
                phrase.append(line)
                cue_ids = (phrase_id,)
            line_counts[cue_ids[0]] += 1
            line_id = f"{cue_ids[0]}.{track.track_id or index}.{line_counts[cue_ids[0]]}"
            track_lines.append(replace(line, cue_ids=cue_ids, line_id=line.line_id or line_id))
            if line.duration:
                line_anchors.append(_Anchor(*line.reference_interval, cue_ids))
        identified_tracks[index] = replace(track, lines=tuple(track_lines))
    return identified_tracks


class _IdGenerator:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def generate(self, content: str) -> str:
        """The leading letter keeps a spreadsheet from reading the ID as a number."""
        self._counts[content] += 1
        digest = hashlib.sha256(f"{self._counts[content]} {content}".encode()).hexdigest()
        return f"c{digest[:_HASH_DIGITS]}"


@dataclass(frozen=True)
class _Anchor:
    """An interval that belongs to `cue_ids`."""

    start: float
    end: float
    cue_ids: tuple[str, ...]
    words: frozenset[str] = frozenset()

    def compute_overlap(self, start: float, end: float) -> float:
        """Return the shared seconds, or the negated gap."""
        return min(self.end, end) - max(self.start, start)

    def compute_half_of_shorter(self, start: float, end: float) -> float:
        return min(self.end - self.start, end - start) / 2


class _AnchorIndex:
    """Anchors that may overlap, as simultaneous speakers do."""

    def __init__(self, anchors: Iterable[_Anchor]) -> None:
        self._anchors = sorted(anchors, key=lambda anchor: anchor.start)
        self._max_ends = list(accumulate((anchor.end for anchor in self._anchors), max))

    def find_overlapping(self, start: float, end: float) -> list[_Anchor]:
        end_index = bisect(self._anchors, end, key=lambda anchor: anchor.start)
        candidates = self._anchors[bisect_left(self._max_ends, start) : end_index]
        return [anchor for anchor in candidates if anchor.end >= start]


def _build_text_anchors(lines: Iterable[TimedLine]) -> list[_Anchor]:
    lines_by_cue = defaultdict(list)
    for line in lines:
        lines_by_cue[line.cue_id].append(line)
    return [
        _Anchor(
            min(part.start for part in parts),
            max(part.end for part in parts),
            (cue_id,),
            frozenset(word.text for part in parts for word in part.words),
        )
        for cue_id, parts in lines_by_cue.items()
        if cue_id
    ]


def _find_text_cues(line: SyncLine, is_original: bool, cues: _AnchorIndex) -> tuple[str, ...]:
    """Return the cues of the text that `line` covers. One phrase may hold several sentences."""
    start, end = line.reference_interval
    radius = CUE_OPTIONS.max_word_distance_seconds
    candidates = cues.find_overlapping(start - radius, end + radius)
    # An original's words tell its cues from those of a simultaneous speaker on another track.
    words = line.text.split() if is_original and line.duration else []
    with_words = [cue for cue in candidates if not cue.words.isdisjoint(words)]
    covered = [
        cue
        for cue in with_words or candidates
        if cue.compute_overlap(start, end)
        >= min(CUE_OPTIONS.min_overlap_seconds, cue.compute_half_of_shorter(start, end))
    ]
    if with_words and not covered:
        covered = [max(with_words, key=lambda cue: cue.compute_overlap(start, end))]
    return tuple(cue_id for cue in covered for cue_id in cue.cue_ids)


def _find_shared_cues(line: SyncLine, earlier_lines: _AnchorIndex) -> tuple[str, ...]:
    """Return the cues of the line of another track that `line` overlaps most, if by half or more."""
    start, end = line.reference_interval
    anchors = (
        anchor
        for anchor in earlier_lines.find_overlapping(start, end)
        if anchor.compute_overlap(start, end) >= anchor.compute_half_of_shorter(start, end)
    )
    best = max(anchors, key=lambda anchor: anchor.compute_overlap(start, end), default=None)
    return best.cue_ids if best else ()


def _is_continuation(phrase: Sequence[SyncLine], line: SyncLine, cuts: Sequence[float]) -> bool:
    """Speech is scored one shot at a time, so a phrase that crosses a cut has several lines."""
    if not (phrase and phrase[-1].duration and line.duration):
        return False
    previous, max_pause = phrase[-1], CUE_OPTIONS.max_cut_pause_seconds
    return (
        line.start - previous.end < max_pause
        and bisect(cuts, previous.end - max_pause) < bisect(cuts, line.start + max_pause)
        and line.end - phrase[0].start <= CUE_OPTIONS.max_wordless_seconds
        and _has_one_speaker([*phrase, line])
    )


def _has_one_speaker(lines: Sequence[SyncLine]) -> bool:
    """The speaking faces of two shots are different people, unless both have the same label."""
    on_screen = [line.speaker for line in lines if line.view == "on screen"]
    has_one_label = len({line.speaker for line in lines} - {None}) <= 1
    return has_one_label and (len(on_screen) <= 1 or None not in on_screen)


def _normalize_text(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
