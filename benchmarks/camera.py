"""Photos through a camera made of OpenCV's parts, which shares no code with the training noise.

pip install opencv-contrib-python-headless
python benchmarks/camera.py TASK CHECKPOINT FOLDER...
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from frl_cli import Denoiser
from frl_cli.imaging.arrays import cast
from frl_cli.imaging.pairs import find_pairs, load_pair
from frl_cli.imaging.quality import psnr

SIDE, SHOTS = 384, 40
SATURATE = np.eye(3) * 1.6 - 0.2


def photograph(photo, rng):
    """Return one shot of a part of `photo`, and the mean of many as its reference."""
    zoom = rng.uniform(1, 2)
    photo = cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    top, left = (rng.integers(side - SIDE) for side in photo.shape[:2])
    part = cv2.GaussianBlur(photo[top:, left:][:SIDE, :SIDE], (0, 0), rng.uniform(0.6, 1.1))
    balance = np.array([rng.uniform(1.4, 2.1), 1, rng.uniform(1.5, 2.5)])
    light = part.clip(0, 1) ** 2.2 @ np.linalg.inv(SATURATE) / balance
    raw = light[..., 1].copy()
    raw[::2, ::2], raw[1::2, 1::2] = light[::2, ::2, 0], light[1::2, 1::2, 2]
    photon, tolerance, blotch = rng.uniform(5e-4, 2e-3), rng.uniform(3, 10), rng.uniform(1.5, 3)
    sharpness, quality = rng.uniform(0.2, 0.9), int(rng.choice([92, 96, 98]))
    jpeg = [cv2.IMWRITE_JPEG_QUALITY, quality]
    jpeg += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422]

    def shoot():
        counts = (rng.normal(raw, np.sqrt(photon * raw + 4 * photon**2)) + 0.1) * 30_000
        bgr = cv2.cvtColor(cast(counts, np.uint16), cv2.COLOR_BayerRGGB2BGR_EA) / 30_000 - 0.1
        linear = ((bgr[..., ::-1] * balance) @ SATURATE).clip(0, 1)
        srgb = np.where(linear < 0.0031, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
        planes = cv2.cvtColor(srgb.astype(np.float32), cv2.COLOR_RGB2YCrCb) * 255
        luma = planes[..., 0].copy()
        luma += 0.75 * (cv2.bilateralFilter(luma, 7, tolerance, 1.5) - luma)
        planes = cv2.bilateralFilter(planes, -1, 25, blotch)
        planes[..., 0] = luma + sharpness * (luma - cv2.GaussianBlur(luma, (0, 0), 1.1))
        pixels = cast(cv2.cvtColor(planes / 255, cv2.COLOR_YCrCb2BGR) * 255, np.uint8)
        return cv2.imdecode(cv2.imencode(".jpg", pixels, jpeg)[1], cv2.IMREAD_COLOR_RGB)

    return shoot(), np.mean([shoot() for _ in range(SHOTS)], axis=0)


if __name__ == "__main__":
    task, weights, *folders = sys.argv[1:]
    denoiser, scores = Denoiser(task, weights=weights), []
    pairs = [files for folder in folders for files in find_pairs(Path(folder))]
    for seed, files in enumerate(pairs * 2):
        shot, mean = photograph(load_pair(files, denoiser.task).target, np.random.default_rng(seed))
        scores.append([psnr(image / 255, mean / 255) for image in (shot, denoiser(shot, None))])
    print("input {:.2f} dB, result {:.2f} dB".format(*np.mean(scores, axis=0)))
