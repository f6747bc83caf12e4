"""Parsing an editor's XML, storing it in the timeline, and editing it in its own formatting."""

import base64
import zlib
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser, fromstring

import opentimelineio as otio

from otio_vfa.core.errors import InputError
from otio_vfa.core.schema import MetadataKey
from otio_vfa.formats.xml_limits import MAX_TIMELINE_BYTES
from otio_vfa.timeline.values import METADATA_KEY, get_metadata_value


def parse_xml(text: str, with_comments: bool) -> Element:
    """Return the root element of `text`. Raises `ValueError` if it declares entities."""
    if "<!ENTITY" in text:
        raise ValueError("it declares XML entities, which no editor does")
    return fromstring(text.lstrip(), XMLParser(target=TreeBuilder(insert_comments=with_comments)))


def store_source_document(root: otio.core.SerializableObject, key: MetadataKey, text: str) -> None:
    """Store `text` under `key` in the metadata of `root`, since OTIO cannot represent much of it."""
    encoded = base64.b64encode(zlib.compress(text.encode())).decode()
    root.metadata.setdefault(METADATA_KEY, {})[key.value] = encoded


def read_source_document(root: otio.core.SerializableObject, key: MetadataKey) -> str | None:
    """Return the XML that `root` stores under `key`, or None. Raises `InputError` if it is corrupt."""
    encoded = get_metadata_value(getattr(root, "metadata", None), METADATA_KEY, key.value)
    if encoded is None:
        return None
    try:
        return (
            zlib.decompressobj().decompress(base64.b64decode(encoded), MAX_TIMELINE_BYTES).decode()
        )
    except (ValueError, TypeError, zlib.error) as error:
        raise InputError("The XML stored in the timeline is damaged. Annotate it again.") from error


def replace_child(parent: Element, child: Element, replacements: list[Element]) -> None:
    """Replace `child` of `parent` with `replacements`, preserving the indentation."""
    index, tail = list(parent).index(child), child.tail
    parent[index : index + 1] = replacements
    for element in replacements:
        element.tail = parent.text
    if index or replacements:
        parent[index + len(replacements) - 1].tail = tail
