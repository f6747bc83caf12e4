"""Waveforms for the engines that need them, from the channels that carry the speech."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from otio_vfa.core.edit_list import MediaClip, TrackPath
from otio_vfa.core.interval import Interval
from otio_vfa.core.media_ranges import AudioRange
from otio_vfa.core.rates import SAMPLE_RATE, round_to_frame
from otio_vfa.features import cache
from otio_vfa.features.store import FeatureStore
from otio_vfa.media.audio import read_audio


@dataclass(frozen=True)
class _Part:
    start_index: int  # in the waveform
    end_index: int
    source: AudioRange
    speed: Fraction


@dataclass(frozen=True)
class WaveformPlan:
    """All that determines a waveform. It has no timeline time, so a move leaves it equal."""

    sample_count: int
    parts: tuple[_Part, ...]

    def read_samples(self) -> np.ndarray:
        """Return 16 kHz mono, which is silent between the parts, and resampled if retimed."""
        waveform = np.zeros(self.sample_count, np.float32)
        for part in self.parts:
            if len(samples := read_audio(part.source)):
                output = waveform[part.start_index : part.end_index]
                if part.speed != 1 or len(samples) < len(output):
                    positions = np.arange(len(output)) * float(part.speed)
                    samples = np.interp(positions, np.arange(len(samples)), samples)
                output[:] = samples[: len(output)]
        return waveform

    def make_cache_key(self) -> str:
        """Return a key that changes whenever the samples may. Raises `OSError` if a file is gone."""
        paths = dict.fromkeys(part.source.path for part in self.parts)
        return f"{self} {list(map(cache.compute_cache_fingerprint, paths))}"


def plan_track_waveform(
    audio: FeatureStore, track_path: TrackPath, span: Interval[Fraction]
) -> WaveformPlan:
    """Plan what `track_path` plays within the timeline interval `span`."""
    ranges = (
        (
            chunk_span.start - span.start,
            replace(
                source,
                start=clip.time_map.to_source_time(chunk_span.start),
                duration=chunk_span.duration * clip.time_map.speed,
            ),
            clip.time_map.speed,
        )
        for chunk_span, clip, source in audio.get_track_sources(track_path, span)
    )
    return _build_plan(span.duration, ranges)


def plan_source_waveform(
    audio: FeatureStore, clip: MediaClip, source_span: Interval[Fraction]
) -> WaveformPlan:
    """Plan `source_span` of the recording that `clip` plays, at the clip's speed."""
    speed = clip.time_map.speed
    ranges = (
        ((source.start - source_span.start) / speed, source, speed)
        for source in audio.get_speech_sources(clip, source_span)
    )
    return _build_plan(source_span.duration / speed, ranges)


def read_track_samples(
    audio: FeatureStore, track_path: TrackPath, start: float, end: float
) -> np.ndarray:
    """Return 16 kHz mono as `track_path` plays it, from `start` to `end` seconds."""
    return plan_track_waveform(audio, track_path, Interval.from_seconds(start, end)).read_samples()


def _build_plan(
    duration: Fraction, ranges: Iterable[tuple[Fraction, AudioRange, Fraction]]
) -> WaveformPlan:
    """`ranges` are ascending (start in the waveform, source, speed). Continuous ones are joined."""
    joined: list[tuple[Fraction, AudioRange, Fraction]] = []
    for start, source, speed in ranges:
        if joined:
            last_start, last_source, last_speed = joined[-1]
            continuation = replace(
                last_source,
                start=last_source.start + last_source.duration,
                duration=source.duration,
            )
            if (start, source, speed) == (
                last_start + last_source.duration / last_speed,
                continuation,
                last_speed,
            ):
                joined.pop()
                start = last_start
                source = replace(last_source, duration=last_source.duration + source.duration)
        joined.append((start, source, speed))
    parts = (
        _Part(
            round_to_frame(start, SAMPLE_RATE),
            round_to_frame(start + source.duration / speed, SAMPLE_RATE),
            replace(
                source,
                start=_round_to_sample(source.start),
                duration=_round_to_sample(source.duration),
            ),
            speed,
        )
        for start, source, speed in joined
    )
    return WaveformPlan(
        round_to_frame(duration, SAMPLE_RATE),
        tuple(part for part in parts if part.start_index < part.end_index),
    )


def _round_to_sample(seconds: Fraction) -> Fraction:
    return Fraction(round_to_frame(seconds, SAMPLE_RATE), SAMPLE_RATE)
