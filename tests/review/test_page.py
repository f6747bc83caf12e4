"""What the review page shows and finds, in a real browser."""

import json
import re
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from otio_vfa.core.progress import ignore_progress
from otio_vfa.core.results import ClipResult, TimedLine
from otio_vfa.core.sync_results import Finding, SyncLine, TrackSync
from otio_vfa.core.timecode import Timebase
from otio_vfa.review.page.page import write_page
from otio_vfa.timeline.migration import add_missing_ids
from otio_vfa.timeline.results import ClipWithResult, TimelineResults
from tests.helpers.builders import invoke_cli
from tests.helpers.dubbed_scene import ENGLISH, SCRIPT_INJECTION
from tests.helpers.paths import GOLDEN_DIRECTORY
from tests.helpers.review_page import (
    CROSSING,
    FIRST,
    OFF_SCREEN,
    OMITTED,
    in_both_sizes,
    list_row_indices,
    select_cell,
)
from tests.helpers.synthetic_features import FakeFeatureExtractor, make_edit_list, make_timed_words

pytestmark = pytest.mark.slow


def write_page_without_media(path, result):
    clips = [ClipWithResult(0, "a", "V1", result)]
    results = add_missing_ids(TimelineResults("test", Timebase(Fraction(25)), 60.0, clips))
    write_page(
        [(results, FakeFeatureExtractor().extract(make_edit_list([]), []))], path, ignore_progress
    )
    return path


@in_both_sizes
def test_summary_has_verdicts_offsets_and_counts(page):
    assert page.driver.title == "Lip-sync review: test"
    assert page.find("h2").text == "Fails: A4. Passes: A1, A2, A3."
    assert "Best dub in fr: A2 (of 2)." in page.find("#summary").text
    card = page.find("#summary [data-track=A4]").text
    assert re.search(r"No offset. Judged: \d+ s of \d+ s", card)
    assert re.search(r"01:00:1[01]:\d\d The original speaks here", card)
    counts = page.list_texts("#summary [data-track=A4] .counts button")
    assert counts == ["1 of 4 lines left to review", "1 suggested retake", "1 not judged"]
    lane, fault = page.get_box(".strip .lane:has(.red)"), page.get_box(".strip .red")
    assert (fault["x"] - lane["x"]) / lane["width"] == pytest.approx(11 / 20, abs=0.02)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_cue_is_one_row_across_a_cut_with_the_dubs_in_fixed_columns(page):
    assert page.list_texts(".cue") == ["Cue 1", "Cue 2", "Cue 3", "Cue 4"]
    assert page.find(f"{select_cell(CROSSING, 'A1')} q").text == ENGLISH[5.5]
    assert len(page.list_texts(f"{select_cell(CROSSING, 'A3')} .cut")) == 1
    assert (
        "Nobody in view speaks" in page.list_texts(f"{select_cell(OFF_SCREEN, 'A2')} .unjudged")[0]
    )
    assert SCRIPT_INJECTION in page.list_texts("aside")[0]
    assert len({page.get_box(select_cell(index, "A4"))["x"] for index in range(4)}) == 1
    original, dub = (
        float(page.find(f"{select_cell(CROSSING, 'A3')} {bar}").get_attribute("width"))
        for bar in (".guide .speech", ".chart > .speech")
    )
    assert dub - original == pytest.approx(0.48, abs=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_no_fault_is_hidden(page, tmp_path, seed):
    rng = np.random.default_rng(seed)
    lines = tuple(SyncLine("Well said.", start, start + 2, 95) for start in range(1, 50, 7))
    faults = tuple(
        Finding("dropout", start, start + rng.uniform(0.1, 6), f"Fault {index}.")
        for index, start in enumerate(rng.uniform(0, 50, 3).tolist())
    )
    track = TrackSync("A1", "en", lines, is_original=True, verdict="fail", faults=faults)
    path = write_page_without_media(tmp_path / "a.html", ClipResult("ok", sync=(track,)))
    page.open_page(path, "show=review")
    page.evaluate("renderRowsFrom(0, rows.length)")
    listed_count, text = len(page.list_texts("article")), page.find("main").text
    assert all(fault.text in text for fault in faults)
    assert len(page.list_texts("main .decision")) == listed_count
    assert page.list_texts(".counts button")[0].startswith(f"{listed_count} of")
    page.open_page(path, "order=worst")
    page.evaluate("renderRowsFrom(0, rows.length)")
    badges = page.list_texts("main .badge")
    assert badges == ["Fault"] * listed_count + ["95"] * (len(badges) - listed_count)


def test_a_row_shows_its_worst_part_and_why_a_part_was_not_judged(page, tmp_path):
    parts = [(1, 5, 95, None), (5, 5.6, 40, None), (5.6, 7, None, "The face is in profile.")]
    lines = tuple(SyncLine("", *part, cue_ids=("cue",)) for part in parts)
    track = TrackSync("A1", "en", lines, is_original=True, verdict="pass")
    page.open_page(write_page_without_media(tmp_path / "a.html", ClipResult("ok", sync=(track,))))
    assert page.list_texts("main .amber .badge") == ["40"]
    assert page.list_texts(".unjudged") == ["The face is in profile."]
    assert "Not judged. The face is in profile." in page.list_texts("main li")


def test_filters_and_search(page):
    def search_rows(words="", track="", show="all", order="time"):
        choices = {"words": words, "track": track, "show": show, "order": order}
        page.evaluate("choose(parameters[0])", choices)
        indices = list_row_indices(page)
        assert page.find("output").text == f"{len(indices)} of 4 lines"
        return indices

    assert search_rows(show="review", order="worst") == [OMITTED, CROSSING]
    assert search_rows(show="review", track="A3") == [CROSSING]
    assert search_rows(show="unjudged") == [OFF_SCREEN]
    for words in ("COTE sera  deserte ", "grossen", "01:00:01:", "big, farm-away", "01;00;01"):
        assert search_rows(words) == [FIRST]
    assert search_rows(page.evaluate(f"rows[{CROSSING}].cells.A3.out")) == [CROSSING]
    assert search_rows("côte", track="A3") == []
    assert search_rows("shorten it") == [CROSSING]


def test_back_restores_the_controls_and_the_rows(page):
    page.select_option("[name=show]", "unjudged")
    page.driver.get("about:blank")
    page.driver.back()
    page.wait_until("form.show.value == 'unjudged'")
    assert list_row_indices(page) == [OFF_SCREEN]


def test_timecodes_are_those_of_the_commands(page):
    rng = np.random.default_rng(0)
    for rate in (24, 25, Fraction(24000, 1001), Fraction(30000, 1001), Fraction(60000, 1001)):
        timebase = Timebase(Fraction(rate), int(rng.integers(3_000_000)), drop_frame=True)
        frames = [*range(1790, 1810), *rng.integers(2_000_000, size=200).tolist()]
        fields = {
            "rate": float(rate),
            "start": timebase.start,
            "dropFrame": timebase.supports_drop_frame,
        }
        actual = page.evaluate(
            "parameters[1].map(n => formatTimecode(parameters[0], n))", fields, frames
        )
        assert actual == list(map(timebase.format_timecode, frames))


def test_a_long_list_is_drawn_a_screen_at_a_time_and_printed_whole(page, page_path, tmp_path):
    before, text, after = re.split(
        r'(?<=id="results">)(.*?)(?=</script>)', page_path.read_text("utf-8"), flags=re.S
    )
    data = json.loads(text)
    data["rows"] *= 5
    content = before + json.dumps(data).replace("<", r"\u003c") + after
    (path := tmp_path / "long.html").write_text(content, "utf-8")
    page.open_page(path)
    assert len(list_row_indices(page)) < 20
    page.evaluate("showRow(filteredRows[18], 'A1')")
    assert len(list_row_indices(page)) == 2
    assert page.print_text().count("Cue ") == 20


def test_words_from_the_lips_appear_with_the_doubtful_first(page, tmp_path):
    lines = tuple(
        TimedLine(
            tuple(
                replace(word, evidence="lips", confidence=confidences.pop(0))
                for word in make_timed_words(text, start)
            ),
            "en",
        )
        for text, start, confidences in [("Move on.", 1, [0.9, 0.8]), ("Big farm.", 4, [0.95, 0.2])]
    )
    page.open_page(write_page_without_media(tmp_path / "a.html", ClipResult("ok", lines=lines)), "")
    assert "4 words timed from the lips, 1 doubtful." in page.find("#summary").text
    assert page.list_texts(".lips button") == ["farm. 20%", "Big 95%", "on. 80%", "Move 90%"]


def test_a_format_1_timeline_gets_a_page_without_its_media(page, tmp_path):
    source = GOLDEN_DIRECTORY / "format-1.otio"
    assert invoke_cli("report", source, "-o", tmp_path / "a.html").exit_code == 0
    page.open_page(tmp_path / "a.html")
    assert "Annotate it again for a verdict" in page.find("#summary").text
    assert page.find("article q").text
