"""PBM, PGM and PPM, read here because Pillow narrows 16-bit colour and rescales other ranges."""

import io
import re

import numpy as np
from PIL import PpmImagePlugin

from frl_cli.errors import ImageError
from frl_cli.imaging.arrays import full_scale
from frl_cli.imaging.formats.pillow import picture_from
from frl_cli.imaging.picture import Picture, check_size

_HEADER = re.compile(rb"P([2356])" + rb"(?:\s|#[^\n\r]*+)++(\d{1,10})" * 3 + rb"\s")


def decode(data: bytes, limit: float) -> Picture:
    if data[1:2] in b"14":
        image = PpmImagePlugin.PpmImageFile(io.BytesIO(data))
        check_size(*image.size, limit)
        return picture_from(image)
    header = _HEADER.match(data)
    if header is None or not 0 < int(header[4]) < 65536:
        raise ImageError("the PNM header is damaged")
    kind, width, height, white = map(int, header.groups())
    check_size(width, height, limit)
    shape = height, width, 3 if kind in (3, 6) else 1
    dtype, count = np.dtype(">u2" if white > 255 else "u1"), int(np.prod(shape))
    if kind < 4:
        values = np.array(re.sub(rb"#.*", b"", data[header.end() :]).split()[:count], dtype)
    else:
        values = np.frombuffer(data, dtype, count, header.end())
    return Picture(values.reshape(shape), storage={"white": white})


def encode(picture: Picture) -> bytes:
    height, width, channels = picture.bands.shape
    white = picture.storage.get("white", int(full_scale(picture.bands.dtype)))
    pixels = np.minimum(picture.bands, white).astype(">u2" if white > 255 else "u1")
    return f"P{5 if channels == 1 else 6}\n{width} {height}\n{white}\n".encode() + pixels.tobytes()
