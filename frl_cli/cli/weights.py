"""`frl weights`."""

from typing import TYPE_CHECKING, Annotated

import typer

from frl_cli.cli import shared
from frl_cli.cli.console import emit, plain, print_table, progress
from frl_cli.errors import WeightsError
from frl_cli.options import ModelName
from frl_cli.tasks import TaskName

if TYPE_CHECKING:
    from frl_cli.weights.manifest import Entry

app = typer.Typer(
    help="List, download and check checkpoints.\n\n\b\nExample:\n  frl weights list",
    no_args_is_help=True,
    rich_markup_mode=None,
)
OnlyTask = Annotated[TaskName | None, typer.Option(help="Only this task.")]
OnlyModel = Annotated[str | None, typer.Option(metavar="NAME", help="Only this model.")]


@app.command("list")
def list_weights(task: OnlyTask = None, model: OnlyModel = None) -> None:
    """Show the checkpoints of the manifest.

    \b
    Example:
      frl weights list
    """
    rows = [
        (
            entry.task,
            entry.model,
            f"{entry.size / 1e6:.1f} MB",
            _state(entry),
            entry.sha256[:12],
            entry.terms,
        )
        for entry in _entries(task, model)
    ]
    print_table(("task", "model", "size", "state", "SHA-256", "terms"), [rows], numeric=range(2, 3))


@app.command()
def pull(task: OnlyTask = None, model: OnlyModel = None) -> None:
    """Download the checkpoints that are missing or damaged, for use offline.

    \b
    Example:
      frl weights pull --task depth
    """
    from frl_cli.weights.locate import obtain

    for entry in _entries(task, model):
        with progress("downloading") as update:
            file = obtain(entry, update)
        emit(plain(str(file)))


@app.command()
def verify(task: OnlyTask = None, model: OnlyModel = None) -> None:
    """Check the SHA-256 of the checkpoints on this machine.

    \b
    Example:
      frl weights verify
    """
    states = {f"{entry.task} {entry.model}": _state(entry) for entry in _entries(task, model)}
    for name, state in states.items():
        emit(plain(f"{name}: {state}"))
    raise typer.Exit(1 if {"damaged", "missing"} & set(states.values()) else 0)


@app.command()
def path(task: OnlyTask = None, model: shared.ModelOption = ModelName.FAST.value) -> None:
    """Print the path of each task's checkpoint, downloading it if need be.

    \b
    Example:
      frl weights path --task flash
    """
    pull(task, model)


def _entries(task: TaskName | None, model: str | None) -> list["Entry"]:
    from frl_cli.weights.manifest import all_entries

    entries = [
        entry
        for entry in all_entries()
        if task in (None, entry.task) and model in (None, entry.model)
    ]
    if not entries:
        raise WeightsError("the manifest lists no such checkpoint; see frl weights list")
    return entries


def _state(entry: "Entry") -> str:
    from frl_cli.weights.download import is_url
    from frl_cli.weights.locate import places, present

    if present(entry):
        return "ok"
    if any(place.exists() for place in places(entry)):
        return "damaged"
    return "not downloaded" if is_url(entry.source) else "missing"
