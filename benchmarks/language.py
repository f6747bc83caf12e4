"""The language check of dubs, on Common Voice's test sentences and on broadcast dubs."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import numpy as np

from benchmarks.common import (
    CORPUS_DIRECTORY,
    load_test_recordings,
    probe_duration,
    write_wav,
)
from benchmarks.signals import change_speed, make_pink_noise
from otio_vfa import Settings
from otio_vfa.core.edit_list import EditList, MediaClip, TimeMap
from otio_vfa.core.interval import Interval
from otio_vfa.core.media_ranges import AudioRange
from otio_vfa.core.progress import ignore_progress
from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.core.sync_results import Finding
from otio_vfa.core.timecode import Timebase
from otio_vfa.dialogue.classification import classify_tracks
from otio_vfa.dialogue.roles import Roles
from otio_vfa.engines.whisper_language import score_languages
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.features.language_cascade import identify_languages
from otio_vfa.features.language_models import PADDING_POSITIONS, find_language_models
from otio_vfa.features.waveforms import read_track_samples
from otio_vfa.media.audio import read_audio
from otio_vfa.sync.wrong_language import find_language_faults
from otio_vfa.training.recording_analysis import read_waveform
from otio_vfa.workflows.extraction import extract_audio_features, extract_language_features

LANGUAGES = ("de", "es", "fr", "it", "pt")
BROADCAST_PATH = CORPUS_DIRECTORY / "drama" / "bridge.mkv"
SCENE_COUNT, MIN_SCENE_SECONDS = 6, 4  # in another language, for each dub
NOISE_DB = -12

type Dub = tuple[Path, str]  # a file and its declared language


def score_model(index: int, waveforms: list[np.ndarray]) -> tuple[list[str], np.ndarray]:
    return score_languages(waveforms, find_language_models()[index], PADDING_POSITIONS[index])


def get_audio_range(path: Path) -> AudioRange:
    return AudioRange(path, Fraction(0), Fraction(0), Fraction(int(probe_duration(path))))


def make_audio_clip(index: int, path: Path, language: str) -> MediaClip:
    source = get_audio_range(path)
    time_map = TimeMap(Interval(Fraction(0), source.duration), Fraction(0), Fraction(1))
    return MediaClip(
        index, path.name, f"A{index}", (index,), time_map, source, True, True, None, language
    )


def check_dubs(dubs: Sequence[Dub], should_time: bool = False) -> list[list[Finding]]:
    """Return the findings of each of `dubs`, against an English original."""
    clips = [
        make_audio_clip(index, *file)
        for index, file in enumerate([(BROADCAST_PATH, "en"), *dubs], 1)
    ]
    edit_list = EditList(Timebase(Fraction(25)), [], clips, [])
    settings = Settings(dub=tuple(clip.track_name for clip in clips[1:]))
    with closing(FeatureExtractor(settings, ignore_progress)) as extractor:
        audio = extract_audio_features(extractor, edit_list)
        tracks = classify_tracks(audio, Roles.from_settings(edit_list, settings), {})
        features = extract_language_features(extractor, audio, tracks)
        original, *dub_tracks = tracks.values()
        for track in dub_tracks if should_time else ():
            windows = features.get_language_scores(track.track_path).windows
            waveforms = [read_track_samples(audio, track.track_path, *window) for window in windows]
            identify_languages(waveforms, score_model)  # loads the models
            start_time = time.process_time()
            identify_languages(waveforms, score_model)
            cost = (time.process_time() - start_time) / float(track.span.duration)
            print(f"{track.language}: {cost:.3f} CPU seconds per second")
        return [list(find_language_faults(features, track, [original])) for track in dub_tracks]


def load_sentences(language: str) -> list[np.ndarray]:
    """Return the test sentences of `language`, trimmed of silence and at one level."""
    sentences = []
    for recording in load_test_recordings("common-voice"):
        if recording.language == language:
            waveform = read_waveform(recording)
            frames = waveform[: len(waveform) // 1600 * 1600].reshape(-1, 1600)
            loud_indices = np.flatnonzero(frames.std(axis=1) > frames.std(axis=1).max() / 10)
            speech = frames[max(loud_indices[0] - 1, 0) : loud_indices[-1] + 2].ravel()
            sentences.append(speech / speech.std())
    return sentences


def join_sentences(sentences: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.pad(sentence, (0, SAMPLE_RATE)) for sentence in sentences])


def add_noise(waveform: np.ndarray) -> np.ndarray:
    return waveform + make_pink_noise(waveform, NOISE_DB, np.random.default_rng(0))


def insert_scenes(
    language: str, sentences: dict[str, list[np.ndarray]], rng: np.random.Generator
) -> tuple[np.ndarray, list[Interval[float]]]:
    """Return a dub in `language` with scenes in other languages, and the scenes' intervals."""
    parts, scenes = [], []
    for scene_index in range(SCENE_COUNT):
        parts.append(join_sentences(sentences[language][2 * scene_index : 2 * scene_index + 2]))
        others = sentences[rng.choice([other for other in LANGUAGES if other != language])]
        shuffled = [others[index] for index in rng.permutation(len(others))]
        totals = np.cumsum(list(map(len, shuffled)))
        count = np.searchsorted(totals, MIN_SCENE_SECONDS * SAMPLE_RATE) + 1
        start = sum(map(len, parts)) / SAMPLE_RATE
        parts.append(join_sentences(shuffled[:count]))
        scenes.append(Interval(start, start + len(parts[-1]) / SAMPLE_RATE - 1))
    return np.concatenate(parts), scenes


def get_worst_kind(findings: Sequence[Finding], interval: Interval[float]) -> str:
    kinds = {
        finding.kind
        for finding in findings
        if interval.overlaps(Interval(finding.start, finding.end))
    }
    return "fault" if "wrong_language" in kinds else "note" if kinds else "nothing"


def measure_sentences() -> None:
    by_language = {language: load_sentences(language) for language in LANGUAGES}
    rng, outcomes, good_seconds = np.random.default_rng(0), Counter[tuple[str, str]](), 0.0
    for language, label in zip(LANGUAGES, ("fr", "it", "de", "es", "es"), strict=True):
        clean = join_sentences(by_language[language])
        mixed, scenes = insert_scenes(language, by_language, rng)
        clean_path = write_wav(f"language-{language}", clean)
        clean_findings, noisy_findings, mixed_findings, mislabelled_findings = check_dubs(
            [
                (clean_path, language),
                (write_wav(f"language-{language}-noisy", add_noise(clean)), language),
                (write_wav(f"language-{language}-mixed", mixed), language),
                (clean_path, label),
            ]
        )
        good_seconds += len(clean) / SAMPLE_RATE
        outcomes.update(("clean", finding.kind) for finding in clean_findings)
        outcomes.update(("noisy", finding.kind) for finding in noisy_findings)
        outcomes.update(("scene", get_worst_kind(mixed_findings, scene)) for scene in scenes)
        outcomes["mislabelled", get_worst_kind(mislabelled_findings, Interval(0, np.inf))] += 1
    print(f"{good_seconds / 60:.1f} minutes of correct dubs:", dict(outcomes))


def measure_broadcast_dubs() -> None:
    paths = {language: BROADCAST_PATH.with_suffix(f".{language}.m4a") for language in ("de", "fr")}
    check_dubs([(path, language) for language, path in paths.items()], should_time=True)
    line = slice(42 * SAMPLE_RATE, 50 * SAMPLE_RATE)
    for language, other_language in (("de", "fr"), ("fr", "de")):
        dub, other_dub, original = (
            read_audio(get_audio_range(path))
            for path in (paths[language], paths[other_language], BROADCAST_PATH)
        )
        with_original = np.r_[dub[: line.start], original[line], dub[line.stop :]]
        waveforms = {
            "noisy": add_noise(dub),
            "4 % fast": change_speed(dub, 25 / 24),
            "8 s of the other dub": np.r_[dub[: line.start], other_dub[line], dub[line.stop :]],
            "8 s of the original, all 3 s late": np.pad(with_original, (3 * SAMPLE_RATE, 0)),
        }
        dubs = {
            "as delivered": (paths[language], language),
            "mislabelled": (paths[language], other_language),
        }
        for index, (name, waveform) in enumerate(waveforms.items()):
            dubs[name] = (
                write_wav(f"broadcast-{language}-{index}", waveform.astype(np.float32)),
                language,
            )
        for name, findings in zip(dubs, check_dubs(list(dubs.values())), strict=True):
            print(
                f"{language}, {name}:",
                [
                    f"{finding.kind} {finding.start:.0f}-{finding.end:.0f} {finding.text}"
                    for finding in findings
                ],
            )
