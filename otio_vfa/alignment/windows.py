"""The windowed driver, which runs a Viterbi decoder over a long input in bounded memory."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from otio_vfa.alignment.options import WindowOptions
from otio_vfa.alignment.scores import ScoreSource
from otio_vfa.language.segmentation import Word


class WordSpan(NamedTuple):
    """One word of a decoded path."""

    word_index: int  # in the whole text
    word: Word  # with the decoded pronunciation
    start_frame: int
    end_frame: int


@dataclass(frozen=True)
class Window:
    """The input of one decoder call."""

    scores: np.ndarray  # (frames, COLUMNS)
    start_frame: int  # in the whole input
    is_last: bool
    expected_index: int  # of the word after the last committed word; 0 if there is none


def decode_in_windows(
    source: ScoreSource,
    frame_count: int,
    decode_window: Callable[[Window], Iterable[WordSpan]],
    options: WindowOptions,
    stop_index: int | None = None,
) -> list[WordSpan]:
    """Decode overlapping windows and concatenate their paths.

    Words that start before a window's overlap are committed. The others lack right context, so
    the next window decodes them again. It starts at the overlap or after the last committed
    word, whichever is later.

    Args:
        source: Scores of the input.
        frame_count: Length of the input.
        decode_window: Returns a window's words in time order, in frames from the window's start.
        options: Window length and overlap.
        stop_index: Decoding ends early when the expected word index reaches this value.

    Returns:
        The committed words in time order, in frames from the start of the input.
    """
    committed: list[WordSpan] = []
    window_start = expected_index = 0
    while window_start < frame_count and (stop_index is None or expected_index < stop_index):
        window_end = min(window_start + options.length_frames, frame_count)
        is_last = window_end == frame_count
        window = Window(source(window_start, window_end), window_start, is_last, expected_index)
        next_start = commit_end = window_end if is_last else window_end - options.overlap_frames
        for word_index, word, start, end in decode_window(window):
            span = WordSpan(word_index, word, window_start + start, window_start + end)
            if span.start_frame >= commit_end:
                break
            committed.append(span)
            expected_index, next_start = word_index + 1, max(next_start, span.end_frame)
        window_start = next_start
    return committed


def find_unaligned_speech(is_speech: np.ndarray, spans: Iterable[WordSpan]) -> np.ndarray:
    """Return a copy of the mask `is_speech` (frames,) that is false inside `spans`."""
    is_unaligned = is_speech.copy()
    for span in spans:
        is_unaligned[span.start_frame : span.end_frame] = False
    return is_unaligned
