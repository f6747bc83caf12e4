"""Muon (Jordan and others, 2024): momentum, with each matrix's update orthogonalized.

It converges in fewer steps than AdamW, which makes it feasible to train a lip model on a CPU.
`torch.optim.Muon` rejects convolution kernels, and computes in bfloat16, which most CPUs emulate.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
# Five iterations of this polynomial bring every singular value close to 1.
_NEWTON_SCHULZ_COEFFICIENTS = 3.4445, -4.775, 2.0315
_UPDATE_RMS = 0.2  # typical of AdamW, so that the two can use one learning rate


class Muon(torch.optim.Optimizer):
    """Optimizes `weights` of two or more dimensions. `lr` is a scalar tensor that may change."""

    def __init__(self, weights: Iterable[Tensor], lr: Tensor, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        # Matrices of one shape are batched, which avoids most kernel launches on a GPU.
        weights_by_shape = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                weights_by_shape[weight.shape].append(weight)
        for shape, weights in weights_by_shape.items():
            for weight in weights:
                if "momentum" not in self.state[weight]:
                    self.state[weight]["momentum"] = torch.zeros_like(weight)
            gradients = [weight.grad for weight in weights]
            momenta = [self.state[weight]["momentum"] for weight in weights]
            torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
            nesterov = torch.stack(gradients).lerp(torch.stack(momenta), _MOMENTUM).flatten(2)
            updates = (
                _normalize_singular_values(nesterov) * _UPDATE_RMS * max(nesterov.shape[1:]) ** 0.5
            )
            updates = updates.reshape(-1, *shape) + group["weight_decay"] * torch.stack(weights)
            torch._foreach_sub_(weights, (group["lr"] * updates).unbind())


def _normalize_singular_values(matrices: Tensor) -> Tensor:
    """Return `matrices` (batch, rows, columns) with their singular values near 1 (Newton-Schulz)."""
    if matrices.shape[1] > matrices.shape[2]:
        return _normalize_singular_values(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=a)
    return matrices
