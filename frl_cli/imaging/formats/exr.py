"""OpenEXR, through OpenImageIO, which reads and writes named files only."""

import tempfile
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from frl_cli.imaging.picture import Picture, check_frames, check_size


def decode(data: bytes, limit: float) -> Picture:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "image.exr")
        path.write_bytes(data)
        file = oiio.ImageInput.open(str(path))
        if file is None:
            raise ValueError(oiio.geterror().replace(str(path), "the file"))
        try:
            spec = oiio.ImageSpec(file.spec())
            check_size(spec.width, spec.height, limit, spec.nchannels)
            check_frames(spec.get_int_attribute("oiio:subimages", 1))
            pixels = file.read_image(oiio.UNKNOWN if not spec.channelformats else oiio.FLOAT)
            if pixels is None:
                raise ValueError(file.geterror().replace(str(path), "the file"))
        finally:
            file.close()
    # Channels from alpha on (alpha, Z, masks) pass through as they are.
    count = spec.alpha_channel if spec.alpha_channel > 0 else spec.nchannels
    alpha = pixels[..., count:] if count < spec.nchannels else None
    return Picture(pixels[..., :count], alpha, storage={"spec": spec})


def encode(picture: Picture) -> bytes:
    pixels = np.atleast_3d(picture.joined())
    height, width, channels = pixels.shape
    kind = oiio.HALF if pixels.itemsize == 2 else oiio.FLOAT
    spec = oiio.ImageSpec(
        picture.storage.get("spec") or oiio.ImageSpec(width, height, channels, kind)
    )
    if channels == 2 and picture.alpha is not None:
        spec.channelnames = (spec.channelnames[0] if picture.storage else "Y", "A")
    spec.attribute("compression", "zip")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "image.exr")
        file = oiio.ImageOutput.create(str(path))
        if not (file and file.open(str(path), spec) and file.write_image(pixels) and file.close()):
            raise ValueError(file.geterror() if file else oiio.geterror())
        return path.read_bytes()
