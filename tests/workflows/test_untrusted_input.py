"""Degraded or corrupt media, and untrusted timelines."""

import json
import random
import resource
import socket
import sys
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import opentimelineio as otio
import pytest

from otio_vfa import OtioVfaError, Settings, annotate_file
from otio_vfa.formats.registry import FORMATS
from otio_vfa.formats.timeline_files import read_timeline
from otio_vfa.timeline.linker import Linker
from otio_vfa.workflows.inputs import DEFAULT_SETTINGS, open_input
from tests.helpers.builders import (
    FIRST_LINE,
    annotate_to_metadata,
    decode_rgb_frames,
    export_texts,
    invoke_cli,
    make_gap,
    make_time_range,
    make_timeline,
    measure_error_ms,
    run_subprocess,
    save_otio,
    write_video,
)

EXECUTABLE = Path(sys.executable).with_name("otio-vfa")


def simulate_interlacing(frames):
    """Blend each frame's odd rows with the next frame, as if captured half a frame later."""
    frames = np.array(frames)
    frames[:-1, 1::2] = frames[:-1, 1::2] // 2 + frames[1:, 1::2] // 2
    return frames


@pytest.mark.parametrize(
    "transform",
    [
        simulate_interlacing,
        lambda frames: [(frame * 0.35 + 90).astype(np.uint8) for frame in frames],
        lambda frames: [frame // 9 for frame in frames],
        lambda frames: [np.pad(frame, ((200, 200), (500, 500), (0, 0))) for frame in frames],
    ],
    ids=["interlaced", "flat log", "very dark", "letterboxed"],
)
def test_graded_and_letterboxed_video_aligns_like_the_original(shot, tmp_path, transform):
    path = write_video(
        tmp_path / "ショット #1 50%.mp4", list(transform(decode_rgb_frames(shot.path)))
    )
    (result,) = annotate_to_metadata(
        make_timeline(V1=[replace(shot, path=path).clip(transcript=FIRST_LINE)])
    )
    assert measure_error_ms(result, shot.words) < 70


def test_an_edit_list_hides_the_frames_before_it(shot, tmp_path):
    """A trim without re-encoding keeps those frames, with negative timestamps."""
    with av.open(str(shot.path)) as source, av.open(str(tmp_path / "a.mp4"), "w") as trimmed:
        stream = trimmed.add_stream_from_template(source.streams.video[0])
        shift = round(0.32 / source.streams.video[0].time_base)
        for packet in source.demux(video=0):
            if packet.dts is not None:
                packet.pts = packet.pts - shift
                packet.dts = packet.dts - shift
                packet.stream = stream
                trimmed.mux(packet)
    clip = replace(shot, path=tmp_path / "a.mp4", frame_count=shot.frame_count - 8).clip(
        transcript=FIRST_LINE
    )
    assert (
        measure_error_ms(
            annotate_to_metadata(make_timeline(V1=[clip]))[0],
            [word.shift_times(-0.32) for word in shot.words],
        )
        < 70
    )


def test_a_still_image_and_missing_streams_are_skipped_with_a_reason(shot, tmp_path):
    still = replace(shot, path=write_video(tmp_path / "a.mp4", decode_rgb_frames(shot.path)[:1]))
    audio_shot = type(shot).from_audio(tmp_path / "a.wav", shot.speech)
    clip_results = annotate_to_metadata(
        make_timeline(V1=[still.clip(transcript="Hi"), audio_shot.clip()], A1=[still.clip()])
    )
    for result, cause in zip(
        clip_results, ["still picture", "no picture", "no sound"], strict=True
    ):
        assert cause in result["reason"]


@pytest.mark.parametrize("seed", range(6))
def test_a_corrupt_file_gives_times_or_a_reason(shot, tmp_path, seed):
    content, rng = bytearray(shot.path.read_bytes()), np.random.default_rng(seed)
    for start in rng.integers(0, len(content), 2 + 10 * seed):
        content[start : start + 200] = rng.bytes(200)
    (tmp_path / "a.mov").write_bytes(content)
    damaged = replace(shot, path=tmp_path / "a.mov")
    video_result, *_ = annotate_to_metadata(make_timeline(V1=[damaged.clip(transcript=FIRST_LINE)]))
    assert (
        video_result.get("reason")
        or measure_error_ms(video_result, shot.words) < 150
        or min(w["confidence"] for w in video_result["words"]) < 0.5
    )


def test_no_url_or_playlist_opens_a_connection(shot, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        (tmp_path / "hls.mov").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{url}\n#EXT-X-ENDLIST\n"
        )
        (tmp_path / "concat.mov").write_text(f"ffconcat version 1.0\nfile '{shot.path}'\n")
        paths = [
            url,
            f"concat:{shot.path}",
            tmp_path / "hls.mov",
            tmp_path / "concat.mov",
            "a\0b",
            "x" * 5000,
        ]
        clip_results = annotate_to_metadata(
            make_timeline(
                V1=[replace(shot, path=path).clip(transcript=FIRST_LINE) for path in paths]
            )
        )
        assert all(result["reason"] and not result["words"] for result in clip_results)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("separator", ["\u2028", "\u2029", "\x85"])
def test_a_line_separator_in_a_marker_is_text(tmp_path, separator):
    root = make_timeline(V1=[make_gap(10)])
    root.tracks.markers.append(otio.schema.Marker(f"one{separator}two"))
    fields = json.loads(root.to_json_string())
    (tmp_path / "a.otio").write_text(json.dumps(fields, ensure_ascii=False), "utf-8")
    restored = read_timeline(tmp_path / "a.otio", Linker(tmp_path, (), ()))
    assert [marker.name for marker in restored.tracks.markers] == [f"one{separator}two"]


def build_nested_json(depth):
    stack = '{"OTIO_SCHEMA": "Stack.1", "children": ['
    return stack * depth + "]}" * depth


def build_doubling_xml(depth):
    def build_sequence(index):
        nests = f'<clipitem><sequence id="s{index + 1}"/></clipitem>' * 2
        return f'<sequence id="s{index}"><media><video><track>{nests}</track></video></media></sequence>'

    return f"<xmeml>{''.join(map(build_sequence, range(depth)))}</xmeml>"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (
            "a.xml",
            '<!DOCTYPE x [<!ENTITY a SYSTEM "file:///etc/passwd">]><xmeml>&a;</xmeml>',
            "entities",
        ),
        ("a.xml", build_doubling_xml(30), "more than 100,000 clips"),
        ("a.xml", build_doubling_xml(40), "nests more than"),
        ("a.otio", build_nested_json(100), "nests more than"),
        ("a.otio", build_nested_json(200_000), "nests more than"),
    ],
    ids=["entities", "doubling nests", "deep doubling nests", "deep", "very deep"],
)
def test_input_past_a_limit_is_rejected_within_resource_limits(tmp_path, name, content, cause):
    def set_resource_limits():
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    (tmp_path / name).write_text(content)
    process = run_subprocess(
        EXECUTABLE, "annotate", tmp_path / name, preexec_fn=set_resource_limits
    )
    assert (process.returncode, cause in process.stderr) == (1, True), process.stderr


def test_an_oversized_transcript_and_an_oversized_clip_are_rejected(shot):
    endless = shot.clip(transcript=FIRST_LINE)
    endless.source_range = make_time_range(0, 1e12)
    long_transcript, too_long = annotate_to_metadata(
        make_timeline(V1=[shot.clip(transcript="word " * 500_000), endless])
    )
    assert "2,000,000 characters" in long_transcript["reason"]
    assert "Relink" in too_long["reason"]


def test_a_full_disk_leaves_the_earlier_output_intact(shot, tmp_path):
    clips = [replace(shot, path="offline.mov").clip() for _ in range(200)]
    (tmp_path / "out.otio").write_text("earlier")
    arguments = (
        "annotate",
        save_otio(make_timeline(V1=clips), tmp_path / "a.otio"),
        "-o",
        tmp_path / "out.otio",
    )
    process = run_subprocess(
        EXECUTABLE,
        *arguments,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
    )
    assert (process.returncode, "Cannot write" in process.stderr) == (1, True)
    assert (tmp_path / "out.otio").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.otio", "out.otio"]


def test_no_output_may_replace_a_transcript(shot, tmp_path):
    (tmp_path / "a.mov").write_bytes(shot.path.read_bytes())
    (tmp_path / "a.txt").write_text(FIRST_LINE)
    assert invoke_cli("annotate", tmp_path / "a.mov", "-o", tmp_path / "a.txt").exit_code == 1
    assert (tmp_path / "a.txt").read_text() == FIRST_LINE


INVALID_VALUES = [None, "", "x", -1, 0, 1e300, [], {}, [1], {"a": 1}, True, "\0", float("nan")]


def iter_json_entries(value):
    for key, item in (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    ):
        yield value, key
        yield from iter_json_entries(item)


@pytest.fixture(scope="module")
def annotated_text(shot, footage):
    root = make_timeline(
        V1=[shot.clip(frames=30)], A1=[shot.clip(frames=30, transcript="Maybe we should")]
    )
    root.tracks[1][0].metadata["Resolve_OTIO"] = {
        "Channels": [{"Source Track ID": 0, "Source Channel ID": 0}]
    }
    annotate_file(save_otio(root, footage / "small.otio"), settings=Settings(markers=("lines",)))
    return (footage / "small.annotated.otio").read_text("utf-8")


def try_operation(operation):
    """Return the result of `operation`, or None if it raises a user-facing error."""
    try:
        return operation()
    except OtioVfaError:
        return None


def test_a_mutated_timeline_is_annotated_and_exported_or_rejected(annotated_text, tmp_path):
    def export_all():
        root = open_input(path, DEFAULT_SETTINGS, is_annotated=True).root
        return [
            export_texts(root, format_name, Settings()) for format_name in FORMATS.keys() - {"otio"}
        ]

    path, output = tmp_path / "mangled.otio", tmp_path / "mangled.annotated.otio"
    rng, outcomes = random.Random(0), []
    for _ in range(100):
        fields = json.loads(annotated_text)
        container, key = rng.choice(list(iter_json_entries(fields)))
        container[key] = rng.choice(INVALID_VALUES)
        path.write_text(json.dumps(fields))
        output.unlink(missing_ok=True)
        annotated = try_operation(
            lambda: annotate_file(path, settings=Settings(whisper=str(tmp_path)))
        )
        assert output.exists() == bool(annotated), (key, container[key])
        outcomes.append((bool(annotated), bool(try_operation(export_all))))
    # Some fields affect neither operation, so rejecting every mutation would also be wrong.
    for success_rate in np.mean(outcomes, axis=0):
        assert 0.1 < success_rate < 1
