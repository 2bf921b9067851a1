"""Views of a depth map in which noise shows, though slopes and steps are far larger."""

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
    """Return the local means of (B, C, h, w). As a convolution this is far faster than pooling."""
    channels = x.shape[1]
    sums = F.conv2d(x, x.new_ones(channels, 1, side, side), padding=side // 2, groups=channels)
    places = (torch.arange(length, device=x.device) for length in x.shape[2:])
    rows, columns = (at.clamp(max=side // 2) + at.flip(0).clamp(max=side // 2) + 1 for at in places)
    return sums.div_(rows[:, None].float() * columns)
