"""The level, opacity and framing of an item, read from each editor's effects into common units.

To support another format, have its reader attach `build_effect` results, or add a reader here.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from fractions import Fraction
from itertools import pairwise
from typing import Any

import opentimelineio as otio

from otio_vfa.core.errors import InputError
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import snap_frame_rate
from otio_vfa.core.schema import MetadataKey
from otio_vfa.timeline.values import (
    METADATA_KEY,
    get_available_range,
    get_metadata_list,
    get_metadata_value,
    iter_members,
    to_exact_seconds,
)


class Property(StrEnum):
    """What an effect controls. `build_effect` stores the values, so they may never change."""

    GAIN = "gain"  # linear
    OPACITY = "opacity"  # 0 to 1
    BLEND = "blend"  # not 0 if a composite mode or a key exposes lower tracks
    MATTE_ABOVE = "matte_above"  # not 0 if the next video above is this one's matte
    FILL_BELOW = "fill_below"  # not 0 if this is the matte of the next video below
    SCALE_X = "scale_x"  # 1 fills the frame
    SCALE_Y = "scale_y"
    NATIVE_SCALE_X = "native_scale_x"  # 1 keeps the size of the source's pixels
    NATIVE_SCALE_Y = "native_scale_y"
    OFFSET_X = "offset_x"  # of the centre to the right, in frame widths
    OFFSET_Y = "offset_y"  # of the centre downwards, in frame heights
    CROP_LEFT = "crop_left"  # each as a fraction of the source
    CROP_RIGHT = "crop_right"
    CROP_TOP = "crop_top"
    CROP_BOTTOM = "crop_bottom"


@dataclass(frozen=True)
class Curve:
    """The values of one property, at its keyframes or as a constant."""

    values: tuple[float, ...]
    # Ascending seconds from the item's start, for each of `values`. Empty if they are unknown.
    times: tuple[Fraction, ...] = ()

    def map_times(self, start: Fraction, speed: Fraction) -> "Curve":
        """Return this curve for an item that starts at `start`, and plays at `speed`."""
        return replace(self, times=tuple(start + time / speed for time in self.times))

    def find_intervals_below(
        self, level: float, span: Interval[Fraction]
    ) -> list[Interval[Fraction]]:
        """Return the parts of `span` below `level`, however the keyframes are interpolated."""
        if not self.times:
            return [span] if max(self.values) < level else []
        points = zip(
            (min(span.start, self.times[0]), *self.times, max(span.end, self.times[-1])),
            (self.values[0], *self.values, self.values[-1]),
            strict=True,
        )
        return [
            Interval(start, end) & span
            for (start, start_value), (end, end_value) in pairwise(points)
            if max(start_value, end_value) < level and span.overlaps(Interval(start, end))
        ]


@dataclass(frozen=True)
class _Parameter:
    """An editor's parameter, whose value times `factor` plus `offset` is that of `properties`."""

    properties: tuple[Property, ...]
    factor: float = 1.0
    offset: float = 0.0
    is_decibels: bool = False

    def convert(self, value: Any) -> float:
        """Raises `ValueError`, `TypeError` or `ArithmeticError` if `value` is not a finite number."""
        numerator, _, denominator = str(value).partition("/")  # AAF has rationals
        number = float(value) if not denominator else float(numerator) / float(denominator)
        number = 10 ** (number / 20) if self.is_decibels else number * self.factor + self.offset
        if not math.isfinite(number):
            raise ValueError(value)
        return number


type _Keyframes = list[tuple[Fraction | None, Any]]
type _Reading = Iterator[tuple[_Parameter, _Keyframes]]


def _make_percent_parameter(*properties: Property) -> _Parameter:
    return _Parameter(properties, 0.01)


_DECIBELS = _Parameter((Property.GAIN,), is_decibels=True)
_BLEND = _Parameter((Property.BLEND,))
_MUTE = _Parameter((Property.GAIN,), -1, 1)
_OFFSETS = _Parameter((Property.OFFSET_X,)), _Parameter((Property.OFFSET_Y,))
_CROPS = {side: Property(f"crop_{side}") for side in ("left", "top", "right", "bottom")}
_NATIVE_SCALE = _make_percent_parameter(Property.NATIVE_SCALE_X, Property.NATIVE_SCALE_Y)

_RESOLVE_PARAMETERS = {
    "volume": _DECIBELS,
    "opacity": _make_percent_parameter(Property.OPACITY),
    "composite mode": _BLEND,
    "transformationzoomx": _Parameter((Property.SCALE_X,)),
    "transformationzoomy": _Parameter((Property.SCALE_Y,)),
    "transformationpan": _OFFSETS[0],
    "transformationtilt": _Parameter((Property.OFFSET_Y,), -1),
    **{f"crop{side}": _Parameter((crop,)) for side, crop in _CROPS.items()},
}
_XML_PARAMETERS = {
    ("audiolevels", "level"): _Parameter((Property.GAIN,)),
    ("opacity", "opacity"): _make_percent_parameter(Property.OPACITY),
    ("basic", "scale"): _NATIVE_SCALE,
    **{("crop", side): _make_percent_parameter(crop) for side, crop in _CROPS.items()},
}
_AAF_PARAMETERS = {
    "Amplitude": _Parameter((Property.GAIN,)),
    "AFX_FG_KEY_OPACITY_U": _make_percent_parameter(Property.OPACITY),
    "AFX_SCALE_X_U": _make_percent_parameter(Property.SCALE_X),
    "AFX_SCALE_Y_U": _make_percent_parameter(Property.SCALE_Y),
}
# By the effect's match name, and then by the parameter's ID, since display names are translated.
_PREMIERE_PARAMETERS = {
    "Internal Volume": {0: _MUTE, 1: _Parameter((Property.GAIN,), 10 ** (15 / 20))},  # 1 is +15 dB
    "AudioFader": {0: _Parameter((Property.GAIN,)), 1: _MUTE},
    "AE.ADBE Opacity": {
        1: _make_percent_parameter(Property.OPACITY),
        2: _Parameter((Property.BLEND,), offset=-18),  # 18 is Normal
    },
    "AE.ADBE Motion": {
        8 + index: _make_percent_parameter(crop) for index, crop in enumerate(_CROPS.values())
    },
    "AE.ADBE AECrop": {
        1 + index: _make_percent_parameter(crop) for index, crop in enumerate(_CROPS.values())
    },
}
_PREMIERE_POSITION_ID, _PREMIERE_SCALE_ID, _PREMIERE_WIDTH_ID, _PREMIERE_UNIFORM_ID = 1, 2, 3, 4
_EDL_LEVEL = re.compile(r"(AUDIO|OPACITY|VIDEO) LEVEL AT \S+ IS +(-?[\d.]+)")


def read_effects(item: otio.core.Item) -> dict[Property, list[Curve]]:
    """Return the curves of the enabled effects of `item`. Invalid parameters are ignored."""
    readings = list(_read_item_metadata(item))
    for effect in iter_members(item.effects):
        for namespace in iter_members(effect.metadata) if effect.enabled else ():
            if reader := _READERS.get(namespace):
                with suppress(*_INVALID_VALUE_ERRORS):
                    readings += reader(effect.metadata[namespace], item)
    curves = defaultdict(list)
    for parameter, keyframes in readings:
        with suppress(*_INVALID_VALUE_ERRORS):
            curve = _build_curve(parameter, keyframes)
            for target in parameter.properties if keyframes else ():
                curves[target].append(curve)
    return dict(curves)


def build_effect(target: Property, curve: Curve) -> otio.schema.Effect:
    """Return an effect from which `read_effects` gives `curve` for `target`."""
    fields = {
        MetadataKey.EFFECT_PROPERTY.value: target.value,
        MetadataKey.EFFECT_VALUES.value: list(curve.values),
        MetadataKey.EFFECT_TIMES.value: list(map(float, curve.times)),
    }
    return otio.schema.Effect(target.value, target.value, {METADATA_KEY: fields})


def _build_curve(parameter: _Parameter, keyframes: _Keyframes) -> Curve:
    timed = sorted(
        (time, parameter.convert(value)) for time, value in keyframes if time is not None
    )
    if len(timed) < len(keyframes):
        return Curve(tuple(parameter.convert(value) for _, value in keyframes))
    return Curve(tuple(value for _, value in timed), tuple(time for time, _ in timed))


def _to_seconds(value: Any) -> Fraction:
    return Fraction(float(value)).limit_denominator(1_000_000)


def _read_item_metadata(item: otio.core.Item) -> _Reading:
    """XML has the composite mode on the clip, and an EDL has levels in comments."""
    mode = get_metadata_value(item.metadata, "fcp_xml", "compositemode")
    if str(mode or "normal").lower() != "normal":
        yield _BLEND, [(None, 1)]
    comments = get_metadata_list(item.metadata, "cmx_3600", "comments")
    if matches := list(filter(None, map(_EDL_LEVEL.match, map(str, comments)))):
        # The keyframes of several channels are interleaved, so their times are not used.
        yield _DECIBELS, [(None, match[2]) for match in matches if match[1] == "AUDIO"]
        opacities: _Keyframes = [(None, match[2]) for match in matches if match[1] != "AUDIO"]
        yield _make_percent_parameter(Property.OPACITY), opacities


def _read_generic_effect(effect: Any, _: otio.core.Item) -> _Reading:
    values = effect[MetadataKey.EFFECT_VALUES]
    times: list[Fraction | None] = list(map(_to_seconds, effect[MetadataKey.EFFECT_TIMES]))
    parameter = _Parameter((Property(effect[MetadataKey.EFFECT_PROPERTY]),))
    yield parameter, list(zip(times or [None] * len(values), values, strict=True))


def _read_resolve_effect(effect: Any, item: otio.core.Item) -> _Reading:
    """Keyframes count timeline frames from the item's start."""
    for entry in get_metadata_list(effect, "Parameters") if effect["Enabled"] else ():
        if parameter := _RESOLVE_PARAMETERS.get(str(entry["Parameter ID"]).lower()):
            rate = item.source_range and snap_frame_rate(item.source_range.duration.rate)
            keyframes = [
                (_to_seconds(frame) / rate if rate else None, keyframe["Value"])
                for frame, keyframe in entry.get("Key Frames", {}).items()
            ]
            yield parameter, keyframes or [(None, entry["Parameter Value"])]


def _read_xml_effect(effect: Any, item: otio.core.Item) -> _Reading:
    """Keyframes count frames from the start of the media."""
    for entry in get_metadata_list(effect, "parameter"):
        key = effect.get("effectid"), get_metadata_value(entry, "parameterid")
        if key not in _XML_PARAMETERS and key != ("basic", "center"):
            continue
        rate = snap_frame_rate(item.source_range.duration.rate)
        keyframes = [
            (_to_item_time(_to_seconds(keyframe["when"]) / rate, item), keyframe["value"])
            for keyframe in get_metadata_list(entry, "keyframe")
        ] or [(None, entry.get("value"))]
        if key in _XML_PARAMETERS:
            yield _XML_PARAMETERS[key], keyframes
        else:
            yield from _split_point(keyframes, ("horiz", "vert"), 0)


def _read_premiere_effect(effect: Any, item: otio.core.Item) -> _Reading:
    name = re.sub(r"^(Internal Volume) .*", r"\1", effect["MatchName"])  # such as "... Stereo"
    if name == "AE.ADBE Legacy Key Track Matte":
        yield _Parameter((Property.BLEND, Property.MATTE_ABOVE)), [(None, 1)]
    if name not in _PREMIERE_PARAMETERS:
        return
    entries = {
        entry["ID"]: _read_premiere_keyframes(entry, item)
        for entry in get_metadata_list(effect, "Parameters")
    }
    for parameter_id, parameter in _PREMIERE_PARAMETERS[name].items():
        yield parameter, entries.get(parameter_id, [])
    if name == "AE.ADBE Motion":
        is_uniform = all(value for _, value in entries.get(_PREMIERE_UNIFORM_ID, []))
        width_id = _PREMIERE_SCALE_ID if is_uniform else _PREMIERE_WIDTH_ID
        yield _make_percent_parameter(Property.NATIVE_SCALE_X), entries.get(width_id, [])
        yield _make_percent_parameter(Property.NATIVE_SCALE_Y), entries.get(_PREMIERE_SCALE_ID, [])
        yield from _split_point(entries.get(_PREMIERE_POSITION_ID, []), ("X", "Y"), 0.5)


def _read_premiere_keyframes(entry: Any, item: otio.core.Item) -> _Keyframes:
    keyframes = get_metadata_list(entry, "Keyframes")
    if not keyframes:
        return [(None, entry["StartValue"]["Value"])] if "StartValue" in entry else []
    times = [to_exact_seconds(keyframe["Position"]) for keyframe in keyframes]
    # Times that reach the media's start timecode include it.
    origin = media_start if max(times) >= (media_start := _get_media_start(item)) else 0
    return [
        (_to_item_time(time - origin, item), keyframe["Value"])
        for time, keyframe in zip(times, keyframes, strict=True)
    ]


def _read_aaf_effect(effect: Any, item: otio.core.Item) -> _Reading:
    """Keyframe times are fractions of the item's duration."""
    if str(get_metadata_value(effect, "Operation", "Name")).startswith("MatteKey"):
        yield _Parameter((Property.BLEND, Property.FILL_BELOW)), [(None, 1)]
    for name, parameter in _AAF_PARAMETERS.items():
        if isinstance(value := get_metadata_value(effect, "Parameters", name), Mapping):
            duration, points = to_exact_seconds(item.duration()), value["keyframe_values"]
            yield parameter, [(_to_seconds(time) * duration, level) for time, level in points]
        elif value is not None:
            yield parameter, [(None, value)]


def _split_point(keyframes: _Keyframes, axes: Iterable[str], centre: float) -> _Reading:
    for axis, parameter in zip(axes, _OFFSETS, strict=True):
        coordinates = [(time, get_metadata_value(point, axis)) for time, point in keyframes]
        yield replace(parameter, offset=-centre), coordinates


def _get_media_start(item: otio.core.Item) -> Fraction:
    available = get_available_range(item) if isinstance(item, otio.schema.Clip) else None
    return to_exact_seconds(available.start_time) if available else Fraction(0)


def _to_item_time(media_time: Fraction, item: otio.core.Item) -> Fraction | None:
    """Return None for a retimed item, since editors differ on whether keyframes are retimed too."""
    if any(isinstance(effect, otio.schema.TimeEffect) for effect in item.effects):
        return None
    if item.source_range is None:
        return media_time
    return media_time + _get_media_start(item) - to_exact_seconds(item.source_range.start_time)


_READERS = {
    METADATA_KEY: _read_generic_effect,
    "Resolve_OTIO": _read_resolve_effect,
    "PremierePro_OTIO": _read_premiere_effect,
    "fcp_xml": _read_xml_effect,
    "AAF": _read_aaf_effect,
}
_INVALID_VALUE_ERRORS = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
    InputError,
)
