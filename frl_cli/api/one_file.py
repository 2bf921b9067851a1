"""One target from file to file. Imports no torch, so that decoding can overlap torch's import."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from frl_cli.api.plan import STREAM, Item
from frl_cli.atomic import write_atomically
from frl_cli.errors import FrlError, ImageError, one_line
from frl_cli.imaging.convert import convert, without_metadata
from frl_cli.imaging.files import encode_picture, read_picture, write_pixels
from frl_cli.imaging.formats import FORMATS
from frl_cli.imaging.guide import prepare_guide
from frl_cli.imaging.picture import Picture
from frl_cli.options import MAX_MEGAPIXELS, Settings

if TYPE_CHECKING:
    from frl_cli.api.denoiser import Denoiser, Result
    from frl_cli.inference.align import Alignment


class Status(StrEnum):
    OK = "ok"
    SKIPPED = "skipped"
    FAILED = "failed"


@dataclass(frozen=True)
class Handling:
    settings: Settings
    overwrite: bool = False
    skip_existing: bool = False
    strip_metadata: bool = False
    max_megapixels: float = MAX_MEGAPIXELS
    decompose: bool = False


@dataclass(frozen=True)
class Report:
    item: Item
    status: Status
    error: str | None = None
    sigma: float | None = None
    alignment: "Alignment | None" = None
    notices: tuple[str, ...] = ()
    seconds: float = 0.0


def verdict(item: Item, handling: Handling) -> Report | None:
    """Return the report of an item that needs no work or allows none."""
    if handling.skip_existing and item.output != STREAM and item.output.exists():
        return Report(item, Status.SKIPPED)
    if item.problem:
        return Report(item, Status.FAILED, item.problem)
    for path in item.written:
        if path.exists() and not (handling.overwrite or handling.skip_existing):
            return Report(item, Status.FAILED, f"{path} exists; add --overwrite or --skip-existing")
    return None


def denoise_file(item: Item, handling: Handling, denoiser: Callable[[], "Denoiser"]) -> Report:
    """Do one item. `denoiser` is called only once the files are decoded, and may block."""
    began = time.perf_counter()
    try:
        target = _read(item.target, handling)
        guides = [] if item.guide is None else [_read(item.guide, handling)]
    except FrlError as error:
        return Report(item, Status.FAILED, str(error))
    reading, model = time.perf_counter() - began, denoiser()
    began = time.perf_counter() - reading
    try:
        picture, result = _denoise(item, handling, model, target, guides)
        del target  # The encoder can use its memory.
        notices = _write(item, handling, picture, model.task.metric)
    except (ImageError, MemoryError, RuntimeError) as error:  # torch reports lack of memory so.
        return Report(item, Status.FAILED, f"cannot denoise {item.target}: {one_line(error)}")
    except FrlError as error:
        return Report(item, Status.FAILED, str(error))
    if result.alignment.status == "no-match":
        notices.append(f"the guide {item.guide} matches the target nowhere and was not used")
    seconds = time.perf_counter() - began
    return Report(item, Status.OK, None, result.sigma, result.alignment, tuple(notices), seconds)


def _read(path: Path, handling: Handling) -> Picture:
    if path == STREAM:
        return read_picture(
            Path("standard input"), handling.max_megapixels, sys.stdin.buffer.read()
        )
    return read_picture(path, handling.max_megapixels)


def _denoise(
    item: Item, handling: Handling, denoiser: "Denoiser", target: Picture, guides: list[Picture]
) -> tuple[Picture, "Result"]:
    """Pop the guide, if there is one, so that its memory is freed once a copy has been warped."""
    noisy, no_data, metric = target.upright(), target.metadata.no_data, denoiser.task.metric
    led = guides[0].colours() if guides and item.compare else None
    with np.errstate(over="ignore"):
        missing = None if no_data is None else noisy == no_data
    result = denoiser.run_bands(
        noisy, guides.pop().colours() if guides else None, handling.settings, missing
    )
    picture = target.with_upright(result.image)
    if item.compare and (handling.overwrite or not item.compare.exists()):
        from frl_cli.imaging.comparison import draw_comparison, draw_decomposition

        if handling.decompose:
            base = denoiser.base.run_bands(noisy, led, handling.settings, missing).image
            parts = target, target.with_upright(base), picture
            sheet = draw_decomposition(*(part.colours() for part in parts), metric=metric)
        else:
            led = None if led is None else prepare_guide(led, noisy, handling.settings.fit)
            sheet = draw_comparison(target.colours(), led, picture.colours(), metric)
        write_pixels(sheet, item.compare)
    return picture, result


def _write(item: Item, handling: Handling, picture: Picture, metric: bool) -> list[str]:
    """Return notices of what the output's format cannot hold."""
    form = item.format or FORMATS[picture.format]
    picture = without_metadata(picture) if handling.strip_metadata else picture
    picture, notices = convert(picture, form, metric)
    data = encode_picture(picture, form)
    if item.output == STREAM:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    else:
        write_atomically(item.output, data)
    return notices
