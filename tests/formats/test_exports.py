"""Known words land on the right record frame in every format, read back by other parsers."""

import csv
import json
import re
from fractions import Fraction
from itertools import pairwise
from xml.etree import ElementTree

import opentimelineio as otio
import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid

from otio_vfa import Settings
from otio_vfa.formats.registry import FORMATS
from otio_vfa.formats.timeline_exports import build_exports
from otio_vfa.workflows.inputs import DEFAULT_SETTINGS, open_input
from tests.helpers.builders import (
    FIRST_LINE,
    SECOND_LINE,
    Shot,
    export_texts,
    get_clip_metadata,
    invoke_cli,
    make_gap,
    make_time_range,
    make_timeline,
    save_otio,
)
from tests.helpers.paths import GOLDEN_DIRECTORY

HOUR = 90_000
FILM, NTSC = Fraction(24000, 1001), Fraction(30000, 1001)


@pytest.fixture(scope="module")
def cut(footage):
    """24 fps media with timecode in a 25 fps timeline: trimmed, in a trimmed nest, and retimed.

    Gives the directory of exports, and the true timeline frame of each word.
    """
    (directory := footage / "cut").mkdir()
    first = Shot.render(directory / "a.mov", FIRST_LINE, 24, margin=1, timecode="02:00:00:00")
    second = Shot.render(directory / "b.mov", SECOND_LINE, 24, margin=1, timecode="03:00:00:00")

    def build_items(kind):
        texts = [{"transcript": shot.text} if kind == "Audio" else {} for shot in (first, second)]
        nested, slow = (
            first.clip(origin_frame=2 * 86_400, **texts[0]),
            second.clip(origin_frame=3 * 86_400, **texts[1]),
        )
        nested.source_range, slow.source_range = (
            make_time_range(2 * HOUR + 10, 95),
            make_time_range(3 * HOUR + 15, 110),
        )
        slow.effects.append(otio.schema.LinearTimeWarp(time_scalar=0.8))
        inner = otio.schema.Track(children=[make_gap(12), nested], kind=kind)
        return [make_gap(7), otio.schema.Stack("nest", [inner], make_time_range(16, 90)), slow]

    path = save_otio(
        make_timeline(HOUR, V1=build_items("Video"), A1=build_items("Audio")),
        directory / "cut.otio",
    )
    options = [argument for kind in FORMATS for argument in ("--export", kind)]
    done = invoke_cli(
        "annotate",
        path,
        "-o",
        directory / "out.otio",
        "--markers",
        "words",
        "--word-times",
        *options,
    )
    assert done.exit_code == 0, done.output
    assert "holds only markers" in done.output
    expected = [(word.text, 7 + 12 - 16 - 10 + 25 * word.start) for word in first.words]
    return directory, expected + [
        (word.text, 97 + (25 * word.start - 15) / 0.8) for word in second.words
    ]


def parse_frame(timecode, rate=25):
    return otio.opentime.from_timecode(timecode, float(rate)).value


def from_timeline(root):
    markers = [(m.name, m.marked_range.start_time.value) for m in root.tracks.markers]
    for clip in root.find_clips():
        markers += [
            (
                m.name,
                clip.transformed_time(m.marked_range.start_time, root.tracks).value_rescaled_to(25),
            )
            for m in clip.markers
        ]
    return sorted(markers, key=lambda pair: pair[1])


def from_edl(path):
    track = otio.adapters.read_from_file(str(path), rate=25).tracks[0]
    return [
        (
            re.search(r"\|M:(.*) \|D", clip.metadata["cmx_3600"]["comments"][0])[1],
            clip.source_range.start_time.value - HOUR,
        )
        for clip in track.find_clips()
    ]


def from_vtt(path):
    words = []
    for start, body in re.findall(r"(\S+) --> \S+\n(.*?)\n(?:\n|$)", path.read_text(), re.DOTALL):
        for stamp, text in re.findall(r"(?:<([\d:.]+)>)?([^\s<]+)", re.sub("<v .*?>", "", body)):
            words.append((text, otio.opentime.from_time_string(stamp or start, 25).value))
    assert len(pysubs2.load(path)) == 2
    return words


def from_json(path):
    clips = json.loads(path.read_text())["clips"]
    return [(word["text"], 25 * word["start"]) for clip in clips for word in clip["words"]]


READERS = {
    "otio": lambda path: from_timeline(otio.adapters.read_from_file(str(path))),
    "premiere-xml": lambda path: from_timeline(otio.adapters.read_from_file(str(path))),
    "resolve-edl": from_edl,
    "avid": lambda path: [
        (row[4].split()[0], parse_frame(row[1]) - HOUR)
        for row in csv.reader(path.read_text().splitlines(), delimiter="\t")
    ],
    "fcpxml": lambda path: [
        (marker.get("value"), 25 * Fraction(marker.get("start")[:-1]) - HOUR)
        for marker in ElementTree.parse(path).iter("marker")
    ],
    "kdenlive": lambda path: [
        (guide["comment"].split()[0], guide["pos"]) for guide in json.loads(path.read_text())
    ],
    "srt": lambda path: [(cue.plaintext, cue.start / 40) for cue in pysubs2.load(path)],
    "vtt": from_vtt,
    "textgrid": lambda path: [
        (word.label, 25 * word.start)
        for word in textgrid.openTextgrid(str(path), False).getTier("words").entries
    ],
    "json": from_json,
}


@pytest.mark.parametrize("kind", READERS)
def test_words_land_on_their_record_frames(cut, kind):
    directory, expected = cut
    actual = READERS[kind](directory / f"out{FORMATS[kind].suffix}")
    assert [text for text, _ in actual] == [text for text, _ in expected]
    frames = [float(frame) for _, frame in actual]
    assert frames == pytest.approx(
        [frame for _, frame in expected], abs=2
    )  # the aligner's own error
    assert frames == pytest.approx(
        [frame for _, frame in from_json(directory / "out.json")], abs=0.51
    )


def test_each_source_file_gets_a_premiere_transcript_in_its_own_time(cut):
    directory, expected = cut
    # Each file's words, and the inverse of its clip's trim and speed, in frames.
    sources = {"a": (expected[:10], 7, 1), "b": (expected[10:], 15 - 97 * 0.8, 0.8)}
    for name, (expected_words, shift, scale) in sources.items():
        transcript = json.loads((directory / f"out.transcript-{name}.mov.json").read_text())
        words = [word for segment in transcript["segments"] for word in segment["words"]]
        assert [word["text"] for word in words] == [text for text, _ in expected_words]
        assert [25 * word["start"] for word in words] == pytest.approx(
            [shift + scale * frame for _, frame in expected_words], abs=2
        )


def test_the_cue_sheet_has_each_line_with_its_score(cut):
    directory, expected = cut
    rows = list(csv.DictReader((directory / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["Track"], row["Text"], int(row["Score"]) > 50) for row in rows] == [
        ("A1", FIRST_LINE, True),
        ("A1", SECOND_LINE, True),
    ]
    assert [parse_frame(row["In"]) - HOUR for row in rows] == pytest.approx(
        [expected[0][1], expected[10][1]], abs=1.5
    )


def test_export_needs_no_media_and_places_markers_for_each_editor(cut, tmp_path):
    text = (cut[0] / "out.otio").read_text().replace(".mov", ".gone")
    (tmp_path / "a.otio").write_text(text)
    for editor in ("kdenlive", "premiere", "avid", "finalcut"):
        assert (
            invoke_cli(
                "export", tmp_path / "a.otio", "--for", editor, "--markers", "words,phones,sync"
            ).exit_code
            == 0
        )
    options = ("--for", "kdenlive", "--format", "otio", "--markers", "words,phones")
    invoke_cli("export", tmp_path / "a.otio", *options)
    guides = otio.adapters.read_from_file(str(tmp_path / "a.kdenlive.otio"))
    frames = [marker.marked_range.start_time.value for marker in guides.tracks.markers]
    assert len(set(frames)) == len(frames) > 40
    assert not any(clip.markers for clip in guides.find_clips())
    markers = list(ElementTree.parse(tmp_path / "a.premiere.xml").iter("marker"))
    assert {"Maybe", "/m/"} <= {marker.findtext("name") for marker in markers}
    assert all(marker.findtext("comment").endswith("[otio-vfa]") for marker in markers)
    assert "4294741314" in {marker.findtext("pproColor") for marker in markers}
    colours = {row.split("\t")[3] for row in (tmp_path / "a.avid.txt").read_text().splitlines()}
    assert colours <= {"red", "green", "blue", "cyan", "yellow"}
    assert "holds no results" in invoke_cli("export", cut[0] / "cut.otio", "--format", "srt").output


def test_markers_that_came_back_through_xml_are_replaced(cut, tmp_path):
    invoke_cli(
        "annotate",
        cut[0] / "out.premiere.xml",
        "-o",
        tmp_path / "a.otio",
        "--transcript",
        cut[0] / "out.vtt",
        "--markers",
        "lines",
    )
    names = [
        name for name, _ in from_timeline(otio.adapters.read_from_file(str(tmp_path / "a.otio")))
    ]
    assert "Maybe we should move the big..." in names
    assert "Maybe" not in names


def with_words(words, start=0, rate=25, lead=0, name="a"):
    """A timeline that holds (text, start, end) words as stored results, `lead` frames in."""
    fields = {
        "format": 1,
        "status": "ok",
        "clock": {"zero": "0", "scale": "1"},
        "words": [
            {
                "text": text,
                "confidence": 1,
                "evidence": "audio",
                "phones": [{"ipa": "a", "start": a, "end": b}],
            }
            for text, a, b in words
        ],
        "lines": [{"language": "en", "match": 1, "word_count": len(words), "speaker": name}],
        "sync": [],
    }
    clip = otio.schema.Clip(
        name,
        otio.schema.ExternalReference("/a b.mov"),
        make_time_range(0, 2000, rate),
        {"otio_vfa": fields},
    )
    root = make_timeline(start, rate, V1=[make_gap(lead, rate), clip])
    root.name = name
    return root


@given(
    st.sampled_from(
        [(FILM, 86_400, False), (NTSC, 108_000, False), (NTSC, 107_892, True), (NTSC, 0, True)]
    ),
    st.integers(0, 3 * 3600 * 30),
    st.integers(0, 1500),
)
def test_no_drift_over_three_hours(kind, lead, frame):
    rate, start, drop_frame = kind
    time = round(float(frame / rate), 4)
    root = with_words([("word", time, time + 0.3)], start, round(float(rate), 2), lead)
    settings = Settings(drop_frame=None if start else drop_frame)

    def export_text(kind):
        return export_texts(root, kind, settings)[0]

    edges = [otio.opentime.RationalTime(start + lead + frame + n, float(rate)) for n in (0, 1)]
    first, end = (otio.opentime.to_timecode(edge, float(rate), drop_frame) for edge in edges)
    assert f"FCM: {'' if drop_frame else 'NON-'}DROP FRAME\n" in export_text("resolve-edl")
    assert f" {first} {end} {first} {end} " in export_text("resolve-edl")
    assert export_text("avid").split("\t")[1] == first
    marker = ElementTree.fromstring(export_text("fcpxml")).find(".//marker")
    assert Fraction(marker.get("start")[:-1]) * rate == start + lead + frame
    assert pysubs2.SSAFile.from_string(export_text("srt"))[0].start == pytest.approx(
        1000 * (lead + frame) / rate, abs=0.51
    )


def test_the_start_is_the_timelines_own_unless_overruled():
    root = with_words([("word", 1, 2)])
    assert "\t00:00:01:00\t" in export_texts(root, "avid", Settings())[0]
    assert "\t10:00:01:00\t" in export_texts(root, "avid", Settings(start="10:00:00:00"))[0]


@given(
    st.lists(st.tuples(st.floats(0, 1.5), st.floats(0.005, 0.6)), min_size=1, max_size=30),
    st.floats(-3, 3),
    st.booleans(),
)
def test_subtitles_are_ordered_readable_and_never_negative(rhythm, offset, word_times):
    words, time = [], 0
    for pause, length in rhythm:
        words.append(("syllable", time + pause, time := time + pause + length))
    settings = Settings(offset=offset, word_times=word_times)
    (export,) = build_exports(with_words(words), "srt", settings)
    text = export.text
    cues = pysubs2.SSAFile.from_string(text, "srt")
    assert not re.search(r"-\d", text)
    assert all(cue.end - cue.start >= 40 for cue in cues)
    assert all(before.end <= after.start for before, after in pairwise(cues))
    assert all(
        len(rows := cue.plaintext.split("\n")) <= 2 and max(map(len, rows)) <= 46 for cue in cues
    )
    assert offset < 0 or text.count("syllable") == len(words)


def test_users_text_stays_text():
    hostile = '=1+1|M:x\t<b>&"\n002 --> {\\an8}\x07'
    root = with_words([(hostile, 1, 2)], name=hostile)

    def export_text(kind):
        return export_texts(root, kind, Settings())[0]

    assert (
        export_text("resolve-edl").count("|"),
        len(export_text("resolve-edl").splitlines()),
    ) == (3, 6)
    assert export_text("avid").count("\t") == 5
    assert not ElementTree.fromstring(export_text("fcpxml")).findall(".//b")
    assert (
        ElementTree.fromstring(export_text("premiere-xml"))
        .findtext(".//marker/name")
        .startswith("=1+1")
    )
    assert (
        export_text("srt").count("-->"),
        "<b>" in export_text("srt"),
        "{\\" in export_text("srt"),
    ) == (
        1,
        False,
        False,
    )
    assert (export_text("vtt").count("-->"), "&lt;b&gt;" in export_text("vtt")) == (1, True)
    assert not any(
        cell.startswith("=") for row in csv.reader(export_text("csv").splitlines()) for cell in row
    )


def test_xml_keeps_repeated_disabled_untrimmed_nested_and_sampled_clips(shot):
    hidden, whole, audio = shot.clip(), shot.clip(), shot.clip()
    hidden.enabled, whole.source_range, audio.source_range = (
        False,
        None,
        make_time_range(0, 96_000, 48_000),
    )
    inner = otio.schema.Track(children=[shot.clip()])
    root = make_timeline(V1=[shot.clip(), shot.clip(), hidden, whole, inner], A1=[audio])
    (text,) = export_texts(root, "premiere-xml", Settings())
    video_items, audio_items, _ = ElementTree.fromstring(text).findall(
        "project/children/sequence/media/*/track"
    )
    build_items = video_items.findall("clipitem")
    assert [int(item.findtext("start")) for item in build_items] == [
        n * shot.frame_count for n in range(5)
    ]
    assert [item.findtext("enabled") for item in build_items[:3]] == ["TRUE", "TRUE", "FALSE"]
    assert audio_items.findtext("clipitem/end") == "50"


def test_a_timeline_stored_at_format_1_opens_whole():
    root = open_input(GOLDEN_DIRECTORY / "format-1.otio", DEFAULT_SETTINGS, is_annotated=True).root
    (clip,) = json.loads(export_texts(root, "json", Settings())[0])["clips"]
    old = get_clip_metadata(root)[0]
    assert clip["words"] == old["words"]
    for line, old_line in zip(clip["lines"], old["lines"], strict=True):
        assert line.items() > old_line.items()  # IDs are added
    for line in (line for track in clip["sync"] for line in track["lines"]):
        assert line.pop("cue_ids") == [clip["lines"][0]["cue_id"]]
        del line["line_id"]
    assert [track | {"faults": []} for track in old["sync"]] == clip["sync"]


def test_resolve_is_never_sent_xml(cut):
    assert invoke_cli("export", cut[0] / "out.otio", "--for", "resolve").output.endswith(
        "out.resolve.otio.\n"
    )


def test_aaf_is_not_offered_since_it_drops_markers(cut, tmp_path):
    done = invoke_cli("export", cut[0] / "out.otio", "-o", tmp_path / "a.aaf")
    assert done.exit_code == 1
    assert ".txt" in done.output
