"""Running a network over the tiles of one image."""

import copy
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from itertools import cycle

import torch
from torch import Tensor

from frl_cli.allocator import keep_freed_memory
from frl_cli.errors import DeviceError, ImageError
from frl_cli.imaging.arrays import Array, Box
from frl_cli.inference.bands import in_bands
from frl_cli.inference.device import pick_device, pick_dtype, use_threads
from frl_cli.inference.fused import fuse
from frl_cli.inference.tiles import Tile, plan_tiles
from frl_cli.inference.window import Job, Window
from frl_cli.networks.compact import CompactNet
from frl_cli.networks.layers import round_up
from frl_cli.networks.model import Model, View
from frl_cli.options import MIN_TILE, Compute, Precision

Store = Callable[[Box, Array], None]
_MOST_LANES = 8
_NARROWEST_STRIP = 6
"""In halos. On a narrower image, cores share each convolution instead."""
_BAND_PIXELS = 60_000
"""In float32. A narrower type fits more into the same memory."""
_WHOLE_PIXELS = 450_000
"""A tile up to this size is computed at once, since bands have a cost of their own."""


class Engine:
    def __init__(self, model: Model, compute: Compute) -> None:
        keep_freed_memory()
        self.device = pick_device(compute.device)
        self.dtype = pick_dtype(compute.precision, self.device)
        self.threads = compute.threads or torch.get_num_threads()
        self.channels, self.views, self.tile = model.task.channels, model.views, compute.tile
        self.network = copy.deepcopy(model.network).to(self.device).eval()
        quantised = fuse(self.network, self.device, self.dtype, compute.precision == Precision.AUTO)
        self.precision = str(self.dtype).removeprefix("torch.") + "+int8" * quantised
        self._banded = self.device.type == "cpu" and isinstance(self.network, CompactNet)
        cuda = self.device.type == "cuda"
        self._streams = [torch.cuda.Stream(self.device) if cuda else None for _ in range(2)]

    def run(self, job: Job, store: Store) -> None:
        """Pass each finished part of the image, as float32 in the target's unit, to `store`."""
        shape, longest = job.target.shape, max(job.target.shape[:2])
        sides, lanes = self._tiling(*shape[:2])
        if self.tile != "auto":
            sides = (longest if self.tile == "off" else int(self.tile),) * 2
        while True:
            try:
                return self._run_tiles(job, plan_tiles(shape, sides, self.network), lanes, store)
            except torch.OutOfMemoryError:
                # Each lane holds a tile, and cuBLAS keeps a workspace for each thread and stream.
                sides, lanes = (min(max(sides), longest) // 2,) * 2, 1
            if sides[0] < MIN_TILE:
                raise DeviceError(f"{self.device} has too little free memory for any tile")

    def _tiling(self, rows: int, columns: int) -> tuple[tuple[int, int], int]:
        """Return the sides of a tile, and how many to work on at once."""
        side = self.network.tile
        if self.device.type != "cpu":
            # A large tile is a batch. One is copied on its stream while the other is computed.
            return (2 * side, 2 * side), 2
        # A tile for each core beats cores sharing a tile.
        most = min(_MOST_LANES, max(1, columns // (_NARROWEST_STRIP * self.network.halo)))
        lanes = max(count for count in range(1, most + 1) if self.threads % count == 0)
        if not self._banded:
            return (side, side), lanes
        return (rows, math.ceil(columns / round_up(columns / (2 * side), lanes))), lanes

    def _run_tiles(self, job: Job, tiles: list[Tile], lanes: int, store: Store) -> None:
        workers = lanes if len(tiles) % lanes == 0 or len(tiles) > 4 * lanes else 1

        def work(tile: Tile, stream: torch.cuda.Stream | None) -> None:
            queue = nullcontext() if stream is None else torch.cuda.stream(stream)
            with use_threads(max(1, self.threads // workers)), torch.inference_mode(), queue:
                dtypes = dict.fromkeys([self.dtype, torch.float32])
                if not any(self._run_tile(job, tile, dtype, store) for dtype in dtypes):
                    raise ImageError("its values span too wide a range")

        if workers == 1:
            list(map(work, tiles, cycle(self._streams)))
        else:
            with ThreadPoolExecutor(workers) as pool:
                list(pool.map(work, tiles, cycle(self._streams)))

    def _run_tile(self, job: Job, tile: Tile, dtype: torch.dtype, store: Store) -> bool:
        """Store the tile band by band. Return False as soon as a result is not finite."""
        keep, width = tile[0].keep, len(tile[1].read)
        banded = self._banded and len(tile[0].read) * width > _WHOLE_PIXELS
        pixels = _BAND_PIXELS * torch.float32.itemsize / dtype.itemsize
        height = round_up(pixels / width, self.network.multiple) if banded else keep.stop
        first, *others = (self._start(job, tile, view, dtype, banded) for view in self.views)
        for top in range(keep.start, keep.stop, height):
            rows = slice(top, min(top + height, keep.stop))
            total = sum((each(rows) for each in others), first(rows))
            if not total.sum().isfinite():
                return False
            total = total if job.target.shape[2] > 1 else total.mean(0, keepdim=True)
            values = (total * (job.scale.span / len(self.views))).add_(job.scale.offset)
            store((rows, tile[1].keep), values.permute(1, 2, 0).cpu().numpy())
        return True

    def _start(
        self, job: Job, tile: Tile, view: View, dtype: torch.dtype, banded: bool
    ) -> Callable[[slice], Tensor]:
        """Return a function from rows of the image, top to bottom, to one view's (C, h, w)."""
        down, across = (span.shifted(view.shift, self.network.multiple) for span in tile)
        window = Window(job, (down, across), view.mirrored, self.channels, self.device)
        network, noise = self.network, job.profile.pack().to(self.device)
        if banded and isinstance(network, CompactNet):
            bands = in_bands(network, window, noise, dtype)
        else:
            whole = network(*window.inputs(0, window.height), noise, dtype)

            def bands(start: int, stop: int) -> Tensor:
                return whole[:, :, start:stop]

        def result(rows: slice) -> Tensor:
            band = bands(rows.start - down.read.start, rows.stop - down.read.start)[0]
            return (band.flip(2) if view.mirrored else band)[..., across.kept]

        return result
