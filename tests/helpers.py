"""Generated images, and independent ways to look at results."""

import json
import shutil
import subprocess
import sys
from functools import cache

import imagecodecs
import numpy as np
import pytest
import torch

from frl_cli.networks.model import Model, preset
from frl_cli.synthetic.scenes import generate_scene
from frl_cli.tasks import TASKS

FRL = [sys.executable, "-m", "frl_cli"]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")


@cache
def scene(seed=0, rows=192, columns=256):
    """A scene that no training run has drawn."""
    return generate_scene(500_000 + seed, rows, columns)


@cache
def untrained(task, name):
    torch.manual_seed(0)
    return Model(TASKS[task], preset(name, TASKS[task])).eval()


def as_bytes(image):
    return np.rint(np.clip(image, 0, 1) * 255).astype(np.uint8)


def noisy(image, sigma, seed=0):
    return (image + np.random.default_rng(seed).normal(0, sigma, image.shape)).astype(np.float32)


def photo_pair(seed=0, rows=192, columns=256):
    """The clean photo as floats, then the noisy one and its flash guide in 8 bits."""
    view = scene(seed, rows, columns)
    return view.ambient, as_bytes(noisy(view.ambient, 0.08, seed)), as_bytes(view.flash)


def depth_pair(seed=0, rows=192, columns=256):
    """Clean and noisy depth in millimetres, and the guide."""
    view = scene(seed, rows, columns)
    clean = view.depth[..., 0] * 1000
    return clean, np.rint(noisy(clean, 12, seed)).astype(np.uint16), as_bytes(view.ambient)


def psnr(image, truth, peak=1.0):
    error = np.asarray(image, np.float64) / peak - truth
    return -10 * np.log10(np.mean(error**2) + 1e-20)


def rms(error):
    return np.sqrt(np.mean(np.square(error, dtype=np.float64)))


def write_png(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels)))
    return path


def read_png(path):
    return imagecodecs.png_decode(path.read_bytes())


def write_pairs(folder, count=3, rows=96, columns=96, task="flash"):
    for seed in range(count):
        view = scene(seed, rows, columns)
        target = (
            (view.depth * 1000).astype(np.uint16) if task == "depth" else as_bytes(view.ambient)
        )
        write_png(folder / f"s{seed}_target.png", target)
        write_png(folder / f"s{seed}_guide.png", as_bytes(view.flash))
    return folder


def exiftool(path, *arguments):
    """Apply `arguments` to the file if there are any; return its tags."""
    if arguments:
        subprocess.run(
            ["exiftool", "-q", "-n", "-overwrite_original", *arguments, path], check=True
        )
    return json.loads(
        subprocess.check_output(["exiftool", "-json", "-n", "-validate", "-warning", "-all", path])
    )[0]


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
