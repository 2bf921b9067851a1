"""Finding the checkpoint file for a task."""

import os
from pathlib import Path
from urllib.parse import urldefrag

from frl_cli.errors import WeightsError
from frl_cli.tasks import Task
from frl_cli.weights.download import Progress, Remote, cache_folder, fetch, is_url, is_whole
from frl_cli.weights.manifest import Entry, all_entries, shipped_entries, url_cache_path


def locate(
    task: Task,
    model: str,
    weights: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Path:
    """Return the file that `weights` names, or else the manifest's; download it if need be."""
    if weights is None:
        return obtain(find_entry(task.name, model), progress)
    if not is_url(source := os.fspath(weights)):
        return Path(source)
    url, fragment = urldefrag(source)
    sha256 = fragment.removeprefix("sha256=").lower() or None
    path = url_cache_path(source, ".safetensors")
    return fetch(Remote(url, sha256=sha256), path, progress, refresh=not _opens(path))


def locate_start(task: Task, start: str) -> Path:
    """Return the checkpoint for `--from`: a model's name, a file or a URL."""
    named = not (is_url(start) or Path(start).is_file() or Path(start).suffix)
    return locate(task, start) if named else locate(task, "", start)


def find_entry(task: str, model: str) -> Entry:
    entries = [entry for entry in all_entries() if entry.task == task]
    for entry in entries:
        if entry.model == model:
            return entry
    known = ", ".join(entry.model for entry in entries) or "none"
    raise WeightsError(
        f"there are no '{model}' weights for {task} (available: {known}); "
        "train some with frl train and pass them with --weights"
    )


def places(entry: Entry) -> list[Path]:
    """Return where the file of `entry` may lie, in the order of search."""
    shipped = [Path(other.source) for other in shipped_entries() if other.sha256 == entry.sha256]
    # The cache names a file by its hash, so no text of a manifest ever becomes a path there.
    cached = (
        cache_folder() / "checkpoints" / f"{entry.sha256}.safetensors"
        if is_url(entry.source)
        else None
    )
    return [*shipped, cached or Path(entry.source)]


def present(entry: Entry) -> Path | None:
    """Return the first copy of `entry` on this machine whose hash is right."""
    return next((path for path in places(entry) if is_whole(path, entry.remote)), None)


def obtain(entry: Entry, progress: Progress | None = None) -> Path:
    if path := present(entry):
        return path
    if not is_url(entry.source):
        raise WeightsError(
            f"{entry.source} is missing or damaged: its SHA-256 should be {entry.sha256}"
        )
    return fetch(entry.remote, places(entry)[-1], progress)


def _opens(path: Path) -> bool:
    import safetensors

    try:
        with safetensors.safe_open(path, "numpy"):
            return True
    except (OSError, safetensors.SafetensorError):
        return False
