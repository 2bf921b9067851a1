import numpy as np
import pytest
import scipy.fft
import torch
from torch.nn import functional as F

from frl_cli.networks.dct import Reconstruction, patch_basis
from frl_cli.networks.model import Model, preset
from frl_cli.networks.profile import Profile, fit_curve, measure_spectrum, tone
from frl_cli.options import ModelName
from frl_cli.tasks import TASKS


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.mark.parametrize(("channels", "size"), [(1, 4), (3, 4), (1, 7)])
def test_transform_is_scipys_dct(channels, size):
    image = torch.rand(1, channels, 12, 14)
    ours = F.conv2d(image, patch_basis(channels, size), stride=2)[0, :, 1, 2]
    theirs = scipy.fft.dctn(image[0, :, 2 : 2 + size, 4 : 4 + size].numpy(), norm="ortho")
    np.testing.assert_allclose(ours, theirs.ravel(), atol=1e-5)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("learned", [0.0, 0.3])
def test_kernel_inverts_the_transform_whatever_it_learns(channels, learned):
    inverse = Reconstruction(channels)
    first = inverse.kernel().detach()
    inverse.change.data.normal_().mul_(learned)
    image = torch.rand(2, channels, 18, 22)
    restored = inverse(F.conv2d(image, patch_basis(channels), stride=2))
    torch.testing.assert_close(restored[..., 2:-2, 2:-2], image[..., 2:-2, 2:-2], atol=1e-5, rtol=0)
    assert torch.equal(inverse.kernel(), first) == (learned == 0)


def test_fast_form_of_the_kernel_is_a_transposed_convolution():
    inverse, terms = Reconstruction(3), torch.randn(1, 48, 5, 7)
    inverse.change.data.normal_()
    expected = F.conv_transpose2d(terms, inverse.kernel(), stride=2)
    torch.testing.assert_close(inverse(terms), expected, atol=1e-4, rtol=0)


def inputs(task, batch=1):
    noise = Profile.white(torch.linspace(0.1, 0.2, batch), torch.zeros(batch)).pack()
    images = [torch.rand(batch, channels, 34, 50) for channels in (task.channels, 3)]
    return [*images, torch.ones(batch, 1, 34, 50), noise]


@pytest.mark.parametrize("name", list(ModelName))
@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_zero_residual_returns_the_input(task, name):
    network = Model(task, preset(name, task)).network.eval()
    for label, weight in network.named_parameters():
        if label.split(".")[0] in ("free", "gate", "gain", "step_gain", "tail"):
            weight.data.fill_(-50 if label == "gate.bias" else 0)
    arguments = inputs(task)
    torch.testing.assert_close(network(*arguments, torch.float32), arguments[0], atol=1e-5, rtol=0)


def test_shortcuts_for_one_image_and_a_grey_guide_change_nothing():
    network = Model(TASKS["flash"], preset(ModelName.FAST, TASKS["flash"])).network
    target, guide, valid, noise = inputs(TASKS["flash"], batch=2)
    noise[:, 3:] = torch.randn(2, 7)
    both = network(target, guide[:, :1].expand_as(guide), valid, noise, torch.float32)
    one = network(target[1:], guide[1:, :1], valid[1:], noise[1:], torch.float32)
    torch.testing.assert_close(one, both[1:], atol=1e-5, rtol=0)


def test_paper_network_has_the_published_size():
    network = Model(TASKS["depth"], preset(ModelName.PAPER, TASKS["depth"])).network
    weights = sum(weight.numel() for weight in network.parameters() if weight.dim() == 4)
    encoder = 49 * 32 + 2 * 9 * 32 * 32
    assert weights == 2 * encoder + 9 * 162 * 64 + 5 * 9 * 64 * 64 + 64 * 49 + 49 * 49


def test_spectrum_of_white_and_of_grey_noise():
    assert measure_spectrum(torch.randn(1, 3, 256, 256)).abs().max() < 0.06
    grey = measure_spectrum(torch.randn(1, 1, 256, 256).expand(-1, 3, -1, -1))
    expected = Profile.white(torch.ones(1), torch.zeros(1), grey=True).spectrum
    torch.testing.assert_close(grey, expected, atol=0.06, rtol=0)


def test_curve_is_recovered():
    value = torch.rand(1, 100)
    curve = fit_curve(value, -3 + 0.5 * tone(value) - 0.2 * tone(value) ** 2, torch.ones(1, 100), 0)
    torch.testing.assert_close(curve, torch.tensor([[-3, 0.5, -0.2]]), atol=1e-4, rtol=0)
