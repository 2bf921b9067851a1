import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from frl_cli import Denoiser
from frl_cli.errors import DeviceError
from frl_cli.inference.tiles import plan_tiles
from frl_cli.networks.model import Model, preset
from frl_cli.options import Compute, ModelName
from frl_cli.tasks import TASKS
from tests.helpers import depth_pair, noisy, photo_pair, psnr, rms, scene

sides = st.integers(1, 330)


@given(st.integers(1, 3000), st.integers(1, 3000), st.integers(32, 1200))
def test_tiles_cover_each_pixel_once(denoiser, rows, columns, side):
    network = denoiser("depth").engine.network
    count = np.zeros((rows, columns), np.uint8)
    for tile in plan_tiles((rows, columns), (side, side), network):
        count[tile[0].keep, tile[1].keep] += 1
        assert all(len(span.read) % network.multiple == network.margin for span in tile)
    assert (count == 1).all()


@given(st.sampled_from(["flash", "depth"]), sides, sides, st.integers(64, 200))
def test_tiled_equals_whole_at_any_size(denoiser, task, rows, columns, tile):
    view = scene(0, 330, 330)
    clean = view.ambient if task == "flash" else view.depth / 6
    target, guide = noisy(clean, 0.1)[:rows, :columns], view.flash[:rows, :columns]
    whole = denoiser(task, precision="fp32", tile="off")(target, guide)
    tiled = Denoiser(task, device="cpu", precision="fp32", tile=tile)(target, guide)
    assert abs(tiled - whole).max() < 0.01 / 255


@pytest.mark.parametrize("name", list(ModelName))
@pytest.mark.parametrize("task", ["flash", "depth"])
def test_halo_covers_the_receptive_field(task, name):
    """Pixels beyond the halo have no influence at all, by the gradient."""
    torch.manual_seed(0)
    network = Model(TASKS[task], preset(name, TASKS[task])).network.eval()
    start = -(-(network.halo + 16) // network.multiple) * network.multiple
    shape = 16 + network.margin, 2 * start + network.multiple + network.margin
    target = torch.rand(1, TASKS[task].channels, *shape, requires_grad=True)
    output = _differentiable(network, target)
    output[..., start + network.margin : start + network.margin + network.multiple].sum().backward()
    reached = target.grad.abs().sum((0, 1, 2)).nonzero()[:, 0] - network.margin
    assert start - network.halo - network.margin <= reached.min() <= start - network.halo / 2
    assert reached.max() < start + network.multiple + network.halo


def _differentiable(network, target):
    # The network works in place on what needs no gradient in training; keep copies of it.
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda saved: saved):
        noise = torch.tensor([[-1.0] + [0.0] * 9])
        guide = torch.rand(1, 3, *target.shape[2:])
        return network(target, guide, torch.ones_like(guide[:, :1]), noise, torch.float32)


def test_reduced_precision_costs_almost_nothing(denoiser):
    clean, target, guide = photo_pair()
    full, half = (denoiser("flash", precision=p)(target / 255, guide) for p in ("fp32", "bf16"))
    assert psnr(full, clean) - psnr(half, clean) < 0.02


@pytest.mark.parametrize(("model", "precision"), [("fast", "bf16"), ("best", "auto")])
def test_reduced_precision_leaves_no_steps_in_depth(denoiser, model, precision):
    ramp = np.linspace(20_000, 60_000, 256) * np.ones((128, 1))
    target = np.rint(noisy(ramp, 20)).astype(np.uint16)
    result = denoiser("depth", model=model, precision=precision)(target, None)
    assert rms(result - ramp) < 7  # Steps of bfloat16 would be 128 or 256 here.


def test_reduced_precision_leaves_no_banding_in_16_bits(denoiser):
    ramp = np.linspace(40_000, 42_000, 256)[:, None] * np.ones((64, 1, 3))
    result = denoiser("flash", precision="bf16")(np.rint(noisy(ramp, 100)).astype(np.uint16), None)
    assert rms(result - ramp) < 45
    assert len(np.unique(result)) > 1500


def rigged(trouble):
    """A denoiser whose network first passes each call to `trouble`."""
    task = TASKS["depth"]
    torch.manual_seed(0)
    model = Denoiser.from_model(Model(task, preset(ModelName.FAST, task)), Compute("cpu", "fp32"))
    expected = model(*depth_pair()[1:])
    model.engine.network.register_forward_hook(lambda _, arguments, out: trouble(arguments, out))
    return model, expected


def test_tiles_shrink_when_memory_runs_out():
    sizes = []

    def trouble(arguments, output):
        sizes.append(output.shape[3])
        if output.shape[3] > 250:
            raise torch.OutOfMemoryError

    model, expected = rigged(trouble)
    model.engine.network.halo = 32  # Small enough for tiles to shrink on this image.
    assert rms(model(*depth_pair()[1:]) - expected.astype(float)) < 0.5
    assert sizes[0] > 250 > sizes[-1]


def test_no_memory_at_all_is_one_error():
    def trouble(arguments, output):
        raise torch.OutOfMemoryError

    with pytest.raises(DeviceError, match="too little free memory"):
        rigged(trouble)[0](*depth_pair()[1:])


def test_nan_in_half_precision_is_redone_in_float32(monkeypatch):
    # Layers that were fused for float32 refuse bfloat16 on most processors.
    monkeypatch.setattr("frl_cli.inference.engine.fuse", lambda *_: False)
    model, expected = rigged(
        lambda arguments, out: out * (1 if arguments[4] == torch.float32 else np.nan)
    )
    model.engine.dtype = torch.bfloat16
    np.testing.assert_array_equal(model(*depth_pair()[1:]), expected)


def test_a_named_device_never_falls_back():
    with pytest.raises(DeviceError, match="cuda:99 is not available"):
        Denoiser("flash", device="cuda:99")


def test_the_callers_threads_and_seed_are_left_alone():
    torch.manual_seed(1)
    before = torch.get_num_threads(), torch.get_rng_state()
    Denoiser("flash", threads=1, tile=128)(*photo_pair()[1:])
    assert torch.get_num_threads() == before[0]
    assert torch.equal(torch.get_rng_state(), before[1])
