"""A model: a denoising network with its noise gauge, and the description that builds both."""

from dataclasses import dataclass

import torch
from torch import nn

from frl_cli.networks.compact import CompactNet
from frl_cli.networks.gauge import Gauge
from frl_cli.networks.paper import PaperNet
from frl_cli.options import Ablation, ModelName
from frl_cli.tasks import Task

Network = CompactNet | PaperNet


@dataclass(frozen=True)
class View:
    """A way to show an image to a network. Errors differ between views, and cancel in the mean."""

    shift: int
    """How many pixels earlier the network's grid starts, both ways."""
    mirrored: bool


_VIEWS = View(0, False), View(3, True)


@dataclass(frozen=True)
class Architecture:
    kind: str
    """`compact` or `paper`."""
    widths: tuple[int, ...] = ()
    blocks: tuple[int, ...] = ()
    views: int = 1
    """How many views are averaged at inference."""
    ablation: str | None = None

    def __post_init__(self) -> None:
        # A checkpoint's header is untrusted, and these numbers decide what is allocated.
        compact = (
            self.kind == "compact"
            and 2 <= len(self.widths) == len(self.blocks) <= 5
            and all(isinstance(width, int) and 1 <= width <= 320 for width in self.widths)
            and all(isinstance(count, int) and 1 <= count <= 6 for count in self.blocks)
            and self.views in range(1, len(_VIEWS) + 1)
        )
        paper = (self.kind, self.widths, self.blocks, self.views) == ("paper", (), (), 1)
        if not (compact or paper) or self.ablation not in (None, *Ablation):
            raise ValueError("the architecture is unknown or too large")


def preset(name: ModelName, task: Task) -> Architecture:
    """Return the architecture that `--model` names."""
    return _PRESETS[name][task.metric]


_PRESETS = {  # For photos, then for depth.
    ModelName.FAST: (
        Architecture("compact", (48, 80, 112), (1, 1, 2)),
        Architecture("compact", (32, 64, 96, 128), (1, 1, 1, 2)),
    ),
    ModelName.BEST: (
        Architecture("compact", (64, 96, 128), (2, 2, 4), views=2),
        Architecture("compact", (64, 64, 96, 128), (3, 3, 2, 2)),
    ),
    ModelName.PAPER: (Architecture("paper"), Architecture("paper")),
}


class Model(nn.Module):
    def __init__(self, task: Task, architecture: Architecture) -> None:
        super().__init__()
        self.task, self.architecture = task, architecture
        self.views = _VIEWS[: architecture.views]
        shape = task.channels, task.metric, architecture.widths, architecture.blocks
        plain = architecture.ablation == Ablation.NO_DCT
        self.network: Network = (
            PaperNet(plain) if architecture.kind == "paper" else CompactNet(*shape, plain)
        )
        self.network.reconstruction.requires_grad_(architecture.ablation != Ablation.FIXED_IDCT)
        self.gauge = Gauge(task.channels)
        self.to(memory_format=torch.channels_last)

    @property
    def halo(self) -> int:
        """Pixels beside a cut through the image that it changes, in any view."""
        return self.network.halo + (self.network.multiple if len(self.views) > 1 else 0)
