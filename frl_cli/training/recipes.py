"""The ways to train: frl's own, the same on white noise alone, and the paper's."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from torch import Tensor

from frl_cli.options import RecipeName
from frl_cli.training.batches import (
    Batch,
    depth_mix,
    paper_mix,
    photo_mix,
    white_depth_mix,
    white_mix,
)
from frl_cli.training.data import Mix
from frl_cli.training.losses import absolute_loss, image_loss
from frl_cli.training.optimisers import Optimisers, PaperOptimisers


@dataclass(frozen=True)
class Recipe:
    mixes: tuple[Mix, Mix]
    """For photos, then for depth."""
    loss: Callable[[Tensor, Batch, int], Tensor]
    optimisers: type[Optimisers]
    rates: tuple[float, float]
    """From scratch, then from trained weights."""
    batch: int | None = None
    crop: int | None = None
    """None for the task's own."""


_DEFAULT = Recipe((photo_mix, depth_mix), image_loss, Optimisers, (0.008, 0.002))
RECIPES = {
    RecipeName.DEFAULT: _DEFAULT,
    RecipeName.WHITE: replace(_DEFAULT, mixes=(white_mix, white_depth_mix)),
    RecipeName.PAPER: Recipe(
        (paper_mix, paper_mix), absolute_loss, PaperOptimisers, (1e-4, 1e-4), batch=24, crop=128
    ),
}
