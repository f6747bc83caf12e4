"""The worker processes that have no call to run, and the timeout after which they stop."""

import math
import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from loky import ProcessPoolExecutor

from otio_vfa.core.errors import ArgumentError

TIMEOUT_VARIABLE = "OTIO_VFA_IDLE_SECONDS"
DEFAULT_TIMEOUT_SECONDS = 60


def read_timeout_seconds() -> float:
    """Return the idle timeout, which may be infinite. Raises `ArgumentError` if it is invalid."""
    with suppress(ValueError):
        if (seconds := float(os.environ.get(TIMEOUT_VARIABLE) or DEFAULT_TIMEOUT_SECONDS)) > 0:
            return seconds if seconds < threading.TIMEOUT_MAX else math.inf
    raise ArgumentError(f"{TIMEOUT_VARIABLE} must be a positive number of seconds, or inf.")


class IdleExecutors:
    """Thread-safe. The timeout is applied here, since loky's is fixed when a process starts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._timers: dict[str, dict[ProcessPoolExecutor, threading.Timer]] = defaultdict(dict)
        self._suspension_count = 0

    def pop(self, pool_name: str) -> ProcessPoolExecutor | None:
        """Remove and return the most recently used executor of `pool_name`, if there is one."""
        with self._lock:
            if not self._timers[pool_name]:
                return None
            executor, timer = self._timers[pool_name].popitem()
        timer.cancel()
        return executor

    def put(self, pool_name: str, executor: ProcessPoolExecutor, timeout_seconds: float) -> None:
        timer = threading.Timer(timeout_seconds, self._stop_if_idle, [pool_name, executor])
        timer.daemon = True
        with self._lock:
            self._timers[pool_name][executor] = timer
        if timeout_seconds < math.inf:
            timer.start()

    @contextmanager
    def suspend_timeout(self) -> Iterator[None]:
        """Stop no executor within this block. The last of several blocks stops the idle ones."""
        with self._lock:
            self._suspension_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._suspension_count -= 1
                entries = [
                    (name, executor) for name in self._timers for executor in self._timers[name]
                ]
            for pool_name, executor in entries:
                self._stop_if_idle(pool_name, executor)

    def _stop_if_idle(self, pool_name: str, executor: ProcessPoolExecutor) -> None:
        with self._lock:
            if self._suspension_count or executor not in self._timers[pool_name]:
                return
            self._timers[pool_name].pop(executor).cancel()
        executor.shutdown(wait=False)
