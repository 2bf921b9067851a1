"""A closer look at a depth guide that seems to be out of place.

A guide that is one pixel off depth's few steps is of half the use. Finding and matching the steps
at full size would slow every frame, so only those that may need a warp pay for it.
"""

from dataclasses import replace

import torch
from torch import Tensor

from frl_cli.imaging.arrays import Array
from frl_cli.inference.align.matching import PATCH, Grid, Level, correlate
from frl_cli.inference.align.motion import RADIUS, Estimate, offsets, refine

_CANDIDATES, _PATCHES = 300, 128
_SHRINK = 4


class _SoftLevel(Level):
    """A level under a 5×5 binomial blur, which lifts steps out of the noise."""

    def windows(self, corners: Tensor, side: int) -> Tensor:
        windows = super().windows(corners - 2, side + 4)
        for _ in range(4):
            windows = windows[:, 1:] + windows[:, :-1]
            windows = windows[..., 1:] + windows[..., :-1]
        return windows


def review(target: Array, guide: Array, first: Estimate) -> Estimate:
    """Return `first` with a more exact motion, and a gain that is judged on the steps alone."""
    levels = _SoftLevel(target, 1), Level(guide, 1)
    grid = Grid.over(levels[0], _CANDIDATES, PATCH)
    chosen = _relief(target, grid.corners).argsort(descending=True)[:_PATCHES]
    corners, points = grid.corners[chosen], grid.points[chosen]
    surfaces = correlate(*levels, corners, offsets(first.motion[None], points)[:, 0], RADIUS)
    # Patches that match well somewhere count for more.
    peaks = surfaces.values.amax((1, 2), keepdim=True).clamp(min=0)
    weighted = replace(surfaces, values=surfaces.values * peaks)
    motion = first.motion
    for _ in range(2):
        motion, _ = refine(weighted, points, motion)
    moved = surfaces.at(offsets(motion[None], points)).mean()
    still = correlate(*levels, corners, torch.zeros_like(points), 1).values[:, 1, 1].mean()
    return replace(first, motion=motion, gain=float(moved - still) / surfaces.chance)


def _relief(target: Array, corners: Tensor) -> Tensor:
    """Return how far each patch is from a plane, at a scale where noise counts for little."""
    windows = Level(target, _SHRINK).windows(corners // _SHRINK, PATCH // _SHRINK)
    slopes = windows[:, 2:] - windows[:, :-2], windows[..., 2:] - windows[..., :-2]
    return slopes[0].var((1, 2)) + slopes[1].var((1, 2))
