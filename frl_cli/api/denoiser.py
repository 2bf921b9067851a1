"""`Denoiser`: the one path that every image takes."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any, Self

import numpy as np
import torch

from frl_cli.errors import ImageError
from frl_cli.imaging.arrays import Array, Box, cast, full_scale, is_grey
from frl_cli.imaging.guide import prepare_guide
from frl_cli.imaging.picture import Picture
from frl_cli.imaging.values import Scale, keep_valid, limit_moves
from frl_cli.inference.align import Alignment, align_guide
from frl_cli.inference.condition import condition
from frl_cli.inference.device import use_threads
from frl_cli.inference.engine import Engine
from frl_cli.inference.measure import measure_noise
from frl_cli.inference.window import Job
from frl_cli.networks.model import Model
from frl_cli.networks.profile import Profile
from frl_cli.options import Align, Compute, ModelName, Settings, choose
from frl_cli.tasks import TASKS, TaskName
from frl_cli.weights.checkpoint import load_checkpoint
from frl_cli.weights.locate import locate


@dataclass(frozen=True)
class Result:
    image: Array
    """Of the target's shape and type."""
    sigma: float
    """The typical noise level, in the unit of `Settings.sigma`."""
    alignment: Alignment
    profile: tuple[float, ...]
    """The noise as the network was told it, which is what an exported model takes."""
    scale: Scale
    """How the target's values were mapped to the network's."""


class Denoiser:
    """A loaded model. Make one and reuse it; several threads may call it at once."""

    def __init__(
        self,
        task: str,
        model: str = ModelName.FAST,
        *,
        weights: str | PathLike[str] | None = None,
        device: str = "auto",
        precision: str = "auto",
        tile: int | str = "auto",
        threads: int | None = None,
    ) -> None:
        wanted = TASKS[choose(TaskName, task, "task")]
        compute = Compute(device, precision, tile, threads)
        self.weights = locate(wanted, model, weights)
        checkpoint = load_checkpoint(self.weights, wanted)
        self.training = checkpoint.training
        self._adopt(checkpoint.model, compute)

    @classmethod
    def from_model(cls, model: Model, compute: Compute) -> Self:
        """Wrap a copy of a model that is in memory."""
        denoiser = cls.__new__(cls)
        denoiser._adopt(model, compute)
        return denoiser

    def _adopt(self, model: Model, compute: Compute) -> None:
        self.task, self._model, self._compute = model.task, model, compute
        self.engine = Engine(model, compute)
        self._gauge = copy.deepcopy(model.gauge).cpu().eval()

    def __getstate__(self) -> dict[str, Any]:
        # The engine's packed weights cannot be pickled, and suit only this machine.
        return {name: value for name, value in vars(self).items() if name != "engine"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, engine=Engine(state["_model"], state["_compute"]))

    @cached_property
    def base(self) -> Self:
        """A denoiser that returns the base: what the model makes of the target's own terms.

        The result less the base is the residual, as in the paper's Figure 2.
        """
        model = copy.deepcopy(self._model).requires_grad_(False)
        for layer in model.network.additions():
            for weight in layer.parameters():
                weight.zero_()
        return self.from_model(model, self._compute)

    def __call__[Image: (Array, torch.Tensor)](
        self,
        target: Image,
        guide: Array | torch.Tensor | None,
        *,
        sigma: float | None = None,
        strength: float = 1.0,
        align: str = Align.AUTO,
        fit: str | None = None,
    ) -> Image:
        """Return the denoised target, of the same kind, shape and type.

        Arrays are (H, W) or (H, W, C); tensors are (H, W), (C, H, W) or (B, C, H, W).
        """
        settings = Settings(sigma, strength, align, fit)
        if not isinstance(target, torch.Tensor):
            return self.run(target, None if guide is None else _as_array(guide), settings).image
        if target.dim() == 4:
            guides = [None] * len(target) if guide is None else list(guide)
            if len(guides) != len(target):
                raise ImageError(f"{len(target)} targets came with {len(guides)} guides")
            options = vars(settings)
            return torch.stack([self(t, g, **options) for t, g in zip(target, guides, strict=True)])
        result = torch.from_numpy(self(_as_array(target), guide, **vars(settings))).to(target)
        return result.permute(2, 0, 1) if target.dim() == 3 else result

    def run(self, target: Array, guide: Array | None, settings: Settings | None = None) -> Result:
        """Denoise an array and say what was found. A second or fourth channel is alpha."""
        picture = Picture.split(_with_channels(target, "target"))
        result = self.run_bands(picture.bands, guide, settings or Settings())
        image = replace(picture, bands=result.image).joined()
        return replace(result, image=image.reshape(np.shape(target)))

    def run_bands(
        self, target: Array, guide: Array | None, settings: Settings, missing: Array | None = None
    ) -> Result:
        """Denoise every channel of (H, W, C): the first three as colour, any others one by one.

        `missing` (H, W, C) marks holes beyond those that the values themselves show.
        """
        if target.shape[2] > 1 and is_grey(target):
            grey = self.run_bands(target[..., :1], guide, settings, missing)
            return replace(grey, image=grey.image.repeat(target.shape[2], axis=2))
        if self.task.metric and target.shape[2] > 1:
            raise ImageError("the target is a colour picture, but depth has one channel")
        if guide is not None:
            guide = prepare_guide(_with_channels(guide, "guide"), target, settings.fit)
        output = np.empty(target.shape, target.dtype)
        first = 3 if target.shape[2] >= 3 else 1
        groups = [slice(first), *(slice(c, c + 1) for c in range(first, target.shape[2]))]
        found: list[Result] = []
        with use_threads(self.engine.threads), torch.inference_mode():
            for group in groups:
                bands = target[..., group]
                marked = None if missing is None else missing[..., group]
                filled, holes, scale = condition(bands, marked, self.task.metric)
                profile, sigma = self._measure(filled, holes, scale, bands, settings)
                if not found:
                    guide, alignment = align_guide(filled, guide, settings.align, self.task.metric)
                found.append(
                    Result(output, sigma, alignment, tuple(profile.pack()[0].tolist()), scale)
                )
                job = Job(filled, guide, holes, scale, profile)
                self._restore(job, bands, output[..., group], sigma, settings.strength)
        return found[0]

    def _measure(
        self, filled: Array, holes: Array | None, scale: Scale, bands: Array, settings: Settings
    ) -> tuple[Profile, float]:
        unit = scale.span if self.task.metric else scale.span * 255 / full_scale(bands.dtype)
        if settings.sigma is None:
            profile, level = measure_noise(self._gauge, filled, holes, scale, self.task)
            return profile, level * unit
        sigma, clipped = torch.tensor([settings.sigma / unit]), torch.tensor([scale.clipped])
        return Profile.white(sigma, clipped, bands.shape[2] < self.task.channels), settings.sigma

    def _restore(
        self, job: Job, bands: Array, output: Array, sigma: float, strength: float
    ) -> None:
        """Fill `output` with the network's result, in the type of `bands` and with its holes."""

        def store(box: Box, values: Array) -> None:
            before = bands[box]
            if self.task.metric:
                values = limit_moves(values, job.target[box], sigma)
            if strength < 1:
                with np.errstate(invalid="ignore"):
                    values = values * strength + before * (1 - strength)
            after = keep_valid(values, before) if self.task.metric else cast(values, bands.dtype)
            output[box] = after if job.holes is None else np.where(job.holes[box], before, after)

        if strength and sigma:
            self.engine.run(job, store)
        else:
            output[:] = bands


def _as_array(image: Array | torch.Tensor) -> Array:
    if not isinstance(image, torch.Tensor):
        return image
    tensor = image.detach().cpu()
    tensor = tensor.float() if tensor.dtype == torch.bfloat16 else tensor
    return (tensor.permute(1, 2, 0) if tensor.dim() == 3 else tensor).numpy()


def _with_channels(image: Array, role: str) -> Array:
    pixels = np.asarray(image)
    if pixels.dtype.kind not in "uif":
        raise ImageError(f"the {role} holds {pixels.dtype}, not integers or floats")
    if pixels.ndim not in (2, 3) or not pixels.size or np.atleast_3d(pixels).shape[2] > 4:
        raise ImageError(
            f"the {role} has the shape {pixels.shape}, which is not an image of 1 to 4 channels"
        )
    return np.atleast_3d(pixels)
