"""Views of a depth map in which noise shows, though slopes and steps are far larger."""

from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from frl_cli.networks.dct import PATCH, STRIDE, patch_basis

_STEP = 7.0
"""A difference between neighbours of more than this many σ is a step."""


class Relief(nn.Module):
    differences: Tensor
    integral: Tensor

    def __init__(self) -> None:
        super().__init__()
        pixels = torch.eye(PATCH * PATCH).view(PATCH, PATCH, 1, PATCH, PATCH)
        differences = torch.cat([pixels.diff(dim=axis).flatten(0, 1) for axis in (0, 1)])
        integral = patch_basis(1).flatten(1) @ torch.linalg.pinv(differences.flatten(1), rtol=1e-4)
        self.register_buffer("differences", differences, persistent=False)
        self.register_buffer("integral", integral[..., None, None], persistent=False)

    def forward(
        self, depth: Tensor, coefficients: Tensor, level: Tensor, dtype: torch.dtype
    ) -> tuple[Tensor, Tensor]:
        """Return T(depth) in units of σ, (B, 16, h, w): less its trend, and less its steps."""
        trendless = (coefficients - box(coefficients, 3)).div_(level).to(dtype)
        steps = F.conv2d(depth, self.differences, stride=STRIDE).div_(level).to(dtype)
        small = steps.div_((steps * (1 / _STEP)).square_().square_().add_(1))
        return trendless, F.conv2d(small, self.integral.to(dtype))


def box(x: Tensor, side: int) -> Tensor:
    """Return the local means of (B, C, h, w). Adding shifted copies is far faster than pooling."""
    sums = F.pad(x, [side // 2] * 4)
    for axis in (2, 3):
        first, second, *rest = (sums.narrow(axis, at, x.shape[axis]) for at in range(side))
        sums = reduce(Tensor.add_, rest, first + second)
    places = (torch.arange(length, device=x.device) for length in x.shape[2:])
    rows, columns = (at.clamp(max=side // 2) + at.flip(0).clamp(max=side // 2) + 1 for at in places)
    return sums.div_(rows[:, None].float() * columns)
