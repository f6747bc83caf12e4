"""The verdicts of `check` on in-sync tracks after random changes. No transcript is given."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.footage import (
    Footage,
    build_dub,
    load_drama_scenes,
    load_episode_sequences,
    load_file,
    load_reels,
)
from benchmarks.injection import (
    Injection,
    generate_harmless_changes,
    generate_replacements,
    generate_timing_faults,
    list_passages,
)
from benchmarks.signals import to_samples
from otio_vfa import Settings
from otio_vfa.core.interval import Interval, compute_extent
from otio_vfa.core.sync_results import TrackSync

REEL_COUNT = 3  # for each seed
DUB_LANGUAGES = "de", "es", "fr", "it"
# Both are well beyond the default limits, whatever small offset the footage has of its own.
MIN_ORIGINAL_DELAY_SECONDS, MIN_DUB_DELAY_SECONDS = 0.3, 0.8
_COLUMNS = "tracks", "pass", "unchecked", "fail", "correct"


class Tally:
    """Counts of verdicts and of correct results, by the kind of change."""

    def __init__(self) -> None:
        self.counts_by_change = defaultdict[str, Counter[str]](Counter)
        self.totals = {"all good": Counter[str](), "all broken": Counter[str]()}

    def add_result(
        self, label: str, injection: Injection, result: TrackSync, unchanged_result: TrackSync
    ) -> None:
        """Count `result`, and print it after `label` if it is incorrect."""
        is_correct = injection.is_diagnosed(result, unchanged_result)
        counts = Counter({"tracks": 1, str(result.verdict): 1, "correct": int(is_correct)})
        self.counts_by_change[injection.change] += counts
        self.totals["all broken" if injection.fault_kind else "all good"] += counts
        if not is_correct:
            faults = [f"{fault.kind} at {fault.start:.1f} s" for fault in result.faults]
            print(
                f"  {label}, {injection.change} ({injection.details}): {result.verdict},",
                f"offset {result.sound_late_ms} ms, {', '.join(faults) or result.reason}",
            )

    def print_rows(self) -> None:
        print("change", *_COLUMNS, sep=" | ")
        for change, counts in (self.counts_by_change | self.totals).items():
            print(change, *(counts[column] for column in _COLUMNS), sep=" | ")


def measure_originals(model: Path, seeds: Sequence[int], footage_paths: Sequence[Path]) -> None:
    """Change the audio of `footage_paths`, or else that of drama and of random reels."""
    settings, tally = Settings(model=model), Tally()
    user_footage = [load_file(path, None) for path in footage_paths]
    sequences, reels = (
        (user_footage, []) if user_footage else (load_episode_sequences(), load_reels())
    )
    for seed in seeds:
        rng = np.random.default_rng(seed)
        unchanged_results = {
            footage: footage.check_original(footage.waveform, settings)
            for footage in [*sequences, *_sample_reels(reels, rng)]
        }
        for footage, unchanged_result in unchanged_results.items():
            label = f"seed {seed}, {footage.name}"
            unchanged = Injection("unchanged", "as given", footage.waveform)
            tally.add_result(label, unchanged, unchanged_result, unchanged_result)
            for injection in _generate_original_changes(footage, unchanged_results, rng):
                result = footage.check_original(injection.waveform, settings)
                tally.add_result(label, injection, result, unchanged_result)
    tally.print_rows()


def _generate_original_changes(
    footage: Footage, unchanged_results: dict[Footage, TrackSync], rng: np.random.Generator
) -> Iterable[Injection]:
    """Another voice is the speech of the other footage in `unchanged_results`, if there is any."""
    waveform, lines = footage.waveform, unchanged_results[footage].lines
    yield from generate_harmless_changes(waveform, rng)
    speech = _get_speech_extent(footage, unchanged_results[footage])
    yield from generate_timing_faults(waveform, speech, MIN_ORIGINAL_DELAY_SECONDS, rng)
    other_lines = [
        other.waveform[to_samples(line.start) : to_samples(line.end)]
        for other, result in unchanged_results.items()
        for line in result.lines
        if other is not footage
    ]
    replacements = {}
    if other_lines:
        shuffled_lines = [other_lines[index] for index in rng.permutation(len(other_lines))]
        other_speech = np.resize(np.concatenate(shuffled_lines), len(waveform))
        replacements["another voice"] = other_speech, "other_picture"
    yield from generate_replacements(waveform, list_passages(lines), "dropout", replacements, rng)


def measure_dubs(model: Path, seeds: Sequence[int]) -> None:
    """Change each broadcast dub, and one constructed dub of each of some random reels."""
    settings, tally = Settings(model=model), Tally()
    scenes, reels = [scene for scene in load_drama_scenes() if len(scene.dubs) > 1], load_reels()
    for seed in seeds:
        rng = np.random.default_rng(seed)
        dubs = [(scene, language) for scene in scenes for language in scene.dubs]
        for reel in _sample_reels(reels, rng):
            languages = rng.choice(DUB_LANGUAGES, 2, replace=False).tolist()
            waveforms = {language: build_dub(reel, language) for language in languages}
            dubs.append((replace(reel, dubs=waveforms), languages[0]))
        for footage, language in dubs:
            label = f"seed {seed}, {footage.name} in {language}"
            original_result = footage.check_original(footage.waveform, settings)
            unchanged = Injection("unchanged", "as given", footage.dubs[language])
            unchanged_result = footage.check_dub(unchanged.waveform, language, settings)
            tally.add_result(label, unchanged, unchanged_result, unchanged_result)
            for injection in _generate_dub_changes(footage, language, original_result, rng):
                dub_label = injection.language or language
                result = footage.check_dub(injection.waveform, dub_label, settings)
                tally.add_result(label, injection, result, unchanged_result)
    tally.print_rows()


def _generate_dub_changes(
    footage: Footage, language: str, original_result: TrackSync, rng: np.random.Generator
) -> Iterable[Injection]:
    waveform = footage.dubs[language]
    other_language = next(code for code in footage.dubs if code != language)
    yield from generate_harmless_changes(waveform, rng)
    speech = _get_speech_extent(footage, original_result)
    yield from generate_timing_faults(waveform, speech, MIN_DUB_DELAY_SECONDS, rng)
    details = f"as {other_language}"
    yield Injection("mislabelled", details, waveform, "wrong_language", language=other_language)
    replacements = {
        "the original": (footage.waveform, "wrong_language"),
        "another dub": (footage.dubs[other_language], "wrong_language"),
    }
    passages = list_passages(original_result.lines)
    yield from generate_replacements(waveform, passages, "missing", replacements, rng)


def _sample_reels(reels: Sequence[Footage], rng: np.random.Generator) -> list[Footage]:
    return [reels[index] for index in rng.permutation(len(reels))[:REEL_COUNT]]


def _get_speech_extent(footage: Footage, result: TrackSync) -> Interval[float]:
    """Return the extent of the judged lines of `result`, or without any, that of `footage`."""
    lines = [(line.start, line.end) for line in result.lines if line.score is not None]
    return compute_extent(lines or [(0, footage.duration)])
