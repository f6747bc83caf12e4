"""Linking video and audio items in new XML, so that they are selected and trimmed together."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from xml.etree.ElementTree import Element

import opentimelineio as otio

from otio_vfa.formats.fcp7.elements import add_element, set_child_text
from otio_vfa.formats.fcp7.items import Placement
from otio_vfa.formats.fcp7.media_files import get_file_key
from otio_vfa.timeline.values import get_metadata_value


@dataclass(frozen=True, eq=False)
class TrackItem:
    """A written video item, or one channel of an audio item."""

    element: Element
    item: otio.core.Item
    placement: Placement
    kind: str  # video or audio
    track_index: int  # one-based, among the tracks of its kind
    clip_index: int  # one-based, on that track


def add_links(track_items: list[TrackItem]) -> None:
    """Link all channels of each audio item to the video item of its take that it overlaps most."""
    videos_by_take = defaultdict(list)
    groups: dict[int, list[TrackItem]] = {}
    for video in (entry for entry in track_items if entry.kind == "video"):
        videos_by_take[_get_take_key(video.item)].append(video)
        groups[id(video.item)] = [video]
    for audio in (entry for entry in track_items if entry.kind == "audio"):
        overlapping = [
            entry
            for entry in videos_by_take[_get_take_key(audio.item)]
            if _count_overlap_frames(entry, audio) > 0
        ]
        anchor = max(
            overlapping, key=lambda video: _count_overlap_frames(video, audio), default=audio
        )
        groups.setdefault(id(anchor.item), []).append(audio)
    for group in (group for group in groups.values() if len(group) > 1):
        for owner, target in product(group, group):
            link = add_element(
                owner.element,
                "link",
                linkclipref=target.element.get("id"),
                mediatype=target.kind,
                trackindex=target.track_index,
                clipindex=target.clip_index,
            )
            if target.kind == "audio":
                set_child_text(link, "groupindex", 1)


def _get_take_key(item: otio.core.Item) -> str:
    """Return the editor's link id if there is one, and else the file key."""
    metadata = item.metadata
    link_id = get_metadata_value(metadata, "Resolve_OTIO", "Link Group ID") or get_metadata_value(
        metadata, "PremierePro_OTIO", "LinkID"
    )
    return str(link_id or (get_file_key(item) if isinstance(item, otio.schema.Clip) else id(item)))


def _count_overlap_frames(video: TrackItem, audio: TrackItem) -> int:
    start = max(video.placement.start, audio.placement.start)
    return min(video.placement.end, audio.placement.end) - start
