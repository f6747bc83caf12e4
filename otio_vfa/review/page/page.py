"""The review page: an offline HTML file in which a supervisor watches, and decides on each cue."""

import math
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import jinja2

from otio_vfa.core.atomic import write_atomically
from otio_vfa.core.edit_list import TrackPath, format_track_id
from otio_vfa.core.interval import Interval
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.rates import VIDEO_FRAME_RATE
from otio_vfa.core.results import MIN_WORD_CONFIDENCE
from otio_vfa.core.sync_results import GOOD_SCORE, POOR_SCORE, TrackSync
from otio_vfa.features.store import FeatureStore
from otio_vfa.review.faults import add_fault_lines
from otio_vfa.review.page.encoding import BLOCK_FRAMES
from otio_vfa.review.page.packaging import MediaPackager
from otio_vfa.review.page.rendering import iter_frame_ranges, render_timeline
from otio_vfa.review.page.rows import PageRow
from otio_vfa.review.page.speaker import get_excerpt_frames, track_speaker
from otio_vfa.review.page.summary import build_summary
from otio_vfa.review.page.thumbnails import ThumbnailCollector
from otio_vfa.timeline.cues import ReviewCue, build_cues, merge_tracks
from otio_vfa.timeline.results import TimelineResults

MAX_THUMBNAIL_ROWS = 300  # the worst rows; the limit keeps the page small enough to send


class _PageTimeline:
    def __init__(self, results: TimelineResults, features: FeatureStore) -> None:
        self.results, self.features, self.tracks = results, features, merge_tracks(results)
        self.track_paths = {
            name: track_path
            for name, track in self.tracks.items()
            if (track_path := _find_track_path(track, features))
        }
        self.rows = [
            PageRow(results, self.tracks, self.track_paths, features, cue, speaker)
            for cue in _build_row_cues(results)
            for speaker in [track_speaker(cue, features)]
        ]


def write_page(
    inputs: Sequence[tuple[TimelineResults, FeatureStore]], path: Path, progress: ProgressCallback
) -> None:
    """Write the page for `inputs` to `path`, and beside it any media that it is too small to hold.

    Raises `OutputError` if either cannot be written.
    """
    timelines = [_PageTimeline(results, features) for results, features in inputs]
    timeline_indices = {
        row: index for index, timeline in enumerate(timelines) for row in timeline.rows
    }
    documents = {
        row: row.serialize() | {"timeline": index} for row, index in timeline_indices.items()
    }
    worst_first = sorted(documents, key=lambda row: documents[row]["urgency"])
    collectors = {
        row: ThumbnailCollector(row.speaker, with_images=rank < MAX_THUMBNAIL_ROWS)
        for rank, row in enumerate(worst_first)
    }
    with TemporaryDirectory(prefix="otio-vfa-") as directory:
        renderings = [
            render_timeline(
                timeline.features,
                timeline.track_paths,
                _list_blocks(timeline.results, timeline.tracks, [row.cue for row in timeline.rows]),
                [collectors[row] for row in timeline.rows],
                Path(mkdtemp(dir=directory)),
                progress,
            )
            for timeline in timelines
        ]
        packager = MediaPackager(path, Path(directory))
        excerpts = ((timeline_indices[row], _get_blocks(row.speaker.frames)) for row in worst_first)
        sources = packager.build_sources(renderings, excerpts)
    rows = [document | collectors[row].serialize() for row, document in documents.items()]
    with write_atomically(path) as temporary_path:
        page = _render_html(timelines, sources, rows, packager.embedded_files)
        temporary_path.write_text(page, encoding="utf-8")
    packager.remove_outdated_files()


def _build_row_cues(results: TimelineResults) -> list[ReviewCue]:
    return build_cues(add_fault_lines(results))


def _list_blocks(
    results: TimelineResults, tracks: dict[str, TrackSync], row_cues: list[ReviewCue]
) -> list[int]:
    """Return the blocks that the page plays: all of them, or of a sample only those of the rows."""
    excerpts = list(map(get_excerpt_frames, row_cues))
    if not any(track.is_sampled for track in tracks.values()):
        excerpts.append(range(math.ceil(results.duration * VIDEO_FRAME_RATE)))
    return sorted({block for frames in excerpts for block in _get_blocks(frames)})


def get_video_spans(results: TimelineResults) -> list[Interval[Fraction]]:
    """Return the timeline spans that the page plays."""
    tracks = merge_tracks(results)
    blocks = _list_blocks(results, tracks, _build_row_cues(results))
    return [
        Interval(*(Fraction(index, VIDEO_FRAME_RATE) for index in (frames.start, frames.stop)))
        for frames in iter_frame_ranges(blocks)
    ]


def _get_blocks(frames: range) -> range:
    return range(frames.start // BLOCK_FRAMES, math.ceil(frames.stop / BLOCK_FRAMES))


def _find_track_path(track: TrackSync, features: FeatureStore) -> TrackPath | None:
    """Return the path of `track`, or None if it has no readable audio."""
    for track_path, clips in features.audio_tracks.items():
        track_id, track_name = format_track_id(track_path), clips.entries[0][1].track_name
        if track.track_id in (None, track_id) and track.track == track_name:
            is_readable = any(features.get_chunks(clip, span) for span, clip in clips.entries)
            return track_path if is_readable else None
    return None


def _render_html(
    timelines: list[_PageTimeline],
    sources: list[list[dict[str, Any]]],
    rows: list[dict[str, Any]],
    embedded_files: list[str],
) -> str:
    columns = {
        name: {"name": name, "language": track.language, "original": track.is_original}
        for timeline in timelines
        for name, track in timeline.tracks.items()
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(str(__package__), "."), autoescape=True, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    names = (timeline.results.name for timeline in timelines)
    return environment.get_template("page.html").render(
        title=", ".join(filter(None, names)) or "Timeline",
        timelines=[
            build_summary(timeline.results, timeline.tracks) | {"sources": timeline_sources}
            for timeline, timeline_sources in zip(timelines, sources, strict=True)
        ],
        columns=sorted(columns.values(), key=lambda column: not column["original"]),
        rows=rows,
        embedded_files=embedded_files,
        limits={"good": GOOD_SCORE, "poor": POOR_SCORE, "doubtful": MIN_WORD_CONFIDENCE},
    )
