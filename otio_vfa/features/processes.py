"""Running calls in worker processes, which stay alive between calls with their networks loaded."""

import atexit
import gc
import logging
import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing.connection import Connection
from typing import Literal

import loky

from otio_vfa.features.idle_executors import IdleExecutors, read_timeout_seconds
from otio_vfa.features.worker_calls import prepare_call, read_result

type PoolName = Literal["extraction", "batches", "transcription", "language"]

_ENVIRONMENT = {
    # The processes already use every core, and a spinning thread takes one from another process.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_WAIT_POLICY": "PASSIVE",
    # Frames and activations are large and short-lived, and huge pages make them cheaper to map.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    # loky restarts a worker that grows by 300 MB, as one does by loading a second model.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "2e9",
}

_idle_executors = IdleExecutors()
_pipe_lock = threading.Lock()  # a second pipe would be collected, and its worker would exit

log = logging.getLogger(__name__)

# The restart bounds the memory of a long job, and loses no work.
warnings.filterwarnings("ignore", "A worker was restarted", UserWarning, "loky")


@contextmanager
def keep_processes_alive() -> Iterator[None]:
    """Keep every worker process, with its loaded models, until the end of this block.

    Blocks may be nested, or overlap in several threads. The processes stop when the last one ends.
    """
    with _idle_executors.suspend_timeout():
        yield


class ProcessRunner:
    """Each process has its own executor, so a crash fails no other call."""

    def __init__(self, pool_name: PoolName) -> None:
        self._pool_name, self._idle_timeout_seconds = pool_name, read_timeout_seconds()
        self._busy_executors: set[loky.ProcessPoolExecutor] = set()
        self._is_closed = False

    def call[Result](self, function: Callable[[], Result]) -> Result:
        """Return `function()` from a worker. Raises `BrokenProcessPool` if it crashes twice."""
        if multiprocessing.parent_process():  # a pool's worker cannot manage child processes
            return function()
        with suppress(BrokenProcessPool):
            executor = _idle_executors.pop(self._pool_name) or _create_executor(self._pool_name)
            return self._run_in_executor(executor, function)
        # Whatever killed one process may have killed the idle ones too.
        return self._run_in_executor(_create_executor(self._pool_name), function)

    def close(self) -> None:
        """Kill the processes whose calls are still running, as after Ctrl-C."""
        self._is_closed = True
        for executor in list(self._busy_executors):
            executor.shutdown(wait=False, kill_workers=True)

    def _run_in_executor[Result](
        self, executor: loky.ProcessPoolExecutor, function: Callable[[], Result]
    ) -> Result:
        self._busy_executors.add(executor)
        try:
            if self._is_closed:
                raise CancelledError
            job = executor.submit(prepare_call(function))
            if not isinstance(job.exception(), BrokenProcessPool) and not self._is_closed:
                _idle_executors.put(self._pool_name, executor, self._idle_timeout_seconds)
        except KeyboardInterrupt:
            self.close()  # before `finally` removes it from the busy set
            raise
        finally:
            self._busy_executors.discard(executor)
        return read_result(job)


def _create_executor(pool_name: PoolName) -> loky.ProcessPoolExecutor:
    log.debug("Starting a worker process for %s.", pool_name)
    with _pipe_lock:
        parent_pipe, _ = _open_parent_pipe()
    return loky.ProcessPoolExecutor(
        1,
        initializer=_initialize_worker,
        initargs=(parent_pipe,),
        env={name: os.environ.get(name, value) for name, value in _ENVIRONMENT.items()},
    )


@cache
def _open_parent_pipe() -> tuple[Connection, Connection]:
    """Return the read and write ends of a pipe that closes when this process ends, even by SIGKILL.

    loky gives its workers no parent sentinel on POSIX, and `os.getppid` never changes on Windows.
    """
    return multiprocessing.Pipe(duplex=False)


def _wait_for_parent_and_exit(parent_pipe: Connection) -> None:
    with suppress(EOFError, OSError):
        parent_pipe.recv_bytes()
    os._exit(1)  # the resource trackers exit once the last worker has


def _initialize_worker(parent_pipe: Connection) -> None:
    threading.Thread(target=_wait_for_parent_and_exit, args=(parent_pipe,), daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C terminates
    with suppress(OSError):  # a windowed program has neither stream
        os.dup2(2, 1)  # the parent's standard output may be JSON, which no library may write to
    atexit.register(gc.freeze)  # avoids half a second of garbage collection of torch at exit
