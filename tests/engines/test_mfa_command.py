"""The command and the search path with which MFA is started."""

import os
from subprocess import CompletedProcess
from unittest.mock import Mock

import numpy as np
import pytest

from otio_vfa.engines import mfa


@pytest.mark.parametrize(("version", "expected"), [("3.4.5", "align"), ("4.0.0", "align_legacy")])
def test_the_command_suits_the_conda_environment(tmp_path, monkeypatch, version, expected):
    (tmp_path / "conda-meta").mkdir()
    (tmp_path / "conda-meta" / f"montreal-forced-aligner-{version}-pyhd8ed1ab_0.json").touch()
    monkeypatch.setattr(mfa, "run_supervised", run := Mock(return_value=CompletedProcess([], 0)))
    aligner = mfa.MfaAligner(tmp_path / "Scripts" / "mfa.exe", "model", "dictionary")
    aligner([Mock(words=[], samples=np.zeros(1600, np.float32))])
    command, environment, _ = run.call_args.args
    assert command[1] == expected
    assert str(tmp_path / "Library" / "bin") in environment["PATH"].split(os.pathsep)
