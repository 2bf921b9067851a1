"""Running the compact network down a tile in bands of rows.

Each stage keeps the few rows that the next band needs of it. So no row is computed twice, as it
would be in the halos of small tiles, and the tensors stay small enough for the processor's cache.
"""

from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

from frl_cli.inference.window import Window
from frl_cli.networks.compact import CompactNet
from frl_cli.networks.dct import STRIDE
from frl_cli.networks.unet import Block

Take = Callable[[int, int], list[Tensor]]


class Rows:
    """Tensors (1, C, height, w) whose rows are computed when a reader first asks for them."""

    def __init__(self, height: int, compute: Take) -> None:
        self.height, self._compute = height, compute
        self._queues: list[tuple[slice, deque[tuple[range, list[Tensor]]]]] = []
        self._done = 0

    def reader(self, which: slice = slice(None)) -> Take:
        """Return a function that takes rows of the tensors `which`, from top to bottom."""
        parts: deque[tuple[range, list[Tensor]]] = deque()
        self._queues.append((which, parts))

        def take(start: int, stop: int) -> list[Tensor]:
            self._advance(min(stop + stop % 2, self.height))  # Upsampling makes rows in pairs.
            while parts[0][0].stop <= start:
                parts.popleft()
            pieces = [
                [each[:, :, max(0, start - rows.start) : stop - rows.start] for each in tensors]
                for rows, tensors in parts
                if rows.start < stop
            ]
            return [_join(each) for each in zip(*pieces, strict=True)]

        return take

    def _advance(self, stop: int) -> None:
        if stop > self._done:
            tensors = self._compute(self._done, stop)
            for which, parts in self._queues:
                parts.append((range(self._done, stop), tensors[which]))
            self._done = stop


def in_bands(
    network: CompactNet, window: Window, noise: Tensor, dtype: torch.dtype
) -> Callable[[int, int], Tensor]:
    """Return a function that gives rows of `network.forward` on `window`, from top to bottom."""
    height = (window.height - network.margin) // STRIDE

    def analyse(start: int, stop: int) -> list[Tensor]:
        top, bottom = max(0, start - network.context), min(height, stop + network.context)
        inputs = window.inputs(STRIDE * top, STRIDE * bottom + network.margin)
        maps = network.analyse(*inputs, noise, dtype)
        return [each[:, :, start - top : stop - top] for each in maps]

    front = Rows(height, analyse)
    body = network.body(Rows(height, front.reader(slice(1))), _lazily).reader()
    terms = front.reader(slice(1, None))

    def bands(start: int, stop: int) -> Tensor:
        top, bottom = (start - network.margin) // STRIDE, -(-stop // STRIDE)
        maps = *body(top, bottom), *terms(top, bottom)
        change = network.synthesise(*maps)[:, :, start - STRIDE * top : stop - STRIDE * top]
        return window.target(start, stop).add_(change)

    return bands


def _lazily(stage: Callable[..., Tensor], *inputs: Rows, reach: int = 0, shrink: int = 1) -> Rows:
    """The `Runner` that computes nothing until rows are taken."""
    height = inputs[0].height // shrink
    readers = [(each.reader(), each.height) for each in inputs]

    def compute(start: int, stop: int) -> list[Tensor]:
        top, bottom = max(0, start - reach), min(height, stop + reach)
        taken = [take(top * own // height, bottom * own // height)[0] for take, own in readers]
        if isinstance(stage, Block) and (top, bottom) == (start - reach, stop + reach):
            return [stage.inner(*taken)]
        return [stage(*taken)[:, :, start - top : stop - top]]

    return Rows(height, compute)


def _join(pieces: tuple[Tensor, ...]) -> Tensor:
    """Stack rows, with the strides of a fresh channels-last tensor, which torch's kernels test."""
    rows = [piece[0].permute(1, 2, 0) for piece in pieces]
    return (torch.cat(rows) if len(rows) > 1 else rows[0])[None].permute(0, 3, 1, 2)
