"""A network's blocks with the ReLU and the addition done inside oneDNN's convolutions."""

import torch
from torch import Tensor, nn

from frl_cli.networks.unet import Block

_GEOMETRY = [1, 1], [1, 1], [1, 1], 1  # Padding, stride, dilation and groups of a Block.


class FusedBlock(nn.Module):
    """A `Block` for inference in bfloat16 on a CPU, with two passes over memory fewer."""

    def __init__(self, block: Block) -> None:
        super().__init__()
        self.block = block
        self.weights = [weight.detach().bfloat16() for weight in block.parameters()]

    def forward(self, x: Tensor) -> Tensor:
        if x.dtype != torch.bfloat16:
            return self.block(x)
        convolve, (first, bias, second) = torch.ops.mkldnn._convolution_pointwise, self.weights
        hidden = convolve(x, first, bias, *_GEOMETRY, "relu", [], "")
        return convolve.binary(hidden, x, second, None, *_GEOMETRY, "add", None, None, [], None)


def fuse(network: nn.Module) -> None:
    """Replace every `Block` of `network`, in place."""
    for name, module in list(network.named_modules()):
        if isinstance(module, Block):
            network.set_submodule(name, FusedBlock(module))
