"""Batches of training crops, and the ways to make them that all tasks share."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from frl_cli.inference.holes import fill_holes
from frl_cli.networks.profile import Profile, fit_curve, measure_spectrum
from frl_cli.synthetic.depth_sensor import draw_valid
from frl_cli.synthetic.dice import Dice
from frl_cli.synthetic.filters import size_of
from frl_cli.synthetic.guides import spoil
from frl_cli.training.pool import Pool


@dataclass(frozen=True)
class Batch:
    clean: Tensor
    noisy: Tensor
    guide: Tensor
    valid: Tensor
    noise: Tensor
    """The true `Profile`, packed: what the gauge learns to read."""
    told: Tensor
    """The same with a gauge's errors: what the network is given."""

    def split(self, size: int, dice: Dice) -> Iterator["Batch"]:
        """Deal the crops into batches that each hold the same mix."""
        steps = len(self.clean) // size
        for step in torch.randperm(steps, generator=dice.generator, device=dice.device).tolist():
            parts = (getattr(self, field.name)[step::steps][:size] for field in fields(self))
            yield Batch(*(_channels_last(part) for part in parts))

    def one_channel(self) -> "Batch":
        """Keep one channel of each target, taking the colours in turn."""
        crops = torch.arange(len(self.clean), device=self.clean.device)
        kept = crops, crops % self.clean.shape[1], None
        return replace(self, clean=self.clean[kept], noisy=self.noisy[kept])


def join(*batches: Batch) -> Batch:
    return Batch(*(torch.cat([getattr(b, field.name) for b in batches]) for field in fields(Batch)))


def paper_mix(real: Pool, generated: Pool, dice: Dice, side: int) -> Batch:
    """Return crops of real pairs with untouched guides, and white noise of σ 25 or 50."""
    clean, guide = real.crop(dice, side)
    valid = clean.isfinite().all(1, keepdim=True)
    sigma = torch.where(dice.chance(0.5), 25, 50) / 255
    noisy = fill_holes(clean + sigma * dice.normal(*clean.shape[1:]), valid)
    profile = Profile.white(sigma.flatten(), torch.zeros_like(sigma)).pack()
    return Batch(clean.nan_to_num(), noisy, guide, valid.float(), profile, profile)


def captured(pool: Pool, dice: Dice, side: int, clipped: bool) -> Batch:
    """Return crops whose noise is real."""
    clean, guide, noisy = pool.crop(dice, side)
    valid = (clean + noisy).isfinite().all(1, keepdim=True)
    clean, noisy = fill_holes(clean, valid), fill_holes(noisy, valid)
    profile = describe(clean, noisy, clipped)
    guide = spoil(guide, dice, 0.5, 0.1)
    return Batch(clean, noisy, guide, valid.float(), profile.pack(), misread(profile, dice))


def with_white_noise(
    clean: Tensor,
    guide: Tensor,
    dice: Dice,
    grey: bool = False,
    lowest: float = 0.3,
    strong: float = 0.75,
) -> Batch:
    """A share `strong` of the crops have σ 12 to 60, and the rest any from `lowest` to 80."""
    sigma = torch.where(dice.chance(strong), dice.uniform(12, 60), dice.log_uniform(lowest, 80))
    sigma /= 255
    if grey:
        clean = clean.mean(1, keepdim=True).expand_as(clean)
    noisy = clean + sigma * dice.normal(1 if grey else clean.shape[1], *size_of(clean))
    valid = clean[:, :1].isfinite()
    if clean.shape[1] == 1:
        clipped = torch.zeros_like(sigma, dtype=torch.bool)
        chosen, few = dice.some(0.15)
        valid[chosen] &= draw_valid(clean[chosen], few)
        clean, noisy = clean.nan_to_num(), fill_holes(noisy, valid)
    else:
        clipped = dice.chance(0.4)
        stored = torch.where(sigma > 1 / 255, (noisy * 255).round() / 255, noisy).clamp(0, 1)
        noisy = torch.where(clipped, stored, noisy)
    profile = Profile.white(sigma.flatten(), clipped, grey)
    told = torch.where(dice.chance(0.3)[..., 0, 0], misread(profile, dice), profile.pack())
    return Batch(clean, noisy, spoil(guide, dice, 0.6, 0.07), valid.float(), profile.pack(), told)


def with_quiet_parts(batch: Batch, dice: Dice, share: float, threshold: float) -> Batch:
    """Clear parts of some crops of noise, as captions and filled holes are, in place.

    The gauge must not let those hide the noise of the rest. A lower `threshold` clears more.
    """
    chosen, few = dice.some(share)
    quiet = few.field(size_of(batch.clean), 76) > few.uniform(threshold, 1.6)
    batch.noisy[chosen] = torch.where(quiet, batch.clean[chosen], batch.noisy[chosen])
    return batch


def describe(clean: Tensor, noisy: Tensor, clipped: bool) -> Profile:
    """Measure the profile of noise that is known."""
    side = clean.shape[2] // 8 * 8
    clean, noise = clean[..., :side, :side], (noisy - clean)[..., :side, :side]
    energy = F.avg_pool2d(noise.square().mean(1), 8).flatten(1)
    value = F.avg_pool2d(clean.mean(1), 8).flatten(1)
    energy = energy + 0.02 * energy.mean(1, keepdim=True) + 1e-10
    curve = fit_curve(value, energy.log() / 2, torch.ones_like(value), 2e-3)
    return Profile(curve, measure_spectrum(noise), torch.full_like(curve[:, :1], clipped))


def misread(profile: Profile, dice: Dice) -> Tensor:
    """Add a gauge's errors, which grow as noise departs from white."""
    doubt = (0.03 + 0.25 * profile.spectrum.abs().mean(1, keepdim=True)).clamp(max=0.2)
    curve = profile.curve + doubt * dice.normal(3)
    spectrum = profile.spectrum + doubt * dice.normal(profile.spectrum.shape[1])
    return Profile(curve, spectrum, profile.clipped).pack()


def _channels_last(tensor: Tensor) -> Tensor:
    return tensor.contiguous(memory_format=torch.channels_last) if tensor.dim() == 4 else tensor
