"""Whether a video clip hides lower tracks, from its framing, opacity, composite mode and keys."""

import math
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from fractions import Fraction
from pathlib import Path

import opentimelineio as otio

from otio_vfa.core.interval import Interval
from otio_vfa.media.container import MediaInfo
from otio_vfa.timeline.effects import Curve, Property, read_effects
from otio_vfa.timeline.flatten import TimelineClip
from otio_vfa.timeline.options import MEDIA_OPTIONS
from otio_vfa.timeline.values import get_metadata_value, iter_lineage

# Added by the XML reader: media width over sequence width. XML scales relative to media pixels.
RELATIVE_WIDTH_KEY = "widthInFrames"
_STILL_SUFFIXES = {".png", ".psd", ".tif", ".tiff", ".tga", ".gif", ".svg", ".ai"}
_AXES = (
    (
        *(Property.SCALE_X, Property.NATIVE_SCALE_X, Property.OFFSET_X),
        *(Property.CROP_LEFT, Property.CROP_RIGHT),
    ),
    (
        *(Property.SCALE_Y, Property.NATIVE_SCALE_Y, Property.OFFSET_Y),
        *(Property.CROP_TOP, Property.CROP_BOTTOM),
    ),
)

type _Curves = dict[Property, list[Curve]]


class Compositing(Enum):
    OPAQUE = auto()  # hides lower tracks
    SHARED = auto()  # a picture-in-picture, a split screen or a superimposition
    TRANSLUCENT = auto()  # a graphic, grain or a key, through which lower tracks are seen


def classify_compositing(timeline_clip: TimelineClip, info: MediaInfo | None) -> Compositing:
    """Return how a video clip combines with lower tracks. `info` is None if its media is offline."""
    if is_picture_in_picture(timeline_clip.clip, info.frame_width if info else 0):
        return Compositing.SHARED
    opacity = math.prod(max(curve.values) for curve in timeline_clip.levels)
    if (
        (info and info.has_alpha)
        or opacity < MEDIA_OPTIONS.min_dominant_opacity
        or Property.BLEND in _find_active_properties(timeline_clip.clip)
    ):
        return Compositing.TRANSLUCENT
    return Compositing.SHARED if opacity < MEDIA_OPTIONS.min_opaque_opacity else Compositing.OPAQUE


def find_faded_spans(timeline_clip: TimelineClip) -> list[Interval[Fraction]]:
    """Return the intervals in which the opacity of a video clip exposes lower tracks."""
    return timeline_clip.find_intervals_below(MEDIA_OPTIONS.min_dominant_opacity)


def find_covered_spans(
    timeline_clip: TimelineClip, info: MediaInfo | None
) -> list[Interval[Fraction]]:
    """Return the intervals in which a video clip hides lower tracks. Titles and graphics never do."""
    if (
        timeline_clip.is_enabled
        and timeline_clip.time_map.span.duration > 0
        and _is_footage(timeline_clip.clip)
        and classify_compositing(timeline_clip, info) is Compositing.OPAQUE
    ):
        return timeline_clip.time_map.span.subtract(find_faded_spans(timeline_clip))
    return []


def find_keyed_clips(clips: Sequence[TimelineClip]) -> set[int]:
    """Return the indices of the `clips` that a key on an adjacent track uses as matte or fill."""
    video_clips = {
        index: clip
        for index, clip in enumerate(clips)
        if clip.is_video and clip.is_enabled and clip.time_map.span.duration > 0
    }
    indices: set[int] = set()
    for key_clip in video_clips.values():
        properties = _find_active_properties(key_clip.clip)
        if not properties & {Property.MATTE_ABOVE, Property.FILL_BELOW}:
            continue
        paths = {
            index: clip.track_path
            for index, clip in video_clips.items()
            if clip.time_map.span.overlaps(key_clip.time_map.span)
        }
        adjacent_path = (
            min((path for path in paths.values() if path > key_clip.track_path), default=None)
            if Property.MATTE_ABOVE in properties
            else max((path for path in paths.values() if path < key_clip.track_path), default=None)
        )
        indices.update(index for index, path in paths.items() if path == adjacent_path)
    return indices


def is_picture_in_picture(clip: otio.schema.Clip, frame_width: int = 0) -> bool:
    """Return whether `clip` is scaled, moved or cropped enough to expose lower tracks throughout.

    The effects of enclosing nests are included. `frame_width` is that of its media, if known.
    """
    coverage = 1.0
    for item in iter_lineage(clip):
        if curves := read_effects(item):
            relative_width = _compute_relative_width(item, frame_width if item is clip else 0)
            coverage *= _compute_coverage(curves, relative_width)
    return coverage < MEDIA_OPTIONS.min_full_frame_coverage


def _is_footage(clip: otio.schema.Clip) -> bool:
    reference = clip.media_reference
    if isinstance(reference, otio.schema.MissingReference):
        return "cmx_3600" in clip.metadata or "Resolve_OTIO" in reference.metadata
    url = getattr(reference, "target_url", "")
    return bool(url) and Path(url).suffix.lower() not in _STILL_SUFFIXES


def _find_active_properties(clip: otio.schema.Clip) -> set[Property]:
    """Return the properties that are not zero, on `clip` or on a nest that contains it."""
    return {
        target
        for item in iter_lineage(clip)
        for target, curves in read_effects(item).items()
        if any(any(curve.values) for curve in curves)
    }


def _compute_relative_width(item: otio.core.Item, frame_width: int) -> float:
    """Return the width of the source of `item` over that of its sequence, and at least 1.

    A narrower source may have been scaled to fit, which exports omit.
    """
    source_width, *sequence_widths = (
        get_metadata_value(owner.metadata, "PremierePro_OTIO", "VideoResolution", "width")
        for owner in iter_lineage(item)
    )
    with suppress(TypeError, ValueError, ZeroDivisionError):
        ratio = get_metadata_value(item.metadata, "fcp_xml", RELATIVE_WIDTH_KEY) or (
            (source_width or frame_width) / next(filter(None, sequence_widths), 0)
        )
        return max(1.0, float(ratio))
    return 1.0


def _compute_coverage(curves: _Curves, relative_width: float) -> float:
    """Return the fraction of the frame's area that is covered, at the keyframes that cover most."""
    coverage = 1.0
    for scales, native_scales, offsets, *crops in (
        [curves.get(target, []) for target in axis] for axis in _AXES
    ):
        size = math.prod(max(map(abs, curve.values)) for curve in (*scales, *native_scales))
        size *= relative_width if native_scales else 1
        # A move from one side to the other passes through the centre.
        centre = sum(min(max(min(curve.values), 0), max(curve.values)) for curve in offsets)
        head, tail = (max((min(curve.values) for curve in side), default=0) for side in crops)
        start, end = centre + size * (head - 0.5), centre + size * (0.5 - tail)
        coverage *= max(min(end, 0.5) - max(start, -0.5), 0)
    return coverage
