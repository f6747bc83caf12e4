"""Inputs that have the same name in different directories."""

import os
import random
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest

from otio_vfa import Match, OtioVfaError, Settings, export_file
from otio_vfa.cli.targets import plan_targets
from otio_vfa.core.path_labels import label_paths, list_labels
from otio_vfa.dialogue.roles import find_tracks
from otio_vfa.repair.match.results import Placement
from otio_vfa.timeline.cues import build_cues
from otio_vfa.workflows.stored_results import load_timeline_results
from otio_vfa.workflows.watch_directory import WatchDirectory
from tests.helpers.builders import invoke_cli, make_gap, make_timeline, save_otio
from tests.helpers.dubbing_project import (
    DubbingProject,
    make_dub_lines,
    read_entries,
    read_rows,
)
from tests.helpers.interviews import Take, make_interview
from tests.helpers.json_results import invoke_for_json


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make_parents(*names):
    for path in (paths := list(map(Path, names))):
        path.parent.mkdir(parents=True, exist_ok=True)
    return paths


def choose_paths(generator):
    directories = [Path(*parts) for depth in range(4) for parts in product("ab", repeat=depth)]
    names = ["cut.otio", "cut.edl", "Cut.otio", "reel.otio"]
    paths = [directory / generator.choice(names) for directory in directories]
    return generator.sample(paths, generator.randint(2, 8))


@pytest.mark.parametrize("seed", range(20))
def test_a_label_selects_only_its_own_file(seed):
    labels = label_paths(paths := choose_paths(random.Random(seed)))
    track_names = {(index,): labels[path] for index, path in enumerate(paths)}
    for index, path in enumerate(paths):
        assert labels[path] in list_labels(path)
        for spelling in (path, path.absolute(), "x" / Path("..") / path):
            assert find_tracks(str(spelling), track_names) == ((index,),)


def test_a_label_has_only_the_directories_that_it_needs():
    paths = list(map(Path, ["s/de/mix.wav", "s/fr/mix.wav", "s/fr/../fr/mix.wav", "s/it.wav"]))
    assert list(label_paths(paths).values()) == ["de/mix.wav", "fr/mix.wav", "fr/mix.wav", "it.wav"]


@pytest.mark.parametrize("seed", range(30))
def test_any_files_and_directories_get_distinct_outputs_below_the_output_directory(seed):
    generator = random.Random(seed)
    for path in (paths := make_parents(*choose_paths(generator))):
        path.touch()
    inputs = [generator.choice([path, path.absolute(), *path.parents]) for path in paths]
    targets = plan_targets(inputs, Path("out"))
    assert sorted(map(Path.resolve, targets)) == sorted(map(Path.resolve, paths))
    assert len({str(target).casefold() for target in targets.values()}) == len(paths)
    assert all(
        target.resolve().is_relative_to(Path("out").resolve()) for target in targets.values()
    )


def test_annotate_and_check_keep_equal_names_apart():
    paths = make_parents("ep1/cut.otio", "ep2/cut.otio", "ep3/reel.otio")
    for path in paths:
        save_otio(make_timeline(V1=[make_gap(5)]), path)
    entries = invoke_for_json("annotate", *paths, "ep1", "-o", "out", "--export", "json")[1]
    stems = ["out/ep1/cut", "out/ep2/cut", "out/reel"]
    assert [list(map(Path, entry["written"])) for entry in entries] == [
        [Path(f"{stem}.annotated.otio"), Path(f"{stem}.annotated.json")] for stem in stems
    ]
    rows = invoke_cli("check", *paths).stdout.splitlines()[1:4]
    assert [row.split()[0] for row in rows] == ["ep1/cut.otio", "ep2/cut.otio", "reel.otio"]


def test_find_names_the_file_of_a_hit():
    paths = make_parents("ep1/cut.otio", "ep2/cut.otio")
    for path, text in zip(paths, ["The boat left.", "The tide turned."], strict=True):
        save_otio(make_interview(Take("A001", [("Anna", text)])), path)
    assert invoke_cli("find", "tide", *paths).stdout.splitlines()[1].startswith("ep2/cut.otio")


def test_a_candidate_of_match_names_its_recording():
    labels = label_paths(paths := [Path("day1/T01.wav"), Path("day2/T01.wav")])
    match = Match(Path("a.mov"), reason="Ambiguous.", candidates=(Placement(paths[1], 3),))
    assert match.format_note(labels) == "Ambiguous. Candidates: day2/T01.wav at 3.00 s."


def test_dubs_have_their_own_tracks_subtitles_columns_and_decisions(tmp_path, monkeypatch):
    project = DubbingProject(tmp_path, monkeypatch)
    project.write_dub("mix.wav", make_dub_lines())
    for path in (dubs := make_parents("v1/mix.wav", "v2/mix.wav")):
        os.link("mix.wav", path)
    project.annotate("ep1/cut.otio", *dubs)
    for path in dubs:
        invoke_cli("export", "ep1/cut.otio", "--format", "srt", "--subtitle-track", path.absolute())
    assert sorted(path.name for path in Path("ep1").glob("*.srt")) == [
        "cut.v1-mix-wav.srt",
        "cut.v2-mix-wav.srt",
    ]
    invoke_cli("paperwork", "ep1/cut.otio")
    headings = " ".join(read_rows("ep1/cut.cues.csv")[0])
    assert ("v1/mix.wav" in headings, "v2/mix.wav" in headings) == (True, True)

    # Two copies of one timeline on one page, and a sheet with a decision for each.
    os.link("ep1/cut.otio", *make_parents("ep2/cut.otio"))
    names = []
    monkeypatch.setattr("otio_vfa.workflows.report.FeatureExtractor", lambda *_, **__: project)
    monkeypatch.setattr(
        "otio_vfa.review.page.page.write_page",
        lambda inputs, *_: names.extend(results.name for results, _ in inputs),
    )
    invoke_cli("report", "ep1/cut.otio", "ep2/cut.otio", "-o", "page.html")
    assert names == ["film (ep1/cut.otio)", "film (ep2/cut.otio)"]
    cue_id = build_cues(load_timeline_results("ep1/cut.otio")[0])[0].cue_id
    actions = {"ep1": "accept", "ep2": "retake"}
    rows = [f"film ({name}/cut.otio),v2/mix.wav,,{cue_id},{actions[name]}" for name in actions]
    Path("sheet.csv").write_text("\n".join(["Timeline,Track,In,Cue ID,Decision", *rows]))
    for name, action in actions.items():
        export_file(f"{name}/cut.otio", "reviewed.otio", decisions="sheet.csv")
        assert read_entries("reviewed.otio", "v2/mix.wav")[0].decision.action == action
        assert read_entries("reviewed.otio", "v1/mix.wav")[0].decision is None
    with pytest.raises(OtioVfaError, match=r"film \(ep1/cut.otio\)', which is not given"):
        export_file("reviewed.otio", "again.otio", Settings(), decisions="sheet.csv")


def test_watch_retries_when_media_moves_to_another_directory(tmp_path):
    misplaced, expected = make_parents("card2/A001.mov", "card1/A001.mov")
    for path in (misplaced, Path("cut.otio"), Path("cut.annotated.problem.txt")):
        path.touch()
    directory = WatchDirectory(tmp_path, settle_seconds=0)
    source, record = directory.poll() or directory.poll()
    linked_fingerprint = directory.compute_linked_fingerprint(source)
    directory.save_record(
        source, replace(record, has_error=True, linked_fingerprint=linked_fingerprint)
    )
    assert not (directory.poll() or directory.poll())
    misplaced.rename(expected)
    assert (directory.poll() or directory.poll())[0] == source
