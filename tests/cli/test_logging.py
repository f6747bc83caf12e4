"""Stage timings in the log, from the command, Python and the hooks."""

import logging
import re
from pathlib import Path

import opentimelineio as otio
import pytest

from otio_vfa import check_files
from otio_vfa.cli.log_output import MIN_WARNING_INTERVAL_SECONDS, log_to_stderr
from otio_vfa.cli.main import main
from otio_vfa.core.stage_timing import time_stage
from tests.helpers.builders import invoke_cli, make_gap, make_timeline, save_otio
from tests.helpers.dubbing_project import DubbingProject

ROOT = Path(__file__).parents[2]


def list_stages(caplog):
    records = (record for record in caplog.records if record.name == "otio_vfa.stages")
    return [(record.stage, record.subject, record.is_completed) for record in records]


def test_verbose_times_each_stage_on_standard_error(tmp_path, monkeypatch):
    project = DubbingProject(tmp_path, monkeypatch)
    result = project.annotate("out.otio", script=None, options=["--verbose"])
    pattern = r"^[\d-]+ [\d:,]+ DEBUG otio_vfa.stages: (\w+) took \d+\.\d+ s(?:: (.*))?$"
    subjects = dict(re.findall(pattern, result.stderr, re.MULTILINE))
    assert subjects.pop("command") == ""
    assert {"read_input", "align_words", "score_sync", "write_outputs"} < subjects.keys()
    assert set(subjects.values()) == {"film.mov"}
    assert "took" not in result.stdout
    assert not logging.getLogger("otio_vfa").handlers


def test_every_command_takes_verbose_before_or_after_its_name():
    for command in (main, *main.commands.values()):
        assert sum("--verbose" in param.opts for param in command.params) == 1
    assert invoke_cli("cache").stderr == ""
    assert "command took" in invoke_cli("-v", "cache").stderr
    assert "command took" in invoke_cli("cache", "-v").stderr


def test_python_and_hooks_log_through_the_callers_configuration(tmp_path, caplog):
    paths = [save_otio(make_timeline(V1=[make_gap(5)]), tmp_path / f"{name}.otio") for name in "ab"]
    check_files(paths)
    assert not list_stages(caplog)
    caplog.set_level(logging.DEBUG, "otio_vfa.stages")
    check_files([*paths, Path("absent.otio")])
    expected = {("score_sync", str(path), True) for path in paths}
    assert expected | {("check", "absent.otio", False)} < set(list_stages(caplog))
    otio.adapters.read_from_file(str(paths[0]), hook_function_argument_map={"otio_vfa": "read"})
    assert list_stages(caplog)[-1] == ("annotate", "test", True)


def test_a_stage_that_fails_is_timed_and_its_subject_does_not_leak(caplog):
    caplog.set_level(logging.DEBUG, "otio_vfa")
    with pytest.raises(ZeroDivisionError), time_stage("outer", "100%.mov"), time_stage("inner"):
        _ = 1 / 0
    with time_stage("next"):
        pass
    expected = [("inner", "100%.mov", False), ("outer", "100%.mov", False), ("next", "", True)]
    assert list_stages(caplog) == expected


def test_a_warning_is_one_line_and_is_repeated_only_after_an_interval(capsys):
    fields = {"levelno": logging.WARNING, "msg": "Clip\n\x1b[2J"}
    with log_to_stderr():
        for seconds in (0, 1, MIN_WARNING_INTERVAL_SECONDS + 1):
            record = logging.makeLogRecord(fields | {"created": 1e9 + seconds})
            logging.getLogger("otio_vfa").handle(record)
    assert capsys.readouterr().err == "Clip  [2J\n" * 2


def test_the_manual_lists_every_stage():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "otio_vfa").rglob("*.py"))
    manual = (ROOT / "docs" / "services.md").read_text("utf-8")
    stages = re.findall(r'time_stage\("(\w+)"', source)
    assert [stage for stage in stages if f"`{stage}`" not in manual] == []
