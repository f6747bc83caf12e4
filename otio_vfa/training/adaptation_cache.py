"""Adaptation behind the cache. A cache hit does not import torch."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.settings import Settings
from otio_vfa.features.cache import Arrays, compute_cache_fingerprint, get_or_compute
from otio_vfa.features.models import ModelFile
from otio_vfa.training.corpus import Recording

_CACHE_VERSION = 1  # increment when the same inputs would give another model


def write_adapted_model(
    utterances: Sequence[Recording],
    output_path: Path,
    settings: Settings,
    progress: ProgressCallback,
) -> str:
    """Adapt `settings.model` to `utterances`, and return a sentence on the held-out result.

    `output_path` is written only if the gain is significant. A rejection is cached too.

    Raises:
        InputError: There are too few utterances, or none in which the lips match the audio.
    """
    compute = partial(_adapt_to_arrays, utterances, output_path, settings, progress)
    arrays = (
        get_or_compute(_get_cache_key(utterances, settings), compute)
        if settings.cache
        else compute()
    )
    if arrays["model"].size:
        output_path.write_bytes(arrays["model"].tobytes())
    return str(arrays["summary"])


def _adapt_to_arrays(
    utterances: Sequence[Recording],
    output_path: Path,
    settings: Settings,
    progress: ProgressCallback,
) -> Arrays:
    from otio_vfa.training.adapt import adapt

    # The utterances' edit lists have neither the timeline's transcripts nor its tracks.
    settings = replace(settings, transcript=())
    result = adapt(utterances, output_path, settings, progress, requires_significant_gain=True)
    summary = result.describe_errors()
    if result.rejection_reason:
        summary += f" The adapted model {result.rejection_reason}."
    content = b"" if result.rejection_reason else output_path.read_bytes()
    return {"model": np.frombuffer(content, np.uint8), "summary": np.array(summary)}


def _get_cache_key(utterances: Sequence[Recording], settings: Settings) -> str:
    media_paths = {utterance.media for utterance in utterances}
    media_paths |= {
        utterance.audio_source.path for utterance in utterances if utterance.audio_source
    }
    inputs = (
        [ModelFile.from_path(path).digest for path in (settings.model, settings.sound_model)],
        [compute_cache_fingerprint(path) for path in sorted(media_paths)],
        settings.faces,
        # Word times are omitted, because they vary slightly with how the cache served the audio.
        [(utterance.media, utterance.source_range, utterance.text) for utterance in utterances],
    )
    return f"adapted model {_CACHE_VERSION} {hashlib.sha256(repr(inputs).encode()).hexdigest()}"
