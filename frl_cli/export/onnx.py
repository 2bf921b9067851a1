"""Export to ONNX, with free height and width."""

import contextlib
import importlib.util
import io

import torch
from torch import Tensor, nn

from frl_cli.errors import FrlError
from frl_cli.networks.model import Model, View
from frl_cli.networks.profile import Profile


class Portable(nn.Module):
    """A network for images of any size: it mirrors the borders itself, as the tiler does."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network, self.views = model.network, model.views

    def forward(self, target: Tensor, guide: Tensor, noise: Tensor) -> Tensor:
        return torch.stack([self._see(view, target, guide, noise) for view in self.views]).mean(0)

    def _see(self, view: View, target: Tensor, guide: Tensor, noise: Tensor) -> Tensor:
        margin, multiple = self.network.margin, self.network.multiple
        rows, columns = target.shape[2:]
        before = margin + view.shift
        below, right = (
            -(length + margin) % multiple + margin + -view.shift % multiple
            for length in (rows, columns)
        )
        padding = [before, right, before, below]
        target, guide = (nn.functional.pad(image, padding, "reflect") for image in (target, guide))
        if view.mirrored:
            target, guide = target.flip(3), guide.flip(3)
        output = self.network(target, guide, torch.ones_like(target[:, :1]), noise, torch.float32)
        output = output.flip(3) if view.mirrored else output
        return output[..., before : before + rows, before : before + columns]


def export_onnx(model: Model) -> bytes:
    if not all(importlib.util.find_spec(name) for name in ("onnx", "onnxscript")):
        raise FrlError(
            "export needs the 'export' extra: run pip install '.[export]' in frl's source folder"
        )
    noise = Profile.white(torch.tensor([0.1]), torch.zeros(1)).pack()
    example = torch.rand(1, model.task.channels, 101, 135), torch.rand(1, 3, 101, 135), noise
    free = {2: "height", 3: "width"}
    with contextlib.redirect_stdout(io.StringIO()):
        program = torch.onnx.export(
            Portable(model).eval(),
            example,
            input_names=["target", "guide", "noise"],
            output_names=["denoised"],
            dynamic_shapes=(free, free, None),
            dynamo=True,
        )
    assert program is not None
    facts = {
        "task": model.task.name,
        "halo": model.halo,
        "multiple": model.network.multiple,
    }
    program.model.metadata_props.update({name: str(value) for name, value in facts.items()})
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the paths of this installation.
    data: bytes = program.model_proto.SerializeToString()
    return data
