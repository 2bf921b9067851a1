"""Value scales and channel layouts of pixel arrays."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Box = tuple[slice, slice]


def full_scale(dtype: DTypeLike) -> float:
    """Return the value of white in this type."""
    return float(np.iinfo(dtype).max) if np.issubdtype(dtype, np.integer) else 1.0


def to_unit(pixels: Array) -> NDArray[np.float32]:
    """Return float32 pixels with full scale at 1."""
    return pixels.astype(np.float32) / np.float32(full_scale(pixels.dtype))


def cast(values: Array, dtype: DTypeLike) -> Array:
    """Convert to `dtype` at the same scale, rounding and saturating for integers."""
    if not np.issubdtype(dtype, np.integer):
        return values.astype(dtype)
    limits = np.iinfo(dtype)
    exact = values.astype(np.float64) if limits.bits > 16 else values
    return np.asarray(np.rint(exact).clip(limits.min, limits.max), dtype)


def thin(pixels: Array, count: int = 40_000) -> Array:
    """Return a regular sample of about `count` pixels, as a view."""
    step = max(1, round((pixels.shape[0] * pixels.shape[1] / count) ** 0.5)) | 1
    return pixels[::step, ::step]


def centre_crop(pixels: Array, side: int) -> Array:
    top, left = (max(0, length - side) // 2 for length in pixels.shape[:2])
    return pixels[top : top + side, left : left + side]


def is_grey(pixels: Array) -> bool:
    """Tell whether all channels of (H, W, C) are equal."""
    return all(
        np.array_equal(part[..., 0], part[..., channel], equal_nan=part.dtype.kind == "f")
        for part in (thin(pixels), pixels)
        for channel in range(1, pixels.shape[2])
    )


def describe_size(pixels: Array) -> str:
    return f"{pixels.shape[1]}×{pixels.shape[0]}"
