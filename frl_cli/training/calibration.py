"""Measuring how large the values inside a trained network get, so that it can run in int8."""

import torch
from torch import Tensor

from frl_cli.networks.compact import CompactNet
from frl_cli.networks.model import Network
from frl_cli.networks.unet import Block
from frl_cli.synthetic.dice import Dice
from frl_cli.training.batches import Batch
from frl_cli.training.data import Stream
from frl_cli.training.depth_mixes import depth_mix
from frl_cli.training.photo_mixes import photo_mix
from frl_cli.training.pool import Pool

_CROPS = 12
_INPUT_SHARE = 0.75
"""Of the largest input seen. Saturating the rarest values costs less than coarser steps."""
_RAREST = 0.5
"""No channel gets less than this share of the widest range.

Other images may wake it, and the weights that read it shrink with its range and round coarsely.
"""


@torch.no_grad()
def calibrate(network: Network, stream: Stream, dtype: torch.dtype) -> None:
    """Set the `ranges` of the blocks that may run in int8, from their values on `stream`."""
    if not isinstance(network, CompactNet):
        return

    def observe(block: Block, inputs: tuple[Tensor]) -> None:
        (x,) = inputs
        seen = torch.stack([_INPUT_SHARE * x.abs(), block.first(x)]).amax((1, 3, 4))
        block.ranges.clamp_(min=seen.maximum(_RAREST * seen.amax(1, keepdim=True)))

    body = network.body
    # Depth's error is far smaller than its noise, too small for int8 at the finest level.
    exact = [*body.encoders[0].children(), *body.decoders[0].children()] if network.metric else []
    blocks = [each for each in body.modules() if isinstance(each, Block) and each not in exact]
    hooks = [block.register_forward_pre_hook(observe) for block in blocks]
    for mix in [depth_mix] if network.metric else [photo_mix, _generated_mix]:
        for batch in stream.chunk([0], _CROPS, mix):
            network(batch.noisy, batch.guide, batch.valid, batch.told, dtype)
    for hook in hooks:
        hook.remove()


def _generated_mix(real: Pool, generated: Pool, dice: Dice, side: int) -> Batch:
    """Sharp, varied scenes keep the ranges wide enough after training on a few plain photos."""
    return photo_mix(generated, generated, dice, side)
