"""How well patches of two modalities match, as a function of their offset."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor
from torch.nn import functional as F

from frl_cli.imaging.arrays import Array

PATCH = 32
"""Side of a patch, in pixels of the level at which it is matched."""
_RIM = 1


class Level:
    """An image in grey, shrunk by a power of two. Only the windows that are asked for are read."""

    def __init__(self, image: Array, factor: int) -> None:
        self.factor = factor
        self.shape = image.shape[0] // factor, image.shape[1] // factor
        self.centre = torch.tensor([image.shape[1], image.shape[0]]) / 2
        # Two or four samples a side stand for a coarse pixel, so that cost does not grow with size.
        self.pool = min(factor, 4 if max(self.shape) <= 256 else 2)
        stride = factor // self.pool
        self.samples = image[stride // 2 :: stride, stride // 2 :: stride]

    def windows(self, corners: Tensor, side: int) -> Tensor:
        """Return (N, side, side) at integer `corners` (N, 2) as x and y, repeating the border."""
        if len(corners) * side**2 < self.shape[0] * self.shape[1] / 2:
            return self._shrink(_cut(self.samples, corners.numpy() * self.pool, side * self.pool))
        whole = F.pad(self._shrink(self.samples[None]), [side] * 4, "replicate")[0].numpy()
        x, y = (corners.numpy() + side).clip(0, np.array(whole.shape[::-1]) - side).T
        return torch.from_numpy(sliding_window_view(whole, (side, side))[y, x])

    def _shrink(self, windows: Array) -> Tensor:
        grey = windows[..., 0].astype(np.float32)
        for channel in range(1, windows.shape[3]):
            grey += windows[..., channel]
        planes = torch.from_numpy(grey)
        for _ in range(self.pool.bit_length() - 1):
            rows, columns = (side // 2 * 2 for side in planes.shape[1:])
            planes = planes[:, 0:rows:2, :columns] + planes[:, 1:rows:2, :columns]
            planes = planes[..., 0::2] + planes[..., 1::2]
        return planes


def _cut(image: Array, corners: Array, side: int) -> Array:
    windows = np.empty((len(corners), side, side, *image.shape[2:]), image.dtype)
    for window, (x, y) in zip(windows, corners.tolist(), strict=True):
        if 0 <= y <= image.shape[0] - side and 0 <= x <= image.shape[1] - side:
            window[:] = image[y : y + side, x : x + side]
        else:
            rows = np.arange(y, y + side).clip(0, len(image) - 1)
            band = image[
                rows[0] : rows[-1] + 1, min(max(0, x), image.shape[1] - 1) : max(1, x + side)
            ]
            window[:] = band.take(np.arange(side) + min(0, x), 1, mode="clip")[rows - rows[0]]
    return windows


@dataclass(frozen=True)
class Surfaces:
    """The correlation of each target patch with the guide, over a square of offsets."""

    values: Tensor
    """(N, 2r + 1, 2r + 1)."""
    origins: Tensor
    """(N, 2): the offset at the middle of each square, in image pixels."""
    factor: int
    chance: float
    """The spread of the mean correlation between unrelated patches."""

    def at(self, offsets: Tensor) -> Tensor:
        """Return the correlations (N, K) at `offsets`, (N, K, 2) in image pixels."""
        radius = self.values.shape[1] // 2
        grid = (offsets - self.origins[:, None]) / (self.factor * radius)
        sampled = F.grid_sample(self.values[:, None], grid[:, None], "bicubic", "border", True)
        return sampled[:, 0, 0]


@dataclass(frozen=True)
class Grid:
    """Patches spread evenly over one level of the target."""

    corners: Tensor
    """(N, 2): x and y in pixels of the level, row by row."""
    points: Tensor
    """(N, 2): their centres in image pixels, counted from the image's centre."""
    shape: tuple[int, int]

    @classmethod
    def over(cls, level: Level, most: int, spacing: float) -> "Grid":
        spacing = max(spacing, (level.shape[0] * level.shape[1] / most) ** 0.5)
        y, x = (
            torch.linspace(0, side - PATCH, min(most, round((side - PATCH) / spacing) + 1)).long()
            for side in level.shape
        )
        corners = torch.cartesian_prod(y, x).flip(1)
        return cls(corners, (corners + PATCH / 2) * level.factor - level.centre, (len(y), len(x)))


def correlate(
    target: Level, guide: Level, corners: Tensor, offsets: Tensor, radius: int
) -> Surfaces:
    """Correlate target patches with the guide within `radius` of `offsets` (N, 2, image pixels)."""
    steps = (offsets / target.factor).round().long()
    side = PATCH + 2 * radius
    own = _edges(target.windows(corners - _RIM, PATCH + 2 * _RIM))
    other = _edges(guide.windows(corners + steps - radius - _RIM, side + 2 * _RIM))
    own = own - own.mean((2, 3), keepdim=True)
    own = own / (own.flatten(1).norm(dim=1).view(-1, 1, 1, 1) + 1e-6)
    other = other - other.mean((2, 3), keepdim=True)
    other = other / (other.flatten(1).norm(dim=1).view(-1, 1, 1, 1) * PATCH / side + 1e-6)
    spectrum = (torch.fft.rfft2(other) * torch.fft.rfft2(own, (side, side)).conj()).sum(1)
    values = torch.fft.irfft2(spectrum, (side, side))[:, : 2 * radius + 1, : 2 * radius + 1]
    few = slice(None, None, 1 + len(own) // 64)
    pairs = own[few].flatten(1) @ other[few, :, radius:-radius, radius:-radius].flatten(1).T
    unrelated = pairs.fill_diagonal_(0).square().sum() / max(1, len(pairs) * (len(pairs) - 1))
    chance = float((unrelated / len(own)).sqrt()) + 1e-3
    return Surfaces(values, steps * float(target.factor), target.factor, chance)


def _edges(windows: Tensor) -> Tensor:
    """Return edge directions (N, 2, h - 2, w - 2) as doubled angles, blind to contrast's sign."""
    across, down = windows[..., 2:] - windows[..., :-2], windows[:, 2:] - windows[:, :-2]
    x = across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]
    y = down[..., :-2] + 2 * down[..., 1:-1] + down[..., 2:]
    xx, yy = x * x, y * y
    energy = xx + yy
    floor = 2 * energy.sqrt().mean((1, 2), keepdim=True).square() + 1e-30
    return torch.stack([xx - yy, 2 * x * y], dim=1) / (energy + floor)[:, None]
