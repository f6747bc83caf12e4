"""A fault in which its track has no speech can be decided like a line."""

from pathlib import Path

import pytest

from otio_vfa.review.faults import add_fault_lines
from otio_vfa.timeline.cues import build_cues, get_cue_numbers
from otio_vfa.workflows.stored_results import load_timeline_results
from tests.helpers.builders import invoke_cli
from tests.helpers.dubbing_project import DubbingProject, read_rows
from tests.helpers.synthetic_dubs import LINES


def list_fault_cues(results):
    cues = build_cues(results)
    return [cue for cue in cues if "A1" in cue.entries and cue.entries["A1"].is_fault]


@pytest.mark.parametrize("line_index", [1, 3])
def test_a_decision_on_a_dropout_reaches_markers_paperwork_and_the_next_round(
    tmp_path, monkeypatch, line_index
):
    project = DubbingProject(tmp_path, monkeypatch)
    audio_lines = [line for index, line in enumerate(LINES) if index != line_index]
    project.write_film("film.mov", audio_lines)
    project.record(
        "film.mov",
        [word for line in audio_lines for word in line],
        faces=[[word for line in LINES for word in line]],
        ambience=-120,
    )
    project.annotate("first.otio", script=None)
    (results,) = load_timeline_results("first.otio")
    assert list_fault_cues(results) == []
    (cue,) = list_fault_cues(add_fault_lines(results))
    timecode = results.timebase.format_time(cue.start)
    Path("sheet.csv").write_text(f"Track,In,Decision,Note\nA1,{timecode},retake,Use the boom.\n")

    invoke_cli("export", "first.otio", "--decisions", "sheet.csv", "-o", "decided.otio")
    assert '"name": "A1 retake"' in Path("decided.otio").read_text()
    (decided,) = load_timeline_results("decided.otio")
    assert get_cue_numbers(decided) == get_cue_numbers(results)
    assert len(list_fault_cues(add_fault_lines(decided))) == 1

    project.annotate("second.otio", script=None, options=["--previous", "decided.otio"])
    invoke_cli("paperwork", "second.otio")
    (row,) = read_rows("second.retakes.csv")
    assert (row["In"], row["Status"], row["Round"]) == (timecode, "retake", "still open")
    assert row["Note"] == f"Use the boom. / {cue.entries['A1'].lines[0].reason}"
