"""The lip network's training loss, and the correction of each example's audio-video lag."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from otio_vfa.alignment.labels import Labels
from otio_vfa.core.rates import FEATURE_FRAMES_PER_VIDEO_FRAME
from otio_vfa.language.phones import SILENCE
from otio_vfa.networks.device import enable_mixed_precision
from otio_vfa.networks.vfa.network import END_TOKEN, PADDING_TOKEN, START_TOKEN, VfaNetwork
from otio_vfa.training.head_turns import HEAD_TURN_OPTIONS
from otio_vfa.training.lip_augmentation import (
    apply_time_mask,
    augment_crops,
    augment_geometry,
    augment_motion,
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

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SyncCorrectionOptions:
    """Tunables of the lag estimation during training. Frames are feature frames.

    Attributes:
        max_lag_frames: Largest lag that is searched, in either direction.
        min_scored_frames: An example is corrected once more frames than this have been scored.
        max_lag_penalty: Score penalty at `max_lag_frames`. It is quadratic in the lag.
        min_score_ratio: An example is mismatched unless it exceeds this fraction of the median score.
        mismatched_weight: Factor on the sampling weight of a mismatched example.
        score_decay: Factor on the accumulated scores after each correction.
    """

    max_lag_frames: int = 32
    min_scored_frames: int = 300
    max_lag_penalty: float = 0.03
    min_score_ratio: float = 0.15
    mismatched_weight: float = 0.1
    score_decay: float = 0.3


_OPTIONS = SyncCorrectionOptions()


@dataclass(frozen=True)
class LipExample:
    """One continuous face track with its labels.

    Attributes:
        crops: (video frames, side, side) uint8 mouth crops.
        geometry: (video frames, features) lip geometry.
        labels: Labels of each feature frame, from audio that may be out of sync.
        is_in_sync: Whether the labels are known to be in sync, and so anchor the sync correction.
        gaps: Indices of the video frames in which the mouth is hidden. They repeat another frame.
        yaw_degrees: Median head yaw.
    """

    speaker: str
    crops: np.ndarray
    geometry: np.ndarray
    labels: Labels
    is_in_sync: bool = False
    gaps: tuple[int, ...] = ()
    yaw_degrees: float = 0.0

    @property
    def visibility_mask(self) -> np.ndarray:
        return ~np.isin(np.arange(len(self.crops)), self.gaps)


class LipTask(Task):
    """Trains `network` on random windows of `examples`, which are kept on its device."""

    network: VfaNetwork
    # One row per example. The names of these buffers are keys in checkpoints.
    lags: Tensor  # of the labels behind the video, in feature frames
    shares: Tensor  # sampling weights
    lag_scores: Tensor  # summed log-likelihood ratios at each of `candidate_lags`
    lag_counts: Tensor  # feature frames in those sums
    is_contradicted: Tensor  # the score is negative at every lag, as for a listener's face

    def __init__(
        self, network: VfaNetwork, examples: Sequence[LipExample], schedule: Schedule
    ) -> None:
        super().__init__()
        self.network, self.batch_size = network, schedule.batch
        self.text_probability = network.config.text_fraction
        self.turn_fraction = schedule.turn_fraction
        device = next(network.parameters()).device
        concatenate = partial(concatenate_on_device, device=device)
        self.crops = concatenate([example.crops for example in examples])
        self.geometry = concatenate([example.geometry for example in examples]).float()
        self.class_ids = concatenate([example.labels.class_ids for example in examples]).long()
        self.label_weights = concatenate([example.labels.weights for example in examples]).float()
        self.visibility_mask = concatenate([example.visibility_mask for example in examples])
        yaw_degrees = torch.tensor([example.yaw_degrees for example in examples], device=device)
        max_turn_degrees = (HEAD_TURN_OPTIONS.max_yaw_degrees - yaw_degrees).clamp(min=0)
        self.max_turn_radians = max_turn_degrees.deg2rad()
        lengths = [len(example.crops) for example in examples]
        self.lengths = torch.tensor(lengths, device=device)
        self.start_indices = self.lengths.cumsum(0) - self.lengths
        self.initial_sampling_weights = compute_sampling_weights(
            [example.speaker for example in examples], lengths, schedule.evenness
        ).to(device)
        self.is_in_sync = torch.tensor([example.is_in_sync for example in examples], device=device)
        max_lag = _OPTIONS.max_lag_frames
        self.candidate_lags = torch.arange(-max_lag, max_lag + 1, device=device)
        fractions = schedule.sync_correction_points if network.config.sync_correction else ()
        self.correction_steps = [int(fraction * schedule.steps) for fraction in fractions]
        self.register_buffer("shares", self.initial_sampling_weights.clone())
        self.register_buffer("lags", torch.zeros_like(self.lengths))
        self.register_buffer("lag_scores", torch.zeros(len(examples), len(self.candidate_lags)))
        self.register_buffer("lag_counts", torch.zeros(len(examples)))
        self.register_buffer("is_contradicted", torch.zeros(len(examples), dtype=torch.bool))
        self.to(device)

    def forward(self) -> Tensor:
        """Return the summed loss of the paper's equation 2 on a new random batch."""
        network, config, batch_size = self.network, self.network.config, self.batch_size
        example_ids = torch.searchsorted(
            self.shares.cumsum(0),
            sample_uniform(0, 0.9999, batch_size, like=self.shares) * self.shares.sum(),
        )
        video_frames, feature_frames = self._sample_windows(example_ids)
        label_frames = feature_frames + self.lags[example_ids, None]
        class_ids, weights = self._gather_labels(example_ids, label_frames)
        is_visible = self.visibility_mask[video_frames].repeat_interleave(
            FEATURE_FRAMES_PER_VIDEO_FRAME, 1
        )
        # A contradicted example is still sampled and scored, so a later correction can restore it.
        weights = weights * is_visible * ~self.is_contradicted[example_ids, None]
        stride = FEATURE_FRAMES_PER_VIDEO_FRAME // config.subframes
        class_ids, weights = class_ids[:, stride // 2 :: stride], weights[:, stride // 2 :: stride]
        boundaries = mark_boundaries(class_ids)
        yaw_radians = self.max_turn_radians[example_ids]
        yaw_radians = yaw_radians * sample_uniform(-1, 1, batch_size, like=example_ids)
        yaw_radians *= sample_bernoulli(self.turn_fraction, batch_size, like=example_ids)
        crops, geometry = self.augment_batch(
            self.crops[video_frames], self.geometry[video_frames], yaw_radians
        )
        has_text = sample_bernoulli(self.text_probability, batch_size, 1, like=class_ids)
        tokens = torch.where(
            has_text, _tokenize_labels(class_ids, with_silence=False), PADDING_TOKEN
        )
        tokens[:, 0] = START_TOKEN
        with enable_mixed_precision(crops.device, torch.bfloat16):
            encoded = network.encode(network.front_end(crops, geometry), tokens)
            logits = network.compute_frame_logits(encoded)
            phone_loss, viseme_loss, boundary_loss = network.priors.compute_losses(
                logits[:, ::stride], class_ids, boundaries, weights
            )
            loss = phone_loss.lerp(viseme_loss, config.viseme_loss)
            loss = loss + boundary_loss * config.multi_task
            if network.predicts_silence and self.text_probability:
                loss = loss + self._compute_silence_loss(encoded, tokens, class_ids, has_text)
        network.priors.update_means(logits)
        self._score_lags(example_ids, feature_frames, logits.detach(), is_visible)
        return loss

    def augment_batch(
        self, crops: Tensor, geometry: Tensor, yaw_radians: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the network's input images and geometry for a batch of stored windows."""
        config = self.network.config
        images = augment_crops(crops, config.input_size, yaw_radians)
        geometry = augment_geometry(geometry, yaw_radians)
        return augment_motion(images, geometry) if config.augment_motion else (images, geometry)

    def finish_step(self, step: int) -> None:
        if step in self.correction_steps:
            self._correct_lags()

    def _sample_windows(self, example_ids: Tensor) -> tuple[Tensor, Tensor]:
        """Sample a window of each example, at a random speed.

        Returns:
            Its video frames as indices into `crops`, and its feature frames within the example.
        """
        window_length, lengths = self.network.config.window_frames, self.lengths[example_ids, None]
        device = example_ids.device
        speed = sample_uniform(-0.22, 0.22, self.batch_size, 1, like=example_ids).exp()
        max_start = (lengths - window_length * speed).clamp(min=0)
        start_fraction = sample_uniform(-0.1, 1.1, self.batch_size, 1, like=example_ids).clamp(0, 1)
        start = max_start * start_fraction
        positions = start + speed * (torch.arange(window_length, device=device) + 0.5)
        video_frames = self.start_indices[example_ids, None] + positions.long().minimum(lengths - 1)
        feature_positions = (
            torch.arange(window_length * FEATURE_FRAMES_PER_VIDEO_FRAME, device=device) + 0.5
        )
        feature_frames = (start * FEATURE_FRAMES_PER_VIDEO_FRAME + speed * feature_positions).long()
        return apply_time_mask(video_frames), feature_frames

    def _gather_labels(self, example_ids: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Return classes and weights at the feature `frames` (batch, n); 0 weight out of range."""
        last_frames = self.lengths[example_ids, None] * FEATURE_FRAMES_PER_VIDEO_FRAME - 1
        clamped_frames = frames.clamp(min=0).minimum(last_frames)
        indices = (
            self.start_indices[example_ids, None] * FEATURE_FRAMES_PER_VIDEO_FRAME + clamped_frames
        )
        return self.class_ids[indices], self.label_weights[indices] * (clamped_frames == frames)

    def _compute_silence_loss(
        self, encoded: Tensor, tokens: Tensor, class_ids: Tensor, has_text: Tensor
    ) -> Tensor:
        target = _tokenize_labels(class_ids, with_silence=True)
        logits = self.network.compute_next_token_logits(encoded, tokens, target[:, :-1]).float()
        losses = functional.cross_entropy(logits.mT, target[:, 1:], reduction="none")
        mask = has_text & (target[:, 1:] != PADDING_TOKEN)
        return (losses * mask).sum() / mask.sum().clamp(min=1)

    def _score_lags(
        self, example_ids: Tensor, feature_frames: Tensor, logits: Tensor, is_visible: Tensor
    ) -> None:
        log_likelihood_ratios = self.network.priors.compute_log_likelihood_ratios(
            logits, viseme_weight=1
        )
        class_ids, weights = self._gather_labels(
            example_ids, (feature_frames[..., None] + self.candidate_lags).flatten(1)
        )
        shape = (*feature_frames.shape, len(self.candidate_lags))
        weights = weights.view(shape) * is_visible[..., None]
        scores = log_likelihood_ratios.gather(2, class_ids.view(shape)) * weights
        self.lag_scores.index_add_(0, example_ids, scores.sum(1))
        self.lag_counts.index_add_(0, example_ids, weights[..., _OPTIONS.max_lag_frames].sum(1))

    def _correct_lags(self) -> None:
        """Set each scored example's lag to its best candidate, and down-weight the mismatched ones.

        An example with too few scored frames keeps the result of the previous correction.
        """
        mean_scores = self.lag_scores / self.lag_counts[:, None].clamp(min=1)
        penalties = _OPTIONS.max_lag_penalty * (self.candidate_lags / _OPTIONS.max_lag_frames) ** 2
        best_scores, best_indices = (mean_scores - penalties).max(1)
        is_scored = self.lag_counts > _OPTIONS.min_scored_frames
        min_score = _OPTIONS.min_score_ratio * best_scores[is_scored].median()
        if (is_matched := is_scored & (best_scores > min_score)).any():
            lags = self.candidate_lags[best_indices]
            # Without examples that are known to be in sync, the median example is assumed to be.
            is_anchor = is_matched & self.is_in_sync
            reference_lag = lags[is_anchor if is_anchor.any() else is_matched].median()
            factors = torch.where(is_matched, 1, _OPTIONS.mismatched_weight)
            self.lags[is_scored] = (lags - reference_lag)[is_scored]
            self.shares[is_scored] = (self.initial_sampling_weights * factors)[is_scored]
            self.is_contradicted[is_scored] = (~is_matched & (best_scores < 0))[is_scored]
        log.info(
            "Sync: mean correction %.0f ms; %d of %d examples do not match their audio",
            10 * self.lags.abs().float().mean(),
            (self.shares < self.initial_sampling_weights).sum(),
            len(self.shares),
        )
        self.lag_scores *= _OPTIONS.score_decay
        self.lag_counts *= _OPTIONS.score_decay


def _tokenize_labels(class_ids: Tensor, with_silence: bool) -> Tensor:
    """Return one token per run of `class_ids` (batch, n), between START and END, and padded."""
    is_token = mark_boundaries(class_ids).bool()
    is_token[:, 0] = True
    is_token &= (class_ids != SILENCE) | with_silence
    max_length = min(class_ids.shape[1], 150) // 2 + 8
    indices = (is_token.cumsum(1) * is_token).clamp(max=max_length - 1)
    tokens = torch.full((len(class_ids), max_length + 1), PADDING_TOKEN, device=class_ids.device)
    tokens.scatter_(1, indices, class_ids).scatter_(1, indices.amax(1, keepdim=True) + 1, END_TOKEN)
    tokens[:, 0] = START_TOKEN
    return tokens
