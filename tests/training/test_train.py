import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch

from frl_cli import Denoiser
from frl_cli.cli.main import run
from frl_cli.inference.device import use_threads
from frl_cli.networks.model import preset
from frl_cli.options import Compute
from frl_cli.synthetic.dice import Dice
from frl_cli.tasks import TASKS
from frl_cli.training import trainer, validation
from frl_cli.training.pool import Pool, Sample
from frl_cli.weights.checkpoint import load_checkpoint
from frl_cli.weights.manifest import shipped_entries
from tests.helpers import (
    as_bytes,
    depth_pair,
    names,
    photo_pair,
    psnr,
    scene,
    write_pairs,
    write_png,
)

TRAIN = "train --data pairs --crop 48 --batch 4 --scenes 2 --device cpu --threads 1"
FLASH = f"{TRAIN} --task flash"


def weights(name):
    return load_checkpoint(Path(name)).model.state_dict()


def test_training_learns_and_the_result_denoises(frl):
    write_pairs(Path("pairs"))
    outcome = frl(FLASH, "--steps", 96, "-o", "w")
    assert (outcome.code, outcome.out) == (0, "")
    assert "white 25" in outcome.err
    clean, target, guide = photo_pair(7)
    assert (
        psnr(Denoiser("flash", weights="w")(target, guide, sigma=20), clean, 255)
        > psnr(target, clean, 255) + 6
    )
    assert not Path("w.state").exists()
    frl(FLASH, "--steps", 1, "-o", "w").fails(1, "w exists")


def as_format(number, path):
    with safetensors.safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["frl"]) | {"format": number}
    tensors = safetensors.torch.load(Path(path).read_bytes())
    if number < 3 or header["task"] == "depth":
        tensors = {name: tensor for name, tensor in tensors.items() if ".consensus." not in name}
    if number == 1:
        del header["architecture"]["views"], header["architecture"]["ablation"]
        for option in ("recipe", "ablation", "grow"):
            del header["training"]["recipe"][option]
        tensors = {name: tensor for name, tensor in tensors.items() if not name.endswith("ranges")}
    safetensors.torch.save_file(tensors, path, {"frl": json.dumps(header)})


def test_a_stopped_run_resumes_to_the_same_weights_even_from_earlier_formats(frl, interrupt):
    write_pairs(Path("pairs"))
    frl(FLASH, "--steps", 40, "-o", "whole")
    interrupt(FLASH, "--steps", 40, "-o", "parts")
    assert not Path("parts").exists()
    frl(FLASH, "--steps", 40, "-o", "parts", "--seed", 1).fails(2, "other options")
    for number in (1, 2):
        as_format(number, shutil.copy("parts.state", f"{number}.state"))
    whole = weights("whole")
    network = {name: tensor for name, tensor in whole.items() if name.startswith("network.")}
    for name, expected in (("parts", whole), ("1", network), ("2", network)):
        assert frl(FLASH, "--steps", 40, "-o", name).err.startswith("step 16,")
        resumed = weights(name)
        torch.testing.assert_close({n: resumed[n] for n in expected}, expected, atol=0, rtol=0)
    frl(FLASH, "--steps", 40, "-o", "other", "--seed", 1)
    assert not torch.equal(weights("other")["network.head.weight"], whole["network.head.weight"])


@pytest.mark.parametrize("task", ["flash", "depth"])
def test_a_state_of_format_3_resumes_to_the_same_network(frl, interrupt, task):
    write_pairs(Path("pairs"), task=task)
    command = f"{TRAIN} --task {task} --steps 18"
    interrupt(command, "-o", "new")
    as_format(3, shutil.copy("new.state", "old.state"))
    for name in ("new", "old"):
        assert frl(command, "-o", name).err.startswith("step 16,")
    old, new = weights("old"), weights("new")
    same = [name for name in new if task == "flash" or name.startswith("network.")]
    assert all(torch.equal(old[name], new[name]) for name in same)


def test_the_largest_state_is_small_and_outlives_a_change_of_preset(frl, interrupt, monkeypatch):
    write_pairs(Path("pairs"))
    command = f"{FLASH} --model best --steps 18 -o w"
    interrupt(command)
    assert Path("w.state").stat().st_size < 16 << 20
    monkeypatch.setattr(trainer, "preset", lambda _, task: preset("fast", task))
    assert frl(command).err.startswith("step 16,")
    assert load_checkpoint(Path("w")).model.architecture == preset("best", TASKS["flash"])


def test_model_names_build_the_shipped_architectures():
    for entry in shipped_entries():
        shipped = load_checkpoint(Path(entry.source)).model
        assert shipped.architecture == preset(entry.model, shipped.task), entry.source


def test_minutes_bound_the_run(frl):
    write_pairs(Path("pairs"))
    assert frl(FLASH, "--minutes", 0.001, "--steps", 10**6, "-o", "w").code == 0
    assert 0 < load_checkpoint(Path("w")).training["steps"] < 1000


def test_the_callers_threads_are_left_alone(frl):
    write_pairs(Path("pairs"))
    with use_threads(3):
        assert frl(FLASH, "--steps", 1, "--threads", 1, "-o", "w").code == 0
        assert torch.get_num_threads() == 3


def test_fine_tuning_on_real_triples_learns_their_noise(frl):
    def banded(seed):
        view = scene(seed, 96, 96)
        return view, as_bytes(
            view.ambient + np.random.default_rng(seed).normal(0, 0.04, (96, 1, 1))
        )

    write_pairs(Path("pairs"), 8)
    for seed in range(8):
        write_png(Path(f"pairs/s{seed}_noisy.png"), banded(seed)[1])
    assert "captured" in frl(FLASH, "--from", "fast", "--steps", 128, "-o", "w").err
    view, target = banded(20)
    before, after = (
        psnr(Denoiser("flash", weights=w)(target, view.flash), view.ambient, 255)
        for w in (None, "w")
    )
    assert after > before + 1


@pytest.mark.parametrize("model", ["fast", "best", "paper"])
def test_depth_with_holes_trains_in_every_architecture(frl, model):
    for seed in range(2):
        clean, target, guide = depth_pair(seed, 96, 96)
        for role, pixels in (
            ("target", clean.astype(np.uint16)),
            ("noisy", target.copy()),
            ("guide", guide),
        ):
            pixels[20:50, 20:50] *= role == "guide"
            write_png(Path(f"pairs/{seed}_{role}.png"), pixels)
    outcome = frl(TRAIN, "--task", "depth", "--model", model, "--steps", 2, "-o", "w")
    assert outcome.code == 0
    assert "nan" not in outcome.err
    assert Denoiser("depth", weights="w")(target, guide).shape == target.shape
    for name, tensor in weights("w").items():
        if name.endswith("ranges"):  # Without them, the finest level stays out of int8.
            assert ((tensor > 0) == ("coders.0." not in name)).all(), name


@pytest.mark.parametrize("task", ["flash", "depth"])
def test_the_gauge_recipe_changes_the_gauge_alone(frl, task):
    write_pairs(Path("pairs"), rows=64, columns=64, task=task)
    command = f"{TRAIN} --task {task} --recipe gauge --crop 76 --steps 2 -o w"
    frl(command).fails(2, "needs --from")
    assert frl(f"{command} --from fast").code == 0
    before, after = weights(Denoiser(task).weights), weights("w")
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert {name.split(".")[0] for name in changed} == {"gauge"}
    assert {"gauge.layers.0.weight", "gauge.consensus.tail.weight"} <= changed


def test_two_processes_train_one_model():
    write_pairs(Path("pairs"))
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
    ]
    words = f"{FLASH} --steps 20 -o".split()
    done = subprocess.run(
        [*launcher, "-m", "frl_cli", *words, "two"], capture_output=True, text=True, timeout=300
    )
    assert (done.returncode, done.stderr.count("wrote two")) == (0, 1), done.stderr
    assert load_checkpoint(Path("two")).training["steps"] == 20
    assert run([*words, "one"]) == 0
    assert not torch.equal(
        weights("one")["network.head.weight"], weights("two")["network.head.weight"]
    )


def test_bad_data_is_one_line(frl):
    frl(FLASH, "--steps", 1, "-o", "w").fails(1, "cannot read pairs")
    write_pairs(Path("pairs"), 1, 20, 20)
    frl(FLASH, "--steps", 1, "-o", "w").fails(1, "smaller than a training crop")
    frl(FLASH, "--steps", 1, "-o", "w", "--from", Denoiser("depth").weights).fails(
        1, "cannot learn flash"
    )
    Path("pairs/s0_guide.png").unlink()
    frl(FLASH, "--steps", 1, "-o", "w").fails(1, "no s0_guide")
    assert names(Path()) == ["pairs/s0_target.png"]


def test_crops_of_all_layers_stay_aligned_and_contiguous():
    ramps = [np.arange(rows * 30, dtype=np.float32).reshape(rows, 30, 1) for rows in (12, 25)]
    pool = Pool([Sample((ramp, -ramp)) for ramp in ramps], torch.device("cpu"))
    first, second = pool.crop(Dice.seeded(0, 200), 10)
    assert torch.equal(first, -second)
    steps = {
        (*crop.diff(dim=1).unique().tolist(), *crop.diff(dim=2).unique().tolist()) for crop in first
    }
    assert steps == {
        (a * y, b * x) for y, x in ((1, 30), (30, 1)) for a in (1, -1) for b in (1, -1)
    }


def test_a_mosaic_has_whole_tiles_from_all_over_one_image():
    ramps = np.arange(2 * 40 * 30, dtype=np.float32).reshape(2, 40, 30, 1)
    pool = Pool([Sample((ramp, -ramp)) for ramp in ramps], torch.device("cpu"), tile=10)
    first, second = pool.crop(Dice.seeded(0, 50), 55)
    assert first.shape == (50, 1, 55, 55)
    assert torch.equal(first, -second)
    for mosaic in first[:, 0]:
        assert len((mosaic // 1200).unique()) == 1
        tiles = mosaic.unfold(0, 10, 10).unfold(1, 10, 10).flatten(0, 1)
        steps = [tiles.diff(dim=axis).abs().unique().tolist() for axis in (1, 2)]
        assert sorted(steps) == [[1], [30]]
        assert len(tiles[:, 0, 0].unique()) > 15


def test_upright_crops_are_at_most_mirrored_and_reach_every_border():
    ramp = np.arange(90_000, dtype=np.float32).reshape(300, 300, 1)
    (crops,) = Pool([Sample((ramp,))], torch.device("cpu")).crop(Dice.seeded(0, 400), 80, upright=1)
    assert crops.diff(dim=2).unique().tolist() == [300]
    for edge in (crops // 300 == 0, crops // 300 == 299, crops % 300 == 0, crops % 300 == 299):
        assert 0.04 < edge.flatten(1).any(1).float().mean() < 0.13


@pytest.mark.parametrize(("cost", "stages"), [(1, list(range(0, 101, 10))), (40, [0, 40, 80, 100])])
def test_slow_validation_is_done_less_often(monkeypatch, cost, stages):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(validation, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def score(self, model):
        clock.now += cost
        return {"white 25": 30.0}

    monkeypatch.setattr(validation.Validation, "score", score)
    subject, scored = validation.Validation(TASKS["flash"], [], Compute()), []
    for percent in range(101):
        clock.now = percent * 10
        if subject.score_if_due(None, percent / 100):
            scored.append(percent)
    assert scored == stages
