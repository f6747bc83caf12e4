"""Annotating the same inputs on the CPU and on a GPU, to compare their times and results."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import zip_longest
from pathlib import Path

from otio_vfa.core.errors import ArgumentError, InputError, OtioVfaError
from otio_vfa.core.progress import ProgressCallback, ignore_progress
from otio_vfa.core.settings import Settings
from otio_vfa.core.sync_results import TrackSync
from otio_vfa.core.timings import TimedWord
from otio_vfa.engines import whisper_device
from otio_vfa.features.processes import keep_processes_alive
from otio_vfa.workflows.annotate import Annotated, annotate_files


@dataclass(frozen=True)
class DeviceRun:
    """The results on `device` by input, and the elapsed time of each repetition."""

    device: str
    results: dict[Path, Annotated]
    elapsed_seconds: list[float]

    @property
    def timeline_seconds(self) -> float:
        timelines = (timeline for result in self.results.values() for timeline in result.timelines)
        return sum(timeline.duration for timeline in timelines)

    @property
    def words_by_clip(self) -> list[list[TimedWord]]:
        return [clip.result.words for result in self.results.values() for clip in result.clips]


@dataclass(frozen=True)
class TrackPair:
    """One audio track's sync on each device; None where that run has no such track."""

    source: Path
    cpu: TrackSync | None
    gpu: TrackSync | None

    @property
    def has_same_verdict(self) -> bool:
        """Whether the verdicts agree, and also the kinds of their faults."""
        cpu, gpu = (
            track and (track.verdict, {fault.kind for fault in track.faults})
            for track in (self.cpu, self.gpu)
        )
        return cpu == gpu


@dataclass(frozen=True)
class DeviceComparison:
    cpu: DeviceRun
    gpu: DeviceRun

    @property
    def track_pairs(self) -> list[TrackPair]:
        return [
            TrackPair(source, *tracks)
            for source, result in self.cpu.results.items()
            for tracks in zip_longest(
                result.checked.tracks, self.gpu.results[source].checked.tracks
            )
        ]

    @property
    def word_pairs(self) -> list[tuple[TimedWord, TimedWord]]:
        """The words that have the same text in both runs, in order."""
        pairs: list[tuple[TimedWord, TimedWord]] = []
        for cpu_words, gpu_words in zip(
            self.cpu.words_by_clip, self.gpu.words_by_clip, strict=True
        ):
            cpu_texts, gpu_texts = (
                [word.text for word in words] for words in (cpu_words, gpu_words)
            )
            matcher = SequenceMatcher(None, cpu_texts, gpu_texts, autojunk=False)
            for cpu_index, gpu_index, count in matcher.get_matching_blocks():
                pairs += (
                    (cpu_words[cpu_index + i], gpu_words[gpu_index + i]) for i in range(count)
                )
        return pairs


def compare_devices(
    sources: Sequence[Path],
    settings: Settings,
    run_count: int = 1,
    progress: ProgressCallback = ignore_progress,
) -> DeviceComparison:
    """Annotate `sources` `run_count` times on the CPU and on `settings.device`, without the cache.

    Raises:
        OtioVfaError: The device is unusable, or an input or one of its clips cannot be analysed.
    """
    if settings.device == "cpu":
        raise ArgumentError("--device must name the GPU to compare with the CPU, such as cuda.")
    device = "cuda" if settings.device == "auto" else settings.device
    settings = replace(settings, cache=False, scheduler=None)
    if settings.whisper == whisper_device.AUTOMATIC_MODEL:  # which would differ by device
        settings = replace(settings, whisper=whisper_device.CPU_MODEL_ID)
    # The GPU is first, so that the file system's cache does not favour it.
    gpu_run = _run_on_device(sources, replace(settings, device=device), run_count, progress)
    cpu_run = _run_on_device(sources, replace(settings, device="cpu"), run_count, progress)
    return DeviceComparison(cpu_run, gpu_run)


def _run_on_device(
    sources: Sequence[Path], settings: Settings, run_count: int, progress: ProgressCallback
) -> DeviceRun:
    elapsed_seconds = []
    with keep_processes_alive():  # which also stops them, so that the next device starts its own
        for _ in range(run_count):
            start_time = time.perf_counter()
            if settings.device != "cpu":  # timed, since a run on a GPU starts CUDA here too
                _require_gpu(settings.device)
            results = _annotate_and_discard(sources, settings, progress)
            elapsed_seconds.append(time.perf_counter() - start_time)
    return DeviceRun(settings.device, results, elapsed_seconds)


def _require_gpu(device: str) -> None:
    from otio_vfa.networks.device import find_device_error

    if error := find_device_error(device):
        raise InputError(f"There is no usable GPU to compare ({error}). Run otio-vfa doctor.")


def _annotate_and_discard(
    sources: Sequence[Path], settings: Settings, progress: ProgressCallback
) -> dict[Path, Annotated]:
    with tempfile.TemporaryDirectory(prefix="otio-vfa-") as directory:
        targets = {source: Path(directory, f"{index}.otio") for index, source in enumerate(sources)}
        outcomes = annotate_files(targets, settings, progress=progress)
    results = {}
    for source, outcome in outcomes.items():
        if isinstance(outcome, OtioVfaError):
            raise InputError(f"{source}, on {settings.device}: {outcome}") from outcome
        for clip in outcome.clips:
            if clip.result.status == "failed" or clip.result.is_offline:
                location = f"{source}, clip '{clip.name}', on {settings.device}"
                raise InputError(f"{location}: {clip.result.reason}")
        results[source] = outcome
    return results
