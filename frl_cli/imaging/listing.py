"""Finding the images in a folder."""

import os
from collections.abc import Collection
from pathlib import Path

from frl_cli.errors import ImageError, one_line
from frl_cli.imaging.formats import BY_SUFFIX


def list_images(folder: Path, recursive: bool, skip: Collection[Path] = ()) -> list[Path]:
    """Return the images in `folder`, sorted, without hidden files or the resolved `skip`."""
    try:
        with os.scandir(folder) as listing:
            entries = sorted((e for e in listing if e.name[0] != "."), key=lambda e: e.name)
    except OSError as error:
        raise ImageError(f"cannot read {folder}: {one_line(error)}") from error
    images = []
    for entry in entries:
        path = folder / entry.name
        if not entry.is_dir():
            images += [path] if path.suffix.lower() in BY_SUFFIX else []
        elif recursive and path.resolve() not in skip:
            # Links to folders are followed, but not back to where the walk has been.
            images += list_images(path, recursive, {*skip, folder.resolve()})
    return images
