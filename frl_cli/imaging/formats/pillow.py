"""What the formats that Pillow decodes have in common."""

from typing import Any

import numpy as np
from PIL import Image

from frl_cli.imaging.arrays import is_grey
from frl_cli.imaging.ifd import EXIF_PREFIX
from frl_cli.imaging.picture import Metadata, Picture


def picture_from(image: Image.Image, native: bytes | None = None) -> Picture:
    metadata = metadata_from(image.info, native)
    if image.mode == "CMYK":
        return Picture(np.asarray(image), cmyk=True, metadata=metadata)
    if image.mode == "P":
        colours = np.asarray(image.convert("RGB"))
        return Picture(colours[..., :1] if is_grey(colours) else colours, metadata=metadata)
    return Picture.split(np.asarray(image.convert("L") if image.mode == "1" else image), metadata)


def metadata_from(info: dict[Any, Any], native: bytes | None = None) -> Metadata:
    exif = (info.get("exif") or b"").removeprefix(EXIF_PREFIX)
    return Metadata(info.get("icc_profile") or None, exif or None, info.get("xmp") or None, native)


def save_options(metadata: Metadata) -> dict[str, Any]:
    exif = metadata.exif and EXIF_PREFIX + metadata.exif
    options = {"icc_profile": metadata.icc, "exif": exif, "xmp": metadata.xmp}
    return {name: value for name, value in options.items() if value}


def save(picture: Picture, suffix: str, **options: Any) -> bytes:
    import imageio.v3 as imageio

    data: bytes = imageio.imwrite(
        "<bytes>", picture.joined(), plugin="pillow", extension=suffix, is_batch=False, **options
    )
    return data
