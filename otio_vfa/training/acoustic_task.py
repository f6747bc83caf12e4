"""The acoustic network's training loss, on speech augmented to resemble a production's mix."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from otio_vfa.alignment.labels import Labels
from otio_vfa.language.phones import SILENCE
from otio_vfa.networks.acoustic.network import HOP_SAMPLES, AcousticNetwork
from otio_vfa.networks.device import enable_mixed_precision
from otio_vfa.training.audio_augmentation import (
    add_reverberation,
    apply_random_equalizer,
    augment_vocal_effort,
    generate_background,
    normalize_level,
)
from otio_vfa.training.loop import Task
from otio_vfa.training.sampling import (
    compute_sampling_weights,
    concatenate_on_device,
    mark_boundaries,
    sample_bernoulli,
    sample_uniform,
)
from otio_vfa.training.schedules import Schedule


@dataclass(frozen=True)
class AcousticTaskOptions:
    """Tunables of the acoustic network's batches and loss.

    Attributes:
        window_frames: Length of a training window, in feature frames.
        speed_factors: Speed perturbation. Each factor gets an equal part of the batch.
        speech_rms: Level of the speech at the network's input.
        label_loss_weight: Weight of the label loss beside the distillation loss. The labels are
            derived from the text, so they correct the teacher's errors.
    """

    window_frames: int = 320
    speed_factors: tuple[float, ...] = (0.84, 0.9, 0.95, 1.0, 1.0, 1.05, 1.1, 1.2)
    speech_rms: float = 0.05
    label_loss_weight: float = 0.3


_OPTIONS = AcousticTaskOptions()


@dataclass(frozen=True)
class AudioExample:
    speaker: str
    waveform: np.ndarray  # int16, with one hop of samples per label
    labels: Labels


class AcousticTask(Task):
    """Trains `network` on random windows of `examples`, which are kept on its device.

    `noise_waveforms` are int16 recordings without speech, such as music. There may be none.
    """

    network: AcousticNetwork

    def __init__(
        self,
        network: AcousticNetwork,
        examples: Sequence[AudioExample],
        noise_waveforms: Sequence[np.ndarray],
        schedule: Schedule,
    ) -> None:
        super().__init__()
        self.network = network
        self.windows_per_speed = max(schedule.batch // len(_OPTIONS.speed_factors), 1)
        device = next(network.parameters()).device
        concatenate = partial(concatenate_on_device, device=device)
        self.waveform = concatenate([example.waveform for example in examples])
        self.class_ids = concatenate([example.labels.class_ids for example in examples]).long()
        self.label_weights = concatenate([example.labels.weights for example in examples]).float()
        self.noise = concatenate([np.zeros(1, np.int16), *noise_waveforms])
        lengths = [len(example.labels.class_ids) for example in examples]
        self.lengths = torch.tensor(lengths, device=device)
        self.start_indices = self.lengths.cumsum(0) - self.lengths
        weights = compute_sampling_weights([example.speaker for example in examples], lengths)
        self.cumulative_probabilities = (weights.cumsum(0) / weights.sum()).to(device)

    def forward(self) -> Tensor:
        """Return the loss on a new random batch."""
        columns = zip(*map(self._sample_windows, _OPTIONS.speed_factors), strict=True)
        speech, class_ids, weights = (torch.cat(tensors) for tensors in columns)
        speech = normalize_level(speech)
        # Some windows have no speech, so that music and noise are classified as silence.
        is_empty = sample_bernoulli(0.05, len(speech), 1, like=speech)
        is_clean = sample_bernoulli(0.15, len(speech), 1, like=speech) & ~is_empty
        voice = add_reverberation(augment_vocal_effort(speech))
        mix = voice * ~is_empty + generate_background(voice, self.noise, is_empty)
        spectrum = self.network.compute_spectrogram(
            _OPTIONS.speech_rms * torch.where(is_clean, speech, mix)
        )
        spectrum = torch.where(is_clean[..., None], spectrum, apply_random_equalizer(spectrum))
        with enable_mixed_precision(spectrum.device, torch.bfloat16):
            logits = self.network(spectrum)
        class_ids = class_ids.masked_fill(is_empty, SILENCE)
        weights = weights.masked_fill(is_empty, 1)
        return self._compute_loss(logits, speech * ~is_empty, class_ids, weights)

    def _compute_loss(
        self, logits: Tensor, clean_speech: Tensor, class_ids: Tensor, weights: Tensor
    ) -> Tensor:
        self.network.priors.update_means(logits)
        return self._compute_label_loss(logits, class_ids, weights)

    def _compute_label_loss(self, logits: Tensor, class_ids: Tensor, weights: Tensor) -> Tensor:
        phone_loss, _, boundary_loss = self.network.priors.compute_losses(
            logits, class_ids, mark_boundaries(class_ids), weights
        )
        return phone_loss + boundary_loss

    def _sample_windows(self, speed: float) -> tuple[Tensor, Tensor, Tensor]:
        """Return the waveforms, classes and label weights of random windows, played at `speed`."""
        device, window_length = self.waveform.device, _OPTIONS.window_frames
        source_length = round(window_length * speed)
        example_ids = torch.searchsorted(
            self.cumulative_probabilities,
            sample_uniform(0, 0.9999, self.windows_per_speed, like=self.waveform),
        )
        lengths = self.lengths[example_ids, None]
        # A window may exceed its recording by 50 frames: edits cut into silence and into speech.
        start_fraction = sample_uniform(0, 1, len(example_ids), 1, like=example_ids)
        start = ((lengths - source_length + 100) * start_fraction).long() - 50
        frames = start + torch.arange(source_length, device=device)
        clamped_frames = frames.clamp(min=0).minimum(lengths - 1)
        indices = self.start_indices[example_ids, None] + clamped_frames
        is_inside = clamped_frames == frames
        samples = self.waveform.view(-1, HOP_SAMPLES)[indices] * is_inside[..., None]
        # Truncating or padding the spectrum resamples, so pitch and formants scale with the speed.
        speech = torch.fft.irfft(
            torch.fft.rfft(samples.flatten(1).float()), window_length * HOP_SAMPLES
        )
        frame_centers = torch.arange(window_length, device=device) + 0.5
        source_frames = (frame_centers * source_length / window_length).long()
        indices, is_outside = indices[:, source_frames], ~is_inside[:, source_frames]
        class_ids = self.class_ids[indices].masked_fill(is_outside, SILENCE)
        return speech, class_ids, self.label_weights[indices].masked_fill(is_outside, 0.3)


class AcousticDistillationTask(AcousticTask):
    """Continues training, with a frozen copy of `network` as a teacher on the clean speech.

    That preserves the scale of the log-likelihood ratios on clean speech, on which the sync scores
    and `match` rely.
    """

    def __init__(
        self,
        network: AcousticNetwork,
        examples: Sequence[AudioExample],
        noise_waveforms: Sequence[np.ndarray],
        schedule: Schedule,
    ) -> None:
        super().__init__(network.requires_grad_(True), examples, noise_waveforms, schedule)
        self.teacher = copy.deepcopy(network).requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        """Disable dropout, so that student and teacher agree on clean speech."""
        return super().train(False)

    def _compute_loss(
        self, logits: Tensor, clean_speech: Tensor, class_ids: Tensor, weights: Tensor
    ) -> Tensor:
        clean_spectrum = self.teacher.compute_spectrogram(_OPTIONS.speech_rms * clean_speech)
        teacher_logits = self.teacher(clean_spectrum).flatten(0, 1)
        student_logits = logits.float().flatten(0, 1)
        phone_loss = functional.cross_entropy(
            student_logits[:, :-1], teacher_logits[:, :-1].softmax(-1)
        )
        boundary_loss = functional.binary_cross_entropy_with_logits(
            student_logits[:, -1], teacher_logits[:, -1].sigmoid()
        )
        label_loss = self._compute_label_loss(logits, class_ids, weights)
        return (phone_loss + boundary_loss).lerp(label_loss, _OPTIONS.label_loss_weight)
