"""Proxies as substitutes for originals, and the previews that the review page is built from."""

import base64
import io
import re
from dataclasses import replace
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from otio_vfa import Settings, annotate_file
from otio_vfa.core.media_ranges import Proxy, VideoRange
from otio_vfa.demo import voice
from otio_vfa.features.models import Models
from otio_vfa.features.proxies import decode_proxy_or_original
from otio_vfa.media.encoding import encode_media
from otio_vfa.review.page import frames as page_frames
from otio_vfa.timeline.linker import Linker
from otio_vfa.timeline.proxies import find_proxy
from tests.helpers.builders import annotate_to_metadata, decode_rgb_frames, make_timeline, save_otio


def resize_frames(frames, width):
    height = 2 * round(width * frames[0].shape[0] / frames[0].shape[1] / 2)
    return [cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA) for frame in frames]


@pytest.fixture(scope="module")
def large_shot(shot, tmp_path_factory):
    """The shot, 1024 pixels wide."""
    path = tmp_path_factory.mktemp("camera") / "A001.mov"
    frames = resize_frames(decode_rgb_frames(shot.path), 1024)
    encode_media(
        path, "mov", frames, audio=(shot.speech.samples, voice.SAMPLE_RATE), preset="ultrafast"
    )
    return replace(shot, path=path)


def build_timeline(take, video_clip=None):
    return make_timeline(V1=[video_clip or take.clip()], A1=[take.clip(transcript=take.text)])


@pytest.mark.parametrize(
    ("transform", "is_used"),
    [
        (lambda frames, other_frames: frames, True),
        (lambda frames, other_frames: [frame // 2 + 60 for frame in frames], True),  # another grade
        (lambda frames, other_frames: [frames[0], *frames[:-1]], False),
        (lambda frames, other_frames: [*frames[1:], frames[-1]], False),
        (lambda frames, other_frames: other_frames, False),
        (lambda frames, other_frames: resize_frames(frames, 128), False),
        (lambda frames, other_frames: frames[:20], False),
    ],
)
def test_a_proxy_is_used_only_with_the_same_frames_and_enough_resolution(
    large_shot, shot, other_shot, tmp_path, transform, is_used
):
    encode_media(
        path := tmp_path / "a.mov",
        "mov",
        transform(*map(decode_rgb_frames, (shot.path, other_shot.path))),
    )
    origin = Fraction(0)
    source = VideoRange(
        large_shot.path, origin, Fraction(1), Fraction(1), proxy=Proxy(path, origin)
    )
    frame = next(decode_proxy_or_original(source, Models.from_settings(Settings()).landmark_engine))
    assert (frame.width, frame.magnification > 1) == (1024, is_used)


def test_a_proxy_is_found_among_the_references_or_in_a_proxy_directory(large_shot, shot, tmp_path):
    def find_proxy_path(clip, path):
        proxy = find_proxy(clip, path, Linker(tmp_path))
        return proxy and proxy.path

    clip = large_shot.clip()
    assert find_proxy_path(clip, large_shot.path) is None
    references = {"a": shot.clip().media_reference, "b": clip.media_reference}
    clip.set_media_references(references, "b")
    assert (find_proxy_path(clip, large_shot.path), find_proxy_path(clip, shot.path)) == (
        shot.path,
        None,
    )
    (original := tmp_path / "A001.mov").symlink_to(large_shot.path)
    for name in ("Proxy/A001.mp4", "Proxies/A001_Proxy.mov"):
        (path := tmp_path / name).parent.mkdir()
        path.symlink_to(shot.path)
        assert find_proxy_path(large_shot.clip(), original) == path
        path.unlink()


def test_results_from_a_proxy_match_those_from_the_original(large_shot, shot):
    clip = large_shot.clip()
    clip.set_media_references({"a": shot.clip().media_reference, "b": clip.media_reference}, "b")
    proxy_sync, original_sync = (
        annotate_to_metadata(build_timeline(large_shot, clip.clone()), proxies=use_proxies)[0][
            "sync"
        ][0]
        for use_proxies in (True, False)
    )
    assert proxy_sync != original_sync
    assert proxy_sync["score"] == pytest.approx(original_sync["score"], abs=3)
    assert proxy_sync["sound_late_ms"] == pytest.approx(original_sync["sound_late_ms"], abs=10)
    assert proxy_sync["lines"][0]["mouth"] == pytest.approx(
        original_sync["lines"][0]["mouth"], abs=5
    )


def decode_page_video(page):
    content = base64.b64decode(re.search(r'id="media-0">(.*?)<', page.read_text("utf-8"))[1])
    with av.open(io.BytesIO(content)) as media:
        return np.array([frame.to_ndarray(format="gray") for frame in media.decode()], float)


def test_previews_are_cached_only_for_a_page_and_prevent_a_second_decode(
    large_shot, tmp_path, monkeypatch
):
    def has_cached_video():
        return any(b"ftypisom" in path.read_bytes() for path in tmp_path.rglob("*.val"))

    def annotate_with_page(name, trim=0):
        decoded_paths.clear()
        root = build_timeline(large_shot, large_shot.clip(0, large_shot.frame_count - trim))
        annotate_file(save_otio(root, tmp_path / "a.otio"), report=name and tmp_path / name)
        return name and decode_page_video(tmp_path / name)

    decoded_paths, original_decode = [], page_frames.decode_frames
    monkeypatch.setattr(
        page_frames,
        "decode_frames",
        lambda source: decoded_paths.append(source.path) or original_decode(source),
    )
    monkeypatch.setenv("OTIO_VFA_CACHE", str(tmp_path / "plain"))
    annotate_with_page(None)
    assert not has_cached_video()
    from_original = annotate_with_page("a.html")
    assert set(decoded_paths) == {large_shot.path}

    monkeypatch.setenv("OTIO_VFA_CACHE", str(tmp_path / "cache"))
    from_preview = annotate_with_page("b.html")
    assert (large_shot.path in decoded_paths, has_cached_video()) == (False, True)
    shifted_error = np.abs(from_preview[1:] - from_original[:-1]).mean()
    assert np.abs(from_preview - from_original).mean() < min(4, shifted_error)  # grain differs
    annotate_with_page("c.html", trim=2)
    assert large_shot.path not in decoded_paths
