"""Media properties that XML needs and OTIO lacks, stored so that exports need no media."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Annotated

import opentimelineio as otio

from otio_vfa.core.edit_list import EditList
from otio_vfa.core.errors import OtioVfaError
from otio_vfa.core.media_ranges import VideoRange
from otio_vfa.core.rates import VIDEO_FRAME_RATE
from otio_vfa.core.schema import MetadataKey
from otio_vfa.core.serialization import deserialize, serialize
from otio_vfa.timeline.flatten import FlatTimeline
from otio_vfa.timeline.linker import Linker
from otio_vfa.timeline.metadata import serialize_clock
from otio_vfa.timeline.values import METADATA_KEY, get_metadata_value


@dataclass(frozen=True)
class MediaProperties:
    channels: Annotated[tuple[int, ...] | None, MetadataKey.CHANNELS] = None  # of each audio stream
    duration: Annotated[float | None, MetadataKey.DURATION] = None
    # upright, and only for the video that plays longest
    size: Annotated[tuple[int, int] | None, MetadataKey.SIZE] = None
    drop_frame: Annotated[bool | None, MetadataKey.DROP_FRAME] = None  # None if it has no timecode


def store_media_properties(flat: FlatTimeline, edit: EditList, linker: Linker) -> None:
    """Store the properties of each file of `edit` on its media references in `flat`."""
    frame_counts: Counter[Path] = Counter()
    for video_clip in edit.video_clips:
        frame_counts[video_clip.source.path] += edit.timebase.round_to_frame(
            video_clip.span.duration
        )
    main_clip = max(
        edit.video_clips, key=lambda video_clip: frame_counts[video_clip.source.path], default=None
    )
    for clip in [*edit.audio_clips, *edit.video_clips]:
        info = linker.probe(clip.source.path)
        facts = MediaProperties(
            info.channel_counts,
            float(clip.media_duration or 0) or None,
            read_frame_size(clip.source)
            if clip is main_clip and isinstance(clip.source, VideoRange)
            else None,
            info.is_drop_frame if info.timecode else None,
        )
        timeline_clip = flat.clips[clip.index]
        reference = timeline_clip.clip.media_reference
        write_media_properties(reference, facts)
        clock = serialize_clock(timeline_clip, clip.time_map)
        reference.metadata[METADATA_KEY][MetadataKey.CLOCK.value] = clock


def write_media_properties(
    reference: otio.core.MediaReference, properties: MediaProperties
) -> None:
    """Store `properties` on `reference`, in place of any earlier ones."""
    reference.metadata[METADATA_KEY] = {
        key: value for key, value in serialize(properties).items() if value is not None
    }


def read_media_properties(clip: otio.schema.Clip) -> MediaProperties:
    """Return the stored properties of `clip`'s media, which are empty if it was never read."""
    stored = otio.core.serialize_json_to_string(
        get_metadata_value(getattr(clip.media_reference, "metadata", None), METADATA_KEY) or {}
    )
    with suppress(ValueError):
        return deserialize(json.loads(stored), MediaProperties)
    return MediaProperties()


def read_frame_size(source: VideoRange) -> tuple[int, int] | None:
    """Return the upright width and height of `source`, or None if it cannot be decoded."""
    from otio_vfa.media.video import decode_frames

    with suppress(OtioVfaError):
        first_frame_range = replace(
            source, start=Fraction(0), duration=Fraction(1, VIDEO_FRAME_RATE)
        )
        for frame in decode_frames(first_frame_range):
            return round(frame.width), round(frame.height)
    return None
