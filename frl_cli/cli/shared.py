"""The options that several commands have, and the model that they select."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from frl_cli.cli.console import progress
from frl_cli.errors import FrlError
from frl_cli.options import Align, Compute, Precision
from frl_cli.tasks import TASKS, TaskName

if TYPE_CHECKING:
    from frl_cli.api.denoiser import Denoiser

TaskOption = Annotated[
    TaskName,
    typer.Option(
        help="rgbnir: RGB by near-infrared. flash: no-flash by flash. depth: depth by RGB."
    ),
]
ModelOption = Annotated[str, typer.Option(metavar="NAME", help="A model from 'frl weights list'.")]
WeightsOption = Annotated[
    str | None, typer.Option(metavar="FILE_OR_URL", help="A checkpoint to use in place of --model.")
]
AlignOption = Annotated[Align, typer.Option(help="Register the guide to the target.")]
DeviceOption = Annotated[str, typer.Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.")]
PrecisionOption = Annotated[Precision, typer.Option(help="auto is reduced where that is faster.")]
TileOption = Annotated[str, typer.Option(metavar="auto|off|N", help="Side of a tile, in pixels.")]
ThreadsOption = Annotated[
    int | None, typer.Option(min=1, help="CPU threads; all cores by default.")
]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]


def compute_from(device: str, precision: Precision, tile: str, threads: int | None) -> Compute:
    return Compute(device, precision, int(tile) if tile.isdecimal() else tile, threads)


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not (overwrite and path.is_file()):
        raise FrlError(
            f"{path} exists; add --overwrite" if path.is_file() else f"{path} is not a file"
        )


def find_weights(task: TaskName, model: str, weights: str | None, quiet: bool = False) -> Path:
    from frl_cli.weights.locate import locate

    with progress("downloading", not quiet) as update:
        return locate(TASKS[task], model, weights, update)


def load_denoiser(task: TaskName, weights: Path, compute: Compute, lanes: int = 1) -> "Denoiser":
    """Load a model that `lanes` threads will call at once, sharing the cores between them."""
    gc.disable()  # Collecting while torch builds its objects takes a tenth of the import.
    try:
        from frl_cli.api.denoiser import Denoiser
    finally:
        gc.freeze()
        gc.enable()
    denoiser = Denoiser(task, weights=weights, **vars(compute))
    denoiser.engine.threads = max(1, denoiser.engine.threads // lanes)
    return denoiser
