"""Running a network over the tiles of one image."""

import copy
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from frl_cli.allocator import keep_freed_memory
from frl_cli.errors import DeviceError, ImageError
from frl_cli.imaging.arrays import Array, Box
from frl_cli.imaging.values import Scale
from frl_cli.inference.device import has_native_bfloat16, pick_device, pick_dtype, use_threads
from frl_cli.inference.fused import fuse
from frl_cli.inference.tiles import Tile, plan_tiles, read_window
from frl_cli.networks.model import Model
from frl_cli.networks.profile import Profile
from frl_cli.options import MIN_TILE, Compute

Store = Callable[[Box, Array], None]
_MOST_LANES = 4
_LARGE_IMAGE = 26e6
_GUIDE_SCALE, _UNSCALED = Scale(0, 255), Scale(0, 1)


@dataclass(frozen=True)
class Job:
    """One image, measured and ready. It stays on the host; only tiles go to the device."""

    target: Array
    guide: Array | None
    holes: Array | None
    scale: Scale
    profile: Profile


class Engine:
    def __init__(self, model: Model, compute: Compute) -> None:
        keep_freed_memory()
        self.device = pick_device(compute.device)
        self.dtype = pick_dtype(compute.precision, self.device)
        self.threads = compute.threads or torch.get_num_threads()
        self.channels, self.tile = model.task.channels, compute.tile
        self.network = copy.deepcopy(model.network).to(self.device).eval()
        if has_native_bfloat16(self.device):
            fuse(self.network)

    def run(self, job: Job, store: Store) -> None:
        """Pass each finished part of the image, as float32 in the target's unit, to `store`."""
        longest = max(job.target.shape[:2])
        side, lanes = self._tiling(job.target.shape[0] * job.target.shape[1])
        side = {"auto": side, "off": longest}.get(str(self.tile)) or int(self.tile)
        while True:
            try:
                tiles = plan_tiles(job.target.shape, side, self.network)
                return self._run_tiles(job, tiles, lanes, store)
            except torch.OutOfMemoryError:
                side = min(side, longest) // 2
            if side < MIN_TILE:
                raise DeviceError(f"{self.device} has too little free memory for any tile")

    def _tiling(self, pixels: int) -> tuple[int, int]:
        """Return the side of a tile, and how many to work on at once."""
        if self.device.type != "cpu":
            # A large tile is a batch. One is converted and copied while the other is computed.
            return 2 * self.network.tile, 2
        # A tile for each core beats cores sharing a tile, but a large image needs the memory.
        lanes = min(self.threads, _MOST_LANES)
        if pixels > _LARGE_IMAGE:
            return self.network.tile * 7 // 8, max(1, lanes // 2)
        return self.network.tile, lanes

    def _run_tiles(self, job: Job, tiles: list[Tile], lanes: int, store: Store) -> None:
        workers = lanes if len(tiles) % lanes == 0 or len(tiles) > 4 * lanes else 1

        def work(tile: Tile) -> None:
            with use_threads(max(1, self.threads // workers)), torch.inference_mode():
                store((tile[0].keep, tile[1].keep), self._run_tile(job, tile))

        if workers == 1:
            list(map(work, tiles))
        else:
            with ThreadPoolExecutor(workers) as pool:
                list(pool.map(work, tiles))

    def _run_tile(self, job: Job, tile: Tile) -> Array:
        target = self._load(job.target, tile, job.scale)
        target = (
            torch.cat([target] * self.channels, 1) if target.shape[1] < self.channels else target
        )
        target = target.contiguous(memory_format=torch.channels_last)
        blank = target.new_zeros(1).expand_as(target[:, :1])
        guide = blank if job.guide is None else self._load(job.guide, tile, _GUIDE_SCALE)
        valid = 1 - (blank if job.holes is None else self._load(job.holes, tile, _UNSCALED))
        noise = job.profile.pack().to(self.device)
        for dtype in dict.fromkeys([self.dtype, torch.float32]):
            output = self.network(target, guide, valid, noise, dtype)[
                0, :, tile[0].kept, tile[1].kept
            ]
            if output.sum().isfinite():
                output = output if job.target.shape[2] > 1 else output.mean(0, keepdim=True)
                return (
                    (output * job.scale.span).add_(job.scale.offset).permute(1, 2, 0).cpu().numpy()
                )
        raise ImageError("its values span too wide a range")

    def _load(self, image: Array, tile: Tile, scale: Scale) -> Tensor:
        window = read_window(image, tile[0].read, tile[1].read)
        if scale.offset:
            window = np.subtract(window, scale.offset, dtype=np.result_type(window, np.float32))
        values = np.multiply(window, 1 / scale.span, dtype=np.float32, order="C", casting="unsafe")
        return torch.from_numpy(values).to(self.device)[None].permute(0, 3, 1, 2)
