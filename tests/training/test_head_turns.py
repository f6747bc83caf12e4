"""Synthetic head turns, over random heads."""

import math

import torch
from hypothesis import given
from hypothesis import strategies as st

from otio_vfa.training.head_turns import HEAD_TURN_OPTIONS, rotate_grid

MOUTH_HALF_WIDTH = 0.4
COLUMN_X = torch.linspace(-1, 1, 401)
GRID = torch.stack(torch.meshgrid(COLUMN_X, torch.linspace(-1, 1, 9), indexing="xy"), dim=-1)[None]
seeds = st.integers(0, 2**32 - 1)
directions = st.sampled_from([-1, 1])


def rotate_random_head(seed, yaw_degrees):
    """Return the (rows, columns) source x and background mask of `GRID`."""
    torch.manual_seed(seed)
    source_points, background_mask = rotate_grid(GRID, torch.tensor([math.radians(yaw_degrees)]))
    assert source_points.isfinite().all()
    return source_points[0, ..., 0], background_mask[0]


@given(seeds)
def test_a_yaw_of_zero_is_the_identity_even_beside_a_turned_window(seed):
    torch.manual_seed(seed)
    source_points, background_mask = rotate_grid(GRID.repeat(2, 1, 1, 1), torch.tensor([0.0, 1.0]))
    assert torch.equal(source_points[0], GRID[0])
    assert not background_mask[0].any()


@given(seeds, directions, st.floats(20, HEAD_TURN_OPTIONS.max_yaw_degrees))
def test_a_turn_narrows_the_mouth_by_about_the_cosine_of_the_yaw(seed, direction, yaw_degrees):
    source_x, background_mask = rotate_random_head(seed, direction * yaw_degrees)
    is_mouth = (source_x.abs() <= MOUTH_HALF_WIDTH) & (background_mask == 0)
    relative_widths = is_mouth.sum(1) / (COLUMN_X.abs() <= MOUTH_HALF_WIDTH).sum()
    assert (relative_widths < 1).all()
    # Once the far corner is behind the silhouette, the silhouette makes the mouth slightly wider.
    assert ((relative_widths - math.cos(math.radians(yaw_degrees))).abs() < 0.08).all()


@given(seeds, directions, st.floats(0, HEAD_TURN_OPTIONS.max_yaw_degrees))
def test_a_turn_masks_only_the_far_side(seed, direction, yaw_degrees):
    _, background_mask = rotate_random_head(seed, direction * yaw_degrees)
    assert not background_mask[:, direction * COLUMN_X < -0.5].any()
    assert (direction * background_mask.diff(dim=1) >= 0).all()
    if yaw_degrees >= 45:
        assert (background_mask[:, direction * COLUMN_X > 0.9] == 1).all()
