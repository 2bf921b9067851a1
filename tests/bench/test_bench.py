import hashlib
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

from frl_cli.bench.catalogue import OFFICIAL
from frl_cli.weights.download import Remote
from tests.helpers import as_bytes, depth_pair, scene, write_pairs, write_png

BENCH = "bench --dataset pairs --task flash"


def parsed(outcome):
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)


def figures(outcome):
    return [
        (row["method"], row["sigma"], row["psnr"], row["ssim"])
        for row in parsed(outcome)["results"]
    ]


def test_figures_are_right_and_repeatable(frl):
    write_pairs(Path("pairs"))
    command = f"{BENCH} --sigma 25 --sigma 50 --json"
    rows = figures(frl(command))
    assert [row[:2] for row in rows] == [
        (m, s) for m in ("fast", "fast, no guide", "noisy input") for s in (25, 50)
    ]
    assert rows[4][2] == pytest.approx(20 * np.log10(255 / 25), abs=0.05)
    assert rows[0][2] > rows[2][2] > rows[4][2] + 8
    assert figures(frl(command)) == rows != figures(frl(command, "--seed", 1))


def test_the_protocol_is_recorded(frl, denoiser):
    write_pairs(Path("pairs"), 2)
    protocol = parsed(frl(BENCH, "--clip", "--blind", "--json"))["protocol"]
    expected = {"clip": True, "level_given": False, "seed": 0, "images": 2, "noise": "white"}
    assert {key: protocol[key] for key in expected} == expected
    digest = hashlib.sha256(denoiser("flash").weights.read_bytes()).hexdigest()
    assert protocol["weights_sha256"] == {"fast": digest}


def test_published_figures_are_marked_and_only_for_white_noise(frl):
    write_pairs(Path("pairs"), 1)
    table = frl(BENCH).out
    assert "35.22" in next(line for line in table.splitlines() if "FRL (published)" in line)
    assert "other test splits" in table
    assert "published" not in frl(BENCH, "--noise", "camera").out


def test_real_noise_is_used_where_the_folder_has_it(frl):
    clean = np.full((40, 40, 3), 100, np.uint8)
    write_png(Path("pairs/a_target.png"), clean), write_png(Path("pairs/a_noisy.png"), clean + 5)
    assert figures(frl(BENCH, "--json"))[-1][1:3] == (None, pytest.approx(20 * np.log10(255 / 5)))


def test_training_scenes_get_a_notice(frl):
    write_pairs(Path("pairs"))
    frl("train --task flash --data pairs --from fast --steps 1 --scenes 1 -o w")
    assert "w was trained on 2 of these scenes" in frl(BENCH, "--weights", "w").out


def nyu_file():
    view = scene(0, 48, 64)
    with h5py.File("nyu.mat", "w", userblock_size=512) as file:
        images = file.create_dataset("images", (1002, 3, 64, 48), np.uint8, chunks=(1, 3, 64, 48))
        depths = file.create_dataset("depths", (1002, 64, 48), np.float32, chunks=(1, 64, 48))
        images[1000:], depths[1000:] = as_bytes(view.ambient).T, view.depth[..., 0].T
    return Path("nyu.mat").read_bytes()


def serve(monkeypatch, server, name, data):
    official = OFFICIAL[name]
    server.files[f"/{official.file}"] = data
    remote = Remote(
        f"{server.url}/{official.file}",
        len(data),
        official.remote.sha256 and hashlib.sha256(data).hexdigest(),
    )
    monkeypatch.setitem(OFFICIAL, name, replace(official, remote=remote))


def test_nyu_is_offered_downloaded_once_and_scored_on_its_test_frames(frl, server, monkeypatch):
    serve(monkeypatch, server, "nyu", nyu_file())
    frl("bench --dataset nyu --sigma 25").fails(1, "--yes", server.url)
    assert server.requests == []
    first = frl("bench --dataset nyu --sigma 25 --yes --json")
    assert parsed(first)["protocol"]["images"] == 2
    assert figures(first)[0][2] > 27
    assert (
        figures(frl("bench --dataset nyu --json"))
        == figures(frl("bench --dataset nyu --data nyu.mat --json"))
        == figures(first)
    )
    assert len(server.requests) == 1
    tenth = parsed(frl("bench --dataset nyu --depth-scale 10m --json"))
    assert tenth["protocol"]["depth_scaling"] == "10 m"
    assert tenth["results"][0]["psnr"] > figures(first)[0][2]


def test_epfl_from_its_archive_or_its_folders(frl, server, monkeypatch):
    view = scene(0, 64, 64)
    with zipfile.ZipFile("set.zip", "w") as archive:
        for name in ("nirscene1/field/0003", "nirscene1/urban/0003"):
            for ending, pixels in (("rgb", view.ambient), ("nir", view.nir[..., 0])):
                path = Path(f"{name}_{ending}.tiff")
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(as_bytes(pixels)).save(path)
                archive.write(path)
    serve(monkeypatch, server, "rgbnir", Path("set.zip").read_bytes())
    outcome = frl("bench --dataset rgbnir --yes --json")
    assert parsed(outcome)["protocol"]["images"] == 2
    assert "trained on scenes of this set" in parsed(outcome)["notices"][-1]
    assert figures(frl("bench --dataset rgbnir --data . --json")) == figures(outcome)


def test_faid_is_read_from_a_folder(frl):
    frl("bench --dataset faid").fails(2, "--data")
    for ending in ("ambient", "flash"):
        write_png(
            Path(f"faid/Toys_Photos/Toys_001_{ending}.png"), as_bytes(scene(0, 64, 64).view(ending))
        )
    assert figures(frl("bench --dataset faid --data faid --json"))[0][2] > 28
    assert (
        parsed(frl("bench --dataset faid --json --data", write_pairs(Path("pairs"))))["protocol"][
            "images"
        ]
        == 3
    )


def test_the_report_is_self_contained_and_names_stay_text(frl):
    write_pairs(Path("pairs"), 2)
    for path in list(Path("pairs").glob("s0*")):
        path.rename(path.with_name(f"<script>&{path.name}"))
    assert frl(BENCH, "--sigma", 10, "--sigma", 50, "--report", "r").code == 0
    page = Path("r/index.html").read_text()
    assert "&lt;script&gt;&amp;s0" in page
    assert "<script" not in page
    assert page.count('src="') == page.count('src="data:image/png') == 4
    assert (page.count("<polyline"), page.count('type="range"')) == (3, 2)


def test_sensor_noise_with_holes_is_scored_on_the_valid_pixels(frl):
    for seed in range(4):
        clean, _, guide = depth_pair(seed)
        write_png(Path(f"pairs/{seed}_target.png"), np.rint(clean).astype(np.uint16))
        write_png(Path(f"pairs/{seed}_guide.png"), guide)
    rows = figures(frl("bench --dataset pairs --task depth --noise sensor --sigma 3 --json"))
    assert 30 < rows[-1][2] < rows[0][2] - 3
