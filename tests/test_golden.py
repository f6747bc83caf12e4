"""Files from earlier releases still open, and this release writes every key that they hold.

Only the command and the documented API are used. See golden/README.md.
"""

import json
import shutil

import opentimelineio as otio
import pytest
import safetensors.numpy
import skops.io

from otio_vfa import OtioVfaError, Settings, check, export_file
from tests.helpers import golden_job as job
from tests.helpers.browser import open_browser
from tests.helpers.paths import GOLDEN_DIRECTORY

TIMELINES = [
    *sorted(path.name for path in GOLDEN_DIRECTORY.glob("*.annotated.otio")),
    "format-1.otio",
]
JSON_OUTPUTS = {
    "annotate": ("annotate.json", "annotate-dubs.json", "repair.json"),
    "check": ("check.json", "check-dubs.json", "check-sample.json"),
    "match": ("match.json", "match-ambiguous.json"),
    "fit": ("fit.json", "fit-timeline.json"),
    "audition": ("audition.json", "audition-cues.json"),
    "evaluate": ("evaluate.json",),
}
MODEL_PRESETS = {"lips": "small", "paper": "paper", "sound": "sound"}


def read_json(path):
    return json.loads(path.read_bytes())


def iterate_values(value, path=()):
    """Yield the path and value of `value` and of everything in it. An index is an `int`."""
    yield path, value
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from iterate_values(item, (*path, key))


def get_json_type(value):
    return "number" if type(value) in (int, float) else type(value).__name__


def collect_schema(*documents):
    """Return each key path with each JSON type found there. All items of a list share a path."""
    return {
        (".".join("[]" if isinstance(key, int) else key for key in path), get_json_type(value))
        for document in documents
        for path, value in iterate_values(document)
    }


def assert_same_schema(expected_documents, actual_documents):
    """New keys are allowed."""
    expected_schema = collect_schema(*expected_documents)
    assert len(expected_schema) > 3
    assert sorted(expected_schema - collect_schema(*actual_documents)) == []


def assert_values_kept(expected, actual):
    """New keys are allowed. Numbers may differ by the rounding of a stored time."""
    actual_values = dict(iterate_values(actual))
    for path, value in iterate_values(expected):
        assert path in actual_values
        actual_value = actual_values[path]
        assert get_json_type(actual_value) == get_json_type(value), path
        if isinstance(value, list):
            assert len(actual_value) == len(value), path
        elif path[-1:] == ("format",):
            assert actual_value >= value, path
        elif not isinstance(value, dict):
            assert actual_value == pytest.approx(value, abs=2e-4), path


def read_metadata(path, skipped_schemas=()):
    """Return our metadata on each OTIO object in the file, keyed by the object's schema name."""
    return [
        {schema: value["metadata"]["otio_vfa"]}
        for _, value in iterate_values(read_json(path))
        if isinstance(value, dict) and "otio_vfa" in value.get("metadata", ())
        if (schema := value["OTIO_SCHEMA"].partition(".")[0]) not in skipped_schemas
    ]


def read_model_header(path):
    with safetensors.safe_open(path, "np") as model:
        return json.loads(model.metadata()["otio_vfa"])


def read_ratings_model(path):
    fields = skops.io.load(path, trusted=["sklearn.tree._tree.Tree"])
    forest = fields["forest"]
    return fields | {"forest": [forest.n_features_in_, *forest.classes_.tolist()]}


@pytest.fixture
def golden(tmp_path):
    """A copy, so that no test can write beside the originals."""
    return shutil.copytree(GOLDEN_DIRECTORY, tmp_path / "golden")


@pytest.fixture(scope="module")
def current(footage):
    """The directory in which this release has run the job."""
    # Its first.mov would make a search of `footage` ambiguous.
    (directory := footage.with_name("golden-job")).mkdir()
    job.run_job(directory)
    job.run_rating(directory, GOLDEN_DIRECTORY / "ratings.skops")
    return directory


@pytest.mark.parametrize("name", TIMELINES)
def test_a_stored_timeline_exports_the_same_values(golden, name):
    export_file(golden / name, golden / "actual.json", kind="json")
    expected = read_json(golden / f"{name.partition('.')[0]}.export.json")
    assert_values_kept(expected, read_json(golden / "actual.json"))


@pytest.mark.parametrize("name", TIMELINES)
def test_a_copy_of_a_stored_timeline_keeps_its_metadata(golden, name):
    """Markers are left out, because `export` makes them again."""
    export_file(golden / name, golden / "copy.otio")
    assert_values_kept(*(read_metadata(golden / file, ["Marker"]) for file in (name, "copy.otio")))


def test_the_stored_xml_document_is_exported(golden):
    export_file(golden / "sequence.annotated.otio", golden / "actual.xml")
    assert "<uuid>only-in-the-xml</uuid>" in (golden / "actual.xml").read_text("utf-8")


def test_a_stored_decision_sheet_gives_the_same_metadata(golden):
    options = ("--decisions", golden / "decisions.csv", "-o", golden / "actual.otio")
    job.run_command("export", golden / "dubs.annotated.otio", *options)
    names = ("reviewed.annotated.otio", "actual.otio")
    assert_values_kept(*(read_metadata(golden / name) for name in names))


@pytest.mark.slow
def test_the_review_page_downloads_the_same_decision_sheet(golden, tmp_path):
    job.run_command("report", golden / "reviewed.annotated.otio", "-o", golden / "review.html")
    with open_browser("chromium", tmp_path) as browser:
        browser.open_page(golden / "review.html")
        browser.download_decisions(golden / "actual.csv")
    assert_values_kept(*(job.read_sheet(golden / name) for name in ("decisions.csv", "actual.csv")))


@pytest.mark.slow
def test_a_stored_ratings_sheet_gives_the_same_ratings_model(golden):
    job.write_repeated_timeline(golden / "dubs.annotated.otio", golden / "repeated.otio")
    job.run_command("export", golden / "repeated.otio", "-o", golden / "actual.csv")
    assert_same_schema(*(job.read_sheet(golden / name) for name in ("ratings.csv", "actual.csv")))
    options = ("-o", golden / "actual.skops", "--searches", 1)
    job.run_command("calibrate", golden / "ratings.csv", golden / "repeated.otio", *options)
    names = ("ratings.skops", "actual.skops")
    assert_values_kept(*(read_ratings_model(golden / name) for name in names))


def test_a_stored_ratings_model_rates_lines(current):
    values = iterate_values(read_metadata(current / "rated.annotated.otio"))
    ratings = {value for path, value in values if path[-1:] == ("rating",)}
    assert ratings and ratings <= {"bad", "good"}


@pytest.mark.slow
def test_stored_watch_records_are_kept_and_prevent_a_second_run(tmp_path):
    job.write_watched_timelines(tmp_path)
    expected = read_json(shutil.copy(GOLDEN_DIRECTORY / "watch.json", tmp_path / job.WATCH_RECORDS))
    for record in expected.values():  # a missing problem note asks for a retry
        (tmp_path / record["output"]).with_suffix(".problem.txt").touch()
    shutil.copy(tmp_path / "cut.otio", tmp_path / "new.otio")
    assert_values_kept(expected, job.watch_until_recorded(tmp_path, "new.otio"))
    assert [path.name for path in tmp_path.glob("cut*.annotated.otio")] == []


@pytest.mark.slow
def test_watch_records_have_the_same_schema(tmp_path):
    job.write_watched_timelines(tmp_path)
    actual = job.watch_until_recorded(tmp_path, "cut.otio")
    assert_same_schema([read_json(GOLDEN_DIRECTORY / "watch.json")], [actual])


@pytest.mark.parametrize("name", MODEL_PRESETS)
def test_a_stored_model_keeps_its_header_and_weights_when_continued(current, tmp_path, name):
    stored, output = GOLDEN_DIRECTORY / f"{name}.safetensors", tmp_path / "continued.safetensors"
    model = ("--sound-model" if name == "sound" else "--model", stored)
    options = ("--preset", MODEL_PRESETS[name], "--steps", 1, "--batch", 1, "--hold-out", 0)
    terms = ("--terms", "for tests only")
    job.run_command(
        "train", current / "corpus", "-o", output, "--continue", *model, *options, *terms
    )
    expected, actual = read_model_header(stored), read_model_header(output)
    assert_same_schema([expected], [actual])
    if name != "sound":
        del expected["calibration"]  # a lip model's is fitted again
    assert_values_kept(expected, actual)
    expected_shapes, actual_shapes = (
        {key: tensor.shape for key, tensor in safetensors.numpy.load_file(path).items()}
        for path in (stored, output)
    )
    assert expected_shapes.items() <= actual_shapes.items()


@pytest.mark.parametrize(("name", "setting"), [("lips", "model"), ("sound", "sound_model")])
def test_every_stored_calibration_value_is_read(tmp_path, name, setting):
    """A renamed key would get its default, and an invalid value under the old key would pass."""
    stored = GOLDEN_DIRECTORY / f"{name}.safetensors"
    check(otio.schema.Timeline(), Settings(**{setting: stored}))
    tensors = safetensors.numpy.load_file(stored)
    for index, (path, _) in enumerate(iterate_values(read_model_header(stored)["calibration"])):
        if path and all(isinstance(key, str) for key in path):
            header = read_model_header(stored)
            dict(iterate_values(header["calibration"]))[path[:-1]][path[-1]] = "invalid"
            invalid = tmp_path / f"{index} {'.'.join(path)}.safetensors"
            safetensors.numpy.save_file(tensors, invalid, {"otio_vfa": json.dumps(header)})
            with pytest.raises(OtioVfaError):
                check(otio.schema.Timeline(), Settings(**{setting: invalid}))


def test_timeline_metadata_has_the_same_schema(current):
    names = [name for name in TIMELINES if (current / name).exists()]
    # The other tests cover these, which take Whisper, a sheet, or an earlier release.
    assert {name.partition(".")[0] for name in set(TIMELINES) - set(names)} <= {
        "format-1",
        "reviewed",
        "transcribed",
    }
    assert_same_schema(
        *(
            [entry for name in names for entry in read_metadata(directory / name)]
            for directory in (GOLDEN_DIRECTORY, current)
        )
    )


def test_transcribed_words_have_the_same_schema(current):
    job.run_transcription(current)
    name = "transcribed.annotated.otio"
    assert_same_schema(read_metadata(GOLDEN_DIRECTORY / name), read_metadata(current / name))


@pytest.mark.parametrize("command_name", JSON_OUTPUTS)
def test_json_output_has_the_same_schema(current, command_name):
    names = JSON_OUTPUTS[command_name]
    assert_same_schema(
        *(
            [read_json(directory / name) for name in names]
            for directory in (GOLDEN_DIRECTORY, current)
        )
    )
