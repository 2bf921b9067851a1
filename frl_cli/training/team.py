"""The processes of one training run: one, or as many as `torchrun` started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed, nn


@dataclass(frozen=True)
class Team:
    rank: int
    size: int
    device: torch.device

    def share[T](self, value: T) -> T:
        """Return the first process's `value` in every process."""
        box = [value]
        if self.size > 1:
            distributed.broadcast_object_list(box)
        return box[0]

    def average(self, model: nn.Module) -> None:
        """Average the gradients, and batch norm's statistics, so that all keep the same model."""
        if self.size > 1:
            tensors = [weight.grad for weight in model.parameters() if weight.grad is not None]
            tensors += [buffer for name, buffer in model.named_buffers() if ".running_" in name]
            flat = torch.cat([tensor.flatten() for tensor in tensors]) / self.size
            distributed.all_reduce(flat)
            for tensor, part in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
                tensor.copy_(part.view(tensor.shape))


@contextmanager
def join_team(device: torch.device) -> Iterator[Team]:
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Team(0, 1, device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size(), device)
    finally:
        distributed.destroy_process_group()
