"""The ways to train: frl's own, the same on white noise alone, the paper's, and the gauge's."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from torch import Tensor

from frl_cli.options import RecipeName
from frl_cli.training.batches import Batch, paper_mix
from frl_cli.training.data import Mix
from frl_cli.training.depth_mixes import depth_gauge_mix, depth_mix, white_depth_mix
from frl_cli.training.losses import TILE, absolute_loss, image_loss
from frl_cli.training.optimisers import GaugeOptimisers, Optimisers, PaperOptimisers
from frl_cli.training.photo_mixes import gauge_mix, photo_mix, white_mix


@dataclass(frozen=True)
class Recipe:
    mixes: tuple[Mix, Mix]
    """For photos, then for depth."""
    loss: Callable[[Tensor, Batch, int], Tensor] | None
    """None leaves the network as it is, and trains the gauge alone."""
    optimisers: type[Optimisers]
    rates: tuple[float, float]
    """From scratch, then from trained weights."""
    batch: int | None = None
    crop: int | None = None
    """None for the task's own."""
    tile: int | None = None
    """Makes each crop a mosaic, which samples a whole image as the gauge does at inference."""


_DEFAULT = Recipe((photo_mix, depth_mix), image_loss, Optimisers, (0.008, 0.002))
RECIPES = {
    RecipeName.DEFAULT: _DEFAULT,
    RecipeName.WHITE: replace(_DEFAULT, mixes=(white_mix, white_depth_mix)),
    RecipeName.PAPER: Recipe(
        (paper_mix, paper_mix), absolute_loss, PaperOptimisers, (1e-4, 1e-4), batch=24, crop=128
    ),
    RecipeName.GAUGE: Recipe(
        (gauge_mix, depth_gauge_mix), None, GaugeOptimisers, (1e-3, 1e-3), 8, 6 * TILE, TILE
    ),
}
