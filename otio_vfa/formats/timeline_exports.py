"""Serializing an annotated timeline to other formats, without analysis or media access."""

import logging

from otio_vfa.core.errors import InputError, OutputError
from otio_vfa.core.schema import ResultKey
from otio_vfa.core.settings import Settings
from otio_vfa.formats.fcp7.exporter import export_premiere_xml
from otio_vfa.formats.fcpxml.writer import export_fcpxml
from otio_vfa.formats.premiere import export_transcripts
from otio_vfa.formats.registry import FORMATS, Export
from otio_vfa.formats.timeline_files import TimelineRoot
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.metadata import read_timeline_results
from otio_vfa.timeline.track_lines import select_track_lines
from otio_vfa.timeline.values import METADATA_KEY, get_metadata_value

# The formats that need more of a timeline than its results.
_TIMELINE_EXPORTERS = {
    "premiere-xml": export_premiere_xml,
    "premiere-transcript": export_transcripts,
    "fcpxml": export_fcpxml,
}

log = logging.getLogger(__name__)


def build_exports(root: TimelineRoot, format_name: str, settings: Settings) -> list[Export]:
    """Return one export for each timeline under `root`, in any `format_name` except `otio`.

    A timeline that was read from XML gives one export of the complete document.
    `premiere-transcript` gives one for each source file.
    """
    if exporter := _TIMELINE_EXPORTERS.get(format_name):
        return exporter(root, settings)
    file_format, exports = FORMATS[format_name], []
    for flat_timeline in flatten_timeline(root, settings):
        results = read_timeline_results(flat_timeline)
        if file_format.is_subtitles and settings.subtitle_track:
            results = select_track_lines(results, flat_timeline, settings.subtitle_track)
        exports.append(file_format.write(results, settings))
    return exports


def build_adapter_exports(root: TimelineRoot, format_name: str, settings: Settings) -> list[Export]:
    """Return `build_exports`, and log the notes, which OTIO's adapters cannot return.

    Raises `OutputError` if a subtitle file would be empty.
    """
    exports = build_exports(root, format_name, settings)
    if any(export.is_empty for export in exports):
        raise OutputError(
            "The subtitles would be empty: the timeline has no timed words, "
            "or `offset` moves them all before its start."
        )
    for note in (note for export in exports for note in export.notes):
        log.warning("%s", note)
    return exports


def has_results(root: TimelineRoot) -> bool:
    """Return whether any clip under `root` has a stored result."""
    clips = (
        timeline_clip
        for flat_timeline in flatten_timeline(root)
        for timeline_clip in flat_timeline.clips
    )
    return any(
        get_metadata_value(timeline_clip.clip.metadata, METADATA_KEY, ResultKey.STATUS)
        for timeline_clip in clips
    )


def require_results(root: TimelineRoot, name: str) -> None:
    """Raise `InputError`, naming the input `name`, if `root` has no stored results."""
    if not has_results(root):
        raise InputError(
            f"{name} holds no results. Give the .otio that `otio-vfa annotate` writes."
        )
