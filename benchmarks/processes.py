"""Running a program, and measuring the time and memory of all its processes."""

import os
import resource
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.common import WORK_DIRECTORY
from otio_vfa.core.atomic import get_cache_directory

_POLL_SECONDS = 0.5
_RESULT_STATUSES = 0, 3, 4  # a verdict of `fail` or `unchecked` is a result too


@dataclass(frozen=True)
class Command:
    """A program's arguments. It is terminated once `should_stop` returns True."""

    arguments: Sequence[object]
    prepare: Callable[[], None] = lambda: None
    should_stop: Callable[[], bool] = lambda: False


@dataclass(frozen=True)
class ResourceUsage:
    seconds: float
    cpu_seconds: float
    total_mb: float = 0  # at the peak, of all processes together
    largest_mb: float = 0

    def __str__(self) -> str:
        return (
            f"{self.cpu_seconds:.1f} CPU s | {self.seconds:.1f} s elapsed | "
            f"{self.total_mb:.0f} MB, {self.largest_mb:.0f} in one process"
        )

    def format_ratios(self, decoding: "ResourceUsage") -> str:
        return (
            f"{self.cpu_seconds / decoding.cpu_seconds:.2f} times decoding in CPU time, "
            f"{self.seconds / decoding.seconds:.2f} in elapsed time"
        )


def measure_command(command: Command, cache_name: str, is_cold: bool = True) -> ResourceUsage:
    """Run `command` with the private cache `cache_name`, which is first emptied if `is_cold`.

    Raises `RuntimeError` with the program's error output if it fails.
    """
    cache_directory = _create_private_cache(cache_name)
    if is_cold:
        shutil.rmtree(cache_directory / "analysis", ignore_errors=True)
    command.prepare()
    start_time, initial_cpu_seconds = time.perf_counter(), _get_child_cpu_seconds()
    with (log_path := cache_directory / "log.txt").open("w") as log_file:
        process = psutil.Popen(
            list(map(str, command.arguments)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log_file,
            env=os.environ | {"OTIO_VFA_CACHE": str(cache_directory)},
        )
    total_mb = largest_mb = 0.0
    is_stopped = False
    try:
        while process.poll() is None and not (is_stopped := command.should_stop()):
            with suppress(psutil.Error):
                members = process, *process.children(recursive=True)
                sizes_mb = [member.memory_info().rss / 1e6 for member in members]
                total_mb, largest_mb = max(total_mb, sum(sizes_mb)), max(largest_mb, *sizes_mb)
                process.wait(_POLL_SECONDS)
    finally:
        with suppress(psutil.Error):
            process.terminate()
    seconds = time.perf_counter() - start_time
    is_result = process.wait() in _RESULT_STATUSES or is_stopped
    if not is_result and "SyncError" not in log_path.read_text():  # the hook's failing verdict
        raise RuntimeError(f"{command.arguments} failed:\n{log_path.read_text()}")
    cpu_seconds = _get_child_cpu_seconds() - initial_cpu_seconds
    return ResourceUsage(seconds, cpu_seconds, total_mb, largest_mb)


def measure_decoding(paths: Sequence[Path], repeat_count: float = 1) -> ResourceUsage:
    """Return the time that FFmpeg takes to decode the video of `paths`, times `repeat_count`."""
    usages = [
        measure_command(Command(["ffmpeg", "-i", path, "-an", "-f", "null", "-"]), "ffmpeg")
        for path in paths
    ]
    return ResourceUsage(
        repeat_count * sum(usage.seconds for usage in usages),
        repeat_count * sum(usage.cpu_seconds for usage in usages),
    )


def _get_child_cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _create_private_cache(name: str) -> Path:
    """Return a cache directory that links to the user's downloaded models."""
    (directory := WORK_DIRECTORY / "caches" / name).mkdir(parents=True, exist_ok=True)
    for model_name in ("faces", "whisper"):
        (get_cache_directory() / model_name).mkdir(parents=True, exist_ok=True)
        (directory / model_name).unlink(missing_ok=True)
        (directory / model_name).symlink_to(get_cache_directory().absolute() / model_name)
    return directory
