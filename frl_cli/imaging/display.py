"""Pixels of any type and range as 8-bit pictures to look at."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from frl_cli.imaging.arrays import Array, cast, thin
from frl_cli.imaging.values import find_holes, photo_scale

_RAMP = np.array([(250, 232, 90), (240, 140, 50), (190, 60, 110), (100, 50, 160), (35, 60, 125)])
"""Colours of depth from near to far; holes are black."""


@dataclass(frozen=True)
class Display:
    low: float
    high: float
    """The values that are shown as black and white, or as near and far."""
    mapped: bool = False
    """Show depth in colours."""

    @classmethod
    def fitting(cls, pixels: Array, metric: bool) -> "Display":
        sample = thin(pixels)
        if not metric:
            scale = photo_scale(np.nan_to_num(sample, posinf=0, neginf=0))
            return cls(scale.offset, scale.offset + scale.span)
        holes = find_holes(sample, metric)
        known = sample if holes is None else sample[~holes]
        low, high = np.percentile(known.astype(np.float64), [1, 99]) if known.size else (0, 1)
        return cls(float(low), float(high if high > low else low + 1), mapped=True)

    def unit(self, pixels: Array) -> Array:
        return np.nan_to_num((pixels.astype(np.float32) - self.low) / (self.high - self.low)).clip(
            0, 1
        )

    def render(self, pixels: Array) -> Image.Image:
        """Return (H, W, 1 or 3) as an RGB image."""
        unit = self.unit(pixels)
        if not self.mapped:
            return Image.fromarray(
                cast(np.broadcast_to(unit, (*unit.shape[:2], 3)) * 255, np.uint8)
            )
        stops = np.linspace(0, 1, len(_RAMP))
        colours = np.dstack([np.interp(unit[..., 0], stops, channel) for channel in _RAMP.T])
        holes = find_holes(pixels[..., :1], metric=True)
        return Image.fromarray(cast(colours if holes is None else colours * ~holes, np.uint8))
