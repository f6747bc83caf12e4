"""Frames in device memory, whose crops are computed in batches across the tasks of a scheduler."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache, partial
from itertools import batched, islice
from typing import Any
from weakref import WeakSet, finalize

import numpy as np
import torch
from torch import Tensor

from otio_vfa.batched.cuda_graph import GraphedFunction
from otio_vfa.batched.frame_buffer import FrameBuffer, StagedPlanes, stage_planes
from otio_vfa.batched.options import BatchOptions
from otio_vfa.batched.sampling import (
    CropRequest,
    describe_regions,
    sample_interleaved_rgb,
    sample_luma,
)
from otio_vfa.batched.scheduler import BatchScheduler
from otio_vfa.media.frame import BaseFrame, Frame

type Sampler = Callable[[Tensor, Tensor, int], Tensor]


class DeviceFrames:
    """Transfers frames to `device`, and crops them there. Only tasks of `scheduler` may use it."""

    def __init__(self, device: torch.device, options: BatchOptions) -> None:
        self.device, self.options = device, options
        self.scheduler, self.buffer = BatchScheduler(), FrameBuffer(device)
        self._decoder_threads = ThreadPoolExecutor(
            options.range_count, "decoder", initializer=self.bind_thread
        )
        self._decoder_jobs: WeakSet[Future[Any]] = WeakSet()
        self.get_crop_function = cache(partial(BatchedCrop, self, options.range_count))

    def bind_thread(self) -> None:
        """Make torch's CUDA context current in the calling thread, where FFmpeg looks for it."""
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
            torch.cuda.current_stream().synchronize()

    def transfer_frames(self, frames: Iterator[Frame]) -> Iterator["DeviceFrame"]:
        """Yield a copy of each of `frames` on the device. `frames` is iterated in other threads."""
        job = self._submit_decoder_job(frames)
        while staged_frames := self.scheduler.wait_for(job):
            job = self._submit_decoder_job(frames)
            for frame, planes in staged_frames:
                yield DeviceFrame(self, frame, planes)

    def make_graphed_function(
        self, function: Callable[[Tensor], Tensor], batch_size: int
    ) -> GraphedFunction:
        return GraphedFunction(function, self.device, batch_size, self.wait_for_decoders)

    def wait_for_decoders(self) -> None:
        wait(list(self._decoder_jobs))

    def _submit_decoder_job(
        self, frames: Iterator[Frame]
    ) -> Future[list[tuple[Frame, StagedPlanes]]]:
        def stage_frames() -> list[tuple[Frame, StagedPlanes]]:
            next_frames = islice(frames, self.options.prefetch_frames)
            return [(frame, stage_planes(frame, self.device)) for frame in next_frames]

        job = self._decoder_threads.submit(stage_frames)
        self._decoder_jobs.add(job)
        return job


class BatchedCrop:
    """A batch function that crops with `sampler` at `size`, and passes the crops to any `network`."""

    def __init__(
        self,
        frames: DeviceFrames,
        batch_size: int,
        sampler: Sampler,
        size: int,
        network: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        self._frames, self._batch_size = frames, batch_size
        self._sampler, self._size = sampler, size
        self._network = frames.make_graphed_function(network, batch_size) if network else None
        self._buffer_size = 0

    def __call__(self, requests: list[CropRequest]) -> list[np.ndarray]:
        buffer = self._frames.buffer.tensor
        if len(buffer) != self._buffer_size:  # a graph holds the address of the buffer
            self._sample = self._frames.make_graphed_function(
                lambda regions: self._sampler(buffer, regions, self._size), self._batch_size
            )
            self._buffer_size = len(buffer)
        results: list[np.ndarray] = []
        for batch in batched(requests, self._batch_size):
            crops = self._sample(describe_regions(batch))
            results.extend((self._network(crops) if self._network else crops).cpu().numpy())
        return results


class DeviceFrame(BaseFrame):
    """A copy of `frame` in the buffer of `frames`. A crop suspends the task until its batch runs."""

    def __init__(self, frames: DeviceFrames, frame: Frame, planes: StagedPlanes) -> None:
        super().__init__(frame.width, frame.height, frame.display_to_unit, frame.magnification)
        offset = frames.buffer.store_planes(planes)
        finalize(self, frames.buffer.release_block, offset)
        self._frames = frames
        self._plane_layouts = planes.plane_layouts.copy()
        self._plane_layouts[:, 0] += offset

    def crop_luma(self, crop_transform: np.ndarray, size: int) -> np.ndarray:
        """See `BaseFrame.crop_luma`."""
        function = self._frames.get_crop_function(sample_luma, size)
        factor = self._get_supersampling_factor(crop_transform, size)
        return self.request_crop(function, crop_transform, factor)

    def crop_rgb(self, crop_transform: np.ndarray, size: int) -> np.ndarray:
        """See `BaseFrame.crop_rgb`."""
        function = self._frames.get_crop_function(sample_interleaved_rgb, size)
        return self.request_crop(function, crop_transform)

    def request_crop(
        self, function: BatchedCrop, crop_transform: np.ndarray, supersampling_factor: int = 1
    ) -> np.ndarray:
        """Return the result of `function` for the region `crop_transform`."""
        request = CropRequest(
            self._plane_layouts, self.display_to_unit, crop_transform, supersampling_factor
        )
        return self._frames.scheduler.request(function, request)
