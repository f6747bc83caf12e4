"""The training workflow: label recordings, extract examples, optimize, calibrate and evaluate."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch

from otio_vfa.alignment.calibration import AcousticCalibration, LipCalibration
from otio_vfa.core.errors import InputError
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.rates import VIDEO_FRAME_RATE
from otio_vfa.core.serialization import serialize
from otio_vfa.core.settings import Settings
from otio_vfa.features.models import Models
from otio_vfa.networks.acoustic.model import AcousticModel
from otio_vfa.networks.acoustic.network import AcousticConfig, AcousticNetwork
from otio_vfa.networks.device import resolve_device
from otio_vfa.networks.header import (
    ModelHeader,
    describe_lip_model,
    make_default_lip_calibration,
    read_header,
)
from otio_vfa.networks.model_file import load_model, save_model
from otio_vfa.networks.vfa.config import PRESETS, LipConfig
from otio_vfa.networks.vfa.network import VfaNetwork
from otio_vfa.networks.vfa.reader import LipReader
from otio_vfa.training.acoustic_task import AcousticDistillationTask, AcousticTask
from otio_vfa.training.calibrate import (
    CalibrationSummary,
    calibrate_acoustic_model,
    calibrate_lip_model,
)
from otio_vfa.training.corpus import Recording, split_recordings
from otio_vfa.training.evaluate import EvaluationMetrics, evaluate_recordings, is_scorable
from otio_vfa.training.examples import (
    build_audio_example,
    build_lip_examples,
    convert_to_pcm,
    fit_phone_durations,
)
from otio_vfa.training.lip_task import LipExample, LipTask
from otio_vfa.training.loop import optimize_task
from otio_vfa.training.recording_analysis import label_recordings, read_waveform
from otio_vfa.training.schedules import Schedule
from otio_vfa.training.sources import split_into_utterances
from otio_vfa.training.splice import splice_examples

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingResult:
    calibration_summary: CalibrationSummary
    metrics: EvaluationMetrics | None  # on the validation set; None if that cannot be scored


@dataclass(frozen=True)
class TrainingConfig:
    """The configuration of a training run.

    Attributes:
        preset: "sound" for an acoustic model, or the name of a lip model preset.
        validation_fraction: Fraction of the speakers to hold out, unless there is a `val` split.
        license: The license text that the model file stores.
        noise_paths: Audio files without speech, to be mixed in.
        splice_count: Number of spliced examples to synthesize per recording without video.
        is_continued: Whether to start from the weights of the model in the settings.
        output_delay_ms: Added to the lip model's output delay, before calibration.
    """

    preset: str
    schedule: Schedule
    validation_fraction: float = 0.1
    license: str = "on the terms of the material that it was trained on"
    noise_paths: Sequence[Path] = ()
    splice_count: int = 0
    is_continued: bool = False
    output_delay_ms: float = 0.0


def train(
    recordings: Sequence[Recording],
    output_path: Path,
    config: TrainingConfig,
    settings: Settings,
    progress: ProgressCallback,
) -> TrainingResult:
    """Train a model on `recordings`, write it to `output_path`, and calibrate and evaluate it.

    Calibration and evaluation use the held-out speakers.

    Raises:
        InputError: No recording is usable, or the checkpoint of `output_path` is from another run.
    """
    if config.preset == "sound":
        training_set, validation_set = split_recordings(recordings, config.validation_fraction)
        train_acoustic_model(training_set, output_path, config, settings, progress)
        calibrate_model = calibrate_acoustic_model
        evaluation_settings = replace(
            settings, evidence="audio", sound_model=output_path, aligner="built-in"
        )
    else:
        video_recordings = [recording for recording in recordings if recording.has_video]
        _, validation_set = split_recordings(video_recordings, config.validation_fraction)
        excluded = set(validation_set)
        training_set = [recording for recording in recordings if recording not in excluded]
        network_config = (
            LipReader.load(settings.model).config if config.is_continued else PRESETS[config.preset]
        )
        train_lip_model(training_set, output_path, network_config, config, settings, progress)
        calibrate_model = calibrate_lip_model
        evaluation_settings = replace(settings, evidence="lips", model=output_path)
    validation_set = label_recordings(validation_set, settings, progress)
    utterances = [
        utterance for recording in validation_set for utterance in split_into_utterances(recording)
    ]
    summary = calibrate_model(output_path, utterances, settings, progress)
    if not any(map(is_scorable, validation_set)):
        return TrainingResult(summary, None)
    metrics = evaluate_recordings(
        validation_set, evaluation_settings, progress, remove_lag=config.preset != "sound"
    )
    return TrainingResult(summary, metrics)


def train_lip_model(
    recordings: Sequence[Recording],
    output_path: Path,
    network_config: LipConfig,
    config: TrainingConfig,
    settings: Settings,
    progress: ProgressCallback,
) -> None:
    """Train a lip model on all `recordings`, and write it uncalibrated to `output_path`.

    Training resumes from that path's checkpoint, if there is one. Unless `config.is_continued`,
    the result depends on no other lip model, not even through its calibration.
    """
    video_paths = {recording.media for recording in recordings if recording.has_video}
    speech_recordings = [
        recording
        for recording in recordings
        if not recording.is_listening and (config.splice_count or recording.media in video_paths)
    ]
    labelled_recordings = label_recordings(speech_recordings, settings, progress)
    # Speech without aligned words, as in other languages, gets the acoustic model's predictions.
    labelled_paths = {recording.media for recording in labelled_recordings}
    unlabelled_recordings = [
        recording for recording in recordings if recording.media not in labelled_paths
    ]
    video_recordings = [
        recording
        for recording in labelled_recordings + unlabelled_recordings
        if recording.media in video_paths
    ]
    examples = collect_lip_examples(video_recordings, network_config, settings, progress)
    require_lip_examples(examples)
    audio_labels = [
        build_audio_example(recording).labels
        for recording in labelled_recordings
        if recording.media not in video_paths
    ]
    target_labels = [labels for labels in audio_labels for _ in range(config.splice_count)]
    examples += list(splice_examples(examples, target_labels))
    torch.manual_seed(config.schedule.seed)
    network, license_text = VfaNetwork(network_config), config.license
    delay_ms = config.output_delay_ms
    if config.is_continued:
        delay_ms += read_header(settings.model, LipCalibration).calibration.output_delay_ms
        license_text = describe_lip_model(settings.model).terms  # further training does not lift it
        load_model(settings.model, lambda: network).requires_grad_(True)
    network.to(resolve_device(settings.device))
    task = LipTask(network, examples, config.schedule)
    optimize_task(task, config.schedule, get_checkpoint_path(output_path), progress)
    calibration = make_default_lip_calibration(fit_phone_durations(labelled_recordings))
    calibration = replace(calibration, output_delay_ms=delay_ms)
    save_model(
        output_path, network, ModelHeader(serialize(network_config), calibration, license_text)
    )


def train_acoustic_model(
    recordings: Sequence[Recording],
    output_path: Path,
    config: TrainingConfig,
    settings: Settings,
    progress: ProgressCallback,
) -> None:
    """Train an acoustic model on all `recordings`, and write it uncalibrated to `output_path`."""
    schedule = config.schedule
    recordings = label_recordings(recordings, settings, progress)
    if not recordings:
        raise InputError("No recording has speech that could be labelled. Check the transcripts.")
    examples = _map_in_threads(build_audio_example, recordings, settings, progress)
    noise_waveforms = [
        convert_to_pcm(read_waveform(Recording(path, ""))) for path in config.noise_paths
    ]
    torch.manual_seed(schedule.seed)
    header, license_text = read_header(settings.sound_model, AcousticCalibration), config.license
    calibration = header.calibration
    if config.is_continued:
        if header.license not in license_text:
            license_text = f"{header.license}, and {license_text}"
        network = AcousticModel.load(settings.sound_model, settings.device).network
        task: AcousticTask = AcousticDistillationTask(network, examples, noise_waveforms, schedule)
    else:
        network = AcousticNetwork(AcousticConfig()).to(resolve_device(settings.device))
        task = AcousticTask(network, examples, noise_waveforms, schedule)
        calibration = replace(calibration, durations=fit_phone_durations(recordings))
    optimize_task(task, schedule, get_checkpoint_path(output_path), progress)
    save_model(
        output_path, network, ModelHeader(serialize(network.config), calibration, license_text)
    )


def collect_lip_examples(
    recordings: Sequence[Recording],
    network_config: LipConfig,
    settings: Settings,
    progress: ProgressCallback,
) -> list[LipExample]:
    """Return the lip examples of `recordings`, with the crop size of `network_config`."""
    build_examples = partial(
        build_lip_examples,
        crop_size=network_config.crop_size,
        models=Models.from_settings(settings),
        use_cache=settings.cache,
    )
    return [
        example
        for recording_examples in _map_in_threads(build_examples, recordings, settings, progress)
        for example in recording_examples
    ]


def require_lip_examples(examples: Sequence[LipExample]) -> None:
    """Log the amount of footage in `examples`. Raises `InputError` if there are none."""
    if not examples:
        raise InputError("No recording has both a usable face and speech that could be labelled.")
    minutes = sum(len(example.crops) for example in examples) / VIDEO_FRAME_RATE / 60
    speaker_count = len({example.speaker for example in examples})
    log.info("%.1f minutes of faces from %d speakers", minutes, speaker_count)


def get_checkpoint_path(output_path: Path) -> Path:
    return output_path.with_name(f"{output_path.name}.checkpoint")


def _map_in_threads[Result](
    function: Callable[[Recording], Result],
    recordings: Sequence[Recording],
    settings: Settings,
    progress: ProgressCallback,
) -> list[Result]:
    results = []
    with ThreadPoolExecutor(settings.worker_count) as pool:
        for result in pool.map(function, recordings):
            results.append(result)
            progress("Extracting features", len(results), len(recordings))
    return results
