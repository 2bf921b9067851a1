"""Manifests: the lists of checkpoints, shipped in the package or served by a team."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urljoin

from frl_cli.errors import DownloadError, WeightsError, one_line
from frl_cli.tasks import TaskName
from frl_cli.weights.download import Remote, cache_folder, fetch, is_url

FORMAT = 1
_MOST_MANIFEST_BYTES = 1 << 22
_MOST_CHECKPOINT_BYTES = 1 << 28

# A wheel has the files inside the package; a checkout has them at its top.
_HERE = Path(__file__).parent
SHIPPED = _HERE / "shipped" if (_HERE / "shipped").is_dir() else _HERE.parents[1] / "weights"


@dataclass(frozen=True)
class Entry:
    task: str
    model: str
    source: str
    """A URL, or the path of a file beside a local manifest."""
    size: int
    sha256: str
    terms: str

    @property
    def remote(self) -> Remote:
        return Remote(self.source, self.size, self.sha256)


def shipped_entries() -> list[Entry]:
    return read_manifest(str(SHIPPED / "manifest.json"))


def all_entries() -> list[Entry]:
    """Return the entries of FRL_MANIFEST, then the shipped ones that those do not replace."""
    own = read_manifest(source) if (source := os.environ.get("FRL_MANIFEST")) else []
    taken = {(entry.task, entry.model) for entry in own}
    return own + [entry for entry in shipped_entries() if (entry.task, entry.model) not in taken]


def url_cache_path(url: str, suffix: str) -> Path:
    return cache_folder() / "urls" / (hashlib.sha256(url.encode()).hexdigest() + suffix)


def read_manifest(source: str) -> list[Entry]:
    try:
        manifest = json.loads(
            (_latest_copy(source) if is_url(source) else Path(source)).read_bytes()
        )
        if manifest["format"] != FORMAT:
            raise ValueError(f"it has format {manifest['format']!r}, and this frl reads {FORMAT}")
        return [_entry(item, source) for item in manifest["checkpoints"]]
    except KeyError as error:
        raise WeightsError(
            f"cannot use the manifest {source}: it lacks the field {error}"
        ) from error
    except (OSError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise WeightsError(f"cannot use the manifest {source}: {one_line(error)}") from error


def _latest_copy(url: str) -> Path:
    """Fetch a manifest, or make do with the last copy where the server is out of reach."""
    path = url_cache_path(url, ".json")
    try:
        return fetch(Remote(url, most_bytes=_MOST_MANIFEST_BYTES), path, refresh=True)
    except DownloadError:
        if path.is_file():
            return path
        raise


def _entry(item: dict[str, object], manifest: str) -> Entry:
    file, size, sha256 = str(item["file"]), item["size"], str(item["sha256"]).lower()
    if not re.fullmatch("[0-9a-f]{64}", sha256):
        raise ValueError(f"{sha256[:80]!r} is not a SHA-256")
    if not isinstance(size, int) or not 0 < size <= _MOST_CHECKPOINT_BYTES:
        raise ValueError(f"the size of {file} must be a whole number of bytes, up to 256 MiB")
    if is_url(manifest) or is_url(file):
        source = urljoin(manifest, file)
        if not is_url(source):
            raise ValueError(f"{file} is not an http or https address")
    else:
        source = str(Path(manifest).parent / file)
    return Entry(
        TaskName(str(item["task"])),
        str(item["model"]),
        source,
        size,
        sha256,
        str(item.get("terms", "")),
    )
