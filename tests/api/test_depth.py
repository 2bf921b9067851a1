import numpy as np
import pytest
from scipy import ndimage

from frl_cli import FrlError
from frl_cli.imaging.values import keep_valid, limit_moves
from frl_cli.synthetic.corrupt import corrupt
from tests.helpers import as_bytes, depth_pair, noisy, rms, scene


@pytest.fixture
def depth(denoiser):
    return denoiser("depth", precision="fp32")


def test_unit_and_type_are_kept(depth):
    clean, target, guide = depth_pair()
    result = depth.run(target, guide)
    assert result.image.dtype == np.uint16
    assert result.sigma == pytest.approx(12, rel=0.15)
    assert rms(result.image - clean) < 4.5
    assert abs((result.image - clean).mean()) < 0.5


@pytest.mark.parametrize("unit", [1e-3, 1e-6, 50.0])
@pytest.mark.parametrize("sigma", [None, 12])
def test_the_result_does_not_depend_on_the_unit(depth, unit, sigma):
    _, target, guide = depth_pair()
    target = target.astype(np.float32)
    scaled = depth(target * np.float32(unit), guide, sigma=sigma and sigma * unit)
    assert abs(scaled / unit - depth(target, guide, sigma=sigma)).max() < 0.1


@pytest.mark.parametrize(
    ("dtype", "hole"),
    [
        (np.uint16, 65535),
        (np.float32, np.nan),
        (np.float32, np.inf),
        (np.float32, 1e10),
        (np.float32, -3.4e38),
        (np.int16, -1),
    ],
)
def test_holes_stay_and_pull_on_no_neighbour(depth, dtype, hole):
    clean, target, guide = depth_pair()
    holes = np.random.default_rng(0).random(target.shape) < 0.02
    holes[40:80, 60:120] = True
    zeros, marked = (np.where(holes, value, target.astype(dtype)) for value in (0, hole))
    results = depth(zeros, guide), depth(marked, guide)
    np.testing.assert_array_equal(results[0] == 0, holes)
    np.testing.assert_array_equal(results[1][holes], marked[holes])
    np.testing.assert_array_equal(results[0][~holes], results[1][~holes])
    rim = ~holes[38:82, 58:122]
    assert rms((results[0] - clean)[38:82, 58:122][rim]) < 8


def test_no_valid_pixel_becomes_a_hole():
    before = np.array([[[3], [65530], [100]]], np.uint16)
    after = keep_valid(np.array([[[-2.0], [65540.0], [98.6]]], np.float32), before)
    assert after.ravel().tolist() == [3, 65530, 99]


def test_moves_are_limited_by_distance_or_else_by_noise():
    before = np.array([10_000, 10_000, 10_000, 500], np.uint16)
    moved = np.array([10_100, 11_000, 9000, 0], np.float32)
    assert limit_moves(moved, before, 5).tolist() == pytest.approx([10_100, 10_350, 9650, 440])


def test_a_very_noisy_patch_is_smoothed_and_nothing_in_it_flies(depth):
    clean, _, guide = depth_pair()
    target, patch = noisy(clean, 5), np.s_[60:120, 80:160]
    target[patch] = clean[patch] * noisy(np.ones((60, 80)), 0.02)
    result = depth(target, guide)
    assert rms((result - clean)[patch]) < 0.6 * rms((target - clean)[patch])
    assert (abs(result / target - 1)[patch] > 0.04).mean() < 0.01


def test_a_frame_of_holes_comes_back(depth):
    assert not depth(np.zeros((70, 70), np.uint16), as_bytes(scene().ambient[:70, :70])).any()


@pytest.mark.parametrize("sigma", [0.15, 1, 4])
def test_sensor_noise_falls_and_steps_stay(depth, sigma):
    left = []
    for seed in range(4):
        clean = scene(seed).depth
        target = (
            corrupt((clean - clean.min()) / np.ptp(clean), "sensor", sigma, seed) * np.ptp(clean)
            + clean.min()
        )
        result = depth(target, scene(seed).ambient)
        left.append(abs(result - clean).mean() / abs(target - clean).mean())
        assert (abs(result - clean) > 0.04 * clean).mean() <= max(
            1e-4, (abs(target - clean) > 0.04 * clean).mean()
        )
    assert np.median(left) < 0.45


def test_a_far_background_does_not_blur_the_foreground(depth):
    clean, target, guide = depth_pair()
    target = target.astype(np.float32)
    target[:60] = noisy(np.full((60, 256), 2e6), 2e4)
    assert rms((depth(target, guide) - clean)[64:]) < 8


@pytest.mark.parametrize(("width", "distance"), [(40, 0.7), (90, 1.2), (150, 1.0)])
def test_leaves_are_not_taken_for_the_noise_of_the_rest(depth, width, distance):
    clean, target, guide = depth_pair()
    leaves = np.random.default_rng(0).uniform(0.85, 1.15, (len(clean), width))
    cluttered = target.copy()
    cluttered[:, :width] = leaves * distance * np.median(clean)
    errors = [rms((depth(each, guide) - clean)[:, width + 8 :]) for each in (target, cluttered)]
    assert errors[1] < 1.25 * errors[0]


def test_noise_that_grows_with_the_square_of_distance_is_removed(depth):
    y, x = np.indices((192, 256))
    clean = (1000 + y) * np.where(x < 160, 1, 6)
    noise = noisy(np.zeros(clean.shape), 1.5) * (clean / 1000) ** 2
    error = depth(clean + noise, None) - clean
    for part in (np.s_[:, :150], np.s_[:, 170:]):
        assert rms(error[part]) < 0.15 * rms(noise[part])


def test_a_smoothly_filled_part_does_not_hide_the_noise_of_the_rest(depth):
    clean, target, guide = depth_pair()
    filled = target.astype(np.float32)
    filled[:, :80] = np.median(clean) + np.indices((len(clean), 80)).sum(0) * 0.7
    errors = [rms((depth(each, guide) - clean)[:, 88:]) for each in (target, filled)]
    assert errors[1] < 1.25 * errors[0]


def test_noise_free_depth_stays(depth):
    clean, _, guide = depth_pair()
    assert np.percentile(abs(depth(clean, guide) - clean), 99) < 1.5


def test_long_waves_all_over_a_frame_are_noise(depth):
    clean, _, guide = depth_pair()
    waves = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=clean.shape), 5)
    waves *= 0.003 * clean / waves.std()
    assert rms(depth(clean + waves, guide) - clean) < 0.6 * rms(waves)


def test_rolling_terrain_is_not_noise(depth):
    grain = np.random.default_rng(0).normal(size=(6, 192, 256))
    terrain = sum(ndimage.gaussian_filter(grain[n], 2**n) * 6**n for n in range(6))
    clean = 2000 + 500 * terrain / np.ptp(terrain)
    assert rms(depth(noisy(clean, 0.5), None) - clean) < 0.5


def test_outliers_are_removed(depth):
    clean, target, guide = depth_pair()
    target = target.copy()
    target[5::24, 7::24] += 1500
    assert np.median(abs(depth(target, guide) - clean)[5::24, 7::24]) < 6


def test_a_poster_leaves_no_relief(depth):
    y, x = np.indices((192, 256))
    wall, dark = 2000 + 0.8 * x, (x // 16 + y // 16) % 2 == 0
    error = depth(noisy(wall, 5), np.where(dark, 30, 220).astype(np.uint8), align="off") - wall
    assert abs(error[dark].mean() - error[~dark].mean()) < 0.25
    assert rms(error) < 1.2


def test_a_colour_picture_is_refused(depth):
    with pytest.raises(FrlError, match="colour picture"):
        depth(as_bytes(scene().ambient), None)
