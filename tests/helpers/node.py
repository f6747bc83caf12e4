"""Running the Premiere panel's JavaScript in Node.js."""

import shutil
from pathlib import Path

import pytest

from tests.helpers.builders import run_subprocess

PANEL_TEST_DIRECTORY = Path(__file__).parent.parent / "panel"


def run_node(*arguments):
    """Return the output of `node`, run in tests/panel. The test is skipped without Node.js."""
    if not shutil.which("node"):
        pytest.skip("install Node.js 26 to test the Premiere panel")
    process = run_subprocess("node", *arguments, cwd=PANEL_TEST_DIRECTORY, timeout=300)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout
