"""Training images kept on the device, and random crops from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from frl_cli.synthetic.dice import Dice

_OVERHANG = 0.25
"""Crops are drawn this share of their side beyond a border and pushed back, or few would see it."""


@dataclass(frozen=True)
class Sample:
    layers: tuple[NDArray[np.generic], ...]
    """Aligned (H, W, C) arrays: the clean target, the guide, and perhaps a real noisy target."""
    weight: float = 1.0


class Pool:
    """Images of any size in one flat buffer for each layer, so that one gather crops a batch."""

    def __init__(
        self, samples: Sequence[Sample], device: torch.device, tile: int | None = None
    ) -> None:
        """With `tile`, a crop is a mosaic of squares of that side from all over one image."""
        self.tile = tile
        sizes = torch.tensor([sample.layers[0].shape[:2] for sample in samples], device=device)
        self.rows, self.columns = sizes.unbind(1)
        self.starts = sizes.prod(1).cumsum(0) - sizes.prod(1)
        self.weights = torch.tensor([sample.weight for sample in samples], device=device)
        self.buffers = [
            torch.from_numpy(np.concatenate([a.reshape(-1, a.shape[2]) for a in arrays])).to(device)
            for arrays in zip(*(sample.layers for sample in samples), strict=True)
        ]

    def crop(self, dice: Dice, side: int, upright: float = 0.0) -> list[Tensor]:
        """Return flipped, turned crops (B, C, side, side) of each layer; bytes become [0, 1].

        A share `upright` of them is at most mirrored left to right.
        """
        images = torch.multinomial(self.weights, dice.count, True, generator=dice.generator)
        images = images.view(-1, 1, 1, 1)
        tile = self.tile or side
        steps = torch.arange(side, device=dice.device)
        tiles, steps = steps // tile, steps % tile
        count, level, beyond = -(-side // tile), dice.chance(upright), _OVERHANG * tile

        def places(extent: Tensor, forwards: Tensor) -> Tensor:
            last = extent[images] - tile
            first = (dice.rand(1, count, count) * (last + 1 + 2 * beyond) - beyond).long()
            first = first.clamp(min=0).minimum(last)
            first = first if count == 1 else first[..., tiles[:, None], tiles]
            return first + torch.where(forwards, steps, tile - 1 - steps)

        y, x = places(self.rows, level | dice.chance(0.5)), places(self.columns, dice.chance(0.5))
        index = self.starts[images] + y.mT * self.columns[images] + x
        index = torch.where(level | dice.chance(0.5), index, index.mT).flatten()
        crops = [
            buffer.index_select(0, index).view(dice.count, side, side, -1)
            for buffer in self.buffers
        ]
        crops = [crop / 255 if crop.dtype == torch.uint8 else crop.float() for crop in crops]
        return [crop.permute(0, 3, 1, 2).contiguous() for crop in crops]
