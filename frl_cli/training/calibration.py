"""Measuring how large the values inside a trained network get, so that it can run in int8."""

from collections.abc import Iterable

import torch
from torch import Tensor

from frl_cli.networks.model import Network
from frl_cli.networks.unet import Block
from frl_cli.training.batches import Batch

_HEADROOM = 1.2
_RAREST = 0.2
"""No hidden channel gets less than this share of the widest range: other images may wake it."""


@torch.no_grad()
def calibrate(network: Network, batches: Iterable[Batch], dtype: torch.dtype) -> None:
    """Set the `ranges` of every block to cover its values on `batches`."""

    def observe(block: Block, inputs: tuple[Tensor]) -> None:
        hidden = block.first(inputs[0]).amax((0, 2, 3))
        seen = torch.cat([inputs[0].abs().max()[None], hidden.maximum(_RAREST * hidden.max())])
        block.ranges.copy_(block.ranges.maximum(_HEADROOM * seen))

    blocks = [each for each in network.modules() if isinstance(each, Block)]
    hooks = [block.register_forward_pre_hook(observe) for block in blocks]
    for batch in batches if blocks else ():
        network(batch.noisy, batch.guide, batch.valid, batch.told, dtype)
    for hook in hooks:
        hook.remove()
