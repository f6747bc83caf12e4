"""The Cross Global-Local Conformer block (VFA, section II-A).

The attribute names of submodules are tensor keys in model files, and must not be renamed.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from otio_vfa.networks.vfa.config import LipConfig

_MAX_DISTANCE_FRAMES = 32  # greater distances share one learned bias


class CglBlock(nn.Module):
    """Cross-attention to the text, then a global and a local branch combined by their maximum."""

    def __init__(self, config: LipConfig) -> None:
        super().__init__()
        self.before, self.after = _build_feed_forward(config), _build_feed_forward(config)
        if config.text_fraction:
            self.cross_norm = nn.LayerNorm(config.width)
            self.cross = nn.MultiheadAttention(config.width, config.heads, 0.1, batch_first=True)
        self.branches = nn.ModuleList([_Branch(config, config.global_kernel, None)])
        if config.local_radius_frames:
            self.branches.append(_Branch(config, config.local_kernel, config.local_radius_frames))
        self.norm = nn.LayerNorm(config.width)

    def forward(self, frames: Tensor, text: Tensor | None, is_padding: Tensor | None) -> Tensor:
        """Transform `frames` (batch, frames, width), attending to `text` (batch, tokens, width).

        `is_padding` (batch, tokens) masks tokens. The result has the shape of `frames`.
        """
        frames = frames + self.before(frames) / 2
        if text is not None:
            query = self.cross_norm(frames)
            frames = frames + self.cross(query, text, text, is_padding, need_weights=False)[0]
        frames = torch.stack([branch(frames) for branch in self.branches]).amax(0)
        return self.norm(frames + self.after(frames) / 2)


class _Branch(nn.Module):
    """Self-attention within `radius_frames`, or global if that is None, then a convolution module."""

    def __init__(self, config: LipConfig, kernel_size: int, radius_frames: int | None) -> None:
        super().__init__()
        width, self.heads, self.reach = config.width, config.heads, radius_frames
        self.to_heads = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.from_heads = nn.Sequential(nn.Linear(width, width), nn.Dropout(config.dropout))
        slopes = 0.5 ** torch.arange(1, config.heads + 1.0)[:, None]
        distances = torch.arange(-_MAX_DISTANCE_FRAMES, _MAX_DISTANCE_FRAMES + 1)
        self.distance_bias = nn.Parameter(-slopes * distances.abs())
        self.gate = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GLU())
        self.depthwise = nn.Sequential(
            nn.Conv1d(width, width, kernel_size, padding="same", groups=width, bias=False),
            nn.BatchNorm1d(width),
            nn.SiLU(),
        )
        self.pointwise = nn.Sequential(nn.Linear(width, width), nn.Dropout(config.dropout))

    def forward(self, frames: Tensor) -> Tensor:
        indices = torch.arange(frames.shape[1], device=frames.device)
        distances = indices - indices[:, None]
        clamped = distances.clamp(-_MAX_DISTANCE_FRAMES, _MAX_DISTANCE_FRAMES)
        bias_indices = clamped.flatten() + _MAX_DISTANCE_FRAMES
        bias = self.distance_bias.index_select(1, bias_indices).unflatten(1, distances.shape)
        if self.reach:
            # Equation 1 multiplies by a 0/1 mask, which leaves masked frames a nonzero weight.
            bias = bias.masked_fill(distances.abs() > self.reach, -math.inf)
        query, key, value = (
            self.to_heads(frames).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        )
        scores = query @ key.mT / math.sqrt(query.shape[-1]) + bias
        attended = functional.softmax(scores, dim=-1) @ value
        frames = frames + self.from_heads(attended.transpose(1, 2).flatten(2))
        return frames + self.pointwise(self.depthwise(self.gate(frames).mT).mT)


def _build_feed_forward(config: LipConfig) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(config.width),
        nn.Linear(config.width, config.expansion * config.width),
        nn.SiLU(),
        nn.Linear(config.expansion * config.width, config.width),
        nn.Dropout(config.dropout),
    )
