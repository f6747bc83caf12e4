"""Feature extraction in processes on this machine."""

import gc
import importlib
import threading
from collections.abc import Iterable
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Protocol

from otio_vfa.batched.options import DEFAULT_BATCH_OPTIONS, BatchOptions
from otio_vfa.core.errors import WorkerCrashError
from otio_vfa.core.media_ranges import MediaRange, VideoRange
from otio_vfa.core.nvidia_libraries import may_use_gpu
from otio_vfa.faces.weights import FACE_WEIGHTS
from otio_vfa.features.batch_workers import BatchWorkers, supports_batches
from otio_vfa.features.batcher import Batcher
from otio_vfa.features.models import Models
from otio_vfa.features.processes import ProcessRunner
from otio_vfa.features.records import Features
from otio_vfa.features.worker_slots import WorkerSlots

if TYPE_CHECKING:
    from otio_vfa.features.audio_features import DecodedAudio
    from otio_vfa.features.video_features import DecodedFaces


class Workers(Protocol):
    concurrency: int  # the number of concurrent `extract_features` calls that keeps them busy

    def add_workload(self, sources: Iterable[MediaRange]) -> None:
        """Declare `sources` that may be extracted later. Calls must not overlap."""

    def extract_features(self, source: MediaRange) -> Features: ...

    def close(self) -> None: ...


def extract_range(source: MediaRange, models: Models) -> Features:
    """Decode `source` and run inference. Only the process that calls this imports torch."""
    from otio_vfa.features import extract

    return extract.run_inference([extract.decode_source(source, models)], models)[0]


def make_crash_error(source: MediaRange) -> WorkerCrashError:
    """Return the error for a `source` whose worker crashed repeatedly."""
    return WorkerCrashError(
        f"Reading {source.path.name} crashed its worker more than once. The file may be damaged, "
        "or memory may be low: transcode it, or use fewer --workers."
    )


class LocalWorkers:
    """With a GPU, `BatchWorkers` take the video. For other ranges, the CPU's workers only decode,
    and this process runs the networks on batches of whichever ranges they have decoded.
    """

    def __init__(
        self, worker_count: int, models: Models, options: BatchOptions = DEFAULT_BATCH_OPTIONS
    ) -> None:
        self._models, self._options, self._worker_count = models, options, worker_count
        self._processes = ProcessRunner("extraction")
        self._batch_processes = ProcessRunner("batches")
        self._worker_slots = WorkerSlots(worker_count)
        self._gpu_batcher = Batcher(partial(_run_batch_inference, models=models))
        self._batch_workers: BatchWorkers | None = None
        # Selecting the device imports torch, which a run on a CPU or from the cache does not need.
        self._needs_device_selection = may_use_gpu(models.device) or models.device == "cpu:0"
        self._selection_lock = threading.Lock()
        # The next batches are queued while the present ones run.
        queued_count = 2 * options.max_process_count * options.range_count
        self.concurrency = worker_count + queued_count * self._needs_device_selection

    def add_workload(self, sources: Iterable[MediaRange]) -> None:
        self._worker_slots.add_sources(sources)

    def extract_features(self, source: MediaRange) -> Features:
        self._select_device()
        models = self._models
        if isinstance(source, VideoRange) and models.face_engine == "mediapipe":
            models = replace(models, face_weights_directory=FACE_WEIGHTS.ensure_downloaded())
            if self._batch_workers and (
                features := self._batch_workers.extract_features(source, models)
            ):
                return features
        with self._worker_slots:  # this also bounds the decoded ranges that wait for the GPU
            try:
                result = self._processes.call(partial(_run_cpu_steps, source, models))
            except BrokenProcessPool:
                raise make_crash_error(source) from None
            return result if isinstance(result, Features) else self._gpu_batcher(result)

    def close(self) -> None:
        self._processes.close()
        self._batch_processes.close()

    def _select_device(self) -> None:
        """Resolve "auto" here, or each worker would create a CUDA context only to test the GPU."""
        with self._selection_lock:
            if not self._needs_device_selection:
                return
            from otio_vfa.networks.device import resolve_device

            device = resolve_device(self._models.device)
            self._models = replace(self._models, device=device)
            if supports_batches(device, self._models.face_engine):
                self._batch_workers = BatchWorkers(
                    self._worker_count, device, self._batch_processes, self._options
                )
            self._needs_device_selection = False


@cache
def _import_torch() -> None:
    """Garbage collection finds nothing among torch's objects, and slows its import by a sixth."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        importlib.import_module("torch")
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()


def _run_cpu_steps(source: MediaRange, models: Models) -> "Features | DecodedFaces | DecodedAudio":
    _import_torch()
    from otio_vfa.features.extract import decode_source
    from otio_vfa.networks.device import get_device_name

    return (extract_range if get_device_name(models.device) == "cpu" else decode_source)(
        source, models
    )


def _run_batch_inference(
    batch: "list[DecodedFaces | DecodedAudio]", models: Models
) -> list[Features]:
    from otio_vfa.features.extract import run_inference

    return run_inference(batch, models)
