"""TIFF, with GeoTIFF, EXIF and every other descriptive tag."""

import io
import math

import numpy as np
import tifffile

from frl_cli.errors import ImageError
from frl_cli.imaging import ifd
from frl_cli.imaging.arrays import Array, full_scale, is_grey
from frl_cli.imaging.formats import raw_error
from frl_cli.imaging.picture import Metadata, Picture, check_frames, check_size

_STRUCTURE = {
    *(
        254,
        255,
        256,
        257,
        258,
        259,
        262,
        266,
        273,
        277,
        278,
        279,
        280,
        281,
        284,
        288,
        289,
        292,
        293,
    ),
    *(317, 320, 322, 323, 324, 325, 330, 332, 338, 339, 340, 341, 347, 529, 530, 531, 532),
    *range(512, 522),
    *range(32995, 32999),
    *(37724, 50674),  # Photoshop's layers, which would show the old pixels; LERC's parameters.
}
"""Tags that say how the pixels are stored, and so belong to one file only."""
_WHITE_IS_ZERO, _GREY, _RGB, _PALETTE, _CMYK, _YCBCR = 0, 1, 2, 3, 5, 6
_RAW_PHOTOMETRICS = (32803, 34892)
_STRAIGHT_ALPHA = 2


def decode(data: bytes, limit: float) -> Picture:
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        if not file.pages:
            raise ImageError("the TIFF file is cut short")
        page = file.pages.first
        if page.photometric in _RAW_PHOTOMETRICS or (page.is_dng and page.is_reduced):
            raise raw_error()
        check_size(page.imagewidth, page.imagelength, limit, page.samplesperpixel)
        check_size(max(1, page.tilewidth), max(1, page.tilelength), limit, page.samplesperpixel)
        area = page.imagewidth * page.imagelength
        others = (other.aspage() for other in file.pages[1:])
        pages = [
            p for p in others if not p.subfiletype & 5 and p.imagewidth * p.imagelength > area / 3
        ]
        check_frames(max(page.imagedepth, 1 + len(pages)))
        ends = [sum(part) for part in zip(page.dataoffsets, page.databytecounts, strict=False)]
        if len(ends) < math.prod(page.chunked) or max(ends) > len(data):
            raise ImageError("the TIFF file is cut short")
        planes = page.asarray(squeeze=False)[:, 0]
        pixels = _displayable(np.moveaxis(planes, 0, 2).reshape(*planes.shape[1:3], -1), page)
    # Many writers add a fourth channel to RGB without saying that it is alpha.
    unmarked = page.photometric == _RGB and pixels.shape[2] == 4
    marked = pixels.shape[2] > 1 and any(page.extrasamples[-1:])
    bands, alpha = (pixels[..., :-1], pixels[..., -1:]) if marked or unmarked else (pixels, None)
    storage = {
        "compressed": page.compression != 1,
        "planar": len(planes) > 1,
        "grey": page.photometric in (_WHITE_IS_ZERO, _GREY),
        "alpha": int(page.extrasamples[-1]) if page.extrasamples else _STRAIGHT_ALPHA,
    }
    cmyk = page.photometric == _CMYK and bands.shape[2] == 4
    return Picture(bands, alpha, cmyk, _metadata(data), storage=storage)


def _displayable(pixels: Array, page: tifffile.TiffPage) -> Array:
    """Undo palettes, inverted grey and samples of under 8 bits."""
    from_jpeg = page.photometric == _YCBCR and page.compression in (6, 7)
    if page.photometric not in (_WHITE_IS_ZERO, _GREY, _RGB, _PALETTE, _CMYK) and not from_jpeg:
        raise ImageError("the TIFF file's colour model is not supported; convert it to RGB")
    if page.photometric == _PALETTE and page.colormap is not None:
        table = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        colours = table.astype(np.uint8)[pixels[..., 0].astype(np.intp)]
        return colours[..., :1] if is_grey(colours) else colours
    bits = int(np.max(page.bitspersample))
    if bits < 8:
        pixels = pixels.astype(np.uint8) * np.uint8(255 // (2**bits - 1))
    if page.photometric == _WHITE_IS_ZERO and pixels.dtype.kind == "u":
        white = 2**bits - 1 if bits > 8 else full_scale(pixels.dtype)
        pixels[..., 0] = int(white) - pixels[..., 0]
    return pixels


def _metadata(data: bytes) -> Metadata:
    tags = _descriptive_tags(data)
    icc, xmp = (tags.pop(tag, None) for tag in (ifd.ICC, ifd.XMP))
    return Metadata(
        icc.data if isinstance(icc, ifd.Value) else None,
        ifd.exif_block(tags, ifd.Layout.of(data).order) if tags else None,
        xmp.data if isinstance(xmp, ifd.Value) else None,
    )


def _descriptive_tags(data: bytes) -> ifd.Directory:
    return {tag: value for tag, value in ifd.read_tags(data).items() if tag not in _STRUCTURE}


def encode(picture: Picture) -> bytes:
    metadata, storage, pixels = picture.metadata, picture.storage, picture.joined()
    count = picture.bands.shape[2]
    grey = count < 3 or storage.get("grey")
    photometric, colours = (_CMYK, 4) if picture.cmyk else (_GREY, 1) if grey else (_RGB, 3)
    extras = [0] * (count - colours)
    if picture.alpha is not None:
        extras.append(storage.get("alpha", _STRAIGHT_ALPHA))
    planar = storage.get("planar") and pixels.ndim == 3
    compressed = storage.get("compressed", True)
    file = io.BytesIO()
    tifffile.imwrite(
        file,
        np.moveaxis(pixels, 2, 0) if planar else pixels,
        byteorder=ifd.Layout.of(metadata.exif or b"II").order,
        photometric=photometric,
        planarconfig="separate" if planar else "contig" if pixels.ndim == 3 else None,
        extrasamples=extras or None,
        compression="zlib" if compressed else None,
        compressionargs={"level": 1} if compressed else None,
        predictor=compressed and pixels.dtype.kind != "f" and pixels.itemsize <= 4,
        bigtiff=pixels.nbytes > 2**32 - 2**28,
        metadata=None,
        software=False,
    )
    tags = _descriptive_tags(metadata.exif or b"")
    for tag, kind, value in ((ifd.ICC, 7, metadata.icc), (ifd.XMP, 1, metadata.xmp)):
        if value:
            tags[tag] = ifd.Value(kind, len(value), value)
    data = file.getvalue()
    return ifd.with_tags(data, ifd.read_tags(data) | tags) if tags else data
