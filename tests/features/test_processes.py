"""Worker processes: how long they live, and what they share with their caller."""

import logging
import os
from pathlib import Path

import psutil
import pytest

from otio_vfa import OtioVfaError, keep_processes_alive
from otio_vfa.features.idle_executors import TIMEOUT_VARIABLE, IdleExecutors
from otio_vfa.features.processes import ProcessRunner
from tests.helpers.process_exit import is_running, wait_until


class FakeExecutor:
    is_stopped = False

    def shutdown(self, wait):
        self.is_stopped = True


def test_only_an_idle_executor_stops_after_the_timeout():
    executors, (busy, kept, idle) = IdleExecutors(), (FakeExecutor() for _ in range(3))
    executors.put("a", busy, 0.2)
    assert (executors.pop("b"), executors.pop("a")) == (None, busy)
    executors.put("a", kept, float("inf"))
    executors.put("a", idle, 0.3)
    wait_until(lambda: idle.is_stopped)
    assert (busy.is_stopped, kept.is_stopped, executors.pop("a")) == (False, False, kept)


def test_executors_survive_until_the_last_of_several_blocks_ends():
    executors, executor = IdleExecutors(), FakeExecutor()
    executors.put("a", executor, 60)
    with executors.suspend_timeout():
        with executors.suspend_timeout():
            pass
        assert not executor.is_stopped
    assert (executor.is_stopped, executors.pop("a")) == (True, None)


@pytest.mark.parametrize("value", ["0", "-1", "nan", "soon"])
def test_an_invalid_timeout_is_refused(value, monkeypatch):
    monkeypatch.setenv(TIMEOUT_VARIABLE, value)
    with pytest.raises(OtioVfaError, match=TIMEOUT_VARIABLE):
        ProcessRunner("language")


@pytest.mark.slow
def test_a_kept_worker_follows_its_callers_directory_and_log(tmp_path, monkeypatch, caplog):
    def log_and_fail():
        logging.getLogger("otio_vfa.engines").debug("Below the caller's level")
        logging.getLogger("otio_vfa.engines").warning("Before %s", "failing")
        raise OtioVfaError("Failed")

    def get_output_identities():
        return os.fstat(1).st_ino, os.fstat(2).st_ino

    monkeypatch.setenv(TIMEOUT_VARIABLE, "0.001")
    with keep_processes_alive():
        worker = psutil.Process(ProcessRunner("language").call(os.getpid))
        monkeypatch.chdir(tmp_path)
        runner = ProcessRunner("language")
        assert runner.call(Path.cwd) == tmp_path
        with pytest.raises(OtioVfaError, match="Failed"):
            runner.call(log_and_fail)
        runner.call(lambda: logging.getLogger("otio_vfa").warning("Succeeding"))
        assert caplog.messages == ["Before failing", "Succeeding"]
        assert len(set(runner.call(get_output_identities))) == 1
        assert runner.call(os.getpid) == worker.pid
    wait_until(lambda: not is_running(worker))
