"""Writing a file so that its final name never shows it half-written."""

import hashlib
import os
import secrets
from pathlib import Path

from frl_cli.errors import FrlError, one_line


def write_atomically(path: Path, data: bytes) -> None:
    """Write `data` under a hidden name beside `path`, then rename it into place."""
    partial = path.with_name(f"{_prefix(path)}{secrets.token_hex(4)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = partial.open("xb")
        try:
            with file:
                file.write(data)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise FrlError(f"cannot write {path}: {one_line(error)}") from error


def remove_leftovers(paths: list[Path]) -> None:
    """Delete what a killed run left while writing `paths`. Other writers' files stay."""
    prefixes = {(path.parent, _prefix(path)) for path in paths}
    for folder in {path.parent for path in paths}:
        for partial in folder.glob(".frl-*-*.part"):
            if (folder, partial.name[: partial.name.rindex("-") + 1]) in prefixes:
                partial.unlink(missing_ok=True)


def _prefix(path: Path) -> str:
    # A hash, because the name itself may already be as long as the file system allows.
    return f".frl-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}-"
