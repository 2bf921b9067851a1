"""The cache, and downloads into it: resumed, checked, renamed into place, and fetched once."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from frl_cli.errors import DownloadError, one_line

Progress = Callable[[int, int | None], None]
"""Takes the bytes so far, and the total if it is known."""

_ATTEMPTS = 4
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Remote:
    url: str
    size: int | None = None
    sha256: str | None = None
    most_bytes: int = 1 << 28
    """The bound on a file whose size is not known."""


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("FRL_CACHE_DIR") or platformdirs.user_cache_dir("frl-cli"))


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def is_offline() -> bool:
    return os.environ.get("FRL_OFFLINE", "").lower() not in ("", "0", "false", "no")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_whole(path: Path, remote: Remote) -> bool:
    """Tell whether `path` exists with the size and hash of `remote`, as far as those are known."""
    return (
        os.access(path, os.R_OK)
        and path.is_file()
        and remote.size in (None, path.stat().st_size)
        and (remote.sha256 is None or sha256_of(path) == remote.sha256)
    )


def fetch(
    remote: Remote, path: Path, progress: Progress | None = None, refresh: bool = False
) -> Path:
    """Return `path`, downloading it first if it is missing or corrupt, or with `refresh`."""
    if not refresh and is_whole(path, remote):
        return path
    from filelock import FileLock

    try:
        if is_offline():
            raise OSError("FRL_OFFLINE is set")
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(path.name + ".lock")):
            if refresh or not is_whole(path, remote):
                _download(remote, path, progress)
    except (OSError, ValueError) as error:
        checksum = f" (SHA-256 {remote.sha256})" if remote.sha256 else ""
        message = f"cannot download {remote.url} to {path}{checksum}: {one_line(error)[-200:]}"
        raise DownloadError(message) from error
    return path


def _download(remote: Remote, path: Path, progress: Progress | None) -> None:
    import requests

    partial = path.with_name(path.name + ".part")
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            _receive(remote, partial, progress)
        except (
            requests.ConnectionError,
            requests.Timeout,
            requests.exceptions.ChunkedEncodingError,
        ):
            if not attempts_left:
                raise
            continue
        if is_whole(partial, remote):
            partial.replace(path)
            return
        if remote.size is None or partial.stat().st_size >= remote.size:
            partial.unlink()
    raise OSError("the server's file has another size or checksum")


def _receive(remote: Remote, partial: Path, progress: Progress | None) -> None:
    import requests

    # With nothing to check the joined file against, it could be half of two versions.
    have = partial.stat().st_size if partial.exists() and (remote.size or remote.sha256) else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with requests.get(
        remote.url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS
    ) as response:
        if have and response.status_code == 416:  # There is no more to get.
            return
        response.raise_for_status()
        with partial.open("ab" if have and response.status_code == 206 else "wb") as file:
            for chunk in response.iter_content(1 << 16):
                file.write(chunk)
                if file.tell() > (remote.size or remote.most_bytes):
                    file.truncate(0)
                    raise OSError("the server's file is larger than expected")
                if progress:
                    progress(file.tell(), remote.size)
