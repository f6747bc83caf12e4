"""Coarse alignment of words that are spoken in text order, in time linear in the input length.

This is a semi-Markov Viterbi decoder with a duration distribution per phone. Pauses may contain
unscripted speech and unspoken lines are skipped, so neither shifts the adjacent words.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from otio_vfa.alignment.durations import DurationModel, PhoneModel
from otio_vfa.alignment.options import DEFAULT_COARSE_OPTIONS, CoarseOptions
from otio_vfa.alignment.scores import UNSCRIPTED, ScoreSource
from otio_vfa.alignment.trellis import LOG_ZERO, Trellis
from otio_vfa.alignment.windows import Window, WordSpan, decode_in_windows, find_unaligned_speech
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.language.phones import MAX_WORDS_PER_SECOND, SILENCE
from otio_vfa.language.segmentation import Line, Word


@dataclass(frozen=True, slots=True)
class CoarseWordAlignment:
    """The coarse alignment of one word.

    Attributes:
        line: Index of the word's line in the text.
        index: Index of the word in its line.
        word: The word, with the decoded pronunciation.
        start: First frame of the word.
        end: Frame after the word's last.
    """

    line_index: int
    index_in_line: int
    word: Word
    start_frame: int
    end_frame: int


@dataclass(frozen=True, slots=True)
class _WordModel:
    line_index: int
    index_in_line: int
    word: Word
    phones: list[PhoneModel]
    hint_seconds: float | None  # the cue's start time, on its first word only
    skip_cost: float


class _WordScores(NamedTuple):
    """Forward scores (boundaries,) at three points of one word."""

    at_start: np.ndarray
    at_end: np.ndarray
    at_next_word: np.ndarray  # after an optional pause, or after skipping the line


@dataclass(frozen=True)
class _Path:
    score: float
    spans: list[WordSpan]


def align_coarse(
    source: ScoreSource,
    frame_count: int,
    lines: Sequence[Line],
    durations: DurationModel,
    is_excerpt: bool,
    options: CoarseOptions = DEFAULT_COARSE_OPTIONS,
) -> list[CoarseWordAlignment]:
    """Find which words of a text are spoken, and their approximate frames.

    Args:
        source: Scores of the input.
        frame_count: Length of the input.
        lines: The text. Cue start times, in seconds from frame 0, are used as hints.
        durations: Phone duration model.
        is_excerpt: Whether the speech may start and end at any word of the text.
        options: Decoder parameters.

    Returns:
        The spoken words, in both text order and time order.
    """
    models = _build_word_models(lines, durations, options)
    decode_window = partial(_decode_window, models=models, is_excerpt=is_excerpt, options=options)
    spans = decode_in_windows(source, frame_count, decode_window, options.window, len(models))
    return [
        CoarseWordAlignment(
            models[word_index].line_index, models[word_index].index_in_line, word, start, end
        )
        for word_index, word, start, end in spans
    ]


def _build_word_models(
    lines: Sequence[Line], durations: DurationModel, options: CoarseOptions
) -> list[_WordModel]:
    models = []
    for line_index, line in enumerate(lines):
        starts_cue = line_index == 0 or lines[line_index - 1].cue is not line.cue
        for index, word in enumerate(line.words):
            phones = durations.build_phone_models(word, options.duration)
            hint_seconds = line.cue.start if starts_cue and index == 0 else None
            skip_cost = options.skip_word_cost_nats + options.skip_line_cost_nats * (index == 0)
            models.append(_WordModel(line_index, index, word, phones, hint_seconds, skip_cost))
    return models


def _decode_window(
    window: Window, models: list[_WordModel], is_excerpt: bool, options: CoarseOptions
) -> list[WordSpan]:
    """Decode from the expected word, and search later text if much speech remains unaligned."""
    trellis = Trellis.from_scores(window.scores)
    decoder = _SemiMarkovDecoder(trellis, window.start_frame / FEATURE_RATE, models, options)
    max_word_count = (
        options.candidate_margin_words + MAX_WORDS_PER_SECOND * len(window.scores) // FEATURE_RATE
    )
    if is_excerpt and window.expected_index == 0:
        return decoder.decode_excerpt(0, len(models), max_word_count).spans
    end_index = window.expected_index + max_word_count
    includes_last_word = end_index >= len(models)
    must_finish = window.is_last and includes_last_word and not is_excerpt
    path = decoder.decode_range(
        window.expected_index, end_index, free_start=False, free_end=not must_finish
    )
    if includes_last_word:
        return path.spans
    is_speech = window.scores[:, UNSCRIPTED] > window.scores[:, SILENCE]
    if find_unaligned_speech(is_speech, path.spans).sum() <= options.max_unaligned_speech_frames:
        return path.spans
    next_index = path.spans[-1].word_index + 1 if path.spans else window.expected_index
    jump = decoder.decode_excerpt(next_index, next_index + options.max_jump_words, max_word_count)
    return _merge_jump(path, jump, options.jump_cost_nats)


def _merge_jump(path: _Path, jump: _Path, jump_cost: float) -> list[WordSpan]:
    """Replace the end of `path` with `jump` if the estimated gain exceeds `jump_cost`."""
    if jump.score < jump_cost or not jump.spans:
        return path.spans
    prefix = [span for span in path.spans if span.end_frame <= jump.spans[0].start_frame]
    replaced_score = path.score * (1 - len(prefix) / max(len(path.spans), 1))
    return prefix + jump.spans if jump.score > replaced_score + jump_cost else path.spans


@dataclass(frozen=True)
class _SemiMarkovDecoder:
    """Viterbi decoding of one window against ranges of `models`."""

    trellis: Trellis
    start_seconds: float  # of the window, on the time axis of the hints
    models: list[_WordModel]
    options: CoarseOptions

    def decode_excerpt(self, start_index: int, end_index: int, max_word_count: int) -> _Path:
        """Return the best path of at most `max_word_count` words anywhere in the range."""
        models = self.models[start_index:end_index]
        if len(models) > max_word_count:
            # This pass stores only final scores, so memory does not grow with the text.
            final_scores = [
                scores.at_next_word[-1] for scores in self._run_forward(models, free_start=True)
            ]
            end_index = start_index + int(np.argmax(final_scores)) + 1
            start_index = max(start_index, end_index - max_word_count)
        return self.decode_range(start_index, end_index, free_start=True, free_end=True)

    def decode_range(
        self, start_index: int, end_index: int, *, free_start: bool, free_end: bool
    ) -> _Path:
        """Return the best path through the range. A free start or end may be at any word."""
        trellis, pause = self.trellis, self.options.pause
        models = self.models[start_index:end_index]
        word_scores = list(self._run_forward(models, free_start))
        final_scores = [0.0, *(float(scores.at_next_word[-1]) for scores in word_scores)]
        word_count = int(np.argmax(final_scores)) if free_end else len(models)
        path_score, boundary, spans = final_scores[word_count], trellis.boundary_count - 1, []
        while word_count:
            model = models[word_count - 1]
            at_start, at_end, at_next_word = word_scores[word_count - 1]
            if free_start and at_next_word[boundary] <= 0:
                break
            after_pause = self._append_pause(at_end, model.word)
            if at_next_word[boundary] > after_pause[boundary]:  # the line was skipped
                word_count = next(
                    i for i, earlier in enumerate(models) if earlier.line_index == model.line_index
                )
                continue
            if at_next_word[boundary] > at_end[boundary]:  # a pause follows the word
                latest_end = boundary - pause.min_duration_frames
                boundary = int((at_end + trellis.change_scores)[: latest_end + 1].argmax())
            start_frame = self._backtrack_word(model, at_start, boundary)
            spans.append(WordSpan(start_index + word_count - 1, model.word, start_frame, boundary))
            word_count, boundary = word_count - 1, start_frame
        return _Path(path_score, spans[::-1])

    def _run_forward(self, models: list[_WordModel], free_start: bool) -> Iterator[_WordScores]:
        """Yield the forward scores of each of `models`."""
        trellis = self.trellis
        skip_scores = at_next_word = np.zeros_like(trellis.change_scores)
        for model, next_model in zip(models, [*models[1:], None], strict=True):
            at_start = at_next_word
            if model.hint_seconds is not None:
                at_start = at_start - self._compute_hint_costs(model.hint_seconds)
            at_end = at_start
            for phone in model.phones:
                at_end = trellis.append_phone_max(at_end, phone)
            at_next_word = self._append_pause(at_end, model.word)
            at_next_word = np.maximum(at_next_word, 0 if free_start else LOG_ZERO)
            skip_scores = skip_scores - model.skip_cost
            if next_model is None or next_model.line_index != model.line_index:
                skip_scores = at_next_word = np.maximum(at_next_word, skip_scores)
            yield _WordScores(at_start, at_end, at_next_word)

    def _append_pause(self, at_end: np.ndarray, word: Word) -> np.ndarray:
        pause = self.options.pause
        pause_scores = self.trellis.append_pause(
            at_end, pause.get_cost_after(word), pause.min_duration_frames, np.maximum
        )
        return np.maximum(at_end, pause_scores)

    def _compute_hint_costs(self, hint_seconds: float) -> np.ndarray:
        """Return the cost (boundaries,) of starting a cue that is expected at `hint_seconds`."""
        options = self.options
        boundaries = np.arange(self.trellis.boundary_count, dtype=np.float32)
        times = self.start_seconds + boundaries / FEATURE_RATE
        excess = np.abs(times - hint_seconds) - options.hint_tolerance_seconds
        return np.clip(options.hint_cost_nats_per_second * excess, 0, options.max_hint_cost_nats)

    def _backtrack_word(self, model: _WordModel, at_start: np.ndarray, end_frame: int) -> int:
        """Return the start frame of the best path through `model` that ends at `end_frame`."""
        # Recomputing one word's band is cheaper than storing backpointers for every phone.
        max_frames = sum(len(phone.duration_log_weights) for phone in model.phones)
        band = slice(max(end_frame - max_frames, 0), end_frame + 1)
        trellis, phone_scores = self.trellis.crop(band), [at_start[band]]
        for phone in model.phones[:-1]:
            phone_scores.append(trellis.append_phone_max(phone_scores[-1], phone))
        boundary = end_frame - band.start
        for forward_scores, phone in zip(phone_scores[::-1], model.phones[::-1], strict=True):
            candidates = trellis.score_durations(forward_scores + trellis.change_scores, phone)
            boundary -= len(candidates) - int(candidates[:, boundary].argmax())
        return band.start + boundary
