"""Cutting an image into overlapping tiles whose results join without a seam."""

from dataclasses import dataclass

import numpy as np

from frl_cli.imaging.arrays import Array
from frl_cli.networks.model import Network


@dataclass(frozen=True)
class Span:
    """One tile's extent along one axis, in image pixels."""

    keep: slice
    read: range
    """What the network sees: `keep`, the halo, and padding beyond the image."""

    @property
    def kept(self) -> slice:
        """`keep`, counted from the start of `read`."""
        return slice(self.keep.start - self.read.start, self.keep.stop - self.read.start)


Tile = tuple[Span, Span]


def plan_tiles(shape: tuple[int, ...], side: int, network: Network) -> list[Tile]:
    """Cover an image with tiles of equal size that keep at most about `side` pixels each way."""
    rows, columns = (_spans(length, side, network) for length in shape[:2])
    return [(row, column) for row in rows for column in columns]


def _spans(length: int, side: int, network: Network) -> list[Span]:
    def round_up(value: float) -> int:
        return int(-(-value // network.multiple) * network.multiple)

    # Tiles start on the network's coarsest grid, so they pool the same pixels as the whole image.
    step, halo = round_up(length / -(-length // side)), round_up(network.halo)
    end = round_up(length + network.margin)
    return [
        Span(
            slice(start, min(start + step, length)),
            range(max(0, start - halo) - network.margin, min(end, start + step + halo)),
        )
        for start in range(0, length, step)
    ]


def read_window(image: Array, rows: range, columns: range) -> Array:
    """Return a part of (H, W, C), mirrored where it reaches beyond the image."""
    padding = [
        (max(0, -span.start), max(0, span.stop - length))
        for span, length in zip((rows, columns), image.shape, strict=False)
    ]
    inside = image[max(0, rows.start) : rows.stop, max(0, columns.start) : columns.stop]
    return np.pad(inside, [*padding, (0, 0)], "reflect") if np.any(padding) else inside
