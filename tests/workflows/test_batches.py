"""The cache, directories of timelines, and workers that crash."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

from otio_vfa import Settings, annotate, annotate_files
from otio_vfa.features import cache
from tests.helpers.builders import (
    FIRST_LINE,
    SECOND_LINE,
    annotate_to_metadata,
    get_clip_metadata,
    invoke_cli,
    make_timeline,
    measure_error_ms,
    save_otio,
)

pytestmark = pytest.mark.slow

PROGRAM = Path(sys.executable).with_name("otio-vfa")


@pytest.fixture
def list_cache_entries(tmp_path, monkeypatch):
    """Return a function that maps each file of the cache to its inode."""
    monkeypatch.setenv("OTIO_VFA_CACHE", str(tmp_path / "cache"))
    return lambda: {
        path: path.stat().st_ino for path in (tmp_path / "cache").glob("analysis/**/*.val")
    }


def build_timeline(shot, text=FIRST_LINE, dub=None):
    extra = {"A2": [dub.clip(transcript=dub.text)]} if dub else {}
    return make_timeline(V1=[shot.clip()], A1=[shot.clip(transcript=text)], **extra)


def test_only_what_changed_is_computed_again(list_cache_entries, shot, other_shot):
    expected = annotate_to_metadata(build_timeline(shot))
    cached = list_cache_entries()
    assert (
        annotate_to_metadata(build_timeline(shot))
        == expected
        == annotate_to_metadata(build_timeline(shot), cache=False)
    )
    annotate_to_metadata(build_timeline(shot, FIRST_LINE.replace("big", "pig")))
    assert list_cache_entries() == cached
    # The dub's features, and then its voice embeddings.
    for speaker_count, new_count in ((0, 1), (None, 2)):
        annotate_to_metadata(build_timeline(shot, dub=other_shot), speaker_count=speaker_count)
        assert len(list_cache_entries().items() - cached.items()) == new_count


def test_a_replaced_file_is_never_served_stale(list_cache_entries, shot, other_shot, tmp_path):
    path = Path(shutil.copy(shot.path, tmp_path / "a.mov"))
    assert annotate_to_metadata(
        make_timeline(A1=[replace(shot, path=path).clip(transcript=FIRST_LINE)])
    )[0]["words"]
    file_times = path.stat().st_atime_ns, path.stat().st_mtime_ns
    shutil.copy(other_shot.path, path)
    os.utime(path, ns=file_times)
    (result,) = annotate_to_metadata(
        make_timeline(
            A1=[
                replace(other_shot, path=path, frame_count=shot.frame_count).clip(
                    transcript=SECOND_LINE
                )
            ]
        )
    )
    assert measure_error_ms(result, other_shot.words) < 35


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data[:900] + bytes(50) + data[950:],
        lambda data: b"",
    ],
)
def test_a_damaged_entry_is_computed_again(list_cache_entries, shot, damage):
    expected = annotate_to_metadata(build_timeline(shot))
    for path in list_cache_entries():
        path.write_bytes(damage(path.read_bytes()))
    assert annotate_to_metadata(build_timeline(shot)) == expected


def test_the_cache_is_bounded_keeps_what_is_used_and_can_be_cleared(
    list_cache_entries, monkeypatch
):
    monkeypatch.setenv("OTIO_VFA_CACHE_GB", str(2e6 / 1e9))
    for index in range(40):
        cache.put_entry(str(index), {"rows": np.zeros(100_000, np.uint8)})
        assert cache.get_entry("0")
        assert sum(path.stat().st_size for path in list_cache_entries()) <= 2e6
    assert (cache.get_entry("1"), bool(cache.get_entry("39"))) == (None, True)
    assert f"holds {len(list_cache_entries())} entries" in invoke_cli("cache").output
    assert "holds 0 entries" in invoke_cli("cache", "--clear").output


def test_a_directory_with_an_invalid_timeline_settings_from_toml_and_json(shot, tmp_path):
    for episode in ("e1", "e2"):
        (tmp_path / "season" / episode).mkdir(parents=True)
        save_otio(build_timeline(shot), tmp_path / "season" / episode / "cut.otio")
    (tmp_path / "season" / "bad.otio").write_text("[")
    (tmp_path / "season" / "camera.xml").write_text("<NonRealTimeMeta/>")
    (tmp_path / "a.toml").write_text(
        'evidence = "audio"\nmarkers = ["lines"]\nfor = "avid"\nworkers = 2\n'
    )
    options = (
        "--config",
        tmp_path / "a.toml",
        "--evidence",
        "lips",
        "--json",
        tmp_path / "run.json",
    )
    assert (
        invoke_cli("annotate", tmp_path / "season", "-o", tmp_path / "out", *options).exit_code == 1
    )
    invalid_entry, *valid_entries = json.loads((tmp_path / "run.json").read_text())
    assert "cannot be read" in invalid_entry["error"]
    assert [entry["clips"][0]["words"] for entry in valid_entries] == [10, 10]
    assert (tmp_path / "out" / "e2" / "cut.annotated.avid.txt").read_text().count("\n") == 1
    assert '"evidence": "lips"' in (tmp_path / "out" / "e1" / "cut.annotated.otio").read_text()
    (tmp_path / "a.toml").write_text("evidnece = 1")
    result = invoke_cli("annotate", tmp_path / "season", "--config", tmp_path / "a.toml")
    assert (result.exit_code, "no setting 'evidnece'" in result.output) == (2, True)


def test_a_range_that_several_timelines_use_is_read_once(shot, tmp_path):
    targets = {
        save_otio(build_timeline(shot), tmp_path / f"{index}.otio"): tmp_path / f"out{index}.otio"
        for index in range(3)
    }
    progress_calls = []
    annotate_files(
        targets,
        Settings(cache=False),
        progress=lambda stage, completed, total: progress_calls.append((stage, completed)),
    )
    assert max(
        completed for stage, completed in progress_calls if stage == "Extracting features"
    ) == pytest.approx(2 * shot.frame_count / 25, abs=0.2)


def list_workers():
    return [
        child for child in psutil.Process().children() if "popen_loky" in " ".join(child.cmdline())
    ]


def test_a_killed_worker_is_replaced(shot):
    expected = annotate_to_metadata(build_timeline(shot), cache=False)
    assert list_workers()
    for worker in list_workers():
        worker.kill()
    assert annotate_to_metadata(build_timeline(shot), cache=False) == expected


def test_a_clip_whose_workers_keep_crashing_fails_alone(list_cache_entries, shot, other_shot):
    root = make_timeline(
        A1=[shot.clip(transcript=FIRST_LINE), other_shot.clip(transcript=SECOND_LINE)]
    )
    annotate_to_metadata(make_timeline(A1=[other_shot.clip(transcript=SECOND_LINE)]))
    finished = threading.Event()

    def kill_workers():
        while not finished.wait(0.05):
            for worker in psutil.Process().children():
                with suppress(psutil.Error):
                    if "popen_loky" in " ".join(worker.cmdline()):
                        worker.kill()

    for worker in list_workers():
        worker.kill()
    (killer := threading.Thread(target=kill_workers)).start()
    try:
        crashed, cached = get_clip_metadata(annotate(root).timeline)
    finally:
        finished.set()
        killer.join()
    assert (crashed["status"], cached["status"]) == ("failed", "ok")
    assert "crashed its worker" in crashed["reason"]


def test_a_killed_run_leaves_the_old_output_and_two_runs_at_once_resume_it(
    list_cache_entries, shot, tmp_path
):
    root = make_timeline(V1=[shot.clip(start=index, transcript=FIRST_LINE) for index in range(4)])
    arguments = [
        PROGRAM,
        "annotate",
        save_otio(root, tmp_path / "a.otio"),
        "-o",
        tmp_path / "out.otio",
    ]
    arguments += ["--workers", "1"]
    (tmp_path / "out.otio").write_text("earlier")
    run = psutil.Popen(arguments, stdout=subprocess.DEVNULL)
    while not list_cache_entries() and run.poll() is None:
        time.sleep(0.01)
    for process in [*run.children(), run]:
        process.kill()
    run.wait()
    cached = list_cache_entries()
    assert (tmp_path / "out.otio").read_text() == "earlier"
    runs = [subprocess.Popen(arguments, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert (
        len(cached.items() - list_cache_entries().items()) <= 1
    )  # the list of ranges is rewritten
    assert (tmp_path / "out.otio").read_text().count('"status": "ok"') == 4


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_leaves_no_process_and_no_temporary_files(
    list_cache_entries, shot, tmp_path, signal_number
):
    root = make_timeline(V1=[shot.clip(start=index, transcript=FIRST_LINE) for index in range(14)])
    (temporary_directory := tmp_path / "temporary").mkdir()
    run = psutil.Popen(
        [PROGRAM, "annotate", save_otio(root, tmp_path / "a.otio")],
        env=os.environ | {"TMPDIR": str(temporary_directory)},
        stderr=subprocess.PIPE,
        # Background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not list_cache_entries() and run.poll() is None:
        time.sleep(0.05)
    run.send_signal(signal_number)
    _, stderr = run.communicate(timeout=45)  # returns only when every process has closed the pipe
    assert (run.returncode, b"Traceback" in stderr) == (130, False)
    assert not list(temporary_directory.glob("otio-vfa*"))


def test_nothing_listens_on_a_port(shot):
    annotate_to_metadata(build_timeline(shot), cache=False)
    processes = [psutil.Process(), *list_workers()]
    assert not [
        connection
        for process in processes
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]


def test_doctor_and_a_model_directory_for_a_machine_with_no_network(tmp_path, monkeypatch):
    assert "13 adapters, 3 hook scripts, 1 media linker" in invoke_cli("doctor").output
    monkeypatch.setenv("OTIO_VFA_FACE_MODELS", str(tmp_path / "models"))
    result = invoke_cli("doctor")
    assert (result.exit_code, "fetch-models" in result.output) == (1, True)
    assert invoke_cli("fetch-models", tmp_path / "models").exit_code == 0
    assert invoke_cli("doctor").exit_code == 0
