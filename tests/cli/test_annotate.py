"""`otio-vfa annotate` and `otio-vfa demo`, on rendered footage."""

import json
import sys
from dataclasses import replace

import opentimelineio as otio
import pytest

from otio_vfa.timeline.marker import SIGNATURE
from tests.helpers.builders import (
    FIRST_LINE,
    get_clip_metadata,
    invoke_cli,
    make_gap,
    make_time_range,
    make_timeline,
    measure_error_ms,
    run_subprocess,
    save_otio,
)
from tests.helpers.project_files import read_timeline


@pytest.fixture
def source(shot, tmp_path):
    clip = shot.clip(start=5, origin_frame=90_000, transcript=FIRST_LINE)
    clip.markers.append(otio.schema.Marker("mine", make_time_range(90_006, 1), "GREEN"))
    clip.metadata["studio"] = {"shot": 12}
    return save_otio(make_timeline(90_000, V1=[make_gap(10), clip]), tmp_path / "cut.otio")


@pytest.mark.slow
def test_demo_runs_the_real_pipeline(tmp_path):
    result = invoke_cli("demo", tmp_path / "demo")
    assert result.exit_code == 0
    assert "synthetic" in result.output
    assert "demo.annotated.otio" in result.output
    silent, spoken = get_clip_metadata(read_timeline(tmp_path / "demo" / "demo.annotated.otio"))[:2]
    assert {word["evidence"] for word in silent["words"]} == {"lips"}
    assert len(spoken["words"]) == 10


def test_word_markers_are_in_the_clips_source_time(source, shot):
    original_bytes = source.read_bytes()
    assert invoke_cli("annotate", source).exit_code == 0
    assert source.read_bytes() == original_bytes
    root = read_timeline(source.with_name("cut.annotated.otio"))
    editor_marker, *word_markers = root.find_clips()[0].markers
    assert editor_marker.name == "mine"
    assert [marker.name for marker in word_markers] == FIRST_LINE.split()
    for marker, word in zip(word_markers, get_clip_metadata(root)[0]["words"], strict=True):
        assert abs(marker.marked_range.start_time.value - 90_000 - 25 * word["start"]) <= 0.5
        assert marker.color == ("YELLOW" if word["confidence"] < 0.5 else "BLUE")
        assert marker.comment == marker.metadata["Resolve_OTIO"]["Note"]


def test_the_rest_of_the_timeline_is_unchanged(source):
    invoke_cli("annotate", source, "--markers", "words,lines")
    root = read_timeline(source.with_name("cut.annotated.otio"))
    clip = root.find_clips()[0]
    clip.metadata["otio_vfa"] = {
        key: clip.metadata["otio_vfa"][key] for key in ("transcript", "language")
    }
    del clip.markers[1:], clip.media_reference.metadata["otio_vfa"]
    root.tracks.markers.clear()
    assert "cut.otio" in root.tracks.metadata["otio_vfa"]["inputs"]
    del root.tracks.metadata["otio_vfa"]
    assert json.loads(root.to_json_string()) == json.loads(source.read_text())


def test_a_second_run_replaces_our_markers_even_without_their_metadata(source, tmp_path):
    invoke_cli(
        "annotate",
        source,
        "-o",
        tmp_path / "a.otio",
        "--markers",
        "words,phones",
        "--markers",
        "lines",
    )
    root = read_timeline(tmp_path / "a.otio")
    assert [marker.name for marker in root.tracks.markers] == ["Maybe we should move the big..."]
    markers = root.find_clips()[0].markers
    assert markers[1].name.startswith("Maybe /m/")
    assert len({marker.marked_range.start_time.value for marker in markers}) == len(markers) > 20
    for marker in markers:
        marker.metadata.clear()
    invoke_cli("annotate", save_otio(root, tmp_path / "b.otio"), "-o", tmp_path / "c.otio")
    second_root = read_timeline(tmp_path / "c.otio")
    assert not second_root.tracks.markers
    has_signature = [
        marker.comment.endswith(SIGNATURE) for marker in second_root.find_clips()[0].markers
    ]
    assert has_signature == [False] + [True] * 10


def test_each_unusable_clip_gets_a_reason_and_the_others_finish(shot, tmp_path):
    (tmp_path / "broken.mov").write_bytes(b"not a movie" * 100)
    clips = [
        replace(shot, path=tmp_path / "gone.mov").clip(transcript="Hello"),
        shot.clip(name="[bold]no text\x1b[31m"),
        shot.clip(transcript="word " * 200),
        shot.clip(transcript="こんにちは", language="zu"),
        shot.clip(start=60, frames=400, transcript="Hello"),
        shot.clip(transcript=FIRST_LINE),
    ]
    result = invoke_cli("annotate", save_otio(make_timeline(V1=clips), tmp_path / "cut.otio"))
    assert result.exit_code == 0
    assert "[bold]no text" in result.output
    assert "\x1b" not in result.output
    *skipped, valid_result = get_clip_metadata(read_timeline(tmp_path / "cut.annotated.otio"))
    expected_reasons = [
        "offline",
        "no text",
        "more text than the shot can hold",
        "'zu' is not supported",
        "Relink",
    ]
    for clip_result, expected_reason in zip(skipped, expected_reasons, strict=True):
        assert clip_result["status"] == "skipped"
        assert expected_reason in clip_result["reason"]
    assert valid_result["status"] == "ok"

    clips = [replace(shot, path=tmp_path / "broken.mov").clip(), shot.clip(transcript=FIRST_LINE)]
    assert (
        invoke_cli("annotate", save_otio(make_timeline(V1=clips), tmp_path / "cut.otio")).exit_code
        == 1
    )
    assert [
        clip_result["status"]
        for clip_result in get_clip_metadata(read_timeline(tmp_path / "cut.annotated.otio"))
    ] == ["failed", "ok"]


@pytest.mark.parametrize("uses_option", [False, True])
def test_a_media_file_takes_text_from_a_sidecar_or_from_an_option(shot, tmp_path, uses_option):
    media = tmp_path / "take #1 100%.mov"
    media.write_bytes(shot.path.read_bytes())
    text = tmp_path / "script.txt" if uses_option else media.with_suffix(".TXT")
    text.write_text(FIRST_LINE, encoding="utf-16")
    assert (
        invoke_cli(
            "annotate", media, "--evidence", "lips", *["--transcript", text] * uses_option
        ).exit_code
        == 0
    )
    assert (
        measure_error_ms(
            get_clip_metadata(read_timeline(media.with_suffix(".annotated.otio")))[0], shot.words
        )
        < 90
    )


def test_the_input_is_never_the_output(source):
    original_bytes = source.read_bytes()
    result = invoke_cli("annotate", source, "-o", source)
    assert result.exit_code == 1
    assert "would replace the input" in result.output
    assert source.read_bytes() == original_bytes


def test_exit_status(source, tmp_path):
    assert invoke_cli("annotate", source, "--evidence", "smell").exit_code == 2
    assert invoke_cli("annotate", source, "--markers", "syllables").exit_code == 2
    assert invoke_cli("annotate", tmp_path / "missing.otio").exit_code == 1
    assert invoke_cli("annotate", source, "-o", source / "under-a-file.otio").exit_code == 1
    (tmp_path / "bad.otio").write_text("{")
    result = invoke_cli("annotate", tmp_path / "bad.otio", source, "-o", tmp_path / "out")
    assert result.exit_code == 1
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["cut.annotated.otio"]


def test_help_imports_no_slow_modules():
    code = (
        "import sys, otio_vfa.cli.main; print({'torch', 'cv2', 'av', 'numpy'} & set(sys.modules))"
    )
    assert run_subprocess(sys.executable, "-c", code).stdout.strip() == "set()"


def test_damaged_face_networks_are_refused_with_the_remedy(source, tmp_path, monkeypatch):
    (tmp_path / "face_landmark.tflite").write_bytes(b"tampered")
    monkeypatch.setenv("OTIO_VFA_FACE_MODELS", str(tmp_path))
    result = invoke_cli("annotate", source, "--no-cache")
    assert result.exit_code == 1
    assert "fetch-models" in result.output
