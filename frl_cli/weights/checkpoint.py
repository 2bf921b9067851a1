"""Checkpoints: safetensors files whose header describes the model. They hold no code."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from frl_cli.atomic import write_atomically
from frl_cli.errors import WeightsError, one_line
from frl_cli.networks.model import Architecture, Model
from frl_cli.tasks import TASKS, Task, TaskName

FORMAT = 4
_EXTRA = "extra."


@dataclass(frozen=True)
class Checkpoint:
    model: Model
    training: dict[str, Any] = field(default_factory=dict)
    """How the weights were made."""
    extra: dict[str, Tensor] = field(default_factory=dict)
    """Optimiser state, in the file that an unfinished training run resumes from."""


def save_checkpoint(checkpoint: Checkpoint, path: Path, dtype: torch.dtype = torch.float16) -> None:
    model = checkpoint.model
    tensors = {
        name: tensor.to(dtype) if tensor.is_floating_point() else tensor
        for name, tensor in model.state_dict().items()
    } | {_EXTRA + name: tensor for name, tensor in checkpoint.extra.items()}
    header = {
        "format": FORMAT,
        "task": model.task.name,
        "architecture": asdict(model.architecture),
        "training": checkpoint.training,
    }
    plain = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, safetensors.torch.save(plain, {"frl": json.dumps(header)}))


def load_checkpoint(path: Path, task: Task | None = None) -> Checkpoint:
    """Load a checkpoint, which must be for `task` if that is given."""
    if not path.is_file():
        raise WeightsError(f"cannot load {path}: no such file")
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["frl"])
            if header["format"] not in range(1, FORMAT + 1):
                raise WeightsError(f"{path} has checkpoint format {header['format']}; upgrade frl")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        shape = header["architecture"]
        architecture = Architecture(**shape | {n: tuple(shape[n]) for n in ("widths", "blocks")})
        with torch.random.fork_rng(devices=[]):  # Loading must not disturb the caller's seed.
            model = Model(TASKS[TaskName(header["task"])], architecture)
        extra = {n[len(_EXTRA) :]: tensors.pop(n) for n in list(tensors) if n.startswith(_EXTRA)}
        if header["format"] == 1:  # It had no ranges for int8.
            tensors |= {n: zeros for n, zeros in model.named_buffers() if n.endswith(".ranges")}
        if header["format"] <= (3 if model.task.metric else 2):
            # Its gauge had no consensus, and a new one changes nothing.
            tensors |= {n: t.half() for n, t in model.state_dict().items() if ".consensus." in n}
        model.load_state_dict(tensors)
        training = dict(header["training"])
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        RuntimeError,
        safetensors.SafetensorError,
    ) as e:
        raise WeightsError(f"{path} is not a whole frl checkpoint: {one_line(e)[:160]}") from e
    if task and task != model.task:
        raise WeightsError(f"{path} is for the task {model.task.name}, not {task.name}")
    if not all(weight.isfinite().all() for weight in model.state_dict().values()):
        raise WeightsError(f"{path} holds weights that are not finite")
    return Checkpoint(model.eval(), training, extra)
