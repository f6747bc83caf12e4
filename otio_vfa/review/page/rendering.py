"""Rendering a timeline as the page plays it: one small video, and one audio file for each track."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import batched, groupby
from pathlib import Path

import numpy as np

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.rates import VIDEO_FRAME_RATE
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.waveforms import read_track_samples
from otio_vfa.media.frame import Frame
from otio_vfa.media.preview import LONG_SIDE_PIXELS
from otio_vfa.review.page.encoding import BLOCK_FRAMES, Size, encode_audio, encode_video, fit_size
from otio_vfa.review.page.frames import iter_timeline_frames
from otio_vfa.review.page.thumbnails import ThumbnailCollector

_BLOCKS_PER_JOB = 20
_THREAD_COUNT = 4


@dataclass(frozen=True)
class Rendering:
    """Temporary files, each of which plays the timeline's `blocks` one after another."""

    blocks: list[int]
    video_parts: list[Path]  # consecutive; empty if no video can be read
    audio: dict[str, Path]  # by track name

    @property
    def byte_count(self) -> int:
        return sum(path.stat().st_size for path in [*self.video_parts, *self.audio.values()])


def render_timeline(
    features: FeatureStore,
    track_paths: Mapping[str, TrackPath],
    blocks: list[int],
    collectors: Sequence[ThumbnailCollector],
    directory: Path,
    progress: ProgressCallback,
) -> Rendering:
    """Encode the ascending `blocks` into `directory`, and give `collectors` their frames."""
    parts, jobs = list(batched(blocks, _BLOCKS_PER_JOB)), list[Callable[[], None]]()
    audio = {name: directory / f"audio{index}.mp4" for index, name in enumerate(track_paths)}
    for name, path in audio.items():
        jobs.append(partial(encode_audio, _iter_audio(features, track_paths[name], parts), path))
    video_parts = []
    if size := _find_video_size(features):
        collectors_by_frame = defaultdict(list)
        for collector in collectors:
            for frame_index in collector.frame_indices:
                collectors_by_frame[frame_index].append(collector)
        for index, part in enumerate(parts):
            video_parts.append(directory / f"video{index}.mp4")
            frames = _iter_video(features, part, size, collectors_by_frame)
            jobs.append(partial(encode_video, frames, size, video_parts[-1]))
    with ThreadPoolExecutor(_THREAD_COUNT) as pool:
        for completed_count, _ in enumerate(pool.map(lambda job: job(), jobs), 1):
            progress("Writing the report", completed_count, len(jobs))
    return Rendering(blocks, video_parts, audio)


def iter_frame_ranges(blocks: Sequence[int]) -> Iterator[range]:
    """Yield the timeline frames of each run of consecutive `blocks`."""
    for _, group in groupby(enumerate(blocks), lambda pair: pair[1] - pair[0]):
        run = [block for _, block in group]
        yield range(run[0] * BLOCK_FRAMES, (run[-1] + 1) * BLOCK_FRAMES)


def _find_video_size(features: FeatureStore) -> Size | None:
    """Return the reduced size of the longest visible clip that can be read."""
    for span, _ in sorted(features.visible.entries, key=lambda entry: -entry[0].duration):
        index = int(VIDEO_FRAME_RATE * (span.start + span.end) / 2)
        with closing(iter_timeline_frames(features, range(index, index + 1))) as frames:
            for _, frame in frames:
                side = min(LONG_SIDE_PIXELS, max(frame.width, frame.height))
                return fit_size(frame, side, side)
    return None


def _iter_audio(
    features: FeatureStore, track_path: TrackPath, parts: Sequence[Sequence[int]]
) -> Iterator[np.ndarray]:
    for frames in (frames for part in parts for frames in iter_frame_ranges(part)):
        start, end = frames.start / VIDEO_FRAME_RATE, frames.stop / VIDEO_FRAME_RATE
        yield read_track_samples(features, track_path, start, end)


def _iter_video(
    features: FeatureStore,
    blocks: Sequence[int],
    size: Size,
    collectors_by_frame: Mapping[int, list[ThumbnailCollector]],
) -> Iterator[Frame | None]:
    """Yield each frame of `blocks`, or None where there is no readable video."""
    for frame_range in iter_frame_ranges(blocks):
        next_index = frame_range.start
        for index, frame in iter_timeline_frames(features, frame_range):
            yield from [None] * (index - next_index)
            for collector in collectors_by_frame.get(index, ()):
                collector.add_frame(index, frame, size)
            yield frame
            next_index = index + 1
        yield from [None] * (frame_range.stop - next_index)
