"""Muon: momentum whose update is orthogonalised, for the hidden convolutions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    """Unlike torch's own, this takes convolution weights and batches those of one shape."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float,
        dtype: torch.dtype,
        gains: Mapping[Tensor, Tensor],
    ) -> None:
        """A weight in `gains` learns as if its input channels were multiplied by those."""
        super().__init__(parameters, {"lr": lr, "momentum": 0.9, "weight_decay": 0.02})
        self.dtype, self.gains = dtype, gains

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            alike, lr = defaultdict(list), torch.as_tensor(group["lr"])
            kept = 1 - lr * group["weight_decay"]
            for weight in group["params"]:
                state = self.state[weight]
                if "momentum" not in state:  # In float32 it would be half of a saved run's size.
                    state["momentum"] = torch.zeros_like(weight, dtype=torch.bfloat16)
                momentum = state["momentum"].float().lerp(weight.grad, 1 - group["momentum"])
                state["momentum"].copy_(momentum)
                update = self._scaled(weight.grad.lerp(momentum, group["momentum"]), weight)
                alike[weight.shape].append((weight, update.permute(0, 2, 3, 1).flatten(1)))
            for (outputs, inputs, rows, columns), pairs in alike.items():
                updates = _orthogonalise(torch.stack([pair[1] for pair in pairs]).to(self.dtype))
                rate = -lr * max(1, outputs / (inputs * rows * columns)) ** 0.5
                for (weight, _), update in zip(pairs, updates, strict=True):
                    change = update.reshape(outputs, rows, columns, inputs).permute(0, 3, 1, 2)
                    weight.mul_(kept).addcmul_(self._scaled(change, weight), rate)

    def _scaled(self, update: Tensor, weight: Tensor) -> Tensor:
        return update * self.gains[weight][:, None, None] if weight in self.gains else update


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of (N, rows, columns) near one by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalise(matrices.mT).mT
    x: Tensor = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x
