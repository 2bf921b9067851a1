"""A model: a denoising network with its noise gauge, and the description that builds both."""

from dataclasses import dataclass

import torch
from torch import nn

from frl_cli.networks.compact import CompactNet
from frl_cli.networks.gauge import Gauge
from frl_cli.networks.paper import PaperNet
from frl_cli.options import ModelName
from frl_cli.tasks import Task

Network = CompactNet | PaperNet


@dataclass(frozen=True)
class Architecture:
    kind: str
    """`compact` or `paper`."""
    widths: tuple[int, ...] = ()
    blocks: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        # A checkpoint's header is untrusted, and these numbers decide what is allocated.
        compact = (
            self.kind == "compact"
            and 2 <= len(self.widths) == len(self.blocks) <= 5
            and all(isinstance(width, int) and 1 <= width <= 320 for width in self.widths)
            and all(isinstance(count, int) and 1 <= count <= 6 for count in self.blocks)
        )
        if not compact and (self.kind, self.widths, self.blocks) != ("paper", (), ()):
            raise ValueError("the architecture is unknown or too large")


def preset(name: ModelName, task: Task) -> Architecture:
    """Return the architecture that `--model` names."""
    return _PRESETS[name][task.metric]


_PRESETS = {  # For photos, then for depth.
    ModelName.FAST: (
        Architecture("compact", (48, 80, 112), (1, 1, 2)),
        Architecture("compact", (32, 48, 64, 96), (1, 1, 1, 2)),
    ),
    ModelName.BEST: (
        Architecture("compact", (80, 112, 160), (2, 2, 2)),
        Architecture("compact", (48, 80, 112, 128), (2, 2, 1, 2)),
    ),
    ModelName.PAPER: (Architecture("paper"), Architecture("paper")),
}


class Model(nn.Module):
    def __init__(self, task: Task, architecture: Architecture) -> None:
        super().__init__()
        self.task, self.architecture = task, architecture
        self.network: Network = (
            PaperNet()
            if architecture.kind == "paper"
            else CompactNet(task.channels, task.metric, architecture.widths, architecture.blocks)
        )
        self.gauge = Gauge(task.channels)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
