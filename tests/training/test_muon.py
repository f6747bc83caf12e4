"""The batched Muon optimizer, against the published algorithm on one matrix at a time."""

import torch

from otio_vfa.training.muon import Muon

LEARNING_RATE, WEIGHT_DECAY, MOMENTUM = 0.01, 0.1, 0.95
SHAPES = [(16, 24), (24, 16), (16, 24), (16, 4, 3, 3), (24, 16), (16, 4, 3, 3), (20, 20)]


def apply_reference_step(weight, gradient, momentum):
    """Update `weight` and `momentum` in place."""
    momentum.copy_(MOMENTUM * momentum + (1 - MOMENTUM) * gradient)
    matrix = (MOMENTUM * momentum + (1 - MOMENTUM) * gradient).flatten(1)
    matrix = matrix / matrix.norm()
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (-4.775 * gram + 2.0315 * gram @ gram) @ matrix
    update = 0.2 * max(matrix.shape) ** 0.5 * matrix.view_as(weight)
    weight -= LEARNING_RATE * (update + WEIGHT_DECAY * weight)


def test_the_batched_step_equals_a_step_per_matrix():
    torch.manual_seed(0)
    weights = [torch.randn(shape, dtype=torch.float64) for shape in SHAPES]
    expected_weights = [weight.clone() for weight in weights]
    momenta = [torch.zeros_like(weight) for weight in weights]
    optimizer = Muon(weights, torch.tensor(LEARNING_RATE), WEIGHT_DECAY)
    for step in range(3):
        for index, weight in enumerate(weights):
            if index == step:  # a weight without a gradient is left out of its batch
                weight.grad = None
                continue
            # The scales differ, so normalizing a batch as a whole would change the result.
            weight.grad = 10.0**index * torch.randn_like(weight)
            apply_reference_step(expected_weights[index], weight.grad, momenta[index])
        optimizer.step()
        torch.testing.assert_close(weights, expected_weights, atol=1e-6, rtol=0)
