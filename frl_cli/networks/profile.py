"""The noise profile: what a network is told about the noise in a whole image."""

from dataclasses import dataclass

import torch
from torch import Tensor

from frl_cli.networks.dct import dct_matrix

BANDS = 6
"""Luminance, then chroma, each at three octaves from fine to coarse."""
MIN_LOG_LEVEL = -10.0
MAX_LOG_LEVEL = 0.0
_ABSENT_BAND = -2.5


@dataclass(frozen=True)
class Profile:
    curve: Tensor
    """(B, 3): log of the noise's RMS as a quadratic in `tone`."""
    spectrum: Tensor
    """(B, BANDS): log of each band's RMS over the overall RMS. Zero for white noise."""
    clipped: Tensor
    """(B, 1): 1 where values were clipped to the scale, which biases shadows and highlights."""

    @classmethod
    def white(cls, sigma: Tensor, clipped: Tensor, grey: bool = False) -> "Profile":
        """Describe white noise of level `sigma` (B,); `grey` if three channels repeat one."""
        curve = sigma.new_zeros(len(sigma), 3)
        curve[:, 0] = sigma.log().clamp(min=MIN_LOG_LEVEL)
        spectrum = sigma.new_zeros(len(sigma), BANDS)
        if grey:
            spectrum[:, :3], spectrum[:, 3:] = 0.55, _ABSENT_BAND  # 0.55 is log √3
        return cls(curve, spectrum, clipped.to(sigma).view(-1, 1))

    @classmethod
    def unpack(cls, packed: Tensor) -> "Profile":
        return cls(*packed.split([3, BANDS, 1], dim=1))

    def pack(self) -> Tensor:
        """Return the profile as the (B, 10) tensor that networks take."""
        return torch.cat([self.curve, self.spectrum, self.clipped], dim=1)

    def log_level(self, value: Tensor) -> Tensor:
        """Return log σ at each of the pixel values (B, ...)."""
        a, b, c = (term.view(-1, *[1] * (value.dim() - 1)) for term in self.curve.unbind(1))
        t = tone(value)
        return (a + t * (b + t * c)).clamp(MIN_LOG_LEVEL, MAX_LOG_LEVEL)


def tone(value: Tensor) -> Tensor:
    """Map values in [0, 1] to [-1, 1], spreading the low end, where noise changes fastest."""
    return 2 * value.clamp(0, 1).sqrt() - 1


def fit_curve(value: Tensor, log_level: Tensor, weight: Tensor, stiffness: float) -> Tensor:
    """Fit `Profile.curve` to samples (B, N) by least squares; `stiffness` pulls it to flat."""
    powers = tone(value)[..., None] ** torch.arange(3, device=value.device)
    weighted = (powers * (weight / weight.sum(1, keepdim=True))[..., None]).mT
    ridge = torch.diag(value.new_tensor([0.0, stiffness, stiffness]))
    curve: Tensor = torch.linalg.solve(weighted @ powers + ridge, weighted @ log_level[..., None])
    return curve[..., 0]


def colour_transform(image: Tensor) -> Tensor:
    """Turn (B, C, H, W) into luminance and chroma, orthonormally."""
    return (dct_matrix(image.shape[1], image.device).to(image) @ image.flatten(2)).view(image.shape)


def halve(image: Tensor) -> Tensor:
    """Return the orthonormal 2×2 low-pass of (..., H, W), which keeps the level of white noise."""
    rows, columns = image.shape[-2] // 2 * 2, image.shape[-1] // 2 * 2
    pairs = image[..., 0:rows:2, :columns] + image[..., 1:rows:2, :columns]
    return (pairs[..., 0::2] + pairs[..., 1::2]) / 2


def measure_spectrum(noise: Tensor) -> Tensor:
    """Return `Profile.spectrum` of known noise (B, C, H, W), with sides that are multiples of 8."""
    planes = colour_transform(noise)
    energies = [planes.square().mean((2, 3))]
    for _ in range(BANDS // 2):
        planes = halve(planes)
        energies.append(planes.square().mean((2, 3)))
    low = torch.stack(energies, dim=2)
    bands = (4 * low[..., :-1] - low[..., 1:]) / 3 / (low[..., :1].mean(1, keepdim=True) + 1e-20)
    logs = (bands.clamp(min=1e-9).log() / 2).clamp(min=_ABSENT_BAND)
    chroma = logs[:, 1:].mean(1) if noise.shape[1] > 1 else torch.zeros_like(logs[:, 0])
    return torch.cat([logs[:, 0], chroma], dim=1)
