"""What goes back to Premiere: its own OTIO with markers, and a transcript for each source clip."""

import json
import uuid
from dataclasses import replace

import opentimelineio as otio
import pytest

from otio_vfa import OtioVfaError, Settings, annotate_file, export_file
from otio_vfa.core.results import ClipResult, TimedLine
from otio_vfa.core.sync_results import SyncLine, TrackSync
from otio_vfa.core.timings import TimedPhone, TimedWord
from otio_vfa.formats.timeline_exports import build_exports
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.metadata import write_result
from tests.helpers.builders import invoke_cli, make_gap, make_time_range, make_timeline, save_otio


def make_clip(path, start_seconds=0, duration_seconds=10):
    reference = otio.schema.ExternalReference(f"file://{path}")
    return otio.schema.Clip(
        path, reference, make_time_range(25 * start_seconds, 25 * duration_seconds)
    )


def make_words(text, start, evidence="audio"):
    """Return one word per second."""
    return tuple(
        TimedWord(word, (TimedPhone("a", start + index, start + index + 0.5),), evidence=evidence)
        for index, word in enumerate(text.split())
    )


def make_line(text, start, track_id="A1", speaker=None, line_id=None, evidence="audio"):
    words = make_words(text, start, evidence)
    return TimedLine(
        words, "en", speaker, cue_id=line_id or text, line_id=line_id or text, track_id=track_id
    )


def store_results(root, *results):
    """Store `results`, which may be lists of lines, on the first clips of `root`."""
    (flat,) = flatten_timeline(root)
    for clip, result in zip(flat.clips, results, strict=False):
        result = result if isinstance(result, ClipResult) else ClipResult("ok", lines=tuple(result))
        write_result(clip, result, clip.time_map)
    return root


def read_segments(root):
    """Return (text, start) for each segment, by the name of its source file."""
    return {
        export.label: [
            (" ".join(word["text"] for word in segment["words"]), segment["start"])
            for segment in json.loads(export.text)["segments"]
        ]
        for export in build_exports(root, "premiere-transcript", Settings())
    }


def test_words_go_to_their_audio_file_and_not_to_a_cutaway_or_music():
    root = make_timeline(
        V1=[make_clip("/camera.mov", 50, 4), make_clip("/cutaway.mov", 7, 6)],
        A1=[make_clip("/music.wav")],
        A2=[make_gap(25), make_clip("/recorder.wav", 600, 9)],
    )
    parts = make_line("One two", 52, "A2", line_id="x"), make_line("three.", 7, "A2", line_id="x")
    store_results(root, parts[:1], [replace(parts[1], word_index=2)])
    assert read_segments(root) == {"recorder.wav": [("One two three.", 601)]}


def test_a_range_that_is_used_twice_has_its_words_once_and_in_source_order():
    ranges = (20, 5), (0, 5), (21, 5)
    root = make_timeline(A1=[make_clip("/a.wav", *source_range) for source_range in ranges])
    lines = make_line("no no way", 21), make_line("First.", 1), make_line("way Jose", 23)
    store_results(root, *([line] for line in lines))
    assert read_segments(root) == {"a.wav": [("First.", 1), ("no no way", 21), ("Jose", 24)]}


def test_a_dub_and_a_silent_shot_get_their_own_words():
    root = make_timeline(
        V1=[make_clip("/a.mov", 0, 5), make_clip("/silent.mov", 30, 5)],
        A1=[make_clip("/a.mov", 0, 5)],
        A2=[make_clip("/de.wav", 100)],
    )
    dub_line = SyncLine("Hallo", 1, 1.5, 80, words=make_words("Hallo", 1))
    dub = TrackSync("A2", "de", (dub_line,), track_id="A2")
    original = ClipResult("ok", lines=(make_line("Hello", 1),), sync=(dub,))
    store_results(root, original, [make_line("Bye", 31, None, evidence="lips")])
    assert read_segments(root) == {
        "a.mov": [("Hello", 1)],
        "de.wav": [("Hallo", 101)],
        "silent.mov": [("Bye", 31)],
    }


@pytest.mark.parametrize(
    ("audio_paths", "expected_name"),
    [(["/b.wav"], "b.wav"), (["/music.wav", "/a.mov"], "a.mov"), (["/music.wav", "/b.wav"], None)],
)
def test_results_with_no_track_are_traced_only_where_the_file_is_certain(
    audio_paths, expected_name
):
    tracks = {f"A{number}": [make_clip(path)] for number, path in enumerate(audio_paths, 1)}
    root = store_results(
        make_timeline(V1=[make_clip("/a.mov")], **tracks), [make_line("Hi", 1, None)]
    )
    if expected_name:
        assert read_segments(root) == {expected_name: [("Hi", 1)]}
    else:
        with pytest.raises(OtioVfaError, match="Annotate the timeline again"):
            read_segments(root)


def test_a_transcript_has_the_keys_of_premieres_schema_and_the_speakers():
    lines = make_line("Hi there.", -0.1, speaker="ANNA"), make_line("Hello.", 3, speaker="BEN")
    root = store_results(make_timeline(A1=[make_clip("/a.wav")]), [*lines, make_line("Hm.", 5)])
    (export,) = build_exports(root, "premiere-transcript", Settings())
    transcript = json.loads(export.text)
    assert (set(transcript), transcript["language"]) == (
        {"language", "segments", "speakers"},
        "en-us",
    )
    names = {speaker["id"]: speaker["name"] for speaker in transcript["speakers"]}
    assert {uuid.UUID(speaker_id).version for speaker_id in names} == {4}
    assert [names[segment["speaker"]] for segment in transcript["segments"]] == [
        "ANNA",
        "BEN",
        "Unknown",
    ]
    segment = transcript["segments"][0]
    assert set(segment) == {"start", "duration", "language", "speaker", "words"}
    common_fields = {"confidence": 1, "tags": [], "type": "word"}
    assert segment["words"] == [
        {"text": "Hi", "start": 0, "duration": 0.4, "eos": False, **common_fields},
        {"text": "there.", "start": 0.9, "duration": 0.5, "eos": True, **common_fields},
    ]


def test_sources_with_one_name_get_distinct_files(tmp_path):
    paths = "/card1/A.mov", "/card2/a.mov", "/b:<c>.mov"
    root = store_results(make_timeline(A1=list(map(make_clip, paths))), *[[make_line("Hi", 1)]] * 3)
    files = export_file(save_otio(root, tmp_path / "a.otio"), tmp_path / "a.transcript.json")
    assert {file.path.name: file.notes[0].split()[-1] for file in files} == {
        "a.transcript-b__c_.mov.json": "/b:<c>.mov.",
        "a.transcript-2-A.mov.json": "/card1/A.mov.",
        "a.transcript-3-a.mov.json": "/card2/a.mov.",
    }


def test_premieres_otio_comes_back_as_otio_with_markers_and_its_effects(tmp_path):
    clip = make_clip("/offline.mov")
    motion = {
        "MatchName": "AE.ADBE Motion",
        "Parameters": [{"ID": 2, "StartValue": {"Value": 120.5}}],
    }
    clip.effects.append(otio.schema.Effect("", "Motion", {"PremierePro_OTIO": motion}))
    root = store_results(
        make_timeline(90_000, V1=[make_gap(50), clip]), [make_line("Hi there.", 1)]
    )
    root.metadata["PremierePro_OTIO"] = {"MetadataVersion": "1.0"}
    root.tracks.markers.append(otio.schema.Marker("Mine", make_time_range(75, 0)))
    annotated = annotate_file(save_otio(root, tmp_path / "a.otio"))
    assert [file.path.name for file in annotated.written] == ["a.annotated.otio"]
    invoke_cli("export", tmp_path / "a.annotated.otio", "--for", "premiere")
    for name in ("a.annotated.otio", "a.annotated.premiere.otio"):
        returned = otio.adapters.read_from_file(str(tmp_path / name))
        assert returned.find_clips()[0].effects[0].is_equivalent_to(clip.effects[0])
        markers = returned.tracks.markers
        assert [(marker.name, marker.marked_range.start_time.value) for marker in markers] == [
            ("Mine", 75),
            ("Hi there.", 75),
        ]
        assert markers[1].comment.endswith("[otio-vfa]")
