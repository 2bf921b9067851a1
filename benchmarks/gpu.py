"""Time frl on CUDA, from array to array, beside the same machine's processor.

python benchmarks/gpu.py
"""

import torch
from inputs import depth_pair, photo_pair
from timing import seconds

from frl_cli import Denoiser


def main():
    print(f"{torch.cuda.get_device_name()}, {torch.get_num_threads()} threads")
    cases = {
        "12 MP": ("flash", photo_pair(3000, 4000)),
        "1 MP": ("flash", photo_pair(1000, 1000)),
        "a depth frame of 640×480": ("depth", depth_pair(0)),
    }
    for name, (task, pair) in cases.items():
        for model, device in (("fast", "cuda"), ("best", "cuda"), ("fast", "cpu")):
            took = seconds(Denoiser(task, model, device=device), *pair, repeats=5)
            print(f"{name}, {model} on {device}: {took * 1000:.0f} ms")


if __name__ == "__main__":
    main()
