"""Cues keep one ID and one number in every output, and results without IDs get them on reading."""

import copy
import csv
import json
from dataclasses import replace

import opentimelineio as otio
import pytest

from otio_vfa.core.identity import assign_cue_ids, assign_line_ids
from otio_vfa.core.reasons import Reason, ReasonCode
from otio_vfa.core.result_serialization import deserialize_result, serialize_result
from otio_vfa.core.results import ClipResult, TimedLine, UntimedLine
from otio_vfa.core.sync_results import SyncLine, TrackSync
from otio_vfa.timeline.cues import build_cues
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.marker_selection import build_markers
from otio_vfa.timeline.metadata import read_timeline_results
from tests.helpers.builders import invoke_cli, save_otio
from tests.helpers.dubbed_scene import ENGLISH, DubbedScene
from tests.helpers.paths import GOLDEN_DIRECTORY
from tests.helpers.synthetic_features import make_timed_words

ID_KEYS = ("cue_id", "cue_ids", "line_id", "word_index")


@pytest.fixture(scope="module")
def scene():
    return DubbedScene()


def read_cues(timeline):
    return build_cues(read_timeline_results(*flatten_timeline(timeline)))


def read_rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def summarize_cues(timeline):
    return [
        (cue.cue_id, cue.number, cue.text, [line.line_id for line in cue.lines])
        for cue in read_cues(timeline)
    ]


def remove_ids(timeline):
    def parse_object(pairs):
        return {key: value for key, value in pairs if key not in ID_KEYS}

    document = json.loads(timeline.to_json_string(), object_pairs_hook=parse_object)
    return otio.adapters.read_from_string(json.dumps(document))


def make_lines(*texts, interval_seconds=3):
    lines = [
        TimedLine(tuple(make_timed_words(text, 1 + interval_seconds * index)), "en")
        for index, text in enumerate(texts)
    ]
    return assign_line_ids(lines, [(index, 0) for index in range(len(lines))])


def test_the_parts_of_a_divided_line_store_the_same_ids(scene):
    timeline = scene.build_annotated_timeline()
    first, second = (clip.metadata["otio_vfa"] for clip in timeline.find_clips())
    before, after = first["lines"][-1], second["lines"][0]
    assert f"{before['text']} {after['text']}" == ENGLISH[5.5]
    assert (before["cue_id"], before["line_id"]) == (after["cue_id"], after["line_id"])
    assert after["word_index"] == before["word_count"]
    assert [list(track["lines"][0]["cue_ids"]) for track in second["sync"]] == [
        [after["cue_id"]]
    ] * 4


def test_annotating_again_gives_the_same_ids(scene):
    assert summarize_cues(DubbedScene().build_annotated_timeline()) == summarize_cues(
        scene.build_annotated_timeline()
    )


def test_results_without_ids_get_the_same_cues_on_reading(scene):
    legacy_timeline = remove_ids(scene.build_annotated_timeline())
    assert "cue_id" not in legacy_timeline.to_json_string()
    assert summarize_cues(legacy_timeline) == summarize_cues(scene.build_annotated_timeline())


def test_an_id_survives_other_cues_and_is_not_inherited_by_the_same_text():
    ids = [line.cue_id for line in make_lines("Yes.", "Move on.", "Yes.")]
    assert len(set(ids)) == 3
    kept_line, second_yes = make_lines("Move on.", "Yes.")
    assert kept_line.cue_id == ids[1]
    assert second_yes.cue_id != ids[0]


def test_a_phrase_without_words_is_one_cue_across_a_cut():
    lines = tuple(SyncLine("", start, end, 90) for start, end in [(1, 2), (2, 3), (5, 6)])
    tracks = [TrackSync("A1", "en", lines, True), TrackSync("A2", "fr", lines[1:])]
    original, dub = assign_cue_ids(tracks, [], [2.0])
    first, second, third = (line.cue_ids for line in original.lines)
    assert first == second != third
    assert [line.cue_ids for line in dub.lines] == [second, third]


def test_a_copied_clip_has_its_own_cues(scene):
    timeline = scene.build_annotated_timeline()
    timeline.tracks[0].extend([clip.clone() for clip in timeline.find_clips()])
    cues = read_cues(timeline)
    assert [cue.text for cue in cues] == [*ENGLISH.values()] * 2
    assert [cue.cue_id for cue in cues[4:]] == [f"{cue.cue_id}-2" for cue in cues[:4]]


def test_sheets_and_markers_have_one_numbering(scene, tmp_path):
    source = save_otio(scene.build_annotated_timeline(), tmp_path / "cut.otio")
    invoke_cli("paperwork", source)
    invoke_cli("export", source, "-o", tmp_path / "lines.csv")
    expected = list(zip("1234", ENGLISH.values(), strict=True))
    for name in ("cut.cues.csv", "lines.csv"):
        rows = [row for row in read_rows(tmp_path / name) if row.get("Track", "A1") == "A1"]
        assert [(row["Cue"], row["Text"]) for row in rows] == expected
    markers = build_markers(
        read_timeline_results(*flatten_timeline(scene.build_annotated_timeline())), ["lines"]
    )
    assert [marker.cue_numbers for marker in markers] == [(number,) for number in "12234"]


@pytest.mark.parametrize("has_ids", [True, False])
def test_two_cues_in_one_phrase_are_decided_separately_by_id(scene, tmp_path, has_ids):
    lines = make_lines("Move on.", "Big farm.", interval_seconds=1)
    phrase = SyncLine("Move on. Big farm.", lines[0].start, lines[1].end, 90)
    tracks = assign_cue_ids([TrackSync("A1", "en", (phrase,), True)], lines, [])
    timeline = scene.build_annotated_timeline()
    del timeline.tracks[0][1]
    result = ClipResult("ok", lines=tuple(lines), sync=tuple(tracks))
    timeline.tracks[0][0].metadata["otio_vfa"].update(serialize_result(result))
    source = save_otio(timeline if has_ids else remove_ids(timeline), tmp_path / "cut.otio")
    (sheet := tmp_path / "sheet.csv").write_text(
        f"Cue ID,Track,In,Decision\n{lines[0].cue_id},A1,,accept\n{lines[1].cue_id},A1,,retake\n"
    )
    assert (
        invoke_cli("export", source, "--decisions", sheet, "-o", tmp_path / "a.otio").exit_code == 0
    )
    assert '"cue_decisions"' in (tmp_path / "a.otio").read_text("utf-8")
    entries = [
        cue.entries["A1"]
        for cue in read_cues(otio.adapters.read_from_file(str(tmp_path / "a.otio")))
    ]
    assert [(entry.text, entry.decision.action) for entry in entries] == [
        ("Move on.", "accept"),
        ("Big farm.", "retake"),
    ]


def test_a_stored_reason_code_does_not_depend_on_its_text():
    reason = copy.deepcopy(Reason(ReasonCode.TRIMMED, "has been reworded"))
    document = serialize_result(ClipResult("ok", untimed=(UntimedLine("Go.", reason),)))
    (stored_line,) = document["untimed"]
    assert (stored_line["reason"], stored_line["reason_code"]) == ("has been reworded", "trimmed")
    (line,) = deserialize_result(json.loads(json.dumps(document))).untimed
    assert replace(line, text="Stop.").reason_code is ReasonCode.TRIMMED


def test_reasons_stored_without_codes_get_them_on_reading():
    timeline = otio.adapters.read_from_file(str(GOLDEN_DIRECTORY / "words.annotated.otio"))
    clips = read_timeline_results(*flatten_timeline(timeline)).clips
    codes = {line.reason_code for clip in clips for line in clip.result.untimed}
    assert ReasonCode.NOT_IN_AUDIO in codes
    assert ReasonCode.OTHER not in codes


@pytest.mark.parametrize(
    ("views", "speakers", "expected_count"),
    [
        (("on screen", "on screen"), (None, None), 2),
        (("on screen", "on screen"), ("ANNA", "ANNA"), 1),
        (("on screen", "off screen"), (None, None), 1),
        (("on screen", "off screen"), ("ANNA", "BEN"), 2),
    ],
)
def test_a_wordless_cue_crosses_a_cut_only_with_one_speaker(views, speakers, expected_count):
    lines = tuple(
        SyncLine("", start, start + 2, None, view=view, speaker=speaker)
        for start, view, speaker in zip((1, 3), views, speakers, strict=True)
    )
    (track,) = assign_cue_ids([TrackSync("A1", None, lines, True)], (), [3])
    assert len({line.cue_ids for line in track.lines}) == expected_count
