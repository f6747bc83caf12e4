"""Transcription compared with faster-whisper, with the same 8-bit weights and the same cores.

Both decode greedily, are given the language, and transcribe one waveform as a warm-up.
The machine should be otherwise idle.
"""

import time
from collections.abc import Callable
from contextlib import closing

import numpy as np
from faster_whisper import WhisperModel

from benchmarks.common import count_word_errors, load_test_recordings
from otio_vfa import Settings
from otio_vfa.engines.whisper_device import CPU_MODEL_ID
from otio_vfa.engines.whisper_requests import WhisperRequest
from otio_vfa.engines.whisper_weights import open_converted_model
from otio_vfa.features.transcriber import Transcriber
from otio_vfa.training.recording_analysis import read_waveform

SETTINGS = Settings(device="cpu", whisper=CPU_MODEL_ID)
type Engine = Callable[[list[np.ndarray], list[str]], list[str]]


def transcribe_waveforms(waveforms: list[np.ndarray], languages: list[str]) -> list[str]:
    with closing(Transcriber(SETTINGS)) as transcriber:
        requests = map(WhisperRequest, waveforms, zip(languages))
        return [result.text for result in transcriber(list(requests))]


def load_faster_whisper() -> Engine:
    with open_converted_model(SETTINGS.whisper) as model_directory:
        model = WhisperModel(
            str(model_directory), "cpu", compute_type="int8", cpu_threads=SETTINGS.worker_count
        )

    def transcribe_waveform(waveform: np.ndarray, language: str) -> str:
        segments, _ = model.transcribe(
            waveform, language, beam_size=1, temperature=0, without_timestamps=True
        )
        return "".join(segment.text for segment in segments)

    return lambda waveforms, languages: list(map(transcribe_waveform, waveforms, languages))


def compare_engines() -> None:
    """The vlogs' texts are not verbatim, which raises both error rates."""
    recordings = load_test_recordings("vlog")
    waveforms = list(map(read_waveform, recordings))
    languages, elapsed_seconds = [recording.language for recording in recordings], []
    for name, engine in {
        "otio-vfa": transcribe_waveforms,
        "faster-whisper": load_faster_whisper(),
    }.items():
        engine(waveforms[:1], languages[:1])
        start_time = time.perf_counter()
        hypotheses = engine(waveforms, languages)
        elapsed_seconds.append(time.perf_counter() - start_time)
        counts = [
            count_word_errors(recording.text, text)
            for recording, text in zip(recordings, hypotheses, strict=True)
        ]
        error_count, word_count = np.sum(counts, axis=0)
        error_percent = 100 * error_count / word_count
        print(
            f"{name}: {elapsed_seconds[-1]:.1f} s, {error_percent:.1f} % of {word_count} words wrong"
        )
    print(f"{elapsed_seconds[0] / elapsed_seconds[1]:.2f} times faster-whisper's time", flush=True)
