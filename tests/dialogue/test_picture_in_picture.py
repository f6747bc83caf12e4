"""Video clips that share the frame: a picture-in-picture, or a split screen."""

import opentimelineio as otio
import pytest

from otio_vfa.formats.fcp7.reader import read_xml
from otio_vfa.timeline.framing import is_picture_in_picture
from tests.helpers.builders import annotate_to_metadata, make_timeline
from tests.helpers.editor_metadata import make_resolve_effect
from tests.helpers.synthetic_features import FakeFeatureExtractor, make_timed_words

FIRST_WORDS = make_timed_words("Maybe we should move the big farm away by Friday.", start=1)
SECOND_WORDS = make_timed_words("My brother promised to bring a map from Palm Bay.", start=6)
UNRELATED_WORDS = make_timed_words(
    "Those children always shout when the tide comes in, as the old fisherman said.", 1
)


def check_visibility(main, inset):
    extractor = FakeFeatureExtractor()
    extractor.record("audio", [*FIRST_WORDS, *SECOND_WORDS])
    extractor.record("main", faces=main)
    extractor.record("inset", faces=inset)
    clips = [
        extractor.clip("V1", "main", 0, 0, 11),
        extractor.clip("V2", "inset", 0, 0, 11, is_opaque=False, is_picture_in_picture=True),
        extractor.clip("A1", "audio", 0, 0, 11),
    ]
    (track,) = extractor.check(clips)
    return track.verdict, [line.view for line in track.lines]


@pytest.mark.parametrize(
    ("main", "inset"),
    [
        ([FIRST_WORDS + SECOND_WORDS], []),
        ([FIRST_WORDS + SECOND_WORDS], [UNRELATED_WORDS]),
        ([FIRST_WORDS], [SECOND_WORDS]),
    ],
    ids=["no face in the other", "unrelated speech in the other", "taking turns"],
)
def test_sync_is_scored_in_whichever_clip_shows_the_speaker(main, inset):
    assert (
        check_visibility(main, inset)
        == check_visibility(inset, main)
        == ("pass", ["on screen"] * 2)
    )


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"transformationZoomX": 0.3, "transformationZoomY": 0.3}, True),
        ({"transformationZoomX": 0.3, "transformationZoomY": 0.3, "enabled": False}, False),
        ({"transformationZoomX": [0.3, 1.0], "transformationZoomY": [0.3, 1.0]}, False),
        ({"transformationZoomX": 1.4, "transformationZoomY": 1.4}, False),
        ({"cropLeft": 0.25, "cropRight": 0.25}, True),
        ({"cropTop": 0.13, "cropBottom": 0.13}, False),
        ({"cropLeft": "wide", "transformationZoomX": None}, False),
    ],
)
def test_resolve_effects_mark_a_standalone_or_nested_clip_as_picture_in_picture(values, expected):
    nested = otio.schema.Clip()
    stack = otio.schema.Stack(children=[nested], effects=[make_resolve_effect(**values)])
    standalone = otio.schema.Clip(effects=[make_resolve_effect(**values)])
    assert is_picture_in_picture(standalone) is is_picture_in_picture(stack[0]) is expected


@pytest.mark.parametrize(
    ("width", "effect", "name", "value", "expected"),
    [
        (1920, "basic", "scale", 50, True),
        (3840, "basic", "scale", 50, False),
        (3840, "basic", "scale", 20, True),
        (640, "basic", "scale", 100, False),
        (1920, "crop", "left", 50, True),
    ],
)
def test_an_xml_scale_is_relative_to_the_source_resolution(width, effect, name, value, expected):
    format_size = "<samplecharacteristics><width>{}</width></samplecharacteristics>".format
    rate = "<rate><timebase>25</timebase></rate>"
    root = read_xml(
        f"<xmeml><sequence><name>cut</name>{rate}<media><video><format>{format_size(1920)}</format><track>"
        f"<clipitem id='a'><name>a</name>{rate}<start>0</start><end>9</end><in>0</in><out>9</out>"
        f"<file id='f'><name>a.mov</name><media><video>{format_size(width)}</video></media></file>"
        f"<filter><effect><name>Motion</name><effectid>{effect}</effectid><parameter>"
        f"<parameterid>{name}</parameterid><value>{value}</value></parameter></effect></filter>"
        "</clipitem></track></video></media></sequence></xmeml>"
    )
    assert [is_picture_in_picture(clip) for clip in root.find_clips()] == [expected]


def test_the_score_is_stored_on_the_clip_that_shows_the_speaker(shot, other_shot):
    for main, inset, speaker_index in (shot, other_shot, 0), (other_shot, shot, 1):
        inset_clip = inset.clip()
        inset_clip.effects.append(
            make_resolve_effect(transformationZoomX=0.4, transformationZoomY=0.4)
        )
        clip_results = annotate_to_metadata(
            make_timeline(V1=[main.clip()], V2=[inset_clip], A1=[shot.clip(transcript=shot.text)])
        )
        assert clip_results[speaker_index]["sync"][0]["score"] > 60
        assert not clip_results[1 - speaker_index].get("sync")
