"""Generated inputs of any size for timing, from scenes that training never draws."""

from functools import cache

import numpy as np

from frl_cli.imaging.arrays import cast
from frl_cli.synthetic.corrupt import corrupt
from frl_cli.synthetic.scenes import generate_scene
from frl_cli.tasks import NoiseKind

FIRST_SEED = 200_000
SIGMA = 25


@cache
def _block():
    scene = generate_scene(FIRST_SEED, 1000, 1000)
    noisy = corrupt(scene.ambient, NoiseKind.WHITE, SIGMA, 0)
    return [cast(image * 255, np.uint8) for image in (noisy, scene.flash)]


def photo_pair(rows, columns):
    """Return a noisy photo and its flash guide, in 8 bits."""
    repeats = -(-rows // 1000), -(-columns // 1000), 1
    return [np.ascontiguousarray(np.tile(image, repeats)[:rows, :columns]) for image in _block()]


def depth_pair(seed):
    """Return a 640×480 frame in millimetres, with noise and holes, and its guide."""
    scene = generate_scene(FIRST_SEED + seed, 480, 640)
    depth = corrupt(scene.depth / 5, NoiseKind.SENSOR, 0.5, seed) * 5000
    depth[np.random.default_rng(seed).random(depth.shape) < 0.03] = 0
    return cast(depth, np.uint16), cast(scene.ambient * 255, np.uint8)
