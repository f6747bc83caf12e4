"""The worker processes that share a GPU, each of which extracts a batch of video ranges at a time."""

import logging
from concurrent.futures import CancelledError
from functools import partial

from otio_vfa.batched.options import BatchOptions
from otio_vfa.core.error_summary import summarize_error
from otio_vfa.core.errors import OtioVfaError
from otio_vfa.core.media_ranges import VideoRange
from otio_vfa.features.batcher import Batcher
from otio_vfa.features.models import Models
from otio_vfa.features.processes import ProcessRunner
from otio_vfa.features.records import VideoFeatures

# Any other error is returned as its text, because it may not be picklable.
type _Outcome = VideoFeatures | OtioVfaError | str

log = logging.getLogger(__name__)


def supports_batches(device: str, face_engine: str) -> bool:
    """Return whether faces are tracked in batches on `device`. "cpu:0" runs that code on a CPU."""
    return face_engine == "mediapipe" and (device == "cpu:0" or device.startswith("cuda"))


class BatchWorkers:
    """One process cannot keep a GPU busy, because the tracking logic of its ranges uses one core."""

    def __init__(
        self, worker_count: int, device: str, processes: ProcessRunner, options: BatchOptions
    ) -> None:
        self._batcher = Batcher(
            partial(_run_batch, processes, options),
            min(worker_count, _count_processes(device, options)),
            options.range_count,
            options.collection_seconds,
        )
        self._has_warned = False

    def extract_features(self, source: VideoRange, models: Models) -> VideoFeatures | None:
        """Return the features of `source`, or None if the device failed, so that a CPU should try."""
        outcome = self._batcher((source, models))
        if isinstance(outcome, OtioVfaError):
            raise outcome
        if not isinstance(outcome, str):
            return outcome
        if not self._has_warned:
            self._has_warned = True
            log.warning("Some video is analysed on the CPU, as it failed on the GPU: %s", outcome)
        return None


def _count_processes(device: str, options: BatchOptions) -> int:
    import torch

    if not device.startswith("cuda"):
        return options.max_process_count
    memory_bytes = torch.cuda.get_device_properties(device).total_memory
    return min(max(int(memory_bytes / options.process_memory_bytes), 1), options.max_process_count)


def _run_batch(
    processes: ProcessRunner, options: BatchOptions, batch: list[tuple[VideoRange, Models]]
) -> list[_Outcome]:
    sources, models = [source for source, _ in batch], batch[0][1]  # a run has one set of models
    try:
        return processes.call(partial(_extract_in_worker, sources, models, options))
    except CancelledError:
        raise
    except Exception as error:  # a crash too: the CPU's workers isolate the file that caused it
        return [_to_outcome(error)] * len(sources)


def _extract_in_worker(
    sources: list[VideoRange], models: Models, options: BatchOptions
) -> list[_Outcome]:
    from otio_vfa.features.batched_video import extract_video_batch

    return list(map(_to_outcome, extract_video_batch(sources, models, options)))


def _to_outcome(result: VideoFeatures | Exception) -> _Outcome:
    return result if isinstance(result, VideoFeatures | OtioVfaError) else summarize_error(result)
