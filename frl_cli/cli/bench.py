"""`frl bench`."""

import json
import sys
from dataclasses import replace
from enum import StrEnum
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from frl_cli.atomic import write_atomically
from frl_cli.cli import shared
from frl_cli.cli.console import emit, plain, print_table, progress, say
from frl_cli.errors import FrlError, UsageError
from frl_cli.options import Align, ModelName, Precision
from frl_cli.tasks import TASKS, NoiseKind, TaskName


class DepthScale(StrEnum):
    OWN = "own"
    TEN_METRES = "10m"


def bench(
    dataset: Annotated[
        str,
        typer.Option(
            metavar="nyu|rgbnir|faid|FOLDER", help="An official set, or a folder of pairs."
        ),
    ],
    sigma: Annotated[
        list[float] | None, typer.Option(help="Noise level out of 255; may be repeated.")
    ] = None,
    data: Annotated[
        Path | None, typer.Option(help="Where the set lies, so that nothing is downloaded.")
    ] = None,
    task: Annotated[TaskName | None, typer.Option(help="The task of a FOLDER.")] = None,
    noise: Annotated[
        NoiseKind | None,
        typer.Option(help="White by default, or that of NAME_noisy files if there is no --sigma."),
    ] = None,
    clip: Annotated[
        bool, typer.Option("--clip", help="Round and clip noisy photos to 8 bits.")
    ] = False,
    blind: Annotated[
        bool, typer.Option("--blind", help="Do not tell the model the white-noise level.")
    ] = False,
    depth_scale: Annotated[
        DepthScale, typer.Option(help="The depth range that counts as 1.")
    ] = DepthScale.OWN,
    seed: Annotated[int, typer.Option(help="Seeds the noise.")] = 0,
    limit: Annotated[int | None, typer.Option(min=1, help="Score only the first images.")] = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A model; may be repeated.")
    ] = None,
    weights: Annotated[
        list[str] | None, typer.Option(metavar="FILE_OR_URL", help="A checkpoint; may be repeated.")
    ] = None,
    align: shared.AlignOption = Align.AUTO,
    device: shared.DeviceOption = "auto",
    precision: shared.PrecisionOption = Precision.AUTO,
    tile: shared.TileOption = "auto",
    threads: shared.ThreadsOption = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Download the set without asking.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the protocol and results as JSON.")
    ] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write DIR/index.html.")
    ] = None,
    overwrite: shared.OverwriteOption = False,
) -> None:
    """Measure PSNR, SSIM and speed on a data set, with seeded noise.

    \b
    Examples:
      frl bench --dataset nyu --sigma 25
      frl bench --dataset my-pairs/ --task flash --sigma 25 --sigma 50 --report report/
    """
    from frl_cli.bench.catalogue import OFFICIAL
    from frl_cli.bench.protocol import Protocol

    official = OFFICIAL.get(dataset)
    if official and task not in (None, official.task):
        raise UsageError(f"{dataset} is a data set for {official.task}, not {task}")
    task = official.task if official else task
    if task is None or (data and not official):
        raise UsageError(
            f"--dataset is one of {', '.join(OFFICIAL)}, or a folder with --task and no --data"
        )
    metres = 10.0 if depth_scale == DepthScale.TEN_METRES else None
    levels = tuple(sigma or ())
    protocol = Protocol(
        dataset,
        TASKS[task],
        noise or NoiseKind.WHITE,
        levels,
        clip,
        blind,
        seed,
        metres,
        align,
        limit,
    )
    compute = shared.compute_from(device, precision, tile, threads)
    if report:
        shared.refuse_existing(report / "index.html", overwrite)
    chosen = {source: shared.find_weights(task, "", source) for source in weights or []}
    for name in model or ([] if weights else [ModelName.FAST.value]):
        chosen[name] = shared.find_weights(task, name, None)
    path = data or (_download(dataset, yes) if official else Path(dataset))

    from frl_cli.bench.datasets import open_dataset

    images = open_dataset(path, protocol.task, official, metres)
    if images.captured and not (noise or levels or clip):
        protocol = replace(protocol, noise=None)
    models = {name: shared.load_denoiser(task, file, compute) for name, file in chosen.items()}

    from frl_cli.bench.report import render_report
    from frl_cli.bench.run import HEADINGS, run_benchmark

    with progress("scoring") as update:
        done, total = count(1), len(images.names[:limit])
        result = run_benchmark(images, models, protocol, lambda: update(next(done), total))
    if as_json:
        emit(json.dumps(result.as_json(), indent=2))
    else:
        print_table(HEADINGS, result.table(), numeric=range(1, 5))
        for notice in result.notices:
            emit(plain(notice))
    if report:
        page = render_report(result, protocol.task.metric)
        write_atomically(report / "index.html", page.encode(errors="replace"))
        say(f"wrote {report / 'index.html'}")


def _download(name: str, yes: bool) -> Path:
    from frl_cli.bench.catalogue import OFFICIAL
    from frl_cli.weights.download import fetch, is_offline

    remote, path = OFFICIAL[name].remote, OFFICIAL[name].cached
    if remote is None:
        raise UsageError(f"{name} cannot be downloaded; give its folder with --data")
    if not (yes or path.exists() or is_offline()):
        offer = plain(f"download {remote.url} ({(remote.size or 0) / 1e9:.1f} GB) to {path}")
        if not sys.stdin.isatty():
            raise FrlError(f"add --yes to {offer}, or give a copy with --data")
        typer.confirm(f"May frl {offer}?", abort=True, err=True)
    with progress("downloading") as update:
        return fetch(remote, path, update)
