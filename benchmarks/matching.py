"""Syncing rushes: silent shots by their lips, and cameras by their own audio."""

from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.common import CORPUS_DIRECTORY, load_test_recordings, run_ffmpeg, write_wav
from benchmarks.streams import (
    NOISE_FILTER,
    build_file_name,
    extract_audio,
    extract_video,
    select_long_lines,
)
from otio_vfa import Settings, match
from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.training.corpus import read_corpus
from otio_vfa.training.recording_analysis import read_waveform

MISSING_AUDIO_PERIOD = 5  # one shot in this many has no audio in the recording
VLOGS_PER_SHOT = 2  # of other speech, before each shot's audio
MAX_CORRECT_ERROR_SECONDS, MIN_WRONG_ERROR_SECONDS = 0.04, 0.08


def measure_silent_shots(model: Path) -> None:
    """Search one long recording, mostly of other speech, for the silent shots of `ted`."""
    lines = select_long_lines()
    vlogs = (item for item in read_corpus(CORPUS_DIRECTORY) if item.collection == "vlog")
    other_speech, parts, expected_starts = cycle(map(read_waveform, vlogs)), [], {}
    for index, line in enumerate(lines):
        if index % MISSING_AUDIO_PERIOD:
            parts += islice(other_speech, VLOGS_PER_SHOT)
            expected_starts[extract_video(line)] = sum(map(len, parts)) / SAMPLE_RATE
            parts.append(read_waveform(line))
    recording_path = write_wav("long-recording", waveform := np.concatenate(parts))
    print(f"{len(lines)} shots, and {len(waveform) / SAMPLE_RATE / 60:.0f} minutes of audio")
    videos = list(map(extract_video, lines))
    shuffled_videos = [videos[index] for index in np.random.default_rng(0).permutation(len(videos))]
    for label, paths in (("in shooting order", videos), ("shuffled", shuffled_videos)):
        errors = np.array(
            [
                abs(result.sounds[0].start - expected_starts.get(result.picture, np.inf))
                for result in match(paths, [recording_path], settings=Settings(model=model)).matches
                if result.sounds
            ]
        )
        print(
            f"{label}: {(errors <= MAX_CORRECT_ERROR_SECONDS).sum()} of {len(expected_starts)} found,",
            f"{(errors > MIN_WRONG_ERROR_SECONDS).sum()} wrong, of {len(errors)} pairs",
        )


def measure_similar_sentences(model: Path) -> None:
    """Similar sentences, each in a file of its own, with some files missing."""
    lines = load_test_recordings("grid")
    videos, recordings = list(map(extract_video, lines)), list(map(extract_audio, lines))
    for label, available in {
        "all the audio": recordings,
        "every other missing": recordings[::2],
    }.items():
        results = match(videos, available, settings=Settings(model=model)).matches
        outcomes = [
            placement.sound == expected and abs(placement.start) <= MIN_WRONG_ERROR_SECONDS
            for result, expected in zip(results, recordings, strict=True)
            for placement in result.sounds[:1]
        ]
        print(f"{label}: {sum(outcomes)} of {len(available)} found, {outcomes.count(False)} wrong")


def measure_camera_audio() -> None:
    """Cameras with filtered, reverberant, noisy AAC audio, against recordings that start earlier."""
    lines = [*load_test_recordings("vlog"), *load_test_recordings("grid")]
    filters = f"highpass=300,aecho=0.8:0.7:23|47|90:0.6|0.45|0.3,{NOISE_FILTER}"
    delays_ms = [1000 + 37 * index for index in range(len(lines))]
    recordings = [
        extract_audio(line, f"adelay={delay_ms}:all=1", "roll")
        for line, delay_ms in zip(lines, delays_ms, strict=True)
    ]
    cameras = [
        run_ffmpeg(
            build_file_name(line, "camera.mp4"),
            *("-i", extract_video(line), "-i", extract_audio(line), "-af", filters, "-ac", "2"),
            *("-vf", "setpts=PTS-STARTPTS,scale=64:64"),  # too small for lip reading
        )
        for line in lines
    ]
    subsets = {"all the audio": recordings, "every other missing": recordings[::2]}
    for label, available in subsets.items():
        results = match(cameras, available).matches
        errors_ms = [
            abs(1000 * placement.start - delay_ms)
            for result, expected, delay_ms in zip(results, recordings, delays_ms, strict=True)
            for placement in result.sounds
            if placement.sound == expected
        ]
        wrong_count = sum(len(result.sounds) for result in results) - len(errors_ms)
        print(
            f"{label}: {len(errors_ms)} of {len(available)}, {wrong_count} wrong, "
            f"worst {max(errors_ms):.2f} ms"
        )
