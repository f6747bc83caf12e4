"""Fine-tuning of a lip model on one production's faces."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from torch import Tensor, nn

from otio_vfa.alignment.calibration import LipCalibration
from otio_vfa.core.atomic import write_atomically
from otio_vfa.core.errors import InputError
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.rates import VIDEO_FRAME_RATE
from otio_vfa.core.settings import Settings
from otio_vfa.networks.header import ModelHeader, read_header
from otio_vfa.networks.model_file import save_model
from otio_vfa.networks.vfa.network import VfaNetwork
from otio_vfa.networks.vfa.reader import LipReader
from otio_vfa.training.agreement_change import (
    compute_example_ratios,
    compute_gain_p_value,
    compute_lag_scores,
    compute_offset_change_ms,
)
from otio_vfa.training.calibrate import CalibrationSummary, calibrate_lip_model
from otio_vfa.training.calibration_samples import align_labels_to_lips
from otio_vfa.training.corpus import Recording
from otio_vfa.training.evaluate import evaluate_recordings
from otio_vfa.training.examples import fit_phone_durations
from otio_vfa.training.lip_augmentation import augment_pose
from otio_vfa.training.lip_task import LipExample, LipTask
from otio_vfa.training.loop import optimize_task
from otio_vfa.training.recording_analysis import label_recordings
from otio_vfa.training.schedules import Schedule
from otio_vfa.training.sources import split_into_utterances
from otio_vfa.training.train import collect_lip_examples, get_checkpoint_path, require_lip_examples

_LICENSE_SUFFIX = "; the terms of the footage that it was adapted on also apply"


@dataclass(frozen=True)
class AdaptationOptions:
    """Tunables of fine-tuning.

    Attributes:
        validation_stride: One utterance in this many is held out.
        steps_per_speech_second: Default number of training steps per second of speech.
        max_default_steps: Upper limit of that default.
        min_full_network_seconds: With less speech, only the front end is trained.
        prior_weight_seconds: Duration of speech that the initial weights count as, when they are
            interpolated with the fine-tuned weights.
        max_prior_fraction: Upper limit of the initial weights' fraction in that interpolation.
        max_offset_change_ms: Largest change in the offset that the model finds in held-out speech.
        max_gain_p_value: Significance level of the gain in agreement, where that is required.
    """

    validation_stride: int = 5
    steps_per_speech_second: float = 1.25
    max_default_steps: int = 3000
    min_full_network_seconds: float = 60
    prior_weight_seconds: float = 40
    max_prior_fraction: float = 0.4
    max_offset_change_ms: float = 15
    max_gain_p_value: float = 0.05


_OPTIONS = AdaptationOptions()


@dataclass(frozen=True)
class AdaptationResult:
    """Word errors on the held-out utterances, against their audio and less any constant offset."""

    before_ms: float
    after_ms: float
    validation_utterance_count: int
    calibration_summary: CalibrationSummary | None = None  # None if no model was written
    rejection_reason: str | None = None  # a clause that says why no model was written

    def describe_errors(self) -> str:
        return (
            f"Word error on {self.validation_utterance_count} stretches held out: "
            f"{self.before_ms:.0f} ms before, {self.after_ms:.0f} ms after."
        )


def adapt(
    recordings: Sequence[Recording],
    output_path: Path,
    settings: Settings,
    progress: ProgressCallback,
    step_count: int | None = None,
    requires_significant_gain: bool = False,
) -> AdaptationResult:
    """Fine-tune `settings.model` on `recordings`, and return the held-out errors.

    `output_path` is written only if the error fell and the model finds the same offsets as before.
    With `requires_significant_gain`, its agreement with the audio must also rise beyond chance.
    `step_count` defaults to a value that is proportional to the duration of the speech.

    Raises:
        InputError: There are too few utterances, or none in which the lips match the audio.
    """
    training_set, validation_set = _split_utterances(recordings, settings, progress)
    reader = LipReader.load(settings.model, settings.device)
    header = read_header(settings.model, LipCalibration)
    examples = collect_lip_examples(training_set, reader.config, settings, progress)
    require_lip_examples(examples)
    examples = list(_align_examples(examples, reader, header.calibration))
    if not examples:
        raise InputError(
            "The lips match the audio in no utterance. Give the original audio, not a dub."
        )
    validation_examples = collect_lip_examples(validation_set, reader.config, settings, progress)
    validation_examples = list(_align_examples(validation_examples, reader, header.calibration))
    scores_before = compute_lag_scores(reader, validation_examples)
    checkpoint_path = get_checkpoint_path(output_path)
    network = _optimize_network(reader.network, examples, step_count, checkpoint_path, progress)
    scores_after = compute_lag_scores(LipReader(network), validation_examples)
    with tempfile.TemporaryDirectory() as directory:
        candidate_path = Path(directory, "lips.safetensors")
        durations = fit_phone_durations(training_set, header.calibration.durations)
        calibration = replace(header.calibration, durations=durations)
        license_text = header.license.removesuffix(_LICENSE_SUFFIX) + _LICENSE_SUFFIX
        save_model(candidate_path, network, ModelHeader(header.config, calibration, license_text))
        before_ms, after_ms = (
            evaluate_recordings(
                validation_set,
                replace(settings, evidence="lips", model=model_path),
                progress,
                remove_lag=True,
            ).word_mae_ms
            for model_path in (settings.model, candidate_path)
        )
        result = AdaptationResult(before_ms, after_ms, len(validation_set))
        if reason := _find_rejection_reason(
            result, scores_before, scores_after, requires_significant_gain
        ):
            return replace(result, rejection_reason=reason)
        # Calibrate after the comparison, so that no compared value is fitted to the validation set.
        summary = calibrate_lip_model(candidate_path, validation_set, settings, progress)
        with write_atomically(output_path) as temporary_path:
            temporary_path.write_bytes(candidate_path.read_bytes())
    return replace(result, calibration_summary=summary)


def _find_rejection_reason(
    result: AdaptationResult,
    scores_before: np.ndarray,
    scores_after: np.ndarray,
    requires_significant_gain: bool,
) -> str | None:
    if result.after_ms >= result.before_ms:
        return "is no better"
    # The word error excludes each utterance's offset, so it cannot reveal a learned offset.
    offset_change_ms = abs(compute_offset_change_ms(scores_before, scores_after))
    if offset_change_ms > _OPTIONS.max_offset_change_ms:
        return f"changes the measured offsets by {offset_change_ms:.0f} ms"
    if requires_significant_gain and (
        compute_gain_p_value(scores_before, scores_after) > _OPTIONS.max_gain_p_value
    ):
        return "is not significantly better"
    return None


def _split_utterances(
    recordings: Sequence[Recording], settings: Settings, progress: ProgressCallback
) -> tuple[list[Recording], list[Recording]]:
    """Return the training and validation utterances of the `recordings` that have video."""
    # A production's footage may share an offset. As one collection, it fits no output delay.
    video_recordings = [
        replace(recording, collection="") for recording in recordings if recording.has_video
    ]
    utterances = [
        utterance
        for recording in label_recordings(video_recordings, settings, progress)
        for utterance in split_into_utterances(recording)
    ]
    stride = _OPTIONS.validation_stride
    if len(utterances) < stride:
        raise InputError(
            f"Only {len(utterances)} utterances with video were found, and the minimum is {stride}. "
            "Give a minute or more of footage with sync sound."
        )
    training_set = [utterance for index, utterance in enumerate(utterances, 1) if index % stride]
    return training_set, utterances[stride - 1 :: stride]


def _optimize_network(
    network: VfaNetwork,
    examples: list[LipExample],
    step_count: int | None,
    checkpoint_path: Path,
    progress: ProgressCallback,
) -> VfaNetwork:
    """Fine-tune `network` in place. More speech trains more layers and retains more of the update.

    A small amount of speech shows only a face's appearance, and the full network would overfit it.
    """
    duration = sum(len(example.crops) for example in examples) / VIDEO_FRAME_RATE
    trainable = network if duration >= _OPTIONS.min_full_network_seconds else network.front_end
    weights = list(trainable.requires_grad_(True).parameters())
    initial_weights = [weight.detach().clone() for weight in weights]
    step_count = step_count or min(
        round(_OPTIONS.steps_per_speech_second * duration), _OPTIONS.max_default_steps
    )
    schedule = Schedule(
        step_count, batch=6, learning_rate=1.5e-3, weight_decay=0, uses_muon=True, turn_fraction=0
    )
    task = _FineTuningTask(network, examples, schedule)
    if network.config.duration_priors:  # such a model receives no text at inference
        task.text_probability = 0
    optimize_task(task, schedule, checkpoint_path, progress)
    prior_fraction = _OPTIONS.prior_weight_seconds / (_OPTIONS.prior_weight_seconds + duration)
    for weight, initial_weight in zip(weights, initial_weights, strict=True):
        weight.detach().lerp_(initial_weight, min(prior_fraction, _OPTIONS.max_prior_fraction))
    return network


class _FineTuningTask(LipTask):
    def augment_batch(
        self, crops: Tensor, geometry: Tensor, yaw_radians: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Augment only the pose, because the appearance of these faces is to be learned."""
        return augment_pose(crops, self.network.config.input_size, yaw_radians), geometry

    def train(self, mode: bool = True) -> Self:
        """Freeze batch normalization, whose statistics a few windows of one face would bias."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                module.eval()
        return self

    def finish_step(self, step: int) -> None:
        """Skip sync correction, because the labels are already in sync."""


def _align_examples(
    examples: Sequence[LipExample], reader: LipReader, calibration: LipCalibration
) -> Iterator[LipExample]:
    """Yield the `examples` whose lips match their labels, with those labels shifted into sync."""
    for example in examples:
        ratios = compute_example_ratios(reader, example)
        if labels := align_labels_to_lips(example.labels, ratios, calibration.frame_weight):
            yield replace(example, labels=labels)
