"""Slips and relinks reach the FCPXML that a timeline was read from."""

from fractions import Fraction
from itertools import pairwise
from random import Random

import opentimelineio as otio
import pytest

from otio_vfa import Settings
from otio_vfa.core.edit_list import TimeMap
from otio_vfa.core.interval import Interval
from otio_vfa.formats.fcpxml.reader import read_fcpxml
from otio_vfa.formats.fcpxml.writer import export_fcpxml
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.linker import relink_reference
from otio_vfa.timeline.slips import _copy_clip
from tests.helpers.fcpxml import make_compound, make_fcpxml

TIMES = 'name="Shot" start="100s" duration="8s"'
MULTICAM = """<media id="angles"><multicam format="hd">
<mc-angle angleID="1"><asset-clip ref="a" start="50s" duration="500s"/></mc-angle>
<mc-angle angleID="2"><asset-clip ref="poly" start="70s" duration="500s"/></mc-angle>
</multicam></media>"""
RESOURCES = MULTICAM + make_compound("compound", '<asset-clip ref="a" duration="500s"/>')
STRUCTURES = {
    "clip": f'<asset-clip ref="a" {TIMES}><adjust-volume amount="-3dB"/>'
    '<marker start="101s" value="Mine"/></asset-clip>',
    "split edit": f'<asset-clip ref="a" {TIMES} audioStart="101s" audioDuration="6s"/>',
    "connected": f'<asset-clip ref="mute" {TIMES}>'
    '<asset-clip ref="poly" lane="-1" offset="101s" start="30s" duration="6s"/></asset-clip>',
    "secondary storyline": f'<gap {TIMES}><spine lane="1" offset="101s">'
    '<asset-clip ref="a" start="30s" duration="6s"/></spine></gap>',
    "synchronized": f'<sync-clip {TIMES}><asset-clip ref="mute" start="10s" duration="500s">'
    '<asset-clip ref="poly" lane="-1" offset="12s" duration="400s"/></asset-clip></sync-clip>',
    "components": f'<clip {TIMES}><video ref="b" duration="9000s">'
    '<audio ref="b" lane="-1" duration="9000s" srcID="1"/>'
    '<audio ref="b" lane="-2" duration="9000s" srcID="2"/></video></clip>',
    "compound": f'<ref-clip ref="compound" {TIMES}/>',
    "multicam": f'<mc-clip ref="angles" {TIMES}><mc-source angleID="1" srcEnable="video"/>'
    '<mc-source angleID="2" srcEnable="audio"/></mc-clip>',
}


def list_played_media(root):
    """Return what each clip plays, in any order of tracks."""
    return sorted(
        (
            item.is_video,
            item.clip.media_reference.target_url,
            [round(float(time), 4) for time in item.time_map.span],
            [round(float(item.time_map.to_source_time(time)), 4) for time in item.time_map.span],
            list(item.clip.metadata["fcpxml"].get("channels", ())),
            [level.values for level in item.levels],
        )
        for item in next(flatten_timeline(root)).clips
        if item.is_enabled
    )


def move_audio(item, random):
    """Replace the clip of `item` with up to three slipped parts, which may be retimed."""
    track, (start, end) = item.clip.parent(), item.time_map.span
    cuts = sorted(random.sample(range(1, int(end - start)), random.randrange(3)))
    index = track.index(item.clip)
    parts = []
    for span in map(Interval._make, pairwise([start, *(start + cut for cut in cuts), end])):
        shift = Fraction(random.choice([-1, 1]) * random.randint(2, 100), 25)
        speed = random.choice([1, 1, Fraction(25, 24)])
        source_start = item.time_map.to_source_time(span.start) + shift
        parts.append(_copy_clip(item.clip, TimeMap(span, source_start, speed)))
    track[index : index + 1] = parts


def list_audio(root):
    return [item for item in next(flatten_timeline(root)).clips if not item.is_video]


@pytest.mark.parametrize("structure", STRUCTURES.values(), ids=STRUCTURES)
def test_the_document_plays_the_repaired_audio(structure):
    for seed in range(5):
        root = read_fcpxml(make_fcpxml(structure * 3, RESOURCES, start="3600s"))
        for item in list_audio(root):
            if (start := item.time_map.span.start) >= 8:  # other uses of a resource stay
                move_audio(item, Random(100 * seed + int(start)))
        root = otio.adapters.read_from_string(otio.adapters.write_to_string(root))
        (export,) = export_fcpxml(root, Settings())
        assert export.notes == ()
        assert list_played_media(read_fcpxml(export.text)) == list_played_media(root)
        assert export.text.count("Mine") == 3 * structure.count("Mine")


def test_a_move_that_the_document_cannot_hold_is_named_and_the_others_are_made():
    channels = "".join(f'<audio-channel-source srcCh="{number}"/>' for number in (1, 2))
    text = make_fcpxml(f'<asset-clip ref="b" {TIMES}>{channels}</asset-clip>' + STRUCTURES["clip"])
    root, expected = read_fcpxml(text), read_fcpxml(text)
    for timeline, starts in ((root, (0, 8)), (expected, (8,))):
        items_by_start = {item.time_map.span.start: item for item in list_audio(timeline)}
        for start in starts:
            move_audio(items_by_start[start], Random(0))
    (export,) = export_fcpxml(root, Settings())
    assert [note.split(" is not")[0] for note in export.notes] == [
        "The audio of 'Shot' at 00:00:00:00"
    ]
    assert list_played_media(read_fcpxml(export.text)) == list_played_media(expected)


def test_a_relinked_asset_has_its_new_url_and_no_bookmark(tmp_path):
    text = make_fcpxml(STRUCTURES["connected"]).replace(
        'poly.mov"/>', 'poly.mov"><bookmark>AAAA</bookmark></media-rep>'
    )
    clip = list_audio(root := read_fcpxml(text))[0].clip
    clip.media_reference = relink_reference(clip.media_reference, path := tmp_path / "a & b#.wav")
    (export,) = export_fcpxml(root, Settings())
    urls = [url for _, url, *_ in list_played_media(read_fcpxml(export.text))]
    assert (urls, "bookmark" in export.text) == ([path.as_uri(), "file:///Media/mute.mov"], False)
