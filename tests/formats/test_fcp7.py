"""Final Cut Pro 7 XML: reading it, updating it losslessly, and writing new documents."""

import re
from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import opentimelineio as otio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from otio_vfa import Settings, annotate_file
from otio_vfa.formats.fcp7.reader import read_xml
from otio_vfa.formats.timeline_exports import build_exports
from otio_vfa.timeline.channels import build_channel_metadata
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.linker import Linker
from otio_vfa.timeline.media_clips import build_edit_list
from otio_vfa.timeline.media_properties import store_media_properties
from otio_vfa.workflows.export import export_file
from tests.formats.test_exports import with_words
from tests.helpers.builders import (
    make_gap,
    make_time_range,
    make_timeline,
    write_audio_streams,
    write_video,
)

TICKS_PER_FRAME = 254_016_000_000 // 25
RATE = "<rate><timebase>25</timebase><ntsc>FALSE</ntsc></rate>"
FILE = f'<file id="f"><name>a.mov</name><pathurl>file://localhost/a.mov</pathurl>{RATE}</file>'
VFA_MARKER = re.compile(r"\s*<marker>\s*<comment>[^<]*\[otio-vfa]</comment>.*?</marker>", re.DOTALL)


def build_item(name, start, end, source_in, source_out, ticks=None, children='<file id="f"/>'):
    times = f"<start>{start}</start><end>{end}</end><in>{source_in}</in><out>{source_out}</out>"
    source_in, source_out = (TICKS_PER_FRAME * frame for frame in ticks or (source_in, source_out))
    times += f"<pproTicksIn>{source_in}</pproTicksIn><pproTicksOut>{source_out}</pproTicksOut>"
    return f'<clipitem id="{name}"><name>{name}</name>{times}{children}</clipitem>'


def build_dissolve(start, end):
    times = f"<start>{start}</start><end>{end}</end><alignment>center</alignment>"
    return f"<transitionitem>{times}<effect><name>Dissolve</name></effect></transitionitem>"


def build_link(name, clip_index):
    return f"<link><linkclipref>{name}</linkclipref><clipindex>{clip_index}</clipindex></link>"


def build_document(video_items, *channels):
    audio_tracks = "".join(
        f'<track currentExplodedTrackIndex="{index}" totalExplodedTrackCount="2">{items}</track>'
        for index, items in enumerate(channels)
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE xmeml>\n<xmeml version="4">'
        f'<sequence id="s"><name>Cut &amp; more&#13;</name>{RATE}<!-- kept --><media>'
        f"<video><track>{video_items}</track></video><audio>{audio_tracks}</audio></media>"
        "<marker><name>mine</name><in>3</in><out>-1</out></marker><uuid></uuid></sequence></xmeml>\n"
    )


def build_stereo_cut():
    """Return a document with one video clip over two stereo clips that crossfade."""

    def build_channel(side):
        links = '<file id="f"/>' + build_link("v", 1) + build_link("l1", 1) + build_link("r1", 1)
        second = build_item(
            f"{side}2", -1, 200, 295, 400, children='<file id="f"/>' + build_link("l2", 3)
        )
        return (
            build_item(f"{side}1", 0, -1, 10, 115, children=links)
            + build_dissolve(95, 105)
            + second
        )

    return build_document(
        build_item("v", 0, 200, 10, 210, children=FILE + build_link("l1", 1)),
        *map(build_channel, "lr"),
    )


def list_clip_timings(root, rate=25):
    """Return each clip's start frame, end frame, source frame and speed."""
    time_maps = (timeline_clip.time_map for timeline_clip in next(flatten_timeline(root)).clips)
    return [
        (
            rate * time_map.span.start,
            rate * time_map.span.end,
            rate * time_map.source_start,
            time_map.speed,
        )
        for time_map in time_maps
    ]


def export_xml(root):
    (export,) = build_exports(root, "premiere-xml", Settings())
    return export.text


def add_word_result(root):
    stored = with_words([("Hello", 1, 2)]).find_clips()[0]
    for clip in root.find_clips():
        clip.metadata["otio_vfa"] = stored.metadata["otio_vfa"]
    return root


def test_xml_round_trips_idempotently_with_only_markers_added():
    once = export_xml(add_word_result(read_xml(build_stereo_cut())))
    assert VFA_MARKER.findall(once)
    assert VFA_MARKER.sub("", once) == build_stereo_cut()
    assert export_xml(add_word_result(read_xml(once))) == once


def test_real_exports_round_trip_with_only_markers_added(shared, tmp_path):
    paths = list((shared / "samples").rglob("*.xml"))
    assert paths
    for path in paths:
        annotate_file(path, tmp_path / "a.otio")
        assert (tmp_path / "a.premiere.xml").read_text().strip() == path.read_text().strip()
        root = add_word_result(otio.adapters.read_from_file(str(tmp_path / "a.otio")))
        otio.adapters.write_to_file(root, str(tmp_path / "b.otio"))
        export_file(tmp_path / "b.otio", tmp_path / "b.xml")
        assert VFA_MARKER.findall(marked := (tmp_path / "b.xml").read_text())
        assert VFA_MARKER.sub("", marked).strip() == path.read_text().strip()


def test_a_real_crossfade_is_in_sync_with_its_video(shared):
    root = read_xml((shared / "samples/timelines/premiere_markers_nested.xml").read_text())
    times = {
        timeline_clip.clip.metadata["fcp_xml"]["@id"]: timeline_clip.time_map
        for timeline_clip in next(flatten_timeline(root)).clips
    }
    assert (times["clipitem-23"], times["clipitem-24"]) == (
        times["clipitem-11"],
        times["clipitem-12"],
    )


def test_overlapping_items_are_placed_by_their_ticks():
    audio_items = build_item("a", 0, 113, 10, 123, (10, 110)) + build_item(
        "b", 100, 212, 6, 118, (18, 118)
    )
    slipped_elsewhere = build_item("c", 300, 310, 5, 15, (0, 10))
    root = read_xml(
        build_document(build_item("v", 0, 9, 0, 9, children=FILE), audio_items + slipped_elsewhere)
    )
    assert list_clip_timings(root)[1:] == [(0, 100, 10, 1), (100, 200, 18, 1), (300, 310, 5, 1)]


@pytest.mark.parametrize(
    "malformed_item",
    [
        build_item(
            "odd",
            50,
            75,
            0,
            25,
            children=FILE.replace("25", "0").replace('"f"', '"g"') + RATE.replace("25", "0"),
        ),
        build_item("odd", 50, 75, 0, 25, children="<filter/><marker/>"),
        build_item("odd", -1, 75, 0, 25),
        build_item("odd", 50, 90, 0, 40),
        build_item(
            "a",
            50,
            75,
            "0",
            25,
            (0, 25),
            '<file id="g"><duration/><timecode><string/></timecode></file>',
        ),
        build_item("odd", 50, -1, 0, 25) + build_dissolve(65, 75),
    ],
)
def test_a_malformed_item_shifts_no_other_item(malformed_item):
    text = build_document(
        build_item("a", 0, 50, 0, 50, children=FILE)
        + malformed_item
        + build_item("b", 75, 100, 60, 85)
    )
    first, _, last = list_clip_timings(root := read_xml(text))
    assert (first, last) == ((0, 50, 0, 1), (75, 100, 60, 1))
    assert ElementTree.canonicalize(export_xml(root)) == ElementTree.canonicalize(text)


def test_repairs_are_carried_into_both_channels():
    root = read_xml(build_stereo_cut())
    track = root.tracks[1]
    track.insert(1, later := track[0].clone())
    track[0].source_range, later.source_range = make_time_range(0, 36), make_time_range(55, 60)
    later.effects.append(otio.schema.LinearTimeWarp(time_scalar=1.001))
    track.insert(0, make_gap(4))
    track[-1].source_range, track[-1].enabled = make_time_range(303, 100), False
    text = export_xml(root)
    assert list_clip_timings(read_xml(text)) == list_clip_timings(root)
    video, left, right = ElementTree.fromstring(text).iter("track")
    assert ElementTree.tostring(video, "unicode") in build_stereo_cut()
    tags = ("start", "end", "in", "out", "pproTicksIn", "pproTicksOut", "enabled")
    for channel in (left, right):
        assert [
            [element.findtext(tag) for tag in tags] for element in channel.iter("clipitem")
        ] == [
            ["4", "40", "0", "36", "0", str(36 * TICKS_PER_FRAME), None],
            [
                "40",
                "-1",
                "55",
                "120",
                str(55 * TICKS_PER_FRAME),
                str(120_065 * TICKS_PER_FRAME // 1000),
                None,
            ],
            [
                "-1",
                "200",
                "298",
                "403",
                str(298 * TICKS_PER_FRAME),
                str(403 * TICKS_PER_FRAME),
                "FALSE",
            ],
        ]
    links = [(element[0].text, element[1].text) for element in left[1].iter("link")]
    assert links == [(left[1].get("id"), "2"), (right[1].get("id"), "2")]
    assert left[3].findtext("link/clipindex") == "4"


def test_a_timeline_that_was_recut_is_written_as_a_new_document_with_a_note():
    root = read_xml(build_stereo_cut())
    root.tracks[0].insert(0, make_gap(10))
    (export,) = build_exports(root, "premiere-xml", Settings())
    assert "written anew" in export.notes[0]
    assert list_clip_timings(read_xml(export.text)) == list_clip_timings(root)


def make_clip(path, source_range, available=None):
    return otio.schema.Clip("a", otio.schema.ExternalReference(str(path), available), source_range)


def test_new_xml_has_links_both_channels_and_the_format(tmp_path):
    video_path = write_video(tmp_path / "a.mp4", [np.zeros((32, 48, 3), np.uint8)] * 10)
    silence = np.zeros(44_100)
    audio_path = write_audio_streams(
        tmp_path / "a.mov", ("mono", [silence]), ("stereo", [silence] * 2)
    )
    clips = [
        make_clip(video_path, make_time_range(0, 10)),
        make_clip(audio_path, make_time_range(9600, 19_200, 48_000)),
        make_clip(audio_path, make_time_range(0, 5)),
    ]
    channels = [{"Source Track ID": 1, "Source Channel ID": index} for index in (0, 1)]
    clips[0].metadata["Resolve_OTIO"] = {"Link Group ID": 7}
    clips[1].metadata["Resolve_OTIO"] = {"Link Group ID": 7, "Channels": channels}
    clips[2].metadata.update(build_channel_metadata([(0, 0)]))
    flat_timeline = next(
        flatten_timeline(root := add_word_result(make_timeline(V1=clips[:1], A1=clips[1:])))
    )
    store_media_properties(
        flat_timeline,
        build_edit_list(flat_timeline, linker := Linker(tmp_path), Settings())[0],
        linker,
    )
    sequence = ElementTree.fromstring(export_xml(root)).find(".//sequence")
    assert [sequence.findtext(f".//format/*/{side}") for side in ("width", "height")] == [
        "48",
        "32",
    ]
    items = list(sequence.iter("clipitem"))
    audio_fields = [
        (
            element.get("premiereChannelType"),
            element.findtext("sourcetrack/trackindex"),
            element.findtext("in"),
        )
        for element in items[1:]
    ]
    assert audio_fields == [("stereo", "2", "5"), ("mono", "1", "0"), ("stereo", "3", "5")]
    linked = [items[index].get("id") for index in (0, 1, 3)]
    assert [[element.text for element in clip_item.iter("linkclipref")] for clip_item in items] == [
        linked,
        linked,
        [],
        linked,
    ]
    clips[2].metadata.clear()  # without a mapping, a clip plays the channels of all streams
    items = ElementTree.fromstring(export_xml(root)).iterfind(".//audio//clipitem[in='0']")
    assert [element.findtext("sourcetrack/trackindex") for element in items] == ["1", "2", "3"]


@given(
    st.sampled_from([24, 25, Fraction(30000, 1001)]),
    st.sampled_from([15, 24, 100, 120, 48_000]),
    st.lists(
        st.tuples(
            st.integers(0, 2), st.integers(20, 99), st.integers(8, 99), st.sampled_from([1, 2])
        ),
        min_size=1,
        max_size=5,
    ),
    st.booleans(),
)
def test_new_xml_reads_back_as_the_same_cut(rate, media_rate, cuts, dissolves):
    items, available = [], make_time_range(0, 600 * media_rate, media_rate)
    for gap_frames, source_start, duration, speed in cuts:
        fade = [otio.opentime.RationalTime(frame_count, float(rate)) for frame_count in (1, 4)]
        items += [make_gap(gap_frames, rate)] if gap_frames else []
        items += [otio.schema.Transition("", "SMPTE_Dissolve", *fade)] if dissolves else []
        start = otio.opentime.RationalTime(source_start, float(rate)).rescaled_to(media_rate)
        items.append(
            make_clip(
                "/a.mov",
                otio.opentime.TimeRange(start, make_time_range(0, duration, rate).duration),
                available,
            )
        )
        items[-1].effects.append(otio.schema.LinearTimeWarp(time_scalar=speed))
    root = make_timeline(0, rate, V1=items)
    text = export_xml(root)
    assert np.array(list_clip_timings(read_xml(text), rate), float) == pytest.approx(
        np.array(list_clip_timings(root, rate), float), abs=1e-3
    )
    rates = {
        element.text
        for element in ElementTree.fromstring(text).iterfind(".//clipitem/rate/timebase")
    }
    assert rates == {str(round(rate))}
