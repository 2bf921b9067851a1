"""PSNR on held-out pairs, through the same path as `frl denoise`."""

import time
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from frl_cli.api.denoiser import Denoiser
from frl_cli.imaging.arrays import Array, centre_crop
from frl_cli.imaging.pairs import PairFiles, load_pair
from frl_cli.imaging.quality import psnr
from frl_cli.networks.model import Model
from frl_cli.options import Compute, Settings
from frl_cli.synthetic.corrupt import corrupt
from frl_cli.tasks import NoiseKind, Task

_SIDE = 640
_STAGES = 10
_MOST_SHARE = 0.1
"""Of a run's time. One score of a large model can take as long as a tenth of a short run."""


class Validation:
    def __init__(self, task: Task, pairs: Sequence[PairFiles], compute: Compute) -> None:
        self.compute, self._stage, self._rests_until = compute, -1, 0.0
        self.cases: list[tuple[str, Array, Array, Array | None, float | None]] = []
        for seed, files in enumerate(pairs):
            pair = load_pair(files, task)
            clean = centre_crop(pair.target, _SIDE)
            guide = None if pair.guide is None else centre_crop(pair.guide, _SIDE)
            for sigma in (25, 50):
                noisy = corrupt(clean, NoiseKind.WHITE, sigma, seed)
                self.cases.append((f"white {sigma}", clean, noisy, guide, task.sigma_option(sigma)))
            if pair.noisy is None:
                noisy = corrupt(clean, task.real_noise, task.real_sigma, seed)
                self.cases.append((task.real_noise.value, clean, noisy, guide, None))
            else:
                self.cases.append(("captured", clean, centre_crop(pair.noisy, _SIDE), guide, None))

    def score_if_due(self, model: Model, progress: float) -> dict[str, float] | None:
        """Score at the start, at the end, and after each tenth of the run where time allows."""
        stage, began = int(progress * _STAGES), time.monotonic()
        if progress < 1 and (stage == self._stage or began < self._rests_until):
            return None
        scores = self.score(model)
        self._stage, self._rests_until = stage, began + (time.monotonic() - began) / _MOST_SHARE
        return scores

    def score(self, model: Model) -> dict[str, float]:
        denoiser = Denoiser.from_model(model, self.compute)
        scores = defaultdict(list)
        for name, clean, noisy, guide, sigma in self.cases:
            result = denoiser.run(noisy, guide, Settings(sigma))
            scores[name].append(psnr(result.image.clip(0, 1), clean))
        return {name: round(fmean(values), 3) for name, values in scores.items()}
