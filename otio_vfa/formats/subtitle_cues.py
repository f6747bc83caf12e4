"""Segmentation of timed words into subtitle cues, and the timing of each cue in frames."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, pairwise
from math import ceil, inf

from rich.cells import cell_len

from otio_vfa.core.results import TimedLine
from otio_vfa.core.settings import Settings
from otio_vfa.core.timings import TimedWord, join_words
from otio_vfa.language.segmentation import is_clause_end
from otio_vfa.timeline.results import TimelineResults


@dataclass(frozen=True)
class SubtitleOptions:
    """The fixed limits of a subtitle, and the cost of each flaw, where an extra cue costs 1.

    Attributes:
        max_row_characters: Longest row.
        max_speech_seconds: Longest speech in a cue.
        max_lead_seconds: How early a cue may start, if it needs the reading time.
        max_pause_seconds: Longest pause within a cue that does not reveal later words too early.
        sentence_join_cost: Two sentences share a cue.
        clause_break_cost: A cue ends between two clauses.
        phrase_break_cost: A cue ends within a clause.
        abbreviation_break_cost: A cue ends after an abbreviation or an ordinal.
        long_pause_cost: A cue spans a pause above `max_pause_seconds`.
        cut_crossing_cost: A cue spans a cut.
        reading_speed_cost: A full cue exceeds the reading speed.
        short_cue_cost: A cue is shorter than the minimum duration.
    """

    max_row_characters: int = 42
    max_speech_seconds: float = 7.0
    max_lead_seconds: float = 0.5
    max_pause_seconds: float = 1.0
    sentence_join_cost: float = 1.5
    clause_break_cost: float = 0.5
    phrase_break_cost: float = 1.5
    abbreviation_break_cost: float = 6.0
    long_pause_cost: float = 3.0
    cut_crossing_cost: float = 6.0
    reading_speed_cost: float = 4.0
    short_cue_cost: float = 8.0


_OPTIONS = SubtitleOptions()

type Words = Sequence[TimedWord]


@dataclass(frozen=True)
class SubtitleCue:
    """Frames count from the start of the subtitle file, and the end is exclusive."""

    words: Words
    start: int
    end: int
    violations: tuple[str, ...] = ()  # the rules that it breaks, as messages


def _measure_width(words: Words) -> int:
    """Return the width of `words` in characters. A CJK one counts twice, and a combining mark not."""
    return cell_len(join_words(words))


def wrap_words(words: Words) -> list[Words]:
    """Return `words` as one row, or as the two rows that are closest in length."""
    *ends, total = accumulate(cell_len(word.text) + (not word.is_joined) for word in words)
    if _measure_width(words) <= _OPTIONS.max_row_characters or not ends:
        return [words]
    widths = [max(end, total - end) for end in ends]
    middle = widths.index(min(widths)) + 1
    return [words[:middle], words[middle:]]


def build_subtitle_cues(results: TimelineResults, settings: Settings) -> list[SubtitleCue]:
    """Return ordered, disjoint cues at non-negative frames, each of one speaker and one language."""
    rules = _Rules(results, settings)
    turns = _group_turns(results, settings)
    phrases: list[Words] = []
    for turn_index, turn in enumerate(turns):
        before = turns[turn_index - 1][-1][-1] if turn_index else None
        after = turns[turn_index + 1][0][0] if turn_index + 1 < len(turns) else None
        phrases += _split_turn(turn, before, after, rules)
    phrases.sort(key=lambda words: words[0].start)
    cues: list[SubtitleCue] = []
    for words, next_words in zip(phrases, [*phrases[1:], None], strict=False):
        previous_end = cues[-1].end if cues else None
        start, end = rules.compute_frames(
            words, previous_end, next_words[0] if next_words else None
        )
        cues.append(
            SubtitleCue(words, start, end, tuple(rules.find_violations(words, end - start)))
        )
    return cues


def build_word_cues(results: TimelineResults, settings: Settings) -> list[SubtitleCue]:
    """Return a cue per word that lasts until the next word. Reading rules do not apply."""
    rules, cues, previous_end = _Rules(results, settings), [], 0
    words = [
        word for turn in _group_turns(results, settings) for sentence in turn for word in sentence
    ]
    words.sort(key=lambda word: word.start)
    for word, next_word in zip(words, [*words[1:], None], strict=False):
        start = max(rules.frame(word.start), previous_end)
        end = max(word.end, word.start + settings.shortest_cue)
        previous_end = max(rules.frame(min(end, next_word.start) if next_word else end), start + 1)
        cues.append(SubtitleCue([word], start, previous_end))
    return cues


class _Rules:
    """The settings and the cuts, in frames of the subtitle file."""

    def __init__(self, results: TimelineResults, settings: Settings) -> None:
        self._settings, self._cuts = settings, results.cuts
        self._rate = float(results.timebase.rate)
        self.min_frames = ceil(settings.shortest_cue * self._rate - 1e-6)
        self.frame = cache(
            lambda seconds: results.timebase.round_to_frame(seconds + settings.offset)
        )

    def get_shot_index(self, word: TimedWord) -> int:
        """Return the number of cuts before the midpoint of `word`."""
        return bisect_right(self._cuts, (word.start + word.end) / 2)

    def count_reading_frames(self, words: Words) -> int:
        speed = self._settings.reading_speed or inf
        return ceil(_measure_width(words) / speed * self._rate - 1e-6)

    def compute_frames(
        self, words: Words, previous_end: int | None, next_word: TimedWord | None
    ) -> tuple[int, int]:
        """Return the start and end frame of a cue that follows one ending at `previous_end`.

        It is extended after its speech for reading, and starts early only if that is not enough.
        """
        gap, required_frames = (
            self._settings.cue_gap,
            max(self.min_frames, self.count_reading_frames(words)),
        )
        min_start = 0 if previous_end is None else previous_end + gap
        start = max(self._get_start_frame(words[0]), min_start)
        end = max(self.frame(words[-1].end), start + required_frames)
        if (shot := self.get_shot_index(words[-1])) < len(self._cuts):
            end = min(end, self.frame(self._cuts[shot]))
        if next_word:
            end = min(end, self._get_start_frame(next_word) - gap)
        earliest = max(
            self._get_shot_start(words[0]), start - round(_OPTIONS.max_lead_seconds * self._rate)
        )
        start = max(min(start, end - required_frames), earliest, min_start)
        return start, max(end, start + 1)

    def estimate_previous_end(self, before: TimedWord | None, word: TimedWord) -> int | None:
        """Return the earliest end frame of the cue that precedes the cue of `word`."""
        if not before:
            return None
        return min(self.frame(before.end), self._get_start_frame(word) - self._settings.cue_gap)

    def find_violations(self, words: Words, frames: int) -> Iterator[str]:
        seconds = frames / self._rate
        if frames < self.count_reading_frames(words):
            yield f"has {_measure_width(words) / seconds:.1f} characters a second"
        if frames < self.min_frames:
            yield f"lasts {seconds:.2f} s"
        if self.get_shot_index(words[0]) != self.get_shot_index(words[-1]):
            yield "runs over a cut"

    def _get_start_frame(self, word: TimedWord) -> int:
        return max(self.frame(word.start), self._get_shot_start(word))

    def _get_shot_start(self, word: TimedWord) -> int:
        shot = self.get_shot_index(word)
        return max(self.frame(self._cuts[shot - 1]), 0) if shot else 0


def _group_turns(results: TimelineResults, settings: Settings) -> list[list[list[TimedWord]]]:
    """Return runs of sentences that are known to have one speaker and one language."""
    turns: list[list[list[TimedWord]]] = []
    before = None
    for line in results.lines:
        if not (words := [word for word in line.words if word.end + settings.offset > 0]):
            continue
        if settings.subtitle_speakers and line.speaker not in (None, before and before.speaker):
            words[0] = replace(words[0], text=f"{line.speaker}: {words[0].text}")
        if not before or not _can_share_cue(before, line):
            turns.append([words])
        elif line.line_id and line.line_id == before.line_id:
            turns[-1][-1] += words
        elif line.speaker:
            turns[-1].append(words)
        else:  # without names, any sentence may be another speaker's
            turns.append([words])
        before = line
    return turns


def _can_share_cue(before: TimedLine, line: TimedLine) -> bool:
    is_same_voice = (before.speaker, before.language) == (line.speaker, line.language)
    return is_same_voice and line.start > before.end - 0.02


def _split_turn(
    turn: list[list[TimedWord]], before: TimedWord | None, after: TimedWord | None, rules: _Rules
) -> list[Words]:
    """Return the cheapest split of `turn` into cues. `before` and `after` limit its time."""
    words = [word for sentence in turn for word in sentence]
    sentence_starts = [not index for sentence in turn for index in range(len(sentence))]
    join_costs = [
        _compute_join_cost(*pair, sentence_starts[index], rules)
        for index, pair in enumerate(pairwise(words), 1)
    ]
    best: list[tuple[float, int]] = [(0, 0)]  # by word count: the cost, and the last cue's start
    for end in range(1, len(words) + 1):
        next_word, candidates = words[end] if end < len(words) else after, []
        for start in reversed(range(end)):
            cue_words = words[start:end]
            if len(cue_words) > 1 and not _is_within_limits(cue_words):
                break
            previous = words[start - 1] if start else before
            cost = best[start][0] + sum(join_costs[start : end - 1])
            candidates.append(
                (cost + _compute_cue_cost(cue_words, previous, next_word, rules), start)
            )
        best.append(min(candidates))
    phrases, end = [], len(words)
    while end:
        phrases.append(words[best[end][1] : end])
        end = best[end][1]
    return [*reversed(phrases)]


def _is_within_limits(words: Words) -> bool:
    is_brief = words[-1].end - words[0].start <= _OPTIONS.max_speech_seconds
    return is_brief and all(
        _measure_width(row) <= _OPTIONS.max_row_characters for row in wrap_words(words)
    )


def _compute_join_cost(
    before: TimedWord, word: TimedWord, starts_sentence: bool, rules: _Rules
) -> float:
    """Return the cost of keeping two words in one cue, minus the cost of separating them."""
    pause = word.start - before.end
    cost = _OPTIONS.long_pause_cost * (pause > _OPTIONS.max_pause_seconds)
    cost += _OPTIONS.cut_crossing_cost * (
        rules.get_shot_index(before) != rules.get_shot_index(word)
    )
    if starts_sentence:
        return cost + _OPTIONS.sentence_join_cost
    if before.text.endswith("."):  # inside a sentence, as after "Dr." and "am 3."
        return cost - _OPTIONS.abbreviation_break_cost
    return (
        cost
        + min(pause, 0.5)
        - (_OPTIONS.clause_break_cost if is_clause_end(before) else _OPTIONS.phrase_break_cost)
    )


def _compute_cue_cost(
    words: Words, before: TimedWord | None, next_word: TimedWord | None, rules: _Rules
) -> float:
    start, end = rules.compute_frames(
        words, rules.estimate_previous_end(before, words[0]), next_word
    )
    speed_ratio = rules.count_reading_frames(words) / (end - start)
    cost = 1 + 1 / len(words)  # cues of even length are best
    cost += _OPTIONS.short_cue_cost * (end - start < rules.min_frames)
    # The cost is per character; otherwise fast speech would cost less in fewer cues.
    return cost + (
        _OPTIONS.reading_speed_cost
        * min(speed_ratio, 3)
        * _measure_width(words)
        / (2 * _OPTIONS.max_row_characters)
        if speed_ratio > 1
        else 0
    )
