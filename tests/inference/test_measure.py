import math

import numpy as np
import pytest
import torch

from frl_cli.imaging.values import Scale
from frl_cli.inference.measure import measure_noise
from frl_cli.networks.gauge import Reading


def naive_gauge(patches, valid, clipped):
    """Takes all of a patch's variation for noise, as a gauge does where texture resembles it."""
    mean = torch.zeros(len(patches), 7)
    mean[:, 0] = patches.std((1, 2, 3)).log()
    return Reading(mean, torch.full_like(mean, math.log(0.2)))


def test_one_smooth_object_shows_that_the_rest_of_a_photo_is_texture():
    spread = np.full((320, 320, 1), 0.06)
    spread[90:240, 90:240] = 0.006
    image = 0.5 + spread * np.random.default_rng(0).normal(size=(320, 320, 3))
    _, level = measure_noise(naive_gauge, image, None, Scale(0, 1), 3)
    assert level < 0.03


def test_even_noise_is_not_underestimated():
    image = np.random.default_rng(0).normal(0.5, 0.06, (320, 320, 3))
    _, level = measure_noise(naive_gauge, image, None, Scale(0, 1), 3)
    assert level == pytest.approx(0.06, rel=0.01)
