"""The choices that the command line and the Python API share."""

import math
from dataclasses import dataclass
from enum import StrEnum

from frl_cli.errors import UsageError

MAX_MEGAPIXELS = 500.0
MIN_TILE = 32


class ModelName(StrEnum):
    FAST = "fast"
    BEST = "best"
    PAPER = "paper"


class Ablation(StrEnum):
    NO_DCT = "no-dct"
    FIXED_IDCT = "fixed-idct"


class RecipeName(StrEnum):
    DEFAULT = "default"
    WHITE = "white"
    PAPER = "paper"
    GAUGE = "gauge"


class Precision(StrEnum):
    AUTO = "auto"
    FP32 = "fp32"
    BF16 = "bf16"
    FP16 = "fp16"


class Align(StrEnum):
    AUTO = "auto"
    OFF = "off"


class Fit(StrEnum):
    CROP = "crop"
    STRETCH = "stretch"


def choose[Choice: StrEnum](kind: type[Choice], value: str, name: str) -> Choice:
    """Return the member of `kind` that `value` names."""
    try:
        return kind(value)
    except ValueError:
        raise UsageError(f"{name} must be one of {', '.join(kind)}, not {value!r}") from None


@dataclass(frozen=True)
class Settings:
    """How to treat one image."""

    sigma: float | None = None
    """A white-noise level (photos: out of 255; depth: its own unit), or None to measure it."""
    strength: float = 1.0
    align: str = Align.AUTO
    fit: str | None = None

    def __post_init__(self) -> None:
        if self.sigma is not None and not 0 <= self.sigma < math.inf:
            raise UsageError(f"sigma must be 'auto' or a number from 0 up, not {self.sigma}")
        if not 0 <= self.strength <= 1:
            raise UsageError(f"strength must be between 0 and 1, not {self.strength}")
        choose(Align, self.align, "align")
        if self.fit is not None:
            choose(Fit, self.fit, "fit")


@dataclass(frozen=True)
class Compute:
    """Where and how a network runs. None of this changes what it computes."""

    device: str = "auto"
    precision: str = Precision.AUTO
    tile: int | str = "auto"
    threads: int | None = None

    def __post_init__(self) -> None:
        choose(Precision, self.precision, "precision")
        if self.tile not in ("auto", "off") and (
            isinstance(self.tile, str) or self.tile < MIN_TILE
        ):
            raise UsageError(
                f"tile must be auto, off, or {MIN_TILE} pixels or more, not {self.tile}"
            )
        if self.threads is not None and self.threads < 1:
            raise UsageError(f"threads must be 1 or more, not {self.threads}")
