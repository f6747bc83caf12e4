"""Flattening timelines to exact time maps."""

from fractions import Fraction

import opentimelineio as otio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from otio_vfa.core.interval import Interval
from otio_vfa.timeline.flatten import flatten_timeline
from tests.helpers.builders import make_gap, make_time_range, make_timeline

NTSC_FILM, NTSC = Fraction(24000, 1001), Fraction(30000, 1001)
RATES = st.sampled_from(
    [NTSC_FILM, Fraction(24), Fraction(25), NTSC, Fraction(50), 2 * NTSC, Fraction(60)]
)


@pytest.mark.parametrize(
    ("start", "expected_timecode"), [(108000, "01:00:00:00"), (107892, "01:00:00;00")]
)
def test_drop_frame_is_inferred_from_the_start_frame(start, expected_timecode):
    (flat_timeline,) = flatten_timeline(make_timeline(start, NTSC))
    assert flat_timeline.timebase.format_timecode(0) == expected_timecode


@given(RATES, st.lists(st.integers(1, 20_000), min_size=1, max_size=30))
def test_clip_boundaries_accumulate_no_rounding_error(rate, durations):
    clips = [
        otio.schema.Clip(source_range=make_time_range(7, duration, round(float(rate), 3)))
        for duration in durations
    ]
    (flat_timeline,) = flatten_timeline(make_timeline(0, rate, V1=clips))
    assert flat_timeline.clips[-1].time_map.span == Interval(
        sum(durations[:-1]) / rate, sum(durations) / rate
    )


@given(RATES, st.integers(0, 50), st.integers(0, 50), st.integers(0, 99), st.integers(0, 500))
def test_a_trimmed_nest_maps_time_as_otio_does(rate, gap_frames, inner_gap_frames, trim, start):
    clip = otio.schema.Clip(source_range=make_time_range(start, 200, rate))
    inner = otio.schema.Track(children=[make_gap(inner_gap_frames, rate), clip])
    nest = otio.schema.Stack(children=[inner], source_range=make_time_range(trim, 100, rate))
    root = make_timeline(0, rate, V1=[make_gap(gap_frames, rate), nest])
    (flat_timeline,) = flatten_timeline(root)
    time = flat_timeline.clips[0].time_map
    source = otio.opentime.RationalTime(start + 100, float(rate))
    expected = clip.transformed_time(source, root.tracks).value
    assert time.to_timeline_time((start + 100) / rate) * rate == round(expected)
    assert time.span == Interval(
        (gap_frames + max(inner_gap_frames - trim, 0)) / rate, (gap_frames + 100) / rate
    )
