"""Labelled pictures of a noisy image beside what was made of it, with zoomed crops."""

from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from frl_cli.imaging.arrays import Array, Box, thin
from frl_cli.imaging.display import Display
from frl_cli.imaging.guide import Guide

_WIDTH, _GAP, _LINE = 512, 8, 30
_CROP = 63
_ZOOMED = (_WIDTH - _GAP) // 2
_PAPER, _INK, _MARKS = "#181a1f", "#f0f0f0", ("#ffd23f", "#3fe0ff")
_FONT = ImageFont.load_default(17)


def draw_comparison(
    noisy: Array,
    guide: Guide | None,
    result: Array,
    metric: bool,
    labels: Sequence[str] = ("Noisy", "Guide", "Result"),
) -> Array:
    """Draw images (H, W, C) of one size side by side, as 8-bit RGB."""
    display = Display.fitting(result, metric)
    views = zip(labels, (noisy, guide, result), (display, Display(0, 255), display), strict=True)
    return _sheet(views, result, display, metric)


def draw_decomposition(noisy: Array, base: Array, result: Array, *, metric: bool) -> Array:
    """Draw the input, the base, the residual about mid-grey, and their sum."""
    display = Display.fitting(result, metric)
    with np.errstate(invalid="ignore"):
        residual = np.nan_to_num(np.subtract(result, base, dtype=np.float32))
    reach = float(np.percentile(abs(thin(residual)), 99.5)) or 1.0
    views = [
        ("Noisy", noisy, display),
        ("Base", base, display),
        (
            f"Residual, from black at {-reach:.3g} to white at {reach:.3g}",
            residual,
            Display(-reach, reach),
        ),
        ("Sum", result, display),
    ]
    return _sheet(views, result, display, metric)


def _sheet(
    views: Iterable[tuple[str, Array | None, Display]],
    result: Array,
    display: Display,
    metric: bool,
) -> Array:
    boxes = _detailed_boxes(result, display)
    columns = [
        _column(label, image, how, boxes) for label, image, how in views if image is not None
    ]
    width, height = len(columns) * (_WIDTH + _GAP) + _GAP, columns[0].height
    sheet = Image.new("RGB", (width, height + (2 * _LINE if metric else 0)), _PAPER)
    for index, column in enumerate(columns):
        sheet.paste(column, (_GAP + index * (_WIDTH + _GAP), 0))
    if metric:
        sheet.paste(_depth_scale(display, width - 2 * _GAP), (_GAP, height))
    return np.asarray(sheet)


def _column(label: str, pixels: Array, display: Display, boxes: list[Box]) -> Image.Image:
    zoom = _WIDTH / max(pixels.shape[:2])
    size = max(1, round(pixels.shape[1] * zoom)), max(1, round(pixels.shape[0] * zoom))
    top = _LINE + size[1] + _GAP
    column = Image.new("RGB", (_WIDTH, top + _ZOOMED + _GAP), _PAPER)
    draw = ImageDraw.Draw(column)
    draw.text((0, _LINE / 2), label, _INK, _FONT, anchor="lm")
    overview = display.render(thin(pixels, 4 * _WIDTH**2))
    column.paste(overview.resize(size, Image.Resampling.BOX), (0, _LINE))
    for left, (y, x), colour in zip((0, _ZOOMED + _GAP), boxes, _MARKS, strict=True):
        crop = display.render(pixels[y, x]).resize((_ZOOMED, _ZOOMED), Image.Resampling.NEAREST)
        column.paste(crop, (left, top))
        draw.rectangle((left, top, left + _ZOOMED - 1, top + _ZOOMED - 1), outline=colour, width=2)
        mark = x.start * zoom, _LINE + y.start * zoom, x.stop * zoom, _LINE + y.stop * zoom
        draw.rectangle(mark, outline=colour)
    return column


def _depth_scale(display: Display, width: int) -> Image.Image:
    scale = Image.new("RGB", (width, 2 * _LINE), _PAPER)
    ramp = np.linspace(1, 2, width)[None, :, None].repeat(_LINE // 2, axis=0)
    scale.paste(Display(1, 2, mapped=True).render(ramp), (0, 4))
    for share, anchor in zip(np.linspace(0, 1, 5), "lmmmr", strict=True):
        value = display.low + share * (display.high - display.low)
        text = f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
        ImageDraw.Draw(scale).text((share * width, _LINE + 4), text, _INK, _FONT, anchor + "m")
    return scale


def _detailed_boxes(image: Array, display: Display) -> list[Box]:
    """Return the most detailed crop of the left and of the right part of the image."""
    side = min(_CROP, *image.shape[:2])
    tops, lefts = (np.linspace(0, n - side, 10, dtype=int)[1:-1] for n in image.shape[:2])

    def detail(box: Box) -> float:
        return float(np.sqrt(np.abs(np.diff(display.unit(image[box]), axis=1))).sum())

    return [
        max(((slice(y, y + side), slice(x, x + side)) for y in tops for x in part), key=detail)
        for part in (lefts[:3], lefts[5:])
    ]
