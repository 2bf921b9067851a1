"""The optimisers of one model, their schedule, and their state as plain tensors."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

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
        self.model, self.device = model, next(model.parameters()).device
        self.all = self._build(model, rate, dtype)
        self.groups = [(group, group["lr"]) for each in self.all for group in each.param_groups]
        for group, peak in self.groups:  # A replayed step reads its rate on the device.
            group["lr"] = torch.tensor(peak, device=self.device)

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
        return [Muon(hidden, rate, dtype, gains), self._adam(groups)]

    def _adam(self, weights: ParamsT, **options: Any) -> torch.optim.Optimizer:
        capturable = self.device.type == "cuda"
        return torch.optim.Adam(weights, betas=(0.9, 0.99), capturable=capturable, **options)

    def _factor(self, step: int, progress: float) -> float:
        return min((step + 1) / _WARM_UP_STEPS, 1, (1 - progress) / _DECAY_SHARE)

    def schedule(self, step: int, progress: float) -> None:
        for group, peak in self.groups:
            group["lr"].fill_(peak * self._factor(step, progress))

    def step(self) -> None:
        """Apply the gradients and clear them. Those that are not finite count as zero."""
        for part, limit in ((self.model.network, self.largest_norm), (self.model.gauge, 10.0)):
            torch.nn.utils.clip_grad_norm_(part.parameters(), limit)
        for weight in self.model.parameters():
            if weight.grad is not None:
                weight.grad.nan_to_num_(0, 0, 0)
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
            if value.dim():
                value = torch.empty_like(weight, dtype=value.dtype).copy_(value)
            owners[weight].state[weight][key] = value.to(self.device)


class GaugeOptimisers(Optimisers):
    """Adam for the gauge alone."""

    def _build(self, model: Model, rate: float, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
        return [self._adam(model.gauge.parameters(), lr=rate)]


class PaperOptimisers(Optimisers):
    """Adam alone, with unclipped gradients, and its rate halved midway."""

    largest_norm = settling = math.inf

    def _build(self, model: Model, rate: float, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
        return [self._adam(model.parameters(), lr=rate, eps=1e-4)]

    def _factor(self, step: int, progress: float) -> float:
        return 1.0 if progress < 0.5 else 0.5
