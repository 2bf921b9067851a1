"""What a global motion leaves: the small, smooth offsets of parallax and of lenses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from frl_cli.imaging.arrays import Array
from frl_cli.inference.align.matching import PATCH, Grid, Level, correlate
from frl_cli.inference.align.motion import offsets

_COARSEST = 400
_PATCHES = 700
_RADIUS = 4
_REACH = torch.linspace(-3, 3, 25)
_CANDIDATES = torch.cartesian_prod(_REACH, _REACH)
_NEIGHBOURS = 0.75
"""The weight of an adjacent patch's evidence beside a patch's own."""
_STIFFNESS = 0.008
"""The correlation that an offset must gain, for each pixel of its length."""
_WORTH_GAIN = 1.002


@dataclass(frozen=True)
class Field:
    offsets: Tensor
    """(1, 2, rows, columns): x and y, to be added to the global motion's."""
    first: Tensor
    last: Tensor
    """The positions of the top left and bottom right offsets, from the image's centre."""

    def at(self, points: Tensor) -> Tensor:
        """Return the offsets (N, 2) at `points` (N, 2)."""
        grid = (points - self.first) / (self.last - self.first) * 2 - 1
        return F.grid_sample(self.offsets, grid[None, None], "bilinear", "border", True)[0, :, 0].T


def estimate_fields(target: Array, guide: Array, motion: Tensor) -> list[Field]:
    """Return the offsets that remain after `motion`, coarse to fine, where they match better."""
    factor = 2 ** max(1, round(math.log2(max(target.shape[:2]) / _COARSEST)))
    fields: list[Field] = []
    while factor:
        levels = Level(target, factor), Level(guide, factor)
        if min(levels[0].shape) >= 2 * PATCH and (field := _estimate(levels, motion, fields)):
            fields.append(field)
        factor //= 4 if factor >= 8 else 2
    return fields


def total_offsets(points: Tensor, motion: Tensor, fields: Sequence[Field]) -> Tensor:
    """Return the offsets (N, 2) at `points` (N, 2), which count from the image's centre."""
    return sum((field.at(points) for field in fields), offsets(motion[None], points)[:, 0])


def _estimate(levels: tuple[Level, Level], motion: Tensor, fields: list[Field]) -> Field | None:
    grid, steps = Grid.over(levels[0], _PATCHES, PATCH), _CANDIDATES * levels[0].factor
    expected = total_offsets(grid.points, motion, fields)
    own = correlate(*levels, grid.corners, expected, _RADIUS).at(expected[:, None] + steps)
    pooled = _with_neighbours(own.view(*grid.shape, -1))
    total = _with_neighbours(torch.ones(*grid.shape, 1))
    cost = _STIFFNESS * _CANDIDATES.norm(dim=1)

    # Each patch tests the offset that its neighbours chose, so that fitting noise gains nothing.
    predicted = ((pooled - own) / (total - 1) - cost).argmax(1, keepdim=True)
    if own.gather(1, predicted).mean() < _WORTH_GAIN * own[:, len(_CANDIDATES) // 2].mean():
        return None
    chosen = steps[(pooled / total - cost).argmax(1)]
    return Field(chosen.T.reshape(1, 2, *grid.shape), grid.points[0], grid.points[-1])


def _with_neighbours(values: Tensor) -> Tensor:
    """Sum (rows, columns, K) over weighted 3×3 neighbourhoods, into (N, K)."""
    padded = F.pad(values, [0, 0, 1, 1, 1, 1])
    rows = padded[1:-1] + _NEIGHBOURS * (padded[:-2] + padded[2:])
    return (rows[:, 1:-1] + _NEIGHBOURS * (rows[:, :-2] + rows[:, 2:])).flatten(0, 1)
