"""HEIC, through pillow-heif. Its depth and thumbnail images are not pages."""

import io

import numpy as np
import pillow_heif

from frl_cli.imaging.formats.pillow import metadata_from, save_options
from frl_cli.imaging.picture import Picture, check_frames, check_size


def decode(data: bytes, limit: float) -> Picture:
    file = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)
    check_size(file.size[0], file.size[1], limit)
    check_frames(len(file))
    pillow_heif.set_orientation(file.info)  # libheif turns the pixels upright itself.
    colour = {name: file.info[name] for name in ("nclx_profile",) if name in file.info}
    return Picture.split(np.array(file), metadata_from(file.info), **colour)


def encode(picture: Picture) -> bytes:
    pixels = np.atleast_3d(picture.joined())
    mode = ("L", "LA", "RGB", "RGBA")[pixels.shape[2] - 1] + (";16" if pixels.itemsize == 2 else "")
    image = pillow_heif.from_bytes(mode, pixels.shape[1::-1], pixels.tobytes())
    image.info.update(save_options(picture.metadata) | picture.storage)
    file = io.BytesIO()
    image.save(file, quality=-1, chroma=444, enc_params={"preset": "ultrafast"})
    return file.getvalue()
