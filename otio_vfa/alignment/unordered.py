"""Coarse alignment of words that are spoken in any order and any number of times.

This decoder has no duration model, so it needs stronger evidence than `align_coarse`, and its
boundaries are less accurate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from otio_vfa.alignment.coarse import CoarseWordAlignment
from otio_vfa.alignment.options import DEFAULT_UNORDERED_OPTIONS, UnorderedOptions
from otio_vfa.alignment.phone_graph import decode_phone_graph
from otio_vfa.alignment.pooling import PooledScores, pool_scores
from otio_vfa.alignment.scores import ScoreSource
from otio_vfa.alignment.script_index import ScriptIndex
from otio_vfa.alignment.windows import Window, WordSpan, decode_in_windows, find_unaligned_speech


@dataclass(frozen=True)
class CutPoints:
    """The edit points of an input that was concatenated from several clips.

    Attributes:
        cuts: Frames, in ascending order, at which speech may start or stop inside a line.
        handles: Frame ranges that are only context, so their scores are weighted down.
    """

    cuts: Sequence[int] = ()
    handles: Sequence[tuple[int, int]] = ()


def align_unordered(
    source: ScoreSource,
    frame_count: int,
    index: ScriptIndex,
    splices: CutPoints,
    options: UnorderedOptions = DEFAULT_UNORDERED_OPTIONS,
) -> list[CoarseWordAlignment]:
    """Find the words of a text that score higher than unscripted speech, in any order.

    Args:
        source: Scores of the input.
        frame_count: Length of the input.
        index: The text.
        splices: Cuts and handles of the input.
        options: Decoder parameters.

    Returns:
        The spoken words in time order. A repeated word occurs once per repetition.
    """
    decode_window = partial(_decode_window, index=index, splices=splices, options=options)
    spans = decode_in_windows(source, frame_count, decode_window, options.window)
    return [
        CoarseWordAlignment(*index.word_positions[word_index], word, start, end)
        for word_index, word, start, end in spans
    ]


def _decode_window(
    window: Window, index: ScriptIndex, splices: CutPoints, options: UnorderedOptions
) -> list[WordSpan]:
    """Decode the words near the expected one, and retrieve more only for unaligned speech."""
    pooled = pool_scores(window, splices.cuts, splices.handles, options)
    if not pooled.is_speech.any():
        return []
    word_indices = index.get_nearby_words(window.expected_index, options.retrieval)
    spans = decode_phone_graph(pooled, window, index, word_indices, options)
    if len(word_indices) < len(index.words) and len(query := _build_query(pooled, spans, options)):
        word_indices = np.union1d(word_indices, index.retrieve_words(query, options.retrieval))
        spans = decode_phone_graph(pooled, window, index, word_indices, options)
    pool_size, frame_count = options.pool_size_frames, len(window.scores)
    return [
        WordSpan(word_index, word, pool_size * start, min(pool_size * end, frame_count))
        for word_index, word, start, end in spans
    ]


def _build_query(
    pooled: PooledScores, spans: list[WordSpan], options: UnorderedOptions
) -> np.ndarray:
    """Return the rows of `pooled.scores` in and around speech outside `spans`; possibly none."""
    is_unaligned = find_unaligned_speech(pooled.is_speech, spans)
    if is_unaligned.sum() < options.min_unaligned_speech_pooled_frames:
        return pooled.scores[:0]
    radius = options.query_radius_pooled_frames
    counts = np.convolve(is_unaligned, np.ones(2 * radius + 1))[radius : radius + len(is_unaligned)]
    return pooled.scores[pooled.is_speech & (counts > radius / 4)]
