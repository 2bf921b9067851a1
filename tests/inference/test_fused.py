import pytest
import torch

from frl_cli.inference.device import has_onednn
from frl_cli.inference.fused import FusedBlock, QuantisedBlock
from frl_cli.networks.unet import Block
from tests.helpers import depth_pair, photo_pair, psnr

CPU = torch.device("cpu")


def cases(dtype):
    if not has_onednn(CPU, dtype):
        pytest.skip(f"needs an x86 processor with {dtype}")
    torch.manual_seed(0)
    block = Block(48).requires_grad_(False)
    x = torch.randn(1, 48, 19, 23).to(dtype).contiguous(memory_format=torch.channels_last)
    block.ranges[:] = torch.stack([x.abs(), block.first(x)]).amax((1, 3, 4))
    return block, x, block(x.float())


@pytest.mark.parametrize(("dtype", "step"), [(torch.bfloat16, 8e-3), (torch.float32, 1e-5)])
def test_a_fused_block_equals_its_definition(dtype, step):
    block, x, expected = cases(dtype)
    fused, close = FusedBlock(block), {"atol": step / 4, "rtol": step}
    torch.testing.assert_close(fused(x).float(), expected, **close)
    torch.testing.assert_close(fused.inner(x).float(), expected[:, :, 2:-2], **close)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_a_quantised_block_is_within_a_few_percent_of_what_its_definition_adds(dtype):
    block, x, expected = cases(dtype)
    quantised, before = QuantisedBlock(block), x.clone()
    assert (quantised(x) - expected).std() < 0.04 * (expected - x).std()
    assert torch.equal(quantised.inner(x), quantised(x)[:, :, 2:-2])
    assert torch.equal(x, before)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_weights_times_the_largest_values_are_summed_without_overflow(sign):
    block, x, _ = cases(torch.float32)
    block.first.weight.fill_(1 / 432)
    block.first.bias.zero_()
    block.second.weight.fill_(sign / 432)
    block.ranges.fill_(1)
    ones = torch.ones_like(x)
    torch.testing.assert_close(QuantisedBlock(block)(ones), block(ones), atol=0.01, rtol=0)


def test_values_beyond_the_ranges_saturate_and_do_not_wrap():
    block, x, _ = cases(torch.float32)
    quantised, wide = QuantisedBlock(block), x * 3
    bounds = 1.01 * block.ranges[0, :, None, None]
    limited = wide.clamp(-bounds, bounds)
    torch.testing.assert_close(quantised(wide) - wide, quantised(limited) - limited)


@pytest.mark.parametrize(
    ("task", "model"), [("rgbnir", "fast"), ("flash", "fast"), ("depth", "fast"), ("depth", "best")]
)
def test_auto_is_int8_and_costs_almost_nothing(denoiser, task, model):
    pair, peak = (depth_pair, 1.0) if task == "depth" else (photo_pair, 255)
    clean, target, guide = pair()
    full, half, auto = (denoiser(task, model=model, precision=p) for p in ("fp32", "bf16", "auto"))
    assert auto.engine.precision.endswith("+int8") == has_onednn(CPU, torch.float32)
    assert half.engine.precision == "bfloat16"
    exact, rounded = (psnr(each(target / peak, guide), clean) for each in (full, auto))
    assert exact - rounded < 0.03
