"""What the architectures are built from, and the interface that runs them stage by stage."""

from collections.abc import Callable
from typing import Protocol

from torch import Tensor, nn


class Runner[Map](Protocol):
    """`Map` is a feature map: a tensor, or a promise of its rows."""

    def __call__(
        self, stage: Callable[..., Tensor], *inputs: Map, reach: int = 0, shrink: int = 1
    ) -> Map:
        """Apply `stage`, which looks `reach` rows away and divides the height by `shrink`."""


def at_once(
    stage: Callable[..., Tensor], *inputs: Tensor, reach: int = 0, shrink: int = 1
) -> Tensor:
    """The `Runner` for whole tensors."""
    return stage(*inputs)


def round_up(length: float, multiple: int) -> int:
    return int(-(-length // multiple) * multiple)


class Conv(nn.Conv2d):
    """A convolution in its input's precision."""

    def forward(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        """`bias` takes the place of the layer's own."""
        bias = self.bias if bias is None else bias
        bias = None if bias is None else bias.to(x.dtype)
        return self._conv_forward(x, self.weight.to(x.dtype), bias)
