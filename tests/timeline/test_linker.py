"""Resolving media URLs to files."""

import shutil
from urllib.parse import quote

import opentimelineio as otio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from otio_vfa import Settings, annotate
from otio_vfa.core.errors import NoEvidenceError
from otio_vfa.timeline.linker import Linker
from otio_vfa.timeline.urls import parse_media_url
from tests.helpers.builders import Shot, make_time_range, make_timeline


def make_clip(url, start=0):
    return otio.schema.Clip(
        "a",
        otio.schema.ExternalReference(url, make_time_range(start, 20)),
        make_time_range(start, 20),
    )


@pytest.fixture
def copy_media(shot, tmp_path):
    def copy_to(name):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(shot.path, tmp_path / name)

    return copy_to


@pytest.mark.parametrize(
    ("url", "path"),
    [
        (r"D:\Dir With Space\x.MP4", "D:/Dir With Space/x.MP4"),
        ("file://localhost/D%3a/x.mov", "D:/x.mov"),
        ("file:///D%3A/a%20b/x.mov", "D:/a b/x.mov"),
        ("file://D:/a b/x.mov", "D:/a b/x.mov"),
        ("file://HOST/share/x.mov", "//HOST/share/x.mov"),
        (r"\\srv\share\a.mov", "//srv/share/a.mov"),
        ("file:////Users/a/x.mov", "/Users/a/x.mov"),
        ("file:///a/100%2525.mov", "/a/100%25.mov"),
        ("/m/take #1 why?%20.mov", "/m/take #1 why?%20.mov"),
    ],
)
def test_urls_as_editors_write_them(url, path):
    assert parse_media_url(url) == path


@given(st.text(st.characters(codec="utf-8", exclude_characters="/\\:"), min_size=1))
def test_any_name_survives_percent_encoding(name):
    assert parse_media_url(f"file://localhost/media/{quote(name)}") == f"/media/{name}"


def test_relative_paths_path_maps_and_search(copy_media, tmp_path):
    path = copy_media("raid/day 1/Café.mov")
    assert Linker(tmp_path)(make_clip("./raid/day 1/Café.mov")) == path
    windows = make_clip("file://localhost/D%3a/Media/day%201/Caf%C3%A9.mov")
    assert Linker(tmp_path, path_map=[f"d:\\media={tmp_path / 'raid'}"])(windows) == path
    assert Linker(tmp_path, [tmp_path])(make_clip("/Volumes/x/CAFE\u0301.MOV")) == path
    assert Linker(tmp_path, [tmp_path])(make_clip("/Volumes/x/Café.braw")) == path  # a proxy
    offline = otio.schema.MissingReference(
        metadata={"Resolve_OTIO": {"Media Url": "/gone/Café.mov"}}
    )
    assert (
        Linker(tmp_path, [tmp_path])(otio.schema.Clip("b", offline, make_time_range(0, 9))) == path
    )


def test_an_ambiguous_name_is_reported_unless_its_directory_disambiguates_it(copy_media, tmp_path):
    copy_media("card1/C0001.mov")
    second = copy_media("card2/C0001.mov")
    with pytest.raises(NoEvidenceError, match=r"2 files could be.*card1.*card2"):
        Linker(tmp_path, [tmp_path])(make_clip("/Volumes/x/C0001.mov"))
    assert Linker(tmp_path, [tmp_path])(make_clip("/Volumes/card2/C0001.mov")) == second


@pytest.mark.slow
def test_timecode_distinguishes_files_with_the_same_name(tmp_path):
    for hour in (1, 2):
        (tmp_path / str(hour)).mkdir()
        Shot.render(tmp_path / str(hour) / "C0001.mov", "Hi", timecode=f"0{hour}:00:00:00")
    linker = Linker(tmp_path, [tmp_path])
    assert linker(make_clip("/x/C0001.mov", 180_000)).parent.name == "2"
    with pytest.raises(NoEvidenceError, match="offline"):
        linker(make_clip("/x/C0001.mov", 270_000))


def test_urls_are_unchanged_unless_relink_is_set(copy_media, tmp_path):
    path, url = copy_media("a/x.mov"), "file://localhost/D%3a/x.mov"
    for relink, expected in ((False, url), (True, str(path))):
        annotated = annotate(
            make_timeline(V1=[make_clip(url)]), Settings(search=(tmp_path,), relink=relink)
        )
        assert annotated.timeline.find_clips()[0].media_reference.target_url == expected
