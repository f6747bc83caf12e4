"""Windows requirements, as far as they can be tested on another system."""

import ctypes
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from otio_vfa.core.atomic import write_atomically
from otio_vfa.core.errors import OutputError
from otio_vfa.language import espeak


def test_an_atomic_write_uses_a_directory_with_default_permissions(tmp_path):
    (tmp_path / "reference").mkdir()
    with write_atomically(tmp_path / "cut.otio") as temporary_path:
        assert temporary_path.parent.stat().st_mode == (tmp_path / "reference").stat().st_mode
        temporary_path.write_text("complete")
    with (
        pytest.raises(KeyboardInterrupt),
        write_atomically(tmp_path / "cut.otio") as temporary_path,
    ):
        temporary_path.write_text("partial")
        raise KeyboardInterrupt
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cut.otio", "reference"]
    assert (tmp_path / "cut.otio").read_text() == "complete"


def test_an_unwritable_path_is_refused_with_a_remedy(tmp_path):
    (tmp_path / "file").touch()
    with (
        pytest.raises(OutputError, match="another place"),
        write_atomically(tmp_path / "file" / "a.otio"),
    ):
        pass


def test_espeak_is_given_the_short_form_of_an_accented_path_on_windows(monkeypatch):
    def get_short_path(path, buffer, size):
        buffer.value = path.replace("Łucja", "UCJA~1")

    windows = SimpleNamespace(kernel32=SimpleNamespace(GetShortPathNameW=get_short_path))
    monkeypatch.setattr(ctypes, "windll", windows, raising=False)
    monkeypatch.setattr(espeak, "sys", SimpleNamespace(platform="win32"))
    assert espeak._encode_path(r"C:\Users\Łucja\data") == rb"C:\Users\UCJA~1\data"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's list of mapped files")
def test_a_resumed_checkpoint_is_not_left_mapped(tmp_path):
    import torch

    from otio_vfa.training.loop import Task, optimize_task
    from otio_vfa.training.schedules import Schedule

    class QuadraticTask(Task):
        def __init__(self):
            super().__init__()
            self.network = torch.nn.Linear(2, 2)

        def forward(self):
            return self.network(torch.ones(2)).square().sum()

    def interrupt_at_third_step(stage, step, total):
        steps.append((step, os.fspath(checkpoint) in Path("/proc/self/maps").read_text()))
        if len(steps) == 3:
            raise KeyboardInterrupt

    checkpoint, steps = tmp_path / "checkpoint", []
    with pytest.raises(KeyboardInterrupt):
        optimize_task(QuadraticTask(), Schedule(4, 1), checkpoint, interrupt_at_third_step)
    optimize_task(QuadraticTask(), Schedule(4, 1), checkpoint, interrupt_at_third_step)
    assert steps == [(step, False) for step in (1, 2, 3, 4)]
