import io

import numpy as np
import pytest
import torch
from PIL import Image

from frl_cli.synthetic.camera import camera_noise, smooth_scene
from frl_cli.synthetic.corrupt import corrupt
from frl_cli.synthetic.depth_sensor import (
    add_swell,
    add_weak_returns,
    enlarged_noise,
    matching_noise,
    sensor_noise,
)
from frl_cli.synthetic.dice import Dice
from frl_cli.synthetic.filters import zoom
from frl_cli.synthetic.jpeg import compress
from frl_cli.synthetic.scenes import generate_scene
from tests.helpers import as_bytes, rms, scene


def test_scenes_are_seeded():
    first, again, other = (generate_scene(seed, 40, 60) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.flash, again.flash)
    assert not np.array_equal(first.depth, other.depth)
    assert first.depth.shape == (40, 60, 1)
    assert first.depth.min() > 0


@pytest.mark.parametrize("kind", ["white", "camera", "sensor"])
def test_noise_is_seeded_and_near_its_level(kind):
    clean = np.linspace(0.4, 0.6, 128, dtype=np.float32)[:, None] * np.ones(
        (96, 1, 1 if kind == "sensor" else 3), np.float32
    )
    draws = [corrupt(clean, kind, 8, seed) for seed in range(12)]
    np.testing.assert_array_equal(draws[0], corrupt(clean, kind, 8, 0))
    assert np.median([rms(draw - clean) for draw in draws]) * 255 == pytest.approx(8, rel=0.2)


def test_camera_noise_is_correlated():
    clean = np.full((96, 96, 3), 0.5, np.float32)
    noise = np.stack([corrupt(clean, "camera", 8, seed) - clean for seed in range(8)])
    assert np.corrcoef(noise[:, 1:].ravel(), noise[:, :-1].ravel())[0, 1] > 0.3


def test_adaptive_cameras_leave_more_noise_on_texture():
    clean = torch.full((16, 3, 64, 64), 0.5)
    clean[..., 32:] += 0.15 * Dice.seeded(1, 16).normal(1, 64, 32).sign()

    def textured_over_flat(adaptive):
        dice = Dice.seeded(0, 16)
        noise = camera_noise(clean, torch.tensor(0.02), dice, dice.chance(1), adaptive) - clean
        return noise[..., 40:].std() / noise[..., :24].std()

    assert textured_over_flat(False) == pytest.approx(1, abs=0.1)
    assert textured_over_flat(True) > 1.3


def test_only_plain_biased_cameras_darken_noisy_shadows():
    clean = torch.full((64, 3, 64, 64), 0.15)

    def bias(**camera):
        dice = Dice.seeded(0, 64)
        noisy = camera_noise(clean, torch.tensor(0.03), dice, dice.chance(0), **camera)
        return float((noisy - clean).mean()) * 255

    assert bias() < -0.3
    assert bias(adaptive=True) == pytest.approx(0, abs=0.1)
    assert bias(biased=0) == pytest.approx(0, abs=0.1)


def test_a_smoothed_scene_loses_faint_texture_and_keeps_edges():
    dice = Dice.seeded(0, 16)
    clean = 0.3 + 0.003 * dice.normal(3, 48, 64)
    clean[..., 32:] += 0.4
    smooth = smooth_scene(clean, torch.tensor(0.02), dice)
    assert smooth[..., :16].std() < 0.4 * clean[..., :16].std()
    assert (smooth[..., 32] - smooth[..., 31]).mean() > 0.37


def test_matching_noise_is_smooth_and_of_its_level():
    flat, sigma = torch.full((32, 1, 96, 96), 0.5), torch.full((32, 1, 1, 1), 0.01)
    noise = matching_noise(flat, sigma, Dice.seeded(0, 32)) - flat
    assert noise.std() == pytest.approx(0.01, rel=0.1)
    assert noise.diff().std() < 0.4 * noise.std()


def test_sensor_noise_grows_with_distance():
    clean = np.linspace(0, 1, 200, dtype=np.float32)[:, None, None].repeat(64, 1)
    noise = np.stack([corrupt(clean, "sensor", 1, seed) - clean for seed in range(8)])
    assert rms(noise[:, -40:]) > 2 * rms(noise[:, :40])


def test_swell_is_smooth_and_weak_returns_are_patchy():
    flat, sigma, dice = torch.full((8, 1, 256, 256), 0.5), torch.tensor(0.01), Dice.seeded(0, 8)
    swell = add_swell(flat, sigma, dice) - flat
    assert swell.std() == pytest.approx(0.01, rel=0.1)
    assert swell.diff().std() < 0.4 * swell.std()
    weak = (add_weak_returns(flat, sigma, dice) - flat).abs()
    assert weak.median() < 0.005 < 0.02 < weak.flatten().quantile(0.97)


def test_zoom_repeats_pixels_or_skips_them():
    images = torch.arange(54.0).view(1, 1, 6, 9).expand(2, -1, -1, -1)
    larger, smaller = zoom(images, torch.tensor([3, 1 / 3]).view(2, 1, 1, 1), "nearest")[:, 0]
    assert torch.equal(larger, torch.kron(images[0, 0, :2, :3].contiguous(), torch.ones(3, 3)))
    assert torch.equal(smaller[:2, :3], images[0, 0, 1::3, 1::3])


def test_enlarged_noise_is_coarser_than_a_sensors_own():
    flat, sigma = torch.full((32, 1, 96, 96), 0.5), torch.full((32, 1, 1, 1), 0.01)
    own, enlarged = (add(flat, sigma, Dice.seeded(0, 32)) for add in (sensor_noise, enlarged_noise))
    assert enlarged.std() == pytest.approx(own.std(), rel=0.25)
    assert enlarged.diff().std() < 0.65 * own.diff().std()


def test_jpeg_losses_are_libjpegs():
    pixels, file = as_bytes(scene().ambient), io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=70, subsampling=0)
    real = np.asarray(Image.open(file)) / 255
    image = torch.from_numpy(pixels).permute(2, 0, 1)[None].contiguous() / 255
    ours = compress(image, torch.full((1, 1, 1, 1), 70.0), torch.tensor(False), 0)[0].permute(
        1, 2, 0
    )
    assert rms(ours.clamp(0, 1).numpy() - real) < 0.3 * rms(pixels / 255 - real)
