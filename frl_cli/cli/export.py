"""`frl export`."""

from pathlib import Path
from typing import Annotated

import typer

from frl_cli.atomic import write_atomically
from frl_cli.cli import shared
from frl_cli.cli.console import say
from frl_cli.options import ModelName
from frl_cli.tasks import TASKS


def export(
    task: shared.TaskOption,
    output: Annotated[Path, typer.Option("--output", "-o", help="The ONNX file to write.")],
    model: shared.ModelOption = ModelName.FAST.value,
    weights: shared.WeightsOption = None,
    overwrite: shared.OverwriteOption = False,
) -> None:
    """Write a model as ONNX, for images of any size.

    \b
    Example:
      frl export --task depth -o depth.onnx
    """
    shared.refuse_existing(output, overwrite)
    path = shared.find_weights(task, model, weights)
    from frl_cli.export.onnx import export_onnx
    from frl_cli.weights.checkpoint import load_checkpoint

    loaded = load_checkpoint(path, TASKS[task]).model
    write_atomically(output, export_onnx(loaded))
    say(f"wrote {output} (inputs target, guide and noise; halo {loaded.halo} px)")
