"""Selectors and parameters for tests of the review page of `DubbedScene`."""

import pytest

FIRST, CROSSING, OMITTED, OFF_SCREEN = range(4)

in_both_sizes = pytest.mark.parametrize(
    "page", ["chromium desktop", "chromium phone"], indirect=True
)
in_all_browsers = pytest.mark.parametrize(
    "page",
    ["chromium desktop", "chromium phone", "firefox desktop", "firefox phone"],
    indirect=True,
)


def select_cell(row_index, track):
    return f"article:nth-child({row_index + 1}) [data-track='{track}']"


def list_row_indices(page):
    """Return the index, in time order, of each row that is drawn."""
    return [int(text.removeprefix("Cue ")) - 1 for text in page.list_texts(".cue")]
