"""Forms of a network's layers for inference on x86, on oneDNN's kernels."""

import torch
from torch import Tensor, nn

from frl_cli.inference.device import has_onednn, largest_int8_weight
from frl_cli.networks.layers import Conv
from frl_cli.networks.unet import Block

_ONES = [1, 1]


class DirectConv(Conv):
    """On one thread, torch would give a 1×1 float32 convolution to a far slower kernel."""

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return torch.mkldnn_convolution(input, weight, bias, [0, 0], self.stride, _ONES, 1)


class _Derived(Block):
    def __init__(self, block: Block) -> None:
        nn.Module.__init__(self)
        self.first, self.second = block.first, block.second


class FusedBlock(_Derived):
    """With the ReLU and the addition done inside the convolutions."""

    def convolve(self, x: Tensor, skip: Tensor, padding: int) -> Tensor:
        convolve = torch.ops.mkldnn._convolution_pointwise
        first, bias, second = (weight.to(x.dtype) for weight in self.parameters())
        geometry = [padding, 1], _ONES, _ONES, 1  # Padding, stride, dilation and groups.
        hidden = convolve(x, first, bias, *geometry, "relu", [], "")
        return convolve.binary(hidden, skip, second, None, *geometry, "add", None, None, [], None)


class QuantisedBlock(_Derived):
    """With both convolutions in 8-bit integers. The sum that it adds to keeps its own type."""

    def __init__(self, block: Block) -> None:
        super().__init__(block)
        # Each channel is scaled to fill a byte, which the weights that take it undo.
        self.gains = (127 / block.ranges[0]).bfloat16().float()
        hidden_steps = block.ranges[1] / 255
        first, bias, second = (weight.detach() for weight in block.parameters())
        self.bias = bias / hidden_steps
        self.inputs = (
            _quantise(first / torch.outer(hidden_steps, self.gains)[..., None, None], 128),
            _quantise(second * hidden_steps[:, None, None], 0),
        )

    def convolve(self, x: Tensor, skip: Tensor, padding: int) -> Tensor:
        convolve, geometry = torch.ops.onednn.qconv2d_pointwise, _geometry(padding)
        # torch is slow to broadcast along channels, and to convert floats to uint8.
        pixels = x.permute(0, 2, 3, 1)
        rows = pixels.flatten(2) * self.gains.to(x.dtype).repeat(x.shape[3])
        signed = rows.clamp_(-127, 127).round_().to(torch.int8)
        levels = signed.view(torch.uint8).add_(128).view(pixels.shape).permute(0, 3, 1, 2)
        first, second = self.inputs
        hidden = convolve(levels, *first, self.bias, *geometry, 1.0, 0, None, "relu", [], "")
        change = convolve(hidden, *second, None, *geometry, 1.0, 0, x.dtype, "none", [], "")
        return change.add_(skip)


def fuse(network: nn.Module, device: torch.device, dtype: torch.dtype, quantise: bool) -> bool:
    """Give every layer the fastest form that `device` has. Tell whether any is quantised."""
    if not has_onednn(device, dtype):
        return False
    blocks = {name: each for name, each in network.named_modules() if isinstance(each, Block)}
    measured = {name for name, block in blocks.items() if quantise and block.ranges.gt(0).all()}
    for name, block in blocks.items():
        network.set_submodule(name, (QuantisedBlock if name in measured else FusedBlock)(block))
    for layer in network.modules():
        if isinstance(layer, Conv) and layer.kernel_size == (1, 1):
            layer.__class__ = DirectConv
    return bool(measured)


def _geometry(padding: int) -> tuple[object, ...]:
    """Return the stride, padding, dilation and groups of a quantised convolution."""
    return _ONES, [padding, 1], _ONES, 1


def _quantise(weight: Tensor, zero: int) -> tuple[object, ...]:
    """Return oneDNN's arguments for an input whose zero is at `zero`, and for `weight`."""
    largest = largest_int8_weight()
    steps = (weight.abs().amax((1, 2, 3)) / largest).clamp(min=1e-12)
    exact = (weight / steps[:, None, None, None]).flatten(2)
    # Features are smooth, so each 3×3 kernel keeps its sum: the largest remainders round up.
    rest = exact - exact.floor()
    ranks = rest.argsort(2, descending=True).argsort(2)
    rounded = exact.floor() + (ranks < rest.sum(2, keepdim=True).round())
    levels = rounded.clamp(-largest, largest).to(torch.int8).view(weight.shape).contiguous()
    packed = torch.ops.onednn.qconv_prepack(levels, steps, 1.0, zero, *_geometry(1), None)
    return 1.0, zero, packed, steps, torch.zeros(len(steps), dtype=torch.long)
