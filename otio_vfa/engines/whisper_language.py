"""Spoken language identification by Whisper. Import this module only when needed."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from itertools import batched, groupby
from pathlib import Path

import ctranslate2
import numpy as np
from ctranslate2 import StorageView

from otio_vfa.core.error_summary import summarize_error
from otio_vfa.core.errors import ModelError
from otio_vfa.engines.whisper_mel import SAMPLES_PER_POSITION, compute_log_mel
from otio_vfa.engines.whisper_weights import SILENCE_FILE, WINDOW_POSITIONS, open_converted_model


@dataclass(frozen=True)
class IdentificationOptions:
    """Input lengths. A position is one 20 ms output vector of the encoder.

    Attributes:
        silence_positions: Encoded silence that the decoder receives, as in `whisper.py`.
        bucket_positions: Encoder inputs are rounded up to a multiple, and batched by that length.
        batch_size: Maximum number of waveforms in a batch, which bounds the memory of each core.
    """

    silence_positions: int = 50
    bucket_positions: int = 20
    batch_size: int = 4


DEFAULT_IDENTIFICATION_OPTIONS = IdentificationOptions()
_MIN_PROBABILITY = 1e-9


def score_languages(
    waveforms: Sequence[np.ndarray],
    model_name: str,
    padding_positions: int,
    core_count: int = 1,
    options: IdentificationOptions = DEFAULT_IDENTIFICATION_OPTIONS,
) -> tuple[list[str], np.ndarray]:
    """Return the language codes, and their probabilities (waveforms, languages).

    Args:
        waveforms: 16 kHz mono waveforms of a few seconds each.
        model_name: A Hugging Face ID or a directory. The model stays loaded.
        padding_positions: Minimum silence after the speech, for the encoder.
        core_count: Number of CPU cores to use.
        options: Input lengths.

    Raises:
        ModelError: The model cannot be downloaded or loaded.
    """
    return _load_model(model_name, core_count, options).score(waveforms, padding_positions)


@lru_cache(maxsize=3)
def _load_model(name: str, core_count: int, options: IdentificationOptions) -> "_LanguageModel":
    try:
        with open_converted_model(name) as model_directory:
            return _LanguageModel(model_directory, core_count, options)
    except Exception as error:  # a damaged model makes its parsers raise any type
        reason = summarize_error(error)
        raise ModelError(f"Whisper ({name}) could not be loaded: {reason}.") from error


class _LanguageModel:
    """It runs on the CPU: loading the CUDA libraries would cost more than these small models do."""

    def __init__(
        self, model_directory: Path, core_count: int, options: IdentificationOptions
    ) -> None:
        self._core_count, self._options = core_count, options
        self._encoded_silence = np.load(model_directory / SILENCE_FILE)
        self._model = ctranslate2.models.Whisper(
            str(model_directory), compute_type="auto", inter_threads=core_count, intra_threads=1
        )

    def score(
        self, waveforms: Sequence[np.ndarray], padding_positions: int
    ) -> tuple[list[str], np.ndarray]:
        """Return the sorted language codes, and their probabilities (waveforms, languages)."""

        def count_positions(index: int) -> int:
            position_count = len(waveforms[index]) / SAMPLES_PER_POSITION + padding_positions
            bucket_positions = self._options.bucket_positions
            return math.ceil(position_count / bucket_positions) * bucket_positions

        def score_indices(indices: tuple[int, ...]) -> dict[int, list[tuple[str, float]]]:
            batch = [waveforms[index] for index in indices]
            rankings = self._score_batch(batch, count_positions(indices[0]))
            return dict(zip(indices, map(sorted, rankings), strict=True))

        buckets = groupby(sorted(range(len(waveforms)), key=count_positions), count_positions)
        batches = [
            batch for _, indices in buckets for batch in batched(indices, self._options.batch_size)
        ]
        rows: dict[int, list[tuple[str, float]]] = {}
        with ThreadPoolExecutor(self._core_count) as executor:
            for batch_rows in executor.map(score_indices, batches):
                rows |= batch_rows
        probabilities = [[probability for _, probability in rows[index]] for index in sorted(rows)]
        languages = [token.strip("<|>") for token, _ in rows[0]]
        return languages, np.maximum(probabilities, _MIN_PROBABILITY)

    def _score_batch(
        self, waveforms: Sequence[np.ndarray], position_count: int
    ) -> list[list[tuple[str, float]]]:
        sample_count = position_count * SAMPLES_PER_POSITION
        features = [
            compute_log_mel(_normalize_waveform(waveform, sample_count), self._model.n_mels)
            for waveform in waveforms
        ]
        encoded = np.array(self._model.encode(StorageView.from_array(np.stack(features))))
        indices = np.linspace(position_count, WINDOW_POSITIONS - 1, self._options.silence_positions)
        silence = np.tile(self._encoded_silence[indices.astype(int)], (len(waveforms), 1, 1))
        decoder_input = np.concatenate([encoded, silence], axis=1, dtype=np.float32)
        return self._model.detect_language(StorageView.from_array(decoder_input))


def _normalize_waveform(waveform: np.ndarray, sample_count: int) -> np.ndarray:
    """Pad to `sample_count`, and scale to one level, so that a track's gain changes no result."""
    return np.pad(0.05 * waveform / (waveform.std() + 1e-9), (0, sample_count - len(waveform)))
