"""BMP. Pillow writes alpha in a form that readers ignore, so imagecodecs encodes."""

import io

import imagecodecs
from PIL import BmpImagePlugin

from frl_cli.imaging.formats.pillow import picture_from
from frl_cli.imaging.picture import Picture, check_size


def decode(data: bytes, limit: float) -> Picture:
    image = BmpImagePlugin.BmpImageFile(io.BytesIO(data))
    check_size(*image.size, limit)
    return picture_from(image)


def encode(picture: Picture) -> bytes:
    pixels = picture.joined()
    grey_with_alpha = pixels.shape[2:] == (2,)
    return bytes(
        imagecodecs.bmp_encode(pixels[..., [0, 0, 0, 1]].copy() if grey_with_alpha else pixels)
    )
