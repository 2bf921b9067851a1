"""JPEG. A phone's extra frames (previews, gain maps) are not pages, and are left out."""

import io

from PIL import JpegImagePlugin

from frl_cli.errors import ImageError
from frl_cli.imaging.formats.pillow import picture_from, save, save_options
from frl_cli.imaging.picture import Picture, check_size

_QUALITY = 98


def decode(data: bytes, limit: float) -> Picture:
    image = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
    check_size(*image.size, limit)
    # Every block takes a bit at least. libjpeg would paint the missing ones grey without a word.
    if len(data) * 8 < image.width * image.height / 64:
        raise ImageError("the JPEG file is cut short")
    segments = [
        bytes([0xFF, 0xFE if name == "COM" else 0xE0 + int(name[3:])])
        + (len(body) + 2).to_bytes(2)
        + body
        for name, body in image.applist
        if not body.startswith((b"JFIF", b"Adobe", b"MPF\0"))  # These describe the old encoding.
    ]
    picture = picture_from(image, b"".join(segments))
    if image.info.get("jfif_unit") in (1, 2):
        picture.storage["dpi"] = image.info.get("dpi", (0, 0))
    return picture


def encode(picture: Picture) -> bytes:
    native = picture.metadata.native
    return save(
        picture,
        ".jpg",
        mode="CMYK" if picture.cmyk else None,
        quality=_QUALITY,
        subsampling=0,
        **picture.storage,
        **({"extra": native} if native else save_options(picture.metadata)),
    )
