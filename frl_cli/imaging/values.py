"""What the values of a target mean: which are holes, and what range the rest cover."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from frl_cli.imaging.arrays import Array, cast, full_scale, thin

_BLOCK = 4
_FEWEST_MARKERS = 16
_WIDEST_RANGE = 10
"""The range is cut at this many times the median, lest the noise of most pixels vanish in it."""


@dataclass(frozen=True)
class Scale:
    """Maps a target's values to the networks' range: (value - offset) / span."""

    offset: float
    span: float
    clipped: bool = False
    """The values stop at the ends of that range, so that noise was cut off there."""


def find_holes(pixels: Array, metric: bool) -> NDArray[np.bool_] | None:
    """Return where (H, W, C) has no value, or None if it has one everywhere."""
    holes = ~np.isfinite(pixels) if pixels.dtype.kind == "f" else None
    if metric:
        holes = pixels == 0 if holes is None else holes | (pixels == 0)
        if pixels.dtype == np.uint16:
            holes |= pixels == 65535
    return holes if holes is not None and holes.any() else None


def find_markers(depth: Array, holes: Array | None) -> Array:
    """Return where depth repeats an extreme far off all other values, as -1 or a sky at 1e10."""
    known = depth if holes is None else np.where(holes, 0, depth)
    marked = np.zeros(depth.shape, bool)
    for pick in (np.max, np.min):
        extreme = pick(known)
        at = known == extreme
        repeated = extreme != 0 and _FEWEST_MARKERS <= np.count_nonzero(at) < at.size
        if repeated and float(pick(known[~at])) / float(extreme) < 0.25:
            marked |= at
    return marked


def limit_moves(depth: Array, before: Array, sigma: float) -> Array:
    """Keep denoised depth within 3.5% of its reading, or within 12 `sigma` if that is more.

    A larger change would more likely leave a point in mid-air beside a step than mend it.
    """
    reach = np.maximum(abs(before.astype(np.float32)) * np.float32(0.035), np.float32(12 * sigma))
    return np.minimum(np.maximum(depth, before - reach), before + reach)


def keep_valid(depth: Array, before: Array) -> Array:
    """Cast denoised depth to the type of `before`, such that no value turns into a hole."""
    result = cast(depth, before.dtype)
    holes = find_holes(result, metric=True)
    return result if holes is None else np.where(holes, before, result)


def photo_scale(pixels: Array) -> Scale:
    """Use the type's own scale, unless the picture fills little of it or exceeds it."""
    sample, white = thin(pixels), full_scale(pixels.dtype)
    low, high = np.percentile(_block_means(pixels).max(axis=1), [0.5, 99.5])
    if low < -0.25 * high:
        return Scale(float(low), float(high - low) or 1.0)
    if 0.4 <= high / white <= 1.3:
        return Scale(0.0, white, bool(sample.min() >= 0 and sample.max() <= white))
    peak = float(np.percentile(sample.astype(np.float64), 99.9))
    if peak > white:
        peak = min(peak, _WIDEST_RANGE * float(np.median(sample[sample > 0])))
    return Scale(0.0, peak if peak > 0 else white, bool(sample.min() >= 0))


def depth_scale(pixels: Array) -> Scale:
    """Use the range of the scene. It follows the unit, and a few far readings do not stretch it."""
    low, near, middle, far, high = np.percentile(_block_means(pixels), [0.1, 5, 50, 95, 99.9])
    low, high = max(low, near - 2 * (far - near)), min(high, far + 2 * (far - near))
    if low > 0:
        high = min(high, _WIDEST_RANGE * middle)
    # A bare wall has no range but its noise, which must not be taken for a scene.
    span = max(high - low, 0.1 * abs(middle)) or 1.0
    return Scale(float(low + high - span) / 2, float(span))


def _block_means(pixels: Array, count: int = 60) -> Array:
    """Return the means (N, C) of up to count² small blocks, in which most noise has cancelled."""
    rows, columns = (
        np.linspace(0, max(0, side - _BLOCK), min(count, side), dtype=int)[:, None]
        + np.arange(min(_BLOCK, side))
        for side in pixels.shape[:2]
    )
    blocks = pixels[rows.T[:, None, :, None], columns.T[None, :, None, :]]
    return np.asarray(
        blocks.reshape(-1, len(rows) * len(columns), pixels.shape[2]).mean(0, np.float64)
    )
