"""Conversion between dataclasses and JSON values, by the keys that their fields declare."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

import msgspec

from otio_vfa.core.schema import Key, ResultKey, Storage

_TIME_KEYS = (ResultKey.START, ResultKey.END)
_TIME_DIGITS, _FLOAT_DIGITS = 4, 5


class _Attribute(NamedTuple):
    name: str
    key: str
    annotation: Any
    is_always_stored: bool
    is_property: bool  # written for other readers, and never read


def serialize(value: Any) -> Any:
    """Return `value` with each dataclass as a dict of all its keys, and numbers unchanged.

    Raises:
        TypeError: A field declares neither a key nor `Storage.NEVER`.
    """
    if isinstance(value, tuple | list):
        return [serialize(item) for item in value]
    if isinstance(value, dict):
        return {str(key): serialize(item) for key, item in value.items()}
    if not is_dataclass(value):
        return value
    record_type: Any = type(value)
    return {
        attribute.key: serialize(getattr(value, attribute.name))
        for attribute in _list_attributes(record_type)
    }


def to_json_value(value: Any) -> Any:
    """Return `value` as JSON values, with floats rounded and the empty fields of records omitted.

    A record's `start` and `end` are clamped to zero. Raises `TypeError` as `serialize` does.
    """
    if isinstance(value, float):
        return round(float(value), _FLOAT_DIGITS)
    if isinstance(value, str):
        return str(value)  # subclasses are not JSON values for OTIO
    if isinstance(value, tuple | list):
        return [to_json_value(item) for item in value]
    if isinstance(value, dict):
        return {str(key): to_json_value(item) for key, item in value.items()}
    if not is_dataclass(value):
        return value
    record_type: Any = type(value)
    document = {}
    for attribute in _list_attributes(record_type):
        item = getattr(value, attribute.name)
        if attribute.key in _TIME_KEYS:
            document[attribute.key] = round(max(float(item), 0.0), _TIME_DIGITS)
        elif attribute.is_always_stored or not _is_empty(item):
            document[attribute.key] = to_json_value(item)
    return document


def deserialize[Record](document: Any, record_type: type[Record]) -> Record:
    """Return the JSON value `document` as a `record_type`. Unknown keys are ignored.

    Raises:
        ValueError: A required key is missing, or a value has the wrong type or range.
    """
    try:
        return msgspec.convert(to_field_names(document, record_type), record_type)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from error


def to_field_names(document: Any, annotation: Any) -> Any:
    """Return `document`, a value of type `annotation`, with its keys replaced by field names."""
    if not isinstance(document, dict | list | tuple):
        return document
    annotation, item_annotation = _resolve_annotation(annotation)
    if not isinstance(document, dict):
        return [to_field_names(item, item_annotation) for item in document]
    if not is_dataclass(annotation):
        return {key: to_field_names(item, item_annotation) for key, item in document.items()}
    record_type: Any = annotation
    return {
        attribute.name: to_field_names(document[attribute.key], attribute.annotation)
        for attribute in _list_attributes(record_type)
        if attribute.key in document and not attribute.is_property
    }


def get_keys(record_type: type) -> Mapping[str, str]:
    """Return the key of each stored field and property of `record_type`, by attribute name."""
    return {attribute.name: attribute.key for attribute in _list_attributes(record_type)}


@cache
def _list_attributes(record_type: type) -> list[_Attribute]:
    annotations = {field.name: field.type for field in fields(record_type)}
    properties = {
        name: member.fget.__annotations__.get("return")
        for name, member in vars(record_type).items()
        if isinstance(member, property) and member.fget
    }
    attributes = []
    for name, annotation in (annotations | properties).items():
        metadata = getattr(annotation, "__metadata__", ())
        if key := next((item for item in metadata if isinstance(item, Key)), None):
            attributes.append(
                _Attribute(
                    name, str(key), annotation, Storage.ALWAYS in metadata, name in properties
                )
            )
        elif name in annotations and Storage.NEVER not in metadata:
            raise TypeError(f"{record_type.__name__}.{name} declares no key from core.schema.")
    return attributes


@cache
def _resolve_annotation(annotation: Any) -> tuple[Any, Any]:
    """Return `annotation` without `Annotated` and `| None`, and the type of its items if any."""
    origin = get_origin(annotation)
    arguments = [argument for argument in get_args(annotation) if argument not in (NoneType, ...)]
    if origin in (Annotated, Union, UnionType):
        return _resolve_annotation(arguments[0])
    return annotation, arguments[-1] if origin in (dict, list, tuple) else None


def _is_empty(item: Any) -> bool:
    return item is None or item is False or (isinstance(item, tuple | dict) and not item)
