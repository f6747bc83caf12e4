"""`check` as a command, in Python and as a hook, on rendered footage."""

import json
import re
import sys

import numpy as np
import opentimelineio as otio
import pytest

from otio_vfa import OtioVfaError, check, check_files
from tests.helpers.builders import (
    Shot,
    decode_rgb_frames,
    invoke_cli,
    make_timeline,
    run_subprocess,
    save_otio,
    write_audio_streams,
    write_video,
)


@pytest.fixture(scope="module")
def timeline_paths(shot, footage):
    """A timeline for each verdict."""
    offline_clip = shot.clip()
    offline_clip.media_reference.target_url = str(footage / "gone.mov")
    frame_count = shot.frame_count - 8
    roots = {
        "pass": make_timeline(V1=[shot.clip()], A1=[shot.clip()]),
        "fail": make_timeline(V1=[shot.clip(0, frame_count)], A1=[shot.clip(8, frame_count)]),
        "unchecked": make_timeline(V1=[shot.clip(), offline_clip], A1=[shot.clip()]),
    }
    (directory := footage / "verdicts").mkdir()
    return {
        verdict: save_otio(root, directory / f"{verdict}.otio") for verdict, root in roots.items()
    }


@pytest.mark.parametrize(
    ("names", "expected_status"),
    [(["pass"], 0), (["pass", "unchecked"], 4), (["unchecked", "fail"], 3)],
)
def test_exit_status_and_json(timeline_paths, tmp_path, names, expected_status):
    result = invoke_cli(
        "check", *(timeline_paths[name] for name in names), "--json", tmp_path / "a.json"
    )
    entries = json.loads((tmp_path / "a.json").read_text())
    assert (result.exit_code, [entry["verdict"] for entry in entries]) == (expected_status, names)
    assert ("gone.mov" in result.output) == ("unchecked" in names)
    assert len(list(timeline_paths["pass"].parent.iterdir())) == len(timeline_paths)


def test_a_fault_is_reported_with_its_offset_and_whisper_is_not_loaded(timeline_paths):
    script = (
        "import sys, otio_vfa; (checked,) = otio_vfa.check_files(sys.argv[1:]).values();"
        "print(*checked.reasons, 'ctranslate2' in sys.modules)"
    )
    output = run_subprocess(sys.executable, "-c", script, timeline_paths["fail"]).stdout
    offset_ms, frame_count = re.search(
        r"(\d+) ms \((\d+) frames\) early: slip it later. False", output
    ).groups()
    assert (int(offset_ms), int(frame_count)) == (
        pytest.approx(320, abs=40),
        round(int(offset_ms) / 40),
    )


def test_an_input_that_cannot_be_opened_or_has_no_audio_is_unchecked(shot, tmp_path):
    (tmp_path / "bad.mov").write_text("not a film")
    silent = write_video(tmp_path / "silent.mp4", decode_rgb_frames(shot.path)[:10])
    unreadable, without_audio = check_files([tmp_path / "bad.mov", silent]).values()
    assert (unreadable.verdict, "neither a timeline nor media" in unreadable.reason) == (
        "unchecked",
        True,
    )
    assert (without_audio.verdict, without_audio.reason) == (
        "unchecked",
        "There is no sound to check.",
    )


def test_the_hook_stops_a_timeline_that_does_not_pass(timeline_paths):
    def read_with_hook(verdict):
        arguments = {"otio_vfa": "read", "otio_vfa_check": "yes"}
        return otio.adapters.read_from_file(
            str(timeline_paths[verdict]), hook_function_argument_map=arguments
        )

    assert "otio_vfa" not in read_with_hook("pass").find_clips()[0].metadata
    with pytest.raises(OtioVfaError, match="early"):
        read_with_hook("fail")


@pytest.mark.parametrize(
    ("verdict", "expected_status"), [("pass", 0), ("fail", 3), ("unchecked", 3)]
)
def test_fail_under_in_a_settings_file_uses_the_same_verdict(
    timeline_paths, shot, tmp_path, verdict, expected_status
):
    (tmp_path / "a.txt").write_text(shot.text)
    (tmp_path / "a.toml").write_text(f"fail_under = 0\ntranscript = ['{tmp_path / 'a.txt'}']")
    result = invoke_cli(
        "annotate",
        timeline_paths[verdict],
        "-o",
        tmp_path / "a.otio",
        "--config",
        tmp_path / "a.toml",
    )
    assert (result.exit_code, (tmp_path / "a.otio").exists()) == (expected_status, True)


@pytest.mark.parametrize(
    ("streams", "expected_location"),
    [
        (lambda speech, noise: [("stereo", [speech, -speech])], "channel 1 of stream 1"),
        (
            lambda speech, noise: [("5.1", [noise, speech, noise, noise, noise, noise])],
            "channel 2 of stream 1",
        ),
        (lambda speech, noise: [("mono", [noise]), ("mono", [speech])], "channel 1 of stream 2"),
    ],
)
def test_speech_is_found_where_the_mix_lacks_it(shot, tmp_path, streams, expected_location):
    speech = shot.speech.samples
    noise = np.random.default_rng(0).normal(0, 0.1, len(speech))
    audio = Shot(
        write_audio_streams(tmp_path / "a.mov", *streams(speech, noise)),
        shot.speech,
        shot.frame_count,
        shot.rate,
    )
    (track,) = check(make_timeline(V1=[shot.clip()], A1=[audio.clip()])).tracks
    assert (track.verdict, expected_location in track.notes[0].text) == ("pass", True)


def test_dub_files_of_one_name_keep_their_languages(shot, tmp_path):
    for language in ("de", "fr"):
        (tmp_path / language).mkdir()
        Shot.from_audio(tmp_path / language / "mix.wav", shot.speech)
    dubs = (f"--dub={tmp_path / language / 'mix.wav'}={language}" for language in ("de", "fr"))
    invoke_cli("check", shot.path, *dubs, "--json", tmp_path / "a.json")
    tracks = json.loads((tmp_path / "a.json").read_text())[0]["tracks"]
    assert [(track["track"], track["language"], track["verdict"]) for track in tracks] == [
        ("A1", None, "pass"),
        ("de/mix.wav", "de", "fail"),
        ("fr/mix.wav", "fr", "fail"),
    ]
