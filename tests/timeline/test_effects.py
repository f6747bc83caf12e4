"""Levels, opacity, composite modes, keys and framing, in each editor's form."""

from fractions import Fraction

import numpy as np
import opentimelineio as otio
import pytest

from otio_vfa.formats.cmx3600 import read_edl
from otio_vfa.formats.fcp7.reader import read_xml
from otio_vfa.timeline.effects import Curve, Property, build_effect
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.linker import Linker
from tests.helpers.blank_media import (
    list_visible_shots,
    make_clip,
    read_edit_list,
    write_blank_media,
)
from tests.helpers.builders import make_gap, make_time_range, make_timeline
from tests.helpers.editor_metadata import (
    PREMIERE_SEQUENCE,
    make_aaf_effect,
    make_nest,
    make_premiere_effect,
    make_resolve_effect,
)

VOLUME, OPACITY, MOTION = "Internal Volume Stereo", "AE.ADBE Opacity", "AE.ADBE Motion"
START_FRAME = 90_000  # the media's timecode


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("effects")
    for name, width in {"main": 16, "upper": 16, "matte": 16, "uhd": 3840}.items():
        write_blank_media(directory / f"{name}.mov", 100, [1], "01:00:00:00", width=width)
    return directory


def make_shot(name, *effects):
    """Return a clip of frames 20 to 70 of its file."""
    available_range = make_time_range(START_FRAME, 100)
    return make_clip(f"{name}.mov", START_FRAME + 20, 50, name, available_range, effects)


def make_xml(kind, content):
    rate = "<rate><timebase>25</timebase></rate>"
    return read_xml(
        f"<xmeml><sequence><name>cut</name>{rate}<media><{kind}><track><clipitem id='a'>"
        f"<name>a</name>{rate}<start>5</start><end>55</end><in>20</in><out>70</out>"
        f"<file id='f'><name>upper.mov</name><pathurl>upper.mov</pathurl>{rate}"
        f"<duration>100</duration><timecode>{rate}<frame>{START_FRAME}</frame></timecode></file>"
        f"{content}</clipitem></track></{kind}></media></sequence></xmeml>"
    )


def make_xml_filter(effect, parameter, content, enabled="TRUE"):
    return (
        f"<filter><enabled>{enabled}</enabled><effect><name>x</name><effectid>{effect}</effectid>"
        f"<parameter><parameterid>{parameter}</parameterid>{content}</parameter></effect></filter>"
    )


def read_muted_frames(root, directory):
    """Return the muted intervals of the only audio clip in source frames, or None if it is skipped."""
    edit_list, errors = read_edit_list(root, directory)
    assert all("muted" in str(error) for error in errors.values())
    for clip in edit_list.audio_clips:
        return [(start * 25, end * 25) for start, end in clip.source.muted_intervals]
    return None


@pytest.mark.parametrize(
    ("effect", "expected"),
    [
        (make_resolve_effect(volume=-100), None),
        (make_resolve_effect(volume=-100, enabled=False), []),
        (make_resolve_effect(volume=-30), []),
        (make_resolve_effect(volume={8: 0, 10: -100, 20: -100, 22: 0}), [(30, 40)]),
        (make_resolve_effect(volume={-20: 0, -10: -100}), None),
        (make_resolve_effect(volume="loud"), []),
        (make_resolve_effect(volume=float("nan")), []),
        (make_premiere_effect(VOLUME, {0: False, 1: 0.0}), None),
        (make_premiere_effect(VOLUME, {0: True, 1: 0.178}), None),
        (make_premiere_effect(VOLUME, {0: False, 1: 0.0005}), []),
        (make_premiere_effect(VOLUME, {0: [], 1: []}), []),
        (make_premiere_effect(VOLUME, {1: [(58, 0.178), (60, 0)]}), [(60, 70)]),
        (make_premiere_effect(VOLUME, {1: [(90_030, 0), (90_032, 0.178)]}), [(20, 30)]),
        (make_aaf_effect("Audio Gain", Amplitude="0/536870912"), None),
        (make_aaf_effect("Audio Gain", Amplitude="1/2"), []),
        (
            make_aaf_effect("Audio Gain", Amplitude={"keyframe_values": [[0.4, 1], [0.5, 0]]}),
            [(45, 70)],
        ),
        (build_effect(Property.GAIN, Curve((0, 1), (Fraction(1), Fraction(2)))), [(20, 45)]),
    ],
)
def test_levels_mute_a_clip_or_part_of_it(directory, effect, expected):
    root = make_timeline(A1=[make_gap(7), make_shot("main", effect.clone())])
    assert read_muted_frames(root, directory) == expected


@pytest.mark.parametrize(
    ("content", "enabled", "expected"),
    [
        ("<value>0</value>", "TRUE", None),
        ("<value>0</value>", "FALSE", []),
        ("<value>0.7</value>", "TRUE", []),
        (
            "<value>0</value><keyframe><when>50</when><value>1</value></keyframe>"
            "<keyframe><when>52</when><value>0</value></keyframe>",
            "TRUE",
            [(52, 70)],
        ),
    ],
)
def test_xml_levels(directory, content, enabled, expected):
    root = make_xml("audio", make_xml_filter("audiolevels", "level", content, enabled))
    assert read_muted_frames(root, directory) == expected


@pytest.mark.parametrize(("levels", "expected"), [((-99, -99), None), ((-99, 0), [])])
def test_edl_levels(directory, levels, expected):
    text = (
        "001 AX A C 01:00:01:00 01:00:02:00 00:00:00:00 00:00:01:00\n* FROM CLIP NAME: main.mov\n"
    )
    text += "".join(f"* AUDIO LEVEL AT 01:00:01:00 IS {db}.00 DB  (REEL AX A1)\n" for db in levels)
    assert read_muted_frames(read_edl(text, 25, Linker(directory)), directory) == expected


def test_a_track_fader_or_another_tracks_solo_mutes_a_clip(directory):
    root = make_timeline(A1=[make_shot("main")], A2=[make_shot("upper")], A3=[make_shot("matte")])
    root.tracks[0].effects.append(make_premiere_effect("AudioFader", {0: 0.0, 1: []}))
    assert [clip.name for clip in read_edit_list(root, directory)[0].audio_clips] == [
        "upper",
        "matte",
    ]
    root.tracks[2].metadata["Resolve_OTIO"] = {"SoloOn": True}
    assert [clip.name for clip in read_edit_list(root, directory)[0].audio_clips] == ["matte"]


@pytest.mark.parametrize("seed", range(20))
def test_random_keyframes_on_a_clip_and_its_nest_mute_the_frames_that_interpolation_does(seed):
    random = np.random.default_rng(seed)
    clip_frames, nest_frames = np.sort(random.permuted([range(-10, 60)] * 2, axis=1)[:, :6])
    clip_levels, nest_levels = random.choice([-100, 0], (2, 6))
    gap, trim, speed = *map(int, random.integers(0, 10, 2)), int(random.choice([1, 2]))
    clip = make_shot(
        "main",
        make_resolve_effect(volume=dict(zip(clip_frames, clip_levels.tolist(), strict=True))),
    )
    track = otio.schema.Track("A1", [make_gap(gap), clip], kind="Audio")
    nest = make_nest("nest", [track], trim, 20, {})
    nest.effects.append(
        make_resolve_effect(volume=dict(zip(nest_frames, nest_levels.tolist(), strict=True)))
    )
    nest.effects.append(otio.schema.LinearTimeWarp(time_scalar=speed))
    (flat_clip,) = next(flatten_timeline(make_timeline(A1=[make_gap(3), nest]))).clips
    intervals = flat_clip.find_intervals_below(0.001)
    for frame in np.arange(0.25, 20, 0.5):
        clip_frame = trim + frame * speed - gap
        level = min(
            np.interp(frame, nest_frames, nest_levels),
            np.interp(clip_frame, clip_frames, clip_levels),
        )
        is_muted = any(start <= (frame + 3) / 25 < end for start, end in intervals)
        assert is_muted == (level == -100 and clip_frame >= 0)


@pytest.mark.parametrize(
    ("name", "effect", "expected"),
    [
        ("upper", make_resolve_effect(opacity=100), "opaque"),
        ("upper", make_resolve_effect(opacity=70), "shared"),
        ("upper", make_resolve_effect(opacity=10), "translucent"),
        ("upper", make_resolve_effect(opacity=0), "skipped"),
        ("upper", make_resolve_effect(composite_mode=5), "translucent"),
        ("upper", make_resolve_effect(transformationPan=0.5), "shared"),
        ("upper", make_resolve_effect(transformationPan=[-0.9, 0.9]), "opaque"),
        ("upper", make_premiere_effect(OPACITY, {1: 100.0, 2: 18, 3: 0}), "opaque"),
        ("upper", make_premiere_effect(OPACITY, {1: 10.0, 2: 18}), "translucent"),
        ("upper", make_premiere_effect(OPACITY, {1: 100.0, 2: 22}), "translucent"),
        ("upper", make_premiere_effect(MOTION, {2: 25.0, 3: 100.0, 4: True}), "shared"),
        ("upper", make_premiere_effect(MOTION, {2: 100.0, 3: 40.0, 4: True}), "opaque"),
        ("upper", make_premiere_effect(MOTION, {2: 100.0, 3: 40.0, 4: False}), "shared"),
        ("upper", make_premiere_effect(MOTION, {2: [(20, 25.0), (60, 100.0)]}), "opaque"),
        ("upper", make_premiere_effect(MOTION, {8: 25.0, 10: 25.0}), "shared"),
        ("upper", make_premiere_effect(MOTION, {1: {"X": 1.0, "Y": 0.5}}), "shared"),
        ("upper", make_premiere_effect("AE.ADBE AECrop", {4: 50.0}), "shared"),
        ("uhd", make_premiere_effect(MOTION, {2: 50.0}), "opaque"),
        ("uhd", make_premiere_effect(MOTION, {2: 20.0}), "shared"),
        ("upper", make_aaf_effect("DVE", AFX_FG_KEY_OPACITY_U="20/1"), "translucent"),
    ],
)
def test_an_upper_clip_hides_the_lower_one_only_if_it_is_opaque(directory, name, effect, expected):
    root = make_timeline(V1=[make_shot("main")], V2=[make_shot(name, effect.clone())])
    root.tracks.metadata["PremierePro_OTIO"] = PREMIERE_SEQUENCE
    edit_list, errors = read_edit_list(root, directory)
    assert list_visible_shots(edit_list) == [(0, name if expected == "opaque" else "main")]
    assert edit_list.video_clips[-1].is_picture_in_picture == (expected == "shared")
    assert bool(errors) == (expected == "skipped")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("<compositemode>normal</compositemode>", True),
        ("<compositemode>screen</compositemode>", False),
        (make_xml_filter("opacity", "opacity", "<value>10</value>"), False),
        (
            make_xml_filter("basic", "center", "<value><horiz>0.5</horiz><vert>0</vert></value>"),
            False,
        ),
    ],
)
def test_xml_compositing(directory, content, expected):
    (clip,) = read_edit_list(make_xml("video", content), directory)[0].video_clips
    assert clip.is_opaque == expected


@pytest.mark.parametrize("name", ["upper", "offline"])
def test_opacity_keyframes_expose_the_lower_clip_for_part_of_the_time(directory, name):
    effect = make_resolve_effect(opacity={10: 0, 11: 100, 29: 100, 30: 0})
    root = make_timeline(V1=[make_shot("main")], V2=[make_shot(name, effect)])
    upper_shots = [(10, name)] if name == "upper" else []
    expected = [(0, "main"), *upper_shots, (30, "main")]
    assert list_visible_shots(read_edit_list(root, directory)[0]) == expected


@pytest.mark.parametrize(
    ("fill_effects", "matte_effects"),
    [
        ([make_premiere_effect("AE.ADBE Legacy Key Track Matte", {})], []),
        ([], [make_aaf_effect("MatteKey_2")]),
    ],
)
def test_neither_the_fill_nor_the_matte_of_a_key_hides_the_background(
    directory, fill_effects, matte_effects
):
    root = make_timeline(
        V1=[make_shot("main")],
        V2=[make_shot("upper", *fill_effects)],
        V3=[make_shot("matte", *matte_effects)],
    )
    assert list_visible_shots(read_edit_list(root, directory)[0]) == [(0, "main")]
