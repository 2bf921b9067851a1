"""Measures of how close a result is to the truth."""

import numpy as np

from frl_cli.imaging.arrays import Array


def psnr(result: Array, truth: Array) -> float:
    """Return the PSNR in dB for a range of 1, over the pixels that are NaN in neither."""
    error = np.nanmean(np.square(result - truth), dtype=np.float64)
    return float(-10 * np.log10(max(error, 1e-12)))


def ssim(result: Array, truth: Array) -> float:
    from skimage.metrics import structural_similarity

    holes = np.isnan(result) | np.isnan(truth)
    padding = [(0, max(0, 11 - side)) for side in truth.shape[:2]] + [(0, 0)]
    return float(
        structural_similarity(
            *(np.pad(np.where(holes, 0, image), padding, "symmetric") for image in (result, truth)),
            data_range=1.0,
            channel_axis=2,
            gaussian_weights=True,
            use_sample_covariance=False,
        )
    )
