"""No interface overwrites a file that the command or the timeline refers to."""

import json
import shutil
from pathlib import Path

import opentimelineio as otio
import pytest

from otio_vfa import (
    OtioVfaError,
    Settings,
    annotate_file,
    annotate_files,
    check_files,
    export_file,
    find,
    write_report,
    write_selects,
)
from tests.helpers.builders import FIRST_LINE, invoke_cli, make_time_range, make_timeline, save_otio
from tests.helpers.project_files import read_files, read_timeline

REFUSAL = "would replace the input"
DUPLICATE = "Two outputs would be written"
ANNOTATED = "cut.annotated.otio"


def assert_refused(*arguments):
    files = read_files(Path())
    result = invoke_cli(*arguments)
    assert (result.exit_code, REFUSAL in result.output) == (1, True), result.output
    assert read_files(Path()) == files


def fail_on_progress(*_):
    pytest.fail("The analysis started.")


@pytest.mark.parametrize(
    "name",
    ["film.mov", "boom.wav", "film.srt", "Proxy/film.mov", "script.txt", "cut.otio", ANNOTATED],
)
def test_export_refuses_every_file_that_the_timeline_was_made_from(project, name):
    (project / "film.srt").write_text("The user's subtitles")
    (project / "Proxy").mkdir()
    shutil.copy("film.mov", "Proxy")
    assert_refused("export", ANNOTATED, "--format", "srt", "-o", name)


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_a_link_to_an_input_is_refused(project, link):
    link(project / "link.srt", project / "film.mov")
    assert_refused("export", ANNOTATED, "-o", "link.srt")


def test_other_spellings_of_an_input_path_are_refused(project):
    (project.parent / "alias").symlink_to(project)
    names = ["../alias/film.mov", "new/../film.mov", *filter(Path.exists, [Path("FILM.MOV")])]
    for name in names:
        assert_refused("export", ANNOTATED, "--format", "srt", "-o", name)


def test_an_earlier_output_is_replaced(project):
    for _ in range(2):
        assert invoke_cli("export", ANNOTATED, "--format", "srt").exit_code == 0
        assert invoke_cli("paperwork", ANNOTATED).exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "output"),
    [
        ("annotate cut.otio -o", "link.srt"),
        ("annotate cut.otio --report", "link.html"),
        ("check cut.otio --json", "link.json"),
        ("check cut.otio --report", "link.html"),
        (f"report {ANNOTATED} -o", "link.html"),
        (f"find farm {ANNOTATED} -o", "link.otio"),
        ("audition cut.otio script.txt --language en --json", "link.json"),
        ("match film.mov --sound boom.wav -o", "link.otio"),
        ("match film.mov --sound boom.wav -o synced.otio --json", "link.json"),
        ("fit cut.otio A1 -o", "link.otio"),
        ("fit film.mov boom.wav -o", "link.wav"),
        ("train . -o", "link.safetensors"),
        ("adapt film.mov -o", "link.safetensors"),
        (f"calibrate script.txt {ANNOTATED} -o", "link.skops"),
    ],
)
def test_every_subcommand_refuses_to_replace_media(project, arguments, output):
    (project / output).hardlink_to("film.mov")
    assert_refused(*arguments.split(), output)


def test_files_that_options_name_are_protected(project):
    (project / "words.json").write_text(FIRST_LINE)
    assert_refused("annotate", "cut.otio", "--transcript", "words.json", "--json", "words.json")
    (project / "studio.json").write_text("workers = 1")
    assert_refused("check", "cut.otio", "--config", "studio.json", "--json", "studio.json")
    shutil.copy(Settings().model, "ours.safetensors")
    assert_refused("adapt", "film.mov", "--model", "ours.safetensors", "-o", "ours.safetensors")


def test_a_decision_sheet_is_protected_in_later_commands(project):
    (project / "sheet.csv").write_text("Track,In,Decision\nA1,00:00:01:00,retake\n")
    assert_refused("export", ANNOTATED, "--decisions", "sheet.csv", "-o", "sheet.csv")
    with pytest.raises(OtioVfaError, match="holds decisions"):
        export_file(ANNOTATED, "sheet.csv")
    assert "retake" in (project / "sheet.csv").read_text()
    export_file(ANNOTATED, "reviewed.otio", decisions="sheet.csv")
    for _ in range(2):  # paperwork lists decisions too, but is ours to replace
        assert invoke_cli("paperwork", "reviewed.otio").exit_code == 0


def test_disabled_clips_and_image_sequences_are_protected(project):
    for name in ("frame.1.png", "frame.2.png", "muted.wav"):
        (project / name).write_text(name)
    images = otio.schema.ImageSequenceReference(".", "frame.", ".png", 1, 1, 25, 0)
    muted = otio.schema.Clip(
        "muted", otio.schema.ExternalReference("muted.wav"), make_time_range(0, 2)
    )
    muted.enabled = False
    root = read_timeline(ANNOTATED)
    root.tracks[0].append(otio.schema.Clip("images", images, make_time_range(0, 2)))
    root.tracks[1].append(muted)
    save_otio(root, ANNOTATED)
    for name in ("frame.2.png", "muted.wav"):
        assert_refused("export", ANNOTATED, "--format", "srt", "-o", name)


def test_media_found_by_search_is_protected_without_the_option(project):
    (project / "card").mkdir()
    for name in ("film.mov", "boom.wav"):
        shutil.move(name, "card")
    annotate_file("cut.otio", settings=Settings(search=["card"], transcript=["script.txt"]))
    for name in ("card/film.mov", "card/boom.wav"):
        assert_refused("export", ANNOTATED, "--format", "srt", "-o", name)


def test_python_functions_refuse_to_replace_inputs(project):
    annotated = annotate_file("cut.otio", settings=Settings(transcript=["script.txt"]))
    files = read_files(project)
    for write in (
        lambda: annotated.write_report("film.mov"),
        lambda: annotate_file("cut.otio", report="boom.wav", progress=fail_on_progress),
        lambda: check_files("cut.otio", report="cut.otio", progress=fail_on_progress),
        lambda: write_report(ANNOTATED, "script.txt"),
        lambda: write_selects("farm", find("farm", ANNOTATED), "cut.otio"),
    ):
        with pytest.raises(OtioVfaError, match=REFUSAL):
            write()
    assert read_files(project) == files


def test_an_output_of_a_batch_does_not_replace_the_transcript_of_a_later_input(project):
    (project / "boom.txt").write_text(FIRST_LINE)
    first = save_otio(make_timeline(V1=[]), project / "first.otio")
    targets = {first: project / "boom.txt", project / "cut.otio": project / "out.otio"}
    results = annotate_files(targets, Settings(workers=1))
    assert REFUSAL in str(results[first])
    assert (project / "boom.txt").read_text() == FIRST_LINE


@pytest.mark.parametrize("name", ["film.mov", "script.txt", ANNOTATED])
def test_an_adapter_refuses_to_replace_inputs(project, name):
    root, files = otio.adapters.read_from_file(ANNOTATED), read_files(project)
    with pytest.raises(OtioVfaError, match=REFUSAL):
        otio.adapters.write_to_file(root, name, "vfa_srt")
    assert read_files(project) == files


def test_the_write_hook_stops_otio_from_replacing_media(project):
    root, files = otio.adapters.read_from_file("cut.otio"), read_files(project)
    with pytest.raises(OtioVfaError, match=REFUSAL):
        otio.adapters.write_to_file(
            root, "film.mov", "otio_json", hook_function_argument_map={"otio_vfa": "write"}
        )
    assert read_files(project) == files


@pytest.mark.parametrize("argument", ["output", "report"])
@pytest.mark.parametrize("name", ["film.mov/a.otio", "directory.otio", f"{'a' * 300}.otio"])
def test_an_unwritable_output_is_refused_before_the_analysis(project, argument, name):
    (project / "directory.otio").mkdir()
    paths = set(project.rglob("*"))
    with pytest.raises(OtioVfaError, match="Cannot write"):
        annotate_file("cut.otio", **{argument: name}, progress=fail_on_progress)
    assert set(project.rglob("*")) == paths


def test_an_unwritable_summary_is_refused_before_the_analysis(project):
    result = invoke_cli("annotate", "cut.otio", "-o", "new.otio", "--json", "film.mov/a.json")
    assert (result.exit_code, Path("new.otio").exists()) == (1, False)


@pytest.mark.parametrize(
    "arguments",
    [
        "-o out.json --json out.json",
        "--export json --json cut.annotated.json",
        "--for kdenlive --json new/../cut.annotated.kdenlive.json",
    ],
)
def test_two_outputs_of_a_command_with_one_path_are_refused(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    source = save_otio(make_timeline(V1=[]), tmp_path / "cut.otio")
    result = invoke_cli("annotate", source, *arguments.split())
    assert (result.exit_code, DUPLICATE in result.output) == (1, True), result.output
    assert list(tmp_path.iterdir()) == [source]


def test_two_outputs_of_a_function_with_one_path_are_refused_before_the_analysis(project):
    shutil.copy("cut.otio", "copy.otio")
    files = read_files(project)
    with pytest.raises(OtioVfaError, match=DUPLICATE):
        annotate_file("cut.otio", "out.otio", report="out.otio", progress=fail_on_progress)
    targets = {Path("cut.otio"): Path("out.otio"), Path("copy.otio"): Path("out.srt")}
    with pytest.raises(OtioVfaError, match=DUPLICATE):
        annotate_files(targets, exports=["srt"], progress=fail_on_progress)
    assert read_files(project) == files


def test_audition_reads_a_bundle_and_leaves_nothing_beside_it(project):
    (directory := project / "delivery").mkdir()
    otio.adapters.write_to_file(read_timeline("cut.otio"), str(directory / "cut.otioz"))
    scores = []
    for source in ("cut.otio", directory / "cut.otioz"):
        result = invoke_cli(
            "audition", source, "script.txt", "--language", "en", "--json", "a.json"
        )
        assert result.exit_code == 0, result.output
        scores.append(json.loads(Path("a.json").read_text())[0]["score"])
    assert scores[0] == scores[1] > 50
    assert [path.name for path in directory.iterdir()] == ["cut.otioz"]
