"""The mixes of photos, noise and guides that a model is trained on."""

import torch
from torch import Tensor

from frl_cli.synthetic.camera import add_hot_pixels, camera_noise, smooth_scene
from frl_cli.synthetic.dice import Dice
from frl_cli.synthetic.filters import blur, size_of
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


def photo_mix(real: Pool, generated: Pool, dice: Dice, side: int) -> Batch:
    """Return `dice.count` crops: half with white noise, the rest with camera noise."""
    return _noisy_photos(real, generated, dice, side, white=dice.count * 15 // 32)


def white_mix(real: Pool, generated: Pool, dice: Dice, side: int) -> Batch:
    """Return photos with white noise alone. Fainter noise would swamp a blind network's loss."""
    return with_white_noise(*_photos(real, generated, dice, side), dice, lowest=2)


def gauge_mix(real: Pool, generated: Pool, dice: Dice, side: int) -> Batch:
    """Return photos of which 80% have camera noise, since white noise is easy to read."""
    batch = _noisy_photos(real, generated, dice, side, white=dice.count // 6, uneven=0.3)
    return with_quiet_parts(batch, dice, share=0.1, threshold=0.6)


def _noisy_photos(
    real: Pool, generated: Pool, dice: Dice, side: int, white: int, uneven: float = 0
) -> Batch:
    """Return `white` crops with white noise, a few grey ones too, and the rest with a camera's."""
    colour, grey = dice.of(white), dice.of(dice.count // 32)
    cameras = dice.count - colour.count - grey.count
    adaptive = dice.of(cameras * 2 // 5)
    plain = dice.of(cameras - adaptive.count)
    return join(
        with_white_noise(*_photos(real, generated, colour, side), colour),
        with_white_noise(*_photos(real, generated, grey, side), grey, grey=True),
        _camera(*_photos(real, generated, plain, side), plain, uneven, adaptive=False),
        _camera(*_photos(real, generated, adaptive, side), adaptive, uneven, adaptive=True),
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


def _camera(clean: Tensor, guide: Tensor, dice: Dice, uneven: float, adaptive: bool) -> Batch:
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
    if adaptive:
        sigma *= 0.7  # Such a camera has removed some already.
        chosen, few = dice.some(0.7)
        clean[chosen] = smooth_scene(clean[chosen], sigma[chosen].clamp(max=8) / 255, few)
    # Cameras bias shadows either way. Under faint noise, a guess at it only shifts their colour.
    biased = ((sigma - 7) / 6).clamp(0, 0.5)
    if uneven:
        spread = dice.uniform(0, uneven) * dice.chance(0.6)
        sigma = sigma * (dice.field(size_of(clean), 40) * spread).exp()
    sigma = sigma / 255 * torch.where(linear, 0.5, 1)
    noisy = camera_noise(clean, sigma, dice, linear, adaptive, biased)
    clean, noisy = (torch.where(grey, x.mean(1, keepdim=True), x) for x in (clean, noisy))
    profile = describe(clean, noisy, clipped=True)
    chosen, few = dice.some(0.06)
    noisy[chosen] = torch.where(grey[chosen], noisy[chosen], add_hot_pixels(noisy[chosen], few))
    valid = torch.ones_like(clean[:, :1])
    guide = spoil(guide, dice, 1.2, 0.25)
    return Batch(clean, noisy, guide, valid, profile.pack(), misread(profile, dice))
