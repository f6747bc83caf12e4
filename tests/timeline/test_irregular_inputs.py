"""Building edit lists from timelines and media with irregular rates, streams and timecodes."""

from fractions import Fraction

import av
import numpy as np
import pytest

from otio_vfa import annotate_file
from otio_vfa.formats.timeline_files import read_timeline
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.linker import Linker
from otio_vfa.timeline.metadata import read_timeline_results
from tests.helpers.blank_media import make_clip, read_edit_list
from tests.helpers.builders import make_gap, make_time_range, make_timeline, write_audio_streams

BLACK = np.zeros((32, 48, 3), np.uint8)
SILENCE = np.zeros(44_100)


def read_flattened(path):
    return next(flatten_timeline(read_timeline(path, Linker(path.parent))))


@pytest.mark.parametrize("timecode", ["10:23:45;12", "00:59:58:00", "00:59:56:12", "00:00:00;00"])
def test_media_keeps_its_drop_frame_mode_and_start_timecode(tmp_path, timecode):
    with av.open(str(path := tmp_path / "a.mov"), "w") as media:
        media.metadata["timecode"] = timecode
        stream = media.add_stream("mpeg4", Fraction(30000, 1001), width=48, height=32)
        for _ in range(5):
            media.mux(stream.encode(av.VideoFrame.from_ndarray(BLACK, "rgb24")))
        media.mux(stream.encode())
    assert read_flattened(path).timebase.format_timecode(0) == timecode


def test_an_undecodable_stream_gets_no_track(tmp_path):
    path = write_audio_streams(tmp_path / "a.mov", ("mono", [SILENCE]), ("stereo", [SILENCE] * 2))
    path.write_bytes(path.read_bytes().replace(b"sowt", b"apac", 1))
    assert [timeline_clip.track_name for timeline_clip in read_flattened(path).clips] == ["A1"]
    for root in (read_timeline(path, Linker(tmp_path)), make_timeline(A1=[make_clip(path, 0, 10)])):
        assert [
            audio_clip.source.stream for audio_clip in read_edit_list(root, tmp_path)[0].audio_clips
        ] == [1]


@pytest.mark.parametrize(
    ("index", "channel_type", "expected_mapping"),
    [
        (1, "stereo", (0, (0, 1))),
        (3, "stereo", (1, (0, 1))),
        (4, "mono", (1, (1,))),
        (3, None, (1, (0, 1))),
    ],
)
def test_xml_track_indices_count_channels_across_streams(
    tmp_path, index, channel_type, expected_mapping
):
    path = write_audio_streams(tmp_path / "a.mov", *[("stereo", [SILENCE] * 2)] * 2)
    xml = {"sourcetrack": {"trackindex": str(index)}, "@premiereChannelType": channel_type}
    (audio_clip,) = read_edit_list(
        make_timeline(A1=[make_clip(path, 0, 10, fcp_xml=xml)]), tmp_path
    )[0].audio_clips
    assert (audio_clip.source.stream, audio_clip.source.channels) == expected_mapping


def test_a_zero_rate_fails_only_the_affected_clips(tmp_path):
    path = write_audio_streams(tmp_path / "a.wav", ("mono", [SILENCE]))
    empty, endless = make_clip(path, 0, 0), make_clip(path, 0, 0, "endless")
    empty.source_range, endless.source_range = make_time_range(0, 0, 0), make_time_range(0, 9, 0)
    root = make_timeline(
        A1=[
            make_clip(path, 5, 10, available_range=make_time_range(0, 50, 0)),
            empty,
            make_clip(path, 0, 10),
        ],
        A2=[endless, make_clip(path, 0, 10)],
    )
    edit_list, errors = read_edit_list(root, tmp_path)
    assert [
        (25 * audio_clip.span.start, 25 * audio_clip.source.start)
        for audio_clip in edit_list.audio_clips
    ] == [(0, 5), (10, 0)]
    assert list(errors) == [1, 3, 4]
    assert "follows 'endless'" in str(errors[4])


def test_a_through_edit_is_not_a_cut():
    parts = [
        make_clip("a", 0, 25),
        make_clip("a", 25, 25),
        make_clip("a", 60, 25),
        make_clip("b", 85, 25),
    ]
    root = make_timeline(V1=[*parts, make_gap(25), make_clip("b", 135, 25)])
    assert read_timeline_results(next(flatten_timeline(root))).cuts == (0, 2, 3, 4, 5, 6)


def test_aaf_tracks_are_named_as_in_the_editor(shared, tmp_path):
    for aaf_path in (shared / "samples" / "timelines").glob("*.aaf"):
        tracks = annotate_file(aaf_path, tmp_path / "a.otio").timeline.tracks
        assert tracks[0].name == "V1"
        assert all(track.name[0] == track.kind[0] for track in tracks)
