"""Adding an audio track of fitted takes. Existing tracks are not modified."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import opentimelineio as otio

from otio_vfa.core.interval import Interval
from otio_vfa.media.container import probe_media
from otio_vfa.timeline.flatten import FlatTimeline, to_rational_time
from otio_vfa.timeline.media_properties import MediaProperties, write_media_properties
from otio_vfa.timeline.values import to_exact_seconds


def add_fitted_track(
    flat_timeline: FlatTimeline, name: str, files: Sequence[tuple[Interval[Fraction], Path]]
) -> None:
    """Append an audio track called `name` that plays each of `files` at its timeline interval.

    The intervals must be sorted. Each file has its interval's duration and start timecode.
    """
    rate = flat_timeline.timebase.rate
    track = otio.schema.Track(name, kind=otio.schema.TrackKind.Audio)
    trim_start = (
        to_exact_seconds(flat_timeline.root_item.source_range.start_time)
        if flat_timeline.root_item.source_range
        else Fraction(0)
    )
    cursor = -trim_start
    if (
        record_start := flat_timeline.root_start - trim_start
    ):  # an EDL's tracks store it as a negative trim
        duration = to_rational_time(files[-1][0].end + trim_start, rate)
        track.source_range = otio.opentime.TimeRange(
            to_rational_time(-record_start, rate), duration
        )
    for span, path in files:
        if span.start > cursor:
            track.append(otio.schema.Gap(duration=to_rational_time(span.start - cursor, rate)))
        start = flat_timeline.timebase.start / rate + span.start
        full_range = otio.opentime.TimeRange(
            to_rational_time(start, rate), to_rational_time(span.duration, rate)
        )
        media = otio.schema.ExternalReference(str(path.resolve()), full_range)
        write_media_properties(media, MediaProperties(probe_media(path).channel_counts))
        track.append(otio.schema.Clip(path.stem, media, full_range))
        cursor = span.end
    flat_timeline.root_item.append(track)
