"""Folders of clean pairs, `NAME_target.*` with `NAME_guide.*`, for training and measuring."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from frl_cli.errors import ImageError
from frl_cli.imaging.arrays import Array, full_scale
from frl_cli.imaging.files import read_picture
from frl_cli.imaging.guide import Guide, prepare_guide
from frl_cli.imaging.listing import list_images
from frl_cli.imaging.values import find_holes
from frl_cli.tasks import Task


@dataclass(frozen=True)
class PairFiles:
    name: str
    target: Path
    guide: Path | None
    noisy: Path | None = None
    """A real noisy capture of the target."""


@dataclass(frozen=True)
class Pair:
    name: str
    target: NDArray[np.float32]
    """(H, W, C) in [0, 1], with NaN at holes."""
    guide: Guide | None
    noisy: NDArray[np.float32] | None = None


def find_pairs(folder: Path) -> list[PairFiles]:
    """List the pairs in `folder`. A pair with a `NAME_noisy` file may lack its guide."""
    groups: dict[str, dict[str, Path]] = defaultdict(dict)
    for path in list_images(folder, recursive=False):
        name, _, role = path.stem.rpartition("_")
        if role in ("target", "guide", "noisy") and groups[name].setdefault(role, path) != path:
            raise ImageError(f"{path} and {groups[name][role]} are both the {role} of {name}")
    pairs = []
    for name, files in sorted(groups.items()):
        if "target" not in files or len(files) == 1:
            missing = "guide" if "target" in files else "target"
            raise ImageError(f"{next(iter(files.values()))} has no {name}_{missing} beside it")
        pairs.append(PairFiles(name, files["target"], files.get("guide"), files.get("noisy")))
    if not pairs:
        raise ImageError(f"{folder} holds no pairs named NAME_target.* and NAME_guide.*")
    return pairs


def fingerprint(files: PairFiles) -> str:
    """Return a short hash of the target, by which a checkpoint remembers what it was trained on."""
    return hashlib.sha256(files.target.read_bytes()).hexdigest()[:12]


def load_pair(files: PairFiles, task: Task, metres: float | None = None) -> Pair:
    target, guide, noisy = (
        read_picture(path).colours() if path else None
        for path in (files.target, files.guide, files.noisy)
    )
    assert target is not None
    try:
        return make_pair(files.name, task, target, guide, noisy, metres)
    except ImageError as error:
        raise ImageError(f"{files.target}: {error}") from error


def make_pair(
    name: str,
    task: Task,
    target: Array,
    guide: Array | None,
    noisy: Array | None = None,
    metres: float | None = None,
) -> Pair:
    """Scale a pair to [0, 1]: photos by their type, depth by its own range or else by `metres`.

    With `metres`, integers count as millimetres and floats as metres.
    """
    if target.shape[2] not in (1, task.channels):
        raise ImageError(f"a {task.name} target cannot have {target.shape[2]} channels")
    if noisy is not None and noisy.shape != target.shape:
        raise ImageError("the noisy image and the target differ in size or channels")
    clean = _with_nan_holes(target, task)
    if np.isnan(clean).all():
        raise ImageError("the target has no valid pixel")
    low, span = 0.0, 1.0
    if task.metric and metres:
        span = metres if target.dtype.kind == "f" else metres * 1000
    elif task.metric:
        low = float(np.nanmin(clean))
        span = float(np.nanmax(clean)) - low or 1.0
    return Pair(
        name,
        (clean - low) / span,
        None if guide is None else prepare_guide(guide, target, None),
        None if noisy is None else (_with_nan_holes(noisy, task) - low) / span,
    )


def _with_nan_holes(pixels: Array, task: Task) -> NDArray[np.float32]:
    values = pixels.astype(np.float32) / (1.0 if task.metric else full_scale(pixels.dtype))
    holes = find_holes(pixels, task.metric)
    return values if holes is None else np.where(holes, np.float32("nan"), values)
