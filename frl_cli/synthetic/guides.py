"""Imperfect guides, from which a network learns when not to trust one."""

import torch
from torch import Tensor

from frl_cli.synthetic.dice import Dice
from frl_cli.synthetic.filters import blur, displace, size_of


def spoil(guides: Tensor, dice: Dice, rate: float, blank: float) -> Tensor:
    """Spoil some of `guides` (B, 3, H, W) in place; `rate` scales how many, `blank` are zeroed."""
    size = size_of(guides)

    chosen, few = dice.some(0.5)
    exposed = guides[chosen] * few.log_uniform(0.6, 1.7)
    guides[chosen] = exposed.clamp(max=1) ** few.log_uniform(0.75, 1.4)

    chosen, few = dice.some(0.1 * rate)
    shadow = torch.sigmoid((few.field(size, 40) - 0.5) * few.log_uniform(5, 60))
    guides[chosen] *= 1 - shadow * few.uniform(0.3, 0.95)

    chosen, few = dice.some(0.2 * rate)
    offsets = (few.normal(2, 1, 1) + 0.3 * few.field(size, 32, 2)) * few.log_uniform(0.12, 2.5)
    guides[chosen] = displace(guides[chosen], offsets)

    chosen, few = dice.some(0.06 * rate)
    guides[chosen] = blur(guides[chosen], few.log_uniform(0.5, 2.5))

    chosen, few = dice.some(0.12 * rate)
    grain = few.normal(3, *size)
    grain = torch.where(few.chance(0.6), grain[:, :1], grain)
    guides[chosen] += blur(grain, few.uniform(0, 0.8)) * few.log_uniform(0.004, 0.08)

    chosen, _ = dice.some(0.04 * rate)
    guides[chosen] = guides[chosen].mean(1, keepdim=True)

    chosen, _ = dice.some(0.04 * rate)
    guides[chosen] = guides[chosen - 1]

    chosen, _ = dice.some(blank)
    guides[chosen] = 0
    return guides.clamp_(0, 1)
