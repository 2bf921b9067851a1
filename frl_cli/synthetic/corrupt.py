"""Seeded noise on one whole image, for benchmarks, validation and the demo."""

import numpy as np
import torch

from frl_cli.imaging.arrays import Array
from frl_cli.synthetic.camera import camera_noise
from frl_cli.synthetic.depth_sensor import sensor_noise
from frl_cli.synthetic.dice import Dice
from frl_cli.tasks import NoiseKind

_MIN_SIDE = 32


def corrupt(clean: Array, kind: NoiseKind, sigma: float, seed: int) -> Array:
    """Add noise of level `sigma`, out of 255, to (H, W, C) in [0, 1]. NaN pixels stay NaN."""
    if kind == NoiseKind.WHITE:
        noise = np.random.default_rng(seed).standard_normal(clean.shape, np.float32)
        return clean + noise * np.float32(sigma / 255)
    return np.where(np.isnan(clean), clean, _simulate(np.nan_to_num(clean), kind, sigma, seed))


def _simulate(clean: Array, kind: NoiseKind, sigma: float, seed: int) -> Array:
    rows, columns, channels = clean.shape
    padding = [(0, max(0, _MIN_SIDE - side)) for side in (rows, columns)]
    image = torch.from_numpy(np.pad(clean, [*padding, (0, 0)], "symmetric")).permute(2, 0, 1)[None]
    dice, level = Dice.seeded(seed, 1), torch.full((1, 1, 1, 1), sigma / 255)
    if kind == NoiseKind.SENSOR:
        noisy = sensor_noise(image, level, dice)
    else:
        colour = image.expand(-1, 3, -1, -1).clamp(0, 1).contiguous()
        noisy = camera_noise(colour, level, dice, linear=dice.chance(0))
        noisy = noisy if channels == 3 else noisy.mean(1, keepdim=True)
    return noisy[0, :, :rows, :columns].permute(1, 2, 0).contiguous().numpy()
