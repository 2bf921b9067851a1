"""The file formats: how each is recognised, and what it can hold.

Each has a module with `decode(data, limit) -> Picture` and `encode(picture) -> bytes`, which is
imported on first use. This table itself needs only the standard library.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from frl_cli.errors import ImageError, UsageError

_ANY_TYPE = ()
_BYTES = ("uint8",)
_WORDS = ("uint8", "uint16")
_RAW_ADVICE = "this is camera RAW; develop it to a 16-bit TIFF first (darktable, RawTherapee)"
_RAW_SUFFIXES = {f".{s}" for s in "3fr arw cr2 cr3 dng iiq nef nrw orf pef raf rw2 srw".split()}  # noqa: SIM905
_RAW_MAGIC = rb"II\*\0.{4}CR|.{4}ftypcrx |FUJIFILM|IIR[OS]|MMOR|IIU\0"


@dataclass(frozen=True)
class Format:
    name: str
    """Also the name of its module."""
    suffixes: tuple[str, ...]
    magic: bytes
    types: tuple[str, ...]
    """The pixel types that it holds, narrowest first; empty for all."""
    alpha: bool = True
    cmyk: bool = False
    many_bands: bool = False
    metadata: bool = False
    lossy: bool = False
    extra: str | None = None


FORMATS = {
    each.name: each
    for each in (
        Format("png", (".png",), rb"\x89PNG", _WORDS, metadata=True),
        Format(
            "jpeg",
            (".jpg", ".jpeg", ".jpe", ".jfif"),
            rb"\xff\xd8\xff",
            _BYTES,
            alpha=False,
            cmyk=True,
            metadata=True,
            lossy=True,
        ),
        Format(
            "tiff",
            (".tif", ".tiff"),
            rb"II[*+]\0|MM\0[*+]",
            _ANY_TYPE,
            cmyk=True,
            many_bands=True,
            metadata=True,
        ),
        Format("webp", (".webp",), rb"RIFF.{4}WEBP", _BYTES, metadata=True),
        Format("bmp", (".bmp",), rb"BM.{12}.\0\0\0", _BYTES),
        Format("pnm", (".pnm", ".pgm", ".ppm", ".pbm"), rb"P[1-6]\s", _WORDS, alpha=False),
        Format("pfm", (".pfm",), rb"P[Ff]\s", ("float32",), alpha=False),
        Format("npy", (".npy",), rb"\x93NUMPY", _ANY_TYPE, many_bands=True),
        Format(
            "avif", (".avif",), rb".{4}ftyp(.{4}){0,8}avi[fs]", _WORDS, metadata=True, lossy=True
        ),
        Format("jxl", (".jxl",), rb"\xff\x0a|\0\0\0\x0cJXL ", (*_WORDS, "float16", "float32")),
        Format("exr", (".exr",), rb"v/1\x01", ("float16", "float32"), many_bands=True, extra="exr"),
        Format(
            "heic",
            (".heic", ".heif", ".hif"),
            rb".{4}ftyp(he[ivm][cxms]|m[is]f1)",
            _WORDS,
            metadata=True,
            lossy=True,
            extra="heic",
        ),
    )
}
BY_SUFFIX = {suffix: each for each in FORMATS.values() for suffix in each.suffixes}


def recognise(data: bytes, path: Path) -> Format:
    """Return the format by content. The name only tells camera RAW from the TIFF it poses as."""
    found = next((each for each in FORMATS.values() if re.match(each.magic, data, re.S)), None)
    named_raw = path.suffix.lower() in _RAW_SUFFIXES and found in (None, FORMATS["tiff"])
    if not data:
        raise ImageError("the file is empty")
    if named_raw or re.match(_RAW_MAGIC, data, re.S):
        raise raw_error()
    if found is None:
        raise ImageError(f"this is not an image in a known format ({', '.join(FORMATS)})")
    return found


def raw_error() -> ImageError:
    return ImageError(_RAW_ADVICE)


def suffix_for(name: str) -> str:
    """Return the file suffix for a `--format` value such as `tiff`, `jpg` or `.PNG`."""
    suffix = "." + name.lower().lstrip(".")
    if suffix not in BY_SUFFIX:
        raise UsageError(f"format must be one of {', '.join(FORMATS)}, not {name!r}")
    return suffix
