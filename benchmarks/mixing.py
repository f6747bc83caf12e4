"""Simulated production mixes. No speaker, room, music, effect or method is also used in training.

`mixes.tsv` lists the measured rooms, the music, the effects and the actors, which are downloaded once.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy import linalg, signal

from benchmarks.common import CORPUS_DIRECTORY, WORK_DIRECTORY, write_wav
from otio_vfa import Settings
from otio_vfa.core.progress import ignore_progress
from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.training.corpus import Recording, read_corpus
from otio_vfa.training.manifest import download_corpus
from otio_vfa.training.recording_analysis import label_recordings, read_waveform
from otio_vfa.training.sources import split_into_utterances

_PADDING_SECONDS = 1  # before and after each utterance
_HOP_SAMPLES, _LPC_ORDER = 160, 18

# Each value is a speaking style, then effects in order. Numbers are signal-to-noise ratios in dB.
CONDITIONS = {
    "Plain": ("plain",),
    "Music at 5 dB": ("plain", ("music", 5)),
    "Music at -3 dB": ("plain", ("music", -3)),
    "Effects at 0 dB": ("plain", ("effects", 0)),
    "Rooms": ("plain", "room"),
    "Rooms, music at 5 dB": ("plain", "room", ("music", 5)),
    "Falling by 20 dB, music at 15 dB": ("plain", "fall", ("music", 15)),
    "Whispered": ("plain", "whisper"),
    "Whispered, music at 5 dB": ("plain", "whisper", ("music", 5)),
    "Shouted, rooms, effects at 5 dB": ("shouted", "room", ("effects", 5)),
    "Subdued, music at 3 dB": ("subdued", ("music", 3)),
}


def generate_mixes(condition: str, settings: Settings) -> Iterator[Recording]:
    speaking_style, *effects = CONDITIONS[condition]
    rng, condition_index = np.random.default_rng(0), list(CONDITIONS).index(condition)
    for index, utterance in enumerate(_load_utterances(speaking_style, settings)):
        waveform = np.pad(read_waveform(utterance), _PADDING_SECONDS * SAMPLE_RATE)
        words = tuple(word.shift_times(_PADDING_SECONDS) for word in utterance.relative_words)
        speech_range = slice(
            round(words[0].start * SAMPLE_RATE), round(words[-1].end * SAMPLE_RATE)
        )
        for effect in effects:
            waveform = _apply_effect(waveform, effect, speech_range, rng)
        yield replace(
            utterance,
            media=write_wav(f"mix{condition_index}-{index}", waveform),
            words=words,
            source_range=None,
        )


@cache
def _download_collection(collection: str) -> list[Recording]:
    download_corpus(
        Path(__file__).with_name("mixes.tsv"), WORK_DIRECTORY / "mixes", ignore_progress
    )
    return [
        recording
        for recording in read_corpus(WORK_DIRECTORY / "mixes")
        if recording.collection == collection
    ]


@cache
def _load_waveforms(collection: str) -> list[np.ndarray]:
    return list(map(read_waveform, _download_collection(collection)))


@cache
def _load_utterances(speaking_style: str, settings: Settings) -> list[Recording]:
    """Vlogs have PocketSphinx's word times. Actors have the model's alignment of their dry takes."""
    if speaking_style != "plain":
        return label_recordings(_download_collection(speaking_style), settings, ignore_progress)
    vlogs = [
        recording
        for recording in read_corpus(CORPUS_DIRECTORY)
        if (recording.collection, recording.split) == ("vlog", "train")
    ]
    best_utterances = (
        max(split_into_utterances(vlog), key=_compute_trusted_fraction, default=None)
        for vlog in vlogs
        if vlog.words
    )
    return sorted(filter(None, best_utterances), key=_compute_trusted_fraction)[-30:]


def _compute_trusted_fraction(utterance: Recording) -> float:
    return sum(word.confidence for word in utterance.words) / (len(utterance.words) + 1)


def _apply_effect(
    waveform: np.ndarray,
    effect: str | tuple[str, int],
    speech_range: slice,
    rng: np.random.Generator,
) -> np.ndarray:
    def sample_waveform(collection: str) -> np.ndarray:
        return _load_waveforms(collection)[rng.integers(len(_load_waveforms(collection)))]

    match effect:
        case "whisper":
            return _synthesize_whisper(waveform, rng)
        case "fall":
            log_gain = np.interp(
                np.arange(len(waveform)), [speech_range.start, speech_range.stop], [0, -1]
            )
            return waveform * 10**log_gain
        case "room":
            impulse_response = sample_waveform("rooms")
            direct_path_index = np.argmax(
                np.abs(impulse_response) > 0.3 * np.abs(impulse_response).max()
            )
            reverberant = signal.fftconvolve(waveform, impulse_response)
            return reverberant[direct_path_index:][: len(waveform)]
        case (collection, snr_db):
            full_noise = sample_waveform(collection)
            noise = np.resize(np.roll(full_noise, rng.integers(len(full_noise))), len(waveform))
            gain = 10 ** (-snr_db / 20)
            return waveform + noise * waveform[speech_range].std() / noise.std() * gain
    raise ValueError(effect)


def _synthesize_whisper(waveform: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Filter noise by each frame's linear predictor. Pre-emphasis removes the glottal bass."""
    preemphasized = np.diff(waveform, prepend=0)
    window = signal.windows.hann(3 * _HOP_SAMPLES, sym=False)
    whisper = np.zeros(len(waveform))
    for start in range(0, len(waveform) - len(window), _HOP_SAMPLES):
        frame = preemphasized[start:][: len(window)] * window
        autocorrelation = np.array(
            [frame[lag:] @ frame[: len(frame) - lag] for lag in range(_LPC_ORDER + 1)]
        )
        autocorrelation[0] += 1e-4 * autocorrelation[0] + 1e-12
        predictor = np.append(1, -linalg.solve_toeplitz(autocorrelation[:-1], autocorrelation[1:]))
        excitation = rng.normal(size=2 * len(window))
        filtered_noise = signal.lfilter([1], predictor, excitation)[len(window) :]
        whisper[start:][: len(window)] += (
            filtered_noise * window * np.sqrt(predictor @ autocorrelation)
        )
    return whisper
