"""The time to open, seek and filter the review page of 45 minutes with four dubs.

The programme repeats one minute of drama. Writing its page takes some minutes, and is done once.
"""

from pathlib import Path

import numpy as np
import opentimelineio as otio

from benchmarks.common import WORK_DIRECTORY, make_clip, make_timeline
from benchmarks.programmes import DUBS, SCENE_PATH
from otio_vfa import Settings, annotate_file
from tests.helpers.browser import Browser, open_browser

MINUTES = 45
FILTER_CHOICES = [{"words": "data"}, {"show": "review"}, {"track": "A3"}, {"order": "time"}, {}]
_RECORD_READY_TIME = """() =>
    document.addEventListener("loadeddata", ({ target }) => {
        if (target.tagName == "VIDEO") window.readyTime ??= performance.now();
    }, true)"""
_SEEK = """new Promise(resolve => {
    const start = performance.now();
    scrub(parameters[0], true);
    const isPlaying = () => video.readyState > 2 && !video.seeking && !getClock().seeking;
    const poll = () => isPlaying() ? resolve(performance.now() - start) : setTimeout(poll, 5);
    poll();
})"""
_FILTER = """(start => (choose(parameters[0]), document.body.offsetHeight, performance.now() - start))(
    performance.now()
)"""


def write_long_page() -> Path:
    if not (path := WORK_DIRECTORY / "episode.html").exists():
        sources = {"V1": (SCENE_PATH, "en"), "A1": (SCENE_PATH, "en")} | {
            f"A{number}": (SCENE_PATH.with_suffix(f".{language}.m4a"), language)
            for number, (language, _) in enumerate(DUBS, 2)
        }
        tracks = {
            name: [make_clip(media_path, None, language, 59) for _ in range(MINUTES + 1)]
            for name, (media_path, language) in sources.items()
        }
        otio.adapters.write_to_file(make_timeline(**tracks), str(path.with_suffix(".otio")))
        settings = Settings(dub=tuple(tracks)[2:], whisper="openai/whisper-base")
        annotate_file(path.with_suffix(".otio"), settings=settings, report=path)
    return path


def measure_page(browser: Browser, path: Path) -> str:
    browser.open_page(path, "")
    ready_ms = browser.wait_until("window.readyTime")
    ranges, rng = np.array(browser.evaluate("getRanges()")), np.random.default_rng(0)
    seek_ms = [browser.evaluate(_SEEK, rng.uniform(*row)) for row in rng.choice(ranges, 10)]
    browser.evaluate("scrub(0, false)")
    filter_ms = [browser.evaluate(_FILTER, choices) for choices in FILTER_CHOICES * 2]
    return (
        f"{np.diff(ranges).sum() / 60:.1f} minutes play; rows and picture in {ready_ms:.0f} ms; "
        f"seek {np.median(seek_ms):.0f}, at most {max(seek_ms):.0f}; "
        f"filter {np.median(filter_ms):.0f}, at most {max(filter_ms):.0f}"
    )


def measure_browsers() -> None:
    path = write_long_page()
    lone_path = path.with_stem("episode-alone")
    lone_path.write_text(path.read_text("utf-8").replace("episode.media", "missing"), "utf-8")
    media_bytes = sum(file.stat().st_size for file in path.with_suffix(".media").iterdir())
    print(f"page {path.stat().st_size / 1e6:.0f} MB, media {media_bytes / 1e6:.0f} MB")
    for name in ("chromium", "firefox"):
        with open_browser(name, WORK_DIRECTORY) as browser:
            browser.set_size("desktop")
            browser.driver.script.pin(_RECORD_READY_TIME)
            for page_path in (path, lone_path):
                print(f"{name}, {page_path.name}: {measure_page(browser, page_path)}")
