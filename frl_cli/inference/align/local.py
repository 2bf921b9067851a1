"""What a global motion leaves: the small, smooth offsets of parallax and of lenses."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from frl_cli.imaging.arrays import Array
from frl_cli.inference.align.matching import PATCH, Grid, Level, correlate
from frl_cli.inference.align.motion import offsets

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


def estimate_field(target: Array, guide: Array, motion: Tensor) -> Field | None:
    """Return the offsets that remain after `motion`, or None if they do not improve the match."""
    levels = Level(target, 1), Level(guide, 1)
    grid = Grid.over(levels[0], _PATCHES, PATCH)
    expected = offsets(motion[None], grid.points)
    surfaces = correlate(*levels, grid.corners, expected[:, 0], _RADIUS)
    own = surfaces.at(expected + _CANDIDATES)
    pooled = _with_neighbours(own.view(*grid.shape, -1))
    total = _with_neighbours(torch.ones(*grid.shape, 1))
    cost = _STIFFNESS * _CANDIDATES.norm(dim=1)

    # Each patch tests the offset that its neighbours chose, so that fitting noise gains nothing.
    predicted = ((pooled - own) / (total - 1) - cost).argmax(1, keepdim=True)
    if own.gather(1, predicted).mean() < _WORTH_GAIN * own[:, len(_CANDIDATES) // 2].mean():
        return None
    chosen = _CANDIDATES[(pooled / total - cost).argmax(1)]
    return Field(chosen.T.reshape(1, 2, *grid.shape), grid.points[0], grid.points[-1])


def _with_neighbours(values: Tensor) -> Tensor:
    """Sum (rows, columns, K) over weighted 3×3 neighbourhoods, into (N, K)."""
    padded = F.pad(values, [0, 0, 1, 1, 1, 1])
    rows = padded[1:-1] + _NEIGHBOURS * (padded[:-2] + padded[2:])
    return (rows[:, 1:-1] + _NEIGHBOURS * (rows[:, :-2] + rows[:, 2:])).flatten(0, 1)
