"""The timeline's visible frames, from cached previews where there are any."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import groupby, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import numpy as np

from otio_vfa.core.edit_list import MediaClip
from otio_vfa.core.errors import MediaError, NoEvidenceError
from otio_vfa.core.interval import Interval
from otio_vfa.core.media_ranges import VideoRange, get_frame_range, with_frame_range
from otio_vfa.core.rates import VIDEO_FRAME_RATE
from otio_vfa.features.records import PreviewFile
from otio_vfa.features.store import FeatureChunk, FeatureStore
from otio_vfa.media.frame import Frame
from otio_vfa.media.video import decode_frames

_MIN_SEEK_FRAMES = 3 * VIDEO_FRAME_RATE  # a shorter gap is decoded instead


def iter_timeline_frames(
    features: FeatureStore, frame_range: range
) -> Generator[tuple[int, Frame]]:
    """Yield (index, frame) for each readable frame of `frame_range`, at the analysis rate."""
    times = (np.array(frame_range) + 0.5) / VIDEO_FRAME_RATE
    for span, clip in features.visible.find_overlapping(times[0], times[-1] + 1e-6):
        selection = slice(*np.searchsorted(times, [float(span.start), float(span.end)]))
        if selection.start < selection.stop and not features.get_error(clip):
            chunks = features.get_chunks(
                clip, span & Interval.from_seconds(times[0], times[-1] + 1e-6)
            )
            frames = _iter_clip_frames(clip, chunks, times[selection])
            with suppress(MediaError, NoEvidenceError):  # a shot beside a line may be unreadable
                yield from zip(frame_range[selection], frames, strict=True)


def _iter_clip_frames(
    clip: MediaClip,
    chunks: list[tuple[Interval[Fraction], FeatureChunk]],
    times: np.ndarray,
) -> Iterator[Frame]:
    source_range = get_frame_range(clip.source)
    frame_indices = np.clip(
        [int(clip.time_map.to_source_time(time) * VIDEO_FRAME_RATE) for time in times],
        source_range.start,
        source_range.stop - 1,
    )
    previews = [chunk.load_preview() for _, chunk in chunks]
    chunk_indices = np.full(len(times), -1)  # the chunk whose preview has each frame
    for chunk_index, ((span, _), file) in enumerate(zip(chunks, previews, strict=True)):
        if file:
            chunk_indices[(times >= float(span.start)) & (times < float(span.end))] = chunk_index
    for before, after in pairwise(np.flatnonzero(chunk_indices < 0)):
        if after - before < _MIN_SEEK_FRAMES:
            chunk_indices[before:after] = -1
    for chunk_index, run in groupby(range(len(times)), chunk_indices.__getitem__):
        run_indices = frame_indices[list(run)]
        if chunk_index < 0:
            yield from _iter_file_frames(cast(VideoRange, clip.source), run_indices)
        else:
            start_index = int(
                clip.time_map.to_source_time(chunks[chunk_index][1].origin) * VIDEO_FRAME_RATE
            )
            yield from _iter_preview_frames(previews[chunk_index], run_indices - start_index)


def _iter_preview_frames(file: PreviewFile, frame_indices: np.ndarray) -> Iterator[Frame]:
    with TemporaryDirectory(prefix="otio-vfa-") as temporary_directory:
        (path := Path(temporary_directory, "preview.mp4")).write_bytes(file.mp4_bytes.tobytes())
        source = VideoRange(path, Fraction(0), Fraction(0), Fraction(0))
        yield from (
            frame.scale_coordinates(file.source_size[0])
            for frame in _iter_file_frames(source, frame_indices)
        )


def _iter_file_frames(source: VideoRange, frame_indices: np.ndarray) -> Iterator[Frame]:
    """Yield the frames of `source` at `frame_indices`, which repeat or skip in a retimed clip."""
    decoded_range = range(int(frame_indices[0]), int(frame_indices[-1]) + 1)
    for frame, repeat_count in zip(
        decode_frames(with_frame_range(source, decoded_range)),
        np.bincount(frame_indices - decoded_range.start),
        strict=True,
    ):
        yield from [frame] * repeat_count
