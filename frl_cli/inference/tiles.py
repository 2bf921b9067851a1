"""Cutting an image into overlapping tiles whose results join without a seam."""

from dataclasses import dataclass

import numpy as np

from frl_cli.imaging.arrays import Array
from frl_cli.networks.layers import round_up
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

    def shifted(self, shift: int, multiple: int) -> "Span":
        """Return the span for a grid that starts `shift` pixels earlier."""
        stop = self.read.stop + -shift % multiple
        return Span(self.keep, range(self.read.start - shift, stop))


Tile = tuple[Span, Span]


def plan_tiles(shape: tuple[int, ...], sides: tuple[int, int], network: Network) -> list[Tile]:
    """Cover an image with tiles of equal size that keep at most about `sides` rows and columns."""
    rows, columns = (_spans(shape[axis], sides[axis], network) for axis in range(2))
    return [(row, column) for row in rows for column in columns]


def _spans(length: int, side: int, network: Network) -> list[Span]:
    # Tiles start on the network's coarsest grid, so they pool the same pixels as the whole image.
    lengths = length / -(-length // side), network.halo, length + network.margin
    step, halo, end = (round_up(each, network.multiple) for each in lengths)
    return [
        Span(
            slice(start, min(start + step, length)),
            range(max(0, start - halo) - network.margin, min(end, start + step + halo)),
        )
        for start in range(0, length, step)
    ]


def read_window(image: Array, rows: range, columns: range) -> Array:
    """Return a part of (H, W, C), mirrored where it reaches beyond the image."""
    within = 0 <= rows.start <= rows.stop <= len(image)
    which = slice(rows.start, rows.stop) if within else _mirrored(rows, len(image))
    inside = image[which, max(0, columns.start) : columns.stop]
    padding = max(0, -columns.start), max(0, columns.stop - image.shape[1])
    return np.pad(inside, [(0, 0), padding, (0, 0)], "reflect") if any(padding) else inside


def _mirrored(places: range, length: int) -> Array:
    return length - 1 - abs(np.array(places) % max(1, 2 * length - 2) - (length - 1))
