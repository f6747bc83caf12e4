"""Whisper in a separate process, so that it can be killed and its memory is released."""

import hashlib
import logging
import threading
from collections.abc import Sequence
from concurrent.futures.process import BrokenProcessPool
from functools import cached_property, partial

from otio_vfa.core.errors import ModelError
from otio_vfa.core.nvidia_libraries import may_use_gpu
from otio_vfa.core.settings import Settings
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.engines import whisper_device, whisper_download, whisper_weights
from otio_vfa.engines.whisper_requests import WhisperRequest, WhisperResult
from otio_vfa.features.processes import ProcessRunner
from otio_vfa.language.vocabulary import load_vocabulary

_whisper_lock = threading.Lock()  # it uses every core, and a batch's timelines run concurrently

log = logging.getLogger(__name__)


class Transcriber:
    """The constructor raises `InputError` if the vocabulary of `settings` is invalid."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._processes = settings, ProcessRunner("transcription")
        self._vocabulary, self.uses_cache = load_vocabulary(settings), settings.cache

    @cached_property
    def model_name(self) -> str:
        if self._settings.whisper != whisper_device.AUTOMATIC_MODEL:
            return self._settings.whisper
        select_model = partial(whisper_device.select_default_model, self._settings.local_device)
        if not may_use_gpu(self._settings.local_device):
            return select_model()
        try:
            return self._processes.call(select_model)  # the worker needs the CUDA libraries anyway
        except BrokenProcessPool:
            return whisper_device.CPU_MODEL_ID

    @cached_property
    def fingerprint(self) -> str:
        """A cache key for the model, the kind of device and the vocabulary."""
        digest = hashlib.sha256(repr(self._vocabulary).encode()).hexdigest()[:16]
        allows_gpu = may_use_gpu(self._settings.local_device)
        return f"{whisper_weights.compute_fingerprint(self.model_name)} {allows_gpu} {digest}"

    def __call__(self, requests: Sequence[WhisperRequest]) -> list[WhisperResult]:
        """Return a result for each of `requests`. Raises `ModelError` if Whisper crashes twice."""
        arguments = requests, self.model_name, self._settings, self._vocabulary
        try:
            with _whisper_lock, time_stage("transcribe"):
                _log_pending_download(self.model_name)
                return self._processes.call(partial(_transcribe, *arguments))
        except BrokenProcessPool:
            raise ModelError(
                f"Whisper ({self.model_name}) crashed more than once. Memory may be low: "
                "use fewer --workers, name a smaller model with --whisper, or give a transcript."
            ) from None

    def close(self) -> None:
        self._processes.close()


def _log_pending_download(name: str) -> None:
    """Log in the parent process, because the worker that downloads has no log handler."""
    if not whisper_weights.is_available_offline(name) and whisper_download.is_model_id(name):
        log.info("Downloading Whisper (%s), once. This can take several minutes.", name)


def _transcribe(
    requests: Sequence[WhisperRequest],
    model_name: str,
    settings: Settings,
    vocabulary: Sequence[str],
) -> list[WhisperResult]:
    from otio_vfa.engines.whisper import transcribe

    device, core_count = settings.local_device, settings.worker_count
    return transcribe(requests, model_name, device, core_count, vocabulary)
