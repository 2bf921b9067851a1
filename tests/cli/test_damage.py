"""Thousands of damaged files through the real command, under caps on time and memory."""

import json
import resource
import subprocess
from pathlib import Path

import numpy as np
from PIL import Image

from frl_cli.imaging.convert import convert
from frl_cli.imaging.files import encode_picture
from frl_cli.imaging.formats import FORMATS
from frl_cli.imaging.picture import Metadata, Picture
from tests.helpers import FRL, photo_pair

FILES = 3000


def originals():
    exif = Image.Exif()
    exif[274], exif[271] = 6, "Acme"
    exif.get_ifd(34853)[2] = (47.0, 15.0, 0.0)
    metadata = Metadata(b"profile" * 9, exif.tobytes()[6:], b"<x:xmpmeta/>")
    pixels = photo_pair(0, 24, 32)[1]
    for variant in (
        pixels,
        pixels[..., 0].astype(np.uint16) * 257,
        (pixels / 255).astype(np.float32),
    ):
        for form in FORMATS.values():
            yield (
                form.suffixes[0],
                encode_picture(convert(Picture.split(variant, metadata), form, False)[0], form),
            )


def damaged(data, rng):
    data, kind = bytearray(data), rng.integers(4)
    if kind == 0:
        return data[: rng.integers(len(data))]
    for _ in range(rng.integers(1, 6)):
        near = rng.integers(min(len(data), 200))
        at = rng.choice([near, len(data) - 1 - near, rng.integers(len(data))], p=[0.5, 0.2, 0.3])
        data[at : at + (kind != 3)] = rng.choice([b"\xff", b"\x01", rng.bytes(1)]) or b"\0"
    return data


def test_each_damaged_file_gives_a_result_or_one_line():
    rng, sources = np.random.default_rng(0), list(originals())
    Path("in").mkdir()
    for index in range(FILES):
        suffix, data = sources[index % len(sources)]
        Path("in", f"{index:04}{suffix}").write_bytes(damaged(data, rng))
    run = subprocess.run(
        [
            *FRL,
            "denoise",
            "in",
            "--no-guide",
            "--task",
            "flash",
            "--json",
            "--quiet",
            "--device",
            "cpu",
            "--threads",
            "2",
        ],
        capture_output=True,
        text=True,
        timeout=900,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30)),
    )
    lines = [json.loads(line) for line in run.stdout.splitlines()]
    assert (run.returncode, len(lines)) == (1, FILES), run.stderr[-2000:]
    failed = [line for line in lines if line["status"] == "failed"]
    assert FILES / 4 < len(failed) < FILES * 0.9
    messages = [line for line in run.stderr.splitlines() if not line.startswith("notice: ")]
    assert [line for line in messages if not line.startswith("error: ")] == []
    assert len(messages) == len(failed)
    assert all(Path(line["output"]).exists() == (line["status"] == "ok") for line in lines)
