"""How well a line's signature tells the same take from another. Needs FFmpeg.

Each clip of read speech is one line. The threshold was set with `--split train`.
"""

import numpy as np

from benchmarks.common import CORPUS_DIRECTORY, run_ffmpeg, write_wav
from otio_vfa.core.rates import FEATURE_RATE, SAMPLE_RATE
from otio_vfa.features.spectrum import compute_spectral_features
from otio_vfa.sync.signatures import (
    SIGNATURE_OPTIONS,
    correlate_signature,
    decode_signature,
    encode_signature,
)
from otio_vfa.training.corpus import read_corpus
from otio_vfa.training.recording_analysis import read_waveform

LINE_COUNT, LINE_SECONDS, PAUSE_SECONDS = 60, 2, 0.5
HOP_SAMPLES = SAMPLE_RATE // FEATURE_RATE
BACKGROUND_DB = -12  # of the noise that every version shares, against the speech
SAME_TAKE_FILTERS = {
    "aac 64 kb/s": "anull",
    "aac, quieter and equalized": "volume=-9dB,highpass=150,equalizer=f=800:g=5",
    "aac, 25 ms late": "adelay=25",
}


def read_lines(split: str) -> np.ndarray:
    """Return (lines, samples): the speech of each clip from its onset, at unit power, and a pause."""
    recordings = [
        recording
        for recording in read_corpus(CORPUS_DIRECTORY)
        if recording.split == split and recording.collection == "common-voice"
    ]
    lines, length = [], LINE_SECONDS * SAMPLE_RATE
    for waveform in map(read_waveform, recordings[:: len(recordings) // LINE_COUNT]):
        start = int(np.argmax(np.abs(waveform) > np.abs(waveform).max() / 3))
        if len(line := waveform[start : start + length]) == length:
            lines.append(np.pad(line / line.std(), (int(PAUSE_SECONDS * SAMPLE_RATE), 0)))
    return np.array(lines)


def compute_features(waveform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the hash signs and the levels of `waveform`, which is followed by a second of silence."""
    waveform = np.pad(waveform, (0, SAMPLE_RATE + -len(waveform) % HOP_SAMPLES)).astype(np.float32)
    frames = waveform.reshape(-1, HOP_SAMPLES)
    hashes, _ = compute_spectral_features(waveform, slice(0, len(frames)))
    levels_db = 10 * np.log10(np.square(frames).mean(axis=1) + 1e-12)
    return 2 * np.unpackbits(hashes, axis=1).astype(np.int8) - 1, levels_db


def encode_again(name: str, waveform: np.ndarray, filters: str) -> np.ndarray:
    stem = f"signatures {name}".replace("/", "")
    source = write_wav(stem, waveform)
    encoded = run_ffmpeg(f"{stem}.m4a", "-i", source, "-af", filters, "-b:a", "64k")
    return np.fromfile(run_ffmpeg(f"{stem}.raw", "-i", encoded, "-f", "f32le"), np.float32)


def compare_versions(split: str) -> None:
    lines = read_lines(split)
    noise = np.random.default_rng(0).normal(size=lines.size + 7)
    noise = np.convolve(noise, np.ones(8) / 8**0.5, "valid") * 10 ** (BACKGROUND_DB / 20)
    other_lines, punched = np.roll(lines, 1, axis=0), lines.copy()
    middle = slice(SAMPLE_RATE, round(1.8 * SAMPLE_RATE))
    punched[:, middle] = other_lines[:, middle]
    margin = round(SIGNATURE_OPTIONS.max_lag_seconds * FEATURE_RATE)
    for mix, background in (("dialogue", 0), ("mix", noise)):
        waveform = lines.ravel() + background
        versions = {
            name: encode_again(f"{split} {mix} {name}", waveform, filters)
            for name, filters in SAME_TAKE_FILTERS.items()
        } | {
            "with or without the background": lines.ravel() + noise - background,
            "changed: other speech": other_lines.ravel() + background,
            "changed: 0.8 s replaced": punched.ravel() + background,
            "changed: 3 frames late": np.roll(lines.ravel(), 12 * HOP_SAMPLES) + background,
        }
        signs, levels_db = compute_features(waveform)
        ends = np.arange(1, len(lines) + 1) * lines.shape[1] // HOP_SAMPLES
        spans = [slice(end - LINE_SECONDS * FEATURE_RATE, end) for end in ends]
        signatures = [encode_signature(signs[span], levels_db[span]) or "" for span in spans]
        for name, version in versions.items():
            version_signs, _ = compute_features(version)
            correlations = np.array(
                [
                    correlate_signature(
                        decode_signature(signature),
                        version_signs[span.start - margin : span.stop + margin],
                    )
                    for signature, span in zip(signatures, spans, strict=True)
                ]
            )
            lowest, means = correlations.T
            same_count = (lowest >= SIGNATURE_OPTIONS.min_correlation).sum()
            related_count = (means >= SIGNATURE_OPTIONS.min_remix_correlation).sum()
            print(f"{mix}, {name}: of {len(lines)}, {same_count} same, {related_count} related")
