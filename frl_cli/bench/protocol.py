"""Everything that decides a benchmark's figures, and the record of it."""

import math
import platform
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from frl_cli.errors import UsageError
from frl_cli.options import Align
from frl_cli.tasks import NoiseKind, Task

SSIM_VARIANT = "Gaussian window of sigma 1.5, population covariance, mean over channels"


@dataclass(frozen=True)
class Protocol:
    dataset: str
    task: Task
    noise: NoiseKind | None
    """None for the real noise of `NAME_noisy` files."""
    levels: tuple[float, ...] = ()
    clip: bool = False
    blind: bool = False
    seed: int = 0
    metres: float | None = None
    """The depth that is scaled to 1, or None for each frame's own range."""
    align: Align = Align.AUTO
    limit: int | None = None

    def __post_init__(self) -> None:
        if self.noise not in (None, NoiseKind.WHITE, self.task.real_noise):
            raise UsageError(f"--noise for {self.task.name} is white or {self.task.real_noise}")
        if self.clip and self.task.metric:
            raise UsageError("--clip is for photos: in depth, a clipped zero is a hole")
        if not all(0 < level < math.inf for level in self.levels):
            raise UsageError("--sigma must be above 0")

    @property
    def sigmas(self) -> tuple[float | None, ...]:
        if self.noise is None:
            return (None,)
        usual = 25.0 if self.noise == NoiseKind.WHITE else self.task.real_sigma
        return tuple(dict.fromkeys(self.levels)) or (usual,)

    @property
    def level_given(self) -> bool:
        return self.noise == NoiseKind.WHITE and not self.blind

    def record(self) -> dict[str, Any]:
        scaling = f"{self.metres:g} m" if self.metres else "own range"
        packages = ("frl-cli", "torch", "numpy", "scikit-image")
        return {
            "dataset": self.dataset,
            "task": self.task.name,
            "noise": self.noise or "captured",
            "seed": self.seed,
            "clip": self.clip,
            "level_given": self.level_given,
            "align": self.align,
            "depth_scaling": scaling if self.task.metric else None,
            "psnr": "mean over images; output clamped to [0, 1]; no border cut",
            "ssim": SSIM_VARIANT,
            "versions": {"python": platform.python_version()}
            | {name: version(name) for name in packages},
        }
