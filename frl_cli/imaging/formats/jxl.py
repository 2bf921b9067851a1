"""JPEG XL, written losslessly. imagecodecs hides the header, so the size is read here."""

import imagecodecs
import numpy as np

from frl_cli.imaging.arrays import cast, full_scale
from frl_cli.imaging.picture import Picture, check_frames, check_size

_RATIOS = (None, (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))


class _Bits:
    """The start of a codestream, least significant bit first."""

    def __init__(self, data: bytes) -> None:
        at = 0
        while data[at : at + 2] != b"\xff\x0a":  # Step through the container's boxes.
            size, kind = int.from_bytes(data[at : at + 4]), data[at + 4 : at + 8]
            header = 16 if size == 1 else 8
            size = int.from_bytes(data[at + 8 : at + 16]) if size == 1 else size
            step = {b"jxlc": header, b"jxlp": header + 4}.get(kind, size)
            if step < 8:
                raise ValueError("it has no codestream")
            at += step
        self.value = int.from_bytes(data[at + 2 : at + 34], "little")

    def read(self, count: int) -> int:
        self.value, field = divmod(self.value, 1 << count)
        return field

    def size(self) -> tuple[int, int]:
        small = self.read(1)

        def side() -> int:
            return (self.read(5) + 1) * 8 if small else self.read((9, 13, 18, 30)[self.read(2)]) + 1

        height, ratio = side(), _RATIOS[self.read(3)]
        return height * ratio[0] // ratio[1] if ratio else side(), height

    def depth(self) -> int | None:
        """Return the bits of an integer sample, where nothing optional comes before them."""
        if self.read(1) or self.read(1) or self.read(1):
            return None
        return (8, 10, 12, 0)[self.read(2)] or self.read(6) + 1


def decode(data: bytes, limit: float) -> Picture:
    header = _Bits(data)
    width, height = header.size()
    check_size(width, height, limit)
    pixels = imagecodecs.jpegxl_decode(data)
    if sorted(pixels.shape[:2]) != sorted((width, height)):
        check_frames(len(pixels))
    bits = header.depth()
    if bits and pixels.dtype.kind == "u" and bits < 8 * pixels.itemsize:
        pixels = cast(pixels * np.float32(full_scale(pixels.dtype) / (2**bits - 1)), pixels.dtype)
    return Picture.split(pixels)


def encode(picture: Picture) -> bytes:
    pixels = picture.joined()
    # libjxl's quick paths fail where float32 changes sign: github.com/libjxl/libjxl/issues/4902
    signed = pixels.dtype == np.float32 and np.signbit(pixels).any()
    return bytes(imagecodecs.jpegxl_encode(pixels, lossless=True, effort=8 if signed else 2))
