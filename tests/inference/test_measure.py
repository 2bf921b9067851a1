import math

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from frl_cli.imaging.values import Scale
from frl_cli.inference.measure import measure_noise
from frl_cli.networks.gauge import Reading
from frl_cli.tasks import TASKS
from frl_cli.weights.checkpoint import load_checkpoint


def naive_gauge(patches, valid, clipped):
    """Takes all of a patch's variation for noise, as a gauge does where texture resembles it."""
    mean = torch.zeros(*valid.shape, 7)
    mean[..., 0] = patches.std((2, 3, 4)).log()
    return Reading(mean, torch.full_like(mean, math.log(0.2)))


def test_even_noise_is_not_underestimated():
    image = np.random.default_rng(0).normal(0.5, 0.06, (320, 320, 3))
    _, level = measure_noise(naive_gauge, image, None, Scale(0, 1), TASKS["flash"])
    assert level == pytest.approx(0.06, rel=0.01)


def test_noise_that_a_camera_smoothed_in_places_is_not_underestimated():
    spread = np.full((320, 320, 1), 0.02)
    spread[:, :80] = 0.01
    image = 0.5 + spread * np.random.default_rng(0).normal(size=(320, 320, 3))
    _, level = measure_noise(naive_gauge, image, None, Scale(0, 1), TASKS["flash"])
    assert level == pytest.approx(0.02, rel=0.08)


def test_a_patch_is_read_in_the_light_of_the_others_whatever_their_order(denoiser):
    gauge = load_checkpoint(denoiser("flash").weights).model.gauge.requires_grad_(False)
    grain = torch.randn(20, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    grass = 0.5 + 0.1 * F.avg_pool2d(grain.mean(1, keepdim=True), 3, 1, 1).expand_as(grain)
    sky = torch.cat([grass[:10], 0.5 + 0.001 * grain[10:]])

    def read(patches):
        return gauge(patches[None], torch.ones(1, 20), torch.ones(1, 1)).mean[0, :, 0]

    assert read(sky)[:10].mean() < read(grass)[:10].mean() - math.log(2)
    torch.testing.assert_close(read(sky.flip(0)).flip(0), read(sky), atol=1e-4, rtol=0)
