"""JPEG's losses, batched on any device."""

import io
from functools import cache

import torch
from PIL import Image, JpegImagePlugin
from torch import Tensor
from torch.nn import functional as F

from frl_cli.networks.dct import patch_basis
from frl_cli.synthetic.filters import mix, size_of

TO_YCC = torch.tensor([[0.299, 0.587, 0.114], [-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]])
FROM_YCC = TO_YCC.inverse()
_MACROBLOCK = 16


def compress(images: Tensor, quality: Tensor, subsample: Tensor, offset: int) -> Tensor:
    """Round-trip RGB (B, 3, H, W) at `quality` 50 to 100, with the block grid `offset` px early."""
    rows, columns = size_of(images)
    padding = [offset, -(columns + offset) % _MACROBLOCK, offset, -(rows + offset) % _MACROBLOCK]
    planes = mix(F.pad(images, padding, mode="replicate"), TO_YCC.to(images)) * 255
    steps = (_tables().to(images) * (200 - 2 * quality) / 100).round().clamp(min=1)
    luma = _quantise(planes[:, :1], steps[:, :1])
    halved = _quantise(F.avg_pool2d(planes[:, 1:], 2), steps[:, 1:])
    chroma = torch.where(
        subsample,
        F.interpolate(halved, scale_factor=2, mode="bilinear"),
        _quantise(planes[:, 1:], steps[:, 1:]),
    )
    decoded = mix(torch.cat([luma, chroma], dim=1), FROM_YCC.to(images)) / 255
    return decoded[..., offset : offset + rows, offset : offset + columns]


def _quantise(planes: Tensor, steps: Tensor) -> Tensor:
    batch, channels, rows, columns = planes.shape
    basis = patch_basis(1, 8).flatten(1).to(planes)
    blocks = planes.unfold(2, 8, 8).unfold(3, 8, 8)
    terms = blocks.reshape(batch, channels, rows * columns // 64, 64) @ basis.T
    restored = ((terms / steps).round() * steps) @ basis
    return restored.view(blocks.shape).transpose(3, 4).reshape(planes.shape)


@cache
def _tables() -> Tensor:
    """Return the standard tables for luminance and chroma, (1, 2, 1, 64), as libjpeg has them."""
    file = io.BytesIO()
    Image.new("RGB", (8, 8)).save(file, "JPEG", quality=50)
    file.seek(0)
    tables = JpegImagePlugin.JpegImageFile(file).quantization
    return torch.tensor([tables[0], tables[1]], dtype=torch.float32).view(1, 2, 1, 64)
