"""A decoded video frame that is read through small affine crops, and never converted in full.

Display coordinates are pixels of the frame after rotation, mirroring and aspect correction.
A crop transform is an affine matrix (2, 3) from the unit square to display coordinates.
"""

import math
from abc import ABC, abstractmethod
from copy import copy
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Self

import av
import cv2
import numpy as np

# The 8-bit display level of each 16-bit linear level, at a gamma of 2.2.
_DISPLAY_LEVELS = np.rint(255 * np.linspace(0, 1, 2**16) ** (1 / 2.2)).astype(np.uint8)

MAX_SUPERSAMPLING_FACTOR = 4
LUMA_BORDER_LEVEL, CHROMA_BORDER_LEVEL = 16, 128  # black, outside the frame
_SEMI_PLANAR_FORMATS = ("nv12", "p010le", "p016le")  # the output of hardware decoders


class BaseFrame(ABC):
    """One video frame in display coordinates, in host memory or on a device.

    Attributes:
        width: Display width in pixels.
        height: Display height in pixels.
        display_to_unit: (2, 3) from display coordinates to the stored image's unit square.
        magnification: Factor by which `scale_coordinates` has scaled the display coordinates.
    """

    def __init__(
        self, width: float, height: float, display_to_unit: np.ndarray, magnification: float = 1.0
    ) -> None:
        self.width, self.height = width, height
        self.display_to_unit, self.magnification = display_to_unit, magnification

    @abstractmethod
    def crop_luma(self, crop_transform: np.ndarray, size: int) -> np.ndarray:
        """Return the uint8 luma (size, size) of the region `crop_transform`."""

    @abstractmethod
    def crop_rgb(self, crop_transform: np.ndarray, size: int) -> np.ndarray:
        """Return the uint8 RGB image (size, size, 3) of the region `crop_transform`; `size` is even."""

    @property
    def full_frame_transform(self) -> np.ndarray:
        """The crop transform of the full frame, which does not preserve the aspect ratio."""
        return np.array([[self.width, 0, 0], [0, self.height, 0]])

    def _get_supersampling_factor(self, crop_transform: np.ndarray, size: int) -> int:
        """Return the samples per crop pixel and axis that keep sensor noise from aliasing."""
        side = math.hypot(crop_transform[0, 0], crop_transform[1, 0]) / self.magnification
        return int(min(max(side / size + 0.7, 1), MAX_SUPERSAMPLING_FACTOR))


class Frame(BaseFrame):
    """A frame that OpenCV crops in host memory.

    Args:
        decoded: The frame as it is stored.
        pixel_aspect: Width of a stored pixel divided by its height.
        orientation: (2, 2) result of `get_orientation` for the stream.

    Attributes:
        decoded: The stored frame, converted to planar YUV unless it `is_semi_planar`.
        is_semi_planar: Whether `decoded` has interleaved chroma. It may then be in GPU memory.
        bit_depth: Bits per sample of `planes`.
    """

    def __init__(
        self, decoded: av.VideoFrame, pixel_aspect: Fraction, orientation: np.ndarray
    ) -> None:
        stored_size = decoded.width * float(pixel_aspect), decoded.height
        super().__init__(*_compute_geometry(stored_size, tuple(orientation.ravel().tolist())))
        self.is_semi_planar = (decoded.sw_format or decoded.format).name in _SEMI_PLANAR_FORMATS
        self.decoded = decoded if self.is_semi_planar else _convert_to_planar(decoded)
        self.bit_depth = 8 if self.is_semi_planar else self.decoded.format.components[0].bits

    @cached_property
    def planes(self) -> list[np.ndarray]:
        """The Y, U and V arrays (height, width). A hardware frame is downloaded on first use."""
        planar = self.decoded.reformat(format="yuv420p") if self.is_semi_planar else self.decoded
        return [self._wrap_plane(plane) for plane in planar.planes[:3]]

    def crop_luma(self, crop_transform: np.ndarray, size: int) -> np.ndarray:
        """See `BaseFrame.crop_luma`."""
        supersampling_factor = self._get_supersampling_factor(crop_transform, size)
        supersampled = self._warp_plane(0, crop_transform, size * supersampling_factor)
        return cv2.resize(supersampled, (size, size), interpolation=cv2.INTER_AREA)

    def crop_rgb(self, crop_transform: np.ndarray, size: int) -> np.ndarray:
        """See `BaseFrame.crop_rgb`."""
        luma = self._warp_plane(0, crop_transform, size)
        chroma = (self._warp_plane(index, crop_transform, size // 2) for index in (1, 2))
        i420 = np.concatenate([plane.ravel() for plane in (luma, *chroma)]).reshape(-1, size)
        return cv2.cvtColor(i420, cv2.COLOR_YUV2RGB_I420)

    def resize_to_i420(self, width: int, height: int) -> np.ndarray:
        """Return the frame as uint8 I420 (height * 3 / 2, width); both are multiples of 4."""
        is_transposed = self.display_to_unit[0, 0] == 0
        x_stride, y_stride = (-1 if is_flipped else 1 for is_flipped in self.display_to_unit[:, 2])
        planes = []
        for plane, subsampling in zip(self.planes, (1, 2, 2), strict=True):
            size = (width // subsampling, height // subsampling)[:: -1 if is_transposed else 1]
            while plane.shape[1] >= 2 * size[0]:  # area averaging is fastest at a factor of 2
                plane = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            resized = np.right_shift(cv2.resize(plane, size), self.bit_depth - 8)
            flipped = resized[::y_stride, ::x_stride]
            planes.append((flipped.T if is_transposed else flipped).ravel())
        return np.concatenate(planes).astype(np.uint8, copy=False).reshape(-1, width)

    def scale_coordinates(self, width: float) -> Self:
        """Return a frame that shares these pixels, with display coordinates `width` pixels wide."""
        frame, scale = copy(self), width / self.width
        frame.width, frame.height = width, self.height * scale
        frame.magnification *= scale
        frame.display_to_unit = self.display_to_unit / [scale, scale, 1]
        return frame

    def _wrap_plane(self, plane: av.video.plane.VideoPlane) -> np.ndarray:
        """Return `plane` as an array (height, width), without copying it."""
        buffer = np.frombuffer(memoryview(plane), np.uint8 if self.bit_depth == 8 else np.uint16)
        return buffer.reshape(plane.height, -1)[:, : plane.width]

    def _warp_plane(self, plane_index: int, crop_transform: np.ndarray, size: int) -> np.ndarray:
        plane, extra_bits = self.planes[plane_index], self.bit_depth - 8
        to_plane = self.display_to_unit * [[plane.shape[1]], [plane.shape[0]]]
        linear = to_plane[:, :2] @ crop_transform[:, :2] / size
        corner = to_plane[:, :2] @ crop_transform[:, 2] + to_plane[:, 2]
        # OpenCV's coordinates are relative to pixel centres, and a crop transform's to pixel corners.
        translation = corner + linear.sum(axis=1) / 2 - 0.5
        crop = cv2.warpAffine(
            plane,
            np.column_stack([linear, translation]),
            (size, size),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderValue=(CHROMA_BORDER_LEVEL if plane_index else LUMA_BORDER_LEVEL) << extra_bits,
        )
        return np.right_shift(crop, extra_bits).astype(np.uint8) if extra_bits else crop


@lru_cache(maxsize=64)
def _compute_geometry(
    stored_size: tuple[float, float], orientation_values: tuple[float, ...]
) -> tuple[float, float, np.ndarray]:
    """Return the display width and height, and the read-only `display_to_unit`."""
    size, orientation = np.array(stored_size), np.reshape(orientation_values, (2, 2))
    width, height = (size @ np.abs(orientation)).tolist()
    # A reversed axis starts at 1.
    display_to_unit = np.column_stack([orientation / size[:, None], orientation.sum(axis=1) < 0])
    display_to_unit.setflags(write=False)
    return width, height, display_to_unit


def _convert_to_planar(decoded: av.VideoFrame) -> av.VideoFrame:
    pixel_format = decoded.format.name
    if pixel_format.endswith(("f16le", "f32le")):
        decoded = _apply_display_curve(decoded)
    if not pixel_format.startswith("yuv") or pixel_format.endswith("be"):
        return decoded.reformat(format="yuv444p")
    return decoded


def _apply_display_curve(decoded: av.VideoFrame) -> av.VideoFrame:
    """Floating-point images, such as EXR, hold linear light, in which a face is nearly black."""
    levels = _DISPLAY_LEVELS[decoded.to_ndarray(format="rgb48le").astype(np.uint16, copy=False)]
    return av.VideoFrame.from_ndarray(levels, "rgb24")


def get_orientation(decoded: av.VideoFrame) -> np.ndarray:
    """Return the signed permutation matrix (2, 2) from display axes to the axes of `decoded`."""
    display_matrix = decoded.side_data.get("DISPLAYMATRIX")
    if display_matrix is None:
        return np.eye(2)
    linear = np.frombuffer(bytes(display_matrix), np.int32).reshape(3, 3)[:2, :2].astype(float)
    is_transposed = abs(linear[0, 1]) > abs(linear[0, 0])
    return np.where(linear < 0, -1, 1) * (1 - np.eye(2) if is_transposed else np.eye(2))


def make_square_transform(
    centre: np.ndarray | tuple[float, float], side: float, angle_radians: float = 0.0
) -> np.ndarray:
    """Return the crop transform of a square of `side` pixels, rotated clockwise about `centre`."""
    cos, sin = side * math.cos(angle_radians), side * math.sin(angle_radians)
    x, y = float(centre[0]), float(centre[1])  # NumPy's scalars are several times slower
    return np.array([[cos, -sin, x - (cos - sin) / 2], [sin, cos, y - (sin + cos) / 2]])
