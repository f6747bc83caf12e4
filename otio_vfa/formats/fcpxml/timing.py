"""Time in FCPXML: rational values, the positions of story elements, rate conforming and retimes.

An element's `offset` and `duration` are in its parent's time. Its `start`, its markers and the
offsets of its children are in its local time. Each relation between two such times is a `TimeMap`.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple
from xml.etree.ElementTree import Element

from otio_vfa.core.edit_list import TimeMap
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import snap_frame_rate

ALL_TIME = Interval(Fraction(-(10**11)), Fraction(10**11))
_TIME = re.compile(r"\s*(-?\d{1,20}(?:/0*[1-9]\d{0,19}|\.\d{1,20})?)s?\s*", re.ASCII)
_RATE = re.compile(r"[1-9]\d{0,2}(\.\d{1,6})?", re.ASCII)
_MAX_CONFORM_CHANGE = Fraction(45, 1000)  # 23.976 fps to 25 fps is the largest: 4.3 %
_FREEZE_SPEED = Fraction(1, 10**9)  # a `TimeMap` must be invertible


class Retime(Enum):
    """A retime that has no constant forward speed."""

    FREEZE = auto()
    REVERSE = auto()
    RAMP = auto()


class RetimeSegment(NamedTuple):
    """A linear part of a retime. With `retime`, the map gives only the source range in use."""

    time_map: TimeMap
    retime: Retime | None


class LocalClock(NamedTuple):
    """The map from timeline time to the local time of a clip, and whether it has a `timeMap`."""

    time_map: TimeMap
    is_retimed: bool


def read_time(element: Element, attribute: str, default: Fraction = Fraction(0)) -> Fraction:
    """Return the seconds in `attribute` of `element`. Raises `ValueError` if it is not a time."""
    if (text := element.get(attribute)) is None:
        return default
    if (seconds := _parse_time(text)) is None:
        raise ValueError(f"the {attribute} of {describe_element(element)} is not a valid time")
    return seconds


def describe_element(element: Element) -> str:
    """Return the tag and name of `element`, for an error message."""
    name = element.get("name")
    return f"the {element.tag} '{name}'" if name else f"a <{element.tag}>"


def format_time(seconds: Fraction) -> str:
    return f"{seconds}s"


def compose_maps(outer: TimeMap, inner: TimeMap) -> TimeMap:
    """Return the map that applies `outer` and then `inner`, over the span where both apply."""
    span = outer.span & map_interval(outer, inner.span)
    source_start = inner.to_source_time(outer.to_source_time(span.start))
    return TimeMap(span, source_start, outer.speed * inner.speed)


def map_interval(time_map: TimeMap, source_interval: Interval[Fraction]) -> Interval[Fraction]:
    """Return `source_interval` in the time of the span of `time_map`."""
    return Interval(*map(time_map.to_timeline_time, source_interval))


def replace_span(time_map: TimeMap, span: Interval[Fraction]) -> TimeMap:
    """Return the same linear function over `span`."""
    return TimeMap(span, time_map.to_source_time(span.start), time_map.speed)


def read_source_rate(element: Element) -> Fraction | None:
    """Return the frame rate of the local time of `element`, if it differs from its parent's."""
    if (conform := element.find("conform-rate")) is None:
        return None
    text = conform.get("srcFrameRate", "")
    return snap_frame_rate(float(text)) if _RATE.fullmatch(text) else None


def read_conform_speed(element: Element, parent_rate: Fraction) -> Fraction:
    """Return the local seconds of `element` per second of a parent at `parent_rate` fps.

    The file says only that the media is scaled. Apple documents scaling to a nearby multiple or
    divisor of `parent_rate`. In real exports, 23.976 fps also plays as 24 fps at 30 to 60 fps.
    """
    source_rate = read_source_rate(element)
    if source_rate is None or element.find("conform-rate[@scaleEnabled='0']") is not None:
        return Fraction(1)
    whole_rate_speed = round(source_rate) / source_rate
    ratio = parent_rate / source_rate
    speed = ratio / round(ratio) if ratio > 1 else ratio * round(1 / ratio)
    if abs(speed - 1) > _MAX_CONFORM_CHANGE:
        return whole_rate_speed
    if round(ratio) > 1 and whole_rate_speed != 1:
        # Both rules apply. A clip that was scaled to `parent_rate` starts on one of its frames.
        start_frame = read_time(element, "start") / speed * parent_rate
        return speed if start_frame.denominator == 1 else whole_rate_speed
    return speed


def iter_retime_segments(element: Element, local_map: TimeMap) -> Iterator[RetimeSegment]:
    """Yield the maps to the time of the content of `element`, given the map to its local time."""
    time_map = element.find("timeMap")
    points = sorted(
        () if time_map is None else time_map.iter("timept"),
        key=lambda point: read_time(point, "time"),
    )
    pairs = [
        (first, second)
        for first, second in pairwise(points)
        if read_time(first, "time") < read_time(second, "time")
    ]
    if not pairs:
        yield RetimeSegment(local_map, None)
    for index, (first, second) in enumerate(pairs):
        span = Interval(read_time(first, "time"), read_time(second, "time"))
        values = read_time(first, "value"), read_time(second, "value")
        speed = (values[1] - values[0]) / span.duration
        line = TimeMap(span, min(values), abs(speed) or _FREEZE_SPEED)
        retime = None if speed > 0 else Retime.REVERSE if speed else Retime.FREEZE
        # The outer segments are extended, because a clip's range is rounded to frames.
        is_first, is_last = index == 0, index == len(pairs) - 1
        full_span = Interval(
            ALL_TIME.start if is_first else span.start, ALL_TIME.end if is_last else span.end
        )
        constant_span = full_span & Interval(
            full_span.start + (0 if is_first else _read_easing(first, "outTime", span)),
            full_span.end - (0 if is_last else _read_easing(second, "inTime", span)),
        )
        yield RetimeSegment(compose_maps(local_map, replace_span(line, constant_span)), retime)
        for ramp_span in full_span.subtract([constant_span]):
            yield RetimeSegment(compose_maps(local_map, replace_span(line, ramp_span)), Retime.RAMP)


def _read_easing(point: Element, attribute: str, span: Interval[Fraction]) -> Fraction:
    """Return the seconds of the adjacent segment `span` in which the speed changes gradually."""
    interpolation = point.get("interp", "smooth2")
    if interpolation == "linear":
        return Fraction(0)
    default = span.duration if interpolation == "smooth" else Fraction(0)
    return min(abs(read_time(point, attribute, default)), span.duration)


@lru_cache(maxsize=2**14)  # each use of a compound clip reads the same values
def _parse_time(text: str) -> Fraction | None:
    match = _TIME.fullmatch(text)
    seconds = Fraction(match[1]) if match else None
    return seconds if seconds is not None and abs(seconds) < ALL_TIME.end / 100 else None
