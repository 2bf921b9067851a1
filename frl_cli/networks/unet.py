"""A small U-Net of plain residual blocks."""

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from frl_cli.networks.layers import Conv, Runner


class Block(nn.Module):
    ranges: Tensor
    """(2, width): bounds of each input and hidden channel, for int8. Zero until measured."""

    reach = 2

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = Conv(width, width, 3, padding=1)
        self.second = Conv(width, width, 3, padding=1, bias=False)
        self.second.weight.data *= 0.3
        self.register_buffer("ranges", torch.zeros(2, width))

    def forward(self, x: Tensor) -> Tensor:
        return self.convolve(x, x, padding=1)

    def inner(self, x: Tensor) -> Tensor:
        """Return only the rows that need no padding above or below, which is less work."""
        return self.convolve(x, x[:, :, self.reach : -self.reach], padding=0)

    def convolve(self, x: Tensor, skip: Tensor, padding: int) -> Tensor:
        first, bias, second = (weight.to(x.dtype) for weight in self.parameters())
        hidden = F.conv2d(x, first, bias, padding=(padding, 1)).relu_()
        return F.conv2d(hidden, second, padding=(padding, 1)).add_(skip)


class UNet(nn.Module):
    """Maps (B, widths[0], h, w) to the same shape; h and w are multiples of `multiple`."""

    def __init__(self, widths: tuple[int, ...], blocks: tuple[int, ...]) -> None:
        super().__init__()
        stages = list(zip(widths, blocks, strict=True))
        self.encoders = nn.ModuleList(_stage(*stage) for stage in stages[:-1])
        self.decoders = nn.ModuleList(_stage(*stage) for stage in stages[:-1])
        self.bottom = _stage(*stages[-1])
        steps = list(pairwise(widths))
        self.downs = nn.ModuleList(Conv(a, b, 2, stride=2, bias=False) for a, b in steps)
        self.ups = nn.ModuleList(Conv(b, 4 * a, 1, bias=False) for a, b in steps)
        self.multiple = 2 ** len(steps)
        convolutions = [4 * count for count in blocks[:-1]] + [2 * blocks[-1]]
        self.reach = sum(count << level for level, count in enumerate(convolutions))
        """How far, in positions, a cut along a multiple of `multiple` can disturb the output."""

    def forward[Map](self, x: Map, run: Runner[Map]) -> Map:
        def through(stage: nn.Module, x: Map) -> Map:
            for block in stage.children():
                x = run(block, x, reach=Block.reach)
            return x

        skips = []
        for encoder, down in zip(self.encoders, self.downs, strict=True):
            skips.append(through(encoder, x))
            x = run(down, skips[-1], shrink=2)
        x = through(self.bottom, x)
        for decoder, up in zip(self.decoders[::-1], self.ups[::-1], strict=True):
            x = through(decoder, run(partial(_add_upsampled, up), skips.pop(), x))
        return x


def _stage(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(Block(width) for _ in range(count)))


def _add_upsampled(up: nn.Module, skip: Tensor, coarse: Tensor) -> Tensor:
    """Pixel-shuffle `up(coarse)` and add it to `skip`, in one pass over channels-last memory."""
    batch, width, rows, columns = skip.shape
    fine = skip.permute(0, 2, 3, 1).reshape(batch, rows // 2, 2, columns // 2, 2 * width)
    cells = up(coarse).permute(0, 2, 3, 1).reshape(batch, rows // 2, columns // 2, 2, 2 * width)
    total: Tensor = fine + cells.transpose(2, 3)
    return total.reshape(batch, rows, columns, width).permute(0, 3, 1, 2)
