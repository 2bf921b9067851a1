"""Batched image filters with a parameter for each image."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F


def size_of(images: Tensor) -> tuple[int, int]:
    return images.shape[2], images.shape[3]


def rms(images: Tensor) -> Tensor:
    return images.square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-12


def blur(images: Tensor, sigma: Tensor) -> Tensor:
    """Blur (B, C, H, W) with Gaussians of width `sigma`, (B, 1 or C, 1, 1)."""
    if not len(images):
        return images
    batch, channels, rows, columns = images.shape
    radius = max(1, math.ceil(2.2 * float(sigma.max())))
    offsets = torch.arange(-radius, radius + 1, device=images.device)
    widths = sigma.expand(batch, channels, 1, 1).reshape(-1, 1).clamp(min=0.05)
    taps = torch.softmax(-0.5 * (offsets / widths) ** 2, dim=1)[:, None, None]
    planes = F.pad(images, [radius] * 4, mode="reflect").flatten(0, 1)[None]
    planes = F.conv2d(F.conv2d(planes, taps, groups=len(taps)), taps.mT, groups=len(taps))
    return planes.reshape(batch, channels, rows, columns)


def mix(images: Tensor, matrices: Tensor) -> Tensor:
    """Apply colour matrices, (C, C) or (B, C, C), to (B, C, H, W)."""
    return (matrices @ images.flatten(2)).view(images.shape)


def zoom(images: Tensor, factor: Tensor, mode: str) -> Tensor:
    """Enlarge (B, C, H, W) about its corner, at the same size. Mirror images fill any gap."""
    rows, columns = (torch.arange(side, device=images.device) + 0.5 for side in size_of(images))
    places = torch.stack(torch.meshgrid(columns, rows, indexing="xy"))
    return displace(images, places * (1 / factor - 1), mode)


def displace(images: Tensor, offsets: Tensor, mode: str = "bicubic") -> Tensor:
    """Sample (B, C, H, W) at each pixel plus `offsets`, (B, 2, H or 1, W or 1) as x and y."""
    rows, columns = size_of(images)
    x = (2 * (torch.arange(columns, device=images.device) + offsets[:, 0]) + 1) / columns - 1
    y = (2 * (torch.arange(rows, device=images.device)[:, None] + offsets[:, 1]) + 1) / rows - 1
    grid = torch.stack(torch.broadcast_tensors(x, y), dim=-1)
    return F.grid_sample(images, grid, mode, "reflection", align_corners=False)
