"""Bringing a guide to the target's grid and to the exposure that the networks expect."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from frl_cli.errors import ImageError
from frl_cli.imaging.arrays import Array, describe_size, full_scale, thin
from frl_cli.options import Fit

Guide = NDArray[np.uint8]
"""(H, W, 1 or 3)."""

_ROWS_AT_ONCE = 256


def prepare_guide(guide: Array, target: Array, fit: str | None) -> Guide:
    """Return `guide` (H, W, C) in 8 bits at the size of `target`, resampled with anti-aliasing."""
    box = _matching_box(guide, target, fit)
    exposed = _expose(guide[..., :3] if guide.shape[2] >= 3 else guide[..., :1])
    if guide.shape[:2] == target.shape[:2]:
        return exposed
    image = Image.fromarray(exposed if exposed.shape[2] == 3 else exposed[..., 0])
    resized = image.resize((target.shape[1], target.shape[0]), Image.Resampling.LANCZOS, box, 3.0)
    return np.atleast_3d(np.asarray(resized))


def _matching_box(
    guide: Array, target: Array, fit: str | None
) -> tuple[float, float, float, float]:
    """Return the part of the guide that shows what the target shows."""
    rows, columns = guide.shape[:2]
    zooms = rows / target.shape[0], columns / target.shape[1]
    if fit == Fit.CROP:
        top, left = (max(0.0, guide.shape[i] - target.shape[i] * min(zooms)) / 2 for i in range(2))
        return left, top, columns - left, rows - top
    # Each side of the smaller image may have been rounded by up to a pixel.
    rounding = sum(1 / min(guide.shape[i], target.shape[i]) for i in range(2))
    if fit is None and max(zooms) / min(zooms) - 1 > min(rounding, 0.2):
        raise ImageError(
            f"the guide is {describe_size(guide)} and the target {describe_size(target)}: their "
            "aspect ratios differ; choose --fit crop or --fit stretch"
        )
    return 0, 0, columns, rows


def _expose(guide: Array) -> Guide:
    """Convert to 8 bits, stretching a guide that uses little of its type's range, or exceeds it."""
    sample = thin(guide, 10_000).astype(np.float64)
    sample = sample[np.isfinite(sample)]
    if not sample.size:
        return np.zeros(guide.shape, np.uint8)
    low, high = np.percentile(sample, [0.5, 99.5])
    black = low if low < -0.25 * high else 0.0
    white = full_scale(guide.dtype)
    if high > black and not (black == 0 and 0.4 <= high / white <= 1.1):
        white = black + (high - black) / 0.9
    if guide.dtype == np.uint8 and white == 255:
        return guide
    exposed = np.empty(guide.shape, np.uint8)
    for top in range(0, len(guide), _ROWS_AT_ONCE):
        band = guide[top : top + _ROWS_AT_ONCE].astype(np.float32)
        band -= black
        band *= 255 / (white - black)
        exposed[top : top + _ROWS_AT_ONCE] = np.fmin(np.fmax(band + 0.5, 0), 255)
    return exposed
