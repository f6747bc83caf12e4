"""Waiting for conditions, and for processes to exit."""

import sys
import time
from contextlib import suppress

import psutil

TIMEOUT_SECONDS = 120


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def assert_descendants_exit(script, ready_path, min_count):
    """Kill `script` once it has created `ready_path`, and wait for its descendants to exit."""
    parent, descendants = psutil.Popen([sys.executable, "-c", script, ready_path]), []
    try:
        wait_until(lambda: ready_path.exists() or parent.poll() is not None)
        descendants = parent.children(recursive=True)
        assert len(descendants) >= min_count
        parent.kill()
        wait_until(lambda: not any(map(is_running, descendants)))
    finally:
        for process in filter(is_running, [parent, *descendants]):
            process.kill()
        parent.wait()
