"""Training images kept on the device, and random crops from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from frl_cli.synthetic.dice import Dice


@dataclass(frozen=True)
class Sample:
    layers: tuple[NDArray[np.generic], ...]
    """Aligned (H, W, C) arrays: the clean target, the guide, and perhaps a real noisy target."""
    weight: float = 1.0


class Pool:
    """Images of any size in one flat buffer for each layer, so that one gather crops a batch."""

    def __init__(self, samples: Sequence[Sample], device: torch.device) -> None:
        sizes = torch.tensor([sample.layers[0].shape[:2] for sample in samples], device=device)
        self.rows, self.columns = sizes.unbind(1)
        self.starts = sizes.prod(1).cumsum(0) - sizes.prod(1)
        self.weights = torch.tensor([sample.weight for sample in samples], device=device)
        self.buffers = [
            torch.from_numpy(np.concatenate([a.reshape(-1, a.shape[2]) for a in arrays])).to(device)
            for arrays in zip(*(sample.layers for sample in samples), strict=True)
        ]

    def crop(self, dice: Dice, side: int) -> list[Tensor]:
        """Return flipped, turned crops (B, C, side, side) of each layer; bytes become [0, 1]."""
        images = torch.multinomial(self.weights, dice.count, True, generator=dice.generator)
        images = images.view(-1, 1, 1, 1)
        steps = torch.arange(side, device=dice.device)
        y, x = (
            (dice.uniform(0, 1) * (extent[images] - side + 1)).long()
            + torch.where(dice.chance(0.5), steps, side - 1 - steps)
            for extent in (self.rows, self.columns)
        )
        index = self.starts[images] + y.mT * self.columns[images] + x
        index = torch.where(dice.chance(0.5), index, index.mT).flatten()
        crops = [
            buffer.index_select(0, index).view(dice.count, side, side, -1)
            for buffer in self.buffers
        ]
        crops = [crop / 255 if crop.dtype == torch.uint8 else crop.float() for crop in crops]
        return [crop.permute(0, 3, 1, 2).contiguous() for crop in crops]
