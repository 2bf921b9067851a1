"""Scoring denoisers on a data set, through the same path as `frl denoise`."""

import time
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from frl_cli.api.denoiser import Denoiser
from frl_cli.bench.datasets import Dataset
from frl_cli.bench.protocol import Protocol
from frl_cli.imaging.arrays import Array, cast, centre_crop, to_unit
from frl_cli.imaging.pairs import Pair
from frl_cli.imaging.quality import psnr, ssim
from frl_cli.options import Settings
from frl_cli.synthetic.corrupt import corrupt

NOISY = "noisy input"
_EXAMPLES, _EXAMPLE_SIDE = 8, 384


@dataclass(frozen=True)
class Score:
    name: str
    psnr: float
    ssim: float
    seconds: float
    megapixels: float


@dataclass(frozen=True)
class Row:
    method: str
    sigma: float | None
    """None for real noise."""
    scores: list[Score] = field(default_factory=list)

    @property
    def psnr(self) -> float:
        return fmean(score.psnr for score in self.scores)

    @property
    def ssim(self) -> float:
        return fmean(score.ssim for score in self.scores)

    @property
    def seconds_per_megapixel(self) -> float:
        return sum(s.seconds for s in self.scores) / sum(s.megapixels for s in self.scores)


@dataclass(frozen=True)
class Example:
    name: str
    sigma: float | None
    noisy: Array
    result: Array


def score_dataset(
    dataset: Dataset,
    models: Mapping[str, Denoiser],
    protocol: Protocol,
    advance: Callable[[], None],
) -> tuple[list[Row], list[Example]]:
    """Return rows for each model, the first one unguided and the input; and a few crops."""
    first = next(iter(models))
    methods: list[tuple[str, Denoiser | None, bool]] = [
        (name, model, True) for name, model in models.items()
    ]
    methods += [(f"{first}, no guide", models[first], False), (NOISY, None, False)]
    rows = {(name, sigma): Row(name, sigma) for name, *_ in methods for sigma in protocol.sigmas}
    examples = []
    for index, pair in enumerate(dataset.pairs(protocol.limit)):
        for sigma in protocol.sigmas:
            noisy = noisy_input(pair, sigma, protocol)
            told = protocol.task.sigma_option(sigma) if sigma and protocol.level_given else None
            for name, model, guided in methods:
                began = time.perf_counter()
                guide, settings = (
                    pair.guide if guided else None,
                    Settings(told, align=protocol.align),
                )
                output = noisy if model is None else model.run(noisy, guide, settings).image
                seconds = 0.0 if model is None else time.perf_counter() - began
                image = to_unit(output) if model is None else to_unit(output).clip(0, 1)
                size = image.shape[0] * image.shape[1] / 1e6
                score = Score(
                    pair.name, psnr(image, pair.target), ssim(image, pair.target), seconds, size
                )
                rows[name, sigma].scores.append(score)
                if name == first and index < _EXAMPLES and sigma == protocol.sigmas[-1]:
                    examples.append(
                        Example(pair.name, sigma, _centre(to_unit(noisy)), _centre(image))
                    )
        advance()
    return list(rows.values()), examples


def noisy_input(pair: Pair, sigma: float | None, protocol: Protocol) -> Array:
    """Return what the denoiser is given. Its noise depends on the seed, the name and the level."""
    if sigma is None or protocol.noise is None:
        assert pair.noisy is not None
        return pair.noisy
    seed = zlib.crc32(f"{protocol.seed} {sigma:g} {pair.name}".encode(errors="surrogateescape"))
    noisy = corrupt(pair.target, protocol.noise, sigma, seed, faults=True)
    return cast(np.nan_to_num(noisy) * 255, np.uint8) if protocol.clip else noisy


def _centre(image: Array) -> Array:
    return centre_crop(image, _EXAMPLE_SIDE).copy()
