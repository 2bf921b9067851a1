"""The official data sets, and the figures that the paper published on them."""

from dataclasses import dataclass
from pathlib import Path

from frl_cli.tasks import TaskName
from frl_cli.weights.download import Remote, cache_folder


@dataclass(frozen=True)
class Official:
    task: TaskName
    endings: tuple[str, str] | None
    """How the stems of targets and guides end; None for NYU's single HDF5 file."""
    remote: Remote | None
    trained_on: bool
    """The shipped weights were trained on scenes of the part that is scored."""

    @property
    def file(self) -> str | None:
        return self.remote.url.rpartition("/")[2] if self.remote else None

    @property
    def cached(self) -> Path:
        return cache_folder() / "datasets" / (self.file or "")


OFFICIAL = {
    "nyu": Official(
        TaskName.DEPTH,
        None,
        Remote(
            "https://horatio.cs.nyu.edu/mit/silberman/nyu_depth_v2/nyu_depth_v2_labeled.mat",
            2_972_037_809,
            "2d724b0c0ab358aa1ce5df855e5bd14a2279ab7202efe22f32a30d612dcb86aa",
        ),
        trained_on=False,
    ),
    "rgbnir": Official(
        TaskName.RGBNIR,
        ("_rgb", "_nir"),
        Remote("https://ivrlwww.epfl.ch/supplementary_material/cvpr11/nirscene1.zip", 952_431_486),
        trained_on=True,
    ),
    "faid": Official(TaskName.FLASH, ("_ambient", "_flash"), None, trained_on=True),
}

_METHODS = ("DKN", "CUNet", "UMGF", "SVLRM", "FRL")
_TABLE_1 = {  # PSNR, then SSIM, for each of the methods.
    (TaskName.RGBNIR, 25): (
        (30.77, 31.40, 31.13, 31.25, 32.87),
        (0.8063, 0.8414, 0.8303, 0.8469, 0.8760),
    ),
    (TaskName.RGBNIR, 50): (
        (28.23, 28.59, 26.96, 29.12, 30.22),
        (0.7194, 0.7707, 0.7552, 0.8015, 0.8230),
    ),
    (TaskName.FLASH, 25): (
        (33.67, 34.38, 32.81, 34.09, 35.22),
        (0.8692, 0.9000, 0.8739, 0.8911, 0.9081),
    ),
    (TaskName.FLASH, 50): (
        (30.95, 30.32, 31.60, 32.02, 32.79),
        (0.7983, 0.8336, 0.8602, 0.8626, 0.8780),
    ),
    (TaskName.DEPTH, 25): (
        (40.32, 40.90, 40.47, 40.61, 41.93),
        (0.9664, 0.9759, 0.9728, 0.9739, 0.9790),
    ),
    (TaskName.DEPTH, 50): (
        (36.80, 37.88, 37.40, 36.85, 38.24),
        (0.9400, 0.9648, 0.9625, 0.9560, 0.9654),
    ),
}
PUBLISHED_NOTE = (
    "Published figures are the paper's Table 1, on other test splits; they were not measured here."
)


@dataclass(frozen=True)
class Published:
    method: str
    sigma: float
    psnr: float
    ssim: float


def published(task: TaskName, sigma: float) -> list[Published]:
    columns = next((value for key, value in _TABLE_1.items() if key == (task, sigma)), ((), ()))
    return [
        Published(method, sigma, *pair) for method, *pair in zip(_METHODS, *columns, strict=False)
    ]
