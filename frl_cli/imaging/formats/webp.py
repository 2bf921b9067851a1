"""WebP, always written losslessly: its lossy mode halves the resolution of colour."""

import io

from PIL import WebPImagePlugin

from frl_cli.imaging.formats.pillow import picture_from, save, save_options
from frl_cli.imaging.picture import Picture, check_frames, check_size


def decode(data: bytes, limit: float) -> Picture:
    image = WebPImagePlugin.WebPImageFile(io.BytesIO(data))
    check_size(*image.size, limit)
    check_frames(image.n_frames)
    return picture_from(image)


def encode(picture: Picture) -> bytes:
    options = save_options(picture.metadata)
    return save(picture, ".webp", lossless=True, exact=True, method=0, quality=0, **options)
