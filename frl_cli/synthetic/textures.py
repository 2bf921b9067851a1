"""Surface patterns for generated scenes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Plane = NDArray[np.floating[Any]]
_LETTERS = list("ABCDEFGHKLMNPRSTUVWXYZabcdefghkmnoprstuvwxyz0123456789    ")


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], cell: float) -> Plane:
    """Return noise of about unit RMS that varies over `cell` pixels."""
    coarse = rng.standard_normal((int(shape[0] / cell) + 2, int(shape[1] / cell) + 2), np.float32)
    return np.asarray(
        Image.fromarray(coarse).resize((shape[1], shape[0]), Image.Resampling.BICUBIC)
    )


def draw_albedo(
    rng: np.random.Generator, u: Plane, v: Plane, photos: Sequence[NDArray[np.uint8]]
) -> Plane:
    """Return reflectance (H, W, 4), RGB and near-infrared, over surface coordinates in pixels."""
    colours = rng.uniform(0.1, 0.9, (2, 1)) + rng.normal(0, rng.uniform(0.03, 0.22), (2, 4))
    ink, paper = colours.clip(0.03, 0.97).astype(np.float32)
    if photos and rng.random() < 0.5:
        photo = photos[int(rng.integers(len(photos)))]
        padding = [
            (0, max(0, need - have)) for need, have in zip(u.shape, photo.shape, strict=False)
        ]
        photo = np.pad(photo, [*padding, (0, 0)], mode="symmetric")
        top, left = (rng.integers(photo.shape[i] - u.shape[i] + 1) for i in range(2))
        return photo[top : top + u.shape[0], left : left + u.shape[1], [0, 1, 2, 0]] / np.float32(
            255
        )
    pattern = _PATTERNS[rng.integers(len(_PATTERNS))](rng, u, v) * rng.uniform(0.15, 1)
    return np.asarray(paper + (ink - paper) * pattern[..., None], np.float32)


def _plain(rng: np.random.Generator, u: Plane, v: Plane) -> Plane:
    return (0.3 + 0.1 * smooth_noise(rng, u.shape, 80)).clip(0, 1)


def _stone(rng: np.random.Generator, u: Plane, v: Plane) -> Plane:
    octaves = [smooth_noise(rng, u.shape, cell * rng.uniform(1, 2)) for cell in (2, 6, 18)]
    return np.asarray(0.5 + 0.15 * np.sum(octaves, axis=0), np.float32).clip(0, 1)


def _stripes(rng: np.random.Generator, u: Plane, v: Plane) -> Plane:
    period = rng.uniform(1, 6)
    wobble = smooth_noise(rng, u.shape, 50) * rng.uniform(0, 2)
    return (0.5 + np.sin(u / period + wobble) * rng.uniform(0.5, period + 0.5)).clip(0, 1)


def _weave(rng: np.random.Generator, u: Plane, v: Plane) -> Plane:
    period = rng.uniform(1, 8)
    return (0.5 + np.sin(u / period) * np.sin(v / period) * period).clip(0, 1)


def _lettering(rng: np.random.Generator, u: Plane, v: Plane) -> Plane:
    height = int(rng.integers(10, 30))
    page = Image.new("L", (u.shape[1], u.shape[0]))
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(height)
    for top in range(0, page.height, height * 3 // 2):
        line = "".join(rng.choice(_LETTERS, 2 * page.width // height + 1))
        draw.text((0, top), line, 255, font)
    return np.asarray(page, np.float32) / 255


_PATTERNS = (_plain, _plain, _stone, _stone, _stripes, _weave, _lettering)
