"""Speakers in whole analyses of synthetic features, and their names in results and subtitles."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from otio_vfa import Settings
from otio_vfa.core.errors import ArgumentError
from otio_vfa.core.media_ranges import AudioRange
from otio_vfa.core.results import ClipResult, TimedLine
from otio_vfa.core.speaker_names import SpeakerNames
from otio_vfa.core.timecode import Timebase
from otio_vfa.core.wheel_files import DIRECTORY_VARIABLE
from otio_vfa.dialogue.speakers import SpeakerIdentifier
from otio_vfa.dialogue.voice_windows import split_into_windows
from otio_vfa.features.processes import ProcessRunner
from otio_vfa.features.voice_embedder import VoiceEmbedder
from otio_vfa.formats.subtitles import format_srt, format_webvtt
from otio_vfa.media.encoding import encode_media
from otio_vfa.timeline.results import ClipWithResult, TimelineResults
from tests.helpers.fake_project import FakeProject, get_midpoint
from tests.helpers.synthetic_features import make_timed_words

SENTENCES = [
    "Maybe we should paint the whole boat before the summer comes.",
    "My father bought five more barrels of paint from the market.",
    "Perhaps the weather will improve before the weekend is over.",
    "Nobody believes the forecast that they print in the paper.",
]
PEOPLE = [0, 1, 0, 1]
LABELS = ["Speaker 1", "Speaker 2", "Speaker 1", "Speaker 2"]


class FakeVoiceEmbedder:
    """Each person's voice is a basis vector, unless `has_one_voice`."""

    def __init__(self, turns):
        self.turns, self.sources, self.has_one_voice = turns, [], False

    def submit(self, sources):
        self.sources += sources
        starts = [turn[0].start for turn in self.turns]
        midpoints = [float(source.start + source.duration / 2) for source in sources]
        people = np.array(PEOPLE)[np.searchsorted(starts, midpoints) - 1]
        return lambda: 0.75 * np.eye(256)[people * (not self.has_one_voice)]


@pytest.fixture
def turns():
    turns = []
    for sentence in SENTENCES:
        turns.append(make_timed_words(sentence, turns[-1][-1].end + 0.7 if turns else 0.5))
    return turns


@pytest.fixture
def project(tmp_path, monkeypatch, turns):
    project = FakeProject(tmp_path, monkeypatch)
    project.speaker_identifier = SpeakerIdentifier()
    project.voice_embedder = FakeVoiceEmbedder(turns)
    project.add_take("talk", [word for turn in turns for word in turn], faces=[])
    return project


def get_person_words(turns, person):
    return [word for turn in turns[person::2] for word in turn]


def get_turn_speakers(analysis, turns):
    """Return the one speaker of each turn's words."""
    speakers = []
    for turn in turns:
        words = [
            word for word in analysis.words if turn[0].start < get_midpoint(word) < turn[-1].end
        ]
        (speaker,) = {word.speaker for word in words}
        speakers.append(speaker)
    return speakers


def test_voices_label_words_and_scored_lines_across_clips(project, turns):
    cut = round(turns[2][0].start - 0.3, 1)
    clips = project.make_linked_clips("talk", 0, 0, cut)
    clips += project.make_linked_clips("talk", cut, cut)
    analysis = project.run_analysis(clips)
    assert get_turn_speakers(analysis, turns) == LABELS
    assert [line.speaker for line in analysis.tracks[0].lines] == LABELS


def test_a_sentence_becomes_another_cue_where_its_speaker_changes(project, turns):
    text = project.write_transcript(" ".join(SENTENCES).replace(". My", " my"))
    analysis = project.run_analysis([project.clip("A1", "talk")], text)
    assert get_turn_speakers(analysis, turns) == LABELS
    assert len({line.cue_id for line in analysis.lines}) == 4


def test_labels_are_the_same_in_the_next_timeline_of_an_input(project, turns):
    project.run_analysis([project.clip("A1", "talk")])
    start = round(turns[1][0].start - 0.3, 1)
    analysis = project.run_analysis([project.clip("A1", "talk", start, start)])
    assert get_turn_speakers(analysis, turns[1:]) == LABELS[1:]


def test_faces_distinguish_identical_voices(project, turns):
    project.voice_embedder.has_one_voice = True
    faces = [get_person_words(turns, person) for person in (0, 1)]
    project.add_take("talk", project.words["talk"], faces=faces)
    analysis = project.run_analysis(project.make_linked_clips("talk"))
    assert get_turn_speakers(analysis, turns) == LABELS


@pytest.mark.parametrize("is_stereo_mix", [False, True])
def test_microphones_distinguish_identical_voices(project, turns, is_stereo_mix):
    project.voice_embedder.has_one_voice = True
    for person in (0, 1):
        words = project.words["talk"] if is_stereo_mix else get_person_words(turns, person)
        project.add_take(f"microphone{person}", words)
        project.durations[f"microphone{person}"] = project.durations["talk"]
    clips = [project.clip("A1", "microphone0"), project.clip("A2", "microphone1")]
    expected = ["Speaker 1"] * 4 if is_stereo_mix else LABELS
    assert get_turn_speakers(project.run_analysis(clips), turns) == expected


@pytest.mark.parametrize("scripted_count", [2, 4])
def test_characters_name_unscripted_lines_and_a_full_script_costs_nothing(
    project, turns, scripted_count
):
    expected = ["ANNA", "BEN"] * 2
    rows = [f"{name}: {text}" for name, text in zip(expected, SENTENCES, strict=True)]
    script = project.write_transcript("\n".join(rows[:scripted_count]))
    analysis = project.run_analysis([project.clip("A1", "talk")], script)
    assert get_turn_speakers(analysis, turns) == expected
    assert bool(project.voice_embedder.sources) == (scripted_count < 4)


def test_windows_cover_each_word_once_and_are_short():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        words = make_timed_words(" ".join(rng.permutation(" ".join(SENTENCES).split())))
        windows = list(split_into_windows(words))
        assert [index for window in windows for index in window] == list(range(len(words)))
        assert max(words[window[-1]].end - words[window[0]].start for window in windows) <= 2.4


def test_missing_weights_give_a_warning_and_no_embeddings(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv(DIRECTORY_VARIABLE, str(tmp_path))
    monkeypatch.setattr(ProcessRunner, "call", lambda self, function: function())
    encode_media(path := tmp_path / "tone.wav", "wav", audio=(np.sin(np.arange(16_000)), 16_000))
    embedder = VoiceEmbedder(Settings())
    assert embedder.submit([AudioRange(path, Fraction(0), Fraction(0), Fraction(1))])() is None
    embedder.close()
    assert "left empty" in caplog.text and "fetch-models" in caplog.text


@pytest.fixture
def result(turns):
    speakers = ["Speaker 1", "Speaker 2", "Speaker 2", None]
    lines = map(TimedLine, map(tuple, turns), ["en"] * 4, speakers)
    return ClipResult("ok", lines=tuple(lines))


@pytest.mark.parametrize(
    "value",
    ["1=Anna, speaker 2=Speaker 1,7=Zoe", {1: "Anna", "Speaker 2": "Speaker 1", "7": "Zoe"}],
)
def test_names_replace_labels_at_once(result, caplog, value):
    names = SpeakerNames(Settings.from_mapping({"speaker-name": value}).speaker_name)
    renamed = names.rename_result(result)
    speakers = [line.words[0].speaker for line in renamed.lines]
    assert speakers == ["Anna", "Speaker 1", "Speaker 1", None]
    names.warn_about_unused_labels()
    assert caplog.messages == [
        "There is no speaker 'Speaker 7' to rename. The speakers are: Speaker 1, Speaker 2."
    ]


@pytest.mark.parametrize("entries", [["Anna"], ["=Anna"], ["1= "], ["1=Anna", "speaker 1=Ben"]])
def test_malformed_names_are_rejected(entries):
    with pytest.raises(ArgumentError, match="speaker_name"):
        Settings(speaker_name=entries)


def test_subtitles_name_their_speakers(result):
    result = SpeakerNames(["1=<b>Anna"]).rename_result(result)
    clips = [ClipWithResult(0, "talk", "A1", result)]
    results, settings = TimelineResults("talk", Timebase(Fraction(25)), 60, clips), Settings()
    assert "\n<v &lt;b&gt;Anna>Maybe" in format_webvtt(results, settings).text
    assert "Speaker 2" not in format_srt(results, settings).text
    text = format_srt(results, replace(settings, subtitle_speakers=True)).text
    assert (text.count("Speaker 2:"), text.count("Speaker 2: My")) == (1, 1)
