"""Timing from lips: word error, confidence, wrong transcripts, other languages and adaptation."""

import random
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.common import (
    WORK_DIRECTORY,
    compute_auc,
    find_distractor,
    load_test_recordings,
    probe_duration,
)
from otio_vfa import Settings
from otio_vfa.core.progress import ignore_progress
from otio_vfa.core.results import MIN_WORD_CONFIDENCE, ClipResult
from otio_vfa.core.settings import LIP_MODEL_PATHS
from otio_vfa.language.config import LANGUAGES
from otio_vfa.training.adapt import adapt
from otio_vfa.training.corpus import Recording, read_corpus
from otio_vfa.training.evaluate import (
    compute_boundary_errors,
    compute_metrics,
    evaluate_recordings,
    pair_words,
)
from otio_vfa.training.manifest import download_corpus
from otio_vfa.training.recording_analysis import analyse_recordings, label_recordings
from otio_vfa.training.schedules import SCHEDULES
from otio_vfa.training.train import TrainingConfig, train

SETTINGS = Settings(evidence="lips")
COLLECTIONS = "ted", "grid", "vlog"
_OUT_OF_SYNC_COLLECTION = (
    "vlog"  # its references follow the audio, so each clip's offset is removed
)


def analyse_lips(recordings: list[Recording], model: Path) -> list[ClipResult]:
    return analyse_recordings(recordings, replace(SETTINGS, model=model), ignore_progress)


def measure_word_error(model: Path) -> None:
    print("set | clips | word error ms | frames with the right word % | phone error ms")
    for name in COLLECTIONS:
        recordings = load_test_recordings(name)
        predictions = [result.words for result in analyse_lips(recordings, model)]
        metrics = compute_metrics(recordings, predictions, name == _OUT_OF_SYNC_COLLECTION)
        cells = metrics.clips, metrics.word_mae_ms, metrics.word_acc, metrics.phone_mae_ms
        print(name, *cells, sep=" | ")


def measure_mismatch_detection(model: Path) -> None:
    """Give each clip of `ted` its own text, and then the other text that is closest in length."""
    recordings, scores = load_test_recordings("ted"), []
    mismatched_recordings = [
        replace(recording, text=find_distractor(recording, recordings).text)
        for recording in recordings
    ]
    for label, inputs in (("own text", recordings), ("another text", mismatched_recordings)):
        results = analyse_lips(inputs, model)
        scores.append([min((line.match for line in item.lines), default=0) for item in results])
        confidences = np.array([word.confidence for result in results for word in result.words])
        word_count = sum(len((recording.text or "").split()) for recording in inputs)
        print(
            f"{label}: {np.mean(np.less(scores[-1], 0.5)):.0%} of texts are flagged or untimed;",
            f"of {word_count} words, {len(confidences) / word_count:.1%} are timed and",
            f"{(confidences >= MIN_WORD_CONFIDENCE).sum() / word_count:.1%} are not doubtful",
        )
    print("AUC", compute_auc(*scores))


def measure_confidence_calibration(model: Path) -> None:
    print("set, relative error of the most confident 80 %, mean confidence/fraction within 100 ms")
    for name in COLLECTIONS:
        recordings, rows = load_test_recordings(name), []
        results = analyse_lips(recordings, model)
        for recording, result in zip(recordings, results, strict=True):
            all_pairs = pair_words(recording, result.words)
            if pairs := [(reference, word) for reference, word in all_pairs if word]:
                errors = compute_boundary_errors(pairs)
                lag = np.median(errors) if name == _OUT_OF_SYNC_COLLECTION else 0
                word_errors = np.abs(errors - lag).mean(axis=1)
                rows += zip((word.confidence for _, word in pairs), word_errors, strict=True)
        confidences, errors = np.array(rows).T
        bin_masks = [
            (confidences >= low) & (confidences < high)
            for low, high in ((0, 0.5), (0.5, 0.8), (0.8, 0.95), (0.95, 2))
        ]
        cells = [
            f"{confidences[mask].mean():.2f}/{(errors[mask] < 0.1).mean():.2f} ({mask.sum()})"
            for mask in bin_masks
            if mask.any()
        ]
        confident_errors = errors[confidences >= np.percentile(confidences, 20)]
        print(name, f"{confident_errors.mean() / errors.mean():.2f}", *cells, sep=", ", flush=True)


def evaluate_other_languages(model: Path) -> None:
    """Compare times from lips with times from audio, less each clip's constant offset."""
    for language in LANGUAGES[1:]:
        recordings = [
            recording
            for recording in load_test_recordings("other-languages")
            if recording.language == language
        ]
        recordings = label_recordings(recordings, SETTINGS, ignore_progress)
        predictions = [result.words for result in analyse_lips(recordings, model)]
        metrics = compute_metrics(recordings, predictions, remove_lag=True)
        best_ms, *_, worst_ms = metrics.speaker_spread_ms
        print(
            f"{language} | {metrics.clips} clips | {metrics.word_mae_ms} ms | {best_ms} to {worst_ms}"
        )


def measure_learning_curve() -> None:
    """Print the word error on one speaker against the minutes of that speaker's training data.

    No shipped model was trained on this speaker. Every eighth clip is in the test set.
    """
    download_corpus(
        Path(__file__).with_name("speaker.tsv"), WORK_DIRECTORY / "speaker", ignore_progress
    )
    labelling_settings = replace(SETTINGS, whisper="openai/whisper-base")
    recordings = label_recordings(
        read_corpus(WORK_DIRECTORY / "speaker"), labelling_settings, ignore_progress
    )
    test_set = recordings[::8]
    training_set = [recording for recording in recordings if recording not in test_set]
    random.Random(0).shuffle(training_set)
    cumulative_minutes = (
        np.cumsum([probe_duration(recording.media) for recording in training_set]) / 60
    )

    def measure_error(model_path: Path) -> float:
        settings = replace(SETTINGS, model=model_path)
        return evaluate_recordings(test_set, settings, ignore_progress, remove_lag=True).word_mae_ms

    errors = {name: measure_error(path) for name, path in LIP_MODEL_PATHS.items()}
    print("minutes 0:", errors, flush=True)
    for minutes in (10, 2):
        subset, errors = training_set[: np.searchsorted(cumulative_minutes, minutes)], {}
        for name, initial_path in LIP_MODEL_PATHS.items():
            model_path = WORK_DIRECTORY / f"{name}-{minutes}.safetensors"
            result = adapt(
                subset, model_path, replace(SETTINGS, model=initial_path), ignore_progress
            )
            errors[name] = measure_error(model_path if result.calibration_summary else initial_path)
        # From random weights, with as many steps as adaptation takes.
        schedule = replace(SCHEDULES["small"], steps=60 * minutes, batch=8)
        # One speaker name per clip, because the validation set is selected by speaker.
        subset = [replace(recording, speaker=str(recording.media)) for recording in subset]
        model_path = WORK_DIRECTORY / "new.safetensors"
        train(subset, model_path, TrainingConfig("small", schedule, 0.2), SETTINGS, ignore_progress)
        print(f"minutes {minutes}:", errors | {"random": measure_error(model_path)}, flush=True)
