"""The compact network behind `fast` and `best`: clean = K(T(noisy) + F(T(noisy), T(guide)))."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from frl_cli.networks.dct import PATCH, STRIDE, Reconstruction, patch_basis
from frl_cli.networks.layers import Conv, at_once
from frl_cli.networks.profile import BANDS, Profile
from frl_cli.networks.relief import Relief, box
from frl_cli.networks.unet import UNet

TERMS = PATCH * PATCH
_LIMIT = 16.0
"""The gate removes at most this many σ of a term. More is signal, so no pixel is thrown far."""
_CONTEXT = 7
"""Side, in positions, of the local mean that the DC terms are measured against."""
_GUIDE_TERMS = 24


class CompactNet(nn.Module):
    basis: Tensor
    guide_basis: Tensor

    margin = PATCH - STRIDE
    """Pixels at each border of the output that are incomplete."""
    context = _CONTEXT // 2
    """How far, in positions, `analyse` looks."""
    tile = 1024
    """A side at which the halo is tolerable and memory modest."""

    def __init__(
        self,
        channels: int,
        metric: bool,
        widths: tuple[int, ...],
        blocks: tuple[int, ...],
        plain: bool = False,
    ) -> None:
        """`plain` mixes the terms by random, learned matrices, so that no kernel is a DCT."""
        super().__init__()
        self.channels, self.metric = channels, metric
        self.register_buffer("basis", patch_basis(channels), persistent=False)
        self.register_buffer("guide_basis", _guide_basis(), persistent=False)
        terms = channels * TERMS
        depth_inputs = 2 * terms + STRIDE * STRIDE if metric else 0
        self.head = Conv(terms + _GUIDE_TERMS + channels + 1 + depth_inputs, widths[0], 1)
        self.condition = nn.Linear(BANDS + 1, widths[0], bias=False)
        self.body = UNet(widths, blocks)
        self.free, self.gate, self.gain = (_tail(widths[0], terms) for _ in range(3))
        if metric:
            self.relief, self.step_gain = Relief(), _tail(widths[0], terms)
        self.reconstruction = Reconstruction(channels)
        self.mix, self.mix_guide, self.unmix = (
            _mixer(count) if plain else nn.Identity() for count in (terms, _GUIDE_TERMS, terms)
        )
        self.multiple = STRIDE * self.body.multiple
        """Sides of the input are `margin` more than a multiple of this."""
        self.halo = STRIDE * (self.body.reach + self.context + self.body.multiple) + self.margin
        """Pixels beside a cut that differ from the result for the whole image."""

    def forward(
        self, target: Tensor, guide: Tensor, valid: Tensor, noise: Tensor, dtype: torch.dtype
    ) -> Tensor:
        """Denoise `target` (B, C, H, W), computing F in `dtype`.

        `guide` is (B, 3 or 1, H, W), all zero for none; `valid` (B, 1, H, W) is zero at holes;
        `noise` is a packed `Profile`.
        """
        x, *terms = self.analyse(target, guide, valid, noise, dtype)
        return target + self.synthesise(self.body(x, at_once), *terms)

    def analyse(
        self, target: Tensor, guide: Tensor, valid: Tensor, noise: Tensor, dtype: torch.dtype
    ) -> list[Tensor]:
        """Return the body's input and the terms for `synthesise`, all (B, ·, H/2 - 1, W/2 - 1)."""
        profile = Profile.unpack(noise)
        coefficients = F.conv2d(target, self.basis, stride=STRIDE)
        means = coefficients[:, ::TERMS].contiguous()
        values = (means / math.sqrt(self.channels * TERMS)).clamp(-0.5, 1.5)
        log_level = profile.log_level(values[:, :1])
        level = log_level.exp()
        others = [values[:, :1] * 4 - 2, values[:, 1:] * 4, log_level / 2 + 1.5]
        reliefs = []
        if self.metric:
            others.append(F.pixel_unshuffle(1 - valid[..., 1:-1, 1:-1], STRIDE) * 2)
            reliefs = [self.mix(each) for each in self.relief(target, coefficients, level, dtype)]
        coefficients[:, ::TERMS] = means - box(means, _CONTEXT)
        own = self.mix(coefficients.div_(level).to(dtype))
        del coefficients
        filters = self.guide_basis if guide.shape[1] == 3 else self.guide_basis.sum(1, keepdim=True)
        filters = filters.to(dtype, memory_format=torch.channels_last)
        led = _squash(self.mix_guide(F.conv2d(guide.to(dtype), filters, stride=STRIDE)), 1, 4)
        rest = torch.stack([plane for part in others for plane in part.to(dtype).unbind(1)], dim=3)
        inputs = [_squash(own, 1.5, 6), led, rest.permute(0, 3, 1, 2)]
        inputs += [_squash(each, 1.5, 6) for each in reliefs]
        condition = self.condition(torch.cat([profile.spectrum, profile.clipped], 1))
        terms = [reliefs[0].clamp(-_LIMIT, _LIMIT), reliefs[1]] if reliefs else [led[:, :TERMS]]
        return [self._head(inputs, condition), level.to(dtype), own.clamp(-_LIMIT, _LIMIT), *terms]

    def synthesise(self, x: Tensor, level: Tensor, own: Tensor, *lent: Tensor) -> Tensor:
        """Return K(residual), (B, C, H, W), from the body's output and the terms of `analyse`."""
        residual = self.free(x).addcmul_(self.gate(x).mul_(2).sigmoid_(), own, value=-1)
        residual.addcmul_(self.gain(x), torch.cat([lent[0]] * self.channels, dim=1))
        if self.metric:
            residual.addcmul_(self.step_gain(x), lent[1])
        # An outer product, because torch broadcasts bfloat16 across channels slowly.
        levels = level[:, 0, :, :, None] @ residual.new_ones(1, residual.shape[1])
        return self.reconstruction(self.unmix(residual.mul_(levels.permute(0, 3, 1, 2))))

    def additions(self) -> list[nn.Module]:
        """Return the layers whose output does not scale the target's own terms."""
        return [self.free] if self.metric else [self.free, self.gain]

    def _head(self, inputs: list[Tensor], condition: Tensor) -> Tensor:
        x = torch.cat(inputs, dim=1)
        if len(x) > 1:
            return self.head(x).add_(condition[..., None, None].to(x.dtype))
        assert self.head.bias is not None
        return self.head(x, condition[0] + self.head.bias)  # Saves a pass.


def _squash(x: Tensor, divisor: float, limit: float) -> Tensor:
    """Return x / divisor near zero, levelling off at ±limit."""
    return x / torch.rsub(x.abs(), divisor, alpha=-1 / limit)


def _tail(width: int, terms: int) -> Conv:
    tail = Conv(width, terms, 1)
    for weight in tail.parameters():
        weight.data *= 0.05
    return tail


def _mixer(count: int) -> Conv:
    mixer = Conv(count, count, 1, bias=False)
    nn.init.orthogonal_(mixer.weight)
    return mixer


def _guide_basis() -> Tensor:
    """Return T for the guide: all of luminance and the lowest four terms of each chroma."""
    basis = patch_basis(3).view(3, PATCH, PATCH, 3, PATCH, PATCH)
    gains = torch.full((PATCH, PATCH, 1, 1, 1), 30.0)
    gains[0, 0] = 0.5
    scaled = basis * gains
    return torch.cat([scaled[0].flatten(0, 1), scaled[1:, :2, :2].flatten(0, 2)])
