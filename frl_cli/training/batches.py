"""The mix of scenes, noise and guides that a network is trained on."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from frl_cli.inference.holes import fill_holes
from frl_cli.networks.profile import Profile, fit_curve, measure_spectrum
from frl_cli.synthetic.camera import add_hot_pixels, camera_noise
from frl_cli.synthetic.depth_sensor import (
    add_outliers,
    add_swell,
    add_weak_returns,
    draw_valid,
    enlarged_noise,
    sensor_noise,
)
from frl_cli.synthetic.dice import Dice
from frl_cli.synthetic.filters import blur, displace, size_of, zoom
from frl_cli.synthetic.guides import spoil
from frl_cli.training.pool import Pool

_UPRIGHT = 0.85
"""Depth cameras mostly stand level, and walls and floors then look different."""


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


def photo_mix(real: Pool, generated: Pool, dice: Dice, side: int) -> Batch:
    """Return `dice.count` crops: 55% with white noise, the rest with camera noise."""
    return _noisy_photos(real, generated, dice, side, white=dice.count * 17 // 32)


def depth_mix(real: Pool, generated: Pool, dice: Dice, side: int) -> Batch:
    """Return `dice.count` crops: 70% with white noise, the rest with a sensor's.

    Real depth maps have faults of their own, which a network would learn to keep. So the faint
    noise of real sensors goes on generated scenes only.
    """
    tenth = dice.count // 10
    measured, drawn = dice.of(6 * tenth), dice.of(tenth)
    sensed = dice.of(dice.count - 7 * tenth)
    return join(
        _white(*_vary(*_depths(real, measured, side), measured), measured, lowest=4),
        _white(*_depths(generated, drawn, side), drawn),
        _sensor(*_depths(generated, sensed, side), sensed),
    )


def white_mix(real: Pool, generated: Pool, dice: Dice, side: int) -> Batch:
    """Return photos with white noise alone. Fainter noise would swamp a blind network's loss."""
    return _white(*_photos(real, generated, dice, side), dice, lowest=2)


def white_depth_mix(real: Pool, generated: Pool, dice: Dice, side: int) -> Batch:
    """Return the same for depth, a tenth of it on generated scenes."""
    drawn, measured = dice.of(dice.count // 10), dice.of(dice.count - dice.count // 10)
    return join(
        _white(*_depths(real, measured, side), measured, lowest=4),
        _white(*_depths(generated, drawn, side), drawn, lowest=2),
    )


def paper_mix(real: Pool, generated: Pool, dice: Dice, side: int) -> Batch:
    """Return crops of real pairs with untouched guides, and white noise of σ 25 or 50."""
    clean, guide = real.crop(dice, side)
    valid = clean.isfinite().all(1, keepdim=True)
    sigma = torch.where(dice.chance(0.5), 25, 50) / 255
    noisy = fill_holes(clean + sigma * dice.normal(*clean.shape[1:]), valid)
    profile = Profile.white(sigma.flatten(), torch.zeros_like(sigma)).pack()
    return Batch(clean.nan_to_num(), noisy, guide, valid.float(), profile, profile)


def gauge_mix(real: Pool, generated: Pool, dice: Dice, side: int) -> Batch:
    """Return photos of which 80% have camera noise, since white noise is easy to read."""
    batch = _noisy_photos(real, generated, dice, side, white=dice.count // 6, uneven=0.3)
    # Captions and pasted parts are free of noise, and must not hide that of the rest.
    chosen, few = dice.some(0.1)
    quiet = few.field((side, side), 76) > few.uniform(0.6, 1.6)
    batch.noisy[chosen] = torch.where(quiet, batch.clean[chosen], batch.noisy[chosen])
    return batch


def captured(pool: Pool, dice: Dice, side: int, clipped: bool) -> Batch:
    """Return crops whose noise is real."""
    clean, guide, noisy = pool.crop(dice, side)
    valid = (clean + noisy).isfinite().all(1, keepdim=True)
    clean, noisy = fill_holes(clean, valid), fill_holes(noisy, valid)
    profile = _describe(clean, noisy, clipped)
    guide = spoil(guide, dice, 0.5, 0.1)
    return Batch(clean, noisy, guide, valid.float(), profile.pack(), _misread(profile, dice))


def _noisy_photos(
    real: Pool, generated: Pool, dice: Dice, side: int, white: int, uneven: float = 0
) -> Batch:
    """Return `white` crops with white noise, a few grey ones too, and the rest with a camera's."""
    colour, grey = dice.of(white), dice.of(dice.count // 32)
    rest = dice.of(dice.count - colour.count - grey.count)
    return join(
        _white(*_photos(real, generated, colour, side), colour),
        _white(*_photos(real, generated, grey, side), grey, grey=True),
        _camera(*_photos(real, generated, rest, side), rest, uneven),
    )


def _photos(real: Pool, generated: Pool, dice: Dice, side: int) -> tuple[Tensor, Tensor]:
    clean, guide = real.crop(dice, side)
    clean.nan_to_num_().clamp_(0, 1)
    chosen, few = dice.some(0.04)
    if len(chosen):
        clean[chosen], guide[chosen] = generated.crop(few, side)
    chosen, _ = dice.some(0.25)
    order = torch.randperm(3, generator=dice.generator, device=dice.device)
    clean[chosen], guide[chosen] = clean[chosen][:, order], guide[chosen][:, order]
    chosen, few = dice.some(0.4)
    exposure = few.log_uniform(0.5, 1.5) * few.log_uniform(0.85, 1.18, 3)
    clean[chosen] = (clean[chosen] * exposure).clamp(max=1)
    return clean, guide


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


def _white(
    clean: Tensor, guide: Tensor, dice: Dice, grey: bool = False, lowest: float = 0.3
) -> Batch:
    sigma = torch.where(dice.chance(0.75), dice.uniform(12, 60), dice.log_uniform(lowest, 80)) / 255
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
    told = torch.where(dice.chance(0.3)[..., 0, 0], _misread(profile, dice), profile.pack())
    return Batch(clean, noisy, spoil(guide, dice, 0.6, 0.07), valid.float(), profile.pack(), told)


def _camera(clean: Tensor, guide: Tensor, dice: Dice, uneven: float) -> Batch:
    """`uneven` is the most that the log of the level spreads across a crop."""
    linear, grey = dice.chance(0.08), dice.chance(0.06)
    clean = torch.where(linear, clean**2.2, clean)
    clean = torch.where(dice.chance(0.2), clean * dice.uniform(0.25, 1), clean)
    # Lenses and in-camera smoothing leave most real photos softer than the training images.
    chosen, few = dice.some(0.3)
    softness = few.uniform(0.4, 1.3)
    clean[chosen] = blur(clean[chosen], softness)
    guide[chosen] = blur(guide[chosen], softness * few.uniform(0.5, 1))
    sigma = torch.where(dice.chance(0.7), dice.log_uniform(2.5, 18), dice.log_uniform(0.7, 45))
    if uneven:
        spread = dice.uniform(0, uneven) * dice.chance(0.6)
        sigma = sigma * (dice.field(size_of(clean), 40) * spread).exp()
    noisy = camera_noise(clean, sigma / 255 * torch.where(linear, 0.5, 1), dice, linear)
    clean, noisy = (torch.where(grey, x.mean(1, keepdim=True), x) for x in (clean, noisy))
    profile = _describe(clean, noisy, clipped=True)
    chosen, few = dice.some(0.06)
    noisy[chosen] = torch.where(grey[chosen], noisy[chosen], add_hot_pixels(noisy[chosen], few))
    valid = torch.ones_like(clean[:, :1])
    guide = spoil(guide, dice, 1.2, 0.25)
    return Batch(clean, noisy, guide, valid, profile.pack(), _misread(profile, dice))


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
    sigma = dice.log_uniform(3e-4, 0.025)
    seen, fine = clean.clone(), sigma.clone()
    chosen, few = dice.some(0.3)
    seen[chosen] = add_swell(clean[chosen], sigma[chosen].clamp(max=0.008), few)
    fine[chosen] *= few.log_uniform(0.15, 1.5)
    noisy = sensor_noise(seen, fine, dice)
    chosen, few = dice.some(0.25)
    noisy[chosen] = enlarged_noise(clean[chosen], sigma[chosen].clamp(max=0.012), few)
    profile = _describe(clean, noisy, clipped=False)
    chosen, few = dice.some(0.12)
    noisy[chosen] = add_weak_returns(noisy[chosen], fine[chosen].clamp(max=0.005), few)
    chosen, few = dice.some(0.25)
    noisy[chosen] = add_outliers(noisy[chosen], sigma[chosen], few)
    valid = draw_valid(clean, dice) | dice.chance(0.4)
    guide = spoil(guide, dice, 2.0, 0.12)
    noisy = fill_holes(noisy, valid)
    return Batch(clean, noisy, guide, valid.float(), profile.pack(), _misread(profile, dice))


def _describe(clean: Tensor, noisy: Tensor, clipped: bool) -> Profile:
    """Measure the profile of noise that is known."""
    side = clean.shape[2] // 8 * 8
    clean, noise = clean[..., :side, :side], (noisy - clean)[..., :side, :side]
    energy = F.avg_pool2d(noise.square().mean(1), 8).flatten(1)
    value = F.avg_pool2d(clean.mean(1), 8).flatten(1)
    energy = energy + 0.02 * energy.mean(1, keepdim=True) + 1e-10
    curve = fit_curve(value, energy.log() / 2, torch.ones_like(value), 2e-3)
    return Profile(curve, measure_spectrum(noise), torch.full_like(curve[:, :1], clipped))


def _misread(profile: Profile, dice: Dice) -> Tensor:
    """Add a gauge's errors, which grow as noise departs from white."""
    doubt = (0.03 + 0.25 * profile.spectrum.abs().mean(1, keepdim=True)).clamp(max=0.2)
    curve = profile.curve + doubt * dice.normal(3)
    spectrum = profile.spectrum + doubt * dice.normal(profile.spectrum.shape[1])
    return Profile(curve, spectrum, profile.clipped).pack()


def _channels_last(tensor: Tensor) -> Tensor:
    return tensor.contiguous(memory_format=torch.channels_last) if tensor.dim() == 4 else tensor
