"""Synthetic head turns: a sampling grid that shows a frontal mouth crop from another direction.

Each row of the crop is modelled as a parabola in depth, whose apex follows the profile of nose,
lips and chin. All lengths are in half sides of the stored crop, and depth points at the camera.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from otio_vfa.training.sampling import sample_uniform


@dataclass(frozen=True)
class HeadTurnOptions:
    """The distribution of synthetic heads.

    Attributes:
        profile_depths: Apex depth relative to the yaw axis, at evenly spaced rows from the top.
        max_profile_jitter: Largest random change of each of those depths.
        curvature_range: Minimum and maximum quadratic coefficient of a row.
        max_pitch_radians: Largest pitch of a turned head.
        max_yaw_degrees: Largest sum of an example's real yaw and its synthetic yaw.
    """

    profile_depths: tuple[float, ...] = (0.2, 0.35, 0.12, 0.13, 0.0, -0.02, -0.3)
    max_profile_jitter: float = 0.08
    curvature_range: tuple[float, float] = (0.55, 1.0)
    max_pitch_radians: float = 0.35
    max_yaw_degrees: float = 70


HEAD_TURN_OPTIONS = HeadTurnOptions()


def rotate_grid(grid: Tensor, yaw_radians: Tensor) -> tuple[Tensor, Tensor]:
    """Return the source points that a turned head shows at `grid`, and a mask of the background.

    `grid` is (batch, rows, columns, 2) and `yaw_radians` is (batch,). A yaw of 0 changes nothing.
    The mask is (batch, rows, columns): 0 on the face, and 1 beyond its silhouette.
    """
    batch_size, max_pitch = len(grid), HEAD_TURN_OPTIONS.max_pitch_radians
    x, y = grid.unbind(-1)
    sin, cos = yaw_radians.sin()[:, None, None], yaw_radians.cos()[:, None, None]
    apex_depth = _sample_profile(y)
    curvature = sample_uniform(*HEAD_TURN_OPTIONS.curvature_range, batch_size, 1, 1, like=grid)
    # x = source_x * cos + (apex_depth - curvature * source_x**2) * sin; the nearer root is visible.
    offset = x - apex_depth * sin
    discriminant = cos**2 - 4 * curvature * sin * offset
    source_x = 2 * offset / (cos + discriminant.clamp(min=0).sqrt())
    pitch = sample_uniform(-max_pitch, max_pitch, batch_size, 1, 1, like=grid) * (sin != 0)
    source_y = y + pitch * (apex_depth - curvature * source_x.clamp(-1, 1) ** 2)
    return torch.stack([source_x, source_y], dim=-1), (-8 * discriminant).clamp(0, 1)


def _sample_profile(y: Tensor) -> Tensor:
    """Return a random face's apex depth at the heights `y` (batch, rows, columns)."""
    mean_depths, max_jitter = HEAD_TURN_OPTIONS.profile_depths, HEAD_TURN_OPTIONS.max_profile_jitter
    # Built from scalars, because a CUDA graph cannot record a copy from the host.
    depths = torch.stack([y.new_full((len(y),), depth) for depth in mean_depths], dim=1)
    depths = depths + sample_uniform(-max_jitter, max_jitter, *depths.shape, like=y)
    points = torch.stack([torch.zeros_like(y), y], dim=-1)
    return functional.grid_sample(
        depths[:, None, :, None], points, padding_mode="border", align_corners=True
    )[:, 0]
