"""The worker pool that a run's timelines share. It extracts each range once, to a file on disk."""

import pickle
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path

from otio_vfa.core.atomic import write_atomically
from otio_vfa.core.edit_list import (
    EditList,
    ExtractionRequest,
    MediaClip,
    TimeMap,
    group_intervals_by_clip,
)
from otio_vfa.core.interval import Interval
from otio_vfa.core.interval_index import build_visible_video_index
from otio_vfa.core.media_ranges import (
    AudioRange,
    MediaRange,
    PauseRange,
    VideoRange,
    get_analysis_rate,
    get_frame_range,
    get_recording,
    with_frame_range,
)
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.settings import Settings
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.features.cache import Arrays
from otio_vfa.features.chunk_plan import ChunkPlan, SourceRequest, intersect_ranges
from otio_vfa.features.cluster import DaskWorkers
from otio_vfa.features.feature_cache import FeatureCache
from otio_vfa.features.language_identifier import LanguageIdentifier
from otio_vfa.features.models import Models
from otio_vfa.features.records import (
    Features,
    PreviewFile,
    VideoFeatures,
    deserialize_features,
    deserialize_preview,
    serialize_features,
    serialize_preview,
)
from otio_vfa.features.store import ChunkIndex, FeatureChunk, FeatureStore
from otio_vfa.features.transcriber import Transcriber
from otio_vfa.features.voice_embedder import VoiceEmbedder
from otio_vfa.features.workers import LocalWorkers, Workers

_PREVIEW_SUFFIX = ".preview"


class FeatureExtractor:
    """Use it in `contextlib.closing`. It may be shared between threads."""

    def __init__(
        self, settings: Settings, progress: ProgressCallback, with_previews: bool = False
    ) -> None:
        """`with_previews` also stores and caches a downscaled copy of each extracted video range."""
        self.models, self.transcriber = Models.from_settings(settings), Transcriber(settings)
        self.language_identifier = LanguageIdentifier(settings)
        self.voice_embedder = VoiceEmbedder(settings)
        self._cache = FeatureCache(self.models) if settings.cache else None
        self._progress, self._with_previews = progress, with_previews
        self._workers: Workers = (
            DaskWorkers(settings, self.models)
            if settings.scheduler
            else LocalWorkers(settings.worker_count, self.models)
        )
        self._pool = ThreadPoolExecutor(self._workers.concurrency)
        self._spool_directory = tempfile.TemporaryDirectory(prefix="otio-vfa-")
        self._jobs: dict[MediaRange, Future[Path]] = {}
        self._load = lru_cache(maxsize=32)(_read_features)
        self._lock = threading.RLock()
        self._completed_seconds = self._total_seconds = 0.0

    def extract(
        self,
        edit_list: EditList,
        requested: Iterable[ExtractionRequest],
        unplayed: Iterable[AudioRange] = (),
    ) -> FeatureStore:
        """Start extracting, and return at once a store that is valid until `close`.

        `requested` are clips of `edit_list`, or ranges of them. `unplayed` is audio outside them.
        """
        by_clip = _build_clip_requests(requested)
        unplayed_requests = list(map(_build_unplayed_request, unplayed))
        plan = _plan_chunks(edit_list, by_clip, unplayed_requests)
        by_recording: dict[MediaRange, list[FeatureChunk]] = defaultdict(list)
        # Video that is requested later counts too, so that its workers start beside the first.
        sources = [clip.source for clip in (*edit_list.video_clips, *edit_list.audio_clips)]
        with self._lock:
            self._workers.add_workload(
                [*sources, *(request.source for request in unplayed_requests)]
            )
            clip_chunks = {
                clip: [chunk for request in requests for chunk in self._submit(request, plan)]
                for clip, requests in by_clip.items()
            }
            for request in unplayed_requests:
                by_recording[get_recording(request.source)] += self._submit(request, plan)
        chunks = ChunkIndex(clip_chunks, by_recording)
        return FeatureStore(edit_list, chunks, self.models.calibration)

    def prefetch(self, edit_list: EditList, requested: Iterable[ExtractionRequest]) -> None:
        """Start the chunks of `requested` that stay the same if all visible video is requested too."""
        if not (by_clip := _build_clip_requests(requested)):
            return
        visible = build_visible_video_index(edit_list).entries
        plan = _plan_chunks(edit_list, by_clip)
        full_plan = ChunkPlan(_build_request(clip, span) for span, clip in visible)
        with self._lock:
            for request in chain.from_iterable(by_clip.values()):
                for assignment in plan.assign_frames(request):
                    if assignment in full_plan.assign_frames(request):
                        self._get_or_submit_job(with_frame_range(request.source, assignment[1]))

    def _submit(self, request: SourceRequest, plan: ChunkPlan) -> list[FeatureChunk]:
        rate, frames = get_analysis_rate(request.source), request.frames
        exact_times = {frames.start: request.span.start, frames.stop: request.span.end}
        chunks = []
        for served_frames, job_frames in plan.assign_frames(request):
            start, end = (
                exact_times.get(frame, request.time_map.to_timeline_time(Fraction(frame, rate)))
                for frame in (served_frames.start, served_frames.stop)
            )
            chunks.append(self._submit_chunk(request, Interval(start, end), job_frames))
        return chunks

    def _submit_chunk(
        self, request: SourceRequest, span: Interval[Fraction], job_frames: range
    ) -> FeatureChunk:
        source = with_frame_range(request.source, job_frames)
        with self._lock:
            job = self._get_or_submit_job(source)
        clip_frames = intersect_ranges(job_frames, get_frame_range(request.source))
        return FeatureChunk(
            span,
            request.time_map.to_timeline_time(source.start),
            partial(self._load_features, job),
            partial(self._load_preview, source, job),
            partial(self._load_pauses, source),
            partial(self._submit_chunk, request, span, clip_frames)
            if clip_frames != job_frames
            else None,
        )

    def _get_or_submit_job(self, source: MediaRange) -> Future[Path]:
        if source not in self._jobs:
            path = Path(self._spool_directory.name, f"{len(self._jobs)}.features")
            self._total_seconds += float(source.duration)
            self._jobs[source] = self._pool.submit(self._run_job, source, path)
            self._jobs[source].add_done_callback(
                partial(self._report_progress, float(source.duration))
            )
        return self._jobs[source]

    def _load_features(self, job: Future[Path]) -> Features:
        return self._load(job.result())

    def _load_pauses(self, source: MediaRange) -> Features:
        with self._lock:
            job = self._get_or_submit_job(PauseRange(**vars(source)))
        return self._load_features(job)

    def _load_preview(self, source: MediaRange, job: Future[Path]) -> PreviewFile | None:
        if (path := job.result().with_suffix(_PREVIEW_SUFFIX)).exists():
            return deserialize_preview(_read_immutable_arrays(path))
        arrays = self._cache.get_preview(source) if self._cache else None
        return deserialize_preview(arrays) if arrays else None

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._workers.close()
        self.transcriber.close()
        self.language_identifier.close()
        self.voice_embedder.close()
        self._pool.shutdown()
        self._spool_directory.cleanup()

    def _run_job(self, source: MediaRange, path: Path) -> Path:
        compute = partial(self._extract_arrays, source, path)
        _write_arrays(
            self._cache.get_or_compute(source, compute) if self._cache else compute(), path
        )
        return path

    def _extract_arrays(self, source: MediaRange, path: Path) -> Arrays:
        """Write any preview to a separate file, because only the review page reads it."""
        stage = "extract_video" if isinstance(source, VideoRange) else "extract_audio"
        end = float(source.start + source.duration)
        with time_stage(stage, f"{source.path} from {float(source.start):.2f} to {end:.2f} s"):
            if self._with_previews and isinstance(source, VideoRange):
                features = self._workers.extract_features(replace(source, with_preview=True))
            else:
                features = self._workers.extract_features(source)
        if isinstance(features, VideoFeatures) and features.preview:
            _write_arrays(
                preview := serialize_preview(features.preview), path.with_suffix(_PREVIEW_SUFFIX)
            )
            if self._cache:
                self._cache.put_preview(source, preview)
        return serialize_features(features)

    def _report_progress(self, seconds: float, job: Future[Path]) -> None:
        with self._lock:
            self._completed_seconds += seconds
            self._progress("Extracting features", self._completed_seconds, self._total_seconds)


def _build_request(clip: MediaClip, span: Interval[Fraction]) -> SourceRequest:
    return SourceRequest(clip.source, clip.time_map, span, clip.media_duration)


def _build_clip_requests(
    requested: Iterable[ExtractionRequest],
) -> dict[MediaClip, list[SourceRequest]]:
    return {
        clip: [_build_request(clip, span) for span in spans]
        for clip, spans in group_intervals_by_clip(requested).items()
    }


def _build_unplayed_request(source: AudioRange) -> SourceRequest:
    span = Interval(source.start, source.start + source.duration)
    return SourceRequest(source, TimeMap(span, span.start, Fraction(1)), span)


def _plan_chunks(
    edit_list: EditList,
    by_clip: Mapping[MediaClip, list[SourceRequest]],
    unplayed: Iterable[SourceRequest] = (),
) -> ChunkPlan:
    """What is heard and seen is planned first, so all commands and transcripts share its chunks."""
    visible = build_visible_video_index(edit_list)
    played: list[SourceRequest] = []
    for clip, requests in by_clip.items():
        if clip.is_video:
            entries = (
                entry for request in requests for entry in visible.clip_entries(request.span)
            )
            played += (_build_request(clip, span) for span, top_clip in entries if top_clip is clip)
        else:
            played += requests
    return ChunkPlan(played, chain(*by_clip.values(), unplayed))


def _write_arrays(arrays: Arrays, path: Path) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(pickle.dumps(arrays))


def _read_features(path: Path) -> Features:
    return deserialize_features(_read_immutable_arrays(path))


def _read_immutable_arrays(path: Path) -> Arrays:
    # Each stage reads every chunk, and npz is slow to parse. Only this process can write here.
    arrays: Arrays = pickle.loads(path.read_bytes())
    for array in arrays.values():
        array.setflags(write=False)
    return arrays
