"""One run's view of the cache: the arrays and the preview of each extracted chunk."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache as memoise

from otio_vfa.core.media_ranges import MediaRange, VideoRange
from otio_vfa.core.nvidia_libraries import may_use_gpu
from otio_vfa.features import cache
from otio_vfa.features.cache import Arrays
from otio_vfa.features.models import Models

_CACHE_VERSION = 9  # increment this when extraction would give different arrays for the same inputs


class FeatureCache:
    """An entry serves only its exact range, so results do not depend on what was cached."""

    def __init__(self, models: Models) -> None:
        self._models = models
        self._get_fingerprint = memoise(cache.compute_cache_fingerprint)
        self._may_use_gpu = may_use_gpu(models.device)  # whose arithmetic differs slightly

    def get_or_compute(self, source: MediaRange, compute: Callable[[], Arrays]) -> Arrays:
        """Return the arrays of `source`. On a miss, call `compute` and store its result."""
        try:
            cache_key = self._make_cache_key(source)
        except OSError:  # the worker reports the missing file
            return compute()
        return cache.get_or_compute(cache_key, compute)

    def put_preview(self, source: MediaRange, preview: Arrays) -> None:
        with suppress(OSError):
            cache.put_entry(f"preview {self._make_cache_key(source)}", preview)

    def get_preview(self, source: MediaRange) -> Arrays | None:
        with suppress(OSError):
            return cache.get_entry(f"preview {self._make_cache_key(source)}")
        return None

    def _make_cache_key(self, source: MediaRange) -> str:
        models = self._models
        if isinstance(source, VideoRange):
            files, model_key = source.files, f"{models.lip_file.digest} {models.face_engine}"
            files += [source.proxy.path] if source.proxy else []
        else:
            files, model_key = [source.path], models.acoustic_file.digest
        fingerprints = list(map(self._get_fingerprint, files))
        return f"{_CACHE_VERSION} {model_key} {self._may_use_gpu} {source} {fingerprints}"
