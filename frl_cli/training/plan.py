"""What a training run is asked to do."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from frl_cli.errors import UsageError
from frl_cli.options import Ablation, Compute, ModelName, RecipeName
from frl_cli.tasks import Task

PAPER_STEPS = 40_000


@dataclass(frozen=True)
class Plan:
    task: Task
    data: Path
    output: Path
    model: ModelName = ModelName.FAST
    start: str | None = None
    """A model's name, a file or a URL to take the first weights from."""
    minutes: float | None = None
    steps: int | None = None
    seed: int = 0
    rate: float | None = None
    batch: int | None = None
    crop: int | None = None
    scenes: int | None = None
    emphasis: dict[str, float] = field(default_factory=dict)
    compute: Compute = field(default_factory=Compute)
    recipe: RecipeName = RecipeName.DEFAULT
    ablation: Ablation | None = None
    grow: bool = False
    """Enlarge the architecture of `start` to that of `model`."""

    def __post_init__(self) -> None:
        if self.minutes is None and self.steps is None:
            raise UsageError("give the length of the run with --minutes or --steps")
        if self.grow and not self.start:
            raise UsageError("--grow needs --from")
        if self.recipe == RecipeName.GAUGE and (self.grow or not self.start):
            raise UsageError("--recipe gauge keeps a network, so it needs --from and no --grow")
        if self.ablation and self.start:
            raise UsageError("--ablation trains from scratch, so it excludes --from")
        numbers = {"minutes": self.minutes, "steps": self.steps, "rate": self.rate}
        for name, value in [*numbers.items(), *(("emphasis", f) for f in self.emphasis.values())]:
            if value is not None and not 0 < value < math.inf:
                raise UsageError(f"--{name} must be above 0, not {value}")

    @property
    def state_path(self) -> Path:
        return self.output.with_name(self.output.name + ".state")

    @property
    def scene_count(self) -> int:
        """How many scenes to generate. A short run would not see many, so it starts sooner."""
        usual = min((self.steps or math.inf) / 10, (self.minutes or math.inf) * 70)
        return self.scenes or int(min(max(usual, 20), 1500 if self.task.metric else 100))

    def progress(self, step: int, seconds: float) -> float:
        """Return the share of the run that is done, by whichever bound comes first."""
        return max(step / (self.steps or math.inf), seconds / 60 / (self.minutes or math.inf))
