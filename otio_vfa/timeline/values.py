"""Reading times and metadata from OTIO objects, which may hold any value."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import islice
from typing import Any

import opentimelineio as otio

from otio_vfa.core.errors import InputError
from otio_vfa.core.rates import snap_frame_rate

METADATA_KEY = "otio_vfa"  # this package's metadata namespace
MAX_TIME_SECONDS = 10**12


def to_exact_seconds(time: otio.opentime.RationalTime) -> Fraction:
    """Return `time` as exact seconds, without float rounding error.

    Raises `InputError` if it is not finite or out of range.
    """
    try:
        exact = Fraction(time.value).limit_denominator(10_000) / snap_frame_rate(time.rate)
        if time.rate < 0 or abs(exact) > MAX_TIME_SECONDS:
            raise ValueError
        return exact
    except (ValueError, OverflowError, ZeroDivisionError) as error:
        raise InputError(
            f"The timeline holds an impossible time, {time}. Export it again."
        ) from error


def get_metadata_value(metadata: Any, *keys: str) -> Any:
    """Return the value at the path `keys` in `metadata`, which may have any structure, or None."""
    for key in keys:
        if not (isinstance(metadata, Mapping) and key in iter_members(metadata)):
            return None
        metadata = metadata[key]
    return metadata


def iter_members(container: Any) -> Iterator[Any]:
    """Iterate over an OTIO container, without the C++ exception that ends its own iterator.

    That exception, like the one for a missing key, costs as much as reading 50 values.
    """
    return islice(container, len(container))


def get_available_range(clip: otio.schema.Clip) -> otio.opentime.TimeRange | None:
    """Return the media's available range, or None if absent or invalid.

    Kdenlive writes a rate of 0 for audio files.
    """
    available = getattr(clip.media_reference, "available_range", None)
    return (
        available if available and is_valid_time(available.start_time, available.duration) else None
    )


def is_valid_time(*times: otio.opentime.RationalTime) -> bool:
    """Return whether all `times` have a usable rate and a finite, plausible value."""
    return all(
        1e-3 < time.rate < 1e12 and abs(time.to_seconds()) < MAX_TIME_SECONDS for time in times
    )


def get_metadata_list(metadata: Any, *keys: str) -> list[Any]:
    """Return the list at the path `keys`. The XML adapter makes one only for a repeated element."""
    value = get_metadata_value(metadata, *keys)
    if isinstance(value, Mapping | str):
        return [value]
    return list(iter_members(value)) if isinstance(value, Sequence) else []


def iter_lineage(item: otio.core.Item) -> Iterator[otio.core.Item]:
    """Yield `item`, and then each composition that contains it, from the innermost."""
    while item is not None:
        yield item
        item = item.parent()
