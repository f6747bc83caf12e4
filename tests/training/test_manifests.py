"""The `gather` command, and the manifests of the shipped models."""

import subprocess

import pytest

from otio_vfa.core.settings import MODEL_DIRECTORY
from otio_vfa.training.corpus import read_corpus, split_recordings
from otio_vfa.training.manifest import read_manifest
from tests.helpers.builders import invoke_cli

HEADER = "set\tterms\trepository\tcommit\tpath\tspeaker\tlanguage\tsplit"


@pytest.fixture
def commit(tmp_path, monkeypatch):
    """The commit hash of a local repository, to which git redirects GitHub's studio/rushes."""
    (origin := tmp_path / "hub" / "studio" / "rushes" / "day 1").mkdir(parents=True)
    for name in ("a[1].mov", "a1.mov", "é.mov"):
        (origin / name).write_text(name, encoding="utf-8")
    (tmp_path / "config").write_text(
        f'[url "{(tmp_path / "hub").as_uri()}/"]\ninsteadOf = https://github.com/\n'
        "[uploadpack]\nallowFilter = true\nallowAnySHA1InWant = true\n"
        "[user]\nname = Test\nemail = test@example.com\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    for git_arguments in ("init", "add .", "commit -m rushes", "rev-parse HEAD"):
        output = subprocess.check_output(
            ["git", *git_arguments.split()], cwd=origin.parent, text=True
        )
    return output.strip()


def run_gather(tmp_path, *rows, encoding="utf-8"):
    (tmp_path / "sources.tsv").write_text("\r\n".join([HEADER, *rows, "", ""]), encoding)
    result = invoke_cli("gather", tmp_path / "sources.tsv", tmp_path / "corpus")
    return result.exit_code, " ".join(result.output.split())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_only_the_listed_files_become_a_corpus(tmp_path, commit, encoding):
    rows = (
        f"dailies\tours\tstudio/rushes\t{commit}\tday 1/a[1].mov\tlead\ten",
        f"dailies\tours\tstudio/rushes\t{commit}\tday 1/é.mov\tguest\t\tval",
    )
    assert run_gather(tmp_path, *rows, encoding=encoding)[0] == 0
    (training,), (validation,) = split_recordings(
        read_corpus(tmp_path / "corpus"), validation_fraction=0
    )
    assert (training.media.read_text(), training.speaker, training.language) == (
        "a[1].mov",
        "lead",
        "en",
    )
    assert (validation.media.name, validation.collection, validation.language) == (
        "é.mov",
        "dailies",
        None,
    )
    assert len(list((tmp_path / "corpus").rglob("*.mov"))) == 2


@pytest.mark.parametrize(
    ("row", "expected_message"),
    [
        ("a\tours\tstudio/rushes\t{commit}\t../../a1.mov\tlead", "line 2, has a path that leads"),
        ("a\t\tstudio/rushes\t{commit}\tday 1/a1.mov\tlead", "line 2, has no terms"),
        ("a\tours\tstudio/rushes\tmain\tday 1/a1.mov\tlead", "all 40 digits"),
        (
            "a\tours\tstudio/gone\t{commit}\tday 1/a1.mov\tlead",
            "studio/gone could not be downloaded",
        ),
    ],
)
def test_an_invalid_row_is_reported(tmp_path, commit, row, expected_message):
    exit_code, output = run_gather(tmp_path, row.format(commit=commit))
    assert (exit_code, expected_message in output) == (1, True)
    assert not (tmp_path / "corpus" / "clips.jsonl").exists()


@pytest.mark.parametrize(
    "manifest", sorted(MODEL_DIRECTORY.glob("sources/*.tsv")), ids=lambda path: path.name
)
def test_no_speaker_of_a_shipped_manifest_is_in_two_splits(manifest):
    speaker_splits = {(entry.speaker, entry.split) for entry in read_manifest(manifest)}
    assert len(speaker_splits) == len(dict(speaker_splits)) > 0
