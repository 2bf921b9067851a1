"""A generated scene, made noisy, denoised and measured."""

from dataclasses import dataclass

import numpy as np

from frl_cli.api.denoiser import Denoiser
from frl_cli.imaging.arrays import Array, cast
from frl_cli.imaging.comparison import draw_comparison
from frl_cli.imaging.quality import psnr
from frl_cli.synthetic.corrupt import corrupt
from frl_cli.synthetic.scenes import generate_scene
from frl_cli.tasks import NoiseKind

_ROWS, _COLUMNS = 384, 512


@dataclass(frozen=True)
class Demo:
    noisy: Array
    guide: Array
    psnr_before: float
    psnr_after: float
    comparison: Array


def run_demo(denoiser: Denoiser, sigma: float, seed: int) -> Demo:
    """Add white noise of `sigma` out of 255, store it as a file would, and denoise it unaided."""
    task = denoiser.task
    scene = generate_scene(seed, _ROWS, _COLUMNS)
    clean, guide = scene.view(task.target_view), cast(scene.view(task.guide_view) * 255, np.uint8)
    # Depth is stored in millimetres, and its noise is a share of its range.
    unit, dtype, span = (
        (1000, np.uint16, float(np.ptp(clean))) if task.metric else (255, np.uint8, 1.0)
    )
    noisy = cast(corrupt(clean, NoiseKind.WHITE, sigma * span, seed) * unit, dtype)
    result = denoiser(noisy, guide)
    before, after = (psnr(image / unit / span, clean / span) for image in (noisy, result))
    labels = f"Noisy: {before:.1f} dB", f"Guide ({task.guide_view})", f"Result: {after:.1f} dB"
    return Demo(
        noisy, guide, before, after, draw_comparison(noisy, guide, result, task.metric, labels)
    )
