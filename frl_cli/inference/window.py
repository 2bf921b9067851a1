"""What a network is shown of an image: one view of one tile, as tensors on its device."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from frl_cli.imaging.arrays import Array
from frl_cli.imaging.values import Scale
from frl_cli.inference.tiles import Tile, read_window
from frl_cli.networks.profile import Profile

_GUIDE_SCALE, _UNSCALED = Scale(0, 255), Scale(0, 1)


@dataclass(frozen=True)
class Job:
    """One image, measured and ready. It stays on the host; only tiles go to the device."""

    target: Array
    guide: Array | None
    holes: Array | None
    scale: Scale
    profile: Profile


@dataclass(frozen=True)
class Window:
    """Its rows are counted from the first that the tile reads."""

    job: Job
    tile: Tile
    mirrored: bool
    channels: int
    device: torch.device

    @property
    def height(self) -> int:
        return len(self.tile[0].read)

    def target(self, start: int, stop: int) -> Tensor:
        """Return those rows of the target, (1, C, h, w), in the networks' range."""
        target = self._load(self.job.target, self.job.scale, start, stop)
        return target.expand(-1, self.channels, -1, -1).contiguous(
            memory_format=torch.channels_last
        )

    def inputs(self, start: int, stop: int) -> tuple[Tensor, Tensor, Tensor]:
        """Return those rows of the target, the guide and the validity."""
        job, target = self.job, self.target(start, stop)
        blank = target.new_zeros(1).expand_as(target[:, :1])
        guide = blank if job.guide is None else self._load(job.guide, _GUIDE_SCALE, start, stop)
        holes = blank if job.holes is None else self._load(job.holes, _UNSCALED, start, stop)
        return target, guide, 1 - holes

    def _load(self, image: Array, scale: Scale, start: int, stop: int) -> Tensor:
        window = read_window(image, self.tile[0].read[start:stop], self.tile[1].read)
        if scale.offset:
            window = np.subtract(window, scale.offset, dtype=np.result_type(window, np.float32))
        values = np.multiply(window, 1 / scale.span, dtype=np.float32, order="C", casting="unsafe")
        pixels = torch.from_numpy(values).to(self.device)
        return (pixels.flip(1) if self.mirrored else pixels)[None].permute(0, 3, 1, 2)
