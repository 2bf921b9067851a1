"""The fixed patch DCT and the learned kernel that inverts it."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

PATCH = 4
STRIDE = 2


def dct_matrix(size: int, device: torch.device | None = None) -> Tensor:
    """Return the orthonormal DCT-II as (frequency, position)."""
    index = torch.arange(size, dtype=torch.float64, device=device)
    matrix = torch.cos(math.pi * index[:, None] * (index + 0.5) / size) * math.sqrt(2 / size)
    matrix[0] /= math.sqrt(2)
    return matrix.float()


def patch_basis(channels: int, size: int = PATCH) -> Tensor:
    """Return the DCT over colour, rows and columns as filters (C·size², C, size, size).

    Coefficients are ordered by colour frequency (luminance first), then row, then column.
    """
    colour, space = dct_matrix(channels), dct_matrix(size)
    basis = torch.einsum("kc,uy,vx->kuvcyx", colour, space, space)
    return basis.reshape(channels * size * size, channels, size, size)


class Reconstruction(nn.Module):
    """K: a learned kernel that starts as the inverse DCT under a sin² window.

    Overlapping patches are four times redundant, so many kernels invert T exactly. Learning moves
    only among those. Hence K(T(y) + R) = y + K(R) with any weights: a clean image and the mean of
    a depth map pass through untouched, and only the small term K(R) needs computing.
    """

    basis: Tensor
    window: Tensor
    groups: Tensor
    shares: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels
        count = channels * PATCH * PATCH
        self.change = nn.Parameter(torch.zeros(count, count))
        taper = torch.sin(math.pi * (torch.arange(PATCH) + 0.5) / PATCH) ** 2
        window = torch.outer(taper, taper).flatten().repeat(channels)
        self.register_buffer("basis", patch_basis(channels).flatten(1), persistent=False)
        self.register_buffer("window", torch.diag(window), persistent=False)
        self.register_buffer("groups", _overlap_groups(channels), persistent=False)
        self.register_buffer("shares", 1 / self.groups.bincount()[self.groups], persistent=False)

    def kernel(self) -> Tensor:
        """Return the weights of the transposed convolution, (C·16, C, 4, 4)."""
        change = self.change.flatten()
        means = torch.zeros_like(change).scatter_add(0, self.groups, change * self.shares)
        pixels_to_pixels = self.window + (change - means[self.groups]).view_as(self.change)
        return (self.basis @ pixels_to_pixels).view(-1, self.channels, PATCH, PATCH)

    def forward(self, coefficients: Tensor) -> Tensor:
        """Map (B, C·16, h, w) to (B, C, 2h + 2, 2w + 2); the outer two pixels are incomplete."""
        return overlap_add(coefficients, polyphase(self.kernel()).to(coefficients.dtype))


def polyphase(kernel: Tensor) -> Tensor:
    """Rewrite a 4×4 stride-2 transposed kernel as a plain 2×2 one, which runs faster."""
    inputs, channels = kernel.shape[:2]
    taps = kernel.view(inputs, channels, 2, STRIDE, 2, STRIDE).flip(2, 4)
    return taps.permute(3, 5, 1, 0, 2, 4).reshape(channels * STRIDE * STRIDE, inputs, 2, 2)


def overlap_add(coefficients: Tensor, taps: Tensor) -> Tensor:
    """Apply a kernel in the form that `polyphase` returns."""
    phases = F.conv2d(coefficients, taps, padding=1).permute(0, 2, 3, 1)
    batch, rows, columns = phases.shape[:3]
    pixels = phases.reshape(batch, rows, columns, STRIDE, -1).transpose(2, 3)
    return pixels.reshape(batch, STRIDE * rows, STRIDE * columns, -1).permute(0, 3, 1, 2)


def _overlap_groups(channels: int) -> Tensor:
    """Label the entries of a (source pixel, output pixel) patch matrix that overlap-add sums."""
    axes = torch.arange(channels), torch.arange(PATCH), torch.arange(PATCH)
    pixels = torch.cartesian_prod(*axes)
    source, output = torch.broadcast_tensors(pixels[:, None], pixels[None])
    keys = [source[..., :1], output[..., :1], (source - output)[..., 1:], output[..., 1:] % STRIDE]
    powers = (2 * PATCH) ** torch.arange(6)
    return torch.unique((torch.cat(keys, -1) * powers).sum(-1).flatten(), return_inverse=True)[1]
