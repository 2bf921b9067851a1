"""The optimisers of one model, their schedule, and their state as plain tensors."""

import torch
from torch import Tensor

from frl_cli.networks.model import Model
from frl_cli.training.muon import Muon

_WARM_UP_STEPS = 30
_DECAY_SHARE = 0.7


class Optimisers:
    """Muon for hidden convolutions and Adam for the rest: warm-up, flat, then linear to zero."""

    def __init__(self, model: Model, rate: float, dtype: torch.dtype) -> None:
        self.model = model
        named = dict(model.network.named_parameters())
        hidden = [named.pop(n) for n in list(named) if n.startswith("body") and named[n].dim() == 4]
        kernel = [named.pop(n) for n in list(named) if n.startswith("reconstruction")]
        groups = [
            {"params": list(named.values()), "lr": rate / 6},
            {"params": kernel, "lr": rate / 60},
            {"params": list(model.gauge.parameters()), "lr": rate / 8},
        ]
        self.all = [Muon(hidden, rate, dtype), torch.optim.Adam(groups, betas=(0.9, 0.99))]
        self.groups = [(group, group["lr"]) for each in self.all for group in each.param_groups]

    def step(self, step: int, progress: float) -> None:
        factor = min((step + 1) / _WARM_UP_STEPS, 1, (1 - progress) / _DECAY_SHARE)
        for group, rate in self.groups:
            group["lr"] = rate * factor
        norms = [
            torch.nn.utils.clip_grad_norm_(part.parameters(), limit)
            for part, limit in ((self.model.network, 1.0), (self.model.gauge, 10.0))
        ]
        if sum(norms, torch.tensor(0.0)).isfinite():
            for optimiser in self.all:
                optimiser.step()
        self.model.zero_grad()

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{name}:{key}": value
            for optimiser in self.all
            for name, weight in self.model.named_parameters()
            for key, value in optimiser.state.get(weight, {}).items()
        }

    def restore(self, tensors: dict[str, Tensor]) -> None:
        weights = dict(self.model.named_parameters())
        owners = {
            w: each for each in self.all for group in each.param_groups for w in group["params"]
        }
        for label, value in tensors.items():
            name, key = label.split(":")
            weight = weights[name]
            restored = torch.empty_like(weight).copy_(value) if value.dim() else value
            owners[weight].state[weight][key] = restored
