"""The channels that each editor's metadata selects, on clips and on nests."""

import opentimelineio as otio
import pytest

from otio_vfa.core.errors import InputError, NoEvidenceError
from otio_vfa.timeline.channels import build_channel_metadata, read_played_channels
from tests.helpers.blank_media import (
    list_played_channels,
    make_clip,
    read_edit_list,
    write_blank_media,
)
from tests.helpers.builders import make_timeline
from tests.helpers.editor_metadata import make_nest, make_premiere_channels

ADAPTIVE_TRACK = {"Resolve_OTIO": {"Audio Type": "Adaptive 8"}}
STEREO, POLYPHONIC = [(0, 0), (0, 1)], [(0, channel) for channel in range(8)]
MONO_TRACKS = [(track, 0) for track in range(8)]


def make_xml_channels(index, channel_type=None):
    fields = {"sourcetrack": {"trackindex": str(index)}, "@premiereChannelType": channel_type}
    return {"fcp_xml": fields}


@pytest.mark.parametrize(
    ("metadata", "channel_counts", "expected"),
    [
        (build_channel_metadata([(2, 0)]), [8], [(0, 2)]),
        (build_channel_metadata(MONO_TRACKS), [8], POLYPHONIC),
        (build_channel_metadata(MONO_TRACKS), [1] * 8, MONO_TRACKS),
        (build_channel_metadata([(1, 0), (1, 1)]), [4], [(0, 2), (0, 3)]),
        (build_channel_metadata([(1, 0), (1, 1)]), [1] * 4, [(2, 0), (3, 0)]),
        (build_channel_metadata([*POLYPHONIC[:6], (1, 0), (1, 1)]), [8], POLYPHONIC),
        (make_premiere_channels([0] * 8 + [None] * 24), [8], POLYPHONIC),
        (make_premiere_channels([0] * 8 + [None] * 24), [1] * 8, MONO_TRACKS),
        (make_premiere_channels([0, 1] + [None] * 30), [2], STEREO),
        (make_premiere_channels([0, 0]), [2], [(0, 0)]),
        (make_premiere_channels([0], group=1), [2], [(0, 0)]),
        (make_premiere_channels([0], group=3), [1] * 8, [(3, 0)]),
        (make_premiere_channels([0], group=3), [8], [(0, 3)]),
        (make_premiere_channels([0, 1], group=1), [2, 2], [(1, 0), (1, 1)]),
        (make_xml_channels(3), [8], [(0, 2)]),
        (make_xml_channels(1), [8], []),
        ({"AAF": {"PhysicalTrackNumber": 3}}, [2, 2], [(1, 0)]),
        ({"AAF": {"PhysicalTrackNumber": 3}}, [1], []),
    ],
)
def test_clip_mappings(metadata, channel_counts, expected):
    assert read_played_channels(otio.schema.Clip(metadata=metadata), channel_counts) == expected


@pytest.mark.parametrize(
    "metadata",
    [build_channel_metadata([(8, 0)]), make_premiere_channels([9]), make_premiere_channels(["x"])],
)
def test_a_mapping_outside_the_file_is_an_error(metadata):
    with pytest.raises(InputError, match="does not fit its file"):
        read_played_channels(otio.schema.Clip(metadata=metadata), [8])


@pytest.mark.parametrize(
    ("nest_metadata", "track_metadata", "channels", "expected"),
    [
        (build_channel_metadata([(0, 5)]), ADAPTIVE_TRACK, POLYPHONIC, [(0, 5)]),
        (build_channel_metadata(STEREO), ADAPTIVE_TRACK, POLYPHONIC, STEREO),
        (build_channel_metadata(STEREO), {}, POLYPHONIC[:6], POLYPHONIC[:6]),
        (build_channel_metadata([(0, 1)]), {}, [(0, 4)], [(0, 4)]),
        (make_premiere_channels([1]), {}, [(0, 4), (0, 5)], [(0, 5)]),
        (make_xml_channels(2, "mono"), {}, STEREO, [(0, 1)]),
        (build_channel_metadata([(0, 2)]), ADAPTIVE_TRACK, STEREO, None),
    ],
)
def test_a_nest_selects_among_the_channels_of_its_clips(
    nest_metadata, track_metadata, channels, expected
):
    clip = otio.schema.Clip(metadata=build_channel_metadata(channels))
    track = otio.schema.Track("A1", [clip], kind="Audio", metadata=track_metadata)
    nest = make_nest("nest", [track], 0, 10, nest_metadata)
    if expected:
        assert read_played_channels(nest[0][0], [8]) == expected
    else:
        with pytest.raises(NoEvidenceError, match="so it is silent"):
            read_played_channels(nest[0][0], [8])


def test_a_clip_mixes_the_streams_that_it_maps(tmp_path):
    path = write_blank_media(tmp_path / "a.mov", 10, [1] * 8)
    root = make_timeline(A1=[make_clip(path, 0, 10, **build_channel_metadata(MONO_TRACKS[2:5]))])
    (clip,) = read_edit_list(root, tmp_path)[0].audio_clips
    assert list_played_channels(clip) == MONO_TRACKS[2:5]
