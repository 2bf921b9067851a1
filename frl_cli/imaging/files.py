"""Reading and encoding pictures in any format, with every failure as one clear line."""

import importlib
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from frl_cli.atomic import write_atomically
from frl_cli.errors import ImageError, one_line
from frl_cli.imaging.arrays import Array
from frl_cli.imaging.convert import convert
from frl_cli.imaging.formats import BY_SUFFIX, Format, recognise
from frl_cli.imaging.picture import Picture
from frl_cli.options import MAX_MEGAPIXELS


def read_picture(path: Path, limit: float = MAX_MEGAPIXELS, data: bytes | None = None) -> Picture:
    """Decode the file at `path` by its content, or else `data`, which `path` then only names."""
    try:
        data = path.read_bytes() if data is None else data
        return _decode(data, recognise(data, path), limit)
    except (OSError, ImageError) as error:
        raise ImageError(f"cannot read {path}: {one_line(error)}") from error


def _decode(data: bytes, form: Format, limit: float) -> Picture:
    codec = _codec(form)
    try:
        picture: Picture = codec.decode(data, limit)
    except ImageError:
        raise
    except MemoryError as error:
        raise ImageError("there is not enough memory to decode it") from error
    except Exception as error:  # On damaged input, decoders raise errors of every kind.
        cause = one_line(error)[:120]
        raise ImageError(
            f"the {form.name.upper()} file is damaged or cut short ({cause})"
        ) from error
    dtype = picture.bands.dtype.newbyteorder("=")
    if dtype.kind not in "uif" or picture.bands.ndim != 3 or not picture.bands.size:
        raise ImageError(f"its pixels are {dtype} of the shape {picture.bands.shape}, not an image")
    return replace(picture, bands=picture.bands.astype(dtype, copy=False), format=form.name)


def encode_picture(picture: Picture, form: Format) -> bytes:
    """Encode a picture that `convert` has fitted to `form`."""
    codec = _codec(form)
    try:
        data: bytes = codec.encode(picture)
    except (OSError, ValueError, RuntimeError) as error:
        raise ImageError(
            f"cannot encode the result as {form.name.upper()}: {one_line(error)}"
        ) from error
    return data


def _codec(form: Format) -> ModuleType:
    try:
        return importlib.import_module(f"frl_cli.imaging.formats.{form.name}")
    except ImportError as error:
        if form.extra is None:
            raise
        advice = f"run pip install '.[{form.extra}]' in frl's source folder"
        raise ImageError(f"{form.name.upper()} needs the '{form.extra}' extra: {advice}") from error


def write_pixels(pixels: Array, path: Path) -> None:
    """Write a bare array in the format that the name of `path` asks for."""
    form = BY_SUFFIX[path.suffix.lower()]
    write_atomically(
        path, encode_picture(convert(Picture.split(pixels), form, metric=False)[0], form)
    )
