"""NumPy arrays: (H, W), (H, W, C), or channels first. Never pickled objects."""

import io

import numpy as np

from frl_cli.errors import ImageError
from frl_cli.imaging.picture import Picture, check_size

_MOST_BANDS = 16


def decode(data: bytes, limit: float) -> Picture:
    file = io.BytesIO(data)
    first_version = np.lib.format.read_magic(file) == (1, 0)
    read = (
        np.lib.format.read_array_header_1_0
        if first_version
        else np.lib.format.read_array_header_2_0
    )
    shape, fortran, dtype = read(file)
    planar = len(shape) == 3 and shape[0] <= 4 < shape[2]
    sides = (*shape[1:], shape[0]) if planar else (*shape, 1)
    if len(shape) not in (2, 3) or sides[2] > _MOST_BANDS or dtype.kind not in "uif":
        raise ImageError(f"an array of {dtype} with the shape {shape} is not one image")
    check_size(sides[1], sides[0], limit, sides[2])
    values = np.frombuffer(data, dtype, int(np.prod(shape)), file.tell())
    pixels = values.reshape(shape, order="F" if fortran else "C")
    return Picture.split(
        np.moveaxis(pixels, 0, 2) if planar else pixels, planar=planar, rank=len(shape)
    )


def encode(picture: Picture) -> bytes:
    pixels = picture.joined()
    pixels = np.atleast_3d(pixels) if picture.storage.get("rank") == 3 else pixels
    file = io.BytesIO()
    np.save(file, np.moveaxis(pixels, 2, 0) if picture.storage.get("planar") else pixels)
    return file.getvalue()
