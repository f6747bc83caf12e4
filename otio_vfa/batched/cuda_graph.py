"""Replay of a tensor function as a CUDA graph, which launches its many small kernels in one call."""

from collections.abc import Callable

import torch
from torch import Tensor


class GraphedFunction:
    """Calls `function` on `device`: as a graph on CUDA, and directly on any other device.

    Every replay has `batch_size` rows, so a row's result does not depend on the size of its batch.

    Args:
        function: Maps each row of a batch independently, and neither reads nor writes host memory.
        device: The device of the tensors that `function` uses.
        batch_size: Maximum number of rows in a call.
        pause_threads: Returns when no other thread uses CUDA, which could invalidate a capture.
    """

    def __init__(
        self,
        function: Callable[[Tensor], Tensor],
        device: torch.device,
        batch_size: int,
        pause_threads: Callable[[], object],
    ) -> None:
        self._function, self._device, self._pause_threads = function, device, pause_threads
        self._graph: torch.cuda.CUDAGraph | None = None
        self._batch_size = batch_size

    def __call__(self, inputs: Tensor) -> Tensor:
        """Return `function(inputs)`. The next call may overwrite the result."""
        if self._device.type != "cuda":
            return self._function(inputs.to(self._device))
        self._graph = self._graph or self._capture_graph(inputs[0])
        self._inputs[: len(inputs)].copy_(inputs)
        self._graph.replay()
        return self._outputs[: len(inputs)]

    def _capture_graph(self, example_row: Tensor) -> torch.cuda.CUDAGraph:
        self._pause_threads()
        self._inputs = torch.stack([example_row.to(self._device)] * self._batch_size)
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(self._device)
        stream.wait_stream(torch.cuda.current_stream(self._device))
        # TF32 has 10 bits of mantissa, which is too few for sub-pixel landmarks.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            with torch.cuda.stream(stream):
                self._function(self._inputs)  # cuDNN cannot select its algorithms during a capture
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                self._outputs = self._function(self._inputs)
        return graph
