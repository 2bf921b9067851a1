"""CUDA against the CPU."""

import numpy as np
import pytest
import torch

from frl_cli import Denoiser
from tests.helpers import depth_pair, needs_cuda, photo_pair, rms

pytestmark = needs_cuda


def pair(task, *size):
    _, target, guide = (depth_pair if task == "depth" else photo_pair)(0, *size)
    return target.astype(np.float32) / 255, guide


@pytest.mark.parametrize("model", ["fast", "best", "paper"])
@pytest.mark.parametrize("task", ["flash", "depth"])
def test_every_precision_agrees_with_the_cpu(denoiser, task, model):
    target, guide = pair(task, 131, 157)
    expected = denoiser(task, model=model, precision="fp32")(target, guide)
    for precision, share in (("fp32", 0.001), ("auto", 0.02), ("bf16", 0.1)):
        result = Denoiser(task, model=model, device="cuda", precision=precision)(target, guide)
        assert rms(result - expected) < share * rms(target - expected), precision


@pytest.mark.parametrize("task", ["flash", "depth"])
def test_tiles_on_two_streams_equal_the_whole(task):
    target, guide = pair(task, 700, 900)
    whole, tiled = (
        Denoiser(task, device="cuda", precision="fp32", tile=tile)(target, guide)
        for tile in ("off", 256)
    )
    assert rms(tiled - whole) < 0.001 * rms(target - whole)


def test_tiles_shrink_when_memory_runs_out():
    target, guide = (np.tile(image, (8, 8, 1)) for image in pair("flash", 256, 256))
    model = Denoiser("flash", device="cuda")
    torch.cuda.reset_peak_memory_stats()
    expected = model(target, guide)
    needed = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
    torch.cuda.empty_cache()
    limit = torch.cuda.memory_reserved() + needed / 2  # cuBLAS never frees its workspaces.
    torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])
    try:
        assert rms(model(target, guide) - expected) < 0.02 * rms(target - expected)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
