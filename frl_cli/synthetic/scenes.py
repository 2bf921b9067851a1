"""Generated scenes: one arrangement of objects, seen by each kind of camera."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from frl_cli.synthetic.textures import Plane, draw_albedo, smooth_noise


@dataclass(frozen=True)
class Scene:
    ambient: Plane
    flash: Plane
    nir: Plane
    """Each (H, W, 3) in [0, 1]; `nir` is grey."""
    depth: Plane
    """(H, W, 1) in metres."""

    def view(self, name: str) -> Plane:
        image: Plane = getattr(self, name)
        return image


def generate_scene(
    seed: int, rows: int = 256, columns: int = 256, photos: Sequence[NDArray[np.uint8]] = ()
) -> Scene:
    """Draw a room with flat, curved and thin objects. Crops of RGB `photos` serve as posters."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((rows, columns), np.float32)
    scale = float(min(rows, columns, 400))
    # Surfaces are laid out in inverse depth, where a plane is linear in x and y.
    nearness = np.zeros((rows, columns), np.float32)
    albedo = np.zeros((rows, columns, 4), np.float32)
    for wall in range(rng.integers(1, 5)):
        u, v = _turn(rng, x - rng.uniform(0, columns), y - rng.uniform(0, rows))
        slope = rng.uniform(0, 0.35 if wall else 0.08) / max(rows, columns)
        surface = rng.uniform(0.2, 0.3) + slope * u
        _paint(nearness, albedo, surface, np.ones_like(u), draw_albedo(rng, u, v, photos))
    for _ in range(int(rng.uniform(3, 22) * rows * columns / scale**2)):
        radius = scale * 0.04 * 9 ** rng.random()
        top, left = rng.uniform(0, rows), rng.uniform(0, columns)
        box = tuple(
            slice(max(0, int(c - 1.6 * radius)), int(c + 1.6 * radius) + 2) for c in (top, left)
        )
        u, v = _turn(rng, x[box] - left, y[box] - top)
        inside, relief = _SHAPES[rng.integers(len(_SHAPES))](rng, u, v, radius)
        behind = float(nearness[int(top), int(left)])
        tilt = rng.normal(0, 0.4) * u + rng.normal(0, 0.4) * v
        surface = behind * (1 + 0.01 * 70 ** rng.random()) * (1 + (relief + tilt) / (3 * scale))
        if rng.random() < 0.15:
            surface = nearness[box].copy()  # A poster: seen by every camera but the depth sensor.
        cover = (inside + 0.5).clip(0, 1)
        _paint(nearness[box], albedo[box], surface, cover, draw_albedo(rng, u, v, photos))
    return _photograph(rng, nearness, albedo, scale)


def _turn(rng: np.random.Generator, x: Plane, y: Plane) -> tuple[Plane, Plane]:
    upright = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.08)
    angle = upright if rng.random() < 0.5 else rng.uniform(0, 2 * np.pi)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return cos * x + sin * y, cos * y - sin * x


def _paint(nearness: Plane, albedo: Plane, surface: Plane, cover: Plane, colour: Plane) -> None:
    cover = cover * (surface >= nearness)
    albedo += (colour - albedo) * cover[..., None]
    np.copyto(nearness, surface, where=cover > 0.5)


# Each shape returns the distance inside its outline and its height, both in pixels.


def _slab(rng: np.random.Generator, u: Plane, v: Plane, radius: float) -> tuple[Plane, Plane]:
    inside = np.minimum(radius - abs(u), radius * rng.uniform(0.3, 1) - abs(v))
    corner = abs(u - radius * rng.uniform(-1, 1)) * rng.uniform(0, 1.5) * (rng.random() < 0.5)
    return inside, radius * 0.3 - corner


def _ball(rng: np.random.Generator, u: Plane, v: Plane, radius: float) -> tuple[Plane, Plane]:
    distance = np.hypot(u, v * rng.uniform(1, 1.6))
    return radius - distance, np.sqrt((radius**2 - distance**2).clip(0))


def _pillar(rng: np.random.Generator, u: Plane, v: Plane, radius: float) -> tuple[Plane, Plane]:
    width = radius * rng.uniform(0.15, 0.5)
    return np.minimum(width - abs(u), 1.4 * radius - abs(v)), np.sqrt((width**2 - u**2).clip(0))


def _rods(rng: np.random.Generator, u: Plane, v: Plane, radius: float) -> tuple[Plane, Plane]:
    bent = u + v**2 / radius * rng.normal(0, 0.2) * (rng.random() < 0.5)
    gap = rng.uniform(8, 30) if rng.random() < 0.3 else 8 * radius
    across = abs((bent + gap / 2) % gap - gap / 2)
    distance: Plane = np.hypot(u, v)
    return np.minimum(rng.uniform(0.7, 3.5) - across, 1.5 * radius - distance), 0 * u


def _cloth(rng: np.random.Generator, u: Plane, v: Plane, radius: float) -> tuple[Plane, Plane]:
    outline = smooth_noise(rng, u.shape, max(4, radius * rng.uniform(0.2, 0.8)))
    cell = rng.uniform(12, 50)
    folds = smooth_noise(rng, u.shape, cell) * cell * rng.uniform(0.05, 0.4)
    return radius * (1 + 0.18 * outline) - np.hypot(u, v), folds + 0.2 * radius


_SHAPES = (_slab, _slab, _slab, _ball, _pillar, _rods, _cloth)


def _photograph(rng: np.random.Generator, nearness: Plane, albedo: Plane, scale: float) -> Scene:
    height = np.log(nearness) * 3 * scale
    down, across = (slope.clip(-2, 2) * (abs(slope) < 3) for slope in np.gradient(height))
    facing = 1 / np.sqrt(1 + down**2 + across**2)

    def light(strength: float) -> Plane:
        towards = facing * (1 + rng.normal(0, 0.5) * down + rng.normal(0, 0.5) * across)
        uneven = 1 + 0.08 * smooth_noise(rng, nearness.shape, scale)
        return np.asarray((1 - strength + strength * towards.clip(0, 1.2)) * uneven)[..., None]

    def expose(image: Plane) -> Plane:
        return np.asarray(image.clip(0, 1), np.float32)

    # The flash sits left of the lens, so near objects cast a rim of shadow to their right.
    beside = np.pad(height, [(0, 0), (5, 0)], mode="edge")[:, :-5]
    flash = (1 - 0.6 * (beside - height > 25)) * (nearness / np.median(nearness)) ** 0.3
    tint = 1 + rng.uniform(-0.05, 0.15) * np.array([1, 0, -1], np.float32)
    return Scene(
        ambient=expose(albedo[..., :3] * light(0.45) * tint),
        flash=expose(albedo[..., :3] * light(0.3) * flash[..., None]),
        nir=expose(np.repeat(albedo[..., 3:] * light(0.45), 3, axis=2)),
        depth=(1 / nearness)[..., None],
    )
