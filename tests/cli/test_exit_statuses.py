"""Exit statuses report the outcome, and every interface validates settings identically."""

import json
import shutil
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import opentimelineio as otio
import pytest

from otio_vfa import OtioVfaError, Settings, check_files
from otio_vfa.features.processes import ProcessRunner
from tests.helpers.builders import invoke_cli, make_gap, make_timeline, save_otio
from tests.helpers.project_files import read_timeline


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save_otio(make_timeline(V1=[make_gap(5)]), tmp_path / "cut.otio")


def read_with_hook(path, **arguments):
    return otio.adapters.read_from_file(str(path), hook_function_argument_map=arguments)


def test_a_run_with_all_media_offline_exits_with_4(project):
    (directory := project / "offline").mkdir()
    shutil.copy("cut.otio", directory)
    result = invoke_cli("annotate", directory / "cut.otio", "--export", "srt")
    assert (result.exit_code, "it is empty" in result.output) == (4, True)
    assert "it holds words" not in result.output
    batch = "cut.otio", directory / "cut.otio"
    assert invoke_cli("annotate", *batch, "--transcript", "script.txt").exit_code == 4


def test_an_input_with_nothing_to_analyse_is_only_a_skip_in_a_batch(project):
    save_otio(make_timeline(V1=[make_gap(5)]), "blank.otio")
    assert invoke_cli("annotate", "blank.otio").exit_code == 4
    batch = "cut.otio", "blank.otio"
    assert invoke_cli("annotate", *batch, "--transcript", "script.txt").exit_code == 0


def test_empty_subtitles_are_never_a_success(project):
    # Whisper lacks Esperanto, so there are no words.
    assert invoke_cli("annotate", "cut.otio", "--language", "eo").exit_code == 0  # sync is scored
    assert invoke_cli("annotate", "cut.otio", "--language", "eo", "--export", "srt").exit_code == 4
    assert invoke_cli("export", "cut.annotated.otio", "--format", "vtt").exit_code == 4
    with pytest.raises(OtioVfaError, match="no timed words"):
        otio.adapters.write_to_file(read_timeline("cut.annotated.otio"), "a.srt", "vfa_srt")
    assert not Path("a.srt").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        "cut.otio mistyped.otio",
        "film.mov --dub mistyped.wav=de",
        "cut.otio --original A9",
        "cut.otio --device cuda:99 --no-cache",
        "cut.otio --ratings-model script.txt",
    ],
)
def test_a_check_that_could_not_run_exits_with_1(project, arguments):
    result = invoke_cli("check", *arguments.split(), "--json", "verdicts.json")
    assert result.exit_code == 1, result.output
    assert json.loads(Path("verdicts.json").read_text())[-1]["error"]


def test_a_check_that_crashes_exits_with_1(source, monkeypatch):
    monkeypatch.setattr("otio_vfa.workflows.analysis.check_edit_list", lambda *_: 1 / 0)
    assert invoke_cli("check", source).exit_code == 1


def test_a_check_whose_worker_crashes_exits_with_1(project, monkeypatch):
    def raise_broken_pool(*_):
        raise BrokenProcessPool

    monkeypatch.setattr(ProcessRunner, "call", raise_broken_pool)
    result = invoke_cli("check", "cut.otio", "--no-cache", "--json", "verdicts.json")
    assert result.exit_code == 1, result.output
    (entry,) = json.loads(Path("verdicts.json").read_text())
    assert (entry["verdict"], "worker" in entry["error"]) == ("unchecked", True)


def test_a_check_of_unreadable_or_offline_media_exits_with_4(project):
    Path("damaged.mov").write_text("not media")
    assert invoke_cli("check", "damaged.mov").exit_code == 4
    Path("boom.wav").write_text("not media")
    assert invoke_cli("check", "cut.otio").exit_code == 4
    Path("boom.wav").unlink()
    assert invoke_cli("check", "cut.otio", "--original", "A1").exit_code == 4


def test_check_files_takes_one_path(source):
    assert list(check_files(str(source))) == [source]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("rate", "0"),
        ("rate", "nan"),
        ("offset", "nan"),
        ("offset", "inf"),
        ("limit_late", "nan"),
        ("reading_speed", "0"),
        ("start", "00:99:99:00"),
        ("start", "24:00:00:00"),
        ("start", "noon"),
        ("path_map", "no separator"),
        ("fix_dubs", True),
    ],
)
def test_every_interface_refuses_an_invalid_setting(source, name, value):
    option = [f"--{name.replace('_', '-')}", *([] if value is True else [value])]
    assert invoke_cli("annotate", source, *option).exit_code == 2
    Path("studio.toml").write_text(f"{name} = {json.dumps(value)}")
    assert invoke_cli("annotate", source, "--config", "studio.toml").exit_code == 2
    with pytest.raises(OtioVfaError, match=name):
        read_with_hook(source, otio_vfa="read", **{f"otio_vfa_{name}": value})
    with pytest.raises(OtioVfaError, match=name):
        Settings(**{name: [value] if name == "path_map" else value})


def test_an_option_completes_a_combination_in_a_config_file(source):
    Path("studio.toml").write_text("fix_dubs = true")
    invoke_cli("annotate", source, "--config", "studio.toml", "--fix-sync")
    assert Path("cut.annotated.moves.csv").exists()


def test_a_sync_gate_without_the_switch_is_not_ignored(source, monkeypatch, caplog):
    for gate in ({"otio_vfa_check": "yes"}, {"otio_vfa_fail_under": 50}):
        with pytest.raises(OtioVfaError, match="need the switch"):
            read_with_hook(source, **gate)
        read_with_hook(source, otio_vfa="off", **gate)
    read_with_hook(source, otio_vfa_check="no")
    monkeypatch.setenv("OTIO_VFA_HOOK_CHECK", "yes")
    read_with_hook(source)
    assert "sync is not checked" in caplog.text
