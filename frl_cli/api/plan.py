"""Pairing targets with guides and naming their outputs, all before any work starts."""

import os
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from frl_cli.errors import FrlError, ImageError, UsageError
from frl_cli.imaging.formats import BY_SUFFIX, Format, suffix_for
from frl_cli.imaging.listing import list_images

STREAM = Path("-")
"""Standard input or output."""
_MARK = "_denoised"


@dataclass(frozen=True)
class Request:
    target: Path
    guide: Path | None = None
    output: Path | None = None
    into_folder: bool = False
    """`output` is a folder, though it may not exist yet."""
    format: str | None = None
    compare: Path | None = None
    recursive: bool = False
    pair: tuple[str, str] | None = None
    """The endings of the stems of targets and of guides."""
    shard: tuple[int, int] = (1, 1)


@dataclass(frozen=True)
class Item:
    target: Path
    guide: Path | None
    output: Path
    format: Format | None = None
    """None for the target's own."""
    compare: Path | None = None
    problem: str | None = None
    """Why this target cannot be done."""

    @property
    def written(self) -> list[Path]:
        return _on_disk(self.output, self.compare)


def plan(request: Request) -> list[Item]:
    """Return this shard's items. Raise if any item of any shard would destroy a file."""
    for path in _on_disk(request.target, request.guide):
        if not path.exists():
            raise ImageError(f"cannot read {path}: No such file or directory")
    folder = request.target != STREAM and request.target.is_dir()
    items, inputs = _plan_folder(request) if folder else _plan_file(request)
    _check_collisions(items, inputs)
    index, count = request.shard
    return items[index - 1 :: count]


def _plan_file(request: Request) -> tuple[list[Item], list[Path]]:
    target, output = request.target, request.output
    suffix = suffix_for(request.format) if request.format else None
    if output is None:
        output = (
            STREAM if target == STREAM else _renamed(target.with_stem(target.stem + _MARK), suffix)
        )
    elif output != STREAM and (request.into_folder or output.is_dir()):
        if target == STREAM:
            raise UsageError("standard input has no name, so -o must name a file")
        output = _renamed(output / target.name, suffix)
    elif output != STREAM:
        named = BY_SUFFIX.get(output.suffix.lower())
        if suffix and named not in (None, BY_SUFFIX[suffix]):
            raise UsageError(f"--format {request.format} contradicts the name {output}")
        if not (suffix or named) and output.suffix not in ("", target.suffix):
            raise UsageError(
                f"{output} does not end in a known image format; rename it or add --format"
            )
        suffix = suffix or (output.suffix.lower() if named else None)
    if request.compare and request.compare.suffix.lower() not in BY_SUFFIX:
        raise UsageError(f"--compare needs the name of an image file, not {request.compare}")
    item = Item(
        target, request.guide, output, BY_SUFFIX[suffix] if suffix else None, request.compare
    )
    root = request.guide or (target.parent if request.pair else None)
    if root and root != STREAM and root.is_dir():
        guides = [path for path in list_images(root, recursive=False) if not path.samefile(target)]
        item = _with_guide(
            item, Path(target.name), _index(guides, root, request.pair), request.pair
        )
    return [item], _on_disk(target, item.guide)


def _plan_folder(request: Request) -> tuple[list[Item], list[Path]]:
    root, pair = request.target, request.pair
    guide_root = request.guide or (root if pair else None)
    named = root if root.name not in ("", "..") else root.resolve()
    output = request.output or named.with_name(named.name + _MARK)
    for option, path in (("--guide", guide_root), ("-o", output), ("--compare", request.compare)):
        if path == STREAM or (path and path.exists() and not path.is_dir()):
            raise UsageError(f"{root} is a folder, so {option} must be one too, not {path}")
    if guide_root and not pair and guide_root.samefile(root):
        raise UsageError(
            "targets and guides share a folder; tell them apart with --pair, as in _rgb:_nir"
        )
    skip = {path.resolve() for path in (root, guide_root, output, request.compare) if path}
    images = list_images(root, request.recursive, skip)
    guides = list_images(guide_root, request.recursive, skip) if guide_root else []
    index = _index(guides, guide_root or root, pair)
    stems = {path.with_suffix("") for path in images}
    suffix = suffix_for(request.format) if request.format else None
    items = []
    for target in images:
        earlier = (
            target.stem.endswith(_MARK) and target.parent / target.stem[: -len(_MARK)] in stems
        )
        if earlier or (pair and _role(target, pair) != 0):
            continue
        name = target.relative_to(root)
        compare = request.compare / f"{name}.png" if request.compare else None
        item = Item(
            target, None, _renamed(output / name, suffix), BY_SUFFIX.get(suffix or ""), compare
        )
        items.append(_with_guide(item, name, index, pair) if guide_root else item)
    if not items:
        wanted = f"images named *{pair[0]}.*" if pair else "images in a known format"
        raise ImageError(
            f"{root} holds no {wanted}" + ("" if request.recursive else "; see --recursive")
        )
    return items, images + guides


def _on_disk(*paths: Path | None) -> list[Path]:
    return [path for path in paths if path and path != STREAM]


def _renamed(path: Path, suffix: str | None) -> Path:
    return path.with_suffix(suffix) if suffix else path


def _role(path: Path, pair: tuple[str, str]) -> int | None:
    """Return 0 for a target and 1 for a guide. Where both endings fit, the longer one decides."""
    fits = [role for role in (0, 1) if path.stem.endswith(pair[role])]
    return max(fits, key=lambda role: len(pair[role]), default=None)


def _index(
    guides: list[Path], root: Path, pair: tuple[str, str] | None
) -> dict[tuple[Path, str], list[Path]]:
    index = defaultdict(list)
    for path in guides:
        if not pair or _role(path, pair) == 1:
            index[
                path.parent.relative_to(root), path.stem.removesuffix(pair[1] if pair else "")
            ].append(path)
    return index


def _with_guide(
    item: Item, name: Path, index: dict[tuple[Path, str], list[Path]], pair: tuple[str, str] | None
) -> Item:
    own, other = pair or ("", "")
    stem = name.stem.removesuffix(own)
    found = index.get((name.parent, stem), [])
    if len(found) == 1:
        return replace(item, guide=found[0])
    cause = (
        f"several guides: {', '.join(map(str, found))}"
        if found
        else f"no guide named {stem}{other}.*"
    )
    return replace(item, guide=None, problem=f"{item.target} has {cause}")


def _check_collisions(items: list[Item], inputs: list[Path]) -> None:
    # Files are compared by identity, which sees through links and case-blind file systems.
    sources = {_identity(path): path for path in inputs if path.exists()}
    outputs: dict[str, Path] = {}
    for item in items:
        for path in item.written:
            if path.exists() and _identity(path) in sources:
                raise UsageError(
                    f"the output {path} would replace the input {sources[_identity(path)]}"
                )
            if path.exists() and not path.is_file():
                raise FrlError(f"cannot write {path}: it is not a regular file")
            key = os.path.normcase(os.path.realpath(path))
            if key in outputs:
                raise UsageError(
                    f"the results for {outputs[key]} and {item.target} would both be {path}"
                )
            outputs[key] = item.target


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
