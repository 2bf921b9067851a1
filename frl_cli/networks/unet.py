"""A small U-Net of plain residual blocks."""

from itertools import pairwise

from torch import Tensor, nn


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.second.weight.data *= 0.3

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(x)


class UNet(nn.Module):
    """Maps (B, widths[0], h, w) to the same shape; h and w are multiples of `multiple`."""

    def __init__(self, widths: tuple[int, ...], blocks: tuple[int, ...]) -> None:
        super().__init__()
        stages = list(zip(widths, blocks, strict=True))
        self.encoders = nn.ModuleList(_stage(*stage) for stage in stages[:-1])
        self.decoders = nn.ModuleList(_stage(*stage) for stage in stages[:-1])
        self.bottom = _stage(*stages[-1])
        steps = list(pairwise(widths))
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 2, stride=2, bias=False) for a, b in steps)
        self.ups = nn.ModuleList(nn.Conv2d(b, 4 * a, 1, bias=False) for a, b in steps)
        self.multiple = 2 ** len(steps)
        convolutions = [4 * count for count in blocks[:-1]] + [2 * blocks[-1]]
        self.reach = sum(count << level for level, count in enumerate(convolutions))
        """How far, in positions, a cut along a multiple of `multiple` can disturb the output."""

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for encoder, down in zip(self.encoders, self.downs, strict=True):
            skips.append(encoder(x))
            x = down(skips[-1])
        x = self.bottom(x)
        for decoder, up in zip(self.decoders[::-1], self.ups[::-1], strict=True):
            x = decoder(_add_shuffled(skips.pop(), up(x)))
        return x


def _stage(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(Block(width) for _ in range(count)))


def _add_shuffled(skip: Tensor, coarse: Tensor) -> Tensor:
    """Pixel-shuffle `coarse` and add it to `skip`, in one pass over channels-last memory."""
    batch, width, rows, columns = skip.shape
    fine = skip.permute(0, 2, 3, 1).reshape(batch, rows // 2, 2, columns // 2, 2 * width)
    cells = coarse.permute(0, 2, 3, 1).reshape(batch, rows // 2, columns // 2, 2, 2 * width)
    total = fine + cells.transpose(2, 3)
    return total.reshape(batch, rows, columns, width).permute(0, 3, 1, 2)
