"""Whether a timeline's timecode is drop-frame, for which OTIO has no field."""

import logging
from collections import Counter
from collections.abc import MutableMapping
from dataclasses import replace

from otio_vfa.core.settings import Settings
from otio_vfa.core.timecode import Timebase
from otio_vfa.timeline.flatten import DROP_FRAME_KEY, FlatTimeline
from otio_vfa.timeline.linker import Linker
from otio_vfa.timeline.metadata import has_findings
from otio_vfa.timeline.values import METADATA_KEY

log = logging.getLogger(__name__)


def resolve_drop_frame(flat: FlatTimeline, linker: Linker) -> FlatTimeline:
    """Return `flat`, counting as most of its media does if neither its file nor its start says how.

    That is a guess, so it is logged as a warning if the two countings differ within the timeline.
    """
    if flat.is_counting_known:
        return flat
    # The decision sheets of stored results have the timecodes of the earlier run.
    is_annotated = any(has_findings(timeline_clip.clip) for timeline_clip in flat.clips)
    media_drop_frame = None if is_annotated else _detect_media_drop_frame(flat, linker)
    timebase = replace(flat.timebase, drop_frame=bool(media_drop_frame))
    end = max((timeline_clip.time_map.span.end for timeline_clip in flat.clips), default=0)
    if timebase.start + timebase.round_to_frame(end) > 60 * round(timebase.rate):
        log.warning(
            "'%s' does not say whether its timecode is drop-frame. It is counted as %s%s. "
            "If your editor shows %s before the frames, give %s.",
            flat.name,
            "drop-frame" if timebase.drop_frame else "non-drop-frame",
            "" if media_drop_frame is None else ", like most of its media",
            *(("':'", "--non-drop-frame") if timebase.drop_frame else ("';'", "--drop-frame")),
        )
    return replace(flat, timebase=timebase)


def store_drop_frame(flat: FlatTimeline, settings: Settings) -> None:
    """Store the counting of `flat` on its stack, if it was chosen or guessed, for every export."""
    # `settings.start` is not stored, and the counting must suit the start that is.
    is_chosen = settings.drop_frame is not None and not settings.start
    if flat.timebase.supports_drop_frame and (is_chosen or not flat.is_counting_known):
        fields = flat.root_item.metadata.setdefault(METADATA_KEY, {})
        if isinstance(fields, MutableMapping):
            flat.root_item.metadata[METADATA_KEY][DROP_FRAME_KEY] = flat.timebase.drop_frame


def _detect_media_drop_frame(flat: FlatTimeline, linker: Linker) -> bool | None:
    """Return the counting that plays longest, or None if no video at such a rate has timecode."""
    seconds_by_counting: Counter[bool] = Counter()
    for timeline_clip in (clip for clip in flat.clips if clip.is_video and not clip.skip_reason):
        info = linker.find_info(timeline_clip.clip)
        rate = info.frame_rate if info and info.timecode else None
        if info and rate and Timebase(rate).supports_drop_frame:
            seconds = round(timeline_clip.time_map.span.duration)
            seconds_by_counting[info.is_drop_frame] += max(seconds, 1)
    return next((counting for counting, _ in seconds_by_counting.most_common(1)), None)
