"""Resampling the guide."""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from frl_cli.imaging.arrays import Array
from frl_cli.inference.align.local import Field, total_offsets
from frl_cli.inference.device import use_threads

_SIDE = 512
_KNOTS = 33


def warp(guide: Array, motion: Tensor, fields: Sequence[Field]) -> Array:
    """Sample an 8-bit (H, W, C) at each pixel plus its offset, block by block."""
    rows, columns = guide.shape[:2]
    size = torch.tensor([columns, rows])
    warped = np.empty(guide.shape, np.uint8)

    @use_threads(1)  # torch samples one image on one thread, so blocks are what can be shared.
    def fill(corner: tuple[int, int]) -> None:
        top, left = corner
        block = warped[top : top + _SIDE, left : left + _SIDE]
        y, x = (torch.linspace(0.5, side - 0.5, _KNOTS) for side in block.shape[:2])
        points = torch.cartesian_prod(y + top, x + left).flip(1) - size / 2
        sources = points + size / 2 + total_offsets(points, motion, fields)
        low = (sources.amin(0).long() - 3).clamp(min=0).minimum(size - 1)
        high = (sources.amax(0).long() + 4).minimum(size).maximum(low + 1)
        knots = ((sources - low) / (high - low) * 2 - 1).T.reshape(1, 2, _KNOTS, _KNOTS)
        grid = F.interpolate(
            knots.contiguous(), block.shape[:2], mode="bilinear", align_corners=True
        )
        part = torch.from_numpy(guide[low[1] : high[1], low[0] : high[0]].astype(np.float32))
        sampled = F.grid_sample(
            part.permute(2, 0, 1)[None], grid.permute(0, 2, 3, 1), "bicubic", "border", False
        )
        torch.from_numpy(block).copy_(sampled[0].add_(0.5).clamp_(0, 255).permute(1, 2, 0))

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        list(pool.map(fill, itertools.product(range(0, rows, _SIDE), range(0, columns, _SIDE))))
    return warped
