"""The crops of `Frame` as batched tensor functions, for frames of any size and layout in one buffer.

A region is one row of float64 that describes a crop: see `describe_regions`. A plane's layout is
the offset of its first sample, its x and y strides, and its width and height.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from otio_vfa.media.frame import CHROMA_BORDER_LEVEL, LUMA_BORDER_LEVEL, MAX_SUPERSAMPLING_FACTOR

_TRANSFORM_COLUMNS, _LAYOUT_COLUMNS, _FACTOR_COLUMN = slice(0, 6), slice(6, 21), 21


class CropRequest(NamedTuple):
    """One crop of a frame in the buffer.

    Attributes:
        plane_layouts: (3, 5) for Y, U and V.
        display_to_unit: (2, 3) of the frame.
        crop_transform: (2, 3) in display coordinates.
        supersampling_factor: Samples per pixel and axis of a luma crop.
    """

    plane_layouts: np.ndarray
    display_to_unit: np.ndarray
    crop_transform: np.ndarray
    supersampling_factor: int = 1


def describe_regions(requests: Sequence[CropRequest]) -> Tensor:
    """Return the regions (requests, columns) of `requests`, in host memory."""
    layouts, display_to_unit, crop_transforms, factors = map(np.array, zip(*requests, strict=True))
    crop_to_unit = display_to_unit[:, :, :2] @ crop_transforms
    crop_to_unit[:, :, 2] += display_to_unit[:, :, 2]
    columns = [array.reshape(len(requests), -1) for array in (crop_to_unit, layouts, factors)]
    return torch.from_numpy(np.concatenate(columns, axis=1))


def sample_luma(buffer: Tensor, regions: Tensor, size: int) -> Tensor:
    """Return the uint8 luma (regions, size, size), as `Frame.crop_luma` does."""
    factors = regions[:, _FACTOR_COLUMN, None, None].float()
    pixels = torch.arange(size, device=buffer.device)[:, None]
    subpixels = torch.arange(MAX_SUPERSAMPLING_FACTOR, device=buffer.device)
    # Every region has the maximum number of samples, and those beyond its factor have no weight.
    positions = ((pixels + (subpixels + 0.5) / factors) / size).flatten(1)
    weights = (subpixels < factors) / factors
    samples = _sample_planes(buffer, regions, slice(0, 1), positions, LUMA_BORDER_LEVEL)
    blocks = samples.view(len(regions), size, len(subpixels), size, len(subpixels))
    block_weights = weights[..., None, None] * weights[:, :, None, None]
    return (blocks * block_weights).sum((2, 4)).round().byte()


def sample_rgb(buffer: Tensor, regions: Tensor, size: int) -> Tensor:
    """Return the uint8 RGB images (regions, 3, size, size), with the levels of `Frame.crop_rgb`."""
    luma_positions, chroma_positions = (
        (torch.arange(count, device=buffer.device)[None] + 0.5) / count
        for count in (size, size // 2)
    )
    luma = _sample_planes(buffer, regions, slice(0, 1), luma_positions, LUMA_BORDER_LEVEL)
    chroma = _sample_planes(buffer, regions, slice(1, 3), chroma_positions, CHROMA_BORDER_LEVEL)
    u, v = (chroma - 128).unbind(1)
    # BT.601 with limited range, which OpenCV assumes.
    colour = torch.stack([1.596 * v, -0.813 * v - 0.391 * u, 2.018 * u], 1)
    brightness = 1.164 * (luma - 16).clamp(min=0).view(-1, 1, size // 2, 2, size // 2, 2)
    images = (brightness + colour[:, :, :, None, :, None]).reshape(-1, 3, size, size)
    return images.round().clamp(0, 255).byte()


def sample_interleaved_rgb(buffer: Tensor, regions: Tensor, size: int) -> Tensor:
    """Return `sample_rgb` as (regions, size, size, 3), the layout of OpenCV."""
    return sample_rgb(buffer, regions, size).permute(0, 2, 3, 1).contiguous()


def _sample_planes(
    buffer: Tensor, regions: Tensor, planes: slice, positions: Tensor, border_level: int
) -> Tensor:
    """Interpolate `planes` of equal size on the grid of `positions` (regions or 1, n) in each crop.

    Returns:
        Rounded levels (regions, planes, n, n).
    """
    layouts = regions[:, _LAYOUT_COLUMNS].unflatten(1, (3, 5))[:, planes].long()
    strides, sizes = layouts[:, 0, 1:3, None, None], layouts[:, 0, 3:5, None, None]
    transforms = regions[:, _TRANSFORM_COLUMNS].unflatten(1, (2, 3, 1)) * sizes
    x_axes, y_axes, corners = transforms.float().unbind(2)
    rows, columns = y_axes * positions[:, None] + (corners - 0.5), x_axes * positions[:, None]
    coordinates = (rows[..., None] + columns[:, :, None]).flatten(2)[:, :, None]
    # The dimensions are now (region, axis, the two nearest samples, grid point).
    neighbours = coordinates.floor() + torch.arange(2, device=buffer.device)[:, None]
    inside = torch.minimum(neighbours.clamp(min=0), sizes - 1)
    x_weights, y_weights = ((1 - (coordinates - neighbours).abs()) * (inside == neighbours)).unbind(
        1
    )
    x_offsets, y_offsets = (inside.long() * strides).unbind(1)
    row_offsets = layouts[:, :, 0, None, None] + y_offsets[:, None]
    levels = buffer.take(row_offsets[:, :, :, None] + x_offsets[:, None, None]).float()
    weights = y_weights[:, None, :, None] * x_weights[:, None, None]
    samples = ((levels - border_level) * weights).sum((2, 3)) + border_level
    return samples.round().unflatten(2, (positions.shape[1], -1))
