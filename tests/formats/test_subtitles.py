"""Subtitles keep their rules where the speech allows, and say where it does not."""

import re
from fractions import Fraction
from itertools import pairwise

import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from otio_vfa import Settings
from otio_vfa.core.results import ClipResult, TimedLine
from otio_vfa.core.timecode import Timebase
from otio_vfa.core.timings import TimedPhone, TimedWord
from otio_vfa.formats.registry import FORMATS
from otio_vfa.timeline.results import ClipWithResult, TimelineResults
from tests.formats.test_exports import with_words
from tests.helpers.builders import invoke_cli, save_otio
from tests.helpers.dubbed_scene import ENGLISH, GERMAN, DubbedScene


def make_line(text, start, pace=0.4, speaker=None, language="en"):
    words = (
        TimedWord(word, (TimedPhone("a", start + n * pace, start + (n + 1) * pace),))
        for n, word in enumerate(text.split())
    )
    return TimedLine(tuple(words), language, speaker)


def export_subtitles(*lines, cuts=(), **settings):
    """Each cue's text, start and end in milliseconds, and the notes. Each line has its own clip."""
    clips = [
        ClipWithResult(n, "a", "V1", ClipResult("ok", lines=(line,)))
        for n, line in enumerate(lines)
    ]
    results = TimelineResults("a", Timebase(Fraction(25)), 600, clips, tuple(cuts))
    export = FORMATS["srt"].write(results, Settings(**settings))
    cues = pysubs2.SSAFile.from_string(export.text, "srt")
    return [(" ".join(cue.plaintext.split()), cue.start, cue.end) for cue in cues], export.notes


def get_cue_texts(*lines, **options):
    return [text for text, _, _ in export_subtitles(*lines, **options)[0]]


@pytest.mark.parametrize("other", [{"speaker": "BEN"}, {"speaker": "ANNA", "language": "fr"}])
def test_a_cue_never_spans_speakers_or_languages(other):
    first = make_line("well", 1, speaker="ANNA")
    assert get_cue_texts(first, make_line("no", 1.4, speaker="ANNA")) == ["well no"]
    assert get_cue_texts(first, make_line("no", 1.4, **other)) == ["well", "no"]


def test_short_sentences_share_a_cue_only_if_one_speaker_is_named():
    def get_speaker_texts(speaker):
        return get_cue_texts(
            *(make_line(f"{w}.", n * 0.4, speaker=speaker) for n, w in enumerate(["No", "Go"]))
        )

    assert (get_speaker_texts("ANNA"), get_speaker_texts(None)) == (["No. Go."], ["No.", "Go."])


def test_a_sentence_is_divided_at_a_cut():
    cues, notes = export_subtitles(make_line("we take the boat out at dawn then", 1), cuts=[2.64])
    assert cues == [("we take the boat", 1000, 2560), ("out at dawn then", 2640, 4200)]
    assert not notes


def test_a_cue_runs_over_a_cut_only_to_avoid_a_flash():
    cues, notes = export_subtitles(make_line("we take the boat out", 1), cuts=[1, 1.4])
    assert cues == [("we take the boat out", 1000, 3000)]
    assert notes == ('Cue 1 at 00:00:01.000 runs over a cut: "we take the boat out"',)


def test_a_short_cue_lingers_or_comes_early_but_stays_in_its_shot():
    assert export_subtitles(make_line("Go.", 2)) == ([("Go.", 2000, 3000)], ())
    assert export_subtitles(make_line("Go.", 2), cuts=[2.6]) == ([("Go.", 1600, 2600)], ())
    cues, (note,) = export_subtitles(make_line("Go.", 2), cuts=[1.8, 2.6])
    assert (cues, "lasts 0.80 s" in note) == ([("Go.", 1800, 2600)], True)


def test_each_rule_is_a_setting():
    lines = make_line("Absolutely extraordinary.", 0), make_line("Yes.", 3)
    assert export_subtitles(*lines)[0][0][2] == 1280
    assert export_subtitles(*lines, reading_speed=10)[0][0][2] == 2520
    assert export_subtitles(*lines, shortest_cue=2)[0][0][2] == 2000
    assert export_subtitles(*lines, shortest_cue=5, cue_gap=5)[0][0][2] == 2800


def test_no_cue_ends_at_an_ordinal():
    text = "Wir treffen uns nach der langen Reise am 3. Oktober im großen Saal des alten Rathauses."
    first, _ = get_cue_texts(make_line(text, 0, language="de"))
    assert not first.endswith("3.")


@given(
    st.lists(
        st.tuples(
            st.floats(-0.5, 2), st.integers(1, 24), st.floats(0.1, 0.6), st.sampled_from("AB")
        ),
        min_size=1,
        max_size=5,
    ),
    st.lists(st.integers(0, 600), max_size=6, unique=True),
)
def test_every_word_is_shown_and_every_broken_rule_is_listed(speeches, cut_frames):
    lines, middles = [], {}
    for number, (pause, count, pace, speaker) in enumerate(speeches):
        text = " ".join(f"{speaker}{number}w{n}" for n in range(count))
        lines.append(make_line(text, max(lines[-1].end + pause, 0) if lines else 1, pace, speaker))
        middles |= {word.text: 500 * (word.start + word.end) for word in lines[-1].words}
    cues, notes = export_subtitles(*lines, cuts=[frame / 25 for frame in sorted(cut_frames)])
    assert sorted(word for text, _, _ in cues for word in text.split()) == sorted(middles)
    assert all(after[1] - before[2] >= 80 for before, after in pairwise(cues))
    listed = {int(re.match(r"Cue (\d+)", note)[1]) for note in notes}
    for number, (text, start, end) in enumerate(cues, 1):
        assert len({word[0] for word in text.split()}) == 1
        is_readable = end - start >= max(1000, 50 * len(text))
        crosses = any(start < 40 * frame < end for frame in cut_frames)
        assert number in listed or (is_readable and not crosses)
        assert number not in listed or not is_readable or "cut" in "".join(notes)


def test_the_command_lists_the_cues_that_fall_short(tmp_path):
    path = save_otio(with_words([("Unbelievable", 79.6, 80)]), tmp_path / "a.otio")
    result = invoke_cli("export", path, "--format", "vtt", "--reading-speed", "10")
    assert (
        'Cue 1 at 00:01:19.120 has 13.6 characters a second and lasts 0.88 s: "Unb' in result.output
    )


@pytest.fixture(scope="module")
def dubbed_timeline():
    return DubbedScene().build_annotated_timeline(with_audio=True)


@pytest.mark.parametrize(("track", "expected"), [("A1", ENGLISH.values()), ("a3", GERMAN)])
def test_any_track_is_exported_beside_the_dialogue(dubbed_timeline, tmp_path, track, expected):
    path = save_otio(dubbed_timeline, tmp_path / "cut.otio")
    assert invoke_cli("export", path, "--format", "srt", "--subtitle-track", track).exit_code == 0
    cues = pysubs2.load(str(tmp_path / f"cut.{track}.srt"))
    assert " ".join(cue.plaintext for cue in cues).split() == " ".join(expected).split()
    assert cues[0].start == pytest.approx(1000, abs=500)


def test_unknown_subtitle_track_is_refused_with_the_track_names(dubbed_timeline, tmp_path):
    path = save_otio(dubbed_timeline, tmp_path / "cut.otio")
    result = invoke_cli("export", path, "--format", "vtt", "--subtitle-track", "A9")
    assert (result.exit_code, "A1, A2, A3, A4" in " ".join(result.output.split())) == (1, True)
