"""The position of a dub file, from its time reference."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otio_vfa.core.timecode import Timebase
from otio_vfa.timeline.dub_placement import compute_dub_placement

FILM, NTSC = Fraction(24_000, 1001), Fraction(30_000, 1001)


def compute_placement(
    reference_seconds, duration, timecode="01:00:00:00", rate=25, video_duration=600
):
    timebase = Timebase(Fraction(rate), drop_frame=";" in timecode)
    timebase = Timebase(timebase.rate, timebase.parse_timecode(timecode), timebase.drop_frame)
    time_reference = Fraction(round(48_000 * reference_seconds), 48_000)
    frame, placement = compute_dub_placement(
        time_reference, Fraction(duration), timebase, Fraction(video_duration)
    )
    return frame, placement.is_excerpt, placement.is_certain


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((3600, 600), (0, False, True)),
        ((3592, 608), (-200, False, True)),  # pre-roll
        ((3700, 4), (2500, True, True)),  # a retake
        ((3600, 100), (0, False, True)),  # cut short
        ((3592, 100), (-200, False, True)),
        ((3605, 300), (125, False, True)),  # it starts at its first line, and is cut short
        ((3700, 500), (2500, False, True)),  # it lacks its head
        ((36_000, 600), (0, False, True)),  # another hour
        ((36_100, 4), (2500, True, False)),
        ((50_000, 600), (0, False, True)),  # a time of day
        ((50_000, 4), (0, False, False)),
        ((100, 4, "00:00:00:00"), (2500, True, True)),
        ((3592, 600, "00:00:00:00"), (0, False, True)),  # the video has the same pre-roll
        ((3600, 9000, "00:00:00:00", 25, 9000), (0, False, True)),
        ((4200, 4, "00:00:00:00", 25, 5400), (105_000, True, False)),  # or an hour earlier
        ((4200, 4, "01:00:00:00", 25, 5400), (15_000, True, True)),
        ((3603.6, 600, "01:00:00:00", FILM), (0, False, True)),
        ((3600, 600, "01:00:00:00", FILM), (0, False, True)),
        ((36_000, 600, "10:00:00:00", FILM), (0, False, True)),
        ((3600, 600, "00:00:00:00", FILM), (0, False, True)),
        ((3700.0123, 4, "01:00:00:00", FILM), (2312, True, False)),  # on neither frame grid
        ((3600, 600, "01:00:00;00", NTSC), (0, False, True)),
    ],
)
def test_placement(arguments, expected):
    assert compute_placement(*arguments) == expected


@given(
    rate=st.sampled_from([Fraction(24), Fraction(25), FILM, NTSC]),
    hour=st.integers(1, 23),
    frame=st.integers(25, 14_000),
    counts_timecode_seconds=st.booleans(),
)
def test_a_retake_is_placed_exactly_or_is_uncertain(rate, hour, frame, counts_timecode_seconds):
    frame_number = 3600 * hour * round(rate) + frame
    reference = Fraction(frame_number) / (round(rate) if counts_timecode_seconds else rate)
    actual, _, is_certain = compute_placement(reference, 3, f"{hour:02}:00:00:00", rate)
    assert actual == frame or not is_certain
