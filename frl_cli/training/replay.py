"""Replaying a training step as a CUDA graph. Launching its many small kernels is slower."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from frl_cli.training.batches import Batch

Step = Callable[[Batch], Tensor]
_REHEARSALS = 3
"""Plain steps come first, in which cuDNN picks its kernels and the optimisers make their state."""


class Replay:
    """Calls `step`, which must never wait for the device, on batches of one shape."""

    def __init__(self, step: Step, device: torch.device) -> None:
        self._step, self._stream, self._calls = step, torch.cuda.Stream(device), 0
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self, batch: Batch) -> Tensor:
        if not self._calls:
            self._batch = replace(batch, **{n: t.clone() for n, t in vars(batch).items()})
        self._calls += 1
        for name, tensor in vars(self._batch).items():
            tensor.copy_(getattr(batch, name))
        if self._calls <= _REHEARSALS:
            torch.cuda.synchronize(self._stream.device)
            with torch.cuda.stream(self._stream):
                loss = self._step(self._batch)
            self._stream.synchronize()
            return loss
        with torch.cuda.device(self._stream.device):
            if self._calls == _REHEARSALS + 1:
                with torch.cuda.graph(self._graph, stream=self._stream):
                    self._loss = self._step(self._batch)
            self._graph.replay()
        return self._loss
