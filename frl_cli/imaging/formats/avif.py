"""AVIF. Pillow carries metadata but only 8 bits; imagecodecs carries 10 and 12 bits."""

import io
from typing import Any

import imagecodecs
import numpy as np
from PIL import AvifImagePlugin

from frl_cli.imaging.arrays import cast
from frl_cli.imaging.formats.pillow import metadata_from, save, save_options
from frl_cli.imaging.picture import Picture, check_frames, check_size


def decode(data: bytes, limit: float) -> Picture:
    image = AvifImagePlugin.AvifImageFile(io.BytesIO(data))
    check_size(*image.size, limit)
    check_frames(image.n_frames)
    pixels, metadata = imagecodecs.avif_decode(data), metadata_from(image.info)
    if pixels.dtype == np.uint8:
        return Picture.split(pixels, metadata)
    bits = 12 if data[data.index(b"av1C") + 6] & 0x20 else 10
    storage = {"bitspersample": bits}
    if (at := data.find(b"colrnclx")) > 0:
        storage |= {"primaries": data[at + 9], "transfer": data[at + 11]}
    return Picture.split(
        cast(pixels * np.float32(65535 / (2**bits - 1)), np.uint16), metadata, **storage
    )


def encode(picture: Picture) -> bytes:
    if picture.bands.dtype == np.uint8:
        options = save_options(picture.metadata)
        layout = "4:0:0" if picture.bands.shape[2] == 1 else "4:4:4"
        return save(picture, ".avif", quality=100, subsampling=layout, speed=10, **options)
    storage: dict[str, Any] = {"bitspersample": 12} | picture.storage
    factor = np.float32((2 ** storage["bitspersample"] - 1) / 65535)
    pixels = cast(picture.joined() * factor, np.uint16)
    return bytes(imagecodecs.avif_encode(pixels, 100, speed=10, **storage))
