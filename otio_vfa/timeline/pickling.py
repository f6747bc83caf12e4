"""Pickling records that hold OTIO objects, which have no support for it themselves."""

from typing import Any

import opentimelineio as otio


def reduce_with_timeline(record: Any) -> tuple[Any, ...]:
    """Implement `__reduce__` for a dataclass whose field `timeline` is an OTIO object."""
    fields = vars(record) | {"timeline": record.timeline.to_json_string(0)}
    return _restore_record, (type(record), fields)


def _restore_record(record_type: type, fields: dict[str, Any]) -> Any:
    timeline = otio.core.deserialize_json_from_string(fields["timeline"])
    return record_type(**fields | {"timeline": timeline})
