"""The shift, rotation and scale between two modalities, found from coarse to fine."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from frl_cli.imaging.arrays import Array
from frl_cli.inference.align.matching import PATCH, Grid, Level, Surfaces, correlate

MATCH = 7.0
"""A correlation this many spreads above chance is a match. Searching alone finds up to six."""
RADIUS = 4
"""How far a patch is sought from where it is expected, in pixels of its level."""
_MAX_SHIFT, _MAX_DEGREES, _MAX_ZOOM = 0.06, 3.5, 0.05
_COARSEST = 200
_PATCHES = 48
_STEPS = torch.cartesian_prod(*[torch.tensor([0.0, -1.0, 1.0])] * 4)


@dataclass(frozen=True)
class Estimate:
    motion: Tensor
    """(4,): x and y in pixels; then zoom and turn, which times a position give its offset."""
    evidence: float
    """The best level's correlation, in spreads above chance."""
    gain: float
    """By how many such spreads the motion matches better than none."""


def offsets(motions: Tensor, points: Tensor) -> Tensor:
    """Return the offsets (N, K, 2) of `points` (N, 2) under `motions` (K, 4)."""
    turned = torch.stack([-points[:, 1], points[:, 0]], dim=1)
    return motions[:, :2] + points[:, None] * motions[:, 2:3] + turned[:, None] * motions[:, 3:]


def estimate_motion(target: Array, guide: Array, finest: int) -> Estimate:
    """Match at ever smaller factors of shrinking, down to `finest`."""
    factor = 2 ** max(0, math.ceil(math.log2(max(target.shape[:2]) / _COARSEST)))
    while min(target.shape[:2]) // factor < 2 * PATCH:
        factor //= 2
    best = None
    while True:
        levels = Level(target, factor), Level(guide, factor)
        grid = Grid.over(levels[0], _PATCHES, 0.7 * PATCH)
        still = torch.zeros_like(grid.points)
        if best is None:
            size = min(max(levels[0].shape), 2 * _COARSEST)
            surfaces = correlate(*levels, grid.corners, still, 4 * math.ceil(size * 0.025))
            best = Estimate(
                _search(surfaces, grid.points, math.ceil(size * _MAX_SHIFT)), -math.inf, 0
            )
        else:
            expected = offsets(best.motion[None], grid.points)[:, 0]
            surfaces = correlate(*levels, grid.corners, expected, RADIUS)
        motion, score = refine(surfaces, grid.points, best.motion)
        evidence, chance = score / surfaces.chance, surfaces.chance
        # Noise can drown a fine level, which then must not undo what a coarser one found.
        if evidence >= min(best.evidence, MATCH):
            if surfaces.origins.abs().max() > factor * (RADIUS - 2):
                surfaces = correlate(*levels, grid.corners, still, RADIUS)
            gain = evidence - float(surfaces.at(still[:, None]).mean()) / chance
            best = Estimate(motion, max(evidence, best.evidence), gain)
        if factor <= finest:
            return best
        factor //= 4 if factor >= 8 else 2


def _search(surfaces: Surfaces, points: Tensor, shift: int) -> Tensor:
    """Let the patches vote on every whole-pixel motion in range."""
    values, radius = surfaces.values, surfaces.values.shape[1] // 2
    if values[:, radius, radius].mean() > 0.75 * values.amax((1, 2)).mean():
        return torch.zeros(4)  # Most patches agree that the guide is in place.
    step = 1.5 * surfaces.factor / max(float(points.norm(dim=1).max()), 1.0)
    counts = (min(8, math.ceil(limit / step)) for limit in (_MAX_ZOOM, math.radians(_MAX_DEGREES)))
    motions = F.pad(torch.cartesian_prod(*(torch.arange(-n, n + 1) * step for n in counts)), [2, 0])
    cells = (offsets(motions, points) / surfaces.factor).round().long().clamp(
        -radius, radius
    ) + radius
    side = 2 * shift + 1
    windows = F.pad(values, [shift] * 4).unfold(1, side, 1).unfold(2, side, 1)
    votes = windows[torch.arange(len(points))[:, None], cells[..., 1], cells[..., 0]].sum(0)
    best, y, x = (int(index) for index in np.unravel_index(int(votes.argmax()), votes.shape))
    return motions[best] + torch.tensor([x - shift, y - shift, 0, 0]) * surfaces.factor


def refine(surfaces: Surfaces, points: Tensor, motion: Tensor) -> tuple[Tensor, float]:
    """Climb to the best motion nearby, in shrinking steps."""
    lever = max(float(points.norm(dim=1).max()), PATCH * surfaces.factor)
    steps = _STEPS * torch.tensor([1, 1, 1 / lever, 1 / lever]) * surfaces.factor
    for size in (1, 0.5, 0.25, 0.12, 0.06)[: 5 if surfaces.factor == 1 else 4]:
        candidates = motion + size * steps
        scores = surfaces.at(offsets(candidates, points)).mean(0)
        motion = candidates[scores.argmax()]
    return motion, float(scores.max())
