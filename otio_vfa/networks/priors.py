"""Conversion of a network's posteriors to likelihood ratios, by dividing by its training priors."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from otio_vfa.language.phones import PHONE_CLASSES, VISEME_ID_BY_CLASS

_MIN_LIKELIHOOD_RATIO = 0.002  # added to each ratio, so that no single frame excludes a phone


class Priors(nn.Module):
    """Running means of a network's posteriors, which are stored with its weights.

    All `logits` are (batch, feature frames, classes + 1); the last column is for a phone change.
    """

    shares: Tensor  # (classes + 1,) the priors; the name is a key in model files
    same_viseme: Tensor  # (classes, classes) 1 where two classes have the same viseme

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer(
            "shares", torch.full((len(PHONE_CLASSES) + 1,), 1 / len(PHONE_CLASSES))
        )
        visemes = torch.tensor(VISEME_ID_BY_CLASS)
        self.register_buffer("same_viseme", (visemes[:, None] == visemes).float(), persistent=False)

    @torch.no_grad()
    def update_means(self, logits: Tensor) -> None:
        """Update the running means with the `logits` of one training batch."""
        posteriors = torch.cat([logits[..., :-1].softmax(-1), logits[..., -1:].sigmoid()], dim=-1)
        self.shares.lerp_(posteriors.flatten(0, -2).mean(0).float(), 0.02)

    def compute_log_likelihood_ratios(
        self, logits: Tensor, viseme_weight: float = 0.0, sharpness: float = 1.0
    ) -> Tensor:
        """Convert logits to log-likelihood ratios.

        Args:
            logits: Network output; the batch dimension is optional.
            viseme_weight: Interpolates from each class's ratio (0) to that of its viseme (1).
            sharpness: Interpolates from the log priors (0) to the class logits (1).

        Returns:
            Float32 ratios with the shape of `logits`.
        """
        priors = self.shares[:-1]
        posteriors = priors.log().lerp(logits[..., :-1].float(), sharpness).softmax(-1)
        viseme_posteriors, viseme_priors = posteriors @ self.same_viseme, priors @ self.same_viseme
        phone_ratios = (posteriors / priors + _MIN_LIKELIHOOD_RATIO).log()
        viseme_ratios = (viseme_posteriors / viseme_priors + _MIN_LIKELIHOOD_RATIO).log()
        change_ratios = (logits[..., -1:].float() - self.shares[-1].logit()).clamp(-5, 5)
        return torch.cat([phone_ratios.lerp(viseme_ratios, viseme_weight), change_ratios], dim=-1)

    def compute_losses(
        self, logits: Tensor, class_ids: Tensor, changes: Tensor, weights: Tensor
    ) -> Tensor:
        """Compute the cross-entropy losses of one batch.

        Args:
            logits: Network output.
            class_ids: (batch, feature frames) target classes.
            changes: (batch, feature frames) target probabilities of a phone change.
            weights: (batch, feature frames) weights in the mean.

        Returns:
            (3,) the phone loss, the viseme loss and the boundary loss.
        """
        with torch.autocast(logits.device.type, enabled=False):
            posteriors = logits[..., :-1].float().softmax(-1)
            phone_losses, viseme_losses = (
                -(probabilities.gather(-1, class_ids[..., None])[..., 0] + 1e-6).log()
                for probabilities in (posteriors, posteriors @ self.same_viseme)
            )
            boundary_losses = functional.binary_cross_entropy_with_logits(
                logits[..., -1].float(), changes, reduction="none"
            )
        frame_losses = torch.stack([phone_losses, viseme_losses, boundary_losses])
        return (frame_losses * weights).sum((1, 2)) / (weights.sum() + 1)
