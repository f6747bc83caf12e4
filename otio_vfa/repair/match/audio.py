"""The audio features of one source file, and comparisons between two files."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.dialogue.agreement import compute_posteriors as compute_posteriors
from otio_vfa.features.store import FeatureStore
from otio_vfa.media.audio import read_audio
from otio_vfa.repair.features import compute_cosine_similarity, compute_posterior_features
from otio_vfa.repair.frames import slice_padded
from otio_vfa.repair.match.clock import ClockMap
from otio_vfa.repair.match.options import WaveformOptions
from otio_vfa.repair.match.source_file import Recording, SourceFile
from otio_vfa.repair.match.waveform import CorrelationPeak, WaveformComparison, WaveformReader
from otio_vfa.repair.speech import read_audio_speech, read_levels_db

_TRACK_PATH = (1,)  # a source file's edit list has one audio track


@dataclass(frozen=True, eq=False)
class RecordingFeatures:
    """The audio of a camera's file, or of one or more consecutive files of a recorder."""

    file: SourceFile  # the first, with the duration of all
    posteriors: np.ndarray  # (frames, classes), in float16 because a day of audio stays in memory
    levels_db: np.ndarray
    has_speech: bool
    read_waveform: WaveformReader
    joined_files: Recording = ()  # empty if there is only one

    @property
    def files(self) -> Recording:
        return self.joined_files or (self.file,)


def read_recording_features(file: SourceFile, store: FeatureStore) -> RecordingFeatures:
    """Return the audio features of `file`, which must have been extracted to `store`."""

    def read_waveform(start: float, duration: float) -> np.ndarray:
        # The channel that carries the speech can change within a file.
        midpoint = min(max(start + duration / 2, 0), file.duration - 0.02)
        source = store.get_track_sources(
            _TRACK_PATH, Interval.from_seconds(midpoint, midpoint + 0.01)
        )[0][2]
        return read_audio(replace(source, start=Fraction(start), duration=Fraction(duration)))

    speech = read_audio_speech(store, _TRACK_PATH, file.span)
    posteriors = compute_posteriors(speech.log_likelihood_ratios, store.calibration.acoustic)
    levels_db = read_levels_db(store, _TRACK_PATH, file.span)
    return RecordingFeatures(
        file, posteriors.astype(np.float16), levels_db, bool(speech.phrases), read_waveform
    )


def compare_posteriors(
    query: RecordingFeatures,
    reference: RecordingFeatures,
    delay_seconds: float,
    interval: Interval[float],
) -> float:
    """Return the cosine similarity of `interval` of `query` and `reference`, `delay_seconds` later."""
    start, length = (
        round(interval[0] * FEATURE_RATE),
        round((interval[1] - interval[0]) * FEATURE_RATE),
    )
    left = slice_padded(query.posteriors, start, length)
    right = slice_padded(reference.posteriors, start + round(delay_seconds * FEATURE_RATE), length)
    is_shared = left.any(axis=1) & right.any(axis=1)
    return compute_cosine_similarity(
        compute_posterior_features(left)[is_shared], compute_posterior_features(right)[is_shared]
    )


def compare_waveforms(
    query: RecordingFeatures,
    reference: RecordingFeatures,
    initial: ClockMap,
    interval: Interval[float],
    section: Interval[float],
    options: WaveformOptions,
) -> CorrelationPeak | None:
    """Return the peak for `interval` of `query`, or None if `reference` lacks its `section`.

    `initial` maps `section` approximately to `reference`.
    """
    interval, section = (get_coverage(reference, initial, part) for part in (interval, section))
    if section.duration < options.excerpt_count * options.min_excerpt_seconds:
        return None
    return build_comparison(query, reference, options).estimate_clock_map(
        initial, interval, section
    )


def build_comparison(
    query: RecordingFeatures, reference: RecordingFeatures, options: WaveformOptions
) -> WaveformComparison:
    return WaveformComparison(
        query.read_waveform, reference.read_waveform, query.levels_db, options
    )


def get_coverage(
    recording: RecordingFeatures, clock_map: ClockMap, interval: Interval[float]
) -> Interval[float]:
    """Return the part of `interval`, from time zero on, that `clock_map` maps into `recording`."""
    start, end = clock_map.invert().map_interval(recording.file.span.to_floats())
    return interval & Interval(max(start, 0.0), end)
