"""Write triples with a fault that training never simulates: row and column banding.

python benchmarks/finetune.py FOLDER_WITH_TRAIN_AND_VAL OUTPUT_FOLDER
"""

import sys
from pathlib import Path

import numpy as np

from frl_cli.imaging.arrays import cast, centre_crop
from frl_cli.imaging.files import write_pixels
from frl_cli.imaging.pairs import find_pairs, load_pair
from frl_cli.tasks import TASKS


def main(source, output):
    rng = np.random.default_rng(0)
    for split in ("train", "val"):
        for files in find_pairs(Path(source, split))[:20]:
            pair = load_pair(files, TASKS["flash"])
            clean, guide = (centre_crop(image, 512) for image in (pair.target, pair.guide))
            clean = clean * 255
            rows, columns, _ = clean.shape
            bands = rng.normal(0, 6, (rows, 1, 1)) + rng.normal(0, 4, (1, columns, 3))
            noisy = clean + bands + rng.normal(0, 8, clean.shape)
            for role, image in (("target", clean), ("guide", guide), ("noisy", noisy)):
                write_pixels(cast(image, np.uint8), Path(output, split, f"{pair.name}_{role}.png"))


if __name__ == "__main__":
    main(*sys.argv[1:])
