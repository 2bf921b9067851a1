"""What differs between the three tasks."""

from dataclasses import dataclass
from enum import StrEnum


class TaskName(StrEnum):
    RGBNIR = "rgbnir"
    FLASH = "flash"
    DEPTH = "depth"


class NoiseKind(StrEnum):
    WHITE = "white"
    CAMERA = "camera"
    SENSOR = "sensor"


@dataclass(frozen=True)
class Task:
    name: TaskName
    channels: int
    """Channels of the target, as the network sees it."""
    metric: bool
    """The target holds measurements, not light: it has its own unit and range, and holes."""
    real_noise: NoiseKind
    """The simulator that stands for this task's real captures."""
    real_sigma: float
    """A typical level of that noise, out of 255."""
    target_view: str
    guide_view: str
    """The views of a generated scene that serve as target and guide."""
    crop: int
    batch: int
    """Side and count of the crops in one training step."""

    def sigma_option(self, sigma: float) -> float:
        """Return the `--sigma` for float data in [0, 1] with noise of `sigma` out of 255."""
        return sigma / 255 if self.metric else sigma


TASKS = {
    task.name: task
    for task in (
        Task(TaskName.RGBNIR, 3, False, NoiseKind.CAMERA, 10.0, "ambient", "nir", 82, 12),
        Task(TaskName.FLASH, 3, False, NoiseKind.CAMERA, 10.0, "ambient", "flash", 82, 12),
        Task(TaskName.DEPTH, 1, True, NoiseKind.SENSOR, 1.0, "depth", "ambient", 114, 8),
    )
}
