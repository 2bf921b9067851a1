"""Turning a folder of pairs into an endless, seeded stream of batches."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from frl_cli.errors import ImageError
from frl_cli.imaging.arrays import Array, cast
from frl_cli.imaging.pairs import Pair, PairFiles, find_pairs, load_pair, make_pair
from frl_cli.imaging.values import photo_scale
from frl_cli.inference.align import align_guide
from frl_cli.options import Align
from frl_cli.synthetic.dice import Dice
from frl_cli.synthetic.scenes import generate_scene
from frl_cli.tasks import Task
from frl_cli.training.batches import Batch, captured, join
from frl_cli.training.pool import Pool, Sample

Mix = Callable[[Pool, Pool, Dice, int], Batch]
"""Draws crops of a given side from real and generated scenes, and adds noise."""
CHUNK = 16
"""Steps whose crops are made at once, since simulating noise is cheaper in bulk."""


def split_pairs(folder: Path) -> tuple[list[PairFiles], list[PairFiles]]:
    """Return training and validation pairs: `train/` and `val/`, or else every tenth held out."""
    if (folder / "train").is_dir():
        pairs = find_pairs(folder / "train")
        if (folder / "val").is_dir():
            return pairs, find_pairs(folder / "val")
    else:
        pairs = find_pairs(folder)
    held_out = pairs[1::10][:10]
    return [pair for pair in pairs if pair not in held_out], held_out


class Stream:
    def __init__(
        self,
        task: Task,
        pairs: Sequence[PairFiles],
        emphasis: Mapping[str, float],
        crop: int,
        scenes: int,
        device: torch.device,
        tile: int | None = None,
    ) -> None:
        """Load `pairs` onto `device`. `emphasis` scales the chance of names that match a glob.

        With `tile`, crops are mosaics of squares of that side for the gauge, which reads no guide.
        """
        self.task, self.crop, self.device = task, crop, device
        self.cut = cut = tile or crop
        clean: list[Sample] = []
        real: list[Sample] = []
        for files in pairs:
            pair = load_pair(files, task)
            pair = pair if tile else _registered(pair, task)
            if min(pair.target.shape[:2]) < cut:
                raise ImageError(f"{files.target} is smaller than a training crop of {cut}×{cut}")
            factors = [f for pattern, f in emphasis.items() if fnmatchcase(pair.name, pattern)]
            weight = float(np.prod(factors) * np.sqrt(np.prod(pair.target.shape[:2])))
            sample = self._sample(pair, weight)
            clean += self._zooms(Sample(sample.layers[:2], weight))
            if pair.noisy is not None:
                real.append(sample)
        guides = [sample.layers[1] for sample in clean] if task.metric else []
        self.clean = Pool(clean, device, tile)
        self.real = Pool(real, device, tile) if real else None
        generated = [self._generate(seed, guides) for seed in range(scenes)]
        self.generated = Pool(generated, device, tile)

    def chunk(self, seed: Sequence[int], size: int, mix: Mix) -> Iterator[Batch]:
        """Yield CHUNK batches of `size` crops, which depend on `seed` alone."""
        state = np.random.SeedSequence(seed).generate_state(1)[0]
        dice = Dice.seeded(int(state), size * CHUNK, self.device)
        if self.real is None:
            return mix(self.clean, self.generated, dice, self.crop).split(size, dice)
        # Simulated crops stay in the mix, so that the network does not forget other noise.
        half = dice.of(dice.count // 2)
        real = captured(self.real, half, self.crop, clipped=not self.task.metric)
        return join(real, mix(self.clean, self.generated, half, self.crop)).split(size, dice)

    def _sample(self, pair: Pair, weight: float) -> Sample:
        size = pair.target.shape[:2]
        guide = np.zeros((1, 1, 1), np.uint8) if pair.guide is None else pair.guide
        dtype = np.float32 if self.task.metric else np.float16
        # Dark photos, and 12 bits in 16, are brightened as inference will brighten them.
        span = 1.0 if self.task.metric else photo_scale(np.nan_to_num(pair.target)).span
        clean, *noisy = (
            np.broadcast_to((image / span).astype(dtype), (*size, self.task.channels))
            for image in (pair.target, pair.noisy)
            if image is not None
        )
        return Sample((clean, np.broadcast_to(guide, (*size, 3)), *noisy), weight)

    def _zooms(self, sample: Sample) -> list[Sample]:
        """Add smaller copies of a photo: other scales, with less of the file's own noise."""
        zooms = () if self.task.metric else (0.7, 0.5)
        side = min(sample.layers[0].shape[:2])
        return [sample] + [
            Sample(tuple(_shrink(layer, zoom) for layer in sample.layers), sample.weight * zoom**2)
            for zoom in zooms
            if side * zoom >= max(2 * self.cut, 200)
        ]

    def _generate(self, seed: int, photos: Sequence[Array]) -> Sample:
        side = max(256, self.cut)
        scene = generate_scene(seed, side, side, photos)
        views = scene.view(self.task.target_view), scene.view(self.task.guide_view)
        return self._sample(make_pair("", self.task, *views), 1.0)


def _registered(pair: Pair, task: Task) -> Pair:
    """Align the guide, as inference will. The network then learns to rely on it more."""
    guide, _ = align_guide(np.nan_to_num(pair.target), pair.guide, Align.AUTO, task.metric)
    return pair if guide is None else replace(pair, guide=guide)


def _shrink(image: Array, zoom: float) -> Array:
    planes = torch.from_numpy(image.astype(np.float32)).permute(2, 0, 1)[None]
    smaller = F.interpolate(planes, scale_factor=zoom, mode="bicubic", antialias=True)
    return cast(smaller[0].permute(1, 2, 0).clamp(min=0).numpy(), image.dtype)
