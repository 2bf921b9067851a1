import numpy as np
import pytest
import torch
from scipy import ndimage

from frl_cli.inference.align import align_guide
from frl_cli.inference.align.motion import Estimate
from tests.helpers import as_bytes, noisy, psnr, rms, scene

SIZE = 360, 480


def displaced(guide, x=0.0, y=0.0, degrees=0.0, scale=1.0, wave=0.0):
    """Move the content of `guide` right, down, clockwise and outwards."""
    rows, columns = np.indices(SIZE, float)
    centre = complex(SIZE[1] - 1, SIZE[0] - 1) / 2
    turn = scale * np.exp(1j * np.radians(degrees))
    source = (
        (columns + 1j * rows - centre - complex(x, y)) / turn + centre + wave * np.sin(rows / 40)
    )
    planes = np.moveaxis(guide, 2, 0)
    return as_bytes(
        np.dstack(
            [ndimage.map_coordinates(p, [source.imag, source.real], mode="nearest") for p in planes]
        )
    )


@pytest.mark.parametrize("motion", [(7.2, -5.4, 0.6, 1.01), (-24, 18, -3, 0.98), (1.5, 0, 0, 1)])
@pytest.mark.parametrize("view", ["flash", "nir"])
def test_motion_is_found_and_undone(view, motion):
    views = scene(1, *SIZE)
    guide = views.view(view)
    warped, found = align_guide(noisy(views.ambient, 0.15), displaced(guide, *motion), "auto")
    assert found.status == "warped"
    assert (found.shift_x, found.shift_y) == pytest.approx(motion[:2], abs=0.4)
    assert found.degrees == pytest.approx(motion[2], abs=0.12)
    assert found.scale == pytest.approx(motion[3], abs=0.002)
    assert psnr(warped[50:-50, 50:-50], guide[50:-50, 50:-50], 255) > 31


@pytest.mark.parametrize("wave", [1.5, 4])
def test_local_offsets_are_followed(wave):
    views = scene(1, *SIZE)
    guide = displaced(views.flash, wave=wave)
    warped, found = align_guide(noisy(views.ambient, 0.05), guide, "auto")
    assert found.local
    assert rms(warped / 255 - views.flash) < 0.6 * rms(guide / 255 - views.flash)


@pytest.mark.parametrize("seed", range(4))
def test_a_registered_guide_is_not_touched(seed):
    views = scene(seed, *SIZE)
    guide = as_bytes(views.ambient)
    result, found = align_guide(noisy(views.ambient, 0.1), guide, "auto")
    assert found.status == "unchanged"
    assert result is guide


@pytest.mark.parametrize(
    "other", [scene(2, *SIZE).flash, np.full((*SIZE, 1), 0.5)], ids=["wrong", "blank"]
)
def test_a_guide_that_matches_nowhere_is_dropped(other):
    result, found = align_guide(noisy(scene(1, *SIZE).ambient, 0.1), as_bytes(other), "auto")
    assert (result, found.status) == (None, "no-match")


def test_off_leaves_the_guide():
    guide = displaced(scene(1, *SIZE).flash, 9)
    result, found = align_guide(scene(1, *SIZE).ambient, guide, "off")
    assert found.status == "off"
    assert result is guide


def noisy_depth(views, sigma):
    depth = np.atleast_3d(views.depth)
    return noisy((depth - depth.min()) / np.ptp(depth), sigma)


@pytest.mark.parametrize("motion", [(7.2, -5.4, 0.6, 1.01), (2, 0, 0, 1)])
def test_a_guide_is_laid_on_the_steps_of_noisy_depth(motion):
    errors = []
    for seed in range(6):
        views = scene(seed, *SIZE)
        guide = displaced(views.ambient, *motion)
        _, found = align_guide(noisy_depth(views, 0.1), guide, "auto", coarse=True)
        errors.append(np.hypot(found.shift_x - motion[0], found.shift_y - motion[1]))
    assert np.mean(errors) < 0.3


@pytest.mark.parametrize("seed", range(6))
def test_a_registered_guide_is_not_moved_by_noise_in_depth(seed):
    views = scene(seed, *SIZE)
    _, found = align_guide(noisy_depth(views, 0.2), as_bytes(views.ambient), "auto", coarse=True)
    assert found.status == "unchanged"


@pytest.mark.parametrize("shift", [1.5, 3.0, 12.0])
def test_a_false_first_match_does_not_move_a_depth_guide(monkeypatch, shift):
    false = Estimate(torch.tensor([shift, 0, 0, 0]), evidence=10, gain=3)
    monkeypatch.setattr("frl_cli.inference.align.estimate_motion", lambda *_, **__: false)
    views = scene(1, *SIZE)
    guide = as_bytes(views.ambient)
    result, found = align_guide(noisy_depth(views, 0.1), guide, "auto", coarse=True)
    assert found.status == "unchanged"
    assert result is guide
