"""The division of requested media into chunks, each of which is extracted and cached whole.

Tracking and the networks depend on where a chunk starts and ends. So the plan depends only on the
request, and never on what is cached. Frame indices count from the start of the file.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from operator import attrgetter

from otio_vfa.core.edit_list import TimeMap
from otio_vfa.core.interval import Interval, merge_intervals
from otio_vfa.core.media_ranges import (
    MediaRange,
    VideoRange,
    get_analysis_rate,
    get_frame_range,
    get_recording,
)
from otio_vfa.core.rates import round_to_frame


@dataclass(frozen=True)
class ChunkingOptions:
    """Chunk lengths bound memory, and let one long take use every core.

    Attributes:
        grid_seconds: Chunks end at multiples of this source time, so a trim changes only one.
        min_edge_seconds: A range is not divided this close to its start or end.
        context_seconds: Video on each side of a request, within its clip.
        max_gap_seconds: A gap of up to this between two ranges of a file, or between a range and an
            end of the file, is extracted too. Razor cuts and small trims then change no chunk.
    """

    grid_seconds: int = 30
    min_edge_seconds: int = 5
    context_seconds: int = 1
    max_gap_seconds: int = 1


_OPTIONS = ChunkingOptions()


@dataclass(frozen=True)
class SourceRequest:
    """The part of `source` that `time_map` plays within the timeline interval `span`."""

    source: MediaRange
    time_map: TimeMap
    span: Interval[Fraction]
    media_duration: Fraction | None = None

    @property
    def frames(self) -> range:
        rate = get_analysis_rate(self.source)
        start, end = (
            round_to_frame(self.time_map.to_source_time(time), rate) for time in self.span
        )
        return range(start, min(end, get_frame_range(self.source).stop))


class ChunkPlan:
    """A later group of requests gets chunks only for what the earlier groups leave uncovered."""

    def __init__(self, *groups: Iterable[SourceRequest]) -> None:
        # For each recording and group, disjoint chunks in ascending order.
        self._chunks: dict[MediaRange, list[list[range]]] = defaultdict(list)
        for requests in groups:
            self._add_group(requests)

    def assign_frames(self, request: SourceRequest) -> list[tuple[range, range]]:
        """Split the frames of `request` into ascending (frames, the chunk that has them) pairs."""
        assignments, _ = self._find_coverage(request)
        return sorted(assignments, key=lambda assignment: assignment[0].start)

    def _find_coverage(
        self, request: SourceRequest
    ) -> tuple[list[tuple[range, range]], list[range]]:
        """Return the assignments of `request`, and its frames that no chunk has."""
        assignments, missing = [], list(filter(None, [request.frames]))
        for chunks in self._chunks[get_recording(request.source)]:
            pairs = [pair for frames in missing for pair in _split_by_chunks(frames, chunks)]
            assignments += [(frames, chunk) for frames, chunk in pairs if chunk]
            missing = [frames for frames, chunk in pairs if not chunk]
        return assignments, missing

    def _add_group(self, requests: Iterable[SourceRequest]) -> None:
        ranges_by_recording: dict[MediaRange, list[tuple[int, int]]] = defaultdict(list)
        for request in requests:
            ranges_by_recording[get_recording(request.source)] += (
                _extend_range(frames, request) for frames in self._find_coverage(request)[1]
            )
        for recording, ranges in ranges_by_recording.items():
            rate = get_analysis_rate(recording)
            runs = merge_intervals(ranges, _OPTIONS.max_gap_seconds * rate + 1)
            self._chunks[recording].append(
                [
                    chunk
                    for start, end in runs
                    for chunk in _split_on_grid(int(start), int(end), rate)
                ]
            )


def intersect_ranges(left: range, right: range) -> range:
    return range(max(left.start, right.start), min(left.stop, right.stop))


def _extend_range(frames: range, request: SourceRequest) -> tuple[int, int]:
    """Return the start and end of `frames` with their context, or else a nearby end of the file."""
    rate = get_analysis_rate(request.source)
    if isinstance(request.source, VideoRange):  # audio is decoded with its own context
        context_frames = _OPTIONS.context_seconds * rate
        padded = range(frames.start - context_frames, frames.stop + context_frames)
        frames = intersect_ranges(padded, get_frame_range(request.source))
    max_gap_frames = _OPTIONS.max_gap_seconds * rate
    file_end = round_to_frame(request.media_duration or 0, rate)
    return (
        0 if 0 < frames.start <= max_gap_frames else frames.start,
        file_end if 0 < file_end - frames.stop <= max_gap_frames else frames.stop,
    )


def _split_on_grid(start: int, end: int, rate: int) -> list[range]:
    step, margin = _OPTIONS.grid_seconds * rate, _OPTIONS.min_edge_seconds * rate
    first_boundary = ((start + margin) // step + 1) * step
    boundaries = [start, *range(first_boundary, end - margin, step), end]
    return [range(*pair) for pair in pairwise(boundaries)]


def _split_by_chunks(frames: range, chunks: list[range]) -> Iterator[tuple[range, range | None]]:
    """Yield consecutive parts of `frames`, each with the item of `chunks` that has it, or None."""
    position = frames.start
    for index in range(bisect_right(chunks, position, key=attrgetter("stop")), len(chunks)):
        if not (overlap := intersect_ranges(frames, chunks[index])):
            break
        if position < overlap.start:
            yield range(position, overlap.start), None
        yield overlap, chunks[index]
        position = overlap.stop
    if position < frames.stop:
        yield range(position, frames.stop), None
