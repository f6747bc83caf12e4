"""Voice embeddings of short audio ranges, computed in the extraction workers, behind the cache."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from otio_vfa.core.error_summary import summarize_error
from otio_vfa.core.errors import OtioVfaError
from otio_vfa.core.media_ranges import AudioRange, MediaRange, get_recording
from otio_vfa.core.rates import SAMPLE_RATE, round_to_frame
from otio_vfa.core.settings import Settings
from otio_vfa.engines.voice_encoder import VOICE_WEIGHTS, embed_voices
from otio_vfa.features import cache
from otio_vfa.features.processes import ProcessRunner
from otio_vfa.media.audio import read_audio

_CACHE_VERSION = 1  # increment this when the same ranges would get different embeddings
_BLOCK_SECONDS = 120  # blocks lie on each file's own grid, so a trim changes only its own block
_MAX_GAP_SECONDS = 10  # within a block; it is decoded too
_MIN_JOB_RANGE_COUNT = 64  # the network is several times slower on small batches

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class _Block:
    """Ascending ranges of one recording, which are decoded and cached together."""

    sources: list[AudioRange]

    @cached_property
    def cache_key(self) -> str:
        fingerprint = cache.compute_cache_fingerprint(self.sources[0].path)
        return f"voice {_CACHE_VERSION} {fingerprint} {self.sources}"


class VoiceEmbedder:
    """It loads no model until a block misses the cache. It may be shared between threads."""

    def __init__(self, settings: Settings) -> None:
        self._uses_cache = settings.cache
        self._processes = ProcessRunner("extraction")
        self._pool = ThreadPoolExecutor(settings.worker_count)

    def submit(self, sources: Sequence[AudioRange]) -> Callable[[], np.ndarray | None]:
        """Start embedding `sources`, which must not be empty.

        Returns:
            A function that waits for the embeddings (sources, dimensions). If they cannot be
            computed, it logs a warning and returns None.
        """
        embeddings: dict[AudioRange, np.ndarray] = {}
        missing_blocks = []
        for block in _group_into_blocks(sources):
            if arrays := self._read_cache(block):
                embeddings.update(zip(block.sources, arrays["embeddings"], strict=True))
            else:
                missing_blocks.append(block)
        jobs = [self._pool.submit(self._run_job, job) for job in _group_into_jobs(missing_blocks)]
        return partial(_wait_for_embeddings, sources, embeddings, jobs)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._processes.close()
        self._pool.shutdown()

    def _read_cache(self, block: _Block) -> cache.Arrays | None:
        try:
            return cache.get_entry(block.cache_key) if self._uses_cache else None
        except OSError:  # the job reports the missing file
            return None

    def _run_job(self, blocks: list[_Block]) -> dict[AudioRange, np.ndarray]:
        embed = partial(_embed_blocks, blocks, VOICE_WEIGHTS.ensure_downloaded())
        sources = (source for block in blocks for source in block.sources)
        embeddings = dict(zip(sources, self._processes.call(embed), strict=True))
        for block in blocks if self._uses_cache else ():
            rows = np.array([embeddings[source] for source in block.sources])
            cache.put_entry(block.cache_key, {"embeddings": rows})
        return embeddings


def _wait_for_embeddings(
    sources: Sequence[AudioRange],
    cached: dict[AudioRange, np.ndarray],
    jobs: list[Future[dict[AudioRange, np.ndarray]]],
) -> np.ndarray | None:
    try:
        embeddings = cached | {source: row for job in jobs for source, row in job.result().items()}
    except (OtioVfaError, OSError, BrokenProcessPool) as error:
        message = error if isinstance(error, OtioVfaError) else summarize_error(error)
        log.warning("Speakers that no script names are left empty. %s", message)
        return None
    return np.array([embeddings[source] for source in sources], np.float32)


def _group_into_blocks(sources: Iterable[AudioRange]) -> Iterator[_Block]:
    groups: dict[tuple[MediaRange, int], list[AudioRange]] = defaultdict(list)
    for source in sorted(dict.fromkeys(sources), key=lambda source: source.start):
        groups[get_recording(source), source.start // _BLOCK_SECONDS].append(source)
    for group in groups.values():
        start_index = 0
        for index, source in enumerate(group[1:], 1):
            if source.start - group[index - 1].start > _MAX_GAP_SECONDS:
                yield _Block(group[start_index:index])
                start_index = index
        yield _Block(group[start_index:])


def _group_into_jobs(blocks: Iterable[_Block]) -> list[list[_Block]]:
    jobs: list[list[_Block]] = []
    for block in blocks:
        if not jobs or sum(len(queued.sources) for queued in jobs[-1]) >= _MIN_JOB_RANGE_COUNT:
            jobs.append([])
        jobs[-1].append(block)
    return jobs


def _embed_blocks(blocks: list[_Block], weights_directory: Path) -> np.ndarray:
    waveforms = []
    for block in blocks:
        first = block.sources[0]
        end = max(source.start + source.duration for source in block.sources)
        samples = read_audio(replace(first, duration=end - first.start))
        for source in block.sources:
            start_index = round_to_frame(source.start - first.start, SAMPLE_RATE)
            waveforms.append(samples[start_index : start_index + source.sample_count])
    return embed_voices(waveforms, weights_directory).astype(np.float16)
