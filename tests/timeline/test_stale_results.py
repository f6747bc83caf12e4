"""Stored results say when they are stale, and decisions survive a new analysis."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import opentimelineio as otio
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from otio_vfa import Settings, annotate_file, export_file
from otio_vfa.core.fingerprint import compute_fingerprint
from otio_vfa.demo import voice
from tests.helpers.builders import (
    get_clip_metadata,
    invoke_cli,
    make_gap,
    make_time_range,
    save_otio,
)
from tests.helpers.project_files import read_timeline, write_audio
from tests.workflows.test_watch_directory import run_watcher, wait_for_file

ANNOTATED = "cut.annotated.otio"
SCRIPT = ("--transcript", "script.txt")


def export_clips(source=ANNOTATED):
    export_file(source, "results.json")
    return json.loads(Path("results.json").read_text())["clips"]


def get_verdicts(clips):
    return {track["verdict"] for clip in clips for track in clip.get("sync", ())}


def shift_audio(shot, path="boom.wav"):
    """The file keeps its size."""
    write_audio(Path(path), np.roll(shot.speech.samples, int(0.48 * voice.SAMPLE_RATE)))


def test_a_copied_or_offline_project_keeps_its_pass(project, project_template, caplog):
    assert get_verdicts(export_clips()) == {"pass"}
    text = Path(ANNOTATED).read_text().replace(str(project_template), "/gone")
    Path(ANNOTATED).write_text(text)
    for name in ("film.mov", "boom.wav"):
        Path(name).unlink()
    assert get_verdicts(export_clips()) == {"pass"}
    assert not caplog.records


@pytest.mark.parametrize(
    ("arguments", "output"),
    [
        ("report -o page.html", "page.html"),
        ("export -o sheet.csv", "sheet.csv"),
        ("export --format resolve-edl", "cut.annotated.markers.edl"),
        ("export -o copy.otio", "copy.otio"),
        ("paperwork", "cut.annotated.cues.csv"),
    ],
)
def test_outputs_say_that_the_audio_was_replaced(project, shot, arguments, output):
    status, content = Path("boom.wav").stat(), Path(ANNOTATED).read_bytes()
    shift_audio(shot)
    os.utime("boom.wav", ns=(status.st_atime_ns, status.st_mtime_ns))
    result = invoke_cli(*arguments.split(), ANNOTATED)
    assert (result.exit_code, "Stale results" in result.output) == (4, True)
    text = Path(output).read_text()
    assert "Annotate the timeline again" in text
    assert not any(claim in text for claim in ('"verdict":"pass"', '"verdict": "pass"', "In sync"))
    assert Path(ANNOTATED).read_bytes() == content


def test_replaced_video_loses_its_scores_through_an_adapter(project, other_shot):
    shutil.copy(other_shot.path, "film.mov")
    root = otio.adapters.read_from_file(ANNOTATED)
    (clip,) = json.loads(otio.adapters.write_to_string(root, "vfa_json"))["clips"]
    assert "The media of 'film' has changed" in clip["stale"]
    assert (clip["sync"][0]["verdict"], clip["sync"][0]["score"]) == ("unchecked", None)
    assert get_verdicts(get_clip_metadata(root)) == {"pass"}


def test_annotating_again_gives_the_current_verdict(project, shot):
    shift_audio(shot)
    export_file(ANNOTATED, "stale.otio")
    invoke_cli("annotate", "stale.otio", *SCRIPT)
    (clip,) = export_clips("stale.annotated.otio")
    assert (get_verdicts([clip]), "stale" in clip) == ({"fail"}, False)


def test_media_found_by_search_is_compared_without_the_option(project, shot):
    (project / "card").mkdir()
    shutil.move("boom.wav", "card")
    annotate_file("cut.otio", settings=Settings(search=["card"], transcript=["script.txt"]))
    assert get_verdicts(export_clips()) == {"pass"}
    shift_audio(shot, "card/boom.wav")
    assert get_verdicts(export_clips()) == {"unchecked"}


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 10), st.integers(-8, 8), st.sampled_from([0, 0, 1, 5]), st.integers(15, 60))
def test_only_an_extension_or_a_slip_makes_a_recut_stale(project, shot, head, tail, slip, razor):
    root, end = read_timeline(ANNOTATED), shot.frame_count - 8 + tail
    video, audio = root.find_clips()
    video.source_range = make_time_range(head, end - head)
    root.tracks[1].append(second_part := audio.clone())
    audio.source_range = make_time_range(head + slip, razor - head)
    second_part.source_range = make_time_range(razor + slip, end - razor)
    for track in root.tracks:
        track.insert(0, make_gap(razor))
    (clip,) = export_clips(save_otio(root, "recut.otio"))
    assert get_verdicts([clip]) == {"unchecked" if slip or tail > 0 else "pass"}
    assert (clip["sync"][0]["score"] is None) == bool(slip)


def test_a_new_clip_or_removed_audio_withdraws_the_pass(project, other_shot):
    root = read_timeline(ANNOTATED)
    root.tracks[0].append(other_shot.clip())
    assert get_verdicts(export_clips(save_otio(root, "longer.otio"))) == {"unchecked"}
    root = read_timeline(ANNOTATED)
    del root.tracks[1]
    assert get_verdicts(export_clips(save_otio(root, "mute.otio"))) == {"unchecked"}


def test_results_without_fingerprints_open_whole(project, shot):
    expected = export_clips()
    root = read_timeline(ANNOTATED)
    del root.find_clips()[0].metadata["otio_vfa"]["analysed"]
    shift_audio(shot)
    assert export_clips(save_otio(root, "earlier.otio")) == expected


def test_a_large_file_is_sampled_from_end_to_end(tmp_path):
    size, path = 2**27, tmp_path / "large.mov"
    with path.open("wb", buffering=0) as content:
        content.truncate(size)
        fingerprints = {compute_fingerprint(path)}
        for offset, length in [(0, 1), (size // 3, 2**20), (size - 1, 1)]:
            content.seek(offset)
            content.write(b"x" * length)
            fingerprints.add(compute_fingerprint(path))
    assert len(fingerprints) == 4


def test_a_large_file_is_hashed_again_only_after_it_changes(project, monkeypatch):
    with Path("boom.wav").open("ab") as content:
        content.truncate(2**24)
    annotate_file("cut.otio", ANNOTATED, Settings(transcript=("script.txt",)))
    hashed_names = []
    monkeypatch.setattr(
        "otio_vfa.timeline.provenance.compute_fingerprint",
        lambda path: hashed_names.append(path.name) or compute_fingerprint(path),
    )
    assert (get_verdicts(export_clips()), hashed_names) == ({"pass"}, ["film.mov"])
    status = Path("boom.wav").stat()
    with Path("boom.wav").open("r+b") as content:
        content.seek(2**23)
        content.write(b"x")
    os.utime("boom.wav", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert get_verdicts(export_clips()) == {"unchecked"}


def test_the_watcher_analyses_again_after_media_elsewhere_is_replaced(project, shot):
    (inbox := project / "inbox").mkdir()
    text = Path("cut.otio").read_text().replace('"target_url": "', '"target_url": "../')
    (inbox / "cut.otio").write_text(text)
    shutil.copy("script.txt", inbox / "cut.txt")
    page, working = inbox / "cut.annotated.html", inbox / "cut.annotated.working.txt"
    with run_watcher(inbox):
        wait_for_file(page, [working]).unlink()
        assert get_verdicts(get_clip_metadata(read_timeline(inbox / ANNOTATED))) == {"pass"}
        shift_audio(shot)
        wait_for_file(page, [working])
    assert get_verdicts(get_clip_metadata(read_timeline(inbox / ANNOTATED))) == {"fail"}


@pytest.mark.parametrize(
    ("action", "is_delayed", "expected_action", "expected_status"),
    [
        ("accept", False, "accept", None),
        ("retake", False, "retake", "open"),
        ("accept", True, None, "broken"),
        ("retake", True, "retake", "open"),
    ],
)
def test_annotating_again_keeps_the_decisions_that_apply(
    project, shot, action, is_delayed, expected_action, expected_status
):
    Path("sheet.csv").write_text(f"Track,In,Decision,Note\nA1,00:00:01:00,{action},Too fast\n")
    export_file(ANNOTATED, "reviewed.otio", decisions="sheet.csv")
    if is_delayed:
        shift_audio(shot)
    invoke_cli("annotate", "reviewed.otio", *SCRIPT)
    root = read_timeline("reviewed.annotated.otio")
    (line,) = get_clip_metadata(root)[0]["sync"][0]["lines"]
    assert (line["decision"].get("action"), line["decision"]["note"]) == (
        expected_action,
        "Too fast",
    )
    assert line.get("round_statuses", [None]) == [expected_status]
    assert any("Too fast" in marker.comment for marker in root.tracks.markers)
