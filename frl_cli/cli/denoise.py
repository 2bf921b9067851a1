"""`frl denoise`."""

import json
import os
import re
import sys
import time
from collections import Counter
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from frl_cli.api.plan import STREAM, Request, plan
from frl_cli.cli import shared
from frl_cli.cli.console import emit, progress, say
from frl_cli.errors import FrlError, UsageError
from frl_cli.options import MAX_MEGAPIXELS, Align, Fit, ModelName, Precision, Settings

if TYPE_CHECKING:
    from frl_cli.api.one_file import Report


def denoise(
    target: Annotated[
        Path,
        typer.Argument(
            help="The noisy image, a folder of them, or - for standard input.", readable=False
        ),
    ],
    task: shared.TaskOption,
    guide: Annotated[
        Path | None, typer.Option(help="The guide, a folder of guides, or -.", readable=False)
    ] = None,
    no_guide: Annotated[
        bool, typer.Option("--no-guide", help="Denoise from the target alone.")
    ] = False,
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A file, a folder, or -. By default NAME_denoised.",
        ),
    ] = None,
    model: shared.ModelOption = ModelName.FAST.value,
    weights: shared.WeightsOption = None,
    sigma: Annotated[
        str,
        typer.Option(
            metavar="auto|N", help="White-noise level: photos out of 255, depth in its own unit."
        ),
    ] = "auto",
    strength: Annotated[
        float, typer.Option(help="0 returns the input; 1 removes all noise found.")
    ] = 1.0,
    align: shared.AlignOption = Align.AUTO,
    fit: Annotated[
        Fit | None, typer.Option(help="What to do with a guide of another aspect ratio.")
    ] = None,
    form: Annotated[
        str | None,
        typer.Option("--format", metavar="NAME", help="Output format; the input's by default."),
    ] = None,
    compare: Annotated[
        Path | None,
        typer.Option(help="Also draw input, guide and result here (for a folder, a folder)."),
    ] = None,
    decompose: Annotated[
        bool, typer.Option("--decompose", help="Make --compare draw base, residual and their sum.")
    ] = False,
    strip_metadata: Annotated[
        bool, typer.Option("--strip-metadata", help="Leave out EXIF, GPS, XMP and ICC.")
    ] = False,
    recursive: Annotated[bool, typer.Option("--recursive", help="Take subfolders too.")] = False,
    pair: Annotated[
        str | None,
        typer.Option(metavar="TARGET:GUIDE", help="Pair by the endings of names, as in _rgb:_nir."),
    ] = None,
    skip_existing: Annotated[
        bool, typer.Option("--skip-existing", help="Pass over finished targets.")
    ] = False,
    overwrite: shared.OverwriteOption = False,
    shard: Annotated[
        str, typer.Option(metavar="K/N", help="Do only part K of N, counted from 1.")
    ] = "1/1",
    max_megapixels: Annotated[
        float, typer.Option(min=0, help="Refuse larger images.")
    ] = MAX_MEGAPIXELS,
    device: shared.DeviceOption = "auto",
    precision: shared.PrecisionOption = Precision.AUTO,
    tile: shared.TileOption = "auto",
    threads: shared.ThreadsOption = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a JSON line for each target.")
    ] = False,
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Print only errors and notices.")
    ] = False,
) -> None:
    """Clean a noisy image, or a folder of them, with the help of a guide.

    \b
    Examples:
      frl denoise noisy.png --guide nir.png --task rgbnir
      frl denoise depth/ --guide rgb/ --task depth -o clean/ --skip-existing
      frl denoise shots/ --pair _ambient:_flash --task flash
    """
    if no_guide == bool(guide or pair):
        raise UsageError("give either --guide (or --pair) or --no-guide")
    if decompose and not compare:
        raise UsageError("--decompose needs --compare FILE to draw into")
    if overwrite and skip_existing:
        raise UsageError("--overwrite and --skip-existing exclude each other")
    if target == STREAM and (pair or guide == STREAM or (guide and guide.is_dir())):
        raise UsageError("with the target on standard input, --guide must name a file")
    if output == "-" or (output is None and target == STREAM):
        if as_json:
            raise UsageError("--json and the image cannot both go to standard output")
        if sys.stdout.isatty():
            raise UsageError("standard output is a terminal; redirect it or add -o FILE")
    settings = Settings(_parse_sigma(sigma), strength, align, fit)
    compute = shared.compute_from(device, precision, tile, threads)
    into_folder = output is not None and output.endswith(("/", os.sep))
    destination = None if output is None else Path(output)
    request = Request(
        target,
        guide,
        destination,
        into_folder,
        form,
        compare,
        recursive,
        _parse_pair(pair),
        _parse_shard(shard),
    )
    try:
        items = plan(request)
    except FrlError as error:
        if as_json and not isinstance(error, UsageError):
            emit(_json_line(target, guide, destination, status="failed", error=str(error)))
        raise

    from frl_cli.api.batch import run_batch
    from frl_cli.api.one_file import Handling

    checkpoint = shared.find_weights(task, model, weights, quiet)
    handling = Handling(
        settings, overwrite, skip_existing, strip_metadata, max_megapixels, decompose
    )
    reports = run_batch(
        items, handling, partial(shared.load_denoiser, task, checkpoint, compute), threads
    )
    folder, began, counts = target.is_dir(), time.monotonic(), Counter[str]()
    with closing(reports), progress("denoising", folder and not quiet) as update:
        for report in reports:
            counts[report.status] += 1
            counts["warped"] += bool(report.alignment and report.alignment.status == "warped")
            _print(report, as_json, verbose=not (quiet or folder))
            update(counts.total() - counts["warped"], len(items))
    if folder and not quiet:
        aligned = f" ({counts['warped']} with a realigned guide)" if counts["warped"] else ""
        totals = (
            f"{counts['ok']} done{aligned}, {counts['skipped']} skipped, {counts['failed']} failed"
        )
        say(f"{totals}, in {time.monotonic() - began:.1f} s")
    raise typer.Exit(1 if counts["failed"] else 0)


def _parse_sigma(text: str) -> float | None:
    try:
        return None if text == "auto" else float(text)
    except ValueError:
        raise UsageError(f"--sigma must be auto or a number, not {text!r}") from None


def _parse_pair(text: str | None) -> tuple[str, str] | None:
    if text is None:
        return None
    target, _, guide = text.partition(":")
    if text.count(":") != 1 or target == guide:
        raise UsageError(f"--pair takes two different endings, as in _rgb:_nir, not {text!r}")
    return target, guide


def _parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard takes K/N with K from 1 to N, not {text!r}")
    return int(match[1]), int(match[2])


def _json_line(target: Path, guide: Path | None, output: Path | None, **facts: object) -> str:
    paths: dict[str, object] = {"target": target, "guide": guide, "output": output}
    empty = dict.fromkeys(("status", "sigma", "alignment", "seconds", "error"))
    return json.dumps(paths | empty | {"notices": []} | facts, default=str)


def _print(report: "Report", as_json: bool, verbose: bool) -> None:
    item, found = report.item, report.alignment
    if as_json:
        facts = {name: getattr(report, name) for name in ("status", "sigma", "notices", "error")}
        facts |= {"alignment": found and asdict(found), "seconds": round(report.seconds, 4)}
        emit(_json_line(item.target, item.guide, item.output, **facts))
    if report.error:
        say(f"error: {report.error}")
    for notice in report.notices:
        say(f"notice: {item.target}: {notice}")
    if verbose and report.status == "skipped":
        say(f"{item.output} exists; skipped")
    elif verbose and found:
        moved = (
            f", guide realigned by {found.shift_x:+.1f}, {found.shift_y:+.1f} px, "
            f"{found.degrees:+.2f}°, {found.scale - 1:+.1%} scale"
        )
        guide = {"warped": moved, "unchanged": ", guide left in place"}.get(found.status, "")
        say(f"wrote {item.output} (noise σ {report.sigma:.3g}{guide}, {report.seconds:.2f} s)")
