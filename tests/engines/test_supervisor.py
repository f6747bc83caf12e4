"""An external program, such as MFA, ends with the process that started it."""

import os
import sys

import pytest

from otio_vfa.engines.supervisor import run_supervised
from tests.helpers.process_exit import assert_descendants_exit

pytestmark = pytest.mark.slow

PROGRAM = """
import pathlib, subprocess, sys
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
pathlib.Path(sys.argv[1]).touch()
child.wait()
"""
PARENT_SCRIPT = f"""
import os, sys
from otio_vfa.engines.supervisor import run_supervised
command = [sys.executable, "-c", {PROGRAM!r}, sys.argv[1]]
run_supervised(command, os.environ, os.path.dirname(sys.argv[1]))
"""


def test_a_program_and_its_children_exit_when_the_parent_is_killed(tmp_path):
    (directory := tmp_path / "temporary").mkdir()
    assert_descendants_exit(PARENT_SCRIPT, directory / "ready", min_count=3)
    assert not directory.exists()


def test_output_and_exit_status_are_returned(tmp_path):
    script = "import sys; print('output'); print('error', file=sys.stderr); sys.exit(7)"
    result = run_supervised([sys.executable, "-c", script], os.environ, str(tmp_path))
    assert (result.returncode, result.stdout, result.stderr) == (7, "output\n", "error\n")
    assert tmp_path.exists()
