"""Starting a model from another's weights, where the new one may be wider and deeper."""

import re

import torch
from torch import Tensor

from frl_cli.errors import WeightsError
from frl_cli.networks.model import Architecture, Model
from frl_cli.tasks import Task


def inherit(start: Model, task: Task, architecture: Architecture) -> Model:
    """Return a model of `architecture` whose network computes what that of `start` does.

    New channels get random inputs and feed no old ones yet. A new block repeats the one before
    it, with its output at zero.
    """
    old = start.architecture
    sizes = zip(old.widths + old.blocks, architecture.widths + architecture.blocks, strict=True)
    kinds = {(each.kind, len(each.widths), each.ablation) for each in (old, architecture)}
    if len(kinds) > 1 or any(before > after for before, after in sizes):
        raise WeightsError("--grow needs a --model of the same kind as --from, and no smaller")
    model, known = Model(task, architecture), start.state_dict()
    for name, tensor in model.state_dict().items():
        source = name
        while source not in known:
            source = re.sub(r"\d+(?=\.(first|second|ranges))", lambda n: str(int(n[0]) - 1), source)
        if name.endswith(".ranges") or (source != name and ".second." in name):
            tensor.zero_()
        elif ".ups." in name:  # Its outputs are the four pixels of a cell, one after the other.
            for part, earlier in zip(tensor.chunk(4), known[source].chunk(4), strict=True):
                _embed(earlier, part)
        else:
            _embed(known[source], tensor)
    return model


def _embed(old: Tensor, new: Tensor) -> None:
    if old.shape == new.shape:
        new.copy_(old)
        return
    new.copy_(torch.randn_like(new) * old.std() / 2)
    new[: len(old)] = 0
    new[tuple(map(slice, old.shape))] = old
