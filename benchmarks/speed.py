"""Time frl through each interface, beside the yardstick and its peers. Use an idle machine.

python benchmarks/speed.py FOLDER_OF_FLASH_PAIRS
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import peers
from inputs import SIGMA, depth_pair, photo_pair
from timing import beside, seconds

from frl_cli import Denoiser
from frl_cli.imaging.arrays import cast, centre_crop
from frl_cli.imaging.convert import convert
from frl_cli.imaging.files import encode_picture, read_picture, write_pixels
from frl_cli.imaging.formats import FORMATS
from frl_cli.imaging.pairs import find_pairs, load_pair
from frl_cli.imaging.picture import Picture
from frl_cli.imaging.quality import psnr
from frl_cli.inference.device import has_native_bfloat16
from frl_cli.synthetic.corrupt import corrupt
from frl_cli.tasks import NoiseKind

FRL = f"{sys.executable} -m frl_cli denoise --device cpu --quiet --overwrite"
FRAMES = 400
# A child starts with its parent's peak memory, so a small process runs the command.
PEAK = (
    "import os, resource, sys; os.system(sys.argv[1]); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def shell(command):
    subprocess.run(command, shell=True, check=True)


def write_pair(pair, target="a.png", guide="g.png"):
    for pixels, name in zip(pair, (target, guide), strict=True):
        write_pixels(pixels, Path(name))


def time_methods(fast, folder):
    """Print PSNR and time on the central 512×512 of each pair; peers get their best setting."""
    cases = []
    for seed, files in enumerate(find_pairs(folder)[:4]):
        pair = load_pair(files, fast.task)
        clean, guide = (
            np.ascontiguousarray(centre_crop(x, 512)) for x in (pair.target, pair.guide)
        )
        cases.append(
            (clean, cast(corrupt(clean, NoiseKind.WHITE, SIGMA, seed) * 255, np.uint8), guide)
        )

    def score(method):
        began = time.perf_counter()
        results = [method(noisy, guide) for _, noisy, guide in cases]
        speed = (time.perf_counter() - began) / sum(case[0].size / 3e6 for case in cases)
        return np.mean(
            [psnr(r / 255, case[0]) for r, case in zip(results, cases, strict=True)]
        ), speed

    for name, settings in ({"frl fast": [fast] * 2} | peers.classical(SIGMA)).items():
        quality, speed = max(map(score, settings), key=lambda scored: (scored[0], -scored[1]))
        print(f"{name}: {quality:.2f} dB, {speed:.3f} s/MP")


def time_arrays(fast, yardstick):
    published = Denoiser("flash", "paper", device="cpu", precision="fp32")
    paper = seconds(published, *photo_pair(1000, 1000), repeats=2)
    print(f"paper network, float32: {paper:.2f} s/MP")
    noisy, guide = photo_pair(3000, 4000)
    cases = {
        "12 MP": (fast, noisy, guide),
        "12 MP, guide to be warped": (fast, noisy, np.roll(guide, (9, 14), (0, 1))),
        "12 MP, float32": (Denoiser("flash", device="cpu", precision="fp32"), noisy, guide),
        "12 MP, bfloat16": (Denoiser("flash", device="cpu", precision="bf16"), noisy, guide),
        "3 MP, best": (Denoiser("flash", "best", device="cpu"), *photo_pair(1500, 2000)),
        "1 MP": (fast, *photo_pair(1000, 1000)),
        "120 MP": (fast, *photo_pair(10_000, 12_000)),
    }
    if not has_native_bfloat16(fast.engine.device):
        del cases["12 MP, bfloat16"]
    for name, (model, *pair) in cases.items():
        size = pair[0].size / 3e6
        took, ratio = beside(yardstick, size, model, *pair, repeats=1 if size > 100 else 3)
        speed = took / size
        ratios = f"{ratio:.2f}× the yardstick, {paper / speed:.0f}× paper"
        print(f"arrays, {name}: {speed:.3f} s/MP, {ratios}")


def time_commands(yardstick):
    command = f"{FRL} --task flash --guide g.png"
    write_pair(photo_pair(3000, 4000))
    for name, words in (("file", "a.png"), ("pipe", "- < a.png > b.png")):
        took, ratio = beside(yardstick, 12, shell, f"{command} {words}")
        print(f"command, 12 MP PNG, {name}: {took:.2f} s, {ratio:.2f}× the yardstick")

    write_pair([image[400:640, 400:720] for image in photo_pair(1000, 1000)])
    ours, bare = (
        seconds(shell, line, repeats=7)
        for line in (f"{command} a.png", f"{sys.executable} -c 'import torch'")
    )
    print(f"command, 320×240: {ours:.2f} s, {ours / bare:.2f}× the time to import torch")

    write_pair(photo_pair(6000, 8000))
    peak = int(subprocess.check_output([sys.executable, "-c", PEAK, f"{command} a.png"]))
    print(f"command, 48 MP PNG: peak memory {peak / 2**20:.2f} GiB")

    frames = [depth_pair(seed) for seed in range(20)]
    for index in range(FRAMES):
        write_pair(frames[index % len(frames)], f"depth/{index}.png", f"rgb/{index}.jpg")
    command = f"{FRL} --task depth depth --guide rgb"
    took, ratio = beside(yardstick, FRAMES * 0.3072, shell, command, repeats=1)
    print(
        f"folder, {FRAMES} depth frames: {FRAMES / took:.1f} a second, {ratio:.2f}× the yardstick"
    )


def time_formats(fast):
    picture = Picture(fast(*photo_pair(2000, 2000)))
    for form in FORMATS.values():
        fitted = convert(picture, form, metric=False)[0]
        data = encode_picture(fitted, form)
        read = seconds(read_picture, Path(), 500, data, repeats=1) / 4
        write = seconds(encode_picture, fitted, form, repeats=1) / 4
        print(f"{form.name}: read {read:.3f}, write {write:.3f} s/MP")


def main(folder):
    fast, pairs = Denoiser("flash", device="cpu"), Path(folder).resolve()
    yardstick = peers.yardstick()
    speed = seconds(yardstick, repeats=5)
    engine = fast.engine
    print(f"yardstick: {speed:.3f} s/MP on {engine.threads} threads; frl in {engine.precision}")
    time_arrays(fast, yardstick)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        time_commands(yardstick)
        os.chdir(pairs)
    time_formats(fast)
    time_methods(fast, pairs)


if __name__ == "__main__":
    main(*sys.argv[1:])
