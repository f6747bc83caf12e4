"""Augmentation of mouth crops: pose, lighting, blur, occlusion and time masking."""

import torch
from torch import Tensor
from torch.nn import functional

from otio_vfa.training.head_turns import rotate_grid
from otio_vfa.training.sampling import sample_bernoulli, sample_uniform


def augment_crops(crops: Tensor, input_size: int, yaw_radians: Tensor) -> Tensor:
    """Apply `augment_pose`, then vary the appearance. Pixel values stay in about 0 to 1."""
    batch_size = len(crops)
    images = augment_pose(crops, input_size, yaw_radians)

    def sample_value(low: float, high: float) -> Tensor:
        return sample_uniform(low, high, batch_size, 1, 1, 1, like=crops)

    def sample_mask(probability: float) -> Tensor:
        return sample_bernoulli(probability, batch_size, 1, 1, 1, like=crops)

    images = images.clamp(min=1e-3) ** sample_value(-0.5, 0.5).exp()
    blurred_images = functional.interpolate(
        functional.avg_pool2d(images, input_size // 16), input_size, mode="bilinear"
    )
    images = images.lerp(blurred_images, sample_mask(0.4) * sample_value(0, 1))
    # Compression and noise reduction both leave part of the previous frame in the next.
    previous_images = torch.cat([images[:, :1], images[:, :-1]], dim=1)
    images = images.lerp(previous_images, sample_mask(0.2) * sample_value(0, 0.3))
    shading = sample_uniform(-0.35, 0.35, batch_size, 1, 4, 4, like=crops)
    images = images * functional.interpolate(shading, input_size, mode="bicubic").exp()
    # Adding another window's mean face changes the appearance and preserves the motion.
    other_mean_faces = images.mean(1, keepdim=True).roll(1, 0)
    images = images + sample_mask(0.5) * sample_value(0, 0.6) * other_mean_faces
    images = images + sample_mask(0.4) * sample_value(0, 0.2) ** 2 * torch.randn_like(images)
    axis = torch.linspace(0, 1, input_size, device=crops.device)
    column_mask = ((axis - sample_value(0, 1)).abs() < sample_value(0.05, 0.2)) & sample_mask(0.4)
    row_mask = (axis[:, None] - sample_value(0, 1)).abs() < sample_value(0.05, 0.2)
    return torch.where(column_mask & row_mask, images.mean((1, 2, 3), keepdim=True), images)


def augment_geometry(geometry: Tensor, yaw_radians: Tensor) -> Tensor:
    """Return `geometry` (batch, frames, features) with random scale, noise and dropout.

    Some windows are zeroed, so that the pixels must suffice alone. Landmarks are unreliable on a
    turned head, so the dropout probability grows with `yaw_radians` (batch,).
    """
    batch_size, _, feature_count = geometry.shape
    scale = sample_uniform(-0.3, 0.3, batch_size, 1, 1, like=geometry).exp()
    scale = scale * sample_uniform(0.85, 1.15, batch_size, 1, feature_count, like=geometry)
    noise = sample_uniform(0, 0.15, batch_size, 1, 1, like=geometry) * torch.randn_like(geometry)
    keep_mask = sample_uniform(0, 1, batch_size, like=geometry) < 0.8 * yaw_radians.cos()
    return (geometry * scale + noise) * keep_mask[:, None, None]


def augment_motion(images: Tensor, geometry: Tensor) -> tuple[Tensor, Tensor]:
    """Add the head motion and changes of expression that studio recordings lack.

    `images` is (batch, frames, rows, columns) and `geometry` is (batch, frames, features).
    """
    batch_size, frame_count, feature_count = geometry.shape

    def interpolate_knots(knots: Tensor) -> Tensor:
        """Resample (batch, knots, channels) to (batch, frames, channels)."""
        return functional.interpolate(knots.mT, frame_count, mode="linear").mT

    def sample_smooth_noise(channel_count: int, knot_spacing: int) -> Tensor:
        knot_count = frame_count // knot_spacing
        knots = torch.randn(batch_size, knot_count, channel_count, device=images.device)
        return interpolate_knots(knots) * sample_uniform(0, 1, batch_size, 1, 1, like=images)

    def compute_expressions(frames: Tensor) -> Tensor:
        """Return another window's motion, subsampled until it is too slow to be speech."""
        knots = frames[:, :: frame_count // 4].flatten(2).roll(1, 0)
        motion = interpolate_knots(knots - knots.mean(1, keepdim=True))
        return (motion * expression_gain).reshape(frames.shape)

    expression_gain = sample_uniform(0, 0.9, batch_size, 1, 1, like=images)
    shifts = 0.7 * sample_smooth_noise(2, 6) + 0.4 * sample_smooth_noise(2, 1)
    shift_y, shift_x = shifts[..., None, None].unbind(2)
    gradient_y, gradient_x = torch.gradient(images, dim=(2, 3))
    images = images + shift_y * gradient_y + shift_x * gradient_x + compute_expressions(images)
    angles = sample_smooth_noise(3, 4)
    tilts = angles @ torch.randn(batch_size, 3, feature_count, device=images.device)
    noise = sample_smooth_noise(feature_count, 3)
    return images, geometry + 0.3 * tilts + 0.3 * noise + compute_expressions(geometry)


def apply_time_mask(frame_indices: Tensor) -> Tensor:
    """Return `frame_indices` (batch, frames) with a short run frozen: the paper's time masking."""
    batch_size, frame_count = frame_indices.shape
    positions = torch.arange(frame_count, device=frame_indices.device)
    start = sample_uniform(0, frame_count, batch_size, 1, like=frame_indices).long()
    length = sample_uniform(0, 8, batch_size, 1, like=frame_indices)
    length = length * sample_bernoulli(0.5, batch_size, 1, like=frame_indices)
    is_frozen = (positions > start) & (positions <= start + length)
    return frame_indices.gather(1, torch.where(is_frozen, start, positions))


def augment_pose(crops: Tensor, input_size: int, yaw_radians: Tensor) -> Tensor:
    """Apply a random affine transform, mirroring and elastic warp, and a head turn.

    Args:
        crops: (batch, frames, side, side) uint8 stored crops.
        input_size: Side of the network's input, in pixels.
        yaw_radians: (batch,) angle of each window's synthetic head turn.

    Returns:
        (batch, frames, input_size, input_size) images in 0 to 1.
    """
    images = crops.float() / 255
    batch_size, frame_count, crop_size, _ = images.shape

    def sample_values(low: float, high: float, *shape: int) -> Tensor:
        return sample_uniform(low, high, batch_size, *shape, like=crops)

    def resize_to_input(values: Tensor) -> Tensor:
        return functional.interpolate(values, input_size, mode="bicubic")

    zoom = sample_values(-0.16, 0.16, 1, 1).exp() * input_size / crop_size
    linear = torch.eye(2, device=images.device) + sample_values(-0.12, 0.12, 2, 2)
    linear[:, :, 0] *= 1 - 2 * sample_bernoulli(0.5, batch_size, 1, like=images).float()
    affine = torch.cat([zoom * linear, sample_values(-0.1, 0.1, 2, 1)], dim=2)
    output_shape = [batch_size, frame_count, input_size, input_size]
    grid = functional.affine_grid(affine, output_shape, align_corners=False)
    grid, background_mask = rotate_grid(grid, yaw_radians)
    grid = grid + resize_to_input(sample_values(-0.05, 0.05, 2, 4, 4)).permute(0, 2, 3, 1)
    images = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
    background = sample_values(0, 1, 1, 1, 1) * resize_to_input(sample_values(0.5, 1, 1, 4, 4))
    return images.lerp(background, background_mask[:, None])
