"""Language identification in a separate process, behind the cache."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.error_summary import summarize_error
from otio_vfa.core.errors import ModelError, OtioVfaError
from otio_vfa.core.interval import Interval, compute_extent
from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.core.settings import Settings
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.engines import whisper_weights
from otio_vfa.features import cache
from otio_vfa.features.cache import Arrays
from otio_vfa.features.language_cascade import identify_languages
from otio_vfa.features.language_models import PADDING_POSITIONS, find_language_models
from otio_vfa.features.language_scores import LanguageScores, measure_dynamic_range_db
from otio_vfa.features.processes import ProcessRunner
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import snap_to_source_frame
from otio_vfa.features.waveforms import WaveformPlan, plan_track_waveform

_CACHE_VERSION = 4  # increment this when the same windows would get different probabilities
_MAX_BLOCK_SECONDS = 120  # of audio that is decoded, scored and cached together
_MAX_CORE_COUNT = 4

log = logging.getLogger(__name__)


class LanguageIdentifier:
    """It starts no process until a block misses the cache. It may be shared between threads."""

    def __init__(self, settings: Settings) -> None:
        self._uses_cache = settings.cache
        self._core_count = min(settings.worker_count, _MAX_CORE_COUNT)
        self._model_names = find_language_models()
        self._processes, self._pool = ProcessRunner("language"), ThreadPoolExecutor(1)
        self._model_error: str | None = None  # so that a failed download is not repeated

    def submit(
        self, audio: FeatureStore, track_path: TrackPath, windows: Sequence[Interval[float]]
    ) -> Callable[[], LanguageScores]:
        """Start scoring the ascending `windows`, and return a function that waits for the result."""
        return self._pool.submit(self._score_track, audio, track_path, windows).result

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._processes.close()
        self._pool.shutdown()

    def _score_track(
        self, audio: FeatureStore, track_path: TrackPath, windows: Sequence[Interval[float]]
    ) -> LanguageScores:
        try:
            blocks = [
                self._get_or_score_block(audio, track_path, block)
                for block in _split_blocks(windows)
            ]
        except (OtioVfaError, OSError) as error:
            return LanguageScores(error=str(error))
        return LanguageScores(
            tuple(windows),
            tuple(blocks[0]["languages"].tolist()),
            np.concatenate([block["probabilities"] for block in blocks]),
            np.concatenate([block["dynamic_ranges_db"] for block in blocks]),
        )

    def _get_or_score_block(
        self, audio: FeatureStore, track_path: TrackPath, windows: list[Interval[float]]
    ) -> Arrays:
        span = Interval.from_seconds(*compute_extent(windows))
        boundaries = ((np.array(windows) - windows[0].start) * SAMPLE_RATE).round().astype(int)
        for _, clip in audio.audio_tracks[track_path].clip_entries(span)[:1]:
            start = snap_to_source_frame(clip.time_map, windows[0].start)
            span = Interval(start, start + span.duration)
        plan = plan_track_waveform(audio, track_path, span)
        compute = partial(self._score_block, plan, boundaries)
        if not self._uses_cache:
            return compute()
        models = [whisper_weights.compute_fingerprint(name) for name in self._model_names]
        return cache.get_or_compute(
            f"language {_CACHE_VERSION} {models} {plan.make_cache_key()} {boundaries.tolist()}",
            compute,
        )

    def _score_block(self, plan: WaveformPlan, boundaries: np.ndarray) -> Arrays:
        """`boundaries` (windows, 2) are sample indices in the waveform of `plan`."""
        if self._model_error:
            raise ModelError(self._model_error)
        samples = plan.read_samples()
        waveforms = [samples[slice(*pair)] for pair in boundaries]
        with time_stage("identify_languages"):
            languages, probabilities = identify_languages(waveforms, self._run_model)
        return {
            "languages": np.array(languages),
            "probabilities": probabilities.astype(np.float32),
            "dynamic_ranges_db": np.array(list(map(measure_dynamic_range_db, waveforms))),
        }

    def _run_model(self, index: int, waveforms: list[np.ndarray]) -> tuple[list[str], np.ndarray]:
        if not whisper_weights.is_available_offline(name := self._model_names[index]):
            log.info("Downloading Whisper (%s), once, to identify languages.", name)
        try:
            return self._processes.call(
                partial(
                    _score_languages, waveforms, name, PADDING_POSITIONS[index], self._core_count
                )
            )
        except ModelError as error:
            self._model_error = str(error)
        except (RuntimeError, ValueError) as error:  # a dead process raises a RuntimeError too
            self._model_error = f"Whisper crashed: {summarize_error(error)}."
        log.warning(
            "The language of dubs is not checked. %s Without a network, see `otio-vfa fetch-models`.",
            self._model_error,
        )
        raise ModelError(self._model_error)


def _split_blocks(windows: Sequence[Interval[float]]) -> Iterator[list[Interval[float]]]:
    block: list[Interval[float]] = []
    for window in windows:
        if block and window.end - block[0].start > _MAX_BLOCK_SECONDS:
            yield block
            block = []
        block.append(window)
    yield block


def _score_languages(
    waveforms: list[np.ndarray], model_name: str, padding_positions: int, core_count: int
) -> tuple[list[str], np.ndarray]:
    from otio_vfa.engines.whisper_language import score_languages

    return score_languages(waveforms, model_name, padding_positions, core_count)
