"""Decisions, the cue sheet, retake lists and DAW markers, read back by other parsers."""

import io
from dataclasses import replace
from unittest import mock

import mido
import openpyxl
import opentimelineio as otio
import pytest

from otio_vfa.core.sync_results import Finding
from otio_vfa.review.cue_sheets.daw import Region, encode_midi
from otio_vfa.timeline.cues import build_cues
from otio_vfa.training.ratings import read_rated_lines
from otio_vfa.workflows.stored_results import load_timeline_results
from tests.helpers.builders import invoke_cli, save_otio
from tests.helpers.dubbed_scene import ENGLISH, FRENCH, GERMAN, DubbedScene
from tests.helpers.dubbing_project import read_rows
from tests.helpers.paths import GOLDEN_DIRECTORY

HEADER = "Timeline;Track;In;Out;Decision;Rating;Note\n"
DECISIONS = (
    HEADER
    + "test;a2;01:00:01:00;;Retake;2;=Trop raide\ntest;A3;01:00:05:00;01:00:10:00;accept;4;\n"
)


@pytest.fixture(scope="module")
def scene():
    return DubbedScene()


@pytest.fixture
def source(scene, tmp_path):
    (tmp_path / "decisions.csv").write_text(DECISIONS)
    return save_otio(scene.build_annotated_timeline(), tmp_path / "cut.otio")


def get_column(rows, name):
    return [row[name] for row in rows]


def test_the_cue_sheet_has_a_row_for_each_cue_with_every_dub(source):
    assert invoke_cli("paperwork", source).exit_code == 0
    rows = read_rows(source.with_suffix(".cues.csv"))
    assert get_column(rows, "Text") == list(ENGLISH.values())
    assert (get_column(rows, "A2 text"), get_column(rows, "A3 text")) == (FRENCH, GERMAN)
    assert [(row["Cue"], row["Character"], row["In"][:8], row["Screen"]) for row in rows[1::2]] == [
        ("2", "BEN", "01:00:05", "on screen"),
        ("4", "BEN", "01:00:16", "off screen"),
    ]
    assert get_column(rows, "A3 start error") == ["0"] * 4
    assert get_column(rows, "A3 end error") == ["0", "12", "0", "0"]
    assert "12 frames too long" in rows[1]["A3 note"]
    assert [rows[2][f"A4 {part}"] for part in ("text", "start error", "score")] == ["", "", "0"]
    cues = list(openpyxl.load_workbook(source.with_suffix(".cues.xlsx"))["Cues"].values)
    assert [["" if cell is None else str(cell) for cell in row] for row in cues] == [
        list(rows[0]),
        *(list(row.values()) for row in rows),
    ]


def test_cues_keep_their_own_numbers(tmp_path):
    first, second, third, fourth = ENGLISH.values()
    (sheet := tmp_path / "script.csv").write_text(
        f"Cue #,Text\nA101,{first}\nB7,{second} {third}\nB8,Seventeen quick zebras.\nB9,{fourth}\n"
    )
    invoke_cli(
        "paperwork",
        save_otio(DubbedScene(cue_sheet=sheet).build_annotated_timeline(), tmp_path / "cut.otio"),
    )
    rows = read_rows(tmp_path / "cut.cues.csv")
    assert get_column(rows, "Cue") == ["A101", "B7", "B9", "B8"]
    assert (rows[1]["Text"], rows[1]["A3 text"]) == (f"{second} {third}", " ".join(GERMAN[1:3]))
    assert (rows[3]["In"], rows[3]["Text"]) == ("", "Seventeen quick zebras.")


def test_retakes_are_the_decided_and_the_poor_lines_but_not_those_with_advice(source, tmp_path):
    invoke_cli("paperwork", source)
    rows = read_rows(source.with_suffix(".retakes.csv"))
    assert [(row["Character"], row["Cue"], row["Track"]) for row in rows] == [
        ("ANNA", "3", "A4"),
    ]
    invoke_cli(
        "paperwork", source, "--decisions", tmp_path / "decisions.csv", "-o", tmp_path / "new"
    )
    book = openpyxl.load_workbook(tmp_path / "new" / "cut.cues.xlsx")
    assert book.sheetnames == ["Cues", "Retakes ANNA"]
    _, decided, suggested = book["Retakes ANNA"].rows
    assert [cell.value for cell in decided[-2:]] == ["retake", "=Trop raide"]
    assert (decided[-1].data_type, suggested[-2].value) == ("s", "suggested")


def test_daw_markers_fall_at_their_cues(source, tmp_path):
    (sheet := tmp_path / "sheet.csv").write_text(HEADER + "test;A3;01:00:06:00;;retake;;\n")
    invoke_cli("paperwork", source, "--decisions", sheet)
    time, markers = 0, []
    for message in mido.MidiFile(source.with_suffix(".retakes.mid")):
        time += message.time
        markers += [(message.text[:16], round(time, 1))] if message.type == "marker" else []
    assert markers == [("Retake 2 BEN A3:", 5.5), ("Review 3 ANNA A4", 11)]
    regions = read_rows(source.with_suffix(".retakes.reaper.csv"))
    assert [(row["#"], row["Start"][:4]) for row in regions] == [("R1", "0:05"), ("R2", "0:11")]


def test_decisions_are_stored_and_marked_once_across_a_cut(source, tmp_path):
    output = tmp_path / "reviewed.otio"
    assert (
        invoke_cli(
            "export", source, "--decisions", tmp_path / "decisions.csv", "-o", output
        ).exit_code
        == 0
    )
    markers = otio.adapters.read_from_file(str(output)).tracks.markers
    assert [(marker.name, marker.color) for marker in markers] == [
        ("A2 retake", "RED"),
        ("A3 accept", "GREEN"),
    ]
    invoke_cli("paperwork", output)
    assert get_column(read_rows(output.with_suffix(".cues.csv")), "A3 decision") == [
        "",
        "accept",
        "",
        "",
    ]


def test_a_line_that_crosses_a_cut_is_rated_once(source, tmp_path):
    _, ratings, unusable = read_rated_lines(
        tmp_path / "decisions.csv", load_timeline_results(source), False
    )
    assert len(ratings) + unusable == 2


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("test;A2;01:00:01:00;;maybe;;", "Row 2: the decision 'maybe'"),
        ("test;A9;01:00:01:00;;retake;;", "on A9 at 01:00:01:00 there is no line"),
        ("reel 2;A2;01:00:01:00;;retake;;", "the timeline 'reel 2'"),
        ("", "holds no decisions"),
    ],
)
def test_a_faulty_sheet_is_explained_and_nothing_is_written(source, tmp_path, rows, cause):
    (sheet := tmp_path / "decisions.csv").write_text(HEADER + rows)
    result = invoke_cli("paperwork", source, "--decisions", sheet)
    assert (result.exit_code, len(list(tmp_path.iterdir()))) == (1, 2)
    assert cause in " ".join(result.output.split())


def test_a_format_1_timeline_gets_paperwork(tmp_path):
    invoke_cli("paperwork", GOLDEN_DIRECTORY / "format-1.otio", "-o", tmp_path)
    assert all(get_column(read_rows(tmp_path / "format-1.cues.csv"), "Text"))


def test_midi_markers_are_transliterated_to_ascii():
    content = encode_midi([Region(1, 2, "ZOÉ: Grüße, Иван…", "")])
    messages = mido.MidiFile(file=io.BytesIO(content))
    assert [message.text for message in messages if message.type == "marker"] == [
        "ZOE: Grusse, Ivan..."
    ]


def write_sheet(path, *rows):
    path.write_text("\n".join(["Track,In,Decision,Rating,Note,Author,Time", *rows]), "utf-8")
    return path


def test_sheets_merge_by_author_and_time_in_any_order(source, tmp_path):
    first = write_sheet(
        tmp_path / "ann.csv",
        "A2,01:00:01:00,retake,2,,Ann,2027-01-09T10:00:00.000Z",
        "A2,01:00:06:00,retake,,,Ann,2027-01-09T10:00:00.000Z",
        "A2,01:00:11:00,retake,,,Ann,2027-01-09T10:00:00.000Z",
    )
    second = write_sheet(
        tmp_path / "bo.csv",
        "A2,01:00:01:00,,,Flat,Bo,2027-01-09T11:00:00.000Z",
        "A2,01:00:06:00,(withdrawn),,,Ann,2027-01-09 11:00:00",
        "A2,01:00:11:00,accept,,,Bo,2027-01-09T13:00:00+01:00",
    )
    reviewed = tmp_path / "reviewed.otio"
    result = invoke_cli(
        "export", source, "--decisions", second, "--decisions", first, "-o", reviewed
    )
    assert result.output.count("Conflict") == 1
    markers = otio.adapters.read_from_file(str(reviewed)).tracks.markers
    assert [marker.name for marker in markers] == ["A2 retake", "A2 accept"]
    invoke_cli("paperwork", reviewed, "--decisions", first)  # an older sheet revives nothing
    rows = read_rows(reviewed.with_suffix(".cues.csv"))
    assert get_column(rows, "A2 decision") == ["retake", "", "accept", ""]
    assert get_column(rows, "A2 note")[:3] == [
        "Flat",
        "",
        "Conflict: retake by Ann, then accept by Bo.",
    ]


def test_a_decision_of_an_earlier_release_stays_the_oldest_in_a_sheet(tmp_path):
    sheet = write_sheet(
        tmp_path / "sheet.csv",
        "A2,01:00:00:13,retake,2,,,",
        "A2,01:00:00:13,accept,,,Bo,2020-01-01T00:00:00.000Z",
    )
    source = GOLDEN_DIRECTORY / "reviewed.annotated.otio"
    invoke_cli("paperwork", source, "--decisions", sheet, "-o", tmp_path)
    assert read_rows(tmp_path / "reviewed.annotated.cues.csv")[0]["A2 decision"] == "accept"


def test_each_author_rates_a_line_once(source, tmp_path):
    sheet = write_sheet(
        tmp_path / "sheet.csv",
        "A2,01:00:01:00,,4,,Ann,2027-01-09T11:00:00.000Z",
        "A2,01:00:01:00,,1,,Ann,2027-01-09T10:00:00.000Z",
        "A2,01:00:01:00,,5,,Bo,",
        "A2,01:00:11:00,,3,,Ann,2027-01-09T10:00:00.000Z",
        "A2,01:00:11:00,,(withdrawn),,Ann,",
    )
    with mock.patch("otio_vfa.training.ratings.is_ratable", return_value=True):
        assert read_rated_lines(sheet, load_timeline_results(source), False)[1] == [4.5]


@pytest.mark.parametrize(
    ("start", "timecode"),
    [
        ("10:00:00:00", "01:00:05:13"),
        ("10:00:00:00", "10:00:05:13"),
        ("00:59:54:00", "01:00:05:13"),
    ],
)
def test_with_another_start_a_sheet_may_count_from_either(source, tmp_path, start, timecode):
    sheet = write_sheet(tmp_path / "sheet.csv", f"A2,{timecode},retake,,,,")
    invoke_cli("paperwork", source, "--decisions", sheet, "--start", start)
    rows = read_rows(source.with_suffix(".cues.csv"))
    assert get_column(rows, "A2 decision") == ["", "retake", "", ""]


@pytest.mark.parametrize(("score", "expected"), [(90, False), (30, True)])
def test_advice_about_single_frames_is_only_for_poor_lines(source, score, expected):
    (results,) = load_timeline_results(source)
    _, track, line = results.sync_lines[0]
    finding = Finding("silent_closure", line.start, line.start + 0.1, "The lips close.")
    changed = results.replace_lines({id(line): replace(line, score=score, findings=(finding,))})
    entry = build_cues(changed)[0].entries[track.track]
    assert (entry.needs_review, bool(entry.list_notes(results.timebase))) == (expected, expected)
