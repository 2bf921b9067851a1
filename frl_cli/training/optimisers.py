"""The optimisers of one model, their schedule, and their state as plain tensors."""

import math

import torch
from torch import Tensor

from frl_cli.networks.model import Model
from frl_cli.networks.paper import PaperNet
from frl_cli.training.muon import Muon

_WARM_UP_STEPS = 30
_DECAY_SHARE = 0.7
_HIDDEN = "body", "target_encoder", "guide_encoder"


class Optimisers:
    """Muon for hidden convolutions and Adam for the rest: warm-up, flat, then linear to zero."""

    largest_norm = 1.0
    settling = 0.3
    """The progress from which batch norm keeps its statistics, which small batches make noisy."""

    def __init__(self, model: Model, rate: float, dtype: torch.dtype) -> None:
        self.model, self.all = model, self._build(model, rate, dtype)
        self.groups = [(group, group["lr"]) for each in self.all for group in each.param_groups]

    def _build(self, model: Model, rate: float, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
        named = dict(model.network.named_parameters())
        hidden = [
            named.pop(n) for n in list(named) if n.startswith(_HIDDEN) and named[n].dim() == 4
        ]
        kernel = [named.pop(n) for n in list(named) if n.startswith("reconstruction")]
        groups = [
            {"params": list(named.values()), "lr": rate / 6},
            {"params": kernel, "lr": rate / 60},
            {"params": list(model.gauge.parameters()), "lr": rate / 8},
        ]
        gains = model.network.input_gains() if isinstance(model.network, PaperNet) else {}
        return [Muon(hidden, rate, dtype, gains), torch.optim.Adam(groups, betas=(0.9, 0.99))]

    def _factor(self, step: int, progress: float) -> float:
        return min((step + 1) / _WARM_UP_STEPS, 1, (1 - progress) / _DECAY_SHARE)

    def step(self, step: int, progress: float) -> None:
        for group, rate in self.groups:
            group["lr"] = rate * self._factor(step, progress)
        norms = [
            torch.nn.utils.clip_grad_norm_(part.parameters(), limit)
            for part, limit in ((self.model.network, self.largest_norm), (self.model.gauge, 10.0))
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


class PaperOptimisers(Optimisers):
    """Adam alone, with unclipped gradients, and its rate halved midway."""

    largest_norm = settling = math.inf

    def _build(self, model: Model, rate: float, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adam(model.parameters(), rate, (0.9, 0.99), eps=1e-4)]

    def _factor(self, step: int, progress: float) -> float:
        return 1.0 if progress < 0.5 else 0.5
