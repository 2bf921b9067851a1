"""PSNR floors for the shipped weights, on real images."""

import json

import pytest

from frl_cli.imaging.pairs import find_pairs, load_pair
from frl_cli.weights.manifest import shipped_entries
from tests.helpers import as_bytes, psnr

FLOORS = {
    ("rgbnir", "fast"): (33.5, 31.03),
    ("flash", "fast"): (34.54, 32.04),
    ("depth", "fast"): (42.53, 39.65),
    ("rgbnir", "best"): (34.02, 31.61),
    ("flash", "best"): (35.02, 32.64),
    ("depth", "best"): (43.08, 40.24),
    ("rgbnir", "paper"): (29.93, 27.83),
    ("flash", "paper"): (32.09, 29.38),
    ("depth", "paper"): (41.86, 38.17),
}
PAPER_IMAGES = {"rgbnir": 1, "flash": 2, "depth": 6}
"""The paper's network is slow, so its floors are for the first few images."""


def results(frl, *arguments):
    outcome = frl("bench --json", *arguments)
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)["results"]


@pytest.mark.parametrize(
    ("task", "model"), [(entry.task, entry.model) for entry in shipped_entries()]
)
def test_white_noise(frl, data, task, model):
    options = f"--task {task} --model {model} --sigma 25 --sigma 50".split()
    options += ["--limit", PAPER_IMAGES[task]] if model == "paper" else []
    rows = results(frl, "--dataset", data / task / "test", *options)
    assert rows[0]["psnr"] >= FLOORS[task, model][0]
    assert rows[1]["psnr"] >= FLOORS[task, model][1]


@pytest.mark.parametrize("model", ["fast", "best"])
@pytest.mark.parametrize("task", ["rgbnir", "flash"])
def test_real_camera_noise(frl, data, task, model):
    rows = results(frl, "--dataset", data / "camera-noise", "--task", task, "--model", model)
    assert rows[-1]["psnr"] == pytest.approx(35.88, abs=0.01)
    assert rows[0]["psnr"] >= 38.0


@pytest.mark.parametrize("task", ["rgbnir", "flash"])
def test_clean_photos_stay(denoiser, data, task):
    for files in find_pairs(data / task / "test"):
        pair = load_pair(files, denoiser(task).task)
        result = denoiser(task)(as_bytes(pair.target), pair.guide)
        assert psnr(result, pair.target, 255) >= 40, pair.name
