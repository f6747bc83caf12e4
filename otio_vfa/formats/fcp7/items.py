"""The timing of clip items in Final Cut Pro 7 XML, shared by the reader and the writers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from xml.etree.ElementTree import Element

import opentimelineio as otio

from otio_vfa.core.rates import round_to_frame
from otio_vfa.formats.fcp7.elements import add_element, read_number, set_child_text
from otio_vfa.timeline.values import to_exact_seconds

CLIP_TAGS = ("clipitem", "generatoritem")
TRANSITION_TAG = "transitionitem"
_TICKS_PER_SECOND = 254_016_000_000  # Premiere's time unit
_TIME_REMAP_XPATH = "effect[effectid='timeremap']"


@dataclass(frozen=True)
class Placement:
    """The position, in-point and speed of a clip item."""

    start: int  # frames of the sequence, from cut to cut
    end: int
    source_in: Fraction  # seconds into the file, at `start`
    speed: Fraction | None = Fraction(1)  # None for a retime that XML does not record reliably
    # Frames that play beyond each cut, where a transition defines the boundary; else None.
    head_frames: int | None = None
    tail_frames: int | None = None


@dataclass(frozen=True)
class TransitionRange:
    """A transition, in frames of the sequence."""

    start: int
    cut: int
    end: int
    alignment: str


def find_transition(
    item: otio.core.Item, side: int, cut: int, rate: Fraction
) -> TransitionRange | None:
    """Return the transition before (`side` -1) or after (1) `item`, at frame `cut`, or None."""
    track = item.parent()
    transition = track.neighbors_of(item)[side > 0]
    if not isinstance(transition, otio.schema.Transition):
        return None
    frames_before, frames_after = (
        round_to_frame(to_exact_seconds(offset), rate)
        for offset in (transition.in_offset, transition.out_offset)
    )
    neighbor = track.neighbors_of(transition)[side > 0]
    alignment = "center" if frames_before and frames_after else "end" if frames_before else "start"
    if neighbor is None or isinstance(neighbor, otio.schema.Gap):
        frames_before, frames_after, alignment = (
            (frames_before, 0, "end-black") if side > 0 else (0, frames_after, "start-black")
        )
    is_valid = 0 <= cut - frames_before < cut + frames_after
    return (
        TransitionRange(cut - frames_before, cut, cut + frames_after, alignment)
        if is_valid
        else None
    )


def read_rate(element: Element, default_rate: Fraction) -> Fraction:
    """Return the frame rate of `element`, or `default_rate` if it has no valid one."""
    timebase = read_number(element, "rate/timebase")
    if not timebase or timebase < 1:
        return default_rate
    is_ntsc = (element.findtext("rate/ntsc") or "").strip().upper() == "TRUE"
    return timebase * Fraction(1000, 1001) if is_ntsc else timebase


def read_transition_frames(transition: Element, rate: Fraction) -> tuple[int, int, int]:
    """Return the start, cut and end of `transition`, in frames of the sequence."""
    start, end = (int(read_number(transition, tag) or 0) for tag in ("start", "end"))
    side = (transition.findtext("alignment") or "").partition("-")[0]
    ticks = read_number(transition, "cutPointTicks")
    middle = (
        (start + end) // 2
        if ticks is None
        else start + round_to_frame(ticks / _TICKS_PER_SECOND, rate)
    )
    return start, {"start": start, "end": end}.get(side, min(max(middle, start), end)), end


def compute_cut_ticks(transition: TransitionRange, rate: Fraction) -> int:
    """Return the ticks from the start of `transition` to its cut."""
    return round_to_frame((transition.cut - transition.start) / rate, _TICKS_PER_SECOND)


def iter_placements(track: Element, rate: Fraction) -> Iterator[tuple[Element, Placement]]:
    """Yield each clip item of `track` with its placement, in a sequence at `rate`."""
    items = [item for item in track if item.tag in (*CLIP_TAGS, TRANSITION_TAG)]
    transitions = [
        read_transition_frames(item, rate) if item.tag == TRANSITION_TAG else None for item in items
    ]
    for item, before, after in zip(
        items, [None, *transitions], [*transitions[1:], None], strict=False
    ):
        if item.tag in CLIP_TAGS:
            yield item, _read_placement(item, before, after, rate)


def _read_placement(
    item: Element, before: tuple[int, ...] | None, after: tuple[int, ...] | None, rate: Fraction
) -> Placement:
    start, end = (
        round(-1 if (value := read_number(item, tag)) is None else value)
        for tag in ("start", "end")
    )
    head_frames = tail_frames = None
    if start < 0 and before:
        start, head_frames = before[1], before[1] - before[0]
    if end < 0 and after:
        end, tail_frames = after[1], after[2] - after[1]
    source_in, source_out = (
        (read_number(item, tag) or 0) / read_rate(item, rate) for tag in ("in", "out")
    )
    frame_count = (
        round_to_frame(source_out - source_in, rate) - (head_frames or 0) - (tail_frames or 0)
    )
    if start < 0:  # its transition is missing
        start = max(end - frame_count, 0)
    placement = Placement(
        start,
        end if end >= 0 else start + frame_count,
        source_in,
        _read_speed(item),
        head_frames,
        tail_frames,
    )
    placement = _refine_with_ticks(item, placement, source_out - source_in, rate)
    return replace(
        placement,
        source_in=placement.source_in + (head_frames or 0) / rate * (placement.speed or 1),
    )


def _refine_with_ticks(
    item: Element, placement: Placement, duration: Fraction, rate: Fraction
) -> Placement:
    """Premiere's ticks are exact, while its frames are rounded and may include a crossfade."""
    source_in, source_out = (
        Fraction(read_number(item, tag) or 0, _TICKS_PER_SECOND)
        for tag in ("pproTicksIn", "pproTicksOut")
    )
    if placement.speed != 1:  # frames count retimed time, so the ticks must confirm them
        speed = placement.speed
        if (
            speed
            and source_out > source_in
            and abs(source_in / speed - placement.source_in) * rate < 1
        ):
            return replace(placement, source_in=source_in)
        return replace(placement, speed=None)
    shift_frames = abs(source_in - placement.source_in) * rate
    excess_frames = (duration - source_out + source_in) * rate
    is_stale = shift_frames >= 1 and abs(excess_frames) < 1  # another program slipped the clip
    if source_out <= source_in or is_stale:
        return placement
    if excess_frames >= 1 and placement.head_frames is None and placement.tail_frames is None:
        placement = replace(
            placement,
            end=min(placement.end, placement.start + round_to_frame(source_out - source_in, rate)),
        )
    is_audio = item.findtext("sourcetrack/mediatype") == "audio"  # it can start inside a frame
    return replace(placement, source_in=source_in) if shift_frames >= 1 or is_audio else placement


def find_time_remaps(item: Element) -> list[Element]:
    """Return the Time Remap filters of `item`."""
    return [
        element for element in item.findall("filter") if element.find(_TIME_REMAP_XPATH) is not None
    ]


def _read_speed(item: Element) -> Fraction | None:
    if not find_time_remaps(item):
        return Fraction(1)
    format_xpath = f"filter/{_TIME_REMAP_XPATH}/parameter[parameterid='{{}}']/value".format
    percent = read_number(item, format_xpath("speed")) or 0
    is_reversed = (item.findtext(format_xpath("reverse")) or "").upper() == "TRUE"
    is_constant_forward = (
        percent > 0 and not is_reversed and not read_number(item, format_xpath("variablespeed"))
    )
    return Fraction(percent, 100) if is_constant_forward else None


def write_placement(item: Element, placement: Placement, rate: Fraction) -> None:
    """Write the times of `placement` to `item`, and its speed if that has changed."""
    speed, item_rate = placement.speed or Fraction(1), read_rate(item, rate)
    head_frames, tail_frames = placement.head_frames or 0, placement.tail_frames or 0
    played_seconds = (head_frames + placement.end - placement.start + tail_frames) / rate
    source_in = placement.source_in - head_frames / rate * speed
    in_frame = round_to_frame(source_in / speed, item_rate)
    set_child_text(item, "start", placement.start if placement.head_frames is None else -1)
    set_child_text(item, "end", placement.end if placement.tail_frames is None else -1)
    set_child_text(item, "in", in_frame)
    set_child_text(item, "out", in_frame + round_to_frame(played_seconds, item_rate))
    set_child_text(item, "pproTicksIn", round_to_frame(source_in, _TICKS_PER_SECOND))
    set_child_text(
        item, "pproTicksOut", round_to_frame(source_in + played_seconds * speed, _TICKS_PER_SECOND)
    )
    if (old_speed := _read_speed(item)) and abs(old_speed - speed) > 1e-8:
        if duration := read_number(item, "duration"):
            set_child_text(item, "duration", round(duration * old_speed / speed))
        _write_speed(item, speed)


def _write_speed(item: Element, speed: Fraction) -> None:
    for time_remap in find_time_remaps(item):
        item.remove(time_remap)
    effect = add_element(
        add_element(item, "filter"),
        "effect",
        name="Time Remap",
        effectid="timeremap",
        effectcategory="motion",
        effecttype="motion",
        mediatype="video",  # Premiere writes this for audio too
    )
    percent = f"{float(100 * speed):.10g}"
    for name, value in (("variablespeed", 0), ("speed", percent), ("reverse", False)):
        add_element(effect, "parameter", parameterid=name, name=name, value=value)
