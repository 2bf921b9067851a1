"""Stand-in values for pixels that have none."""

import torch
from torch import Tensor
from torch.nn import functional as F


def fill_holes(images: Tensor, valid: Tensor) -> Tensor:
    """Replace pixels of (B, C, H, W) where `valid` (B, 1, H, W) is false by a local mean.

    The result depends on valid pixels only. Networks are trained on holes filled this way.
    """
    known = torch.where(valid, images, 0)
    if max(images.shape[2:]) == 1 or valid.all():
        return known
    total, weight = _sum_pairs(known), _sum_pairs(valid.to(images.dtype))
    coarse = fill_holes(total / weight.clamp(min=1), weight > 0)
    spread = F.interpolate(coarse, scale_factor=2, mode="nearest")
    return torch.where(valid, known, spread[..., : images.shape[2], : images.shape[3]])


def _sum_pairs(planes: Tensor) -> Tensor:
    even = F.pad(planes, [0, planes.shape[3] % 2, 0, planes.shape[2] % 2])
    rows = even[..., 0::2, :] + even[..., 1::2, :]
    return rows[..., 0::2] + rows[..., 1::2]


def remove_spikes(depth: Tensor, span: float) -> Tensor:
    """Level lone pixels of (B, 1, H, W) that lie far off eight neighbours who agree.

    The network's residual is bounded by the noise, so it cannot bring such outliers back.
    """
    if min(depth.shape[2:]) < 3:
        return depth
    extremes = []
    for pick in (torch.minimum, torch.maximum):
        beside = pick(depth[..., :-2], depth[..., 2:])
        row = pick(beside, depth[..., 1:-1])
        extremes.append(pick(pick(row[..., :-2, :], row[..., 2:, :]), beside[..., 1:-1, :]))
    low, high = extremes
    middle = (low + high) / 2
    result = depth.clone()
    inner = result[..., 1:-1, 1:-1]
    spikes = (inner - middle).abs_() > (high - low).mul_(3).add_(0.01 * span)
    inner.numpy()[spikes.numpy()] = middle.numpy()[spikes.numpy()]
    return result
