"""The data sets that `frl bench` knows, read one pair at a time."""

import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from frl_cli.bench.catalogue import Official
from frl_cli.errors import ImageError, one_line
from frl_cli.imaging.arrays import Array
from frl_cli.imaging.files import read_picture
from frl_cli.imaging.listing import list_images
from frl_cli.imaging.pairs import Pair, find_pairs, fingerprint, load_pair, make_pair
from frl_cli.tasks import Task

_NYU_FIRST_TEST_FRAME = 1000


@dataclass(frozen=True)
class Dataset:
    names: list[str]
    load: Callable[[int], Pair]
    captured: bool = False
    """Every pair has a real noisy image."""
    fingerprints: frozenset[str] = frozenset()
    official: bool = False

    def pairs(self, limit: int | None) -> Iterator[Pair]:
        return (self.load(index) for index in range(len(self.names[:limit])))


def open_dataset(
    path: Path, task: Task, official: Official | None, metres: float | None
) -> Dataset:
    """Open `path` in the official layout if it has that, or else as a folder of pairs."""
    if not path.exists():
        raise ImageError(f"cannot read {path}: No such file or directory")
    if official and official.file and (path / official.file).is_file():
        path = path / official.file
    if official and path.is_file():
        return (
            _nyu(path, task, metres)
            if official.endings is None
            else _zipped(path, task, official.endings)
        )
    if official and official.endings:
        files = {str(file.relative_to(path)): file for file in list_images(path, recursive=True)}
        if dataset := _by_endings(
            list(files), task, official.endings, lambda n: read_picture(files[n]).colours()
        ):
            return dataset
    pairs = find_pairs(path)
    return Dataset(
        [pair.name for pair in pairs],
        lambda index: load_pair(pairs[index], task, metres),
        all(pair.noisy for pair in pairs),
        frozenset(map(fingerprint, pairs)),
    )


def _by_endings(
    files: list[str], task: Task, endings: tuple[str, str], read: Callable[[str], Array]
) -> Dataset | None:
    stems = {file.rpartition(".")[0]: file for file in files if "/." not in f"/{file}"}
    targets = (stem.removesuffix(endings[0]) for stem in stems if stem.endswith(endings[0]))
    names = sorted(name for name in targets if name + endings[1] in stems)

    def load(index: int) -> Pair:
        target, guide = (read(stems[names[index] + ending]) for ending in endings)
        return make_pair(names[index], task, target, guide)

    return Dataset(names, load, official=True) if names else None


def _zipped(path: Path, task: Task, endings: tuple[str, str]) -> Dataset:
    def read(name: str) -> Array:
        try:
            with zipfile.ZipFile(path) as archive:
                return read_picture(path / name, data=archive.read(name)).colours()
        except Exception as error:  # zipfile passes on the errors of every decompressor.
            raise ImageError(f"cannot read {path / name}: {one_line(error)}") from error

    try:
        with zipfile.ZipFile(path) as archive:
            dataset = _by_endings(archive.namelist(), task, endings, read)
    except (OSError, zipfile.BadZipFile) as error:
        raise ImageError(f"cannot read {path}: {one_line(error)}") from error
    if dataset is None:
        raise ImageError(f"{path} holds no pairs named *{endings[0]}.* and *{endings[1]}.*")
    return dataset


def _nyu(path: Path, task: Task, metres: float | None) -> Dataset:
    import h5py

    def read(name: str, index: int | None = None) -> Array:
        try:
            with h5py.File(path, "r") as file:
                return (
                    np.arange(len(file[name])) if index is None else np.asarray(file[name][index]).T
                )
        except (OSError, LookupError) as error:
            raise ImageError(f"cannot read {path} as NYU Depth v2: {one_line(error)}") from error

    frames = read("depths")[_NYU_FIRST_TEST_FRAME:].tolist()
    if not frames:
        raise ImageError(f"{path} has no test frames, which start at {_NYU_FIRST_TEST_FRAME}")

    def load(index: int) -> Pair:
        depth, colour = read("depths", frames[index]), read("images", frames[index])
        return make_pair(str(frames[index]), task, depth[..., None], colour, metres=metres)

    return Dataset([str(frame) for frame in frames], load, official=True)
