"""Markers and repairs in the FCPXML that a timeline was read from, or markers in an empty project."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from xml.etree.ElementTree import Element, ParseError, SubElement, indent, tostring

from otio_vfa.core.errors import InputError
from otio_vfa.core.schema import MetadataKey
from otio_vfa.core.settings import Settings
from otio_vfa.formats.fcpxml.document import MARKER_TAGS, Document, Project, insert_children
from otio_vfa.formats.fcpxml.reader import build_timelines
from otio_vfa.formats.fcpxml.repairs import (
    apply_audio_moves,
    find_audio_moves,
    has_same_times,
    relink_assets,
)
from otio_vfa.formats.fcpxml.timing import format_time
from otio_vfa.formats.registry import Export
from otio_vfa.formats.timeline_files import TimelineRoot
from otio_vfa.formats.xml_documents import read_source_document, replace_child
from otio_vfa.timeline.flatten import FlatTimeline, flatten_timeline
from otio_vfa.timeline.marker import Marker, is_signed, to_single_line
from otio_vfa.timeline.marker_selection import build_markers
from otio_vfa.timeline.metadata import read_timeline_results
from otio_vfa.timeline.results import TimelineResults

_PROLOGUE = '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE fcpxml>\n\n'
_RECUT_NOTE = (
    "The timeline no longer matches the FCPXML that it was read from, "
    "so the markers are in an empty project."
)
_AUDIO_CHANGED_NOTE = (
    "The markers describe audio that was moved, and this FCPXML has it where it was. "
    "Make the same moves in Final Cut."
)
_UNAPPLIED_MOVE_NOTE = (
    "The audio of '{}' at {} is not moved in this FCPXML, because its channels or the clips inside "
    "it move differently. The markers describe it as moved, so make that move in Final Cut."
)


def export_fcpxml(root: TimelineRoot, settings: Settings) -> list[Export]:
    """Return the document that `root` was read from with markers, or a new one for each timeline."""
    flat_timelines = list(flatten_timeline(root, settings))
    notes: tuple[str, ...] = ()
    results = list(map(read_timeline_results, flat_timelines))
    markers = [build_markers(timeline_results, settings.markers) for timeline_results in results]
    if text := read_source_document(root, MetadataKey.FCPXML):
        document, originals = _parse_source_document(text)
        if _has_same_clips(originals, flat_timelines, is_video=True):
            document, notes = _move_audio(text, document, originals, flat_timelines)
            relink_assets(document, originals, flat_timelines)
            _replace_markers(document, markers)
            return [Export(_serialize_document(document.root), notes)]
        notes = (_RECUT_NOTE,)
    return [
        Export(_build_empty_project(*pair), notes) for pair in zip(results, markers, strict=True)
    ]


def _parse_source_document(text: str) -> tuple[Document, list[FlatTimeline]]:
    try:
        document = Document(text, with_comments=True)
        timelines = build_timelines(document)
        return document, [flat for timeline in timelines for flat in flatten_timeline(timeline)]
    except (ParseError, ValueError) as error:
        raise InputError(f"The FCPXML stored in the timeline is invalid: {error}.") from error


def _move_audio(
    text: str, document: Document, originals: list[FlatTimeline], flat_timelines: list[FlatTimeline]
) -> tuple[Document, tuple[str, ...]]:
    """Return `document` with the audio of `flat_timelines`, and a note on each move that it lacks."""
    if _has_same_clips(originals, flat_timelines, is_video=False):
        return document, ()
    notes: dict[tuple[int, int | None], str] = {}  # by the indices of the project and the move
    while True:
        note_count = len(notes)
        pairs = zip(document.list_projects(), originals, flat_timelines, strict=True)
        for index, (project, original, flat) in enumerate(pairs):
            if (moves := find_audio_moves(document, project, original, flat)) is None:
                notes[index, None] = _AUDIO_CHANGED_NOTE
                continue
            moves = [move for move in moves if (index, move.index) not in notes]
            for move in apply_audio_moves(document, project, moves):
                span = move.owner.time_map.span & move.owner.parent_map.span
                notes[index, move.index] = _UNAPPLIED_MOVE_NOTE.format(
                    move.owner.element.get("name", ""), flat.timebase.format_time(span.start)
                )
        if len(notes) == note_count:
            return document, tuple(dict.fromkeys(notes.values()))
        document = Document(text, with_comments=True)  # without the moves that failed


def _has_same_clips(
    originals: list[FlatTimeline], flat_timelines: list[FlatTimeline], is_video: bool
) -> bool:
    """Return whether the video or audio clips of both lists of timelines have the same times."""
    old_maps, new_maps = (
        [
            clip.time_map
            for flat in timelines
            for clip in flat.clips
            if clip.is_video == is_video and clip.is_enabled
        ]
        for timelines in (originals, flat_timelines)
    )
    return len(originals) == len(flat_timelines) and has_same_times(old_maps, new_maps)


def _replace_markers(document: Document, markers_by_project: list[list[Marker]]) -> None:
    projects = document.list_projects()
    # A clip that was marked earlier may since have been moved into a compound clip.
    marked_elements = [
        *document.root.iterfind(".//resources/media"),
        *(element for project in projects for element in project.storyline),
    ]
    for owner in [owner for element in marked_elements for owner in element.iter()]:
        for marker in [child for child in owner if child.tag in MARKER_TAGS]:
            if is_signed(marker.get("note", "")):
                replace_child(owner, marker, [])
                owner.text = owner.text if len(owner) else None
    for project, markers in zip(projects, markers_by_project, strict=True):
        _add_markers(document, project, markers)


def _add_markers(document: Document, project: Project, markers: Iterable[Marker]) -> None:
    """Put each marker on the clip of the primary storyline that plays at its time."""
    rate = project.format.rate
    placements = [
        placement
        for placement in document.iter_storyline(project.storyline, project.start, rate)
        if placement.element.tag != "transition" and placement.time_map.span.duration
    ]
    ends = [placement.time_map.span.end for placement in placements]
    elements_by_clip = defaultdict(list)
    for marker in markers if placements else ():
        time = project.start + marker.frame / rate
        clip, time_map = placements[min(bisect(ends, time), len(ends) - 1)]
        time = max(min(time, time_map.span.end - 1 / rate), time_map.span.start)
        element = _build_marker_element(
            marker, time_map.to_source_time(time), time_map.speed / rate
        )
        elements_by_clip[clip].append(element)
    parents = {child: parent for parent in document.root.iter() for child in parent}
    for clip, elements in elements_by_clip.items():
        insert_children(clip, parents[clip], elements)


def _build_marker_element(marker: Marker, start: Fraction, duration: Fraction) -> Element:
    element = Element(
        "marker",
        start=format_time(start),
        duration=format_time(duration),
        value=to_single_line(marker.name),
        note=to_single_line(marker.note),
    )
    if marker.needs_attention:
        element.set("completed", "0")  # a to-do, which Final Cut shows in red
    return element


def _build_empty_project(results: TimelineResults, markers: list[Marker]) -> str:
    """Return a project of the timeline's length, with one gap that holds `markers`."""
    timebase, rate = results.timebase, results.timebase.rate
    frame_count = max(
        [timebase.round_to_frame(results.duration), *(marker.frame + 1 for marker in markers)]
    )
    start, duration = format_time(timebase.start / rate), format_time(frame_count / rate)
    root = Element("fcpxml", version="1.9")
    video_format = {
        "id": "r1",
        "frameDuration": format_time(1 / rate),
        "width": "1920",
        "height": "1080",
    }
    SubElement(SubElement(root, "resources"), "format", video_format)
    event = SubElement(SubElement(root, "library"), "event", name="otio-vfa")
    project = SubElement(event, "project", name=to_single_line(f"{results.name} markers"))
    timecode_format = "DF" if timebase.drop_frame else "NDF"
    sequence = SubElement(
        project, "sequence", format="r1", duration=duration, tcStart=start, tcFormat=timecode_format
    )
    spine = SubElement(sequence, "spine")
    SubElement(spine, "gap", name="Markers", offset=start, start=start, duration=duration).extend(
        _build_marker_element(marker, (timebase.start + marker.frame) / rate, 1 / rate)
        for marker in markers
    )
    indent(root)
    return _serialize_document(root)


def _serialize_document(root: Element) -> str:
    """Return `root` in Final Cut's formatting, so that a diff shows only the markers."""
    text = tostring(root, "unicode").replace(" />", "/>")  # in text and attributes, ">" is escaped
    return _PROLOGUE + text.replace("\r", "&#13;") + "\n"
