"""Seeded noise on one whole image, for benchmarks, validation and the demo."""

import numpy as np
import torch
from torch import Tensor

from frl_cli.imaging.arrays import Array
from frl_cli.synthetic.camera import add_hot_pixels, camera_noise
from frl_cli.synthetic.depth_sensor import add_outliers, draw_valid, sensor_noise
from frl_cli.synthetic.dice import Dice
from frl_cli.tasks import NoiseKind

_MIN_SIDE = 32


def corrupt(clean: Array, kind: NoiseKind, sigma: float, seed: int, faults: bool = False) -> Array:
    """Add noise of level `sigma`, out of 255, to float32 (H, W, C) in [0, 1]. NaN stays NaN.

    With `faults`, some photos also get hot pixels, and some depth maps outliers and NaN holes.
    """
    if kind == NoiseKind.WHITE:
        noise = np.random.default_rng(seed).standard_normal(clean.shape, np.float32)
        return clean + noise * np.float32(sigma / 255)
    rows, columns = clean.shape[:2]
    padding = [(0, max(0, _MIN_SIDE - side)) for side in (rows, columns)]
    padded = np.pad(np.nan_to_num(clean), [*padding, (0, 0)], "symmetric")
    image, level = (
        torch.from_numpy(padded).permute(2, 0, 1)[None],
        torch.full((1, 1, 1, 1), sigma / 255),
    )
    simulate = _sensor if kind == NoiseKind.SENSOR else _camera
    noisy = simulate(image, level, Dice.seeded(seed, 1), faults)[0, :, :rows, :columns]
    return np.where(np.isnan(clean), clean, noisy.permute(1, 2, 0).contiguous().numpy())


def _camera(image: Tensor, level: Tensor, dice: Dice, faults: bool) -> Tensor:
    colour = image.expand(-1, 3, -1, -1).clamp(0, 1).contiguous()
    noisy = camera_noise(colour, level, dice, linear=dice.chance(0))
    if faults and dice.chance(0.06):
        noisy = add_hot_pixels(noisy, dice)
    return noisy if image.shape[1] == 3 else noisy.mean(1, keepdim=True)


def _sensor(image: Tensor, level: Tensor, dice: Dice, faults: bool) -> Tensor:
    noisy = sensor_noise(image, level, dice)
    if faults and dice.chance(0.25):
        noisy = add_outliers(noisy, level, dice)
    if faults and dice.chance(0.6):
        noisy = torch.where(draw_valid(image, dice), noisy, torch.nan)
    return noisy
