import numpy as np
import onnxruntime
import pytest

from frl_cli import Settings
from tests.helpers import as_bytes, noisy, scene


@pytest.mark.parametrize(("task", "name"), [("flash", "best"), ("depth", "fast")])
def test_onnx_runtime_equals_torch_at_any_size(frl, denoiser, task, name):
    assert frl(f"export --task {task} --model {name} -o model.onnx").code == 0
    session = onnxruntime.InferenceSession("model.onnx")
    model = denoiser(task, model=name, precision="fp32")
    assert (
        session.get_modelmeta().custom_metadata_map["halo"] == {"best": "136", "fast": "144"}[name]
    )
    for rows, columns in ((192, 256), (97, 131), (33, 200)):
        view = scene(0, 192, 256)
        target, guide = noisy(view.view(model.task.target_view), 0.05), as_bytes(view.flash)
        target, guide = target[:rows, :columns], guide[:rows, :columns]
        result = model.run(target, guide, Settings(align="off"))
        low, span = result.scale.offset, result.scale.span
        inputs = {"target": (target - low) / span, "guide": guide / np.float32(255)}
        inputs = {name: image.transpose(2, 0, 1)[None] for name, image in inputs.items()}
        (output,) = session.run(["denoised"], inputs | {"noise": np.float32([result.profile])})
        assert abs(output[0].transpose(1, 2, 0) - (result.image - low) / span).max() < 1e-4
