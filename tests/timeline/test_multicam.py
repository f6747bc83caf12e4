"""The angles of multicam clips, in synthetic timelines and in three editors' exports of one cut."""

import zipfile
from pathlib import Path

import opentimelineio as otio
import pytest

from otio_vfa import Settings
from otio_vfa.core.errors import NoEvidenceError, UnknownAngleError
from otio_vfa.core.interval_index import build_audio_track_indexes
from otio_vfa.core.media_ranges import list_channels
from otio_vfa.core.results import ClipResult
from otio_vfa.core.timecode import Timebase
from otio_vfa.formats.fcp7.exporter import export_premiere_xml
from otio_vfa.formats.timeline_files import read_timeline
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.linker import Linker
from otio_vfa.timeline.media_clips import build_edit_list
from otio_vfa.workflows.check import CheckedTimeline
from tests.helpers.blank_media import (
    list_visible_shots,
    make_clip,
    read_edit_list,
    write_blank_media,
    write_blank_wav,
)
from tests.helpers.builders import make_gap, make_time_range, make_timeline
from tests.helpers.editor_metadata import (
    PREMIERE_SEQUENCE,
    make_nest,
    make_premiere_effect,
)

RESOLVE_MULTICAM = {"Resolve_OTIO": {"Sequence Type": "Multicam Clip"}}
PREMIERE_NEST = {"PremierePro_OTIO": PREMIERE_SEQUENCE}
# The start frame, the frame count and each stream's channel count of the samples' media.
CAMERA_FILES = {
    "A01": (900_000, 4500, [1] * 16),
    "B01": (900_125, 4250, [2]),
    "C01": (900_002, 1625, [1]),
    "C02": (902_002, 2500, [1]),
    "D01": (900_298, 3825, [2]),
    "E01": (0, 4300, [1]),
    "F01": (0, 1500, [2]),
    "G01": (900_000, 4500, [1] * 12),
    "H01": (900_500, 3375, []),
    "GK01": (900_000, 4500, []),
    "GF01": (900_000, 4500, []),
    "P01": (900_000, 4500, [2]),
}
RECORDER_FILES = {"R01": (900_000, 4500, [8]), "R02": (900_073, 4375, [2])}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("angles")
    for name, width in {"a": 16, "b": 16, "c": 16, "uhd": 3840}.items():
        write_blank_media(directory / f"{name}.mov", 100, [1], width=width)
    return directory


def make_angle(name, kind="Video", start=0, frame_count=100, gap=0, origin=0, effects=()):
    available_range = make_time_range(origin, 100)
    clip = make_clip(f"{name}.mov", origin + start, frame_count, name, available_range, effects)
    return otio.schema.Track(name, [make_gap(gap), clip], kind=kind)


def make_multicam(name, metadata, start=10):
    tracks = [make_angle(angle, kind) for kind in ("Video", "Audio") for angle in "abc"]
    return make_nest(name, tracks, start, 20, metadata)


def list_unknown_indices(errors):
    return [index for index, error in errors.items() if isinstance(error, UnknownAngleError)]


def test_resolve_plays_only_the_named_angle_on_the_outer_track(directory):
    root = make_timeline(
        V1=[make_multicam(f"Scene - c - {angle}", RESOLVE_MULTICAM) for angle in "ba"],
        A1=[make_multicam(f"Scene - c - {angle}", RESOLVE_MULTICAM) for angle in "ca"],
    )
    edit_list, errors = read_edit_list(root, directory)
    assert (list_visible_shots(edit_list), errors) == ([(0, "b"), (20, "a")], {})
    audio = [(clip.name, clip.track_path) for clip in edit_list.audio_clips]
    assert audio == [("c", (1,)), ("a", (1,))]


def test_new_xml_has_only_the_active_angle():
    root = make_timeline(V1=[make_multicam("Scene - b", RESOLVE_MULTICAM)])
    text = export_premiere_xml(root, Settings())[0].text
    assert [f"{name}.mov" in text for name in "abc"] == [False, True, False]


@pytest.mark.parametrize("metadata", [RESOLVE_MULTICAM, PREMIERE_NEST])
def test_an_unknown_angle_is_not_judged_and_leaves_the_timeline_unchecked(directory, metadata):
    root = make_timeline(
        V1=[make_clip("a.mov", 0, 40)],
        V2=[make_multicam("Renamed", metadata)],
        A1=[make_clip("a.mov", 0, 40)],
    )
    edit_list, errors = read_edit_list(root, directory)
    assert list_visible_shots(edit_list) == [(20, "a")]
    assert list_unknown_indices(errors) == [1, 2, 3]
    results = {index: ClipResult.from_error(error) for index, error in errors.items()}
    checked = CheckedTimeline.from_results(next(flatten_timeline(root)), results, [])
    assert "Flatten the multicam clips" in checked.read_errors[0]


def test_unknown_audio_angles_are_read_but_the_video_over_them_is_not_judged(directory):
    root = make_timeline(
        V1=[make_clip("a.mov", 10, 20), make_clip("b.mov", 0, 20)],
        A1=[make_multicam("Scene", PREMIERE_NEST), make_clip("b.mov", 0, 20)],
    )
    edit_list, errors = read_edit_list(root, directory)
    assert (list_visible_shots(edit_list), list_unknown_indices(errors)) == ([(20, "b")], [0])
    assert len(edit_list.audio_clips) == 4


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        # a cutaway, or a short second camera
        ("b", {"start": 40, "frame_count": 10, "gap": 15}, [(0, "a"), (15, "a")]),
        ("b", {"start": 40, "frame_count": 30, "gap": 5}, []),
        ("b", {"gap": 30}, [(0, "a")]),  # the only angle that has video in the shot
        ("b", {"gap": 25}, []),  # both files are whole
        ("b", {"start": 15, "frame_count": 10, "gap": 15, "origin": 90_000}, []),  # same timecode
        ("b", {"start": 15, "frame_count": 85}, []),  # it hides most of the lower track
        ("b", {"effects": [make_premiere_effect("AE.ADBE Motion", {2: 50.0})]}, [(0, "a")]),
        ("uhd", {"effects": [make_premiere_effect("AE.ADBE Motion", {2: 50.0})]}, []),
    ],
)
def test_a_premiere_nest_is_told_from_a_multicam_clip(directory, name, options, expected):
    tracks = [make_angle("a", origin=90_000), make_angle(name, **options)]
    root = make_timeline(V1=[make_nest("Scene", tracks, 10, 20, PREMIERE_NEST)])
    assert list_visible_shots(read_edit_list(root, directory)[0]) == expected


@pytest.fixture(scope="module")
def read_export(shared, tmp_path_factory):
    if not (samples := shared / "samples" / "multicam").is_dir():
        pytest.skip("OTIO_VFA_SHARED has no multicam exports")
    directory = tmp_path_factory.mktemp("exports")
    for name, (start, frame_count, counts) in CAMERA_FILES.items():
        timecode = Timebase(25).format_timecode(start)
        write_blank_media(directory / f"{name}.mov", frame_count, counts, timecode)
    for name, (start, frame_count, counts) in RECORDER_FILES.items():
        write_blank_wav(directory / f"{name}.wav", frame_count / 25, counts[0], start / 25)

    def read_named_export(name):
        with zipfile.ZipFile(samples / f"{name}.zip") as archive:
            path, linker = Path(archive.extract(name, directory)), Linker(directory)
        flat = next(flatten_timeline(read_timeline(path, linker)))
        edit_list, errors = build_edit_list(flat, linker, Settings())
        refusals = [
            error
            for index, error in errors.items()
            if not isinstance(error, NoEvidenceError)
            or not (
                flat.clips[index].skip_reason
                or isinstance(error, UnknownAngleError)
                or "so it is silent" in str(error)
            )
        ]
        assert not refusals
        return edit_list, errors

    return read_named_export


def list_channel_numbers(track, name):
    """Return the channels, counted from 1, of each clip of the file `name` on `track`."""
    channels = list_channels((CAMERA_FILES | RECORDER_FILES)[name][2])
    return [
        channels.index((clip.source.stream, channel)) + 1
        for _, clip in track.entries
        if clip.source.path.stem == name
        for channel in clip.source.channels
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["Resolve Mcam Edit.otio", "Avid MCAM EDIT.aaf", "Avid MCAM EDIT.otio"]
)
def test_resolve_and_avid_exports_give_their_angles_and_channels(read_export, name):
    edit_list, errors = read_export(name)
    angles = [f"{letter}01" for letter in "ABCDEFGH"]
    starts = [0, 38, 68, 101, 138, 167, 203, 252]
    shots = list_visible_shots(edit_list)
    assert shots[:8] == list(zip(starts, angles, strict=True))
    assert shots[-3:] == [(334, "P01"), (367, "A01"), (923, "G01")]
    assert not list_unknown_indices(errors)
    assert len(edit_list.audio_clips) == 49
    for number, track in enumerate(build_audio_track_indexes(edit_list).values(), 1):
        assert list_channel_numbers(track, "A01") == [number, *range(number, 17, 2)]
        assert list_channel_numbers(track, "G01")[-5:] == list(range(number + 2, 13, 2))
        # Avid's OTIO records the stream, but not the channel in it.
        expected = [] if name == "Avid MCAM EDIT.otio" else [number]
        assert list_channel_numbers(track, "B01") == list_channel_numbers(track, "R01") == expected


@pytest.mark.slow
def test_a_premiere_export_gives_its_channels_and_no_guessed_angle(read_export):
    edit_list, errors = read_export("PP MCAM EDIT.otio")
    assert not list_visible_shots(edit_list)
    assert list_unknown_indices(errors)
    tracks = build_audio_track_indexes(edit_list)
    for number in (1, 2):
        assert set(list_channel_numbers(tracks[number,], "A01")) >= set(range(number, 17, 2))
        assert set(list_channel_numbers(tracks[number, 7], "R01")) >= set(range(number, 9, 2))
