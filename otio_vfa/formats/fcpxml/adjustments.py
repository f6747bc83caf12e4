"""The level, opacity and framing of a story element, as curves in timeline time."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from operator import mul
from xml.etree.ElementTree import Element

from otio_vfa.formats.fcpxml.timing import LocalClock, describe_element, read_time
from otio_vfa.timeline.effects import Curve, Property

type Adjustment = tuple[Property, Curve]
type FrameSize = tuple[float, float]

_MAX_LEVEL_DB = 96
_DEFAULT_FRAME_SIZE = (1920, 1080)
_SCALES = Property.SCALE_X, Property.SCALE_Y


def iter_audio_adjustments(element: Element, clock: LocalClock) -> Iterator[Adjustment]:
    """Yield the gain of `element`, if it has one."""
    yield from _read_parameter(
        element.find("adjust-volume"),
        "amount",
        Property.GAIN,
        clock,
        lambda level_db: 10 ** (min(level_db, _MAX_LEVEL_DB) / 20),
    )


def iter_video_adjustments(
    element: Element,
    clock: LocalClock,
    content_size: FrameSize | None,
    frame_size: FrameSize | None,
) -> Iterator[Adjustment]:
    """Yield the opacity, blend mode, scale, position and crop of `element` that are not defaults."""
    frame_width, frame_height = frame_size = frame_size or content_size or _DEFAULT_FRAME_SIZE
    content_width, content_height = content_size = content_size or frame_size
    yield from _read_conform(element, content_size, frame_size)
    if (blend := element.find("adjust-blend")) is not None:
        yield from _read_parameter(blend, "amount", Property.OPACITY, clock, float)
        if blend.get("mode", "").lower().split()[:1] not in ([], ["0"], ["normal"]):
            yield Property.BLEND, Curve((1.0,))
    # Positions are percentages of the frame's height, upwards, and crops of the content's height.
    position_factors = frame_height / frame_width / 100, -1 / 100
    transform = element.find("adjust-transform")
    for axis, offset in enumerate((Property.OFFSET_X, Property.OFFSET_Y)):
        yield from _read_parameter(transform, "scale", _SCALES[axis], clock, float, axis)
        convert = partial(mul, position_factors[axis])
        yield from _read_parameter(transform, "position", offset, clock, convert, axis)
    # The other crop modes enlarge their result to fill the frame again.
    crop = element.find("adjust-crop[@mode='trim']")
    if crop is not None and crop.get("enabled") != "0":
        for side in ("left", "right", "top", "bottom"):
            factor = (content_height / content_width if side in ("left", "right") else 1) / 100
            target = Property(f"crop_{side}")
            yield from _read_parameter(
                crop.find("trim-rect"), side, target, clock, partial(mul, factor)
            )


def _read_conform(
    element: Element, content_size: FrameSize, frame_size: FrameSize
) -> Iterator[Adjustment]:
    fractions = [content / frame for content, frame in zip(content_size, frame_size, strict=True)]
    conform = element.find("adjust-conform")
    conform_type = "fit" if conform is None else conform.get("type", "fit")
    divisor = {"fill": min(fractions), "none": 1}.get(conform_type, max(fractions))
    for target, fraction in zip(_SCALES, fractions, strict=True):
        if not math.isclose(fraction, divisor):
            yield target, Curve((fraction / divisor,))


def _read_parameter(
    adjustment: Element | None,
    name: str,
    target: Property,
    clock: LocalClock,
    convert: Callable[[float], float],
    axis: int = 0,
) -> Iterator[Adjustment]:
    """Yield the keyframes of the parameter `name`, or else its constant value, if it has either."""
    if adjustment is None or adjustment.get("enabled") == "0":
        return

    def parse_value(text: str) -> float:
        try:
            value = convert(float(text.lower().replace("db", "").split()[: axis + 1][-1]))
        except (ValueError, IndexError):
            value = math.nan
        if not math.isfinite(value):
            raise ValueError(f"the {name} of {describe_element(adjustment)} is not a number")
        return value

    text, keyframes = adjustment.get(name), []
    for parameter in adjustment.findall("param"):
        if parameter.get("name", "").lower() == name:
            # An animated position has one nested parameter for each axis.
            for source in [parameter, *parameter.findall(f"param[@name='{'XY'[axis]}']")]:
                text = source.get("value", text)
                keyframes += source.findall("keyframeAnimation/keyframe[@value]")
    if keyframes:
        keyframes.sort(key=_read_keyframe_time)
        # It is not known whether a retimed clip's keyframes are in retimed time.
        local_times = () if clock.is_retimed else map(_read_keyframe_time, keyframes)
        values = (parse_value(keyframe.attrib["value"]) for keyframe in keyframes)
        yield target, Curve(tuple(values), tuple(map(clock.time_map.to_timeline_time, local_times)))
    elif text is not None:
        yield target, Curve((parse_value(text),))


def _read_keyframe_time(keyframe: Element) -> Fraction:
    return read_time(keyframe, "time")
