import copy
import pickle

import numpy as np
import pytest
import torch
from PIL import Image

from frl_cli import Denoiser, FrlError, Settings
from frl_cli.options import Compute
from frl_cli.synthetic.corrupt import corrupt
from tests.helpers import as_bytes, noisy, photo_pair, psnr, scene, untrained


@pytest.fixture
def flash(denoiser):
    return denoiser("flash")


@pytest.mark.parametrize(("task", "view"), [("flash", "flash"), ("rgbnir", "nir")])
def test_a_guide_helps_and_a_wrong_one_does_no_harm(denoiser, task, view):
    clean, target = scene().ambient, noisy(scene().ambient, 40 / 255)
    guides = scene().view(view), None, scene(1).view(view)
    right, none, wrong = (psnr(denoiser(task)(target, guide), clean) for guide in guides)
    assert none > psnr(target, clean) + 10
    assert right > none + 0.8
    assert wrong > none - 0.15


@pytest.mark.parametrize("sigma", [3, 15, 50])
def test_white_noise_is_measured(flash, sigma):
    target = as_bytes(noisy(scene().ambient, sigma / 255))
    assert flash.run(target, None).sigma == pytest.approx(sigma, rel=0.1)


def test_camera_noise_is_removed(flash):
    pairs = [
        (view, corrupt(view.ambient, "camera", 10, seed))
        for seed in range(4)
        for view in [scene(seed)]
    ]
    gains = [psnr(flash(t, view.flash), view.ambient) - psnr(t, view.ambient) for view, t in pairs]
    assert np.mean(gains) > 6


@pytest.mark.parametrize("kind", ["white", "camera"])
@pytest.mark.parametrize("part", ["clean", "black"])
def test_a_part_without_noise_does_not_hide_the_noise_of_the_rest(flash, kind, part):
    clean = scene().ambient
    target = as_bytes(corrupt(clean, kind, 10, 0))
    target[:, :96] = as_bytes(clean[:, :96]) * (part == "clean")
    results = flash(target[:, 96:], None)[:, 8:], flash(target, None)[:, 104:]
    alone, beside = (psnr(result, clean[:, 104:], 255) for result in results)
    assert beside > alone - 0.2


def test_base_and_residual_share_the_work(flash):
    clean, target, guide = photo_pair()
    base, result = flash.base(target, guide), flash(target, guide)
    assert psnr(target, clean, 255) + 2 < psnr(base, clean, 255) < psnr(result, clean, 255) - 2


def test_the_papers_base_is_its_kernel_on_the_transform():
    model = copy.deepcopy(untrained("flash", "paper"))
    model.network.reconstruction.weight.data *= 0.5
    target = photo_pair()[0][:40, :40]
    base = Denoiser.from_model(model, Compute("cpu")).base(target, None, sigma=9)
    np.testing.assert_allclose(base, target / 2, atol=1e-5)


def test_a_clean_photo_stays(flash):
    clean = as_bytes(scene().ambient)
    assert psnr(flash(clean, scene().flash), clean / 255, 255) > 42


@pytest.mark.parametrize(
    ("peak", "offset", "dtype"),
    [
        (65535, 0, np.uint16),
        (4095, 0, np.uint16),
        (1023, 0, np.uint16),
        (0.01, 0, np.float32),
        (900, 0, np.float64),
        (2, -1, np.float32),
        (1, 0, np.float16),
    ],
)
def test_any_scale_is_as_good_as_full_range(flash, peak, offset, dtype):
    clean, target, guide = photo_pair()
    result = flash((target / 255 * peak + offset + 0.5 * (dtype == np.uint16)).astype(dtype), guide)
    assert result.dtype == dtype
    assert (
        psnr(result.astype(float) - offset, clean, peak)
        > psnr(flash(target, guide), clean, 255) - 0.4
    )


def test_floats_are_not_clipped(flash):
    clean = scene().ambient.copy()
    clean[20:30, 20:30], clean[60:70, 60:70] = 3.0, -0.5
    result = flash(noisy(clean, 0.03), None)
    assert result[23:27, 23:27].mean() == pytest.approx(3.0, abs=0.03)
    assert result[63:67, 63:67].mean() == pytest.approx(-0.5, abs=0.03)


def test_a_sun_does_not_blur_the_rest(flash):
    clean, target, guide = photo_pair()
    target = target / 255
    target[:30, :30] = 5e4
    assert psnr(flash(target, guide)[40:], clean[40:]) > 32


def test_sigma_is_out_of_255_of_the_types_scale(denoiser):
    flash = denoiser("flash", precision="fp32")  # So that only the output's rounding differs.
    _, target, guide = photo_pair()
    deep = flash(target.astype(np.uint16) * 257, guide, sigma=20)
    assert abs(deep / 257 - flash(target, guide, sigma=20)).max() < 0.51


def test_nan_and_inf_stay_and_do_not_spread(flash):
    clean, target, guide = photo_pair()
    target, guide = target / 255, guide / 255
    target[10, 10], target[50:70, 50:70], guide[90, 90] = np.inf, np.nan, np.nan
    result, known = flash(target, guide), np.isfinite(target)
    np.testing.assert_array_equal(result[~known], target[~known])
    assert psnr(result[known], clean[known]) > 33


def test_strength(flash):
    _, target, guide = photo_pair()
    target = target / 255
    np.testing.assert_array_equal(flash(target, guide, strength=0), target)
    half = (flash(target, guide) + target) / 2
    np.testing.assert_allclose(flash(target, guide, strength=0.5), half, atol=1e-6)


def test_grey_stays_grey(flash):
    clean = scene().ambient.mean(2)
    target = as_bytes(noisy(clean, 0.08))
    result = flash(target, as_bytes(scene().flash.mean(2)))
    assert result.shape == target.shape
    assert psnr(result, clean, 255) > 32
    tripled = flash(np.dstack([target] * 3), as_bytes(scene().flash.mean(2)))
    np.testing.assert_array_equal(tripled, np.dstack([result] * 3))


def test_nir_may_have_one_channel_or_three(denoiser):
    target, nir = photo_pair()[1], as_bytes(scene().nir)
    one, three = (
        denoiser("rgbnir", precision="fp32")(target, guide) for guide in (nir[..., 0], nir)
    )
    assert abs(one.astype(int) - three).max() <= 1


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 5000), (5000, 1), (37, 53), (64, 900)])
@pytest.mark.parametrize("task", ["flash", "depth"])
def test_any_size_works(denoiser, task, shape):
    target = noisy(np.full(shape, 0.5), 0.01)
    result = denoiser(task)(target, as_bytes(target))
    assert result.shape == shape
    assert abs(result - 0.5).max() < 0.06


@pytest.mark.parametrize("value", [0, 128, 255])
def test_a_constant_picture_stays(flash, value):
    target = np.full((80, 80, 3), value, np.uint8)
    np.testing.assert_array_equal(flash(target, target), target)


def test_a_guide_of_another_size_or_depth_is_as_good(flash):
    clean, target, guide = photo_pair()
    large = np.asarray(Image.fromarray(guide).resize((1920, 1440), Image.Resampling.LANCZOS))
    expected = psnr(flash(target, guide), clean, 255)
    assert psnr(flash(target, large), clean, 255) > expected - 0.5
    assert psnr(flash(target, guide.astype(np.uint16) * 16), clean, 255) > expected - 0.15


def test_another_aspect_ratio_needs_fit(flash):
    _, target, guide = photo_pair()
    wide = np.pad(guide, [(0, 0), (40, 40), (0, 0)])
    with pytest.raises(FrlError, match=r"336×192.*256×192.*--fit"):
        flash(target, wide)
    np.testing.assert_array_equal(flash(target, wide, fit="crop"), flash(target, guide))
    assert (
        flash.run(target, guide.repeat(2, 1), Settings(fit="stretch")).alignment.status
        != "no-match"
    )


def test_tensors_give_the_pixels_of_arrays(flash):
    _, target, guide = photo_pair()
    tensors = [torch.from_numpy(image).permute(2, 0, 1) for image in (target, guide)]
    expected = torch.from_numpy(flash(target, guide)).permute(2, 0, 1)
    assert torch.equal(flash(*tensors), expected)
    assert torch.equal(flash(*(torch.stack([t, t]) for t in tensors))[1], expected)


def test_a_denoiser_can_be_sent_to_another_process(denoiser):
    _, target, guide = photo_pair()
    twin = pickle.loads(pickle.dumps(denoiser("flash")))
    np.testing.assert_array_equal(twin(target, guide), denoiser("flash")(target, guide))


def test_inputs_are_not_changed(denoiser):
    target, guide = noisy(scene().depth, 0.01), scene().ambient.copy()
    copies = target.copy(), guide.copy()
    denoiser("depth")(target, guide)
    np.testing.assert_array_equal(np.dstack([target, guide]), np.dstack(copies))


@pytest.mark.parametrize(
    "target", [np.zeros(5), np.zeros((0, 4)), np.zeros((3, 9, 9)), np.zeros((4, 4), bool)]
)
def test_what_is_no_image_is_refused(flash, target):
    with pytest.raises(FrlError, match="the target"):
        flash(target, None)
