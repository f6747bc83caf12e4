"""Exporting timelines and their markers as the Final Cut Pro 7 XML that Premiere imports."""

from dataclasses import replace
from xml.etree.ElementTree import ParseError

from otio_vfa.core.schema import MetadataKey
from otio_vfa.core.settings import Settings
from otio_vfa.formats.fcp7.updater import RecutError, update_document
from otio_vfa.formats.fcp7.writer import build_document
from otio_vfa.formats.registry import Export
from otio_vfa.formats.timeline_files import TimelineRoot
from otio_vfa.formats.xml_documents import read_source_document
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.multicam import remove_inactive_angles
from otio_vfa.timeline.otio_markers import add_stored_markers

_RECUT_NOTE = (
    "The timeline no longer matches the XML that it was read from, so this XML is written anew, "
    "with only what OTIO holds."
)


def export_premiere_xml(root: TimelineRoot, settings: Settings) -> list[Export]:
    """Return the updated document that `root` was read from, or a new one for each timeline."""
    marked_root = root.clone()
    remove_inactive_angles(marked_root)  # a nested sequence would show the top angle
    add_stored_markers(marked_root, replace(settings, editor="premiere"))
    flat_timelines, notes = list(flatten_timeline(marked_root, settings)), []
    if original := read_source_document(root, MetadataKey.XML):
        try:
            return [Export(update_document(original, flat_timelines))]
        except (RecutError, ParseError, ValueError):
            notes.append(_RECUT_NOTE)
    return [
        replace(export, notes=(*notes, *export.notes))
        for export in map(build_document, flat_timelines)
    ]
