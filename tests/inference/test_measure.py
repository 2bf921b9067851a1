import math

import numpy as np
import pytest
import torch

from frl_cli.imaging.values import Scale
from frl_cli.inference.measure import measure_noise
from frl_cli.networks.gauge import Reading
from frl_cli.tasks import TASKS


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
