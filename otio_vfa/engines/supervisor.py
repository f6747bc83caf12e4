"""Running an external program so that it ends with this process, even after SIGKILL.

This file also runs as the supervising script, so it imports only the standard library.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress


def run_supervised(
    command: Sequence[str], environment: Mapping[str, str], temporary_directory: str
) -> subprocess.CompletedProcess[str]:
    """Run `command`, and capture its output.

    If this process ends first, `command` and its children are killed, and `temporary_directory`
    is deleted.
    """
    read_descriptor, write_descriptor = os.pipe()
    # The supervisor's stdin reaches its end when `write_end` closes, which the kernel guarantees.
    with (
        os.fdopen(read_descriptor, "rb") as read_end,
        os.fdopen(write_descriptor, "wb") as write_end,
    ):
        supervisor = subprocess.Popen(
            [sys.executable, "-I", __file__, temporary_directory, *command],
            env=environment,
            stdin=read_end,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # it must survive a signal to this whole process group
        )
        try:
            stdout, stderr = supervisor.communicate()
        finally:
            write_end.close()
            supervisor.wait()
    return subprocess.CompletedProcess(command, supervisor.returncode, stdout, stderr)


def _run_command(temporary_directory: str, *command: str) -> int:
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    is_orphaned = threading.Event()

    def kill_at_end_of_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        is_orphaned.set()
        _kill_process_tree(process.pid)

    threading.Thread(target=kill_at_end_of_input, daemon=True).start()
    exit_status = process.wait()
    if is_orphaned.is_set():
        shutil.rmtree(temporary_directory, ignore_errors=True)
    return exit_status


def _kill_process_tree(pid: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)


if __name__ == "__main__":
    sys.exit(_run_command(*sys.argv[1:]))
