"""Reading what plays in FCPXML, and returning the document with markers."""

import re
from fractions import Fraction
from xml.etree import ElementTree

import opentimelineio as otio
import pytest

from otio_vfa import OtioVfaError, Settings, annotate_file
from otio_vfa.formats.fcpxml.reader import read_fcpxml
from otio_vfa.formats.timeline_exports import build_exports
from otio_vfa.formats.timeline_files import find_input_files
from otio_vfa.timeline.channels import read_channel_mapping
from otio_vfa.timeline.framing import Compositing, classify_compositing
from otio_vfa.workflows.inputs import open_input
from tests.formats.test_premiere import make_line, store_results
from tests.helpers.builders import FIRST_LINE, invoke_cli, make_gap
from tests.helpers.fcpxml import flatten_fcpxml, make_compound, make_fcpxml

MULTICAM = """<media id="mc"><multicam format="hd" tcStart="100s">
<mc-angle angleID="A"><gap offset="100s" duration="2s"/>
<asset-clip ref="a" offset="102s" duration="60s"/></mc-angle>
<mc-angle angleID="B"><asset-clip ref="b" offset="100s" start="30s" duration="60s"/></mc-angle>
<mc-angle angleID="R"><asset-clip ref="poly" offset="100s" start="500s" duration="60s"/></mc-angle>
</multicam></media>"""


def list_clips(flat, is_video):
    """Return (track, name, start, end, source start) for each clip that can be analysed."""
    return [
        (clip.track_name, clip.clip.name, *clip.time_map.span, clip.time_map.source_start)
        for clip in flat.clips
        if clip.is_video == is_video and not clip.skip_reason
    ]


def list_channels(flat, channel_counts=(4,)):
    """Return the channels of each track that is heard."""
    return {
        clip.track_name: read_channel_mapping(clip.clip, channel_counts)
        for clip in flat.clips
        if not clip.is_video and not clip.skip_reason
    }


def test_connected_clips_and_storylines_are_stacked_by_lane_and_outlast_their_anchor():
    flat = flatten_fcpxml(
        """<gap offset="3600s" start="7s" duration="2s">
            <asset-clip ref="mute" name="over" lane="2" offset="8s" start="50s" duration="5s"/>
        </gap>
        <asset-clip ref="a" offset="3602s" start="20s" duration="4s" enabled="0">
            <asset-clip ref="mute" name="under" lane="-1" offset="20s" duration="1s"/>
            <spine lane="1" offset="21s">
                <asset-clip ref="mute" name="first" offset="0s" start="9s" duration="2s"/>
                <gap offset="2s" duration="1s"/>
                <title ref="title" name="title" offset="3s" start="3600s" duration="1s"/>
            </spine>
        </asset-clip>""",
        start="3600s",
    )
    assert list_clips(flat, True) == [
        ("V1", "under", 2, 3, 0),
        ("V3", "first", 3, 5, 9),
        ("V3", "title", 6, 7, 3600),
        ("V4", "over", 1, 6, 50),
    ]
    assert [clip.track_name for clip in flat.clips if not clip.is_enabled] == ["V2", "dialogue-1"]
    assert (flat.editor, flat.timebase.format_timecode(0)) == ("finalcut", "01:00:00:00")


def test_a_compound_clip_trims_its_content_and_stays_under_higher_lanes():
    content = """<asset-clip ref="a" offset="10s" start="40s" duration="9s">
        <asset-clip ref="mute" name="inner" lane="5" offset="41s" duration="9s"/></asset-clip>"""
    flat = flatten_fcpxml(
        """<ref-clip ref="c" start="12s" duration="3s" srcEnable="video">
        <asset-clip ref="mute" name="outer" lane="1" offset="12s" duration="4s"/></ref-clip>""",
        make_compound("c", content, "10s"),
    )
    expected = [("V1", "a", 0, 3, 42), ("V2", "inner", 0, 3, 1), ("V3", "outer", 0, 4, 0)]
    assert (list_clips(flat, True), list_clips(flat, False)) == (expected, [])


def test_only_the_active_angles_and_the_first_audition_play():
    flat = flatten_fcpxml(
        """<mc-clip ref="mc" start="105s" duration="2s">
            <mc-source angleID="A" srcEnable="video"/><mc-source angleID="B" srcEnable="none"/>
            <mc-source angleID="R" srcEnable="audio"/>
        </mc-clip>
        <mc-clip ref="mc" start="107s" duration="2s"><mc-source angleID="B"/></mc-clip>
        <audition offset="4s">
            <asset-clip ref="mute" name="chosen" start="3s" duration="1s"/>
            <asset-clip ref="a" duration="8s"/>
        </audition>""",
        MULTICAM,
    )
    assert list_clips(flat, True) == [
        ("V1", "a", 0, 2, 3),
        ("V1", "b", 2, 4, 37),
        ("V1", "chosen", 4, 5, 3),
    ]
    assert list_clips(flat, False) == [
        ("dialogue-1", "poly", 0, 2, 505),
        ("dialogue-1", "b", 2, 4, 37),
    ]


def test_a_split_edit_and_a_transition_move_no_video():
    flat = flatten_fcpxml(
        """<asset-clip ref="a" offset="0s" duration="4s"/>
        <transition offset="3s" duration="3s"/>
        <asset-clip ref="b" offset="4s" start="10s" duration="4s" audioStart="9s" audioDuration="7s"/>"""
    )
    assert list_clips(flat, True) == [("V1", "a", 0, 4, 0), ("V1", "b", 4, 8, 10)]
    assert list_clips(flat, False) == [
        ("dialogue-1", "a", 0, 4, 0),
        ("dialogue-1 (2)", "b", 3, 10, 9),
    ]
    (transition,) = flat.root_item.find_children(otio.schema.Transition)
    assert (transition.in_offset.value, transition.out_offset.value) == (25, 50)


def test_channel_components_give_tracks_by_role():
    flat = flatten_fcpxml(
        """<asset-clip ref="poly" start="10s" duration="10s">
        <audio-channel-source srcCh="1, 2" role="music.Score"/>
        <audio-channel-source srcCh="3" role="dialogue.Boom" active="0"/>
        <audio-channel-source srcCh="4" role="dialogue.Lav" start="11s" duration="8s">
            <mute start="13s" duration="2s"/>
        </audio-channel-source></asset-clip>"""
    )
    assert list_channels(flat) == {"Lav": [(0, 3)], "Score": [(0, 0), (0, 1)]}
    assert list_clips(flat, False)[:2] == [("Lav", "poly", 1, 3, 11), ("Lav", "poly", 5, 9, 15)]


@pytest.mark.parametrize(
    "spine",
    [
        '<asset-clip ref="b" duration="1s"><audio-channel-source srcCh="3"/></asset-clip>',
        '<audio ref="b" duration="1s" srcID="3" srcCh="1"/>',
        """<clip duration="1s"><audio ref="b" duration="1s" srcCh="1">
        <audio ref="b" lane="-1" duration="1s" srcID="3" srcCh="1"/></audio>
        <audio-channel-source srcCh="1" enabled="0"/><audio-channel-source srcCh="3"/></clip>""",
    ],
)
def test_channels_count_through_the_streams_of_a_camera_file(spine):
    assert list_channels(flatten_fcpxml(spine), (1, 1, 1, 1)) == {"dialogue-1": [(2, 0)]}


def test_a_synchronized_clip_selects_the_roles_of_each_source():
    flat = flatten_fcpxml(
        """<sync-clip start="5s" duration="2s">
        <asset-clip ref="a" duration="60s">
            <asset-clip ref="poly" lane="-1" offset="1s" start="200s" duration="90s"/>
        </asset-clip>
        <sync-source sourceID="storyline"><audio-role-source role="dialogue" active="0"/></sync-source>
        <sync-source sourceID="connected">
            <audio-role-source role="dialogue.dialogue-1" active="0"/>
            <audio-role-source role="dialogue.dialogue-3"><adjust-volume amount="-96dB"/></audio-role-source>
            <audio-role-source role="dialogue.dialogue-4" enabled="0"/>
        </sync-source></sync-clip>"""
    )
    assert list_clips(flat, False) == [("dialogue-2", "poly", 0, 2, 204)]
    assert list_channels(flat) == {"dialogue-2": [(0, 1)]}


def test_level_keyframes_are_in_the_clips_local_time():
    keyframes = "".join(
        f'<keyframe time="{time}s" value="{level}dB"/>'
        for time, level in [(12, 0), (13, -96), (15, -96), (16, 0)]
    )
    flat = flatten_fcpxml(
        f"""<gap duration="1s"/><asset-clip ref="poly" start="10s" duration="9s"><adjust-volume>
        <param name="amount"><keyframeAnimation>{keyframes}</keyframeAnimation></param>
        </adjust-volume></asset-clip>"""
    )
    assert flat.clips[0].find_intervals_below(0.001) == [(4, 6)]


@pytest.mark.parametrize(
    ("adjustments", "expected"),
    [
        ('<adjust-transform scale="1.2 1.2" position="-5 1"/>', Compositing.OPAQUE),
        ('<adjust-transform scale="0.5 0.5"/>', Compositing.SHARED),
        ('<adjust-transform scale="0.5 0.5" enabled="0"/>', Compositing.OPAQUE),
        ('<adjust-conform type="none"/><adjust-transform scale="0.5 0.5"/>', Compositing.OPAQUE),
        ('<adjust-transform position="88 0"/>', Compositing.SHARED),
        ('<adjust-transform position="50 0"/>', Compositing.OPAQUE),
        ('<adjust-crop mode="trim"><trim-rect left="88"/></adjust-crop>', Compositing.SHARED),
        ('<adjust-crop mode="trim"><trim-rect left="50"/></adjust-crop>', Compositing.OPAQUE),
        ('<adjust-crop mode="crop"><trim-rect left="88"/></adjust-crop>', Compositing.OPAQUE),
        ('<adjust-blend amount="0.1"/>', Compositing.TRANSLUCENT),
        ('<adjust-blend mode="10 (Screen)"/>', Compositing.TRANSLUCENT),
    ],
)
def test_adjustments_decide_whether_a_clip_hides_lower_lanes(adjustments, expected):
    flat = flatten_fcpxml(f'<asset-clip ref="mute" duration="1s">{adjustments}</asset-clip>')
    assert classify_compositing(flat.clips[0], None) is expected


def test_only_the_constant_forward_parts_of_a_retime_are_analysed():
    points = """<timept time="0s" value="0s"/><timept time="4s" value="8s" inTime="1s" outTime="1s"/>
    <timept time="8s" value="10s"/><timept time="9s" value="10s"/><timept time="11s" value="6s"/>"""
    flat = flatten_fcpxml(
        f'<asset-clip ref="mute" start="1s" duration="10s"><timeMap>{points}</timeMap></asset-clip>'
    )
    assert list_clips(flat, True) == [
        ("V1", "mute", 0, 2, 2),
        ("V1", "mute", 4, 7, Fraction(17, 2)),
    ]
    reasons = [
        re.search("ramp|freeze|reverse", clip.skip_reason)[0]
        for clip in flat.clips
        if clip.skip_reason
    ]
    assert reasons == ["ramp", "ramp", "freeze", "reverse"]


def build_nested_compounds(depth, use_count):
    uses = (
        '<asset-clip ref="a" duration="1s"/>',
        *(f'<ref-clip ref="c{level}" duration="1s"/>' for level in range(depth)),
    )
    resources = "".join(
        make_compound(f"c{level}", uses[level] * use_count) for level in range(depth)
    )
    return make_fcpxml(uses[-1], resources)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (make_fcpxml("").replace("fcpxml>", 'fcpxml [<!ENTITY a "b">]>', 1), "entities"),
        (build_nested_compounds(30, 4), "100,000 clips"),
        (build_nested_compounds(70, 1), "more than 64 deep"),
        (make_fcpxml("", make_compound("c", '<ref-clip ref="c" duration="1s"/>')), "64 deep"),
        (
            make_fcpxml('<asset-clip ref="x" name="Take" duration="1s"/>'),
            "'Take' refers to no resource",
        ),
        (
            make_fcpxml('<asset-clip ref="a" name="Take" duration="1/0s"/>'),
            "duration of the asset-clip 'Take'",
        ),
        (make_fcpxml('<mc-clip ref="mc" duration="1s"/>', MULTICAM), "active angle"),
        (make_fcpxml("")[:-30], "cannot be read"),
        ("<fcpxml/>", "no project"),
    ],
    ids=range(9),
)
def test_an_invalid_document_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "a.fcpxml").write_text(text)
    with pytest.raises(OtioVfaError, match=message):
        open_input(tmp_path / "a.fcpxml", Settings())


def remove_signed_markers(text):
    return re.sub(r"\s*<marker [^>]*\[otio-vfa\][^>]*/>", "", text)


def test_the_document_comes_back_with_only_markers_changed():
    spine = """
    <asset-clip ref="a" offset="0s" start="10s" duration="4s" name="Q &amp; A">
        <!-- a comment -->
        <marker start="11s" value="Mine" note="é" completed="0"/>
        <marker start="12s" value="Old" note="Old [otio-vfa]"/>
        <audio-channel-source srcCh="1"/>
        <filter-video ref="effect"/>
    </asset-clip>
    """
    root = store_results(read_fcpxml(text := make_fcpxml(spine)), [make_line('<b> & "c"', 11)])
    assert (root.tracks.markers[0].name, root.tracks.markers[0].color) == ("Mine", "RED")
    (export,) = build_exports(root, "fcpxml", Settings())
    assert (remove_signed_markers(export.text), export.notes) == (remove_signed_markers(text), ())
    children = ElementTree.fromstring(export.text).find(".//spine/asset-clip")
    assert [child.get("value", child.tag) for child in children] == [
        "Mine",
        '<b> & "c"',
        "audio-channel-source",
        "filter-video",
    ]

    root.audio_tracks()[0].append(otio.schema.Clip("Added", None, make_gap(2).source_range))
    assert "Make the same moves" in build_exports(root, "fcpxml", Settings())[0].notes[0]
    root.video_tracks()[0].insert(0, make_gap(2))
    (export,) = build_exports(root, "fcpxml", Settings())
    assert ("asset-clip" in export.text, "empty project" in export.notes[0]) == (False, True)


def test_a_bundle_is_annotated_and_its_markers_are_on_its_clips(shot, tmp_path):
    (bundle := tmp_path / "My cut.fcpxmld").mkdir()
    (bundle / "my take.mov").symlink_to(shot.path)
    (tmp_path / "script.txt").write_text(FIRST_LINE)
    asset = f"""<asset id="take" start="0s" duration="{shot.frame_count}/25s" hasVideo="1" hasAudio="1">
    <media-rep src="./my%20take.mov"/></asset>"""
    spine = f'<gap duration="2s"/><asset-clip ref="take" start="1/5s" duration="{shot.frame_count - 5}/25s"/>'
    (bundle / "Info.fcpxml").write_text(make_fcpxml(spine, asset, start="3600s"))
    assert find_input_files(tmp_path) == find_input_files(bundle) == [bundle]
    options = "--transcript", tmp_path / "script.txt", "--markers", "words"
    done = invoke_cli("annotate", bundle, *options)
    assert done.exit_code == 0, done.output
    returned = ElementTree.parse(tmp_path / "My cut.annotated.markers.fcpxml")
    assert (
        returned.find(".//asset[@id='take']/media-rep").get("src")
        == "My%20cut.fcpxmld/my%20take.mov"
    )
    starts = {
        marker.get("value"): float(Fraction(marker.get("start")[:-1]))
        for marker in returned.iterfind(".//asset-clip/marker")
    }
    assert starts == pytest.approx({word.text: word.start for word in shot.words}, abs=0.08)
    with pytest.raises(OtioVfaError, match="would replace the input"):
        annotate_file(bundle, bundle / "Info.fcpxml")


def test_real_exports_come_back_unchanged_and_have_final_cuts_marker_times(shared):
    marker_timecodes = {}
    for path in (shared / "samples" / "timelines").glob("*.fcpxml"):
        opened = open_input(path, Settings())
        (export,) = build_exports(opened.root, "fcpxml", Settings())
        assert export.text.strip() == path.read_text("utf-8").strip(), path.name
        flat = opened.flat_timelines[0]
        marker_timecodes[path.stem] = [
            flat.timebase.format_timecode(round(marker.marked_range.start_time.value))
            for marker in flat.root_item.markers
        ]
    assert marker_timecodes["fcp_24_with_25_media"] == ["01:00:10:01", "01:02:09:17", "01:02:28:18"]
