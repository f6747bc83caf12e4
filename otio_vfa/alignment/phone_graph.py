"""Frame-synchronous Viterbi decoding of a graph of phone states.

The graph has one extra state for unscripted speech. From it a path may enter the text at any
word, at a cost that grows with the distance from the word at which it left.
"""

from dataclasses import dataclass, replace

import numpy as np

from otio_vfa.alignment.options import PauseOptions, UnorderedOptions
from otio_vfa.alignment.pooling import PAUSE_BETWEEN_LINES, PAUSE_IN_LINE, PooledScores
from otio_vfa.alignment.script_index import ScriptIndex
from otio_vfa.alignment.states import find_runs
from otio_vfa.alignment.trellis import LOG_ZERO
from otio_vfa.alignment.windows import Window, WordSpan
from otio_vfa.language.segmentation import Word

_UNSCRIPTED_STATE = -1  # the last state
_NO_PRONUNCIATION = -1


def decode_phone_graph(
    pooled: PooledScores,
    window: Window,
    index: ScriptIndex,
    word_indices: np.ndarray,
    options: UnorderedOptions,
) -> list[WordSpan]:
    """Find the best path through a set of candidate words.

    Args:
        pooled: Pooled scores of `window`.
        window: Gives the expected word. Unless it is the last, the path may end inside a word.
        index: The text.
        word_indices: (words,) indices of the candidates in the text, ascending and not empty.
        options: Decoder parameters.

    Returns:
        The path's words in time order, in pooled frames from the window's start.
    """
    graph = _PhoneGraph.from_words(index, word_indices, options.pause)
    states = _GraphDecoder(graph, window.expected_index, options).decode(pooled, window.is_last)
    return graph.get_word_spans(states)


@dataclass(frozen=True)
class _PhoneGraph:
    """One state per phone of each pronunciation, and one for the pause after each word."""

    word_indices: np.ndarray  # (words,) in the text
    pause_costs: np.ndarray  # (words,)
    starts_line: np.ndarray  # (words,)
    ends_line: np.ndarray  # (words,)
    score_columns: np.ndarray  # (states,)
    pronunciations: list[tuple[int, Word]]  # each with an index into `word_indices`
    state_pronunciations: np.ndarray  # (states,) indices into `pronunciations`
    first_states: np.ndarray  # (pronunciations,)
    last_states: np.ndarray  # (max pronunciations per word, words), padded with the first row
    pause_states: np.ndarray  # (words,)

    @classmethod
    def from_words(
        cls, index: ScriptIndex, word_indices: np.ndarray, pause: PauseOptions
    ) -> "_PhoneGraph":
        words = [index.words[word_index] for word_index in word_indices]
        ends_line = index.starts_line[word_indices + 1]
        columns: list[int] = []
        pronunciations: list[tuple[int, Word]] = []
        last_states: list[list[int]] = []
        state_pronunciations, first_states, pause_states = [], [], []
        for candidate_index, word in enumerate(words):
            last_states.append([])
            alternatives = (
                replace(word, phones=phones) for phones in word.alternative_pronunciations
            )
            for pronunciation in (word, *alternatives):
                first_states.append(len(columns))
                columns += [phone.class_id for phone in pronunciation.phones]
                state_pronunciations += [len(pronunciations)] * len(pronunciation.phones)
                pronunciations.append((candidate_index, pronunciation))
                last_states[-1].append(len(columns) - 1)
            pause_states.append(len(columns))
            columns.append(PAUSE_BETWEEN_LINES if ends_line[candidate_index] else PAUSE_IN_LINE)
            state_pronunciations.append(_NO_PRONUNCIATION)
        row_count = max(map(len, last_states))
        padded = [states + states[:1] * (row_count - len(states)) for states in last_states]
        return cls(
            word_indices=word_indices,
            pause_costs=np.array(list(map(pause.get_cost_after, words)), np.float32) * ~ends_line,
            starts_line=index.starts_line[word_indices],
            ends_line=ends_line,
            score_columns=np.array([*columns, PAUSE_BETWEEN_LINES]),
            pronunciations=pronunciations,
            state_pronunciations=np.array([*state_pronunciations, _NO_PRONUNCIATION]),
            first_states=np.array(first_states),
            last_states=np.array(padded).T,
            pause_states=np.array(pause_states),
        )

    def get_word_spans(self, states: list[int]) -> list[WordSpan]:
        """Convert `states`, one per pooled frame, to words."""
        spans = []
        pronunciation_indices = self.state_pronunciations[states]
        for run in find_runs(pronunciation_indices):
            if (pronunciation_index := pronunciation_indices[run.start]) != _NO_PRONUNCIATION:
                candidate_index, word = self.pronunciations[pronunciation_index]
                word_index = int(self.word_indices[candidate_index])
                spans.append(WordSpan(word_index, word, run.start, run.stop))
        return spans


class _GraphDecoder:
    """The state of one Viterbi pass. Starting at the word `expected_index` has no jump cost."""

    def __init__(self, graph: _PhoneGraph, expected_index: int, options: UnorderedOptions) -> None:
        self._graph, self._options = graph, options
        self._is_expected = graph.word_indices == expected_index
        self._states = np.arange(len(graph.score_columns), dtype=np.int32)
        self._scores = np.full(len(self._states), LOG_ZERO)
        self._scores[_UNSCRIPTED_STATE] = 0
        self._pronunciation_words = np.array([index for index, _ in graph.pronunciations])
        self._previous_words = np.arange(len(graph.word_indices)) - 1
        # Consecutive candidates are connected only if they are adjacent in the text.
        self._adjacency_scores = LOG_ZERO * (np.diff(graph.word_indices, prepend=-2) != 1)
        self._entry_costs = np.float32(options.mid_line_cost_nats) * ~graph.starts_line
        self._exit_costs = np.float32(options.mid_line_cost_nats) * ~graph.ends_line
        self._jump_costs = self._compute_jump_costs(expected_index)
        self._backpointers: list[np.ndarray] = []

    def decode(self, pooled: PooledScores, must_end_word: bool) -> list[int]:
        """Return the best state per pooled frame. Call this once per instance."""
        for frame, frame_scores in enumerate(pooled.scores):
            self._apply_transitions(pooled, frame)
            self._scores += frame_scores.take(self._graph.score_columns)
        final_state = int(self._scores.argmax())
        if must_end_word:
            self._apply_transitions(pooled, len(pooled.scores))
            final_state = int(self._backpointers.pop()[_UNSCRIPTED_STATE])
        states = [final_state]
        for backpointers in self._backpointers[:0:-1]:
            states.append(int(backpointers[states[-1]]))
        return states[::-1]

    def _apply_transitions(self, pooled: PooledScores, boundary: int) -> None:
        """Take the best transition into each state at `boundary`, and store its backpointer."""
        graph, scores, is_cut = self._graph, self._scores, pooled.is_cut[boundary]
        stop_cost, start_cost = pooled.stop_costs[boundary], pooled.start_costs[boundary]
        end_states = graph.last_states[0]
        for alternatives in graph.last_states[1:]:
            is_better = scores[alternatives] > scores[end_states]
            end_states = np.where(is_better, alternatives, end_states)
        end_scores, pause_scores = scores[end_states], scores[graph.pause_states] - start_cost

        # A word is entered from the previous word, or by a jump from unscripted speech.
        continue_scores = np.maximum(end_scores, pause_scores)[self._previous_words]
        continue_scores += self._adjacency_scores
        continue_sources = np.where(end_scores >= pause_scores, end_states, graph.pause_states)
        jump_scores = scores[_UNSCRIPTED_STATE] - start_cost - self._jump_costs
        jump_scores -= 0 if is_cut else self._entry_costs
        if not scores[_UNSCRIPTED_STATE]:  # no word has been decoded in this window
            jump_scores[self._is_expected] = -start_cost
        entry_scores = np.maximum(continue_scores, jump_scores)
        entry_sources = np.where(
            continue_scores >= jump_scores,
            continue_sources[self._previous_words],
            _UNSCRIPTED_STATE,
        )
        exit_scores = end_scores if is_cut else end_scores - self._exit_costs - stop_cost
        exit_word = exit_scores.argmax()

        new_scores, sources = np.append(LOG_ZERO, scores[:-1]), self._states - 1
        new_scores[graph.first_states] = entry_scores[self._pronunciation_words]
        sources[graph.first_states] = entry_sources[self._pronunciation_words]
        new_scores[graph.pause_states] = end_scores - graph.pause_costs - stop_cost
        sources[graph.pause_states] = end_states
        new_scores[_UNSCRIPTED_STATE] = exit_scores[exit_word]
        sources[_UNSCRIPTED_STATE] = end_states[exit_word]
        if exit_scores[exit_word] > scores[_UNSCRIPTED_STATE]:
            self._jump_costs = self._compute_jump_costs(graph.word_indices[exit_word] + 1)
        self._backpointers.append(np.where(new_scores > scores, sources, self._states))
        self._scores = np.maximum(new_scores, scores)

    def _compute_jump_costs(self, expected_index: int) -> np.ndarray:
        """Return the cost (words,) of entering each candidate instead of word `expected_index`."""
        options = self._options
        distances = np.abs(self._graph.word_indices - expected_index).astype(np.float32)
        return options.jump_cost_nats + options.jump_cost_nats_per_log_word * np.log1p(distances)
