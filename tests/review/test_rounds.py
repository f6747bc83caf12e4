"""A second round of review, through the command, on synthetic features."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

from otio_vfa.core.decisions import Decision, DecisionEntry
from otio_vfa.features.spectrum import compute_spectral_features
from otio_vfa.review.decision_log import resolve_decision
from otio_vfa.review.rounds.cue_matching import match_cues
from otio_vfa.review.rounds.deliveries import Delivery, match_deliveries
from otio_vfa.review.rounds.transitions import combine_decisions, update_changed_decision
from otio_vfa.sync.signatures import (
    SIGNATURE_OPTIONS,
    correlate_signature,
    decode_signature,
    encode_signature,
)
from otio_vfa.timeline.cues import ReviewCue
from tests.helpers.builders import invoke_cli
from tests.helpers.dubbing_project import (
    OTHER_TEXT,
    DubbingProject,
    make_dub_line,
    make_dub_lines,
    read_entries,
    read_rows,
    shift_lines,
)
from tests.helpers.synthetic_dubs import LINES

ACTIONS = {0: "accept", 1: "retake", 2: "retake", 3: "accept", 5: "retake"}  # by line index
FIRST_LINES = make_dub_lines(
    line4=make_dub_line(4, OTHER_TEXT), line5=make_dub_line(5, delay_seconds=0.6)
)
PREVIOUS = ("--previous", "first.otio", "--decisions", "sheet.csv")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """`FIRST_LINES` are in v1.wav, annotated as first.otio, and sheet.csv has `ACTIONS`."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        project = DubbingProject(tmp_path_factory.mktemp("rounds"), monkeypatch)
        project.write_dub("v1.wav", FIRST_LINES)
        project.annotate("first.otio", "v1.wav")
        entries = read_entries("first.otio", "v1.wav")
        rows = (
            f"{entries[index].lines[0].cue_ids[0]},v1.wav,,{action},Note {index},Ann"
            for index, action in ACTIONS.items()
        )
        Path("sheet.csv").write_text("\n".join(["Cue ID,Track,In,Decision,Note,Author", *rows]))
        yield project


def summarize_entries(path, track_name):
    return [
        entry and (entry.round_status, (entry.decision or Decision()).action)
        for entry in read_entries(path, track_name)
    ]


def test_a_new_version_under_another_name_is_reported_line_by_line(project):
    lines = make_dub_lines(line3=make_dub_line(3, delay_seconds=0.6), line5=FIRST_LINES[5])
    project.write_dub("final.wav", lines, retakes={1, 5})
    result = project.annotate("second.otio", "final.wav", options=(*PREVIOUS, "--json", "run.json"))
    assert summarize_entries("second.otio", "final.wav") == [
        (None, "accept"),
        ("fixed", None),  # the same words at the same times, in another performance
        ("open", "retake"),
        ("broken", None),
        ("fixed", None),
        ("open", "retake"),
    ]
    decision = read_entries("second.otio", "final.wav")[1].decision
    assert (decision.note, decision.entries[-1].author) == ("Note 1", "otio-vfa")
    assert "2 fixed, 2 still open, 1 newly broken, 0 changed" in result.output
    (report,) = json.loads(Path("run.json").read_text())[0]["rounds"]
    cues = [[line["cue"] for line in report[status]] for status in ("fixed", "open", "broken")]
    assert (cues, report["dropped"]) == ([["2", "5"], ["3", "6"], ["4"]], [])
    invoke_cli("paperwork", "second.otio")
    assert [row["Cue"] for row in read_rows("second.round.csv")] == ["4", "3", "6", "2", "5"]
    assert [
        (row["Cue"], row["Round"], row["Status"]) for row in read_rows("second.retakes.csv")
    ] == [
        ("3", "still open", "retake"),
        ("4", "newly broken", "suggested"),
        ("6", "still open", "retake"),
    ]


def test_an_older_sheet_does_not_accept_audio_that_has_changed(project):
    project.write_dub("new.wav", FIRST_LINES, retakes={0})
    project.annotate("new.otio", "new.wav", options=("--previous", "first.otio"))
    cue_id = read_entries("new.otio", "new.wav")[0].lines[0].cue_ids[0]
    Path("late.csv").write_text(
        f"Cue ID,Track,In,Decision,Author,Time\n{cue_id},new.wav,,accept,Ann,2020-01-01T00:00:00Z"
    )
    invoke_cli("export", "new.otio", "--decisions", "late.csv", "-o", "late.otio")
    assert summarize_entries("late.otio", "new.wav")[0] == ("changed", None)


def test_single_retakes_replace_their_lines_over_several_rounds(project):
    project.write_dub("a.wav", [make_dub_line(4)], {0}, start_seconds=21, seconds=5)
    project.annotate("a.otio", "a.wav", options=PREVIOUS)
    assert summarize_entries("a.otio", "a.wav")[4] == ("fixed", None)

    project.write_dub("b.wav", [make_dub_line(2)], {0}, start_seconds=11, seconds=5)
    result = project.annotate("b.otio", "b.wav", options=("--previous", "a.otio"))
    assert "1 fixed, 2 still open, 0 newly broken, 0 changed." in result.output
    invoke_cli("paperwork", "b.otio")
    assert [(row["Cue"], row["Track"]) for row in read_rows("b.retakes.csv")] == [
        ("2", "v1.wav"),
        ("6", "v1.wav"),
    ]

    project.write_dub("mix.wav", [*FIRST_LINES[:4], make_dub_line(4), FIRST_LINES[5]], {4})
    project.annotate("mix.otio", "mix.wav", options=("--previous", "b.otio"))
    statuses = [entry.round_status for entry in read_entries("mix.otio", "mix.wav")]
    assert statuses == [None, "open", "broken", None, "changed", "open"]  # b.wav was left out


def test_decisions_follow_their_cues_into_a_new_cut_and_a_fault_outlasts_its_script(project):
    original, dub = (
        [*shift_lines(lines[:2], 0.4), *shift_lines(lines[3:], -4.2)]
        for lines in (LINES, FIRST_LINES)
    )
    project.write_film("recut.mov", original)
    project.write_dub("v2.wav", dub, retakes={2})
    result = project.annotate(
        "recut.otio", "v2.wav", film="recut.mov", script=None, options=PREVIOUS
    )
    assert summarize_entries("recut.otio", "v2.wav") == [
        (None, "accept"),
        ("open", "retake"),
        ("changed", None),
        ("open", None),
        ("open", "retake"),
    ]
    assert read_entries("recut.otio", "v2.wav")[3].is_poor
    assert "(retake: Note 2), since this round has no such line" in " ".join(result.output.split())


def test_sheets_need_their_timeline_and_the_previous_round_is_not_overwritten(project):
    assert (
        "--previous"
        in project.annotate("other.otio", "v1.wav", options=PREVIOUS[2:], exit_code=1).output
    )
    result = project.annotate("first.otio", "v1.wav", options=PREVIOUS, exit_code=1)
    assert "would replace the input" in result.output


@pytest.mark.parametrize("seed", range(10))
def test_cues_are_matched_after_random_cuts_and_changes_of_text(seed):
    generator, previous, current, expected, shift = random.Random(seed), [], [], [], 0.0
    for index, line in enumerate(LINES):
        previous.append(ReviewCue(str(index), line[0].start, line[-1].end, words=line))
        is_reworded = index % 2 and generator.random() < 0.7
        if not is_reworded and index and generator.random() < 0.3:
            continue
        shift += 0 if is_reworded else generator.uniform(0, 20) * (index % 4 == 2)
        (words,) = shift_lines([line], shift)
        cue_id = f"{index}{'b' * is_reworded}"
        current.append(ReviewCue(cue_id, words[0].start, words[-1].end, words=words))
        expected.append(([previous[-1]], pytest.approx(shift)))
    matches = match_cues(previous, current)
    assert [(match.previous, match.shifts[0]) for match in matches] == expected


def test_dubs_of_one_language_are_told_apart_by_audio_before_names():
    previous, current = ([Delivery(False, "de", [name]) for name in ("A2", "A3")] for _ in range(2))
    swapped = dict(zip(current, reversed(previous), strict=True))
    assert match_deliveries(previous, current, lambda old, new: swapped[new] is old) == swapped
    assert match_deliveries(previous, current, lambda *_: 0) == dict(
        zip(current, previous, strict=True)
    )
    assert match_deliveries(previous, [Delivery(False, "de", ["new.wav"])], lambda *_: 0) == {}


def test_a_withdrawal_is_later_than_a_decision_from_a_clock_that_is_ahead():
    entry = DecisionEntry("Ann", "2999-01-01T00:00:00.999Z", "action", "accept")
    decision = update_changed_decision(resolve_decision([entry]), is_still_poor=False)
    assert resolve_decision([*decision.entries, entry]).action is None


def test_cues_that_become_one_keep_a_retake_and_both_notes():
    decision = combine_decisions(
        [Decision("retake", None, "Late"), Decision("accept", None, "Flat")]
    )
    assert (decision.action, decision.note) == ("retake", "Late / Flat")
    assert combine_decisions([Decision("accept"), Decision()]).action is None


@pytest.mark.parametrize(
    ("replaced_samples", "delay_samples", "expected"),
    [(0, 400, True), (12_000, 0, False), (0, 2000, False)],
)
def test_a_signature_survives_gain_and_a_codec_delay_but_no_edit(
    replaced_samples, delay_samples, expected
):
    def compute_signs(waveform):
        hashes, _ = compute_spectral_features(waveform, slice(0, 300))
        return 2 * np.unpackbits(hashes, axis=1).astype(np.int8) - 1

    waveform, other = np.random.default_rng(0).normal(size=(2, 48_000)).astype(np.float32)
    signature = encode_signature(compute_signs(waveform)[50:250], np.zeros(200))
    edited = np.roll(waveform, delay_samples) / 4
    edited[20_000:][:replaced_samples] = other[:replaced_samples]
    correlation = correlate_signature(decode_signature(signature), compute_signs(edited)[44:256])
    assert (correlation.lowest >= SIGNATURE_OPTIONS.min_correlation) == expected
