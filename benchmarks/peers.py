"""What a user could pick in place of frl. Needs: pip install opencv-contrib-python-headless bm3d"""

import itertools

import bm3d
import cv2
import numpy as np
import torch
from torch import nn


def yardstick():
    """Return FFDNet's arithmetic on a megapixel: twelve float32 convolutions at half size."""
    widths = [13, *[96] * 11, 12]
    layers = [(nn.Conv2d(a, b, 3, padding=1), nn.ReLU(True)) for a, b in itertools.pairwise(widths)]
    network = nn.Sequential(*itertools.chain(*layers))[:-1].to(memory_format=torch.channels_last)
    image = torch.rand(1, 13, 500, 500).to(memory_format=torch.channels_last)
    return torch.inference_mode()(lambda: network(image))


def classical(sigma):
    """Return functions of (noisy, guide) for each method, one for each setting worth trying."""
    return {
        "OpenCV non-local means": [
            lambda noisy, _, h=h: cv2.fastNlMeansDenoisingColored(noisy, None, h * sigma, sigma)
            for h in (0.25, 0.35, 0.5)
        ],
        "OpenCV guided filter": [
            lambda noisy, guide, r=r, eps=eps: cv2.ximgproc.guidedFilter(guide, noisy, r, eps)
            for r, eps in itertools.product((2, 3, 5), (5, 30))
        ],
        "BM3D": [lambda noisy, _: np.clip(bm3d.bm3d_rgb(noisy / 255, sigma / 255), 0, 1) * 255],
    }
