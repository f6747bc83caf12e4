"""Acoustic features of an audio range, from whichever of its channels carries the speech."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from otio_vfa.alignment.calibration import AcousticCalibration
from otio_vfa.core.media_ranges import AudioRange, PauseRange, list_channels
from otio_vfa.core.rates import FEATURE_RATE, round_to_frame
from otio_vfa.features.models import Models
from otio_vfa.features.pauses import compute_pause_ratios
from otio_vfa.features.records import AudioFeatures
from otio_vfa.features.spectrum import compute_spectral_features
from otio_vfa.language.phones import SILENCE
from otio_vfa.media.audio import read_audio
from otio_vfa.media.container import probe_media
from otio_vfa.networks.acoustic.network import (
    CONTEXT_FRAMES,
    CONVOLUTION_RADIUS_FRAMES,
    HOP_SAMPLES,
)


@dataclass(frozen=True)
class ChannelSelectionOptions:
    max_channel_count: int = 16  # that are analysed one by one
    # A channel replaces the mix if it has this multiple of its clean speech frames, plus a margin.
    min_clean_frame_ratio: float = 1.5
    clean_margin_frames: int = 30
    max_mix_correlation: float = 0.95  # above this, a channel has no more information than the mix


_OPTIONS = ChannelSelectionOptions()


@dataclass(frozen=True)
class DecodedAudio:
    source: AudioRange
    samples: np.ndarray  # with context on each side
    frames: slice  # the feature frames of `source`, without the context

    @classmethod
    def decode(cls, source: AudioRange) -> "DecodedAudio":
        lead_frames = max(min(CONTEXT_FRAMES, int(source.start * FEATURE_RATE)), 0)
        padded_source = replace(
            source,
            start=source.start - Fraction(lead_frames, FEATURE_RATE),
            duration=source.duration
            + Fraction(lead_frames + CONVOLUTION_RADIUS_FRAMES, FEATURE_RATE),
        )
        return cls(
            source,
            read_audio(padded_source),
            slice(lead_frames, lead_frames + round_to_frame(source.duration, FEATURE_RATE)),
        )


def iter_audio_features(batch: Sequence[DecodedAudio], models: Models) -> Iterator[AudioFeatures]:
    """Run the acoustic network on all of `batch` together, and yield the features of each item."""
    batch_ratios = models.acoustic_model.compute_log_likelihood_ratios(
        [audio.samples for audio in batch]
    )
    for mix, ratios in zip(batch, batch_ratios, strict=True):
        selected, ratios = _select_speech_channel(mix, ratios[mix.frames], models)
        waveform = np.pad(selected.samples, (0, -len(selected.samples) % HOP_SAMPLES))
        frames = waveform.reshape(-1, HOP_SAMPLES)[mix.frames]
        levels_db = 10 * np.log10(np.square(frames).mean(axis=1) + 1e-12)
        if isinstance(mix.source, PauseRange):
            ratios = compute_pause_ratios(frames, levels_db, models.acoustic_model)
        substitute = (
            None if selected is mix else (selected.source.stream, selected.source.channels[0])
        )
        yield AudioFeatures(
            ratios.astype(np.float16),
            levels_db.astype(np.float16),
            substitute,
            *compute_spectral_features(selected.samples, mix.frames),
        )


def _select_speech_channel(
    mix: DecodedAudio, ratios: np.ndarray, models: Models
) -> tuple[DecodedAudio, np.ndarray]:
    """Return `mix`, or a single channel with much more clean speech, and its ratios.

    Channels of opposite polarity cancel in a mix, and music masks a mislabelled dialogue channel.
    """
    calibration = models.calibration.acoustic
    best, clean_count = (mix, ratios), _count_clean_frames(ratios, calibration)
    speech_count = np.count_nonzero(ratios[:, SILENCE] < calibration.max_speech_silence_ratio)
    if clean_count > _OPTIONS.clean_margin_frames + 0.5 * speech_count:
        return best
    min_count = _OPTIONS.min_clean_frame_ratio * clean_count + _OPTIONS.clean_margin_frames
    for channel in map(DecodedAudio.decode, _list_single_channels(mix.source)):
        if _is_distinct_from_mix(channel.samples, mix.samples):
            channel_ratios = models.acoustic_model.compute_log_likelihood_ratios([channel.samples])[
                0
            ][channel.frames]
            if (frame_count := _count_clean_frames(channel_ratios, calibration)) > min_count:
                best, min_count = (channel, channel_ratios), 1.1 * frame_count
    return best


def _count_clean_frames(ratios: np.ndarray, calibration: AcousticCalibration) -> int:
    return int(np.count_nonzero(ratios[:, 1:-1].max(axis=1) > calibration.min_clean_peak - 0.4))


def _list_single_channels(source: AudioRange) -> list[AudioRange]:
    channel_counts = probe_media(source.path).channel_counts
    channels = source.channels or range(channel_counts[source.stream])
    mixed = [*((source.stream, channel) for channel in channels), *source.extra_channels]
    candidates = mixed if len(mixed) > 1 else []
    if source.allows_any_stream:
        candidates += [pair for pair in list_channels(channel_counts) if pair[0] != source.stream]
    return [
        source.select_channels(stream, (channel,))
        for stream, channel in sorted(candidates)[: _OPTIONS.max_channel_count]
    ]


def _is_distinct_from_mix(channel: np.ndarray, mix: np.ndarray) -> bool:
    scale = np.linalg.norm(channel) * np.linalg.norm(mix)
    return bool(channel.any() and abs(channel @ mix) <= _OPTIONS.max_mix_correlation * scale)
