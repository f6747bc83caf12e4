"""Realigning lines with MFA or PocketSphinx, in one call for the whole timeline."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import Interval
from otio_vfa.core.settings import Settings
from otio_vfa.engines.mfa import MfaAligner
from otio_vfa.engines.sphinx import SphinxAligner
from otio_vfa.engines.utterance import ExternalAligner, Utterance
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.waveforms import read_track_samples
from otio_vfa.language.pronunciation import get_base_language
from otio_vfa.words.aligned_spans import AlignedSpan
from otio_vfa.words.audio_alignment import AudioAlignment

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExternalAlignmentOptions:
    padding_seconds: float = 0.3  # of audio on each side of a line


_OPTIONS = ExternalAlignmentOptions()


def create_external_aligner(settings: Settings) -> ExternalAligner | None:
    """Return the aligner that `settings.aligner` names, or None for the built-in one."""
    if settings.aligner == "mfa":
        return MfaAligner.from_environment(settings.mfa_model, settings.mfa_dictionary)
    return SphinxAligner() if settings.aligner == "pocketsphinx" else None


def refine_alignments(
    alignments: list[AudioAlignment], aligner: ExternalAligner, features: FeatureStore
) -> list[AudioAlignment]:
    """Return `alignments` with phone times from `aligner`, for each line that it can align.

    Its model has one language, so it gets only the lines in the first transcript's language.
    """
    languages = [get_base_language(alignment.transcript.language) for alignment in alignments]
    requests = [
        (line, track_path, interval)
        for alignment, language in zip(alignments, languages, strict=True)
        for track_path in features.audio_tracks
        if language == languages[0]
        for line, interval in _iter_padded_lines(alignment, track_path, features)
    ]
    results = aligner(
        Utterance(read_track_samples(features, track_path, *interval), line.script_words)
        for line, track_path, interval in requests
    )
    refined_lines = {}
    for (line, _, interval), refined_words in zip(requests, results, strict=True):
        if refined_words:
            words = (
                replace(word, phones=refined_word.shift_times(interval.start).phones)
                for word, refined_word in zip(line.words, refined_words, strict=True)
            )
            refined_lines[line] = replace(line, words=tuple(words))
    if failure_count := results.count(None):
        log.warning(
            "The aligner gave no times for %d lines, which keep the built-in ones.", failure_count
        )
    return [
        replace(alignment, lines=[refined_lines.get(line, line) for line in alignment.lines])
        for alignment in alignments
    ]


def _iter_padded_lines(
    alignment: AudioAlignment, track_path: TrackPath, features: FeatureStore
) -> Iterator[tuple[AlignedSpan, Interval[float]]]:
    """Padding ends at a line's clips, and halfway to each adjacent line."""
    lines = [line for line in alignment.lines if line.track_path == track_path]
    padding = _OPTIONS.padding_seconds
    for before, line, after in zip([None, *lines], lines, [*lines[1:], None], strict=False):
        spans = [
            span
            for span, _ in features.audio_tracks[track_path].find_overlapping(line.start, line.end)
        ]
        min_start = max((before.end + line.start) / 2 if before else 0, float(spans[0].start))
        max_end = min((line.end + after.start) / 2 if after else math.inf, float(spans[-1].end))
        yield line, Interval(max(line.start - padding, min_start), min(line.end + padding, max_end))
