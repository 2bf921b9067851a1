"""The mixes of depth maps, noise and guides that a model is trained on."""

import torch
from torch import Tensor

from frl_cli.inference.holes import fill_holes
from frl_cli.synthetic.depth_sensor import (
    add_outliers,
    add_swell,
    add_weak_returns,
    draw_valid,
    enlarged_noise,
    matching_noise,
    sensor_noise,
)
from frl_cli.synthetic.dice import Dice
from frl_cli.synthetic.filters import blur, displace, size_of, zoom
from frl_cli.synthetic.guides import spoil
from frl_cli.training.batches import (
    Batch,
    describe,
    join,
    misread,
    with_quiet_parts,
    with_white_noise,
)
from frl_cli.training.pool import Pool

_UPRIGHT = 0.85
"""Depth cameras mostly stand level, and walls and floors then look different."""


def depth_mix(real: Pool, generated: Pool, dice: Dice, side: int) -> Batch:
    """Return `dice.count` crops: 70% with white noise, the rest with a sensor's.

    Real depth maps have faults of their own, which a network would learn to keep. So the faint
    noise of real sensors goes on generated scenes only.
    """
    tenth = dice.count // 10
    measured, drawn = dice.of(6 * tenth), dice.of(tenth)
    sensed = dice.of(dice.count - 7 * tenth)
    return join(
        with_white_noise(*_vary(*_depths(real, measured, side), measured), measured, lowest=4),
        with_white_noise(*_depths(generated, drawn, side), drawn, strong=0.35),
        _sensor(*_depths(generated, sensed, side), sensed),
    )


def white_depth_mix(real: Pool, generated: Pool, dice: Dice, side: int) -> Batch:
    """Return the same for depth, a tenth of it on generated scenes."""
    drawn, measured = dice.of(dice.count // 10), dice.of(dice.count - dice.count // 10)
    return join(
        with_white_noise(*_depths(real, measured, side), measured, lowest=4),
        with_white_noise(*_depths(generated, drawn, side), drawn, lowest=2),
    )


def depth_gauge_mix(real: Pool, generated: Pool, dice: Dice, side: int) -> Batch:
    """Return depth of which 75% has a sensor's noise."""
    eighth = dice.count // 8
    measured, drawn, sensed = (dice.of(n) for n in (eighth, eighth, dice.count - 2 * eighth))
    batch = join(
        with_white_noise(*_depths(real, measured, side), measured, lowest=4),
        with_white_noise(*_depths(generated, drawn, side), drawn),
        _sensor(*_depths(generated, sensed, side), sensed),
    )
    batch = with_quiet_parts(batch, dice, share=0.15, threshold=0.2)
    # Leaves look like gross noise, and must not be taken for that of the rest.
    chosen, few = dice.some(0.15)
    foliage = few.field((side, side), 76) > few.uniform(-0.5, 1.4)
    leaves = foliage * (few.rand(1, side, side) - 0.5) * few.log_uniform(0.05, 0.5)
    batch.clean[chosen] += leaves
    batch.noisy[chosen] += leaves
    return batch


def _depths(pool: Pool, dice: Dice, side: int) -> tuple[Tensor, Tensor]:
    clean, guide = pool.crop(dice, side, _UPRIGHT)
    chosen, few = dice.some(0.3)
    gain = few.log_uniform(0.6, 1.3)
    clean[chosen] = clean[chosen] * gain + (1 - gain) * few.uniform(0, 1)
    return clean.clamp_(0, 1), guide


def _vary(clean: Tensor, guide: Tensor, dice: Dice) -> tuple[Tensor, Tensor]:
    """Rescale and recolour measured scenes, so that a long run cannot learn them by heart."""
    chosen, few = dice.some(0.5)
    factor = few.log_uniform(0.8, 1.35)
    clean[chosen] = zoom(clean[chosen], factor, "bilinear")
    guide[chosen] = zoom(guide[chosen], factor, "bicubic")
    chosen, few = dice.some(0.5)
    order = torch.randperm(3, generator=dice.generator, device=dice.device)
    guide[chosen] = guide[chosen][:, order] * few.log_uniform(0.8, 1.25, 3)
    return clean, guide.clamp_(0, 1)


def _sensor(clean: Tensor, guide: Tensor, dice: Dice) -> Batch:
    # A sensor with few pixels crowds its steps together, which must not be taken for noise.
    chosen, few = dice.some(0.15)
    factor = few.log_uniform(0.25, 0.8)
    clean[chosen], guide[chosen] = (zoom(x[chosen], factor, "nearest") for x in (clean, guide))
    # Real sensors draw steps ragged or soft. No denoiser can undo that, so the target has it too.
    chosen, few = dice.some(0.35)
    offsets = few.field(size_of(clean), 3, 2) * few.uniform(0.3, 1.5)
    ragged = displace(clean[chosen], offsets, "nearest")
    clean[chosen] = torch.where((ragged - clean[chosen]).abs() > 0.04, ragged, clean[chosen])
    chosen, few = dice.some(0.25)
    clean[chosen] = blur(clean[chosen], few.uniform(0.3, 1.5))
    chosen, few = dice.some(0.18)
    clean[chosen] = _roughen(clean[chosen], few)
    sigma = dice.log_uniform(3e-4, 0.025)
    seen, fine = clean.clone(), sigma.clone()
    chosen, few = dice.some(0.25)
    seen[chosen] = add_swell(clean[chosen], sigma[chosen].clamp(max=0.008), few)
    fine[chosen] *= few.log_uniform(0.15, 1.5)
    noisy = sensor_noise(seen, fine, dice)
    for simulate in (enlarged_noise, matching_noise):
        chosen, few = dice.some(0.2)
        noisy[chosen] = simulate(clean[chosen], sigma[chosen].clamp(max=0.012), few)
    profile = describe(clean, noisy, clipped=False)
    chosen, few = dice.some(0.12)
    noisy[chosen] = add_weak_returns(noisy[chosen], fine[chosen].clamp(max=0.005), few)
    chosen, few = dice.some(0.25)
    noisy[chosen] = add_outliers(noisy[chosen], sigma[chosen], few)
    valid = draw_valid(clean, dice) | dice.chance(0.4)
    guide = spoil(guide, dice, 2.0, 0.12)
    noisy = fill_holes(noisy, valid)
    return Batch(clean, noisy, guide, valid.float(), profile.pack(), misread(profile, dice))


def _roughen(clean: Tensor, dice: Dice) -> Tensor:
    """Add fractal relief, as of soil or rock. Unlike a sensor's waves, it grows with the scale."""
    height, smoothness = dice.log_uniform(0.01, 0.2), dice.uniform(0.7, 1.9)
    clean = clean + (0.5 - clean) * dice.uniform(-1, 2).clamp(0, 1)
    for cell in (1, 2, 4, 8, 16, 32, 64):
        relief = dice.field(size_of(clean), cell, mode="bicubic")
        clean = clean + relief * height * (cell / 64) ** smoothness
    return clean.clamp(0, 1)
