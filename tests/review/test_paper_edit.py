"""Transcripts as Word and plain text, and the selects that their edits give."""

import json
import random
import shutil
from pathlib import Path

import docx
import opentimelineio as otio
import pytest

from otio_vfa import OtioVfaError, export_file, read_paper_edit, write_paper_edit
from otio_vfa.core.results import ClipResult
from otio_vfa.formats.fcp7.reader import read_xml
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.metadata import read_result, write_result
from tests.helpers.builders import invoke_cli, make_gap, make_time_range, run_subprocess, save_otio
from tests.helpers.interviews import SOURCE_START_FRAME, Take, list_played_words, make_interview
from tests.helpers.random_paper_edits import SCRIPTS, apply_random_edits, make_random_takes
from tests.helpers.transcript_reading import read_cues

REPEATED = "I never saw the boat again."
TAKES = (
    Take(
        "A001",
        [
            ("Anna", "We moved the big farm to Palm Bay in 1984."),
            ("Anna", REPEATED),
            ("Anna", "I went to the, I went to the harbour with Katherine."),
            ("Ben", "Why did you leave?"),
        ],
    ),
    Take("A002", [("Anna", REPEATED), ("Anna", "The winter was far too cold for the goats.")]),
    Take("B001", [("张三", "我们|把|农场|搬到|海湾。"), ("张三", "冬天|太|冷|了。")], "zh"),
    Take("C001", [("ليلى", "نقلنا المزرعة إلى الخليج."), ("ليلى", "كان الشتاء باردا جدا.")], "ar"),
)


@pytest.fixture
def cut(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save_otio(make_interview(*TAKES), Path("cut.otio"))


def export_text(cut):
    return export_file(cut, "cut.transcript.txt")[0].path.read_text("utf-8")


def select_from_text(cut, text):
    Path("edit.txt").write_text(text, "utf-8")
    return [(hit.clip, hit.text) for hit in read_paper_edit("edit.txt", cut)]


def get_heading(text, clip, index=0):
    return [line for line in text.splitlines() if f"({clip} at" in line][index]


def test_paragraphs_have_a_speaker_and_both_timecodes(cut):
    assert export_text(cut).split("\n\n")[1:5] == [
        "[01:00:01:00 – 01:00:12:23]  Anna  (A001 at 14:00:01:00)\n"
        + " ".join(text for _, text in TAKES[0].sentences[:3]),
        "[01:00:13:15 – 01:00:15:03]  Ben  (A001 at 14:00:13:15)\nWhy did you leave?",
        "[01:00:17:03 – 01:00:23:16]  Anna  (A002 at 14:00:01:00)\n"
        + " ".join(text for _, text in TAKES[1].sentences),
        "[01:00:25:16 – 01:00:29:19]  张三\u200e  (B001 at 14:00:01:00)\n我们把农场搬到海湾。冬天太冷了。",
    ]


@pytest.mark.parametrize("kind", ["docx", "txt"])
def test_a_transcript_can_be_given_as_a_script(cut, kind):
    invoke_cli("export", cut, "--format", kind)
    cues = [cue for cue in read_cues(Path(f"cut.transcript.{kind}")) if cue.text[0] != "["]
    assert [cue.speaker for cue in cues] == ["Anna", "Ben", "Anna", "张三", "ليلى"]
    assert (cues[1].text, cues[1].start) == ("Why did you leave?", 3613.6)


@pytest.mark.parametrize("language", SCRIPTS)
def test_random_edits_in_word_select_exactly_the_chosen_words(tmp_path, language):
    cut, document, output = (tmp_path / name for name in ("a.otio", "a.docx", "selects.otio"))
    for seed in range(3):
        generator = random.Random(f"{language}{seed}")
        root = make_interview(*make_random_takes(generator, language))
        words = list_played_words(root)
        document.unlink(missing_ok=True)
        export_file(save_otio(root, cut), document)
        indices = apply_random_edits(document, [text for *_, text in words], generator)
        write_paper_edit(document, cut, output)
        actual = list_played_words(otio.adapters.read_from_file(str(output)))
        assert actual == [words[index] for index in indices], seed


def find_uno_python():
    candidates = ["/usr/bin/python3", "/Applications/LibreOffice.app/Contents/Resources/python"]
    pythons = filter(shutil.which, candidates if shutil.which("soffice") else [])
    return next(
        (path for path in pythons if not run_subprocess(path, "-c", "import uno").returncode), None
    )


@pytest.mark.slow
def test_edits_in_libreoffice_select_exactly_the_chosen_passages(cut):
    if not (python := find_uno_python()):
        pytest.skip("needs LibreOffice Writer and its Python module, uno")
    export_file(cut, "cut.docx")
    cutting = [
        ["move", REPEATED, 1, ["We moved", 0]],
        ["delete", "I went to the, "],
        ["type", "Katherine", 0, "Catherine"],
        ["delete", "big "],
        ["strike", "Why did you leave?"],
        ["delete", "far too "],
        ["move", "冬天太冷了。", 0, ["我们", 0]],
        ["delete", "نقلنا المزرعة إلى الخليج."],
    ]
    highlighting = [
        ["highlight", text, index]
        for text, index in [
            ("Palm Bay", 0),
            ("I went to the", 0),
            (REPEATED, 1),
            ("农场搬到", 0),
            ("الشتاء باردا", 0),
        ]
    ]
    edits = {"cut": cutting, "tracked": [["track"], *cutting], "highlighted": highlighting}
    jobs = [
        {"input": "cut.docx", "output": f"{name}.edit.docx", "edits": edits[name]} for name in edits
    ]
    Path("jobs.json").write_text(json.dumps(jobs))
    script = Path(__file__).parents[1] / "helpers" / "libreoffice_editor.py"
    process = run_subprocess(python, "-I", script, "jobs.json", "profile")
    assert process.returncode == 0, process.stderr
    assert docx.Document("tracked.edit.docx").element.xpath("//w:del")
    words = list_played_words(make_interview(*TAKES))
    remaining = [*range(31, 37), 0, 1, 2, *range(4, 16), *range(20, 27), 37, 38, 39, *range(42, 46)]
    remaining += [*range(51, 55), *range(46, 51), *range(59, 63)]
    highlighted = [6, 7, *range(16, 20), *range(31, 37), 48, 49, 60, 61]
    for name, indices in {
        "cut": remaining,
        "tracked": remaining,
        "highlighted": highlighted,
    }.items():
        assert invoke_cli("selects", f"{name}.edit.docx", cut).exit_code == 0
        selects = otio.adapters.read_from_file(f"{name}.edit.selects.otio")
        assert list_played_words(selects) == [words[index] for index in indices], name


@pytest.mark.parametrize("name", ["selects.otio", "selects.xml"])
def test_selects_have_every_track_and_are_cut_in_the_pauses(cut, name):
    text = export_text(cut)
    Path("edit.txt").write_text(f"for the goats.\n{get_heading(text, 'A001')}\nbig farm")
    result = invoke_cli("selects", "edit.txt", cut, "-o", name, "--json", "hits.json")
    assert result.exit_code == 0, result.output
    is_xml = name.endswith("xml")
    selects = read_xml(Path(name).read_text()) if is_xml else otio.adapters.read_from_file(name)
    tracks = selects.find_children(otio.schema.Track)
    assert [[clip.name for clip in track] for track in tracks] == [["A002", "A001"]] * 2 + [
        ["music"] * 2
    ]
    ranges = [clip.source_range for clip in tracks[0]]
    # "big" starts at 2.21 s and "farm" ends at 2.91 s, each with a pause of 0.1 s.
    assert (ranges[1].start_time.to_timecode(), ranges[1].duration.value) == ("14:00:02:04", 20)
    assert ranges[0].end_time_exclusive().to_timecode() == "14:00:08:00"  # 0.5 s after "goats"
    hits = json.loads(Path("hits.json").read_text())
    assert [(hit["text"], hit["source_in"]) for hit in hits][1] == ("big farm", "14:00:02:05")


@pytest.mark.parametrize(
    ("typed", "expected", "warning"),
    [
        (
            "we Moved the big-farm to Palm Bay in 1984",
            ["We moved the big farm to Palm Bay in 1984."],
            "",
        ),
        ("Wee moved the bigfarm to Palmm", ["We moved the big farm to Palm"], ""),
        ("We moved a big farm", ["We moved the big farm"], 'correction of "the"'),
        ("Palm Bay in nineteen eighty-four.", None, "nineteen eighty-four"),
        ("We moved the big farm [pause here] to Palm", ["We moved the big farm to Palm"], ""),
        ("We moved the farm", ["We moved the", "farm"], ""),
        ("the harbour with Smith.", ["the harbour with Katherine."], "correction"),
        (
            "We moved the big farm\nCut to the drone shot of the boat",
            ["We moved the big farm"],
            "Cut to the drone",
        ),
        (
            "We moved the big farm\nMUSIC\nWhy did you leave?",
            ["We moved the big farm", "Why did you leave?"],
            "MUSIC",
        ),
    ],
)
def test_retyped_words_stay_and_notes_are_reported(cut, caplog, typed, expected, warning):
    passages = select_from_text(cut, f"{get_heading(export_text(cut), 'A001')}\n{typed}")
    assert [text for _, text in passages] == (expected or ["Palm Bay in 1984."])
    assert warning in caplog.text and bool(warning) == bool(caplog.text)


def test_a_repeated_sentence_in_plain_text_needs_a_heading_or_its_context(cut):
    text = export_text(cut)
    assert select_from_text(cut, f"{get_heading(text, 'A002')}\n{REPEATED}") == [("A002", REPEATED)]
    assert select_from_text(cut, f"{REPEATED} The winter")[0][0] == "A002"
    with pytest.raises(OtioVfaError, match=r"is spoken at 01:00:17:03 and at 01:00:05:15\. Type"):
        select_from_text(cut, f"Why did you leave?\n我们把农场\n{REPEATED}")
    assert select_from_text(cut, f"[01:00:05:15] {REPEATED}") == [("A001", REPEATED)]


@pytest.mark.parametrize("name", ["cut.docx", "cut.transcript.txt"])
def test_a_new_cut_is_followed_by_source_timecode(cut, caplog, name):
    export_file(cut, name)
    expected = [hit.text for hit in read_paper_edit(name, cut)]
    root = make_interview(*TAKES[::-1])
    for track in root.tracks:
        track.insert(0, make_gap(37))
    hits = read_paper_edit(name, save_otio(root, Path("new.otio")))
    assert "".join(hit.text for hit in hits).replace(" ", "") == "".join(expected).replace(" ", "")
    assert [hit.clip for hit in hits] == ["A001", "A002", "B001", "C001"]
    assert "timeline differs from the transcript" in caplog.text
    with pytest.raises(OtioVfaError, match="the timeline has no A002 at 14:00:01:00"):
        read_paper_edit(name, save_otio(make_interview(TAKES[0], *TAKES[2:]), Path("new.otio")))


@pytest.mark.parametrize("clip_name", ["A001", "Z009"])
def test_a_transcript_of_another_timeline_is_refused(cut, clip_name):
    other = make_interview(Take(clip_name, [("Anna", "We sold the shop in the spring.")]))
    export_file(cut, "cut.docx")
    with pytest.raises(OtioVfaError, match=r"cut\.docx: Most of its text is not in the timeline"):
        read_paper_edit("cut.docx", save_otio(other, Path("other.otio")))


def test_one_document_may_quote_several_timelines(cut):
    paths = [save_otio(make_interview(take), Path(f"{take.name}.otio")) for take in TAKES[:2]]
    headings = [get_heading(export_text(path), path.stem) for path in paths]
    text = f"{headings[1]}\n{REPEATED}\n{headings[0]}\n{REPEATED}"
    assert select_from_text(paths, text) == [("A002", REPEATED), ("A001", REPEATED)]


def test_a_freeze_frame_is_kept_and_a_reversed_clip_is_reported(cut, caplog):
    root = make_interview(*TAKES)
    for name, effect in [
        ("still", otio.schema.FreezeFrame()),
        ("back", otio.schema.LinearTimeWarp(time_scalar=-1)),
    ]:
        clip = otio.schema.Clip(name, source_range=make_time_range(7, 500), effects=[effect])
        root.tracks.append(otio.schema.Track(name, [clip]))
    Path("edit.txt").write_text("Why did you leave?")
    write_paper_edit("edit.txt", save_otio(root, cut), "selects.otio")
    (still,) = otio.adapters.read_from_file("selects.otio").video_tracks()[1]
    assert (still.source_range.start_time.value, still.effects[0].time_scalar) == (7, 0)
    assert "'back' is left out" in caplog.text


@pytest.mark.parametrize("name", ["cut.docx", "cut.transcript.txt"])
def test_an_export_replaces_only_an_unedited_transcript(cut, name):
    export_file(cut, name)
    export_file(cut, name)
    if name.endswith("docx"):
        document = docx.Document(name)
        document.paragraphs[2].runs[0].font.strike = True
        document.save(name)
    else:
        Path(name).write_text(Path(name).read_text("utf-8").replace("big ", ""), "utf-8")
    with pytest.raises(OtioVfaError, match="would be lost"):
        export_file(cut, name)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.docx", "text", "as a Word document"),
        ("a.odt", "", "Save it as .docx"),
        ("a.txt", "[note]", "No spoken text"),
    ],
)
def test_an_unusable_document_is_explained(cut, name, content, message):
    Path(name).write_text(content)
    with pytest.raises(OtioVfaError, match=message):
        read_paper_edit(name, cut)


def test_a_select_ends_at_an_edit_that_trims_its_last_word(cut):
    root = make_interview(*TAKES[:2])
    for track in root.tracks[:2]:
        track[0].source_range = make_time_range(SOURCE_START_FRAME, 376)  # "leave?" ends at 377.75
    Path("edit.txt").write_text("Why did you leave?")
    write_paper_edit("edit.txt", save_otio(root, cut), "selects.otio")
    (clip,) = otio.adapters.read_from_file("selects.otio").tracks[0]
    assert clip.source_range.end_time_exclusive().value == SOURCE_START_FRAME + 376


def test_words_under_a_cutaway_have_the_timecode_of_their_audio(cut):
    root = make_interview(TAKES[1])
    video_clip, audio_clip, _ = next(flatten_timeline(root)).clips
    result, time_map = read_result(video_clip)
    write_result(audio_clip, ClipResult("ok", spare=result.lines), time_map)
    video_clip.clip.name = "cutaway"
    assert "(A002 at 14:00:01:00)" in export_text(save_otio(root, cut))


def test_a_passage_pasted_into_the_title_is_selected(cut):
    document = docx.Document(export_file(cut, "cut.docx")[0].path)
    document.paragraphs[0]._p.append(document.paragraphs[4].runs[0]._r)
    document.save("cut.docx")
    assert read_paper_edit("cut.docx", cut)[0].text == "Why did you leave?"


def test_the_word_adapter_writes_files(cut):
    otio.adapters.write_to_file(otio.adapters.read_from_file(str(cut)), "a.docx", "vfa_docx")
    assert docx.Document("a.docx").paragraphs[4].text == "Why did you leave?"
