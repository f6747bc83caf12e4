"""The number of worker processes that a run uses, which grows with its amount of media."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass

from otio_vfa.core.media_ranges import MediaRange, VideoRange


@dataclass(frozen=True)
class WorkerSlotOptions:
    """The durations of media whose analysis takes about as long as starting a worker."""

    video_seconds_per_worker: float = 6.0
    audio_seconds_per_worker: float = 240.0


_OPTIONS = WorkerSlotOptions()


class WorkerSlots(threading.Semaphore):
    """It starts with one slot, because each worker takes seconds and 700 MB to import torch."""

    def __init__(self, max_count: int) -> None:
        super().__init__(1)
        self._count, self._max_count = 1, max_count
        self._sources: set[MediaRange] = set()
        self._workload = 0.0  # in workers

    def add_sources(self, sources: Iterable[MediaRange]) -> None:
        """Add the slots that `sources` justify. Calls must not overlap."""
        for source in sources:
            if self._count < self._max_count and source not in self._sources:
                self._sources.add(source)
                self._workload += float(source.duration) / (
                    _OPTIONS.video_seconds_per_worker
                    if isinstance(source, VideoRange)
                    else _OPTIONS.audio_seconds_per_worker
                )
        while self._count < min(self._workload, self._max_count):
            self._count += 1
            self.release()
