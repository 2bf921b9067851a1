"""Fitting a picture into a format, and saying what that loses."""

import math
from dataclasses import replace

import numpy as np

from frl_cli.errors import ImageError
from frl_cli.imaging.arrays import Array, cast, full_scale
from frl_cli.imaging.formats import Format
from frl_cli.imaging.picture import Metadata, Picture, cmyk_to_rgb, turn
from frl_cli.imaging.values import find_holes

_KEPT_BITS = {"avif": 12, "heic": 10}


def convert(picture: Picture, form: Format, metric: bool) -> tuple[Picture, list[str]]:
    """Return the picture as `form` can hold it, and a notice for each loss."""
    notices, name = [], form.name.upper()
    if picture.format != form.name:
        picture = replace(picture, storage={}, metadata=replace(picture.metadata, native=None))
    if picture.cmyk and not form.cmyk:
        metadata = replace(picture.metadata, icc=None)
        picture = replace(picture, bands=cmyk_to_rgb(picture.bands), cmyk=False, metadata=metadata)
        notices.append(f"{name} holds no CMYK, so the colours were converted to RGB, unmanaged")
    if picture.bands.shape[2] not in (1, 3) and not (picture.cmyk or form.many_bands):
        raise ImageError(f"{name} cannot hold {picture.bands.shape[2]} bands; write TIFF instead")
    if picture.alpha is not None and (
        not form.alpha or (picture.format != form.name and picture.alpha.shape[2] > 1)
    ):
        picture = replace(picture, alpha=None)
        notices.append(f"the alpha channel was left out of the {name} file")
    if form.types and picture.bands.dtype.name not in form.types:
        picture = _retype(picture, form, metric, notices)
    deep = picture.bands.dtype == np.uint16
    if picture.format != form.name and form.lossy and (deep or metric):
        bits = _KEPT_BITS[form.name] if deep else 8
        notices.append(f"{name} keeps at most {bits} bits, and not exactly")
    # The encoder for AVIF of more than 8 bits takes no metadata.
    if not form.metadata or (form.name == "avif" and deep):
        if picture.metadata.icc or picture.metadata.exif or picture.metadata.xmp:
            notices.append(f"the metadata was left out of the {name} file")
        picture = without_metadata(picture)
    return picture, notices


def without_metadata(picture: Picture) -> Picture:
    """Drop all metadata, turning the pixels so that they still display upright."""
    alpha = None if picture.alpha is None else turn(picture.alpha, picture.metadata.orientation)
    return replace(picture, bands=picture.upright(), alpha=alpha, metadata=Metadata())


def _retype(picture: Picture, form: Format, metric: bool, notices: list[str]) -> Picture:
    old, new = picture.bands.dtype, np.dtype(form.types[-1])
    ratio = full_scale(new) / full_scale(old)
    loss = f"{form.name.upper()} holds no {old.name}, so the result was reduced to {new.name}"
    if metric and new.kind != "f":
        bands, factor = _depth_as_integers(picture.bands, new)
        loss += f", with depth multiplied by {factor:g}"
    else:
        bands = _scaled(picture.bands, 1.0 if metric else ratio, new)
        if metric and old == np.uint16:
            bands[picture.bands == 65535] = np.inf
        if new.kind != "f" and old.kind != "u":
            loss += " and clipped to its range"
    if not np.can_cast(old, new):
        notices.append(loss)
    alpha = None if picture.alpha is None else _scaled(picture.alpha, ratio, new)
    return replace(picture, bands=bands, alpha=alpha)


def _scaled(values: Array, factor: float, dtype: np.dtype[np.generic]) -> Array:
    scaled = values.astype(np.result_type(values.dtype, np.float32)) * factor
    return cast(scaled if dtype.kind == "f" else np.nan_to_num(scaled), dtype)


def _depth_as_integers(depth: Array, dtype: np.dtype[np.generic]) -> tuple[Array, float]:
    """Scale by the largest power of ten that fits, so that the unit stays a plain one."""
    holes, top = find_holes(depth, metric=True), full_scale(dtype) - 1
    known = depth if holes is None else np.where(holes, 0, depth)
    factor = 10.0 ** math.floor(math.log10(top / max(float(known.max()), 1e-9)))
    factor = factor if depth.dtype.kind == "f" else min(factor, 1.0)
    return np.where(known == 0, 0, _scaled(known, factor, dtype).clip(1, int(top))).astype(
        dtype
    ), factor
