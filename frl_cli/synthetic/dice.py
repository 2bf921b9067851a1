"""Seeded random draws, one for each image of a batch."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F


class Dice:
    """Draws of shape (B, 1, 1, 1), which broadcast over a batch of images."""

    def __init__(self, generator: torch.Generator, count: int) -> None:
        self.generator, self.count, self.device = generator, count, generator.device

    @classmethod
    def seeded(cls, seed: int, count: int, device: torch.device | str = "cpu") -> "Dice":
        return cls(torch.Generator(device).manual_seed(seed), count)

    def of(self, count: int) -> "Dice":
        """Continue the same stream for a batch of another size."""
        return Dice(self.generator, count)

    def rand(self, *shape: int) -> Tensor:
        return torch.rand(self.count, *shape, generator=self.generator, device=self.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(self.count, *shape, generator=self.generator, device=self.device)

    def uniform(self, low: float, high: float, channels: int = 1) -> Tensor:
        return low + (high - low) * self.rand(channels, 1, 1)

    def log_uniform(self, low: float, high: float, channels: int = 1) -> Tensor:
        return self.uniform(math.log(low), math.log(high), channels).exp()

    def chance(self, probability: Tensor | float) -> Tensor:
        return self.rand(1, 1, 1) < probability

    def some(self, probability: float) -> tuple[Tensor, "Dice"]:
        """Pick images of the batch; return their indices and dice for them alone."""
        chosen = self.chance(probability).flatten().nonzero()[:, 0]
        return chosen, self.of(len(chosen))

    def field(
        self, size: tuple[int, int], cell: int, channels: int = 1, mode: str = "bilinear"
    ) -> Tensor:
        """Return smooth noise (B, channels, *size) of about unit RMS that varies over `cell` px."""
        coarse = self.normal(channels, size[0] // cell + 2, size[1] // cell + 2)
        return F.interpolate(coarse, size, mode=mode, align_corners=True) * 1.5
