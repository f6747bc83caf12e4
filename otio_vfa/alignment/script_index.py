"""Retrieval of candidate words from a long text, which bounds the size of the decoding graph."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from otio_vfa.alignment.options import RetrievalOptions
from otio_vfa.language.segmentation import Line


class ScriptIndex:
    """The words of `lines`, addressed by their index in the whole text.

    Attributes:
        words: All words in text order.
        word_positions: For each word, the index of its line and its index in that line.
        starts_line: (words + 1,) mask of the words that start a line; the last item is true.
        line_starts: Index of each line's first word, followed by the word count.
    """

    def __init__(self, lines: Sequence[Line]) -> None:
        self.words = [word for line in lines for word in line.words]
        self.word_positions = [
            (line_index, index)
            for line_index, line in enumerate(lines)
            for index in range(len(line.words))
        ]
        self.starts_line = np.array([*(index == 0 for _, index in self.word_positions), True])
        self.line_starts: list[int] = np.flatnonzero(self.starts_line).tolist()

    def get_nearby_words(self, expected_index: int, options: RetrievalOptions) -> np.ndarray:
        """Return consecutive word indices around `expected_index`, shifted to lie in the text."""
        count = options.lookbehind_words + options.lookahead_words
        start = max(min(expected_index - options.lookbehind_words, len(self.words) - count), 0)
        return np.arange(start, min(start + count, len(self.words)))

    def retrieve_words(self, query: np.ndarray, options: RetrievalOptions) -> np.ndarray:
        """Find words whose phones match some speech.

        This is a Viterbi pass without pauses or backtracking that may start at any phone.

        Args:
            query: Pooled scores (pooled frames, COLUMNS) of the speech; not empty.
            options: Retrieval parameters.

        Returns:
            Word indices, unsorted and with duplicates.
        """
        class_ids, word_indices = self._phone_arrays
        path_scores, entry_scores = np.zeros((2, len(class_ids)), np.float32)
        candidates = []
        for remaining_count, frame_scores in zip(range(len(query))[::-1], query, strict=True):
            np.maximum(path_scores[1:], path_scores[:-1], out=entry_scores[1:])
            entry_scores *= options.decay_per_pooled_frame
            np.add(entry_scores, frame_scores.take(class_ids, mode="wrap"), out=path_scores)
            if remaining_count % options.hop_pooled_frames == 0:
                unsuppressed_scores = path_scores.copy()
                for _ in range(options.paths_per_hop):
                    peak = int(unsuppressed_scores.argmax())
                    start = max(peak - options.lookbehind_phones, 0)
                    phone_range = slice(start, peak + options.lookahead_phones)
                    candidates.append(word_indices[phone_range])
                    unsuppressed_scores[phone_range] = -np.inf
        return np.concatenate(candidates)

    @cached_property
    def _phone_arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The class ID (phones,) and the word index (phones,) of every phone in the text."""
        class_ids = np.array([phone.class_id for word in self.words for phone in word.phones])
        phone_counts = [len(word.phones) for word in self.words]
        return class_ids, np.arange(len(self.words)).repeat(phone_counts)
