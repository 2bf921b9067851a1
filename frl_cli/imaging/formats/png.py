"""PNG. Pillow narrows 16-bit colour and encodes slowly, so pixels go through imagecodecs."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress

import imagecodecs

from frl_cli.errors import ImageError
from frl_cli.imaging.ifd import EXIF_PREFIX
from frl_cli.imaging.picture import Metadata, Picture, check_frames, check_size

_AFTER_HEADER = 33
_XMP_KEY = b"XML:com.adobe.xmp\0"
_RAW_EXIF_KEYS = (b"Raw profile type exif\0", b"Raw profile type APP1\0")
_COLOUR_CHUNKS = (b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"cICP", b"mDCV", b"cLLI", b"pCAL", b"sCAL")
_MOST_TEXT = 1 << 26


def decode(data: bytes, limit: float) -> Picture:
    width, height = struct.unpack_from(">II", data, 16)
    check_size(width, height, limit)
    kept: list[bytes] = []
    found: dict[str, bytes] = {}
    for kind, body in _chunks(data):
        if kind == b"acTL":
            check_frames(int.from_bytes(body[:4]))
        # A lower-case last letter marks a chunk as safe to copy when the pixels change.
        if kind in _COLOUR_CHUNKS or kind[3:].islower():
            kept.append(_chunk(kind, bytes(body)))
            with suppress(zlib.error, ValueError, IndexError):
                found |= _interpret(kind, bytes(body))
    return Picture.split(imagecodecs.png_decode(data), Metadata(**found, native=b"".join(kept)))


def encode(picture: Picture) -> bytes:
    data = imagecodecs.png_encode(
        picture.joined(),
        level=1,
        strategy=imagecodecs.PNG.STRATEGY.RLE,
        filter=imagecodecs.PNG.FILTER.SUB,
    )
    metadata, chunks = picture.metadata, []
    if metadata.icc:
        chunks.append(_chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)))
    if metadata.exif:
        chunks.append(_chunk(b"eXIf", metadata.exif))
    if metadata.xmp:
        chunks.append(_chunk(b"iTXt", _XMP_KEY + bytes(4) + metadata.xmp))
    view = memoryview(data)
    return b"".join(
        [view[:_AFTER_HEADER], metadata.native or b"".join(chunks), view[_AFTER_HEADER:]]
    )


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    at = 8
    while at + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        if kind == b"IEND":
            return
        yield kind, memoryview(data)[at + 8 : at + 8 + length]
        at += length + 12
    raise ImageError("the PNG file is cut short")


def _chunk(kind: bytes, body: bytes) -> bytes:
    return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)


def _interpret(kind: bytes, body: bytes) -> dict[str, bytes]:
    rest = body.partition(b"\0")[2]
    if kind == b"eXIf":
        return {"exif": body.removeprefix(EXIF_PREFIX)}
    if kind == b"iCCP":
        return {"icc": _inflate(rest[1:])}
    if kind == b"iTXt" and body.startswith(_XMP_KEY):
        text = rest[2:].split(b"\0", 2)[2]
        return {"xmp": _inflate(text) if rest[0] else text}
    if kind in (b"zTXt", b"tEXt") and body.startswith(_RAW_EXIF_KEYS):  # As ImageMagick writes it.
        text = _inflate(rest[1:]) if kind == b"zTXt" else rest
        return {"exif": bytes.fromhex(text.split(None, 2)[2].decode()).removeprefix(EXIF_PREFIX)}
    return {}


def _inflate(data: bytes) -> bytes:
    return zlib.decompressobj().decompress(data, _MOST_TEXT)
