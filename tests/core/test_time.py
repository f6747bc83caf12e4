"""Frame rates, timecode and intervals."""

from fractions import Fraction

import opentimelineio as otio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import round_to_frame, snap_frame_rate
from otio_vfa.core.timecode import Timebase

NTSC_FILM, NTSC = Fraction(24000, 1001), Fraction(30000, 1001)
RATES = st.sampled_from(
    [NTSC_FILM, Fraction(24), Fraction(25), NTSC, Fraction(50), 2 * NTSC, Fraction(60)]
)
FRAME_INDICES = st.integers(0, 3 * 3600 * 30)


@pytest.mark.parametrize(
    ("rounded_rate", "expected"),
    [
        (23.976, NTSC_FILM),
        (23.98, NTSC_FILM),
        (23.976024627685547, NTSC_FILM),
        (29.97, NTSC),
        (24.0, 24),
        (12.5, 12.5),
    ],
)
def test_rounded_rates_snap_to_exact_rates(rounded_rate, expected):
    assert snap_frame_rate(rounded_rate) == expected


@given(RATES, FRAME_INDICES)
def test_a_frame_index_round_trips_through_float_seconds(rate, frame):
    assert round_to_frame(round(float(frame / rate), 4), rate) == frame


@given(
    st.sampled_from([(NTSC_FILM, False), (NTSC, False), (NTSC, True), (2 * NTSC, True)]),
    FRAME_INDICES,
)
def test_timecode_agrees_with_otio_and_reads_back(counting, frame):
    rate, drop_frame = counting
    timebase = Timebase(rate, 0, drop_frame)
    time = otio.opentime.RationalTime(frame, float(rate))
    assert timebase.format_timecode(frame) == otio.opentime.to_timecode(
        time, float(rate), drop_frame
    )
    assert timebase.parse_timecode(timebase.format_timecode(frame)) == frame


@given(st.lists(st.tuples(st.integers(-5, 25), st.integers(1, 9)), max_size=6))
def test_subtracting_intervals_leaves_exactly_the_remainder(removed):
    remainder = Interval(0, 20).subtract(
        Interval(start, start + duration) for start, duration in removed
    )
    removed_times = {time for start, duration in removed for time in range(start, start + duration)}
    assert [time for part in remainder for time in range(part.start, part.end)] == sorted(
        set(range(20)) - removed_times
    )
