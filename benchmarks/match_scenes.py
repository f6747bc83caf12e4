"""Simulated shooting days, built from the features of the corpus's training split.

The corpus has no repeated takes and no second cameras. Another take is a clip with a random,
varying tempo. A second camera is the clip's lip output blended with that of another lip model.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import numpy as np

from benchmarks.common import CORPUS_DIRECTORY
from otio_vfa import Settings
from otio_vfa.alignment.calibration import LipCalibration
from otio_vfa.core.interval import Interval
from otio_vfa.core.progress import ignore_progress
from otio_vfa.core.rates import FEATURE_RATE, SAMPLE_RATE
from otio_vfa.dialogue.speech import convert_intervals_to_mask, mask_to_intervals
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.repair.match.audio import RecordingFeatures, read_recording_features
from otio_vfa.repair.match.source_file import SourceFile
from otio_vfa.repair.speech import Speech, read_lip_speech
from otio_vfa.timeline.source_files import read_source_file
from otio_vfa.training.corpus import read_corpus

CLIPS_PER_GROUP = 20
MISSING_AUDIO_PROBABILITY = 0.2  # oversampled; the fit reweights it
# The frequencies of these events are the priors of the fitted score.
TAKE_COUNT_PROBABILITIES = {1: 0.7, 2: 0.2, 3: 0.1}
CAMERA_COUNT_PROBABILITIES = {0: 0.1, 1: 0.75, 2: 0.15}
SHOT_SECONDS = 1.5, 10.0  # log-uniform
TEMPO_BLOCK_FRAMES = 20
TEMPO_SIGMAS = 0.05, 0.2  # the range of the deviation of a block's log tempo
TAKE_TEMPO_SIGMA = 0.05  # the deviation of a whole take's log tempo


@dataclass(frozen=True)
class Clip:
    audio: RecordingFeatures
    lips: dict[str, Speech]  # by the name of the lip model


@dataclass(frozen=True)
class Shot:
    file: SourceFile
    speech: Speech
    recording: RecordingFeatures | None  # None if its audio is missing
    start: float


@dataclass(frozen=True)
class Scene:
    recordings: list[RecordingFeatures]
    shots: list[Shot]


def load_clips(models: Sequence[str]) -> tuple[dict[str, list[Clip]], dict[str, LipCalibration]]:
    """Return the clips of each GRID speaker and of each natural set, and each model's calibration."""
    paths = defaultdict(list)
    for recording in read_corpus(CORPUS_DIRECTORY):
        if recording.split == "train" and recording.collection in ("grid", "vlog", "interviews"):
            is_grid = recording.collection == "grid"
            paths[f"grid-{recording.speaker}" if is_grid else recording.collection] += [
                recording.media
            ]
    groups = {
        name: [read_source_file(path) for path in group[:CLIPS_PER_GROUP]]
        for name, group in paths.items()
        if len(group) >= CLIPS_PER_GROUP
    }
    clips, calibrations = {}, {}
    for model in models:
        with closing(
            FeatureExtractor(Settings(model=model, workers=1), ignore_progress)
        ) as extractor:
            calibrations[model] = extractor.models.calibration.lips
            for file in (file for files in groups.values() for file in files):
                store = extractor.extract(
                    file.edit, [*file.edit.audio_clips, *file.edit.video_clips]
                )
                clip = clips.setdefault(file, Clip(read_recording_features(file, store), {}))
                clip.lips[model] = read_lip_speech(store, file.span)
    return {name: [clips[file] for file in files] for name, files in groups.items()}, calibrations


def simulate_scene(
    clips: Sequence[Clip], distractors: Sequence[Clip], model: str, generator: np.random.Generator
) -> Scene:
    """Return takes of `clips` in order, as `model` reads them, among the audio of `distractors`."""
    scene = Scene([], [])
    for clip in clips:
        frame_count = _count_frames(clip)
        length = min(
            int(FEATURE_RATE * np.exp(generator.uniform(*np.log(SHOT_SECONDS)))), frame_count
        )
        first_frame = generator.integers(frame_count - length + 1)
        for frames in _sample_takes(frame_count, generator):
            recording = None
            if generator.random() >= MISSING_AUDIO_PROBABILITY:
                scene.recordings.append(recording := _warp_audio(clip, frames))
            start, end = np.searchsorted(frames, [first_frame, first_frame + length])
            for camera_index in range(_sample_count(CAMERA_COUNT_PROBABILITIES, generator)):
                blend = generator.uniform(0, 0.5) if camera_index else 0
                speech = _warp_lips(clip, model, blend, frames[start:end])
                if speech.phrases:
                    file = _resize_file(clip, end - start)
                    scene.shots.append(Shot(file, speech, recording, start / FEATURE_RATE))
    for clip in distractors:
        recording = _warp_audio(clip, np.arange(_count_frames(clip)))
        scene.recordings.insert(generator.integers(len(scene.recordings) + 1), recording)
    return scene


def _sample_count(probabilities: dict[int, float], generator: np.random.Generator) -> int:
    return generator.choice(list(probabilities), p=list(probabilities.values()))


def _sample_takes(frame_count: int, generator: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield, for each take, the clip's frame that plays at each frame."""
    yield np.arange(frame_count)
    for _ in range(_sample_count(TAKE_COUNT_PROBABILITIES, generator) - 1):
        mean, sigma = generator.normal(0, TAKE_TEMPO_SIGMA), generator.uniform(*TEMPO_SIGMAS)
        tempos = np.exp(generator.normal(mean, sigma, 2 * frame_count // TEMPO_BLOCK_FRAMES))
        frames = np.cumsum(np.repeat(tempos, TEMPO_BLOCK_FRAMES)).astype(int)
        yield frames[frames < frame_count]


def _count_frames(clip: Clip) -> int:
    return len(clip.audio.levels_db)


def _resize_file(clip: Clip, frame_count: int) -> SourceFile:
    span = Interval(Fraction(0), Fraction(int(frame_count), FEATURE_RATE))
    return SourceFile(Path(clip.audio.file.path), clip.audio.file.edit, span, Fraction(0))


def _read_silence(start: float, duration: float) -> np.ndarray:
    """No two simulated recordings share a waveform."""
    return np.zeros(round(duration * SAMPLE_RATE), np.float32)


def _warp_audio(clip: Clip, frames: np.ndarray) -> RecordingFeatures:
    return replace(
        clip.audio,
        file=_resize_file(clip, len(frames)),
        posteriors=clip.audio.posteriors[frames],
        levels_db=clip.audio.levels_db[frames],
        read_waveform=_read_silence,
    )


def _warp_lips(clip: Clip, model: str, blend: float, frames: np.ndarray) -> Speech:
    speech = clip.lips[model]
    other_speech = next((clip.lips[name] for name in clip.lips if name != model), speech)
    blended = (
        1 - blend
    ) * speech.log_likelihood_ratios + blend * other_speech.log_likelihood_ratios
    phrases = mask_to_intervals(convert_intervals_to_mask(speech.phrases, frames / FEATURE_RATE), 0)
    return Speech(blended[frames], phrases)
