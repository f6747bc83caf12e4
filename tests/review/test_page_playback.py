"""Watching a programme on the review page, in real browsers."""

import shutil

import pytest
from selenium.webdriver import Keys

from otio_vfa.core.progress import ignore_progress
from otio_vfa.review.page import packaging
from otio_vfa.review.page.page import write_page
from tests.helpers.dubbed_scene import CUT_SECONDS, DURATION_SECONDS, ENGLISH
from tests.helpers.review_page import (
    CROSSING,
    FIRST,
    OMITTED,
    in_all_browsers,
    in_both_sizes,
    select_cell,
)

pytestmark = pytest.mark.slow

_READ_MOUTH_COLOUR = """(() => {
    const context = new OffscreenCanvas(1, 1).getContext("2d"), box = video.getBoundingClientRect();
    const screen = getElement("screen").getBoundingClientRect();
    const scale = Math.min(box.width / video.videoWidth, box.height / video.videoHeight);
    context.drawImage(video, -parameters[0], -200);
    const x = box.x + box.width / 2 + scale * (parameters[0] - video.videoWidth / 2);
    return [[...context.getImageData(0, 0, 1, 1).data], screen.left < x && x < screen.right];
})()"""


def wait_for_audio(page):
    """Return the one track that is heard, and the time."""
    page.wait_until("playback.isPlaying && !getClock().seeking && video.readyState > 1")
    (track,), time = page.evaluate(
        "[[...playback.audioElements].filter(([, audio]) => !audio.paused).map(([name]) => name), getTime()]"
    )
    assert page.find("#switches [aria-pressed=true]").get_attribute("value") == track
    return track, time


@in_all_browsers
def test_a_whole_viewing(page):
    page.evaluate("playback.audioElements.forEach(audio => audio.playbackRate = 2)")
    page.evaluate("""document.addEventListener("playbackchange", () =>
        (window.seen ??= new Set()).add(player.row.cueNumber))""")
    page.click("#play")
    page.wait_until("getTime() > 3")
    page.press_keys("3")
    track, time = wait_for_audio(page)
    assert (track, time > 3) == ("A3", True)
    page.evaluate("scrub(Math.max(getTime(), 10))")
    page.wait_until("!playback.isPlaying")
    assert page.evaluate("[...seen]") == ["1", "2", "3", "4"]
    assert page.find("#timecode").text == f"01:00:{DURATION_SECONDS}:00"
    playhead, lane = page.get_box("#scrubber b"), page.get_box("#scrubber .lane")
    assert playhead["x"] == pytest.approx(lane["right"], abs=3)

    page.click("#scrubber .lane")
    assert page.evaluate("getTime()") == pytest.approx(DURATION_SECONDS / 2, abs=0.2)
    page.evaluate("scrub(10)")
    page.press_keys(Keys.RIGHT, Keys.RIGHT, Keys.LEFT)
    assert page.find("#timecode").text == "01:00:10:01"
    assert page.evaluate("video.currentTime") == pytest.approx(10.06, abs=0.005)

    page.press_keys("n", "r", " ")
    assert page.evaluate("[player.row.cueNumber, player.row.cells.A3.decision.action]") == [
        "3",
        "retake",
    ]
    for control in ("#fullscreen", "#download"):
        box = page.get_box(control)
        assert box["top"] >= 0 and box["right"] <= page.evaluate("innerWidth")
    page.click("#fullscreen")
    page.wait_until("getElement('screen').clientHeight > innerHeight / 2")
    page.press_keys("f")
    page.wait_until("!document.fullscreenElement && !isFullscreen()")


def test_a_line_stops_at_its_end_and_play_continues_on_another_track(page):
    page.click(f"{select_cell(CROSSING, 'A4')} .play")
    assert wait_for_audio(page)[0] == "A4"
    assert "oncle" in "".join(page.list_texts("#band .heard"))
    page.evaluate("seek(getLineEnd(playback.line) - 0.2)")
    page.wait_until("!playback.isPlaying")
    line_end = page.evaluate("getTime()")
    assert line_end == pytest.approx(page.evaluate(f"getLineEnd(rows[{CROSSING}])"))
    page.click("#switches [value=A1]")
    page.click("#play")
    page.wait_until(f"getTime() > {line_end + 0.2}")


def test_loop_repeats_the_line(page):
    page.evaluate(f"playLine(rows[{CROSSING}], 'A2', 0, false)")
    page.press_keys("l")
    page.evaluate("seek(getLineEnd(playback.line) - 0.1)")
    page.wait_until(f"playback.isPlaying && getTime() < rows[{CROSSING}].start + 2")


def test_a_chart_plays_from_the_click_and_the_band_shows_that_word(page):
    page.click(f"{select_cell(CROSSING, 'A3')} .chart")
    track, time = wait_for_audio(page)
    middle = page.evaluate("player.row.start + player.row.seconds / 2")
    assert (track, time > middle - 0.05) == ("A3", True)
    page.evaluate(f"playLine(rows[{CROSSING}], 'A1', rows[{CROSSING}].words[2][0], false)")
    word = "[...band.element.querySelectorAll('text')].find(text => text.textContent == 'promised')"
    word_x = page.evaluate(f"{word}.getBoundingClientRect().x")
    band = page.get_box("#band")
    assert word_x == pytest.approx(band["x"] + band["width"] / 4, abs=4)


def test_the_picture_frames_the_speaker_on_both_sides_of_a_cut(page):
    for time, speaker_x, listener_x in (
        (CUT_SECONDS - 0.1, 200, 630),
        (CUT_SECONDS + 0.1, 500, 10),
    ):
        page.evaluate(f"scrub({time}, false)")
        page.wait_until("video.readyState > 1 && !video.seeking")
        (red, _, blue, _), is_in_view = page.evaluate(_READ_MOUTH_COLOUR, speaker_x)
        assert red > 200 > 60 > blue and is_in_view
        assert not page.evaluate(_READ_MOUTH_COLOUR, listener_x)[1]


@in_both_sizes
def test_a_fault_plays_its_line_whatever_the_filters(page):
    page.type_text("[name=words]", "farm")
    page.click("#summary [data-track=A4] li button")
    assert wait_for_audio(page)[0] == "A4"
    assert ENGLISH[11] in page.find(".current").text
    assert page.get_box("#player")["bottom"] <= page.get_box(".current")["y"] < 400


def test_choosing_a_dubs_lines_chooses_its_audio(page):
    page.select_option("[name=order]", "worst")
    page.select_option("[name=track]", "A4")
    page.click("#next-line")
    assert wait_for_audio(page)[0] == "A4"
    assert page.evaluate("rows.indexOf(player.row)") == OMITTED


@in_both_sizes
def test_tabbing_neither_hides_the_focus_nor_scrolls_for_the_player(page):
    page.evaluate("[...document.querySelectorAll('.pictures button')].at(-1).focus()")
    for _ in range(8):
        page.driver.switch_to.active_element.send_keys(Keys.SHIFT, Keys.TAB)
        assert page.get_box(":focus")["top"] >= page.get_box("#player")["bottom"]
    scroll_y = page.evaluate("(getElement('play').focus(), scrollY)")
    page.press_keys(*[Keys.TAB] * 8)
    assert page.evaluate("scrollY") == scroll_y > 0


@pytest.mark.parametrize("page", ["chromium desktop", "firefox desktop"], indirect=True)
def test_a_long_programme_plays_from_beside_the_page_or_else_its_worst_lines(
    page, page_inputs, tmp_path, monkeypatch
):
    monkeypatch.setattr(packaging, "MAX_EMBEDDED_BYTES", 130_000)
    write_page([page_inputs], path := tmp_path / "reel #1.html", ignore_progress)
    page.open_page(path)
    page.click(f"{select_cell(FIRST, 'A2')} .play")
    assert wait_for_audio(page)[0] == "A2"

    shutil.rmtree(tmp_path / "reel #1.media")
    page.open_page(path)
    assert "only the worst lines" in page.wait_until("getElement('message').textContent")
    page.evaluate(f"playLine(rows[{FIRST}], 'A2')")
    assert "not in the page" in page.find("#playing").text
    page.evaluate(f"playLine(rows[{OMITTED}], 'A2')")
    assert 10.5 < wait_for_audio(page)[1] < 14
