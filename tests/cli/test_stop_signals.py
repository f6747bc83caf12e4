"""A signal ends the command even while one of its threads is computing."""

import signal
import subprocess
import sys

import pytest

from tests.helpers.process_exit import TIMEOUT_SECONDS, wait_until

SCRIPT = """
import signal, sys
from pathlib import Path
from otio_vfa.cli.main import main
from otio_vfa.formats import timeline_files

def read_forever(path, *arguments):
    path.with_name("ready").touch()
    while True:
        pass

timeline_files.read_timeline = read_forever
signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
main(["check", sys.argv[1]])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send these signals")
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_command_while_a_thread_computes(tmp_path, signal_number):
    (tmp_path / "a.otio").touch()
    process = subprocess.Popen([sys.executable, "-c", SCRIPT, tmp_path / "a.otio"])
    try:
        wait_until(lambda: (tmp_path / "ready").exists() or process.poll() is not None)
        process.send_signal(signal_number)
        assert process.wait(TIMEOUT_SECONDS) == 130
    finally:
        process.kill()
