"""Results as JSON and as pickles, and `--json -`."""

import copy
import dataclasses
import json
import pickle
import sys
from pathlib import Path

import pytest

import otio_vfa
from otio_vfa import Settings, annotate_file, check_files, find, to_json, write_selects
from otio_vfa.cli.main import main
from otio_vfa.workflows.json_documents import _SERIALIZERS
from tests.helpers.builders import (
    get_clip_metadata,
    invoke_cli,
    make_gap,
    make_timeline,
    save_otio,
)
from tests.helpers.dubbing_project import DubbingProject
from tests.helpers.interviews import Take, make_interview
from tests.helpers.json_results import invoke_for_json


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save_otio(make_timeline(V1=[make_gap(5)]), Path("Ünïcode.otio"))


def test_every_public_result_type_has_a_serializer():
    exports = {name: getattr(otio_vfa, name) for name in otio_vfa.__all__}
    names = {name for name, value in exports.items() if dataclasses.is_dataclass(value)}
    assert names - _SERIALIZERS.keys() == {"Settings"}


@pytest.mark.parametrize("value", [None, "text", Settings(), [object()]])
def test_other_values_are_refused(value):
    with pytest.raises(TypeError):
        to_json(value)


def test_python_gives_the_json_of_annotate(tmp_path, monkeypatch):
    DubbingProject(tmp_path, monkeypatch)
    invocation, (entry,) = invoke_for_json("annotate", "film.mov", "--no-cache")
    assert "Wrote film.annotated.otio" in invocation.stderr
    annotated = annotate_file("film.mov", settings=Settings(cache=False))
    assert json.loads(to_json(annotated)) == entry
    assert json.loads(to_json(annotated.clips)) == entry["clips"]
    stored = get_clip_metadata(annotated.timeline)[0]
    assert json.loads(to_json(annotated.clips[0].result)).items() <= stored.items()
    assert json.loads(to_json(annotated.clips[0].result.words)) == stored["words"]
    for duplicate in (pickle.loads(pickle.dumps(annotated)), copy.deepcopy(annotated)):
        assert duplicate.timeline.is_equivalent_to(annotated.timeline)
        assert dataclasses.replace(duplicate, timeline=annotated.timeline) == annotated


def test_python_gives_the_json_of_check_in_a_file_and_on_standard_output(source):
    invocation, entries = invoke_for_json("check", source, "absent.otio")
    assert (invocation.exit_code, "does not exist" in entries[1]["error"]) == (1, True)
    assert invocation.stdout == to_json(check_files([source, "absent.otio"])) + "\n"
    assert "Verdict" in invoke_cli("check", source, "absent.otio", "--json", "a.json").stdout
    assert Path("a.json").read_text() == invocation.stdout


def test_an_input_that_fails_has_an_entry(source):
    invocation, entries = invoke_for_json("annotate", source, "absent.otio")
    assert [entry["input"] for entry in entries] == [str(source), "absent.otio"]
    assert (invocation.exit_code, list(entries[1])) == (1, ["input", "error"])


def test_unpickled_hits_give_the_same_selects(tmp_path):
    root = make_interview(Take("A001", [("Anna", "The boat left."), ("Ben", "The tide turned.")]))
    hits = find("the", source := save_otio(root, tmp_path / "cut.otio"))
    assert invoke_for_json("find", "the", source)[1] == json.loads(to_json(hits))
    copies = pickle.loads(pickle.dumps(hits))
    assert copies[0].flat is copies[1].flat
    paths = [tmp_path / "original.otio", tmp_path / "copy.otio"]
    for path, path_hits in zip(paths, (hits, copies), strict=True):
        write_selects("the", path_hits, path)
    assert paths[0].read_text() == paths[1].read_text()
    assert invoke_for_json("find", "elephant", source)[1] == []


@pytest.mark.parametrize(
    "name", ["annotate", "check", "find", "selects", "match", "fit", "audition"]
)
def test_a_usage_error_leaves_standard_output_empty_and_restores_it(name, capsys):
    stdout = sys.stdout
    with pytest.raises(SystemExit, match="2"):
        main([name, "--json", "-"])
    output = capsys.readouterr()
    assert (sys.stdout is stdout, output.out, "Missing" in output.err) == (True, "", True)
