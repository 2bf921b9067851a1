import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from frl_cli import Denoiser, Settings
from frl_cli.inference import engine
from frl_cli.inference.tiles import read_window
from frl_cli.options import Compute
from tests.helpers import noisy, scene, untrained


@given(
    st.sampled_from(["flash", "depth"]),
    st.sampled_from(["fast", "best"]),
    st.integers(1, 330),
    st.integers(1, 60),
    st.integers(1, 9000),
    st.sampled_from(["off", 100]),
)
def test_bands_and_tiles_equal_the_whole(task, name, rows, columns, pixels, tile):
    view = scene(0, 330, 330)
    target = noisy(view.ambient if task == "flash" else view.depth / 6, 0.1)[:rows, :columns]
    target[5::37, 3::11] = np.nan
    pair = target, view.flash[:rows, :columns]
    whole, banded = (
        Denoiser.from_model(untrained(task, name), Compute("cpu", "fp32", each))
        for each in ("off", tile)
    )
    expected = whole(*pair, sigma=0.1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engine, "_WHOLE_PIXELS", 0)
        patch.setattr(engine, "_BAND_PIXELS", pixels)
        np.testing.assert_allclose(banded(*pair, sigma=0.1), expected, atol=2e-6)


@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_strips_on_several_threads_equal_one(precision):
    view = scene(0, 330, 330)
    pair = [np.tile(image, (3, 4, 1)) for image in (noisy(view.ambient, 0.1), view.flash)]
    one, two = (
        Denoiser("flash", device="cpu", precision=precision, threads=n)(*pair, sigma=25)
        for n in (1, 2)
    )
    assert abs(one - two).max() < (1e-5 if precision == "fp32" else 2 / 255)
    assert abs(one - two).mean() < 0.02 / 255


@given(st.integers(1, 9), st.integers(-25, 25), st.integers(1, 25))
def test_any_band_of_a_window_is_mirrored_as_the_whole_is(length, start, count):
    image = np.arange(length * 4).reshape(length, 4, 1)
    padded = np.pad(image, [(50, 50), (3, 5), (0, 0)], "reflect")
    band = read_window(image, range(start, start + count), range(-3, 9))
    np.testing.assert_array_equal(band, padded[50 + start : 50 + start + count])


def test_views_are_averaged():
    target = noisy(scene(0).ambient, 0.1)[:64, :72]
    model = untrained("flash", "best")
    both, single = (Denoiser.from_model(model, Compute("cpu", "fp32")) for _ in range(2))
    single.engine.views = model.views[:1]
    result = both(target, None, sigma=25)
    with torch.no_grad():
        window = np.pad(target, [(5, 13), (5, 13), (0, 0)], "reflect")[:, ::-1].copy()
        tensor = torch.from_numpy(window).permute(2, 0, 1)[None]
        noise = torch.tensor([both.run(target, None, Settings(25)).profile])
        second = model.network(tensor, 0 * tensor, 1 + 0 * tensor[:, :1], noise, torch.float32)
    second = second[0].permute(1, 2, 0).numpy()[:, ::-1][5:-13, 5:-13]
    np.testing.assert_allclose(result, (single(target, None, sigma=25) + second) / 2, atol=1e-5)
