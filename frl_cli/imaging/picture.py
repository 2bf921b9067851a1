"""A decoded image file: its pixels and everything that must survive beside them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from frl_cli.errors import ImageError
from frl_cli.imaging import ifd
from frl_cli.imaging.arrays import Array, cast, full_scale, to_unit


@dataclass(frozen=True)
class Metadata:
    icc: bytes | None = None
    exif: bytes | None = None
    """An EXIF block. For TIFF files it holds every descriptive tag, GeoTIFF's included."""
    xmp: bytes | None = None
    native: bytes | None = None
    """All metadata as the source format stores it, for writing that format again."""

    @property
    def orientation(self) -> int:
        exif = self.exif or b""
        value = ifd.Layout.of(exif).integer(ifd.read_tags(exif).get(ifd.ORIENTATION))
        return value if value and value <= 8 else 1

    @property
    def no_data(self) -> float | None:
        """The value that marks missing pixels in a GeoTIFF."""
        value = ifd.read_tags(self.exif or b"").get(ifd.NO_DATA)
        try:
            return float(value.data.strip(b"\0")) if isinstance(value, ifd.Value) else None
        except ValueError:
            return None


@dataclass(frozen=True)
class Picture:
    bands: Array
    """(H, W, C) as stored, without alpha."""
    alpha: Array | None = None
    """(H, W, 1) of the same type."""
    cmyk: bool = False
    metadata: Metadata = field(default_factory=Metadata)
    format: str = ""
    storage: dict[str, Any] = field(default_factory=dict)
    """How `format` stored the pixels, for writing it the same way again."""

    @classmethod
    def split(cls, pixels: Array, metadata: Metadata | None = None, **storage: Any) -> "Picture":
        """Make a picture from (H, W) or (H, W, C), where a second or fourth channel is alpha."""
        pixels = np.atleast_3d(pixels)
        has_alpha = pixels.shape[2] in (2, 4)
        bands, alpha = (pixels[..., :-1], pixels[..., -1:]) if has_alpha else (pixels, None)
        return cls(bands, alpha, metadata=metadata or Metadata(), storage=storage)

    def joined(self) -> Array:
        """Return bands and alpha in one contiguous array, (H, W) if there is just one channel."""
        pixels = self.bands if self.alpha is None else np.dstack([self.bands, self.alpha])
        return np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)

    def upright(self) -> Array:
        """Return a view of the bands as they display."""
        return turn(self.bands, self.metadata.orientation)

    def with_upright(self, bands: Array) -> "Picture":
        """Replace the bands by ones that are given as they display."""
        orientation = self.metadata.orientation
        return replace(self, bands=turn(bands, {6: 8, 8: 6}.get(orientation, orientation)))

    def colours(self) -> Array:
        """Return the picture upright, as grey or RGB."""
        bands = self.upright()
        return cmyk_to_rgb(bands) if self.cmyk else bands[..., : 3 if bands.shape[2] >= 3 else 1]


def turn(pixels: Array, orientation: int) -> Array:
    """Return a view of stored pixels as this EXIF orientation displays them."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    rows, columns = (-1 if orientation in flips else 1 for flips in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return pixels[::rows, ::columns]


def cmyk_to_rgb(inks: Array) -> Array:
    paper = 1 - to_unit(inks)
    return cast(paper[..., :3] * paper[..., 3:4] * full_scale(inks.dtype), inks.dtype)


def check_size(width: int, height: int, limit: float, channels: int = 1) -> None:
    """Refuse an image from its header if it has more than `limit` megapixels."""
    if min(width, height, channels) < 1:
        raise ImageError("the image has no pixels")
    if width * height * max(1, channels / 4) > limit * 1e6:
        raise ImageError(
            f"{width}×{height} is above the limit of {limit:g} megapixels; "
            "--max-megapixels raises it"
        )


def check_frames(count: int) -> None:
    if count > 1:
        raise ImageError(f"this is a multi-page file, with {count} pages or frames; split it first")
