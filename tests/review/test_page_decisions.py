"""Decisions on the review page, and their way through sheets to the paperwork."""

import csv

import numpy as np
import pytest

from otio_vfa.core.decisions import DecisionEntry
from otio_vfa.review.decision_log import has_conflict, resolve_decision
from tests.helpers.builders import invoke_cli, save_otio
from tests.helpers.dubbing_project import DubbingProject, make_dub_line, make_dub_lines, read_rows
from tests.helpers.review_page import (
    CROSSING,
    FIRST,
    OMITTED,
    list_row_indices,
    select_cell,
)

pytestmark = pytest.mark.slow


def get_decision(page, row_index, track):
    return page.evaluate(f"rows[{row_index}].cells.{track}.decision")


def draw_entry(rng):
    field = str(rng.choice(["action", "rating", "note"]))
    values = {"action": ["accept", "retake"], "rating": [1, 2.5, 5], "note": ["Late.", "Flat."]}
    value = [*values[field], None][rng.integers(len(values[field]) + 1)]
    author = str(rng.choice(["", "Ana", "ben", "Émile"]))
    return DecisionEntry(author, f"2027-01-0{rng.integers(1, 5)}T00:00:00.000Z", field, value)


def test_the_page_and_the_commands_merge_by_one_rule(page):
    rng = np.random.default_rng(0)
    logs = [[draw_entry(rng) for _ in range(rng.integers(12))] for _ in range(200)]
    actual = page.evaluate(
        "parameters[0].map(log => resolveDecision(mergeEntries(log)))",
        [list(map(vars, log)) for log in logs],
    )
    assert actual == [
        {
            "action": decision.action,
            "rating": pytest.approx(decision.rating),
            "note": decision.note,
            "hasConflict": has_conflict(decision.entries),
        }
        for decision in map(resolve_decision, logs)
    ]


@pytest.mark.parametrize("page", ["chromium desktop", "firefox phone"], indirect=True)
def test_two_people_and_two_rounds_from_page_to_paperwork(page, tmp_path, monkeypatch):
    def start_as(author, page_name):
        page.evaluate("localStorage.clear()")  # another person's browser
        page.open_page(tmp_path / page_name)
        page.evaluate("renderRowsFrom(0, rows.length)")
        page.type_text("#author", author)

    long_note = "The last word is swallowed, so please record the whole line again"
    project = DubbingProject(tmp_path, monkeypatch)
    project.write_dub("v1.wav", make_dub_lines(line1=make_dub_line(1, delay_seconds=0.6)))
    project.annotate("first.otio", "v1.wav", options=("--report", "first.html"))

    start_as("Ana", "first.html")
    for index in range(3):
        page.click(f"{select_cell(index, 'v1.wav')} [value=retake]")
    early_sheet = page.download_decisions(tmp_path / "early.csv")
    page.click(f"{select_cell(0, 'v1.wav')} [value=retake]")  # withdraws it
    page.click(f"{select_cell(3, 'v1.wav')} [value=retake]")
    first_sheet = page.download_decisions(tmp_path / "ana.csv")

    start_as("Ben", "first.html")
    assert "Loaded" in page.load_decisions(first_sheet, early_sheet)
    page.type_text(f"{select_cell(2, 'v1.wav')} textarea", long_note)
    page.click(f"{select_cell(3, 'v1.wav')} [value=accept]")
    assert "Conflict" in page.find(f"{select_cell(3, 'v1.wav')} .history").text
    second_sheet = page.download_decisions(tmp_path / "ben.csv")
    assert set(f"Ben: {long_note}".split()) <= set(page.print_text().split())

    sheets = ("--decisions", second_sheet, "--decisions", early_sheet)
    invoke_cli("paperwork", "first.otio", *sheets)
    retakes = read_rows("first.retakes.csv")
    assert [(row["Cue"], long_note in row["Note"]) for row in retakes] == [
        ("2", False),
        ("3", True),
    ]

    project.write_dub("final.wav", make_dub_lines(line4=make_dub_line(4, delay_seconds=0.6)), {1})
    options = ("--previous", "first.otio", *sheets, "--report", "second.html")
    project.annotate("second.otio", "final.wav", options=options)
    start_as("Ana", "second.html")
    assert page.list_texts(".round") == ["Fixed", "Still open", "Newly broken"]
    page.click(f"{select_cell(1, 'final.wav')} [value=accept]")
    page.click(f"{select_cell(4, 'final.wav')} [value=retake]")
    final_sheet = page.download_decisions(tmp_path / "final.csv")
    invoke_cli("paperwork", "second.otio", "--decisions", final_sheet)
    assert [
        (row["Cue"], row["Round"], row["Status"]) for row in read_rows("second.retakes.csv")
    ] == [
        ("3", "still open", "retake"),
        ("5", "newly broken", "retake"),
    ]


def test_decisions_survive_a_reload_and_become_markers(page, page_scene, tmp_path):
    page.click(f"{select_cell(CROSSING, 'A3')} [value=retake]")
    page.select_option(f"{select_cell(CROSSING, 'A3')} select", "2")
    page.type_text(f"{select_cell(CROSSING, 'A3')} textarea", '=Trop "long", à refaire')
    page.click(f"{select_cell(FIRST, 'A2')} [value=accept]")
    page.driver.refresh()
    assert page.list_texts("main [aria-pressed=true]") == ["Accept", "Retake"]
    page.type_text("[name=words]", "a refaire")
    assert list_row_indices(page) == [CROSSING]
    sheet = page.download_decisions(tmp_path / "decisions.csv")
    assert [row["Note"][:2] for row in read_rows(sheet) if row["Note"]] == ["'="]
    source = save_otio(page_scene.build_annotated_timeline(), tmp_path / "cut.otio")
    invoke_cli("export", source, "--decisions", sheet, "-o", tmp_path / "markers.txt")
    accepted, retake = (tmp_path / "markers.txt").read_text("utf-8").splitlines()
    assert "green\tA2 accept" in accepted
    assert 'rated 2: =Trop "long", à refaire' in retake
    assert "Each class needs" in invoke_cli("calibrate", sheet, source, "-o", tmp_path / "m").output


def test_counts_fall_as_lines_are_decided(page):
    page.select_option("[name=show]", "undecided")
    assert page.find("output").text == "2 of 4 lines"
    page.click(f"{select_cell(1, 'A4')} [value=retake]")
    assert page.find("output").text == "1 of 4 lines"
    assert page.list_texts("#summary [data-track=A4] .counts button")[:3] == [
        "0 of 4 lines left to review",
        "0 suggested retakes",
        "1 retake",
    ]


def test_the_browsers_older_decision_does_not_override_the_pages(page):
    page.click(f"{select_cell(FIRST, 'A2')} [value=retake]")
    newer = {
        "author": "Ben",
        "time": "2099-01-01T00:00:00.000Z",
        "field": "action",
        "value": "accept",
    }
    page.evaluate(f"(rows[{FIRST}].cells.A2.log = [parameters[0]], loadStoredDecisions())", newer)
    assert get_decision(page, FIRST, "A2")["action"] == "accept"
    page.click(f"{select_cell(FIRST, 'A2')} [value=retake]")  # although Ben's clock is fast
    assert get_decision(page, FIRST, "A2")["action"] == "retake"


def test_a_decision_that_an_earlier_release_kept_in_the_browser_is_shown(page):
    stored = """JSON.stringify({action: "retake", rating: null, note: "Late."})"""
    page.evaluate(f"localStorage.setItem(`otio-vfa ${{rows[{FIRST}].cells.A2.key}}`, {stored})")
    page.driver.refresh()
    assert page.list_texts(f"{select_cell(FIRST, 'A2')} .history li") == ["retake, Late."]


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_a_typed_sheet_loads_and_its_unmatched_rows_are_kept(page, tmp_path, delimiter):
    timecode = page.evaluate(f"rows[{OMITTED}].cells.A4.in")
    with (path := tmp_path / "typed.csv").open("w", newline="", encoding="utf-8") as sheet:
        csv.writer(sheet, delimiter=delimiter).writerows(
            [
                ["track", "IN", "Decision", "Note"],
                ["a4", timecode, "Retake", 'Two lines;\n"déjà", again'],
                ["A9", timecode, "ok", ""],
                [],
            ]
        )
    assert "1 more row had no line" in page.load_decisions(path)
    assert get_decision(page, OMITTED, "A4")["note"] == 'Two lines;\n"déjà", again'
    rows = read_rows(page.download_decisions(tmp_path / "saved.csv"))
    assert [(row["Track"], row["Decision"]) for row in rows] == [("A4", "retake"), ("A9", "ok")]


def test_an_invalid_sheet_changes_nothing(page, tmp_path):
    timecode = page.evaluate(f"rows[{FIRST}].cells.A2.in")
    (path := tmp_path / "a.csv").write_text(
        f"Track,In,Decision\nA2,{timecode},ok\nA3,{timecode},maybe"
    )
    assert "“maybe” is not accept or retake" in page.load_decisions(path)
    assert get_decision(page, FIRST, "A2")["action"] is None
