"""The visual front end: a ResNet, with a 3D first convolution, that embeds each mouth crop.

The attribute names of submodules are tensor keys in model files, and must not be renamed.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from otio_vfa.networks.vfa.config import LipConfig
from otio_vfa.networks.vfa.geometry import GEOMETRY_FEATURE_COUNT

_RUNNING_MEAN_RADIUS_FRAMES = 37


class FrontEnd(nn.Module):
    """Computes one embedding per frame. The stages of `forward` can also be called separately."""

    def __init__(self, config: LipConfig) -> None:
        super().__init__()
        self.config = config
        kernel_frames, kernel_size = config.stem
        channels = config.stages[0]
        # The 3D convolution is computed as a 2D one over stacked frames, which is much faster.
        in_channels = kernel_frames * (1 + config.motion)
        layers: list[nn.Module] = [
            nn.Conv2d(in_channels, channels, kernel_size, 2, padding=kernel_size // 2, bias=False),
            nn.BatchNorm2d(channels),
            nn.MaxPool2d(3, stride=2, padding=1),
            nn.ReLU(inplace=True),
        ]
        for stage_index, out_channels in enumerate(config.stages):
            for block_index in range(config.blocks_per_stage):
                stride = 2 if stage_index and not block_index else 1
                layers.append(_ResidualBlock(channels, out_channels, stride))
                channels = out_channels
        self.trunk = nn.Sequential(*layers)
        self.project = nn.Linear(channels, config.width)
        if config.geometry:
            self.shape = nn.Sequential(
                nn.Conv1d(GEOMETRY_FEATURE_COUNT + 2, config.width, 3, padding="same"),
                nn.SiLU(),
                nn.Conv1d(config.width, config.width, 1),
            )

    def forward(self, crops: Tensor, geometry: Tensor) -> Tensor:
        """Embed sequences of mouth crops.

        Args:
            crops: (batch, frames, size, size) luma from 0 to 1.
            geometry: (batch, frames, GEOMETRY_FEATURE_COUNT) lip shape features.

        Returns:
            (batch, frames, width) embeddings.
        """
        return self.add_geometry(self.embed_images(self.stack_frames(crops)), geometry)

    def stack_frames(self, crops: Tensor) -> Tensor:
        """Return normalized `crops` as images (batch * frames, channels, size, size).

        Each image has its adjacent frames as channels, so images can be batched in any order.
        """
        batch_size, frame_count = crops.shape[:2]
        running_mean = _build_running_mean_matrix(frame_count, crops.device)
        pixels = crops.flatten(2)
        brightness = running_mean @ pixels.mean(2, keepdim=True)
        pixels = (pixels - brightness) / (running_mean @ pixels.std(2, keepdim=True) + 0.01)
        planes = [pixels, 2 * (pixels - running_mean @ pixels)] if self.config.motion else [pixels]
        kernel_frames = self.config.stem[0]
        radius = kernel_frames // 2
        indices = torch.arange(-radius, frame_count + radius, device=crops.device)
        padded = torch.stack(planes, dim=-1)[:, indices.clamp(0, frame_count - 1)]
        stacked = padded.unfold(1, kernel_frames, 1)
        return stacked.reshape(batch_size * frame_count, *crops.shape[2:], -1).permute(0, 3, 1, 2)

    def embed_images(self, images: Tensor) -> Tensor:
        """Return the embeddings (images, width) of `images` from `stack_frames`."""
        return self.project(self.trunk(images).mean((2, 3)))

    def add_geometry(self, embeddings: Tensor, geometry: Tensor) -> Tensor:
        """Reshape `embeddings` to (batch, frames, width), and add those of `geometry` if enabled."""
        embeddings = embeddings.view(*geometry.shape[:2], -1)
        if self.config.geometry:
            # The mean removes the face's proportions. The absolute lip opening shows closures.
            means = _build_running_mean_matrix(geometry.shape[1], geometry.device) @ geometry
            features = torch.cat([geometry - means, geometry[..., -2:]], dim=-1)
            embeddings = embeddings + self.shape(features.mT).mT
        return embeddings


class _ResidualBlock(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(in_channels, out_channels, 3, stride, padding=1, bias=False),
            nn.BatchNorm2d(out_channels),
            nn.ReLU(inplace=True),
            nn.Conv2d(out_channels, out_channels, 3, padding=1, bias=False),
            nn.BatchNorm2d(out_channels),
        )
        self.shortcut: nn.Module = nn.Identity()
        if stride > 1:
            self.shortcut = nn.Sequential(
                nn.Conv2d(in_channels, out_channels, 1, stride, bias=False),
                nn.BatchNorm2d(out_channels),
            )

    def forward(self, images: Tensor) -> Tensor:
        return functional.relu(self.body(images) + self.shortcut(images), inplace=True)


def _build_running_mean_matrix(frame_count: int, device: torch.device) -> Tensor:
    indices = torch.arange(frame_count, device=device)
    weights = ((indices[:, None] - indices).abs() <= _RUNNING_MEAN_RADIUS_FRAMES).float()
    return weights / weights.sum(1, keepdim=True)
