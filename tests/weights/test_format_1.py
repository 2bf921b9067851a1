"""Checkpoints of format 1 still open, and compute what earlier releases computed with them."""

import json

import numpy as np
import pytest
import safetensors.numpy

from frl_cli import Denoiser

RESULTS = {
    "flash": [0.34733, 0.66351, 0.25854, 0.45532],
    "depth": [0.59895, 0.67382, 0.37441, 0.6517],
}


def write_format_1(task, path):
    """Write seeded weights in the names and shapes that 0.1.0 stored."""
    terms, inputs, readings = {"flash": (48, 76, 147), "depth": (16, 78, 51)}[task]
    biased = {"network.head": (8, inputs, 1, 1)}
    bare = {"condition": (8, 7), "body.downs.0": (12, 8, 2, 2), "body.ups.0": (32, 12, 1, 1)}
    for block, width in (("encoders.0.0", 8), ("decoders.0.0", 8), ("bottom.0", 12)):
        biased[f"network.body.{block}.first"] = bare[f"body.{block}.second"] = width, width, 3, 3
    for tail in ("free", "gate", "gain", "step_gain")[: 3 + (task == "depth")]:
        biased[f"network.{tail}"] = terms, 8, 1, 1
    for index, shape in enumerate([(192, readings), (192, 192), (192, 192), (14, 192)]):
        biased[f"gauge.layers.{2 * index}"] = shape
    shapes = {f"network.{name}.weight": shape for name, shape in bare.items()}
    shapes["network.reconstruction.change"] = terms, terms
    for name, shape in biased.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    rng = np.random.RandomState(0)
    tensors = {name: rng.normal(0, 0.08, shapes[name]).astype("f2") for name in sorted(shapes)}
    architecture = {"kind": "compact", "widths": [8, 12], "blocks": [1, 1]}
    header = {"format": 1, "task": task, "architecture": architecture, "training": {"steps": 7}}
    safetensors.numpy.save_file(tensors, path, {"frl": json.dumps(header)})


def measure(task):
    write_format_1(task, "old")
    model = Denoiser(task, weights="old", device="cpu", precision="fp32")
    assert model.training == {"steps": 7}
    rng = np.random.RandomState(1)
    target, guide = rng.uniform(0.2, 0.9, (40, 50, model.task.channels)), rng.rand(40, 50, 3)
    result = model(target, guide, sigma=model.task.sigma_option(40))
    return result[[0, 7, 20, 39], [0, 30, 11, 49], -1].tolist()


@pytest.mark.parametrize("task", RESULTS)
def test_it_gives_the_same_pixels(task):
    assert measure(task) == pytest.approx(RESULTS[task], abs=1e-4)


@pytest.mark.parametrize(
    ("task", "curve"),
    [("flash", [-3.23747, -0.00351, -0.0028]), ("depth", [-0.72722, -0.01229, -0.01328])],
)
def test_its_gauge_reads_the_same_noise(task, curve):
    write_format_1(task, "old")
    model = Denoiser(task, weights="old", device="cpu")
    target = np.random.RandomState(1).normal(0.5, 0.05, (100, 120, model.task.channels))
    assert model.run(target, None).profile[:3] == pytest.approx(curve, abs=1e-4)


def test_it_runs_without_int8_whose_ranges_it_lacks():
    write_format_1("flash", "old")
    assert "int8" not in Denoiser("flash", weights="old", device="cpu").engine.precision
