"""Look-up by timeline time, and the indexes of an edit list's video and audio."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from fractions import Fraction

from otio_vfa.core.edit_list import ClipRange, EditList, MediaClip, TrackPath
from otio_vfa.core.interval import Interval


class IntervalIndex[Item]:
    """Items with disjoint timeline intervals, in time order."""

    def __init__(self, entries: Iterable[tuple[Interval[Fraction], Item]]) -> None:
        self.entries = sorted(entries, key=lambda entry: entry[0].start)
        self._starts = [float(span.start) for span, _ in self.entries]
        self._ends = [float(span.end) for span, _ in self.entries]

    @property
    def end(self) -> float:
        return self._ends[-1] if self._ends else 0.0

    def find_overlapping(self, start: float, end: float) -> list[tuple[Interval[Fraction], Item]]:
        return self.entries[bisect_right(self._ends, start) : bisect_left(self._starts, end)]

    def clip_entries(self, span: Interval[Fraction]) -> list[tuple[Interval[Fraction], Item]]:
        """Return the entries that overlap `span`, intersected with it."""
        entries = self.find_overlapping(float(span.start), float(span.end))
        return [(interval & span, item) for interval, item in entries]

    def select(self, spans: Iterable[Interval[Fraction]]) -> "IntervalIndex[Item]":
        """Return the entries within the disjoint `spans`, cut to them."""
        return IntervalIndex(entry for span in spans for entry in self.clip_entries(span))

    def get_item_at(self, time: float) -> Item | None:
        return next((item for _, item in self.find_overlapping(time, time + 1e-9)), None)


def list_visible_ranges(
    edit_list: EditList, spans: Iterable[Interval[Fraction]]
) -> list[ClipRange]:
    """Return the part of each video clip that is visible within each of `spans`."""
    visible_clips = build_visible_video_index(edit_list)
    return [
        ClipRange(clip, part) for span in spans for part, clip in visible_clips.clip_entries(span)
    ]


def build_visible_video_index(edit_list: EditList) -> IntervalIndex[MediaClip]:
    """Return the visible clip at each time: the top opaque clip, or else the lowest."""
    layers: list[tuple[TrackPath, Interval[Fraction], MediaClip | None, bool]] = [
        (track_path, span, None, True) for track_path, span in edit_list.overlays
    ]
    for video_clip in edit_list.video_clips:
        track_path, faded_spans = video_clip.track_path, video_clip.faded_spans
        layers += [(track_path, span, video_clip, False) for span in faded_spans]
        layers += [
            (track_path, span, video_clip, video_clip.is_opaque)
            for span in video_clip.span.subtract(faded_spans)
        ]
    boundaries = sorted({boundary for _, span, _, _ in layers for boundary in span})
    index_by_boundary = {boundary: index for index, boundary in enumerate(boundaries)}
    visible_clips: list[MediaClip | None] = [None] * len(boundaries)
    for _, span, clip, is_opaque in sorted(layers, key=lambda entry: entry[0]):
        for index in range(index_by_boundary[span.start], index_by_boundary[span.end]):
            if is_opaque or visible_clips[index] is None:
                visible_clips[index] = clip
    runs: list[tuple[Interval[Fraction], MediaClip]] = []
    for index, visible_clip in enumerate(visible_clips):
        if visible_clip:
            start = (
                runs.pop()[0].start
                if index and visible_clips[index - 1] is visible_clip
                else boundaries[index]
            )
            runs.append((Interval(start, boundaries[index + 1]), visible_clip))
    return IntervalIndex(runs)


def build_audio_track_indexes(edit_list: EditList) -> dict[TrackPath, IntervalIndex[MediaClip]]:
    track_paths = sorted({clip.track_path for clip in edit_list.audio_clips})
    return {
        track_path: IntervalIndex(
            (clip.span, clip) for clip in edit_list.audio_clips if clip.track_path == track_path
        )
        for track_path in track_paths
    }
