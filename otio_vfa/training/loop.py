"""The optimization loop of both networks, with checkpoints and resumption."""

import copy
import logging
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.swa_utils import get_ema_multi_avg_fn

from otio_vfa.core.atomic import write_atomically
from otio_vfa.core.errors import InputError
from otio_vfa.core.progress import ProgressCallback, ignore_progress
from otio_vfa.training.muon import Muon
from otio_vfa.training.schedules import Schedule

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OptimizationOptions:
    """Tunables that all schedules have in common.

    Attributes:
        checkpoint_interval_seconds: Elapsed time between checkpoints.
        min_muon_dimension: Muon optimizes only matrices with at least this many rows and columns.
        ema_time_constants: Length of a run, in time constants of the weights' moving average.
        max_gradient_norm: The gradient is clipped to this norm.
    """

    checkpoint_interval_seconds: float = 60
    min_muon_dimension: int = 16
    ema_time_constants: float = 12
    max_gradient_norm: float = 2.0


_OPTIONS = OptimizationOptions()


class Task(nn.Module):
    """A network with its training data. Calling it returns the loss on a new batch.

    On a GPU the call is captured in a CUDA graph, so it must not branch on a tensor's value.
    """

    network: nn.Module

    def finish_step(self, step: int) -> None:
        """Run after each `step`, outside the CUDA graph. Modify tensors only in place."""


def optimize_task(
    task: Task,
    schedule: Schedule,
    checkpoint_path: Path,
    progress: ProgressCallback = ignore_progress,
) -> None:
    """Train `task.network` by `schedule`, and load the moving average of its weights into it.

    Training resumes from `checkpoint_path` if that exists, and deletes it on completion.

    Raises:
        InputError: The checkpoint is from a run with other data or settings.
    """
    network = task.network
    device = next(network.parameters()).device
    if device.type == "cuda":
        torch.cuda.set_device(device)  # a graph is captured on the current device
        torch.backends.cudnn.benchmark = True  # every batch has the same shape
        torch.set_float32_matmul_precision("high")
    ema_network = copy.deepcopy(network).requires_grad_(False)
    state = nn.ModuleDict({"task": task.train(), "averaged": ema_network})
    learning_rate = torch.zeros((), device=device)
    optimizers = _create_optimizers(network, schedule, learning_rate)
    update_ema = get_ema_multi_avg_fn(1 - min(_OPTIONS.ema_time_constants / schedule.steps, 1))
    ema_tensors, current_tensors = (
        [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]
        for module in (ema_network, network)
    )

    def run_eager_step() -> Tensor:
        network.zero_grad()
        loss = task()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), _OPTIONS.max_gradient_norm)
        for optimizer in optimizers:
            optimizer.step()
        update_ema(ema_tensors, current_tensors, None)
        return loss.detach()

    start_step = 0
    if checkpoint_path.exists():
        start_step = _load_checkpoint(checkpoint_path, state, optimizers, schedule)
    for group in (group for optimizer in optimizers for group in optimizer.param_groups):
        group["lr"] = learning_rate
    run_step = _record_cuda_graph(run_eager_step) if device.type == "cuda" else run_eager_step
    last_save_time = time.monotonic()
    for step in range(start_step, schedule.steps):
        torch.manual_seed(schedule.seed * 10**7 + step)  # a resumed run samples the same batches
        learning_rate.fill_(schedule.compute_learning_rate(step))
        loss = run_step()
        task.finish_step(step)
        unsaved_seconds = time.monotonic() - last_save_time
        if unsaved_seconds > _OPTIONS.checkpoint_interval_seconds or step == schedule.steps // 2:
            _save_checkpoint(checkpoint_path, state, optimizers, schedule, step + 1)
            last_save_time = time.monotonic()
            log.info("Step %d of %d on %s: loss %.3f", step, schedule.steps, device, loss.item())
        progress("Training", step + 1, schedule.steps)
    network.load_state_dict(ema_network.state_dict())
    network.eval()
    checkpoint_path.unlink(missing_ok=True)


def _create_optimizers(
    network: nn.Module, schedule: Schedule, learning_rate: Tensor
) -> list[Optimizer]:
    muon_weights: list[Tensor] = []
    adam_weights: list[Tensor] = []
    for weight in network.parameters():
        # Muon is for dense matrices, which excludes depthwise kernels and bias tables.
        uses_muon = (
            schedule.uses_muon
            and min(weight.shape[0], weight[0].numel()) >= _OPTIONS.min_muon_dimension
        )
        (muon_weights if uses_muon else adam_weights).append(weight)
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in adam_weights if weight.dim() > 1]},
        {"params": [weight for weight in adam_weights if weight.dim() <= 1], "weight_decay": 0},
    ]
    adam = torch.optim.AdamW(
        groups,
        lr=learning_rate,
        betas=(0.9, 0.98),
        weight_decay=schedule.weight_decay,
        fused=True,
        capturable=learning_rate.is_cuda,
    )
    if not muon_weights:
        return [adam]
    return [adam, Muon(muon_weights, learning_rate, schedule.weight_decay)]


def _record_cuda_graph(run_step: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """Return `run_step` as a CUDA graph: kernel launches dominate the cost of small networks."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):  # warm-up, so that the libraries allocate; the learning rate is still 0
            run_step()
    with torch.cuda.graph(graph, stream=stream):
        loss = run_step()

    def run_graph() -> Tensor:
        graph.replay()
        return loss

    return run_graph


def _save_checkpoint(
    path: Path, state: nn.Module, optimizers: list[Optimizer], schedule: Schedule, step: int
) -> None:
    tensors = dict(state.state_dict())
    for optimizer_index, optimizer in enumerate(optimizers):
        for weight_index, moments in optimizer.state_dict()["state"].items():
            prefix = f"optimiser.{optimizer_index}.{weight_index}"
            tensors |= {f"{prefix}.{name}": moment for name, moment in moments.items()}
    tensors = {name: tensor.contiguous() for name, tensor in tensors.items()}
    with write_atomically(path) as temporary_path:
        header = {"step": str(step), "plan": repr(schedule)}
        temporary_path.write_bytes(safetensors.torch.save(tensors, header))


def _load_checkpoint(
    path: Path, state: nn.Module, optimizers: list[Optimizer], schedule: Schedule
) -> int:
    """Restore `state` and `optimizers` from `path`, and return the index of the next step."""
    mismatch_error = InputError(
        f"{path} is the checkpoint of a run with other data or settings. "
        "Repeat that run's command to resume it, or delete the file to start again."
    )
    try:
        with safetensors.safe_open(path, "pt") as checkpoint:
            header = checkpoint.metadata()
        # Not memory-mapped: the optimizers retain these, and Windows cannot replace a mapped file.
        tensors = safetensors.torch.load(path.read_bytes())
        optimizer_states: dict[int, dict[int, dict[str, Tensor]]] = defaultdict(dict)
        for key in [key for key in tensors if key.startswith("optimiser.")]:
            _, optimizer_index, weight_index, name = key.split(".")
            moments = optimizer_states[int(optimizer_index)].setdefault(int(weight_index), {})
            moments[name] = tensors.pop(key)
        state.load_state_dict(tensors)
    except (safetensors.SafetensorError, RuntimeError, ValueError) as error:
        raise mismatch_error from error
    if header["plan"] != repr(schedule):
        raise mismatch_error
    for index, optimizer in enumerate(optimizers):
        optimizer.load_state_dict(optimizer.state_dict() | {"state": optimizer_states[index]})
    log.info("Resuming from step %s", header["step"])
    return int(header["step"])
