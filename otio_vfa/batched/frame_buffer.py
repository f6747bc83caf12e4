"""One device buffer for the 8-bit planes of all frames, so that one kernel can read any of them."""

from collections import defaultdict, deque
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from otio_vfa.media.frame import Frame

_GROWTH_FACTOR = 2


class StagedPlanes(NamedTuple):
    """The pixels of a frame, ready for an asynchronous copy to the device.

    Attributes:
        tensors: uint8 tensors, to be stored consecutively.
        plane_layouts: (3, 5) as in `sampling`, with offsets from the start of the first tensor.
    """

    tensors: list[Tensor]
    plane_layouts: np.ndarray


def stage_planes(frame: Frame, device: torch.device) -> StagedPlanes:
    """Return the pixels of `frame`. Those from a hardware decoder stay in GPU memory."""
    if frame.is_semi_planar:
        return _wrap_semi_planar(frame)
    byte_count = sum(plane.size for plane in frame.planes)
    staging = torch.empty(byte_count, dtype=torch.uint8, pin_memory=device.type == "cuda")
    layouts, offset = [], 0
    for plane in frame.planes:
        target = staging.numpy()[offset : offset + plane.size].reshape(plane.shape)
        if frame.bit_depth == 8:
            target[:] = plane
        else:
            np.right_shift(plane, frame.bit_depth - 8, out=target, casting="unsafe")
        height, width = plane.shape
        layouts.append((offset, 1, width, width, height))
        offset += plane.size
    return StagedPlanes([staging], np.array(layouts))


def _wrap_semi_planar(frame: Frame) -> StagedPlanes:
    # PyAV rejects the stream that torch would pass to `__dlpack__`. Both use the default stream.
    luma, chroma = (
        _get_high_bytes(torch.from_dlpack(plane.__dlpack__())) for plane in frame.decoded.planes
    )
    (height, width), (chroma_height, chroma_width, _) = luma.shape, chroma.shape
    chroma_layout = 2, 2 * chroma_width, chroma_width, chroma_height
    layouts = [
        (0, 1, width, width, height),
        (width * height, *chroma_layout),
        (width * height + 1, *chroma_layout),
    ]
    return StagedPlanes([luma, chroma], np.array(layouts))


def _get_high_bytes(samples: Tensor) -> Tensor:
    return samples if samples.dtype == torch.uint8 else samples.view(torch.uint8)[..., 1::2]


class FrameBuffer:
    """A growing buffer on `device`, in which a released block is reused by a frame of equal size.

    Attributes:
        tensor: The uint8 storage. It is replaced when it grows, and offsets stay valid.
    """

    def __init__(self, device: torch.device) -> None:
        self.tensor = torch.empty(0, dtype=torch.uint8, device=device)
        self._free_offsets: dict[int, list[int]] = defaultdict(list)  # by block size
        self._block_sizes: dict[int, int] = {}  # of the blocks in use, by offset
        self._released_offsets: deque[int] = deque()
        # Creating a view takes longer than launching the copy into it.
        self._views: dict[tuple[int, tuple[torch.Size, ...]], list[Tensor]] = {}
        self._end_offset = 0

    def store_planes(self, planes: StagedPlanes) -> int:
        """Copy `planes` to a new block, and return its offset."""
        shapes = tuple(tensor.shape for tensor in planes.tensors)
        sizes = [shape.numel() for shape in shapes]
        offset = self._allocate_block(sum(sizes))
        if (offset, shapes) not in self._views:
            parts = self.tensor[offset : offset + sum(sizes)].split(sizes)
            self._views[offset, shapes] = list(map(Tensor.view, parts, shapes))
        for view, tensor in zip(self._views[offset, shapes], planes.tensors, strict=True):
            view.copy_(tensor, non_blocking=True)
        return offset

    def release_block(self, offset: int) -> None:
        """Allow the block at `offset` to be reused. The garbage collector may call this at any time."""
        self._released_offsets.append(offset)

    def _allocate_block(self, size: int) -> int:
        while self._released_offsets:
            offset = self._released_offsets.popleft()
            self._free_offsets[self._block_sizes.pop(offset)].append(offset)
        if not self._block_sizes:  # the blocks of earlier frame sizes would otherwise accumulate
            self._free_offsets.clear()
            self._views.clear()
            self._end_offset = 0
        if self._free_offsets[size]:
            offset = self._free_offsets[size].pop()
        else:
            offset = self._end_offset
            if offset + size > len(self.tensor):
                grown = self.tensor.new_empty(_GROWTH_FACTOR * (offset + size))
                grown[:offset] = self.tensor[:offset]
                self.tensor = grown
                self._views.clear()
            self._end_offset += size
        self._block_sizes[offset] = size
        return offset
