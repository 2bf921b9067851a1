"""What training minimises."""

import torch
from torch import Tensor

from frl_cli.networks.gauge import SIDE, Gauge
from frl_cli.networks.profile import Profile
from frl_cli.training.batches import Batch

_KNEE = 8 / 255
_SEAM = 3
TILE = SIDE + 2 * _SEAM
"""The gauge learns from one patch in each square of this side."""


def image_loss(output: Tensor, batch: Batch, margin: int) -> Tensor:
    """Return the mean RMS error, each crop's relative to what its noise level usually leaves.

    The error left is proportional to faint noise and levels off for strong noise. Dividing by that
    gives sensor noise of 0.05% and white noise of 20% a like pull on the weights.
    """
    level = Profile.unpack(batch.noise).log_level(batch.clean.mean(1, keepdim=True)).exp()
    error = _inner((output - batch.clean) * batch.valid * (1 / level + 1 / _KNEE), margin)
    return (error.square().mean((1, 2, 3)) + 1e-4).sqrt().mean()


def absolute_loss(output: Tensor, batch: Batch, margin: int) -> Tensor:
    """Return the mean absolute error, the paper's loss."""
    return _inner((output - batch.clean) * batch.valid, margin).abs().mean()


def gauge_loss(gauge: Gauge, batch: Batch) -> Tensor:
    """Return the Laplace likelihood loss of the gauge's readings on the patches of each crop."""
    patches, valid, clean = (_patches(x) for x in (batch.noisy, batch.valid, batch.clean))
    profile = Profile.unpack(batch.noise)
    reading = gauge(patches, valid.mean((2, 3, 4)), profile.clipped)
    level = profile.log_level(clean.mean((2, 3, 4)))[..., None]
    truth = torch.cat([level, profile.spectrum[:, None].expand(-1, level.shape[1], -1)], dim=2)
    loss = (reading.mean - truth).abs() * (-reading.log_spread).exp() + reading.log_spread
    return loss[..., 0].mean() + loss[..., 1:].mean()


def _inner(images: Tensor, margin: int) -> Tensor:
    return images[..., margin : -margin or None, margin : -margin or None]


def _patches(images: Tensor) -> Tensor:
    """Return (B, N, C, SIDE, SIDE): the middle of each tile, clear of the seams of a mosaic."""
    tiles = images.unfold(2, TILE, TILE).unfold(3, TILE, TILE)
    return _inner(tiles, _SEAM).permute(0, 2, 3, 1, 4, 5).flatten(1, 2).contiguous()
