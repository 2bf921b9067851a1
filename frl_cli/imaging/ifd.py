"""TIFF directories, the structure of both TIFF tags and EXIF, copied byte for byte.

tifffile cannot write the EXIF and GPS directories, and Pillow changes the types of tags.
"""

import struct
from dataclasses import dataclass
from typing import Literal, NamedTuple

ORIENTATION, XMP, ICC, NO_DATA = 274, 700, 34675, 42113
EXIF_PREFIX = b"Exif\0\0"
"""What JPEG puts before an EXIF block, and some writers of other formats do too."""
_POINTERS = {34665: (40965,), 34853: (), 40965: ()}
"""The EXIF, GPS and interoperability directories, and those that each may point to."""
_TYPE_SIZES = dict(enumerate([1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4], 1)) | {16: 8, 17: 8, 18: 8}
_INTEGER_CODES = {1: "B", 3: "H", 4: "I", 13: "I", 16: "Q", 18: "Q"}


class Value(NamedTuple):
    type: int
    length: int
    data: bytes


type Directory = dict[int, Value | Directory]


@dataclass(frozen=True)
class Layout:
    order: Literal["<", ">"] = "<"
    big: bool = False

    @classmethod
    def of(cls, data: bytes) -> "Layout":
        return cls("<" if data[:2] == b"II" else ">", b"+" in data[2:4])

    @property
    def word(self) -> struct.Struct:
        """An offset. The first directory's stands in the header, at this word's own size."""
        return struct.Struct(self.order + ("Q" if self.big else "I"))

    @property
    def counter(self) -> struct.Struct:
        return struct.Struct(self.order + ("Q" if self.big else "H"))

    @property
    def entry(self) -> struct.Struct:
        return struct.Struct(self.order + ("HHQ8s" if self.big else "HHI4s"))

    def integer(self, value: Value | Directory | None) -> int | None:
        if isinstance(value, Value) and value.type in _INTEGER_CODES and value.length:
            return int(struct.unpack_from(self.order + _INTEGER_CODES[value.type], value.data)[0])
        return None


def read_tags(data: bytes) -> Directory:
    """Return the first directory of a TIFF file or EXIF block, without its damaged entries."""
    layout = Layout.of(data)
    if len(data) < 2 * layout.word.size:
        return {}
    return _read(data, layout.word.unpack_from(data, layout.word.size)[0], layout, (34665, 34853))


def _read(data: bytes, offset: int, layout: Layout, pointers: tuple[int, ...]) -> Directory:
    entry, start = layout.entry, offset + layout.counter.size
    if start > len(data):
        return {}
    count = min(
        layout.counter.unpack_from(data, offset)[0], (len(data) - start) // entry.size, 4096
    )
    directory: Directory = {}
    budget = 2 * len(data)  # Entries may overlap, so their sizes could add up without bound.
    for tag, kind, length, field in entry.iter_unpack(data[start : start + count * entry.size]):
        size = _TYPE_SIZES.get(kind, 0) * length
        at = layout.word.unpack(field)[0]
        if not 0 < size <= budget or (size > len(field) and at + size > len(data)):
            continue
        budget -= size
        value = Value(kind, length, field[:size] if size <= len(field) else data[at : at + size])
        if tag not in _POINTERS:
            directory[tag] = value
        elif tag in pointers and (child := layout.integer(value)):
            directory[tag] = _read(data, child, layout, _POINTERS[tag])
    return directory


def with_tags(data: bytes, directory: Directory) -> bytes:
    """Append `directory` to a TIFF file and make it the first one."""
    layout = Layout.of(data)
    word, start = layout.word, len(data) + len(data) % 2
    view = memoryview(data)
    parts = view[: word.size], word.pack(start), view[2 * word.size :], bytes(len(data) % 2)
    return b"".join([*parts, _write(directory, start, layout)])


def exif_block(directory: Directory, order: str) -> bytes:
    return with_tags((b"II*\0" if order == "<" else b"MM\0*") + bytes(4), directory)


def _write(directory: Directory, offset: int, layout: Layout) -> bytes:
    word = layout.word
    table, heap = bytearray(layout.counter.pack(len(directory))), bytearray()
    heap_start = offset + len(table) + len(directory) * layout.entry.size + word.size
    for tag, value in sorted(directory.items()):
        at = heap_start + len(heap)
        if isinstance(value, dict):
            table += layout.entry.pack(tag, 16 if layout.big else 4, 1, word.pack(at))
            heap += _write(value, at, layout)
        elif len(value.data) <= word.size:
            table += layout.entry.pack(tag, *value)
        else:
            table += layout.entry.pack(tag, value.type, value.length, word.pack(at))
            heap += value.data + bytes(len(value.data) % 2)
    return bytes(table + bytes(word.size) + heap)
