"""Camera noise: from photons and read-out, through a randomly drawn processing pipeline."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from frl_cli.synthetic.dice import Dice
from frl_cli.synthetic.filters import blur, mix, rms, size_of
from frl_cli.synthetic.jpeg import FROM_YCC, TO_YCC, compress


def camera_noise(
    clean: Tensor,
    sigma: Tensor,
    dice: Dice,
    linear: Tensor,
    adaptive: bool = False,
    biased: Tensor | float = 0.5,
) -> Tensor:
    """Return a capture of `clean` (B, 3, H, W) with noise of an RMS near `sigma` (B, 1, 1, 1).

    Where `linear` is true the image is linear light, as raw converters and drone bands give it.
    An `adaptive` camera smooths flat parts more than edges and texture. In any other, the tone
    curve darkens noisy shadows with the chance `biased`.
    """
    gamma = torch.where(linear, 1.0, 2.2)
    toe = torch.where(linear, 0.0, dice.log_uniform(0.02, 0.15))
    light = _decode(clean, gamma, toe)
    noise = _sensor_noise(light, dice)
    slope = (clean + toe + 1e-6) ** (1 - gamma) / gamma * ((1 + toe) ** gamma - toe**gamma)
    noise *= sigma / rms(noise * slope)
    brighter, darker = _encode(light + noise, gamma, toe), _encode(light - noise, gamma, toe)
    noise = (brighter - darker) / 2
    if adaptive:
        # Half the difference between opposite noises leaves out what happens to the scene.
        noise *= dice.uniform(1, 2.5)
        smooth = _smoother(mix(noise, TO_YCC.to(noise)).square().mean((2, 3), keepdim=True), dice)
        noise = (smooth(clean + noise) - smooth(clean - noise)) / 2
    else:
        noise = torch.where(dice.chance(biased), brighter - clean, noise)
    noise = _process(noise, dice)
    noisy = (clean + noise * sigma / rms(noise)).clamp(0, 1)
    chosen, few = dice.some(0.55)
    offset = int(dice.of(1).uniform(0, 16))
    quality = 100 - few.log_uniform(2, 35)
    compressed = compress(noisy[chosen], quality, few.chance(0.6), offset).clamp(0, 1)
    noisy[chosen] = torch.where(linear[chosen], noisy[chosen], compressed)
    return torch.where(linear | dice.chance(0.1), noisy, (noisy * 255).round() / 255)


def smooth_scene(clean: Tensor, sigma: Tensor, dice: Dice) -> Tensor:
    """Return `clean` without the faint texture that a camera removes along with noise `sigma`."""
    return _smoother(sigma.square(), dice)(clean).clamp(0, 1)


def add_hot_pixels(noisy: Tensor, dice: Dice) -> Tensor:
    """Light single photosites of one colour; in half of the images demosaicing spreads them."""
    hot = dice.rand(*noisy.shape[1:]) < dice.log_uniform(5e-5, 1e-3)
    spots = hot * dice.rand(1, *size_of(noisy))
    spots = torch.where(dice.chance(0.5), spots, _interpolate(spots))
    return (noisy + spots).clamp(0, 1)


def _decode(image: Tensor, gamma: Tensor, toe: Tensor) -> Tensor:
    return ((image + toe) ** gamma - toe**gamma) / ((1 + toe) ** gamma - toe**gamma)


def _encode(light: Tensor, gamma: Tensor, toe: Tensor) -> Tensor:
    lifted = light * ((1 + toe) ** gamma - toe**gamma) + toe**gamma
    return lifted.clamp(min=0) ** (1 / gamma) - toe


def _sensor_noise(light: Tensor, dice: Dice) -> Tensor:
    """Shot and read noise, after white balance, demosaicing and colour correction."""
    gains = dice.uniform(1.0, 2.6, 3)
    gains[:, 1] = 1
    gains = torch.where(dice.chance(0.85), gains, 1.0)
    variance = light.clamp(min=0) / gains + dice.log_uniform(5e-4, 0.3)
    noise = dice.normal(*light.shape[1:]) * variance.sqrt() * gains
    chosen, few = dice.some(0.7)
    noise[chosen] = _demosaic(noise[chosen], few)
    saturation = dice.uniform(0, 0.8) * dice.chance(0.7)
    return noise + saturation * (noise - noise.mean(1, keepdim=True))


def _demosaic(noise: Tensor, dice: Dice) -> Tensor:
    """Keep a Bayer mosaic of `noise`; interpolate it bilinearly or along colour differences."""
    rows, columns = size_of(noise)
    y, x = (torch.arange(n, device=noise.device).view(1, 1, 1, n) for n in (rows, columns))
    site = (y.mT + dice.chance(0.5)) % 2 + (x + dice.chance(0.5)) % 2
    mask = (site == torch.arange(3, device=noise.device).view(3, 1, 1)).float()
    mosaic = noise * mask
    weights = _interpolate(mask)
    smooth = _interpolate(mosaic) / weights
    plain = torch.where(mask > 0, mosaic, smooth)
    detail = ((noise - _interpolate(smooth) / 4) * mask).sum(1, keepdim=True)
    return plain + dice.uniform(0, 0.9) * dice.chance(0.8) * detail * (1 - mask)


def _interpolate(planes: Tensor) -> Tensor:
    """Convolve with the tent [½ 1 ½] in both directions."""
    padded = F.pad(planes, [1] * 4)
    rows = padded[..., 1:-1, :] + (padded[..., :-2, :] + padded[..., 2:, :]) / 2
    return rows[..., 1:-1] + (rows[..., :-2] + rows[..., 2:]) / 2


def _smoother(energy: Tensor, dice: Dice) -> Callable[[Tensor], Tensor]:
    """Draw an edge-preserving filter against noise whose mean square in YCC is `energy`."""
    widths = torch.cat([dice.uniform(0.7, 1.8), *[dice.log_uniform(1, 3.5)] * 2], dim=1)
    strengths = torch.cat([dice.log_uniform(0.5, 3), *[dice.log_uniform(1.5, 8)] * 2], dim=1)
    tolerance = energy * strengths.square() + 1e-12

    def smooth(image: Tensor) -> Tensor:
        planes = mix(image, TO_YCC.to(image))
        mean = blur(planes, widths)
        variance = blur((planes - mean).square(), widths)
        planes = torch.lerp(mean, planes, variance / (variance + tolerance))
        return mix(planes, FROM_YCC.to(planes))

    return smooth


def _process(noise: Tensor, dice: Dice) -> Tensor:
    """What a camera does to noise: smooth luminance and chroma apart, core it, sharpen it."""
    chosen, few = dice.some(0.8)
    planes = mix(noise[chosen], TO_YCC.to(noise))
    luma, chroma = planes[:, :1], planes[:, 1:]
    luma = blur(luma, few.uniform(0.2, 1.3) * few.chance(0.7))
    core = rms(luma) * few.uniform(0, 1.2) * few.chance(0.25)
    luma = luma - 0.7 * luma.clamp(-core, core)
    luma = luma + few.uniform(0, 2) * few.chance(0.4) * (luma - blur(luma, few.uniform(0.7, 2)))
    blotches = blur(chroma, few.log_uniform(0.5, 4) * few.chance(0.85))
    chroma = torch.lerp(blotches, chroma, few.uniform(0, 0.4) * few.chance(0.4))
    planes = torch.cat([luma, chroma * few.log_uniform(0.5, 2.5)], dim=1)
    noise[chosen] = mix(planes, FROM_YCC.to(noise))
    return noise
