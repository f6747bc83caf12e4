"""Whisper transcription of speech that has no transcript. Import this module only when needed.

Whisper is trained on 30 s windows, and encoding padding costs as much as encoding speech. So the
encoder receives only the speech and a short padding. The decoder would then miss the end and repeat
itself, so it also receives a subsample of the encoded silence of the rest of the window.

The encoder's output is local enough that a slice of it identifies the language of that slice, so a
change of language is found without another pass of the encoder.
"""

import logging
import math
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import batched, groupby
from pathlib import Path

import ctranslate2
import numpy as np
from ctranslate2 import StorageView

from otio_vfa.core.error_summary import summarize_error
from otio_vfa.core.errors import ModelError
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.engines import whisper_device
from otio_vfa.engines.whisper_mel import SAMPLES_PER_POSITION, compute_log_mel
from otio_vfa.engines.whisper_requests import WhisperRequest, WhisperResult
from otio_vfa.engines.whisper_tokens import Tokenizer, decode_tokens
from otio_vfa.engines.whisper_weights import SILENCE_FILE, WINDOW_POSITIONS, open_converted_model
from otio_vfa.language.config import LANGUAGES
from otio_vfa.language.phones import MAX_WORDS_PER_SECOND
from otio_vfa.language.relatives import get_language_group
from otio_vfa.language.vocabulary import find_similar_terms

_MAX_TOKENS_PER_SECOND = 3 * MAX_WORDS_PER_SECOND // 2
_MAX_BYTE_TOKENS_PER_SECOND = 40  # in some scripts, a letter takes up to three tokens
_MAX_OUTPUT_TOKENS = 224
_MIN_PROBABILITY = 1e-9

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WhisperOptions:
    """Input lengths and batching. A position is one 20 ms output vector of the encoder.

    Attributes:
        padding_positions: Silence that the encoder receives after the speech.
        min_encoder_positions: Minimum length of the encoder's input.
        min_silence_positions: Minimum length of the encoded silence that the decoder receives.
        min_long_speech_positions: From this length, speech takes less silence to end reliably.
        tail_positions: What the decoder then receives unchanged after the speech.
        long_silence_positions: The minimum length to which it subsamples the rest.
        bucket_positions: Decoder inputs are rounded up to a multiple, and batched by that length.
        language_positions: Length to which each language window is resampled.
        max_replica_count: Maximum number of batches that a CPU decodes in parallel.
        max_concurrent_positions: Limit over all replicas, which keeps whisper-small under 1.5 GB.
    """

    padding_positions: int = 100
    min_encoder_positions: int = 400
    min_silence_positions: int = 200
    min_long_speech_positions: int = 600
    tail_positions: int = 25
    long_silence_positions: int = 75
    bucket_positions: int = 100
    language_positions: int = 100
    max_replica_count: int = 4
    max_concurrent_positions: int = 9000


DEFAULT_WHISPER_OPTIONS = WhisperOptions()


def transcribe(
    requests: Sequence[WhisperRequest],
    model_name: str,
    device: str,
    core_count: int = 1,
    vocabulary: Sequence[str] = (),
    options: WhisperOptions = DEFAULT_WHISPER_OPTIONS,
) -> list[WhisperResult]:
    """Return a result for each of `requests`. The most recently used model stays loaded.

    Args:
        requests: The waveforms and their languages.
        model_name: A Hugging Face model ID or a model directory.
        device: "auto", "cpu" or a CUDA device. The CPU is used if the GPU is unusable.
        core_count: Number of CPU cores to use.
        vocabulary: Names and terms whose spelling the text should have.
        options: Input lengths and batching.

    Raises:
        ModelError: The model cannot be downloaded or loaded.
    """
    return _load_transcriber(model_name, device, core_count, options)(requests, vocabulary)


def save_converted_model(model_name: str, output_directory: Path) -> None:
    """Copy the converted model `model_name` to `output_directory`. Raises `ModelError` on failure."""
    with _wrap_load_errors(model_name), open_converted_model(model_name) as model_directory:
        shutil.copytree(model_directory, output_directory, dirs_exist_ok=True)


@lru_cache(maxsize=1)
def _load_transcriber(
    model_name: str, device: str, core_count: int, options: WhisperOptions
) -> "_Transcriber":
    with _wrap_load_errors(model_name), open_converted_model(model_name) as model_directory:
        return _Transcriber(model_directory, device, core_count, options)


@contextmanager
def _wrap_load_errors(model_name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a damaged model makes its parsers raise any type
        raise ModelError(
            f"Whisper ({model_name}) could not be loaded: {summarize_error(error)}. "
            "Supply a transcript, or set --whisper to another model or to a model directory."
        ) from error


class _Transcriber:
    """Replicas share the weights and decode different batches, so they do not block each other."""

    def __init__(
        self, model_directory: Path, device: str, core_count: int, options: WhisperOptions
    ) -> None:
        self._options = options
        self._encoded_silence = np.load(model_directory / SILENCE_FILE)
        self._tokenizer = Tokenizer(model_directory)
        gpu_model = _load_gpu_model(model_directory, device)
        self._replica_count = 1 if gpu_model else min(core_count, options.max_replica_count)
        self._model = gpu_model or ctranslate2.models.Whisper(
            str(model_directory),
            compute_type="auto",
            inter_threads=self._replica_count,
            intra_threads=core_count // self._replica_count,
        )

    def __call__(
        self, requests: Sequence[WhisperRequest], vocabulary: Sequence[str]
    ) -> list[WhisperResult]:
        def transcribe_indices(indices: tuple[int, ...]) -> dict[int, WhisperResult]:
            results = self._transcribe_batch([requests[index] for index in indices], vocabulary)
            return dict(zip(indices, results, strict=True))

        lengths = [
            _count_decoder_positions(request.waveform, self._options) for request in requests
        ]
        batches = _plan_batches(lengths, self._replica_count, self._options)
        results_by_index: dict[int, WhisperResult] = {}
        with ThreadPoolExecutor(self._replica_count) as executor:
            for batch_results in executor.map(transcribe_indices, batches):
                results_by_index |= batch_results
        return [results_by_index[index] for index in range(len(requests))]

    def _transcribe_batch(
        self, requests: list[WhisperRequest], vocabulary: Sequence[str]
    ) -> list[WhisperResult]:
        """If `vocabulary` exceeds one prompt, a first text selects the terms for a second."""
        encoded = np.stack([self._encode_waveform(request.waveform) for request in requests])
        results = list(map(self._identify_language, requests, encoded))
        is_selective = self._tokenizer.count_fitting_terms(vocabulary) < len(vocabulary)
        results = self._decode(requests, encoded, results, () if is_selective else vocabulary)
        for index, result in enumerate(results if is_selective else ()):
            if terms := find_similar_terms(vocabulary, result.text):
                (results[index],) = self._decode(
                    [requests[index]], encoded[index][None], [result], terms
                )
        return results

    def _identify_language(self, request: WhisperRequest, encoded: np.ndarray) -> WhisperResult:
        """Return a result that has no text yet."""
        if not self._model.is_multilingual:
            return WhisperResult("", "en")
        candidates = list(filter(None, map(self._find_model_language, request.languages)))
        windows = request.language_windows
        if request.languages and not (candidates and windows) and len(candidates) < 2:
            return WhisperResult("", next(iter(candidates), None))
        windows = windows or (Interval(0, len(request.waveform) / SAMPLE_RATE),)
        slices = np.stack([self._slice_encoded(encoded, window) for window in windows])
        rankings = list(map(sorted, self._model.detect_language(StorageView.from_array(slices))))
        languages = tuple(token.strip("<|>") for token, _ in rankings[0])
        probabilities = np.maximum(
            [[value for _, value in row] for row in rankings], _MIN_PROBABILITY
        )
        durations = np.array([window.duration for window in windows])
        seconds = dict(zip(languages, durations @ probabilities, strict=True))
        language = max(candidates or languages, key=seconds.__getitem__)
        return WhisperResult("", language, languages=languages, probabilities=probabilities)

    def _find_model_language(self, language: str) -> str | None:
        """Return this model's code for `language`, such as "no" for "nb", or None."""
        codes = (language, *get_language_group(language))
        return next((code for code in codes if f"<|{code}|>" in self._tokenizer.token_ids), None)

    def _slice_encoded(self, encoded: np.ndarray, window: Interval[float]) -> np.ndarray:
        """Return the decoder's input for `window`. All have one length, so they share a batch."""
        start, end = (time * SAMPLE_RATE / SAMPLES_PER_POSITION for time in window)
        indices = np.linspace(start, end, self._options.language_positions, endpoint=False)
        return encoded[indices.astype(int).clip(0, len(encoded) - 1)]

    def _decode(
        self,
        requests: list[WhisperRequest],
        encoded: np.ndarray,
        results: list[WhisperResult],
        terms: Sequence[str],
    ) -> list[WhisperResult]:
        """Return `results` with their texts. `encoded` is (requests, positions, width)."""

        def build_prompt(language: str | None) -> list[str]:
            task = [f"<|{language or 'en'}|>", "<|transcribe|>"] * self._model.is_multilingual
            return [*term_tokens, "<|startoftranscript|>", *task, "<|notimestamps|>"]

        term_tokens = self._tokenizer.build_prompt(terms)
        prompts = [build_prompt(result.language) for result in results]
        limits = [
            _count_max_tokens(request.waveform, result.language)
            for request, result in zip(requests, results, strict=True)
        ]
        outputs = self._model.generate(
            StorageView.from_array(encoded),
            prompts,
            beam_size=1,
            return_scores=True,
            # It generates at most half of this length, and the prompt counts too.
            max_length=max(limits) + max(*limits, len(prompts[0])),
        )
        return [
            replace(
                result,
                text=decode_tokens(output.sequences[0][:limit]),
                # A repetition loop's score would depend on the longest limit in its batch.
                mean_log_probability=-math.inf
                if limit <= min(len(output.sequences[0]), _MAX_OUTPUT_TOKENS - 1)
                else output.scores[0],
            )
            for result, output, limit in zip(results, outputs, limits, strict=True)
        ]

    def _encode_waveform(self, waveform: np.ndarray) -> np.ndarray:
        """Return the decoder's input (positions, width): encoded `waveform`, then encoded silence."""
        encoder_positions = _count_encoder_positions(waveform, self._options)
        padded = np.pad(waveform, (0, encoder_positions * SAMPLES_PER_POSITION - len(waveform)))
        features = compute_log_mel(padded, self._model.n_mels)
        encoded = self._model.encode(StorageView.from_array(features[None]), to_cpu=True)
        whole_window = np.concatenate(
            [np.array(encoded)[0], self._encoded_silence[encoder_positions:]], dtype=np.float32
        )
        unchanged_count, _ = _count_decoder_parts(waveform, self._options)
        silence_count = _count_decoder_positions(waveform, self._options) - unchanged_count
        indices = np.linspace(unchanged_count, WINDOW_POSITIONS - 1, silence_count).astype(int)
        return whole_window[np.r_[:unchanged_count, indices]]


def _load_gpu_model(model_directory: Path, device: str) -> "ctranslate2.models.Whisper | None":
    if not whisper_device.can_use_gpu(device):
        if whisper_device.has_gpu(device):
            log.warning(
                "Whisper runs on the CPU, for lack of cuBLAS 12. %s", whisper_device.CUBLAS_REMEDY
            )
        return None
    device_index = device.partition(":")[2]
    try:
        model = ctranslate2.models.Whisper(
            str(model_directory), "cuda", device_index=int(device_index or 0), compute_type="auto"
        )
        model.encode(StorageView.from_array(np.zeros((1, model.n_mels, 100), np.float32)))
    except RuntimeError as error:  # such as a card that is too old, or out of memory
        log.warning("Whisper runs on the CPU, as it cannot use the GPU: %s", error)
        return None
    return model


def _count_max_tokens(waveform: np.ndarray, language: str | None) -> int:
    """Return the limit that truncates Whisper's repetition loops, or 1 for an unknown `language`."""
    if not language:
        return 1
    rate = _MAX_TOKENS_PER_SECOND if language in LANGUAGES else _MAX_BYTE_TOKENS_PER_SECOND
    return min(len(waveform) * rate // SAMPLE_RATE + 10, _MAX_OUTPUT_TOKENS)


def _count_encoder_positions(waveform: np.ndarray, options: WhisperOptions) -> int:
    position_count = len(waveform) // SAMPLES_PER_POSITION + options.padding_positions
    return min(max(position_count, options.min_encoder_positions), WINDOW_POSITIONS)


def _count_decoder_parts(waveform: np.ndarray, options: WhisperOptions) -> tuple[int, int]:
    """Return the number of leading positions that the decoder receives, and the minimum of the rest."""
    speech_positions = len(waveform) // SAMPLES_PER_POSITION
    if speech_positions < options.min_long_speech_positions:
        return _count_encoder_positions(waveform, options), options.min_silence_positions
    unchanged_count = min(speech_positions + options.tail_positions, WINDOW_POSITIONS)
    return unchanged_count, options.long_silence_positions


def _count_decoder_positions(waveform: np.ndarray, options: WhisperOptions) -> int:
    """Return a length that depends only on `waveform`, so its text is independent of its batch."""
    position_count = sum(_count_decoder_parts(waveform, options))
    bucket_count = math.ceil(position_count / options.bucket_positions)
    return min(bucket_count * options.bucket_positions, WINDOW_POSITIONS)


def _plan_batches(
    lengths: list[int], replica_count: int, options: WhisperOptions
) -> Iterator[tuple[int, ...]]:
    """Yield batches of indices of equal `lengths`; longest first, so the replicas finish together."""
    sorted_indices = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    for length, indices in groupby(sorted_indices, lengths.__getitem__):
        max_batch_size = options.max_concurrent_positions // replica_count // length
        yield from batched(indices, min(math.ceil(len(lengths) / replica_count), max_batch_size))
