"""Whisper behind the cache. An entry serves only the exact request that it answered."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.engines.whisper_requests import WhisperRequest, WhisperResult
from otio_vfa.features import cache
from otio_vfa.features.cache import Arrays
from otio_vfa.features.language_scores import measure_dynamic_range_db
from otio_vfa.features.transcriber import Transcriber
from otio_vfa.features.waveforms import WaveformPlan

_CACHE_VERSION = 3  # increment this when an entry's layout or the text of the same audio changes


@dataclass(frozen=True)
class PlannedRequest:
    """A `WhisperRequest` whose audio has not been read."""

    waveform: WaveformPlan
    languages: tuple[str, ...]
    language_windows: tuple[range, ...]  # of sample indices


def get_or_transcribe(
    requests: Sequence[PlannedRequest], transcriber: Transcriber
) -> list[tuple[WhisperResult, np.ndarray]]:
    """Return each request's result, and the dynamic range in dB of each of its language windows."""
    keys = {request: _make_cache_key(request, transcriber) for request in requests}
    entries = {
        request: entry for request, key in keys.items() if key and (entry := cache.get_entry(key))
    }
    missing = {request: _read_request(request) for request in keys if request not in entries}
    results = transcriber(list(missing.values())) if missing else []
    for (request, whisper_request), result in zip(missing.items(), results, strict=True):
        waveforms = (
            whisper_request.waveform[window.start : window.stop]
            for window in request.language_windows
        )
        entries[request] = _serialize_result(result) | {
            "dynamic_ranges_db": np.array(
                list(map(measure_dynamic_range_db, waveforms)) if result.languages else []
            )
        }
        if key := keys[request]:
            cache.put_entry(key, entries[request])
    return [
        (_deserialize_result(entries[request]), entries[request]["dynamic_ranges_db"])
        for request in requests
    ]


def _make_cache_key(request: PlannedRequest, transcriber: Transcriber) -> str | None:
    if transcriber.uses_cache:
        with suppress(OSError):  # reading the audio reports the missing file
            return (
                f"transcription {_CACHE_VERSION} {transcriber.fingerprint} {request.languages} "
                f"{request.language_windows} {request.waveform.make_cache_key()}"
            )
    return None


def _read_request(request: PlannedRequest) -> WhisperRequest:
    windows = (
        Interval(window.start / SAMPLE_RATE, window.stop / SAMPLE_RATE)
        for window in request.language_windows
    )
    return WhisperRequest(request.waveform.read_samples(), request.languages, tuple(windows))


def _serialize_result(result: WhisperResult) -> Arrays:
    return {
        "text": np.array([result.text, result.language or ""]),
        "log_probability": np.array(result.mean_log_probability),
        "languages": np.array(result.languages, str),
        "probabilities": result.probabilities,
    }


def _deserialize_result(entry: Arrays) -> WhisperResult:
    text, language = entry["text"].tolist()
    return WhisperResult(
        text,
        language or None,
        float(entry["log_probability"]),
        tuple(entry["languages"].tolist()),
        entry["probabilities"],
    )
