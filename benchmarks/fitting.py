"""Fitting unevenly paced takes to the lips or to a guide."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.common import (
    WORK_DIRECTORY,
    annotate_first_track,
    count_word_errors,
    load_test_recordings,
    make_clip,
    make_timeline,
    probe_duration,
    run_ffmpeg,
)
from benchmarks.streams import (
    NOISE_FILTER,
    build_file_name,
    extract_audio,
    extract_video,
    select_long_lines,
)
from otio_vfa import Settings, fit
from otio_vfa.alignment.states import find_runs
from otio_vfa.engines.whisper_device import CPU_MODEL_ID
from otio_vfa.engines.whisper_requests import WhisperRequest
from otio_vfa.media.audio import read_audio
from otio_vfa.timeline.source_files import read_source_file
from otio_vfa.training.corpus import Recording

TEMPOS = 0.8, 1.2, 1.25, 0.85


def make_uneven_take(recording: Recording, first_tempo_index: int) -> Path:
    """Return the audio with a new tempo every four words, and a delayed start."""
    boundaries = [
        0,
        *(word.start for word in recording.words[4::4]),
        probe_duration(recording.media),
    ]
    chains = [
        f"[0]atrim={start}:{end},asetpts=PTS-STARTPTS,"
        f"atempo={TEMPOS[(first_tempo_index + index) % 4]}[p{index}];"
        for index, (start, end) in enumerate(pairwise(boundaries))
    ]
    labels = "".join(f"[p{index}]" for index in range(len(chains)))
    graph = f"{''.join(chains)}{labels}concat={len(chains)}:0:1,adelay=400,apad=pad_dur=0.5"
    name = build_file_name(recording, "take.wav")
    return run_ffmpeg(name, "-i", extract_audio(recording), "-filter_complex", graph)


def format_word_error(
    paths: Sequence[Path], references: Sequence[Path], texts: Sequence[str]
) -> str:
    """Return the mean boundary error between two recordings of each text, timed by their audio."""
    settings = Settings(evidence="audio", whisper="openai/whisper-tiny", speaker_count=0)
    results = (
        annotate_first_track(make_timeline(A1=list(map(make_clip, files, texts))), settings)
        for files in (paths, references)
    )
    errors = [
        np.mean(
            [
                (abs(word.start - expected.start), abs(word.end - expected.end))
                for word, expected in zip(result.words, reference.words, strict=True)
            ]
        )
        for result, reference in zip(*results, strict=True)
        if len(result.words) == len(reference.words) > 0
    ]
    return f"{1000 * np.mean(errors):.1f} ms on {len(errors)} of {len(texts)} lines"


def measure_fit_to_guide() -> None:
    """Uneven takes, fitted to a filtered and noisy guide, against that guide's clean audio."""
    lines = select_long_lines()
    takes = [make_uneven_take(line, index) for index, line in enumerate(lines)]
    outputs = [WORK_DIRECTORY / build_file_name(line, "to-guide.wav") for line in lines]
    for line, take, output in zip(lines, takes, outputs, strict=True):
        fit(extract_audio(line, f"highpass=300,{NOISE_FILTER}", "guide"), take, output)
    references, texts = list(map(extract_audio, lines)), [line.text for line in lines]
    print("takes:", format_word_error(takes, references, texts))
    print("fitted:", format_word_error(outputs, references, texts))


def measure_fit_to_other_speakers() -> None:
    """One speaker's recording of a TIMIT sentence, fitted to another's."""
    lines = sorted(load_test_recordings("timit"), key=lambda line: line.text)
    pairs = [(take, target) for take, target in pairwise(lines) if take.text == target.text]
    takes, guides = [take.media for take, _ in pairs], [target.media for _, target in pairs]
    outputs = [WORK_DIRECTORY / build_file_name(take, "to-other.wav") for take, _ in pairs]
    results, texts = list(map(fit, guides, takes, outputs)), [take.text for take, _ in pairs]
    print("takes:", format_word_error(takes, guides, texts))
    print("fitted:", format_word_error(outputs, guides, texts))
    print("reported:", sum(any(line.problem for line in result.lines) for result in results))


def fit_takes_to_lips(lines: Sequence[Recording], model: Path) -> dict[str, list[Path]]:
    """Return the uneven takes of `lines`, and those takes fitted to the silent video."""
    takes = [make_uneven_take(line, index) for index, line in enumerate(lines)]
    outputs = [WORK_DIRECTORY / build_file_name(line, "to-lips.wav") for line in lines]
    for line, take, output in zip(lines, takes, outputs, strict=True):
        fit(extract_video(line), take, output, Settings(model=model))
    return {"takes": takes, "fitted": outputs}


def measure_fit_to_lips(model: Path) -> None:
    lines = select_long_lines()
    references, texts = list(map(extract_audio, lines)), [line.text for line in lines]
    for label, paths in fit_takes_to_lips(lines, model).items():
        print(f"{label}:", format_word_error(paths, references, texts))


def measure_intelligibility(model: Path) -> None:
    """Print Whisper's word error rate on speech before and after it is fitted to the lips."""
    from otio_vfa.engines.whisper import transcribe

    lines = select_long_lines()
    paths_by_label = fit_takes_to_lips(lines, model)
    # Whisper's window is 30 s however short the line, so lines are batched.
    ends = np.cumsum([probe_duration(take) + 0.5 for take in paths_by_label["takes"]])
    groups = find_runs((ends // 21).astype(int))
    for label, paths in paths_by_label.items():
        waveforms = [
            np.pad(read_audio(read_source_file(path).edit.audio_clips[0].source), 4000)
            for path in paths
        ]
        batches = [np.concatenate(waveforms[group]) for group in groups]
        requests = [WhisperRequest(batch, ("en",)) for batch in batches]
        transcripts = transcribe(requests, CPU_MODEL_ID, "auto")
        error_count, word_count = count_word_errors(
            " ".join(line.text for line in lines), " ".join(result.text for result in transcripts)
        )
        print(f"{label}: {100 * error_count / word_count:.1f} % of {word_count} words wrong")
