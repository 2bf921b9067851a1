"""Depth-sensor faults: noise that grows with distance, disparity steps, outliers and holes."""

import torch
from torch import Tensor
from torch.nn import functional as F

from frl_cli.synthetic.dice import Dice
from frl_cli.synthetic.filters import blur, rms, size_of, zoom


def sensor_noise(clean: Tensor, sigma: Tensor, dice: Dice, widest: float = 4) -> Tensor:
    """Return a reading of `clean` (B, 1, H, W), in [0, 1], with noise near `sigma` at mid-range.

    Part of the noise is blurred, by a Gaussian of up to `widest` pixels.
    """
    size = size_of(clean)
    near = dice.log_uniform(0.1, 1.5)
    distance = (clean.clamp(min=0) + near) / (0.5 + near)
    level = sigma * distance ** dice.uniform(0.3, 2.4).clamp(max=2)
    level = level * (dice.field(size, 48) * dice.uniform(0, 0.3)).exp()
    grain = dice.normal(1, *size)
    waves = blur(dice.normal(1, *size), dice.log_uniform(0.5, widest))
    share = dice.uniform(-0.6, 1.3).clamp(0, 1) ** 2
    noise = share.sqrt() * grain + (1 - share).sqrt() * waves / rms(waves)
    noisy = clean + level * noise

    # Stereo and structured light report whole steps of disparity, often wider than their noise.
    step = dice.uniform(0.5, 3.2) * sigma / (0.5 + near)
    jittered = (clean + level * noise * dice.uniform(0.3, 0.9) + near) / (0.5 + near)
    phase = dice.uniform(0, 1)
    disparity = ((1 / jittered.clamp(min=0.02) / step + phase).round() - phase) * step
    stepped = (0.5 + near) / disparity.clamp(min=0.1) - near
    noisy = torch.where(dice.chance(0.4), stepped, noisy)
    return _store(noisy, sigma * dice.log_uniform(0.1, 1.5), dice.chance(0.6))


def enlarged_noise(clean: Tensor, sigma: Tensor, dice: Dice) -> Tensor:
    """Return a reading that was made with fewer pixels, then resampled to a colour camera's."""
    factor = dice.log_uniform(1.3, 4)
    small = zoom(clean, 1 / factor, "nearest")
    noise = sensor_noise(small, sigma, dice, widest=2) - small
    blocky, smooth = (zoom(noise, factor, mode) for mode in ("nearest", "bilinear"))
    noisy = clean + torch.where(dice.chance(0.35), blocky, smooth)
    return _store(noisy, sigma * dice.log_uniform(0.05, 1), dice.chance(0.5))


def matching_noise(clean: Tensor, sigma: Tensor, dice: Dice) -> Tensor:
    """Return a stereo reading: each pixel's error is the mean of its window's, weighted by texture.

    That leaves smooth waves as long as the window, which are higher where texture is faint.
    """
    size, window = size_of(clean), dice.log_uniform(1.5, 7)
    fine, coarse = (dice.field(size, cell) * dice.uniform(0, 0.6) for cell in (6, 40))
    texture = (fine + coarse).exp()
    waves = blur(texture * dice.normal(1, *size), window) / blur(texture.square(), window)
    grain = dice.normal(1, *size) * dice.log_uniform(0.02, 0.3) * dice.chance(0.4)
    noisy = clean + sigma * (0.5 + clean) ** dice.uniform(1, 2) * (waves / rms(waves) + grain)
    return _store(noisy, sigma * dice.log_uniform(0.03, 1), dice.chance(0.7))


def add_swell(clean: Tensor, sigma: Tensor, dice: Dice) -> Tensor:
    """Add the long waves that wide matching windows and upsampled sparse readings leave."""
    size = size_of(clean)
    swell = sum(
        (dice.field(size, cell, mode="bicubic") * dice.uniform(0.2, 1) for cell in (4, 7, 13)),
        torch.zeros_like(clean),
    )
    return clean + sigma * swell / rms(swell) * (0.5 + clean) ** dice.uniform(0, 2)


def add_weak_returns(noisy: Tensor, sigma: Tensor, dice: Dice) -> Tensor:
    """Add patches of far stronger grain, as dark surfaces give a time-of-flight sensor."""
    size = size_of(noisy)
    weakness = torch.sigmoid((dice.field(size, 64) - 0.9) * dice.log_uniform(3, 30))
    return noisy + weakness * sigma * dice.log_uniform(2, 14) * dice.normal(1, *size)


def add_outliers(noisy: Tensor, sigma: Tensor, dice: Dice) -> Tensor:
    """Throw single pixels 5 to 40 σ off."""
    size = size_of(noisy)
    struck = dice.rand(1, *size) < dice.log_uniform(2e-4, 1e-2)
    return noisy + struck * sigma * dice.normal(1, *size).sign() * 5 * 8 ** dice.rand(1, *size)


def draw_valid(clean: Tensor, dice: Dice) -> Tensor:
    """Return a mask (B, 1, H, W) that is false at holes: patches, speckle, and beside steps."""
    size = size_of(clean)
    ragged = dice.field(size, 3)
    patches = dice.field(size, 24) + 0.3 * ragged > dice.uniform(1.0, 3.0)
    speckle = dice.rand(1, *size) < dice.log_uniform(1e-3, 0.1) * dice.chance(0.4)
    steps = F.max_pool2d(clean, (3, 7), 1, (1, 3)) - clean > 0.05
    shadows = steps & (ragged + dice.field(size, 24) > dice.uniform(-2, 2))
    return ~(patches | speckle | shadows)


def _store(depth: Tensor, unit: Tensor, integer: Tensor) -> Tensor:
    """Round to whole units, as a file of integers does, in the images where `integer` is true."""
    return torch.where(integer, (depth / unit).round() * unit, depth)
