"""Depth: generated scenes against a tuned bilateral filter, and real sensor frames.

python benchmarks/depth.py [--captures FOLDER] [--weights CHECKPOINT]
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from inputs import FIRST_SEED
from scipy import ndimage

from frl_cli import Denoiser
from frl_cli.imaging.files import read_picture
from frl_cli.synthetic.corrupt import corrupt
from frl_cli.synthetic.scenes import generate_scene
from frl_cli.tasks import NoiseKind


def bilateral(depth, space, tolerance):
    """Filter log depth, with Gaussians of `space` pixels and a relative `tolerance`."""
    image, radius = np.log(depth), int(np.ceil(2 * space))
    padded = np.pad(image, radius, "reflect")
    total, weights = np.zeros_like(image), np.zeros_like(image)
    for y, x in itertools.product(range(2 * radius + 1), repeat=2):
        other = padded[y : y + image.shape[0], x : x + image.shape[1]]
        distance = ((y - radius) ** 2 + (x - radius) ** 2) / space**2
        weight = np.exp(-0.5 * (distance + ((other - image) / np.float32(tolerance)) ** 2))
        total += weight * other
        weights += weight
    return np.exp(total / weights)


def generated(denoiser, scenes):
    """Print RMS errors over the bilateral filter's, whose two widths are tuned on each scene."""
    for kind, sigma in itertools.product((NoiseKind.SENSOR, NoiseKind.WHITE), (0.25, 1, 3)):
        ours, theirs = [], []
        for seed in range(FIRST_SEED, FIRST_SEED + scenes):
            scene = generate_scene(seed, 240, 320)
            low, span = scene.depth.min(), np.ptp(scene.depth)
            truth = scene.depth[..., 0]
            noisy = corrupt((scene.depth - low) / span, kind, sigma, seed)[..., 0] * span + low
            level, before = np.std(np.log(noisy / truth)), np.std(noisy - truth)
            grid = itertools.product((1, 2, 3.5), (2 * level, 3.5 * level, 6 * level))
            theirs.append(min(rms(bilateral(noisy, *widths) - truth) for widths in grid) / before)
            ours.append(rms(denoiser(noisy, scene.ambient) - truth) / before)
        print(
            f"{kind} noise of {sigma / 255:.2%} of the range: error left {np.mean(ours):.2f}, "
            f"bilateral {np.mean(theirs):.2f}, ratio {np.mean(ours) / np.mean(theirs):.2f}"
        )


def waves(denoiser, scenes):
    """Print what is left of smooth noise of 0.3% of the distance, like that of stereo."""
    for width in (2, 4, 7):
        left = []
        for seed in range(FIRST_SEED, FIRST_SEED + scenes):
            scene = generate_scene(seed, 360, 480)
            truth = scene.depth[..., 0]
            noise = ndimage.gaussian_filter(
                np.random.default_rng(seed).normal(size=(360, 480)), width
            )
            noise *= 0.003 * truth / noise.std()
            left.append(rms(denoiser(truth + noise, scene.ambient) - truth) / rms(noise))
        print(f"waves blurred by {width} px: error left {np.mean(left):.2f}")


def terrain(denoiser, scenes):
    """Print the error on fractal ground with 500 mm of relief, 0.2 mm of noise and no guide."""
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(320)] * 2))
    for exponent in (1.7, 2.2, 2.8):
        errors = []
        for seed in range(FIRST_SEED, FIRST_SEED + scenes):
            grain, noise = np.random.default_rng(seed).normal(size=(2, *frequency.shape))
            ground = np.fft.ifft2(np.fft.fft2(grain) / (frequency + 0.006) ** exponent).real
            ground = 2000 + 500 * (ground - ground.min()) / np.ptp(ground)
            errors.append(rms(denoiser(ground + 0.2 * noise, None) - ground))
        print(f"terrain whose amplitudes fall as f^-{exponent}: error {np.mean(errors):.2f} mm")


def poster(denoiser):
    """Print the relief that a checkered poster leaves on a slanted wall."""
    y, x = np.indices((240, 320))
    wall = (2000 / (1 + x / 1500))[..., None]
    dark = ((x // 20 + y // 20) % 2 == 0) & (abs(x - 160) < 100) & (abs(y - 120) < 80)
    noisy = wall + np.random.default_rng(0).normal(0, 5, wall.shape)
    error = (denoiser(noisy, np.where(dark, 30, 220).astype(np.uint8)) - wall)[..., 0]
    relief = error[dark].mean() - error[~dark].mean()
    print(f"poster on a wall with 5 mm of noise: relief {relief:+.3f} mm")


def real(denoiser, folder):
    for path in sorted(folder.glob("*_noisy.*")):
        name = path.stem.removesuffix("_noisy")
        frame = read_picture(path).colours()[..., 0]
        result = denoiser.run(frame, read_picture(next(folder.glob(f"{name}_guide.*"))).colours())
        before, after, valid = frame.astype(float), result.image.astype(float), frame > 0

        def spread(side, before=before):
            low, high = ndimage.minimum_filter(before, side), ndimage.maximum_filter(before, side)
            return np.where(low > 0, (high - low) / np.maximum(before, 1), np.nan)

        flat, steps = spread(9) < 0.03, spread(3) > 0.1
        rough = [
            abs(image - ndimage.uniform_filter(image, 9))[flat].mean() for image in (before, after)
        ]
        moved = abs(after - before)[steps] > 0.04 * before[steps]
        print(
            f"{name}: same holes {np.array_equal(valid, after > 0)}, "
            f"roughness {rough[1] / rough[0]:.2f} of the input's, "
            f"drift {np.mean((after - before)[flat] / before[flat]):+.4%}, "
            f"steps moved {moved.mean():.2%}, σ {result.sigma:.2f}, guide {result.alignment.status}"
        )


def rms(error):
    return float(np.sqrt(np.mean(error**2)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--captures", type=Path)
    parser.add_argument("--weights")
    parser.add_argument("--scenes", type=int, default=10)
    arguments = parser.parse_args()
    model = Denoiser("depth", weights=arguments.weights)
    generated(model, arguments.scenes)
    waves(model, arguments.scenes)
    terrain(model, arguments.scenes)
    poster(model)
    if arguments.captures:
        real(model, arguments.captures)
