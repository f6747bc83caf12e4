"""The timeline that `match` writes, in both of its formats."""

import struct
from fractions import Fraction
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import numpy as np
import pytest

from otio_vfa import OtioVfaError, Settings, match
from otio_vfa.core.interval import Interval
from otio_vfa.formats.output_files import write_outputs
from otio_vfa.formats.timeline_files import read_timeline
from otio_vfa.media.encoding import encode_media
from otio_vfa.media.recorder_metadata import read_recorder_metadata
from otio_vfa.media.wav import AudioBuffer, write_wav
from otio_vfa.repair.match.options import MatchOptions
from otio_vfa.repair.match.results import Match, Placement
from otio_vfa.repair.match.speaker_cut import CutShot
from otio_vfa.repair.match.takes import group_takes
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.media_clips import build_edit_list
from otio_vfa.timeline.source_files import plan_timeline_output, read_source_file
from otio_vfa.timeline.synced_timeline import SyncedTimelineBuilder
from otio_vfa.workflows.inputs import create_linker

RATE, SAMPLE_RATE = Fraction(25), 8000
SUFFIXES = pytest.mark.parametrize("suffix", [".otio", ".xml"])


@pytest.fixture(scope="module")
def cameras(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("camera") / name for name in ("A.mov", "B.mov")]
    for path in paths:
        encode_media(path, "mov", [np.zeros((16, 32, 3), np.uint8)] * 100)
    return list(map(read_source_file, paths))


def write_recording(path, seconds, channel_count=1, ixml=None):
    samples = np.zeros((round(seconds * SAMPLE_RATE), channel_count), np.float32)
    write_wav(
        path, AudioBuffer(samples, SAMPLE_RATE, f"{channel_count}c", "pcm_s16le"), Fraction(0)
    )
    if ixml is not None:
        chunk = b"iXML" + struct.pack("<I", len(ixml)) + ixml + b"\0" * (len(ixml) % 2)
        body = path.read_bytes()[8:] + chunk
        path.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    return read_source_file(path)


def format_ixml(names):
    """The inputs are not the channels, and the list is not in channel order."""
    tracks = "".join(
        f"<TRACK><CHANNEL_INDEX>{2 * index + 3}</CHANNEL_INDEX><INTERLEAVE_INDEX>{index + 1}"
        f"</INTERLEAVE_INDEX><NAME>{escape(name)}</NAME></TRACK>"
        for index, name in reversed(list(enumerate(names)))
    )
    return f"<BWFXML><TRACK_LIST>{tracks}</TRACK_LIST></BWFXML>\0\0".encode()


def write_and_read(output, placements_by_camera, recordings, cut=None):
    """Return the edit list that another command reads from the synced timeline `output`."""
    matches = {
        camera: Match(camera.path, (placement,))
        for camera, placement in placements_by_camera.items()
    }
    builder = SyncedTimelineBuilder(RATE, output.suffix == ".xml", {})
    for take in group_takes(matches, recordings, RATE, MatchOptions()):
        builder.append_take(take, matches, cut)
    write_outputs(builder.build_timeline("synced"), plan_timeline_output(output), Settings())
    linker = create_linker(output.parent, Settings())
    [flat] = flatten_timeline(read_timeline(output, linker))
    return build_edit_list(flat, linker, Settings())[0], flat


@SUFFIXES
@pytest.mark.parametrize(
    ("channel_count", "names", "expected_names"),
    [
        (4, None, ["A1", "A2", "A3", "A4"]),
        (2, ["Boom", "Lav"], ["Boom", "Lav"]),
        (3, ["Mix", "", 'Zoë <& "Jo">'], ["Mix", "A2", 'Zoë <& "Jo">']),
        (10, ["Lav"] * 10, ["Lav"] * 10),
    ],
)
def test_each_channel_has_a_named_track(
    tmp_path, cameras, suffix, channel_count, names, expected_names
):
    file = write_recording(tmp_path / "poly.wav", 6, channel_count, names and format_ixml(names))
    placements = {cameras[0]: Placement(file.path, 1)}
    edit, _ = write_and_read(tmp_path / f"synced{suffix}", placements, [(file,)])
    if suffix == ".xml":
        tracks = ElementTree.parse(tmp_path / "synced.xml").iterfind(".//audio/track")
        assert [track.get("MZ.TrackName") for track in tracks] == expected_names
    else:
        assert [clip.track_name for clip in edit.audio_clips] == expected_names
    assert edit.audio_clips[0].name == (f"poly.wav ({names[0]})" if names else "poly.wav")
    assert [(clip.source.stream, clip.source.channels) for clip in edit.audio_clips] == [
        (0, (channel,)) for channel in range(channel_count)
    ]


@pytest.mark.parametrize("ixml", [b"", b"\xff\xfe junk", b"<BWFXML/>", b"<BWFXML><TRACK_LIST><TR"])
def test_malformed_ixml_gives_no_names(tmp_path, ixml):
    file = write_recording(tmp_path / "poly.wav", 1, 3, ixml)
    assert (file.channel_counts, read_recorder_metadata(file.path).channel_names) == ((3,), {})


@SUFFIXES
@pytest.mark.parametrize(("first_seconds", "speed"), [(3.019, 1), (2.97, 1), (3.01, 1.01)])
def test_consecutive_files_play_without_a_gap(tmp_path, cameras, suffix, first_seconds, speed):
    files = (
        write_recording(tmp_path / "1.wav", first_seconds),
        write_recording(tmp_path / "2.wav", 3),
    )
    placements = {cameras[0]: Placement(files[0].path, 1, speed)}
    edit, _ = write_and_read(tmp_path / f"synced{suffix}", placements, [files])
    first, second = edit.audio_clips
    assert first.track_path == second.track_path
    boundaries = [*first.span, *second.span]
    assert boundaries == pytest.approx([0, first.span.end, first.span.end, 4], abs=1e-4)
    source_times = first.time_map.to_source_time(first.span.end), second.time_map.source_start
    assert source_times == pytest.approx((first_seconds, 0), abs=1e-4)
    assert first.time_map.source_start == pytest.approx(1, abs=0.02 if suffix == ".xml" else 1e-4)
    assert [first.time_map.speed, second.time_map.speed] == pytest.approx([speed] * 2)


@SUFFIXES
def test_a_cut_enables_one_angle_and_keeps_the_others(tmp_path, cameras, suffix):
    file = write_recording(tmp_path / "mix.wav", 8)
    placements = {cameras[0]: Placement(file.path, 2), cameras[1]: Placement(file.path, 1)}
    cut = [
        CutShot(angle_index, Interval(Fraction(start), Fraction(end)))
        for angle_index, start, end in ((1, 0, 2), (0, 2, 3), (1, 3, 4), (0, 4, 5))
    ]
    edit, flat = write_and_read(tmp_path / f"synced{suffix}", placements, [(file,)], cut)
    enabled = [(clip.name, *clip.span, clip.time_map.source_start) for clip in edit.video_clips]
    assert enabled == [
        ("A.mov", 2, 3, 1),
        ("A.mov", 4, 5, 3),
        ("B.mov", 0, 2, 0),
        ("B.mov", 3, 4, 3),
    ]
    disabled = [(item.clip.name, *item.time_map.span) for item in flat.clips if not item.is_enabled]
    assert disabled == [("A.mov", 1, 2), ("A.mov", 3, 4), ("B.mov", 2, 3)]
    assert [(*clip.span, clip.time_map.source_start) for clip in edit.audio_clips] == [(0, 5, 1)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"min_shot_seconds": 3}, "only with --cut-to-speaker"),
        ({"cut_to_speaker": True, "min_shot_seconds": float("nan")}, "minimum shot length"),
        ({"cut_to_speaker": True, "wide": __file__}, "not among the pictures"),
    ],
)
def test_invalid_cut_arguments_are_refused(cameras, arguments, message):
    with pytest.raises(OtioVfaError, match=message):
        match(cameras[0].path, cameras[1].path, **arguments)
