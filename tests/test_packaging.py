"""What an installation outside a checkout needs."""

import json
import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from otio_vfa.cli.exit_status import ExitStatus
from otio_vfa.cli.main import main
from tests.helpers.builders import run_subprocess

ROOT = Path(__file__).parent.parent
UNIT_PATH = ROOT / "docs" / "deployment" / "otio-vfa-watch@.service"


def test_a_wheel_holds_every_package():
    config = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
    directories = (path.parent for path in (ROOT / "otio_vfa").rglob("__init__.py"))
    expected = {".".join(directory.relative_to(ROOT).parts) for directory in directories}
    assert set(config["packages"]) == expected | config["package-dir"].keys()


def test_the_container_recipe_copies_what_a_wheel_needs_and_runs_watch():
    recipe = UNIT_PATH.with_name("Dockerfile").read_text("utf-8")
    config = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    project, directories = config["project"], config["tool"]["setuptools"]["package-dir"].values()
    copied = " ".join(re.findall(r"^COPY ([^-].*) \S+$", recipe, re.MULTILINE)).split()
    expected = ["pyproject.toml", project["readme"], *project["license-files"], *directories]
    assert sorted(copied) == sorted(expected)
    assert f"python:{(ROOT / '.python-version').read_text().strip()}-" in recipe
    assert main.commands[json.loads(recipe.rpartition("CMD")[2])[0]].name == "watch"


def test_the_command_of_the_systemd_unit_is_valid(tmp_path):
    unit = dict(re.findall(r"^(\w+)=(.*)$", UNIT_PATH.read_text("utf-8"), re.MULTILINE))
    (tmp_path / "watch.toml").touch()
    _, name, *arguments = (
        argument.replace("%f", str(tmp_path)).replace("/etc/otio-vfa", str(tmp_path))
        for argument in shlex.split(unit["ExecStart"])
    )
    context = main.commands[name].make_context(name, arguments, **main.context_settings)
    assert context.params["directory"] == tmp_path
    assert int(unit["SuccessExitStatus"]) == ExitStatus.INTERRUPTED


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_unit(tmp_path):
    text = UNIT_PATH.read_text("utf-8").replace("/opt/otio-vfa/bin/otio-vfa", sys.executable)
    (path := tmp_path / "otio-vfa-watch@srv-inbox.service").write_text(text, "utf-8")
    process = run_subprocess("systemd-analyze", "verify", path)
    assert (process.returncode, "otio-vfa-watch" in process.stderr) == (0, False), process.stderr
