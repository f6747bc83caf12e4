"""Reading AAF through OTIO's adapter, with the source channels and the counting that it would discard."""

from pathlib import Path

import opentimelineio as otio

from otio_vfa.timeline.channels import AAF_CHANNEL_KEY
from otio_vfa.timeline.flatten import AAF_DEFAULT_TRACK_NAMES, DROP_FRAME_KEY
from otio_vfa.timeline.values import METADATA_KEY, get_metadata_value


def read_aaf(path: Path) -> otio.core.SerializableObject:
    """Return the timeline of `path`, or a collection if it has several."""
    adapter = otio.adapters.from_name("AAF").module()
    root = adapter.read_from_file(str(path), simplify=False)
    # Until it is simplified, each clip is on a track that stands for its master clip's slot.
    for clip in root.find_clips():
        slot = clip.parent()
        number = get_metadata_value(slot.metadata, "AAF", AAF_CHANNEL_KEY)
        # Only Avid writes this list. Premiere refers to the first slot where it plays others.
        is_from_avid = get_metadata_value(clip.metadata, "AAF", "MobAttributeList") is not None
        if slot.kind == otio.schema.TrackKind.Audio and number and is_from_avid:
            clip.metadata["AAF"][AAF_CHANNEL_KEY] = number
    root, drop_frame_by_mob = adapter._simplify(root), _read_drop_frame_flags(path)
    is_single_timeline = isinstance(root, otio.schema.Timeline)
    for timeline in [root] if is_single_timeline else root.find_children(otio.schema.Timeline):
        mob_id = get_metadata_value(timeline.metadata, "AAF", "MobID")
        if (drop_frame := drop_frame_by_mob.get(mob_id)) is not None:
            timeline.metadata[METADATA_KEY] = {DROP_FRAME_KEY: drop_frame}
        for prefix, tracks in (("V", timeline.video_tracks()), ("A", timeline.audio_tracks())):
            for track_number, track in enumerate(tracks, 1):
                if track.name in ("", *AAF_DEFAULT_TRACK_NAMES):
                    track.name = f"{prefix}{track_number}"
    return root


def _read_drop_frame_flags(path: Path) -> dict[str, bool]:
    """Return, by mob ID, whether the primary timecode of each sequence is drop-frame."""
    import aaf2  # slow to import

    with aaf2.open(str(path)) as file:
        return {
            str(mob.mob_id): bool(component.drop)
            for mob in file.content.compositionmobs()
            for slot in mob.slots
            if slot["PhysicalTrackNumber"].value == 1
            for component in getattr(slot.segment, "components", [slot.segment])
            if isinstance(component, aaf2.components.Timecode)
        }
