"""Finding the noise of a whole image from the gauge's readings on a sample of its patches."""

import numpy as np
import torch
from torch import Tensor

from frl_cli.imaging.arrays import Array
from frl_cli.imaging.values import Scale
from frl_cli.inference.tiles import read_window
from frl_cli.networks.gauge import SIDE, Gauge
from frl_cli.networks.profile import Profile, fit_curve
from frl_cli.tasks import Task

_FEWEST_PATCHES, _MOST_PATCHES = 80, 400
_PIXELS_PER_PATCH = 3000
_LOUDEST = 5
"""A depth patch that reads over this many times the usual level is clutter, and not noise."""
_WORST_NOISE = 0.02
"""Of the distance. Few depth sensors are noisier."""


def measure_noise(
    gauge: Gauge, image: Array, holes: Array | None, scale: Scale, task: Task
) -> tuple[Profile, float]:
    """Return the profile of (H, W, C) and its typical level, both in the networks' range."""
    patches = torch.from_numpy(_sample(image).astype(np.float32))
    patches = ((patches - scale.offset) / scale.span).expand(-1, task.channels, -1, -1).contiguous()
    valid = torch.ones(len(patches))
    if holes is not None:
        valid -= torch.from_numpy(_sample(holes)).float().mean((1, 2, 3))

    # The gauge has never seen values far off the scale, and one such patch would sway all others.
    if (on_scale := (patches.mean((1, 2, 3)) - 0.5).abs() < 1).any():
        patches, valid = patches[on_scale], valid[on_scale]
    # Blown skies, borders and holes look free of noise, and say nothing about the rest.
    flat = (patches[..., 1:] == patches[..., :-1]).float().mean((1, 2, 3))
    if (telling := (flat < 0.9) & (valid > 0.6)).any():
        patches, valid = patches[telling], valid[telling]
    clipped = torch.full((1, 1), float(scale.clipped))
    reading = gauge(patches[None], valid[None], clipped)

    values, levels = patches.mean((1, 2, 3))[None], reading.mean[..., 0]
    usable = torch.ones_like(valid)
    if task.metric:
        usable[_is_clutter(levels[0], values[0] + scale.offset / scale.span)] = 0
    weights = usable[:, None] / ((2 * reading.log_spread[0]).exp() + 0.04**2)
    fitted = levels[0, _quantile_index(levels[0], weights[:, 0])]
    for _ in range(4):
        agreement = 1 / (1 + ((levels - fitted) / 0.3) ** 2)
        curve = fit_curve(values, levels, weights[:, 0] * agreement, 2e-3)
        means = (agreement @ (reading.mean[0] * weights)) / (agreement @ weights)
        profile = Profile(curve, means[:, 1:], clipped)
        fitted = profile.log_level(values)
    return profile, float(fitted[0, _quantile_index(fitted[0], usable)].exp())


def _is_clutter(log_levels: Tensor, distances: Tensor) -> Tensor:
    """Return which depth patches are too rough for the sensor that measured the quieter ones.

    Leaves and fences look like strong white noise, and the gauge is sure of it. But a sensor's
    noise grows at most with the square of the distance.
    """

    def louder_than(share: float) -> Tensor:
        quiet = _quantile_index(log_levels, torch.ones_like(log_levels), share)
        growth = (distances / distances[quiet]).nan_to_num(1).clamp(min=1).square()
        return log_levels > log_levels[quiet] + (_LOUDEST * growth).log()

    # A quiet minority may only have been filled in, so it overrules gross readings alone.
    gross = log_levels.exp() > _WORST_NOISE * distances.abs()
    return louder_than(0.5) | (louder_than(0.2) & gross)


def _sample(image: Array) -> Array:
    """Return patches (N, C, SIDE, SIDE) on an even grid."""
    if min(image.shape[:2]) < SIDE:
        image = read_window(image, *(range(max(SIDE, side)) for side in image.shape[:2]))
    area = image.shape[0] * image.shape[1]
    spacing = max(
        SIDE / 2, (area / np.clip(area / _PIXELS_PER_PATCH, _FEWEST_PATCHES, _MOST_PATCHES)) ** 0.5
    )
    tops, lefts = (
        np.linspace(0, side - SIDE, int(np.clip(side / spacing, 1, 64)), dtype=int)
        for side in image.shape[:2]
    )
    windows = np.lib.stride_tricks.sliding_window_view(image, (SIDE, SIDE), axis=(0, 1))
    return windows[tops[:, None], lefts].reshape(-1, image.shape[2], SIDE, SIDE)


def _quantile_index(values: Tensor, weights: Tensor, share: float = 0.5) -> Tensor:
    order = values.argsort()
    below = weights[order].cumsum(0)
    return order[(below < below[-1] * share).sum()]
