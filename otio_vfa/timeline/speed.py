"""The constant speed of an OTIO item, from its time effects."""

from collections.abc import Mapping
from fractions import Fraction

import opentimelineio as otio

from otio_vfa.timeline.values import (
    get_metadata_value,
)


def compute_speed(item: otio.core.Item) -> tuple[Fraction, str | None]:
    """Return the speed factor of `item`, and a skip reason if it has an unsupported retime."""
    speed = Fraction(1)
    for effect in item.effects:
        if _is_xml_retime(effect):
            return speed, "The clip is retimed, which XML does not record reliably. Export as OTIO."
        if not isinstance(effect, otio.schema.TimeEffect) or not effect.enabled:
            continue
        if not isinstance(effect, otio.schema.LinearTimeWarp):
            return (
                speed,
                "The clip has a speed ramp, which OTIO does not describe. Render it in place.",
            )
        if effect.time_scalar < 0:
            return speed, "The clip plays in reverse, so it has no words to time."
        if not 1 / 64 <= effect.time_scalar <= 64:
            return speed, "The clip is a freeze frame or a time lapse, so it has no words to time."
        speed *= Fraction(effect.time_scalar).limit_denominator(100_000)
    return speed, None


def _is_xml_retime(effect: otio.schema.Effect) -> bool:
    if get_metadata_value(effect.metadata, "fcp_xml", "effectid") != "timeremap":
        return False
    parameters = get_metadata_value(effect.metadata, "fcp_xml", "parameter") or []
    values = {
        get_metadata_value(parameter, "parameterid"): get_metadata_value(parameter, "value")
        for parameter in ([parameters] if isinstance(parameters, Mapping) else parameters)
    }
    return (
        values.get("speed"),
        values.get("reverse", "FALSE"),
        values.get("variablespeed", "0"),
    ) != ("100", "FALSE", "0")
