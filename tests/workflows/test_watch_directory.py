"""The watch directory."""

import json
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from otio_vfa import OtioVfaError, watch
from otio_vfa.workflows.watch_directory import WatchDirectory
from tests.helpers.builders import FIRST_LINE, make_timeline, save_otio
from tests.helpers.node import run_node


def poll_twice(watch_directory):
    """Return the second poll's result: a file is pending once two polls find it unchanged."""
    return [watch_directory.poll() for _ in range(2)][-1]


@contextmanager
def run_watcher(directory):
    stop = threading.Event()
    thread = threading.Thread(target=watch, args=[directory], kwargs={"settle": 0.05, "stop": stop})
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def wait_for_file(path, absent_paths=()):
    """Return `path` once it exists and none of `absent_paths` does."""
    deadline = time.monotonic() + 300
    while not path.exists() or any(absent_path.exists() for absent_path in absent_paths):
        assert time.monotonic() < deadline, path
        time.sleep(0.02)
    return path


@pytest.mark.parametrize("growing_name", ["cut.otio", "cut.srt", "card/take.mov"])
def test_nothing_is_processed_while_a_timeline_its_script_or_media_is_being_copied(
    tmp_path, growing_name
):
    (tmp_path / "card").mkdir()
    for name in ("cut.otio", "cut.srt"):
        (tmp_path / name).touch()
    watch_directory = WatchDirectory(tmp_path, settle_seconds=0)
    for size in range(4):
        (tmp_path / growing_name).write_bytes(b"x" * size)
        assert watch_directory.poll() is None
    assert watch_directory.poll()[0].name == "cut.otio"
    assert poll_twice(WatchDirectory(tmp_path, settle_seconds=60)) is None


def test_results_and_temporary_files_are_ignored(tmp_path):
    for name in ("a.annotated.otio", "a.annotated.markers.edl", "._a.otio", "a.otio.part", "a.mov"):
        (tmp_path / name).touch()
    assert poll_twice(WatchDirectory(tmp_path, settle_seconds=0)) is None


def test_a_restart_repeats_only_what_is_unfinished_or_changed(tmp_path):
    for name in ("cut.otio", "cut.xml"):
        (tmp_path / name).touch()
    watch_directory, outputs = WatchDirectory(tmp_path, settle_seconds=0), []
    while job := poll_twice(watch_directory):
        watch_directory.save_record(*job)
        outputs.append(job[1].output_name)
    assert outputs == ["cut.annotated.otio", "cut.xml.annotated.otio"]
    assert poll_twice(WatchDirectory(tmp_path, settle_seconds=0)) is None

    (tmp_path / "cut.xml").write_text("again")
    source, record = poll_twice(WatchDirectory(tmp_path, settle_seconds=0))
    assert (source.name, record.output_name) == ("cut.xml", outputs[1])
    watch_directory.save_record(source, started_record := replace(record, attempt_count=1))
    assert poll_twice(WatchDirectory(tmp_path, settle_seconds=0)) == (source, started_record)


@pytest.mark.parametrize(
    "records", ["{", '{"a.otio": {"output": "../a.annotated.otio", "stamp": "", "media": ""}}']
)
def test_corrupt_records_are_discarded(tmp_path, records):
    (tmp_path / "a.otio").touch()
    (tmp_path / ".otio-vfa-watch.json").write_text(records)
    assert (
        poll_twice(WatchDirectory(tmp_path, settle_seconds=0))[1].output_name == "a.annotated.otio"
    )


def test_an_unreadable_timeline_gets_a_note_and_the_watcher_survives_an_unmounted_share(tmp_path):
    (directory := tmp_path / "share").mkdir()
    (directory / "fatal.otio").touch()
    source, record = poll_twice(watch_directory := WatchDirectory(directory, settle_seconds=0))
    watch_directory.save_record(source, replace(record, attempt_count=3))
    with run_watcher(directory):
        assert (
            "stopped 3 times"
            in wait_for_file(directory / "fatal.annotated.problem.txt").read_text()
        )
        time.sleep(0.2)
        directory.rename(tmp_path / "away")
        time.sleep(0.2)
        (tmp_path / "away").rename(directory)
        (directory / "cut.prproj").touch()
        note = wait_for_file(
            directory / "cut.annotated.problem.txt", [directory / "cut.annotated.working.txt"]
        )
        assert "Export the sequence" in note.read_text()
        note.unlink()
        wait_for_file(note)
    with pytest.raises(OtioVfaError, match="not a directory"):
        watch(tmp_path / "nowhere")


def test_a_timeline_gets_markers_and_a_page_once_its_media_arrives(shot, tmp_path):
    take, note = replace(shot, path=Path("take.mov")), tmp_path / "cut.annotated.problem.txt"
    status_path = tmp_path / "cut.annotated.working.txt"
    (tmp_path / "cut.txt").write_text(FIRST_LINE)
    save_otio(make_timeline(V1=[take.clip()], A1=[take.clip()]), tmp_path / "cut.otio")
    with run_watcher(tmp_path):
        assert "take.mov" in wait_for_file(note, [status_path]).read_text()
        (tmp_path / "take.mov").write_bytes(shot.path.read_bytes())
        wait_for_file(tmp_path / "cut.annotated.html", [note, status_path])
    assert "Maybe" in (tmp_path / "cut.annotated.markers.edl").read_text()
    assert "Friday" in (tmp_path / "cut.annotated.html").read_text()


def test_the_premiere_panel_gets_markers_and_transcripts_from_the_watcher(shot, tmp_path):
    (directory := tmp_path / "inbox").mkdir()
    clips = [shot.clip(start=5), shot.clip(start=5, transcript=FIRST_LINE)]
    root = make_timeline(90_000, V1=clips[:1], A1=clips[1:])
    root.metadata["PremierePro_OTIO"] = {}
    (tmp_path / "invalid.otio").write_text("{")
    with run_watcher(directory):
        done, failed = (
            json.loads(run_node("run_panel.js", directory, export, shot.path))
            for export in (save_otio(root, tmp_path / "valid.otio"), tmp_path / "invalid.otio")
        )
    (marker,) = done["markers"]
    assert (marker["comments"][:16], marker["colour"]) == ("Speaker 1: Maybe", "BLUE")
    assert marker["seconds"] == pytest.approx(shot.words[0].start - 5 / 25, abs=0.08)
    (segment,) = json.loads(done["transcript"])["segments"]
    assert segment["start"] == pytest.approx(shot.words[0].start, abs=0.08)
    assert ("cannot be read" in failed["status"], failed["markers"]) == (True, [])
