"""PFM: 32-bit floats, bottom row first. Pillow reads only the grey kind."""

import re

import numpy as np

from frl_cli.errors import ImageError
from frl_cli.imaging.picture import Picture, check_size

_HEADER = re.compile(rb"P([Ff])\s+(\d{1,10})\s+(\d{1,10})\s+(-?)([\d.eE+-]+)[ \r]*\n")


def decode(data: bytes, limit: float) -> Picture:
    header = _HEADER.match(data)
    if header is None:
        raise ImageError("the PFM header is damaged")
    height, width, channels = int(header[3]), int(header[2]), 3 if header[1] == b"F" else 1
    check_size(width, height, limit)
    values = np.frombuffer(
        data, "<f4" if header[4] else ">f4", height * width * channels, header.end()
    )
    return Picture(
        values.reshape(height, width, channels)[::-1], storage={"unit": header[5].decode()}
    )


def encode(picture: Picture) -> bytes:
    height, width, channels = picture.bands.shape
    kind, unit = "f" if channels == 1 else "F", picture.storage.get("unit", "1.0")
    header = f"P{kind}\n{width} {height}\n-{unit}\n"
    return header.encode() + picture.bands[::-1].astype("<f4").tobytes()
