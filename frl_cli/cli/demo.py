"""`frl demo`."""

from pathlib import Path
from typing import Annotated

import typer

from frl_cli.cli import shared
from frl_cli.cli.console import emit, plain, say
from frl_cli.errors import UsageError
from frl_cli.imaging.formats import BY_SUFFIX
from frl_cli.options import Compute, ModelName
from frl_cli.tasks import TaskName


def demo(
    task: shared.TaskOption = TaskName.FLASH,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="The picture to write; by default in frl-demo/, with its inputs."
        ),
    ] = None,
    sigma: Annotated[float, typer.Option(min=1, max=100, help="Noise to add, out of 255.")] = 35,
    seed: Annotated[int, typer.Option(min=0, help="Picks the scene.")] = 100_001,
    model: shared.ModelOption = ModelName.FAST.value,
    weights: shared.WeightsOption = None,
    overwrite: shared.OverwriteOption = False,
) -> None:
    """Generate a scene, add noise, denoise it, and draw the comparison.

    \b
    Example:
      frl demo --task depth
    """
    if output and output.suffix.lower() not in BY_SUFFIX:
        raise UsageError(f"-o needs the name of an image file, not {output}")
    if output:
        shared.refuse_existing(output, overwrite)
    denoiser = shared.load_denoiser(task, shared.find_weights(task, model, weights), Compute())
    from frl_cli.bench.demo import run_demo
    from frl_cli.imaging.files import write_pixels

    result = run_demo(denoiser, sigma, seed)
    before, after = result.psnr_before, result.psnr_after
    picture = output or Path("frl-demo", f"{task}.png")
    write_pixels(result.comparison, picture)
    emit(
        plain(
            f"PSNR {before:.2f} -> {after:.2f} dB, a gain of {after - before:.2f} dB; see {picture}"
        )
    )
    if output is None:
        noisy, guide = (picture.with_stem(f"{task}_{role}") for role in ("noisy", "guide"))
        write_pixels(result.noisy, noisy)
        write_pixels(result.guide, guide)
        say(f"to do the same with files: frl denoise {noisy} --guide {guide} --task {task}")
