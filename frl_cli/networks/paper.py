"""The network of "Frequency-Relevant Residual Learning for Multi-Modal Image Denoising"."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from frl_cli.networks.dct import patch_basis

_PATCH = 7
_TERMS = _PATCH * _PATCH


class PaperNet(nn.Module):
    """Takes each channel of the target in turn with a grey guide, and is not told the noise."""

    basis: Tensor

    margin = 0
    multiple = 1
    tile = 256
    halo = _PATCH - 1 + 8
    """The patch, and eight 3×3 convolutions in a row."""

    def __init__(self, plain: bool = False) -> None:
        """`plain` puts learned kernels in place of the DCT, and the skip on the pixels."""
        super().__init__()
        self.plain = plain
        self.target_encoder, self.guide_encoder = (
            nn.Sequential(_layer(_TERMS, 32, 1), _layer(32, 32, 3), _layer(32, 32, 3))
            for _ in range(2)
        )
        self.body = nn.Sequential(
            _layer(2 * (_TERMS + 32), 64, 3), *(_layer(64, 64, 3) for _ in range(5))
        )
        self.tail = nn.Conv2d(64, _TERMS, 1, bias=False)
        self.reconstruction = nn.Conv2d(_TERMS, 1, _PATCH, bias=False)
        if plain:
            self.basis = nn.Conv2d(1, _TERMS, _PATCH).weight
        else:
            self.register_buffer("basis", patch_basis(1, _PATCH), persistent=False)
            inverse = self.basis.flip(2, 3).transpose(0, 1) / _TERMS
            self.reconstruction.weight.data = inverse.contiguous()

    def forward(
        self, target: Tensor, guide: Tensor, valid: Tensor, noise: Tensor, dtype: torch.dtype
    ) -> Tensor:
        """Denoise `target` (B, C, H, W) by `guide` (B, 3, H, W), computing F in `dtype`."""
        led = self._transform(guide.mean(1, keepdim=True))
        autocast = torch.autocast(target.device.type, dtype, enabled=dtype != torch.float32)
        with autocast:
            guidance = torch.cat([led.to(dtype), self.guide_encoder(led)], dim=1)
        planes = []
        for plane in target.split(1, dim=1):
            own = self._transform(plane)
            with autocast:
                features = torch.cat([own.to(dtype), self.target_encoder(own), guidance], dim=1)
                residual = self.tail(self.body(features))
            if self.plain:
                planes.append(plane + self.reconstruction(residual.float()))
            else:
                planes.append(self.reconstruction(own + residual))
        return torch.cat(planes, dim=1)

    def additions(self) -> list[nn.Module]:
        """Return the layers whose output does not scale the target's own terms."""
        return [self.tail]

    def input_gains(self) -> dict[Tensor, Tensor]:
        """Return, for each weight that reads raw terms, what would bring its inputs to one size."""
        if self.plain:
            return {}
        target, guide = (self.basis.new_tensor([0.3] + [ac] * (_TERMS - 1)) for ac in (6.0, 10.0))
        encoded = self.basis.new_ones(32)
        readers = self.target_encoder, self.guide_encoder, self.body
        gains = target, guide, torch.cat([target, encoded, guide, encoded])
        return {next(r.parameters()): gain for r, gain in zip(readers, gains, strict=True)}

    def _transform(self, plane: Tensor) -> Tensor:
        terms = F.conv2d(plane, self.basis, padding=_PATCH - 1)
        return terms.contiguous(memory_format=torch.channels_last)


def _layer(inputs: int, outputs: int, side: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, side, padding=side // 2, bias=False)
    return nn.Sequential(convolution, nn.ReLU(), nn.BatchNorm2d(outputs))
