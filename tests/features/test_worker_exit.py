"""No process outlives the one that started it."""

import pytest

from tests.helpers.process_exit import assert_descendants_exit

pytestmark = pytest.mark.slow

PARENT_SCRIPT = """
import sys, time
from pathlib import Path
from otio_vfa.features.processes import ProcessRunner, keep_processes_alive

def block_worker(path=Path(sys.argv[1])):
    path.touch()
    while True:
        pass

with keep_processes_alive():
    ProcessRunner("transcription").call(time.time)
    ProcessRunner("extraction").call(block_worker)
"""


def test_busy_and_idle_workers_and_their_trackers_exit_when_the_parent_is_killed(tmp_path):
    assert_descendants_exit(PARENT_SCRIPT, tmp_path / "ready", min_count=2)
