"""The manual's examples run, and its command reference is current. Run this file to regenerate it."""

import os
import re
import sys
from pathlib import Path

import click
import pytest

from otio_vfa.cli.main import main
from otio_vfa.demo.timeline import build_demo
from tests.helpers.builders import SECOND_LINE, invoke_cli, run_subprocess

ROOT = Path(__file__).parent.parent
PAGES = [
    *(ROOT / directory / "README.md" for directory in (".", "models", "benchmarks")),
    *sorted((ROOT / "docs").glob("*.md")),
]
REFERENCE = ROOT / "docs" / "commands.md"


def build_command_reference():
    parts = ["# Commands\n\nThis page is generated from `--help`.\n"]
    parent = click.Context(main, None, "otio-vfa", terminal_width=100, **main.context_settings)
    parts.append(f"```text\n{main.get_help(parent)}\n```\n")
    for name, command in main.commands.items():
        usage = command.get_help(click.Context(command, parent, name))
        parts.append(f"## {name}\n\n```text\n{usage}\n```\n")
    return "\n".join(parts)


def test_the_command_reference_is_current():
    assert REFERENCE.read_text("utf-8") == build_command_reference(), (
        "run: python -m tests.test_docs"
    )


@pytest.mark.parametrize("name", main.commands)
def test_help_lists_every_option_in_a_short_section(name):
    command = main.commands[name]
    sections = command.get_help(click.Context(command)).partition("\nOptions:\n")[2].split("\n\n")
    option_counts = [len(re.findall(r"^  -", section, re.MULTILINE)) for section in sections]
    assert sum(option_counts) == 1 + sum(
        isinstance(param, click.Option) for param in command.params
    )
    assert max(option_counts) <= 15


def test_ci_runs_the_test_command_of_the_readme():
    commands = re.findall(r"```sh\n(.*?)\n```", PAGES[0].read_text("utf-8"), re.DOTALL)
    assert commands[1].endswith("pytest")
    assert f"\n{commands[1]} || exit\n" in (ROOT / ".ci" / "run").read_text("utf-8")


def make_anchor(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def test_link_targets_exist():
    for page in PAGES:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            linked_path = page.parent / target if target else page
            assert linked_path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked_path.read_text("utf-8"), re.MULTILINE)
                assert anchor in map(make_anchor, headings), (page.name, anchor)


@pytest.fixture(scope="module")
def demo_timeline_text(tmp_path_factory):
    return build_demo(tmp_path_factory.mktemp("demo")).read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if " tested\n" in page.read_text("utf-8")],
    ids=lambda page: page.name,
)
def test_examples_run(page, demo_timeline_text, tmp_path):
    (tmp_path / "cut.otio").write_text(demo_timeline_text, "utf-8")
    (tmp_path / "script.txt").write_text(SECOND_LINE)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    examples = re.findall(r"```(\w+) tested\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    assert invoke_cli("annotate", tmp_path / "cut.otio").exit_code == 0
    for language, code in examples:
        if language == "toml":
            (tmp_path / "studio.toml").write_text(code)
            continue
        runner = ("sh", "-ec") if language == "sh" else (sys.executable, "-c")
        process = run_subprocess(*runner, code, cwd=tmp_path, env=os.environ | {"PATH": path})
        assert process.returncode == 0, (code, process.stderr)


if __name__ == "__main__":
    REFERENCE.write_text(build_command_reference(), "utf-8")
