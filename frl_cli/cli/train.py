"""`frl train`."""

from pathlib import Path
from typing import Annotated

import typer

from frl_cli.allocator import keep_freed_memory
from frl_cli.cli import shared
from frl_cli.cli.console import progress, say
from frl_cli.errors import UsageError
from frl_cli.options import Ablation, Compute, ModelName, Precision, RecipeName
from frl_cli.tasks import TASKS
from frl_cli.training.plan import PAPER_STEPS, Plan


def train(
    task: shared.TaskOption,
    data: Annotated[
        Path,
        typer.Option(help="Pairs named NAME_target and NAME_guide, or train/ and val/ of them."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The checkpoint to write.")],
    model: Annotated[
        ModelName, typer.Option(help="The architecture, unless --from brings one.")
    ] = ModelName.FAST,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="MODEL", help="Start from this model, file or URL."),
    ] = None,
    grow: Annotated[
        bool, typer.Option("--grow", help="Widen and deepen the model of --from to --model.")
    ] = False,
    recipe: Annotated[
        RecipeName,
        typer.Option(
            help="white: white noise alone. paper: the published recipe. "
            "gauge: only the part that measures noise."
        ),
    ] = RecipeName.DEFAULT,
    ablation: Annotated[
        Ablation | None, typer.Option(help="Leave out the DCT, or the learning of its inverse.")
    ] = None,
    minutes: Annotated[float | None, typer.Option(help="Train for this long.")] = None,
    steps: Annotated[
        int | None, typer.Option(help="Train for this many steps, reproducibly.")
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=2**32 - 1, help="Seeds weights, crops and noise.")
    ] = 0,
    rate: Annotated[
        float | None, typer.Option(help="Peak learning rate: 0.008, or 0.002 with --from.")
    ] = None,
    batch: Annotated[
        int | None, typer.Option(min=4, help="Crops in a step, for each process.")
    ] = None,
    crop: Annotated[int | None, typer.Option(min=48, help="Side of a crop, in pixels.")] = None,
    scenes: Annotated[int | None, typer.Option(min=1, help="Generated scenes to mix in.")] = None,
    emphasis: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB=FACTOR", help="Sample matching names more or less often."),
    ] = None,
    device: shared.DeviceOption = "auto",
    precision: shared.PrecisionOption = Precision.AUTO,
    threads: shared.ThreadsOption = None,
    overwrite: shared.OverwriteOption = False,
) -> None:
    """Train or fine-tune a model. Repeat the command to resume a run that was stopped.

    \b
    Example:
      frl train --task flash --data my-pairs/ --from fast --minutes 5 -o mine.safetensors
    """
    compute, factors = (
        Compute(device, precision, threads=threads),
        dict(map(_parse_emphasis, emphasis or [])),
    )
    if recipe == RecipeName.PAPER and minutes is None and steps is None:
        steps = PAPER_STEPS
    plan = Plan(
        TASKS[task],
        data,
        output,
        model,
        start,
        minutes,
        steps,
        seed,
        rate,
        batch,
        crop,
        scenes,
        factors,
        compute,
        recipe,
        ablation,
        grow,
    )
    shared.refuse_existing(output, overwrite)
    keep_freed_memory()
    from frl_cli.training import trainer

    with progress("training") as update:

        def report(status: trainer.Status) -> None:
            update(status.progress, 1)
            if status.validation is not None:
                scores = "".join(
                    f", {name} {psnr:.2f} dB" for name, psnr in status.validation.items()
                )
                loss = "" if status.loss is None else f", loss {status.loss:.3f}"
                say(f"step {status.step}, {status.seconds / 60:.1f} min{loss}{scores}")

        if trainer.train(plan, report):
            say(f"wrote {output}")


def _parse_emphasis(text: str) -> tuple[str, float]:
    pattern, _, factor = text.rpartition("=")
    try:
        return pattern, float(factor)
    except ValueError:
        raise UsageError(
            f"--emphasis takes GLOB=FACTOR, as in 'small_*=0.5', not {text!r}"
        ) from None
