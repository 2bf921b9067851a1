"""Guided image denoising. `from frl_cli import Denoiser` is the Python API."""

import importlib
from typing import TYPE_CHECKING, Any

from frl_cli.errors import FrlError
from frl_cli.options import Settings

if TYPE_CHECKING:
    from frl_cli.api.denoiser import Denoiser, Result

__all__ = ["Denoiser", "FrlError", "Result", "Settings"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, because the command's help must not wait for torch.
    if name in __all__:
        return getattr(importlib.import_module("frl_cli.api.denoiser"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
