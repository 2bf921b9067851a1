"""A labelled picture of the noisy image, the guide and the result, with zoomed crops."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from frl_cli.imaging.arrays import Array, cast, thin
from frl_cli.imaging.guide import prepare_guide
from frl_cli.imaging.values import find_holes, photo_scale
from frl_cli.options import Fit

_WIDTH, _GAP, _LINE = 512, 8, 30
_CROP = 63
_ZOOM = (_WIDTH - _GAP) // 2
_PAPER, _INK, _MARKS = "#181a1f", "#f0f0f0", ("#ffd23f", "#3fe0ff")
_RAMP = np.array([(250, 232, 90), (240, 140, 50), (190, 60, 110), (100, 50, 160), (35, 60, 125)])
"""Colours of depth from near to far; holes are black."""


def draw_comparison(
    noisy: Array,
    guide: Array | None,
    result: Array,
    metric: bool,
    labels: Sequence[str] = ("Noisy", "Guide", "Result"),
) -> NDArray[np.uint8]:
    limits = display_range(result, metric)
    shown_guide = None if guide is None else prepare_guide(guide, noisy, Fit.STRETCH)
    columns = [
        (label, pixels, (0.0, 255.0) if is_guide else limits, metric and not is_guide)
        for label, pixels, is_guide in zip(
            labels, (noisy, shown_guide, result), (False, True, False), strict=True
        )
        if pixels is not None
    ]
    zoom = _WIDTH / max(noisy.shape[:2])
    size = max(1, round(noisy.shape[1] * zoom)), max(1, round(noisy.shape[0] * zoom))
    crops_top = _LINE + size[1] + _GAP
    height = crops_top + _ZOOM + _GAP + (2 * _LINE if metric else 0)
    sheet = Image.new("RGB", (len(columns) * (_WIDTH + _GAP) + _GAP, height), _PAPER)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(17)
    boxes = _detailed_boxes(result, limits)
    for index, (label, pixels, ends, mapped) in enumerate(columns):
        left = _GAP + index * (_WIDTH + _GAP)
        draw.text((left, _LINE / 2), label, _INK, font, anchor="lm")
        overview = render(thin(pixels, 4 * _WIDTH**2), ends, mapped)
        sheet.paste(
            overview.resize(size, Image.Resampling.NEAREST if zoom > 1 else Image.Resampling.BOX),
            (left, _LINE),
        )
        for place, ((rows, across), colour) in enumerate(zip(boxes, _MARKS, strict=True)):
            crop = render(pixels[rows, across], ends, mapped).resize(
                (_ZOOM, _ZOOM), Image.Resampling.NEAREST
            )
            x = left + place * (_ZOOM + _GAP)
            sheet.paste(crop, (x, crops_top))
            draw.rectangle(
                (x, crops_top, x + _ZOOM - 1, crops_top + _ZOOM - 1), outline=colour, width=2
            )
            corners = [
                (left + a * zoom, _LINE + b * zoom)
                for a, b in ((across.start, rows.start), (across.stop, rows.stop))
            ]
            draw.rectangle(corners, outline=colour)
    if metric:
        bar = np.linspace(1, 2, sheet.width - 2 * _GAP)[None, :, None].repeat(_LINE // 2, axis=0)
        sheet.paste(render(bar, (1, 2), mapped=True), (_GAP, height - 2 * _LINE + 4))
        for share, anchor in zip(np.linspace(0, 1, 5), "lmmmr", strict=True):
            value = limits[0] + share * (limits[1] - limits[0])
            where = _GAP + share * (sheet.width - 2 * _GAP), height - _LINE + 4
            draw.text(
                where,
                f"{value:.5g}" if value > 1e3 else f"{value:.3g}",
                _INK,
                font,
                anchor=anchor + "m",
            )
    return np.asarray(sheet)


def display_range(pixels: Array, metric: bool) -> tuple[float, float]:
    """Return the values that are shown as black and white, or as near and far."""
    if not metric:
        scale = photo_scale(np.nan_to_num(thin(pixels), posinf=0, neginf=0))
        return scale.offset, scale.offset + scale.span
    sample = thin(pixels)
    holes = find_holes(sample, metric)
    known = sample if holes is None else sample[~holes]
    low, high = np.percentile(known.astype(np.float64), [1, 99]) if known.size else (0.0, 1.0)
    return float(low), float(high if high > low else low + 1)


def render(pixels: Array, limits: tuple[float, float], mapped: bool) -> Image.Image:
    """Return (H, W, 1 or 3) as an 8-bit RGB image; if `mapped`, as depth in colours."""
    unit = _unit(pixels, limits)
    if not mapped:
        return Image.fromarray(cast(np.broadcast_to(unit, (*unit.shape[:2], 3)) * 255, np.uint8))
    stops = np.linspace(0, 1, len(_RAMP))
    colours = np.dstack([np.interp(unit[..., 0], stops, channel) for channel in _RAMP.T])
    holes = find_holes(pixels[..., :1], metric=True)
    return Image.fromarray(cast(colours if holes is None else colours * ~holes, np.uint8))


def _unit(pixels: Array, limits: tuple[float, float]) -> Array:
    return np.nan_to_num(
        ((pixels.astype(np.float32) - limits[0]) / (limits[1] - limits[0])).clip(0, 1)
    )


def _detailed_boxes(image: Array, limits: tuple[float, float]) -> list[tuple[slice, slice]]:
    """Return the most detailed crop of each half of the image."""
    side = min(_CROP, *image.shape[:2])
    tops, lefts = (np.linspace(0, length - side, 10, dtype=int)[1:-1] for length in image.shape[:2])

    def detail(box: tuple[slice, slice]) -> float:
        return float(
            np.sqrt(np.abs(np.diff(_unit(image[box], limits), axis=1, prepend=0)[:, 1:])).sum()
        )

    return [
        max(((slice(y, y + side), slice(x, x + side)) for y in tops for x in half), key=detail)
        for half in (lefts[:3], lefts[5:])
    ]
