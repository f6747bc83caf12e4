"""A dub's sentences and script, paired with the original's cues, on synthetic features."""

import random
from fractions import Fraction
from pathlib import Path

import pytest

from otio_vfa.core.dub_text import DubSentence
from otio_vfa.core.interval import Interval
from otio_vfa.core.timings import join_words
from otio_vfa.sync.line_notes import build_shift_note
from otio_vfa.sync.sentence_pairing import OriginalCue, pair_sentences
from tests.helpers.builders import invoke_cli
from tests.helpers.dubbing_project import (
    OTHER_TEXT,
    DubbingProject,
    make_dub_line,
    make_dub_lines,
    read_entries,
    read_rows,
)
from tests.helpers.synthetic_dubs import ENGLISH, FRENCH, LINES, make_dub_words
from tests.helpers.synthetic_features import make_timed_words


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = DubbingProject(tmp_path, monkeypatch)
    rows = (
        f"00:00:{int(line[0].start):02}:00,00:00:{int(line[-1].end) + 1:02}:00,{text}"
        for line, text in zip(LINES, FRENCH, strict=True)
    )
    Path("fr.csv").write_text("\n".join(["In,Out,Dialogue", *rows]), "utf-8")
    return project


def list_retakes(project, lines):
    """Return whether the dub of `lines` fails, and the rows of its retake list."""
    project.write_dub("dub.wav", lines)
    result = project.annotate("cut.otio", "dub.wav")
    invoke_cli("paperwork", "cut.otio")
    return " fail " in result.output, read_rows("cut.retakes.csv")


def test_lines_that_say_something_else_fail_at_their_own_cues(project):
    texts = {0: OTHER_TEXT, 2: FRENCH[4], 5: FRENCH[4]}
    changes = {f"line{index}": make_dub_line(index, text) for index, text in texts.items()}
    has_failed, rows = list_retakes(project, make_dub_lines(**changes))
    assert has_failed
    assert [(row["Text"], row["To record"], row["Recorded"]) for row in rows] == [
        (ENGLISH[index], FRENCH[index], text) for index, text in texts.items()
    ]
    assert all("other than its script" in row["Note"] for row in rows)


def test_the_timecodes_of_a_script_reveal_exchanged_lines_and_a_wrong_retake(project):
    lines = make_dub_lines(line0=make_dub_line(0, FRENCH[1]), line1=make_dub_line(1, FRENCH[0]))
    project.write_dub("dub.wav", lines)
    project.write_dub("good.wav", [make_dub_line(2)], start_seconds=11, seconds=5)
    project.write_dub("wrong.wav", [make_dub_line(4, OTHER_TEXT)], start_seconds=21, seconds=5)
    project.annotate("cut.otio", "dub.wav", "good.wav", "wrong.wav", script="fr.csv")
    invoke_cli("paperwork", "cut.otio")
    assert [(row["Track"], row["To record"]) for row in read_rows("cut.retakes.csv")] == [
        ("dub.wav", FRENCH[0]),
        ("dub.wav", FRENCH[1]),
        ("wrong.wav", FRENCH[4]),
    ]


def test_missing_lines_get_their_text_to_record(project):
    _, rows = list_retakes(project, make_dub_lines(line2=[], line3=[]))
    assert [(row["Cue"], row["To record"], row["Recorded"]) for row in rows] == [
        ("3", FRENCH[2], ""),
        ("4", FRENCH[3], ""),
    ]


def test_a_late_start_an_early_end_and_a_script_in_another_order_do_not_fail_a_dub(project):
    project.write_film("film.mov", [*LINES, make_timed_words("Stop it", 35.4)])
    Path("fr.txt").write_text("\n".join(FRENCH[::2] + FRENCH[1::2]), "utf-8")
    has_failed, rows = list_retakes(project, [make_dub_words(line2=(14 / 25, 0))])
    assert not has_failed
    assert [(row["Cue"], row["Status"]) for row in rows] == [("3", "suggested")]
    assert [row["dub.wav script"] for row in read_rows("cut.cues.csv")] == [*FRENCH, ""]
    entries = read_entries("cut.otio", "dub.wav")
    assert entries[2].score >= 50
    assert [finding.kind for finding in entries[-1].lines[0].findings] == ["cut_short"]


@pytest.mark.parametrize(
    ("start_frames", "end_frames", "expected"),
    [(14, 14, "late"), (7, 13, "late"), (-14, -10, "early"), (-7, -1, None), (0, 20, None)],
)
def test_a_sentence_that_is_shifted_as_a_whole_needs_a_retake(start_frames, end_frames, expected):
    dub = Interval(2 + start_frames / 25, 5 + end_frames / 25)
    note = build_shift_note(Interval(2, 5), dub, Fraction(25))
    assert (note and note.needs_retake and note.kind) == expected


def make_sentence(text, start, end):
    words = make_timed_words(text, 0, "fr")
    scale = (end - start) / words[-1].end
    return DubSentence(tuple(word.shift_times(start, scale) for word in words), text)


@pytest.mark.parametrize("seed", range(10))
def test_sentences_stay_whole_where_their_boundaries_differ_from_the_original(seed):
    generator, cues, sentences, start = random.Random(seed), [], [], 1.0
    for index, text in enumerate(FRENCH):
        end = start + generator.uniform(1.2, 4)
        cues.append(OriginalCue(str(index), Interval(start, end)))
        dub_start = max(
            [start + generator.uniform(-0.5, 0.5), *(s.interval.end for s in sentences)]
        )
        sentences.append(make_sentence(text, dub_start, end + generator.uniform(-0.4, 0.6)))
        start = end + generator.choice([0, 0.1, 0.5, 2])
    assert pair_sentences(sentences, cues) == list(zip(sentences, cues, strict=True))


@pytest.mark.parametrize(
    ("text", "expected_scripts"),
    [
        (
            "Il est parti ce matin, elle est restée ici.",
            ["Il est parti ce matin,", "elle est restée ici."],
        ),
        (FRENCH[0], [FRENCH[0], FRENCH[0]]),
    ],
)
def test_one_sentence_for_two_cues_is_divided_only_at_a_clause(text, expected_scripts):
    cues = [OriginalCue("a", Interval(1, 3)), OriginalCue("b", Interval(3.1, 5))]
    pairs = pair_sentences([make_sentence(text, 1, 5)], cues)
    assert [(sentence.script, cue) for sentence, cue in pairs] == list(
        zip(expected_scripts, cues, strict=True)
    )
    assert join_words(word for sentence, _ in pairs for word in sentence.words) == text
