"""Timing error against reference words, as the VFA paper reports it: per clip, then averaged."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Annotated

import numpy as np

from otio_vfa.core.errors import InputError
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.rates import VIDEO_FRAME_RATE
from otio_vfa.core.schema import JsonKey
from otio_vfa.core.settings import Settings
from otio_vfa.core.timings import TimedPhone, TimedWord
from otio_vfa.language.normalization import normalize_word
from otio_vfa.training.corpus import Recording
from otio_vfa.training.recording_analysis import (
    analyse_recordings,
    get_video_range,
    label_recordings,
)

MISSING_WORD_ERROR_SECONDS = 1.0  # the error that the metric defines for an untimed word

type _TimedUnit = TimedWord | TimedPhone
type _UnitPair = tuple[_TimedUnit, _TimedUnit]  # reference and prediction


@dataclass(frozen=True)
class EvaluationMetrics:
    """Mean absolute errors of start and end times, and accuracies in percent of video frames."""

    clips: Annotated[int, JsonKey.CLIPS]
    word_mae_ms: Annotated[float, JsonKey.WORD_ERROR_MS]
    word_acc: Annotated[float, JsonKey.WORD_ACCURACY]
    # over words with as many phones as the reference; None without any
    phone_mae_ms: Annotated[float | None, JsonKey.PHONE_ERROR_MS]
    phone_acc: Annotated[float | None, JsonKey.PHONE_ACCURACY]
    speakers: Annotated[int, JsonKey.SPEAKERS]
    # per-speaker word error: minimum, quartiles, maximum
    speaker_spread_ms: Annotated[tuple[float, ...], JsonKey.SPEAKER_SPREAD_MS]


def evaluate_recordings(
    recordings: Sequence[Recording],
    settings: Settings,
    progress: ProgressCallback,
    remove_lag: bool = False,
) -> EvaluationMetrics:
    """Align the text of `recordings`, and return the metrics against their reference words.

    `remove_lag` subtracts a constant offset per clip, for references from audio that is out of sync.

    Raises:
        InputError: No recording has both text and reference times.
    """
    if not (scorable_recordings := list(filter(is_scorable, recordings))):
        raise InputError("None of these recordings has both text and reference word times.")
    results = analyse_recordings(scorable_recordings, settings, progress)
    return compute_metrics(scorable_recordings, [result.words for result in results], remove_lag)


def is_scorable(recording: Recording) -> bool:
    """Return whether `recording` has text and at least one trusted reference word."""
    return bool(recording.text) and any(word.confidence for word in recording.words)


def evaluate_collections(
    recordings: Sequence[Recording],
    settings: Settings,
    progress: ProgressCallback,
    remove_lag: bool,
) -> Iterator[tuple[str, EvaluationMetrics | None]]:
    """Yield each collection's name and metrics, which are None if it has no reference times."""
    uses_lips = settings.evidence == "lips"
    recordings = [recording for recording in recordings if not uses_lips or recording.has_video]
    for name in dict.fromkeys(recording.collection for recording in recordings):
        collection = [recording for recording in recordings if recording.collection == name]
        if uses_lips:  # an alignment to the audio can serve as the reference
            collection = label_recordings(collection, settings, progress)
        if any(map(is_scorable, collection)):
            yield name, evaluate_recordings(collection, settings, progress, remove_lag)
        else:
            yield name, None


def compute_metrics(
    recordings: Sequence[Recording],
    predictions: Sequence[Sequence[TimedWord]],
    remove_lag: bool = False,
) -> EvaluationMetrics:
    """Return the metrics of `predictions`, which has the aligned words of each of `recordings`.

    Raises:
        InputError: No reference word occurs in its recording's text.
    """
    clip_metrics = [
        _compute_clip_metrics(recording, words, remove_lag)
        for recording, words in zip(recordings, predictions, strict=True)
    ]
    columns = np.array([row for row in clip_metrics if row], float).reshape(-1, 4).T
    word_mae, word_accuracy, phone_mae, phone_accuracy = (
        round(float(values.mean()), 1) if len(values := column[~np.isnan(column)]) else None
        for column in columns
    )
    if word_mae is None or word_accuracy is None:
        raise InputError("No reference word is spelled as in its recording's text.")
    errors_by_speaker: dict[str, list[float]] = defaultdict(list)
    for recording, row in zip(recordings, clip_metrics, strict=True):
        errors_by_speaker[recording.speaker] += row[:1]
    speaker_errors = [np.mean(errors) for errors in errors_by_speaker.values() if errors]
    return EvaluationMetrics(
        clips=columns.shape[1],
        word_mae_ms=word_mae,
        word_acc=word_accuracy,
        phone_mae_ms=phone_mae,
        phone_acc=phone_accuracy,
        speakers=len(speaker_errors),
        speaker_spread_ms=tuple(
            np.percentile(speaker_errors, [0, 25, 50, 75, 100]).round(1).tolist()
        ),
    )


def pair_words(
    recording: Recording, predicted_words: Sequence[TimedWord]
) -> list[tuple[TimedWord, TimedWord | None]]:
    """Return each trusted reference word with its prediction, or with None if it is untimed.

    Reference words that `recording.text` spells differently are omitted.
    """
    reference_tokens, predicted_tokens = (
        [normalize_word(word.text) for word in words]
        for words in (recording.words, predicted_words)
    )
    matcher = SequenceMatcher(None, reference_tokens, predicted_tokens, autojunk=False)
    prediction_by_index = {
        reference_start + offset: predicted_words[predicted_start + offset]
        for reference_start, predicted_start, size in matcher.get_matching_blocks()
        for offset in range(size)
    }
    text_tokens = {normalize_word(token) for token in (recording.text or "").split()}
    return [
        (word, prediction_by_index.get(index))
        for index, word in enumerate(recording.words)
        if word.confidence and reference_tokens[index] in text_tokens
    ]


def compute_boundary_errors(pairs: Sequence[_UnitPair]) -> np.ndarray:
    """Return the (pairs, 2) signed errors of start and end in seconds, prediction minus reference."""
    return np.array(
        [
            (predicted.start - reference.start, predicted.end - reference.end)
            for reference, predicted in pairs
        ]
    ).reshape(-1, 2)


def _compute_clip_metrics(
    recording: Recording, predicted_words: Sequence[TimedWord], remove_lag: bool
) -> list[float]:
    """Return word error, word accuracy, phone error and phone accuracy, or [] without any pair."""
    all_pairs = pair_words(recording, predicted_words)
    if not all_pairs:
        return []
    word_pairs = [(reference, predicted) for reference, predicted in all_pairs if predicted]
    word_errors = compute_boundary_errors(word_pairs).ravel()
    lag = float(np.median(word_errors)) if word_pairs and remove_lag else 0.0
    phone_pairs = [
        pair
        for reference, predicted in word_pairs
        if len(reference.phones) == len(predicted.phones)
        for pair in zip(reference.phones, predicted.phones, strict=True)
    ]
    video_range = get_video_range(recording)
    times = float(video_range.start) + (np.arange(video_range.frame_count) + 0.5) / VIDEO_FRAME_RATE
    is_pause = ~_mask_frames(recording.words, times).any(axis=0)
    is_predicted_pause = ~_mask_frames(predicted_words, times + lag).any(axis=0)
    correct_pause_count = (is_pause & is_predicted_pause & bool(predicted_words)).sum()

    def compute_accuracy(pairs: Sequence[_UnitPair], references: Sequence[_TimedUnit]) -> float:
        is_correct = _mask_frames([reference for reference, _ in pairs], times)
        is_correct &= _mask_frames([predicted for _, predicted in pairs], times + lag)
        frame_count = is_pause.sum() + _mask_frames(references, times).sum()
        return float(100 * (is_correct.sum() + correct_pause_count) / max(frame_count, 1))

    missing_errors = [MISSING_WORD_ERROR_SECONDS] * 2 * (len(all_pairs) - len(word_pairs))
    word_metrics = [
        1000 * float(np.mean([*np.abs(word_errors - lag), *missing_errors])),
        compute_accuracy(word_pairs, [reference for reference, _ in all_pairs]),
    ]
    if not phone_pairs:
        return [*word_metrics, np.nan, np.nan]
    return [
        *word_metrics,
        1000 * float(np.abs(compute_boundary_errors(phone_pairs) - lag).mean()),
        compute_accuracy(phone_pairs, [reference for reference, _ in phone_pairs]),
    ]


def _mask_frames(units: Sequence[_TimedUnit], times: np.ndarray) -> np.ndarray:
    """Return a (units, times) mask of the `times` that each unit contains."""
    boundaries = np.array([(unit.start, unit.end) for unit in units]).reshape(-1, 2)
    return (boundaries[:, :1] <= times) & (times < boundaries[:, 1:])
