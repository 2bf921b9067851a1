"""How much a guide helps, how little a bad one hurts, and what unknown noise costs.

python benchmarks/guides.py TASK FOLDER_OF_PAIRS [CHECKPOINT]
"""

import math
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from frl_cli import Denoiser
from frl_cli.imaging.arrays import cast, to_unit
from frl_cli.imaging.pairs import find_pairs, load_pair
from frl_cli.imaging.quality import psnr
from frl_cli.synthetic.corrupt import corrupt
from frl_cli.tasks import NoiseKind


def moved(guide):
    """Shift by 9 px, turn by 0.6 degrees and enlarge by 1%, with Pillow and not with frl's warp."""
    cos, sin = (1.01 * f(math.radians(0.6)) for f in (math.cos, math.sin))
    padded = np.pad(guide, [(32, 32), (32, 32), (0, 0)], "edge")
    y, x = (side / 2 for side in padded.shape[:2])
    matrix = cos, -sin, x - cos * x + sin * y + 7.2, sin, cos, y - sin * x - cos * y - 5.4
    image = Image.fromarray(padded.squeeze())
    image = image.transform(image.size, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC)
    return np.asarray(image)[32:-32, 32:-32]


def measure(denoiser, pair, other, seed):
    def score(noisy, guide, **options):
        return psnr(to_unit(denoiser(noisy, guide, **options)).clip(0, 1), pair.target)

    def noisy(sigma):
        image = corrupt(pair.target, NoiseKind.WHITE, sigma, seed)
        return image if denoiser.task.metric else cast(image * 255, np.uint8)

    image = noisy(40)
    yield "σ 40, right guide", score(image, pair.guide)
    yield "σ 40, right guide, --align off", score(image, pair.guide, align="off")
    yield "σ 40, moved guide", score(image, moved(pair.guide))
    yield "σ 40, no guide", score(image, None)
    yield "σ 40, another scene's guide", score(image, other.guide, fit="stretch")
    for sigma in (10, 25, 50):
        image = noisy(sigma)
        yield f"σ {sigma}, given", score(image, pair.guide, sigma=denoiser.task.sigma_option(sigma))
        yield f"σ {sigma}, not given", score(image, pair.guide)
    if not denoiser.task.metric:
        yield "no noise added", score(noisy(0), pair.guide)


def main(task, folder, weights=None):
    denoiser = Denoiser(task, weights=weights)
    pairs = [load_pair(files, denoiser.task) for files in find_pairs(Path(folder))]
    scores = defaultdict(list)
    for index, pair in enumerate(pairs):
        for name, value in measure(denoiser, pair, pairs[index - len(pairs) // 2], index):
            scores[name].append(value)
    for name, values in scores.items():
        print(f"{name:32} mean {np.mean(values):6.2f} dB, lowest {min(values):6.2f} dB")


if __name__ == "__main__":
    main(*sys.argv[1:])
